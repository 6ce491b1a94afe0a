//! What the figures mean: comparisons between cases, and the costs fitted to them.

use super::{huge_pages, why};
use crate::analysis::advice;
use crate::plan::Setting;
use crate::plan::format::{self, percent, plural};
use crate::record::{
    Case, Comparison, CostModel, Estimate, Explanation, LoadKind, Metric, Record, Verdict,
};
use crate::report::describe::{self, factor, factor_interval};
use crate::report::document::{Document, Tone};
use crate::report::lists::{distinct, in_prose, joined, non_empty};
use crate::report::table::Row;

/// With more pairs than this, a table reads better than sentences.
const MAX_PAIRS_IN_WORDS: usize = 6;
/// Beyond this many, unclear comparisons are only counted.
const MAX_UNCLEAR_NAMED: usize = 3;
const METRICS: [Metric; 4] =
    [Metric::BytesPerSecond, Metric::CpuSecondsPerGib, Metric::LatencyP99Ns, Metric::FlushP99Ns];

pub fn add(document: &mut Document, record: &Record) {
    let is_said_elsewhere =
        record.layers.is_some() || record.gate.is_some() || record.load() == LoadKind::Command;
    let comparisons = if is_said_elsewhere { &[] } else { &record.comparisons[..] };
    let pairs: Vec<_> = comparisons
        .chunk_by(|a, b| (a.baseline, a.other, &a.job) == (b.baseline, b.other, &b.job))
        // The opening answers a sweep of rates.
        .filter(|pair| pair[0].setting != crate::analysis::RATE_SETTING)
        .collect();
    let mut lines = Vec::new();
    if pairs.len() <= MAX_PAIRS_IN_WORDS {
        lines.extend(pairs.iter().filter_map(|pair| sentence(pair, record)));
        lines.extend(doubts(&pairs, record));
    } else {
        table(document, &pairs, record);
    }
    lines.extend(record.explanations.iter().flat_map(|one| explanation(one, record)));
    lines.extend(record.highlights.iter().cloned());
    lines.extend(record.cost_models.iter().map(|model| cost(model, record)));
    document.lines(Tone::Plain, lines);
}

fn explanation(explanation: &Explanation, record: &Record) -> Vec<String> {
    let [baseline, other] =
        [explanation.baseline, explanation.other].map(|case| &record.cases[case].label);
    why::sentences(&explanation.difference, [baseline, other])
}

/// The other settings, which the compared cases share.
fn context(case: &Case, setting: &str) -> String {
    let shared = case.variant.iter().filter(|(option, _)| *option != setting);
    let labels = joined(shared.map(|(option, _)| value_label(case, option)), " ");
    if labels.is_empty() { labels } else { format!("For {labels}, ") }
}

fn value_label(case: &Case, setting: &str) -> String {
    match case.pages() {
        Some(given) if setting == "pages" => describe::pages(given),
        _ => Setting::label_of(setting, case.variant.get(setting).unwrap_or(&case.label)),
    }
}

/// Those of a pair's comparisons that the report speaks of. A survey keeps to one screen.
fn shown<'a>(pair: &'a [Comparison], record: &Record) -> impl Iterator<Item = &'a Comparison> {
    // Nobody chooses between reading and writing a drive by their cost.
    let is_speed_alone = pair[0].setting == "op" && record.cases[pair[0].other].map.is_some();
    let count = if record.is_survey() { 2 } else { METRICS.len() };
    let metrics = &METRICS[..if is_speed_alone { 1 } else { count }];
    metrics.iter().filter_map(move |metric| find(pair, *metric))
}

fn is_clear(comparison: &Comparison) -> bool {
    comparison.verdict != Verdict::Unsure
}

fn is_of_one_trial(pair: &[Comparison]) -> bool {
    pair.iter().all(|comparison| comparison.ratio.interval().is_none())
}

fn noun(metric: Metric) -> &'static str {
    match metric {
        Metric::BytesPerSecond | Metric::Iops => "speed",
        Metric::CpuSecondsPerGib => "CPU per byte",
        Metric::CpuNsPerIo => "CPU per file",
        Metric::FlushP99Ns => "p99 flush time",
        _ => "p99 latency",
    }
}

