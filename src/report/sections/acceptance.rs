//! The verdict that opens a report of `zones`.

use crate::plan::format::{plural, size};
use crate::record::{Acceptance, AcceptanceOutcome, Analysed};
use crate::report::document::{Document, Tone};

pub fn add(document: &mut Document, record: &Analysed) {
    for target in &record.acceptance {
        let (tone, word, why) = match target.outcome {
            AcceptanceOutcome::Pass => (Tone::Strong, "PASS", passed(target)),
            AcceptanceOutcome::Fail => (Tone::Failure, "FAIL", failed(target)),
            AcceptanceOutcome::Incomplete => {
                let why = if target.bypassed_device {
                    "a cache or a hole answered in the device's place. The findings say more."
                } else {
                    "the scan ended early, and had found no bad sector until then."
                };
                (Tone::Strong, "INCOMPLETE", why.to_owned())
            }
        };
        let path =
            if record.acceptance.len() > 1 { format!(" ({})", target.path) } else { String::new() };
        document.lines(tone, [format!("{word}{path}: {why}")]);
        document.lines(Tone::Plain, unchecked(target));
    }
}

fn failed(target: &Acceptance) -> String {
    if let Some(holds_bytes) = target.holds_bytes {
        let region = if target.whole_target { "" } else { "the region " };
        let beyond = if target.wraps { "overwrite earlier data" } else { "are lost" };
        let bound = if target.capacity_unfinished { "at most " } else { "" };
        return format!(
            "{region}claims {}, holds {bound}{}. Writes beyond that {beyond}, as on a counterfeit drive. \
             Do not store data on it.",
            size(target.claimed_bytes),
            size(holds_bytes)
        );
    }
    if target.bad_ranges == 0 {
        return "a request failed or never finished.".to_owned();
    }
    format!("{}, {} in all.", plural(target.bad_ranges, "bad range"), size(target.bad_bytes))
}

fn passed(target: &Acceptance) -> String {
    let region = if target.whole_target { "" } else { " of the chosen region" };
    let claimed = size(target.claimed_bytes);
    let done = match (target.written_bytes > 0, target.read_bytes > 0, target.verified_bytes > 0) {
        (true, _, true) => "written and read back intact",
        (false, _, true) => "read, and matched what an earlier run wrote",
        (true, true, false) => "written and read without an error",
        (true, false, false) => "written without an error",
        (false, _, false) => "read without an error",
    };
    let sampled_bytes = match target.verified_bytes {
        0 => target.read_bytes.max(target.written_bytes),
        bytes => bytes,
    };
    let checked = if target.full {
        format!("every block{region}, {claimed} in all, was {done}.")
    } else {
        format!(
            "samples from end to end{region}, {} of {claimed}, were {done}.",
            size(sampled_bytes)
        )
    };
    let proof = if target.whole_target && target.capacity_checked_bytes > 0 {
        " The capacity is real."
    } else {
        ""
    };
    let slow = match target.slow_spots {
        0 => String::new(),
        spots => format!(" It has {}, listed below.", plural(spots, "slow spot")),
    };
    format!("{checked}{proof}{slow}")
}

fn unchecked(target: &Acceptance) -> Vec<String> {
    let has_passed = target.outcome == AcceptanceOutcome::Pass;
    let has_gaps = target.read_bytes.max(target.written_bytes) < target.claimed_bytes;
    let lines = [
        (
            target.capacity_unfinished,
            "Not proved: how much it really holds. The check must write over 1 GiB, to get past a \
             counterfeit's cache; give it a larger --budget, and room under any --max-write.",
        ),
        (
            has_passed && target.capacity_checked_bytes == 0,
            "Not checked: whether the capacity is real. `--op write,read --verify` checks that; it \
             overwrites data, so it needs --destroy.",
        ),
        (
            has_passed && has_gaps && !target.full,
            "Not checked: the blocks between the samples. --full visits them all.",
        ),
    ];
    lines.into_iter().filter(|(applies, _)| *applies).map(|(_, line)| line.to_owned()).collect()
}
