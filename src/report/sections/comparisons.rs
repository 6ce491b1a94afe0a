//! What the figures mean: comparisons between cases, and the costs fitted to them.

use super::huge_pages;
use crate::plan::Setting;
use crate::plan::format::{self, percent, plural};
use crate::record::{Case, Comparison, CostModel, Metric, Record, Verdict};
use crate::report::describe::{factor, factor_interval};
use crate::report::document::Column::Text;
use crate::report::document::{Document, Tone};
use crate::report::lists::joined;

/// With more pairs than this, a table reads better than sentences.
const MOST_PAIRS_IN_WORDS: usize = 6;
/// An interval whose ends are further apart than this factor says nothing.
const WIDEST_INTERVAL_SHOWN: f64 = 1000.0;

pub fn add(document: &mut Document, record: &Record) {
    // The table of layers has their steps already.
    let comparisons = if record.layers.is_some() { &[] } else { &record.comparisons[..] };
    let pairs: Vec<_> =
        comparisons.chunk_by(|a, b| (a.baseline, a.other) == (b.baseline, b.other)).collect();
    let (in_words, in_table) = if pairs.len() <= MOST_PAIRS_IN_WORDS {
        (&pairs[..], &[][..])
    } else {
        (&[][..], &pairs[..])
    };
    let sentences = in_words.iter().map(|pair| sentences(pair, record));
    let costs = record.cost_models.iter().map(|model| cost(model, record));
    table(document, in_table, record);
    document.lines(Tone::Plain, sentences.chain(record.highlights.iter().cloned()).chain(costs));
    document.lines(Tone::Quiet, huge_pages::note(record));
}

/// The other settings, which the cases of a family share.
fn context(case: &Case, setting: &str) -> String {
    let shared = case.variant.iter().filter(|(option, _)| *option != setting);
    let labels = joined(shared.map(|(option, _)| Some(value_label(case, option))), " ");
    if labels.is_empty() { labels } else { format!("For {labels}, ") }
}

fn value_label(case: &Case, setting: &str) -> String {
    match case.pages() {
        Some(given) if setting == "pages" => huge_pages::words(given),
        _ => Setting::label_of(setting, case.variant.get(setting).unwrap_or(&case.label)),
    }
}

/// The cheaper case is the subject, since that is the one that the reader may want.
fn sentences(pair: &[Comparison], record: &Record) -> String {
    let Comparison { baseline, other, setting, .. } = &pair[0];
    let of = |metric| pair.iter().find(|comparison| comparison.metric == metric);
    let turned = of(Metric::CpuSecondsPerGib).is_some_and(|cpu| cpu.verdict == Verdict::Higher);
    let (subject, object) = if turned { (baseline, other) } else { (other, baseline) };
    let [subject, object] =
        [subject, object].map(|&case| value_label(&record.cases[case], setting));

    let is_single = pair.iter().all(|comparison| comparison.ratio.interval().is_none());
    let ending = if is_single { " (unsure after one trial)." } else { "." };
    let (verb, pages) = match setting.as_str() {
        "pages" => ("move", String::new()),
        // The sentence opens with them.
        _ if record.cases[*other].variant.contains_key("pages") => ("moves", String::new()),
        _ => ("moves", huge_pages::caveat([baseline, other].map(|&case| &record.cases[case]))),
    };

    // How the subject differs, given the words for more, for less, and for the quantity itself.
    let difference = |metric, [more, less, noun]: [&str; 3]| {
        let comparison = of(metric)?;
        let ratio = if turned { comparison.ratio.inverse() } else { comparison.ratio };
        let (word, gap) = if ratio.mean >= 1.0 { (more, ratio) } else { (less, ratio.inverse()) };
        Some(match comparison.verdict {
            Verdict::Same => {
                format!("the same {noun} (within {})", percent(record.settings.margin()))
            }
            Verdict::Higher | Verdict::Lower => {
                format!("{}x {word}{}", factor(gap.mean), factor_interval(gap))
            }
            Verdict::Unsure if is_single => format!("{}x the {noun}", factor(ratio.mean)),
            Verdict::Unsure => {
                format!("{}x the {noun} (unsure: {})", factor(ratio.mean), doubt(comparison, ratio))
            }
        })
    };
    let cpu = difference(Metric::CpuSecondsPerGib, ["more CPU", "less CPU", "CPU"])
        .map(|cpu| format!(" for {cpu}"));
    let rate = difference(Metric::BytesPerSecond, ["higher speed", "lower speed", "speed"])
        .map(|rate| format!(", at {rate}"));
    let tail = [
        difference(
            Metric::LatencyP99Ns,
            ["higher p99 latency", "lower p99 latency", "p99 latency"],
        ),
        difference(Metric::FlushP99Ns, ["higher flush p99", "lower flush p99", "flush p99"]),
    ];
    // A survey keeps to one screen.
    let tail = Some(joined(tail, " and ")).filter(|tail| !tail.is_empty() && !record.is_survey());
    let opening = format!(
        "{}{subject} {verb} the same data as {object}",
        context(&record.cases[*other], setting)
    );
    joined(
        [
            Some(opening),
            cpu,
            rate,
            tail.map(|tail| format!(", with {tail}")),
            Some(pages),
            Some(ending.to_owned()),
        ],
        "",
    )
}

