//! Why a figure is missing, and what would bring it back.

use crate::plan::format::first_few;
use crate::record::{Analysed, LeftOut, LeftOutCause, LeftOutFigure, LoadKind, NoTrace};
use crate::report::lists::{distinct, grouped, joined};

/// Returns the cases, a sentence and the advice for each cause.
pub fn by_cause(record: &Analysed) -> Vec<(Vec<usize>, String, &'static str)> {
    let all = record
        .summarised()
        .flat_map(|(case, _, summary)| summary.left_out.iter().map(move |one| (case, one)));
    let of_cause = |(_, alike): (_, Vec<(usize, &LeftOut)>)| {
        let (cases, alike): (Vec<_>, Vec<_>) = alike.into_iter().unzip();
        let (message, advice) = explain(&alike, record);
        (distinct(cases), message, advice)
    };
    grouped(all, |(_, one)| one.cause).into_iter().map(of_cause).collect()
}

/// Returns a sentence and the advice for figures that share one cause. `alike` must not be empty.
pub fn explain(alike: &[&LeftOut], record: &Analysed) -> (String, &'static str) {
    let figure = |one: &&LeftOut| match one.figure {
        LeftOutFigure::Cpu => "CPU cost",
        LeftOutFigure::Bytes => "bytes",
        LeftOutFigure::UntilOnDisk => "time until on disk",
        LeftOutFigure::Flushes => "flushes",
    };
    let figures = joined(distinct(alike.iter().map(figure)).into_iter().map(str::to_owned), " or ");
    let programs =
        first_few(&distinct(alike.iter().flat_map(|one| &one.programs).map(String::as_str)));
    let rose = format!("work by {programs} rose with the load, and nothing proves whose it was");
    let (reason, advice) = match alike[0].cause {
        LeftOutCause::OtherIo => (
            "other programs' I/O could not be told apart from it",
            "Measure again when they are quiet, or with more trials.",
        ),
        LeftOutCause::UnprovenWork if record.load() == LoadKind::Command => {
            (&*rose, "If that is the command's server, include it with --pid or --cgroup.")
        }
        LeftOutCause::UnprovenWork => {
            (&*rose, "If it has nothing to do with the storage, measure again without it.")
        }
        LeftOutCause::SharedWork => (
            "kernel threads or a daemon were working for this program and others alike",
            "iotoll can divide that work for a command that it starts itself.",
        ),
        LeftOutCause::Hidden => {
            ("the kernel does not show this program's I/O", "Run iotoll as its user, or as root.")
        }
        LeftOutCause::UnaccountedExits => (
            "processes ended and left no account, as they do when their parent ignores SIGCHLD",
            "The devices' figures still include their I/O.",
        ),
        LeftOutCause::HeldByDaemon => (
            "a FUSE daemon may still hold the data, and iotoll's flush does not reach it",
            "Have the command fsync its files, and go by its time.",
        ),
        LeftOutCause::Overcounted => (
            "the kernel can count small writes many times over, and the devices did not bear its count out",
            "The devices' figures are exact, but cover all programs.",
        ),
    };
    let is_traceable = match alike[0].cause {
        LeftOutCause::SharedWork | LeftOutCause::Overcounted => true,
        // The closing flush waits for others' data, with a trace or without.
        LeftOutCause::OtherIo => alike.iter().any(|one| one.figure != LeftOutFigure::UntilOnDisk),
        _ => false,
    };
    let needs_root = is_traceable && record.host.no_trace == Some(NoTrace::Unprivileged);
    let advice = if needs_root { "Run iotoll as root, to trace whose work it is." } else { advice };
    (format!("There is no figure for {figures}: {reason}."), advice)
}