/// Says only what is clear. The cheaper case is the subject, as the reader may want that one.
fn sentence(pair: &[Comparison], record: &Record) -> Option<String> {
    let Comparison { baseline, other, setting, job, .. } = &pair[0];
    let is_reversed =
        find(pair, Metric::CpuSecondsPerGib).is_some_and(|cpu| cpu.verdict == Verdict::Higher);
    let (subject, object) = if is_reversed { (baseline, other) } else { (other, baseline) };
    let [subject, object] =
        [subject, object].map(|&case| value_label(&record.cases[case], setting));

    let said = shown(pair, record).filter(|one| is_clear(one) || is_of_one_trial(pair));
    let (same, different): (Vec<_>, Vec<_>) = said.partition(|one| one.verdict == Verdict::Same);
    let differences = different.into_iter().map(|&Comparison { metric, ratio, .. }| {
        let ratio = if is_reversed { ratio.inverse() } else { ratio };
        let (verb, [more, less]) = match metric {
            Metric::BytesPerSecond | Metric::Iops => {
                return format!("ran {}", times(ratio, "faster", "slower"));
            }
            Metric::CpuSecondsPerGib | Metric::CpuNsPerIo => ("used", ["more", "less"]),
            _ => ("had", ["higher", "lower"]),
        };
        let [more, less] = [more, less].map(|word| format!("{word} {}", noun(metric)));
        format!("{verb} {}", times(ratio, &more, &less))
    });
    let same =
        non_empty(in_prose(same.iter().map(|one| noun(one.metric).to_owned()))).map(|nouns| {
            format!("had the same {nouns} (within {})", percent(record.settings.margin()))
        });
    let clauses = non_empty(in_prose(differences.chain(same)))?;

    // Where pages are a setting, the sentence names them already.
    let pages = if record.cases[*other].variant.contains_key("pages") {
        String::new()
    } else {
        huge_pages::caveat([baseline, other].map(|&case| &record.cases[case]))
    };
    let context = context(&record.cases[*other], setting);
    let compared = if context.is_empty() { "Compared" } else { "compared" };
    let stream = job.as_ref().map(|job| format!("the {job} stream of ")).unwrap_or_default();
    Some(format!("{context}{compared} with {object}, {stream}{subject} {clauses}{pages}."))
}

/// One line for all that the sentences leave out.
fn doubts(pairs: &[&[Comparison]], record: &Record) -> Option<String> {
    let advice = advice::MORE_TRIALS.given(record);
    if pairs.iter().all(|pair| is_of_one_trial(pair)) {
        pairs.first()?;
        return Some(format!("After one trial, these differences may be chance. {advice}"));
    }
    let of_two_cases =
        pairs.chunk_by(|a, b| (a[0].baseline, a[0].other) == (b[0].baseline, b[0].other));
    let mut doubts: Vec<_> = of_two_cases.filter_map(|pairs| doubt(pairs, record)).collect();
    if doubts.len() > MAX_UNCLEAR_NAMED {
        let more = doubts.drain(MAX_UNCLEAR_NAMED..).count();
        doubts.push(plural(more as u64, "more pair"));
    }
    let doubts = non_empty(doubts.join("; "))?;
    Some(format!("No clear difference, as the trials varied too much: {doubts}. {advice}"))
}

/// `b against a in speed`, for the pairs of two cases and of their streams.
fn doubt(pairs: &[&[Comparison]], record: &Record) -> Option<String> {
    let all = || pairs.iter().flat_map(|pair| shown(pair, record));
    let unclear = all().filter(|one| !is_clear(one)).map(|one| match &one.job {
        Some(job) => format!("{job} {}", noun(one.metric)),
        None => noun(one.metric).to_owned(),
    });
    let nouns = non_empty(in_prose(distinct(unclear)))?;
    let [baseline, other] =
        [pairs[0][0].baseline, pairs[0][0].other].map(|case| &record.cases[case].label);
    let which = if all().any(is_clear) { format!(" in {nouns}") } else { String::new() };
    Some(format!("{other} against {baseline}{which}"))
}