fn doubt(comparison: &Comparison, ratio: crate::record::Estimate) -> String {
    match ratio.interval().zip(comparison.more_trials) {
        Some(((low, high), _)) if high > WIDEST_INTERVAL_SHOWN * low => {
            "too noisy to tell".to_owned()
        }
        Some(((low, high), more)) => format!(
            "{} to {}; about {} would tell",
            factor(low),
            factor(high),
            plural(more, "more trial")
        ),
        None => "too noisy to tell".to_owned(),
    }
}

fn table(document: &mut Document, pairs: &[&[Comparison]], record: &Record) {
    let row = |pair: &&[Comparison]| {
        let Comparison { baseline, other, setting, .. } = &pair[0];
        let cell = |metric| {
            let Comparison { ratio, verdict, more_trials, .. } =
                pair.iter().find(|comparison| comparison.metric == metric)?;
            Some(match verdict {
                Verdict::Same => "same".to_owned(),
                Verdict::Unsure => joined(
                    [Some("unsure".to_owned()), more_trials.map(|more| format!("(+{more})"))],
                    " ",
                ),
                _ if ratio.mean < 1.0 => {
                    format!(
                        "{}x less{}",
                        factor(ratio.mean.recip()),
                        factor_interval(ratio.inverse())
                    )
                }
                _ => format!("{}x more{}", factor(ratio.mean), factor_interval(*ratio)),
            })
        };
        let metrics = [
            Metric::BytesPerSecond,
            Metric::CpuSecondsPerGib,
            Metric::LatencyP99Ns,
            Metric::FlushP99Ns,
        ];
        let names =
            [record.cases[*other].label.clone(), value_label(&record.cases[*baseline], setting)];
        names.into_iter().chain(metrics.map(|metric| cell(metric).unwrap_or_default())).collect()
    };
    let columns = [
        Text("case"),
        Text("against"),
        Text("rate"),
        Text("CPU per byte"),
        Text("p99"),
        Text("flush p99"),
    ];
    document.table(&columns, pairs.iter().map(row));
    let margin = percent(record.settings.margin());
    let key = format!("same: within {margin}. unsure (+N): about N more trials would tell.");
    document.lines(Tone::Quiet, pairs.first().map(|_| key));
}

fn cost(model: &CostModel, record: &Record) -> String {
    let fit = match model.worst_error_share {
        Some(share) => format!(
            "fits {} within {}",
            plural(model.cases.len() as u64, "block size"),
            percent(share)
        ),
        None => "two sizes cannot test the fit".to_owned(),
    };
    let (per_io, per_kib) =
        (format::nanoseconds(model.ns_per_io), format::nanoseconds(model.ns_per_byte * 1024.0));
    let context =
        Some(context(&record.cases[model.cases[0]], "bs")).filter(|context| !context.is_empty());
    format!(
        "{} toll is {per_io} per I/O plus {per_kib} per KiB ({fit}){}.",
        context.map_or("The".to_owned(), |context| context + "the"),
        huge_pages::caveat(model.cases.iter().map(|&case| &record.cases[case]))
    )
}
