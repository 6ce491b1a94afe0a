//! One row for each case and for each of its hosts, or for each owner, or for each point of a map, in
//! the record's own units.

use std::collections::BTreeSet;

use super::document::printable;
use super::lists::joined;
use super::sections::owners::traced_machine;
use crate::record::{
    Analysed, Case, FittedMap, HostSummary, Latency, LoadKind, Metric, OwnerSummary, Summary,
    Workload,
};

/// Each cell comes with the name of its column.
#[derive(Clone, Default)]
struct CsvRow(Vec<(String, String)>);

impl CsvRow {
    /// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
    fn text(&mut self, name: &str, text: &str) {
        let text = printable(text);
        let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
        self.0.push((name.to_owned(), format!("{guard}{text}")));
    }

    /// What was not measured is an empty cell.
    fn number(&mut self, name: &str, value: Option<f64>) {
        let text = value.filter(|value| value.is_finite()).map(|value| value.to_string());
        self.0.push((name.to_owned(), text.unwrap_or_default()));
    }

    /// Each metric gets a column for its mean, and one for each end of its interval.
    fn estimates(&mut self, metrics: &[Metric], summary: Option<&Summary>) {
        for metric in metrics {
            let (key, estimate) = (metric.key(), summary.and_then(|summary| metric.of(summary)));
            self.number(key, estimate.map(|estimate| estimate.mean));
            self.number(&format!("{key}_low"), estimate.and_then(|estimate| estimate.low));
            self.number(&format!("{key}_high"), estimate.and_then(|estimate| estimate.high));
        }
    }
}

