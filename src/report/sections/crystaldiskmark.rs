//! The report of `--like crystaldiskmark`, in that program's rows and units.

use crate::plan::format::rate;
use crate::plan::{Op, Pattern};
use crate::record::{Analysed, AnalysedCase, Metric, Workload};
use crate::report::document::{Document, Tone};
use crate::report::lists::grouped;
use crate::report::table::Row;

pub fn is_imitated(record: &Analysed) -> bool {
    record.settings.given("like") == Some("crystaldiskmark")
}

fn row_name(Workload { pattern, block_bytes, depth, threads, .. }: &Workload) -> String {
    let order = if *pattern == Pattern::Sequential.to_string() { "SEQ" } else { "RND" };
    let block = match block_bytes >> 20 {
        0 => format!("{}K", block_bytes >> 10),
        mib => format!("{mib}M"),
    };
    format!("{order}{block} Q{depth}T{threads}")
}

/// Returns each row's name, with its read and its write. Targets are named if there are several.
fn rows<'a>(record: &'a Analysed) -> Vec<(String, [Option<&'a AnalysedCase<'a>>; 2])> {
    let cases = record.cases.iter().filter_map(|case| Some((case, case.workloads.first()?)));
    let rows = grouped(cases, |(case, workload)| {
        let name = row_name(workload);
        format!("{}{name}", case.label.split(&name).next().unwrap_or_default())
    });
    let both = |(name, cases): (String, Vec<(&'a AnalysedCase, &Workload)>)| {
        (name, [Op::Read, Op::Write].map(|op| Some(cases.iter().find(|(_, one)| one.op == op)?.0)))
    };
    rows.into_iter().map(both).collect()
}

/// The first row of each target is the one that a drive's box quotes.
pub fn answer(record: &Analysed) -> Vec<String> {
    const ROWS_OF_A_TARGET: usize = 4;
    let line = |(name, cases): (String, [Option<&AnalysedCase>; 2])| {
        let [read, write] =
            cases.map(|case| Some(rate(case?.figure(Metric::BytesPerSecond, None)?.mean)));
        Some(format!("{name} reads {} and writes {}.", read?, write?))
    };
    rows(record).into_iter().step_by(ROWS_OF_A_TARGET).filter_map(line).collect()
}

pub fn table(document: &mut Document, record: &Analysed) {
    document.table(rows(record).into_iter().map(|(name, [read, write])| {
        let mean = |case: Option<&AnalysedCase>, metric| Some(case?.figure(metric, None)?.mean);
        let speed = |case| Some(format!("{:.2}", mean(case, Metric::BytesPerSecond)? / 1e6));
        let cost = |case, metric: Metric| Some(metric.unit().show(mean(case, metric)?));
        Row::new("", &name)
            .number("Read (MB/s)", speed(read))
            .number("cores", cost(read, Metric::Cores))
            .number("CPU per I/O", cost(read, Metric::CpuNsPerIo))
            .number("Write (MB/s)", speed(write))
            .number("cores", cost(write, Metric::Cores))
            .number("CPU per I/O", cost(write, Metric::CpuNsPerIo))
    }));
    let note = "These are means. CrystalDiskMark shows its best pass, which is a little higher.";
    document.lines(Tone::Quiet, [note.to_owned()]);
}