/// Small files are counted by the file, where all else is by the byte.
fn find(pair: &[Comparison], metric: Metric) -> Option<&Comparison> {
    let by_file = match metric {
        Metric::BytesPerSecond => Metric::Iops,
        Metric::CpuSecondsPerGib => Metric::CpuNsPerIo,
        other => other,
    };
    [metric, by_file]
        .into_iter()
        .find_map(|metric| pair.iter().find(|comparison| comparison.metric == metric))
}

/// Pairs of which nothing is clear are only counted.
fn table(document: &mut Document, pairs: &[&[Comparison]], record: &Record) {
    let (listed, unlisted): (Vec<&[_]>, Vec<_>) =
        pairs.iter().partition(|pair| shown(pair, record).any(is_clear));
    document.table(listed.iter().map(|pair| row(pair, record)));
    let cells = || listed.iter().flat_map(|pair| shown(pair, record));
    let same = cells()
        .any(|one| one.verdict == Verdict::Same)
        .then(|| format!("\"same\" means within {}.", percent(record.settings.margin())));
    let unclear = [
        (!cells().all(is_clear)).then(|| "those marked unclear".to_owned()),
        (!unlisted.is_empty())
            .then(|| format!("{} not listed", plural(unlisted.len() as u64, "pair"))),
    ];
    let unclear = non_empty(in_prose(unclear)).map(|which| {
        let advice = advice::MORE_TRIALS.given(record);
        format!("No clear difference, as the trials varied too much: {which}. {advice}")
    });
    document.lines(Tone::Quiet, non_empty(joined([same, unclear], " ")));
}

fn row(pair: &[Comparison], record: &Record) -> Row {
    let Comparison { baseline, other, setting, .. } = &pair[0];
    let cell = |metric| {
        let Comparison { ratio, verdict, .. } = find(pair, metric)?;
        Some(match verdict {
            Verdict::Same => "same".to_owned(),
            Verdict::Unsure => "unclear".to_owned(),
            _ if metric == Metric::BytesPerSecond => times(*ratio, "faster", "slower"),
            _ => times(*ratio, "more", "less"),
        })
    };
    Row::new("case", &record.cases[*other].label)
        .text("stream", pair[0].job.clone())
        .text("against", value_label(&record.cases[*baseline], setting))
        .text("speed", cell(Metric::BytesPerSecond))
        .text(
            if record.cases[*other].load == LoadKind::Files {
                "CPU per file"
            } else {
                "CPU per byte"
            },
            cell(Metric::CpuSecondsPerGib),
        )
        .text("p99", cell(Metric::LatencyP99Ns))
        .text("flush p99", cell(Metric::FlushP99Ns))
}

/// `4.1x less (3.8 to 4.4)`.
fn times(ratio: Estimate, more: &str, less: &str) -> String {
    let (word, ratio) = if ratio.mean < 1.0 { (less, ratio.inverse()) } else { (more, ratio) };
    format!("{}x {word}{}", factor(ratio.mean), factor_interval(ratio))
}

fn cost(model: &CostModel, record: &Record) -> String {
    let sizes = plural(model.cases.len() as u64, "block size");
    let fit = match model.worst_error_share {
        Some(share) => format!("fits {sizes} within {}", percent(share)),
        None => "from only two block sizes, so unchecked".to_owned(),
    };
    let per_io = format::nanoseconds(model.ns_per_io);
    let per_kib = format::nanoseconds(model.ns_per_byte * 1024.0);
    let context = context(&record.cases[model.cases[0]], "bs");
    let the = if context.is_empty() { "The" } else { "the" };
    let pages = huge_pages::caveat(model.cases.iter().map(|&case| &record.cases[case]));
    format!("{context}{the} CPU cost is {per_io} per I/O plus {per_kib} per KiB ({fit}){pages}.")
}