/// A table has one kind of row, so points or owners are given only when every record has them.
pub fn render(records: &[Analysed]) -> String {
    let are_maps = records.iter().all(|record| record.cases.iter().any(|case| case.map.is_some()));
    let have_owners = records.iter().all(|record| traced_machine(record).is_some());
    let has_hosts = records.iter().any(|record| record.cluster.is_some());
    let has_commands = records.iter().any(|record| record.load() == LoadKind::Command);
    let mut writer = csv::Writer::from_writer(Vec::new());
    let mut needs_header = true;
    // Writing to memory cannot fail.
    let mut write = |CsvRow(cells)| {
        if std::mem::take(&mut needs_header) {
            let _ = writer.write_record(cells.iter().map(|(name, _)| name));
        }
        let _ = writer.write_record(cells.iter().map(|(_, value)| value));
    };
    for record in records {
        for (index, case) in record.cases.iter().enumerate() {
            if are_maps {
                case.map.iter().flat_map(|map| map_rows(record, case, map)).for_each(&mut write);
            } else if let Some(summary) = case.summary.as_ref().filter(|_| have_owners) {
                summary.owners.iter().for_each(|owner| write(owner_row(record, summary, owner)));
            } else if has_hosts {
                host_rows(record, index).for_each(&mut write);
            } else {
                let mut row = case_row(record, index, case.summary.as_ref());
                if has_commands {
                    row.estimates(LoadKind::Command.metrics(), case.summary.as_ref());
                }
                write(row);
            }
        }
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}

/// Returns a row for the whole case, with no host named, and then one for each host.
fn host_rows(record: &Analysed, index: usize) -> impl Iterator<Item = CsvRow> {
    let summary = record.cases[index].summary.as_ref();
    let straggler = summary.and_then(|summary| summary.straggler.as_ref());
    let row = move |figures: Option<&Summary>, host: Option<&HostSummary>| {
        let slowest = straggler.filter(|slow| host.is_none_or(|host| host.name == slow.host));
        let mut row = case_row(record, index, figures);
        row.text("host", host.map_or("", |host| &host.name));
        row.number("ranks", Some(host.map_or(record.ranks(), |host| host.ranks).into()));
        row.number("straggler_rank", slowest.map(|slowest| slowest.rank.into()));
        row
    };
    let hosts = summary.into_iter().flat_map(move |whole| {
        whole.hosts.iter().map(move |host| row(Some(&host.as_case(whole)), Some(host)))
    });
    [row(summary, None)].into_iter().chain(hosts)
}

fn case_row(record: &Analysed, index: usize, summary: Option<&Summary>) -> CsvRow {
    let case = &record.cases[index];
    let findings = record.findings.iter().filter(|finding| finding.cases.contains(&index));
    let mut row = settings(case);
    add_figures(&mut row, summary);
    row.text("findings", &joined(findings.map(|finding| finding.code.to_owned()), " "));
    row.text("reason", case.reason.as_deref().unwrap_or_default());
    add_origin(&mut row, record);
    row
}

fn owner_row(record: &Analysed, summary: &Summary, owner: &OwnerSummary) -> CsvRow {
    let mut row = CsvRow::default();
    row.text("name", &owner.name);
    row.number("pid", owner.pid.map(f64::from));
    row.text("cgroup", owner.cgroup.as_deref().unwrap_or_default());
    row.text("path", owner.path.as_deref().unwrap_or_default());
    row.text("device_read_bytes", &owner.io.device_read_bytes.to_string());
    row.text("device_written_bytes", &owner.io.device_written_bytes.to_string());
    row.text("metadata_bytes", &owner.io.metadata_bytes.to_string());
    row.number("flushes", Some(owner.io.flushes));
    row.number("cores", owner.cores);
    row.number("wall_seconds", Some(summary.wall_seconds));
    add_origin(&mut row, record);
    row
}

/// Returns the points, and then the bad ranges, which have no time.
fn map_rows(record: &Analysed, case: &Case, map: &FittedMap) -> impl Iterator<Item = CsvRow> {
    let settings = settings(case);
    let outliers: BTreeSet<_> = map.outliers.iter().map(|point| point.offset_bytes).collect();
    let points = map.points.iter().map(move |point| {
        let kind = if outliers.contains(&point.offset_bytes) { "outlier" } else { "point" };
        (kind, point.offset_bytes, point.length_bytes, Some(point.seconds))
    });
    let bad = map.bad.iter().map(|bad| ("bad", bad.offset_bytes, bad.length_bytes, None));
    points.chain(bad).map(move |(kind, offset, length, seconds)| {
        let zone = map.zones.iter().find(|z| (z.start_bytes..z.end_bytes).contains(&offset));
        let mut row = settings.clone();
        row.text("kind", kind);
        row.text("offset_bytes", &offset.to_string());
        row.text("length_bytes", &length.to_string());
        row.number("seconds", seconds);
        row.number("bytes_per_second", seconds.map(|seconds| length as f64 / seconds));
        row.number("zone_bytes_per_second", zone.map(|zone| zone.bytes_per_second));
        add_origin(&mut row, record);
        row
    })
}

fn settings(case: &Case) -> CsvRow {
    let mut row = CsvRow::default();
    row.text("label", &case.label);
    row.text("status", case.status.word());
    let mut add = |name, value: fn(&Workload) -> String| {
        let mut values: Vec<_> = case.workloads.iter().map(value).collect();
        values.dedup();
        row.text(name, &values.join(" + "));
    };
    add("target", |workload| workload.target.path.clone());
    add("op", |workload| workload.op.clone());
    add("pattern", |workload| workload.pattern.clone());
    add("block_bytes", |workload| workload.block_bytes.to_string());
    add("engine", |workload| workload.engine.clone());
    add("loop", |workload| workload.looping.clone().unwrap_or_default());
    add("mode", |workload| workload.mode.clone());
    add("depth", |workload| workload.depth.to_string());
    add("threads", |workload| workload.threads.to_string());
    row
}

fn add_origin(row: &mut CsvRow, record: &Analysed) {
    row.text("record", record.settings.label.as_deref().unwrap_or_default());
    row.text("started", &record.started);
}

fn add_figures(row: &mut CsvRow, summary: Option<&Summary>) {
    use Metric::*;
    row.number("trials", summary.map(|summary| summary.trials.into()));
    row.estimates(&[BytesPerSecond, Iops, Cores, CpuNsPerIo, CpuSecondsPerGib], summary);
    let latencies = [
        ("latency", summary.and_then(|summary| summary.overall.latency_ns)),
        ("flush", summary.and_then(|summary| summary.streams.flush.as_ref()?.latency_ns)),
    ];
    for (name, latency) in latencies {
        for (index, (statistic, _)) in Latency::default().named().into_iter().enumerate() {
            let ns = latency.map(|latency| latency.named()[index].1);
            row.number(&format!("{name}_{statistic}_ns"), ns);
        }
    }
    for metric in [MeasuredSeconds, UserSeconds, SystemSeconds, IdleShare, InterruptShare] {
        row.number(metric.key(), summary.and_then(|summary| Some(metric.of(summary)?.mean)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::analyse;
    use crate::analysis::testing::{case, record, trial};

    #[test]
    fn a_formula_stays_text_and_a_missing_figure_stays_empty() {
        let record =
            record(vec![case("mode", "=cmd|' /c calc'!A1, \"x\"", vec![trial(1, 1000, 0.5)])]);
        let record = analyse(&record);
        let text = render(&[record]);
        let row: std::collections::HashMap<String, String> =
            csv::Reader::from_reader(text.as_bytes()).deserialize().next().unwrap().unwrap();
        assert_eq!(row["label"], "'=cmd|' /c calc'!A1, \"x\"");
        assert_eq!(
            [&row["iops"], &row["cpu_ns_per_io"], &row["iops_low"], &row["flush_p99_ns"]],
            ["1000", "500000", "", ""]
        );
    }
}
