//! One row for each case and for each of its hosts, or for each point of a map, in the record's own units.

use std::collections::BTreeSet;

use super::printable;
use crate::record::{Case, Estimate, Latency, Map, Record, Summary, Workload};

type Row = Vec<(String, String)>;

/// A table has one kind of row, so maps give their points only when every record is a map.
pub fn render(records: &[Record]) -> String {
    if records.iter().all(|record| record.cases.iter().any(|case| case.map.is_some())) {
        return write(records.iter().flat_map(|record| {
            let maps = record.cases.iter().filter_map(|case| Some((case, case.map.as_ref()?)));
            maps.flat_map(|(case, map)| map_rows(record, case, map))
        }));
    }
    let has_hosts = records.iter().any(|record| record.cluster.is_some());
    let cases = records.iter().flat_map(|record| (0..record.cases.len()).map(move |i| (record, i)));
    write(cases.flat_map(|(record, index)| match has_hosts {
        true => host_rows(record, index),
        false => vec![case_row(record, index, record.cases[index].summary.as_ref())],
    }))
}

/// The case as a whole, with no host named, and then each host.
fn host_rows(record: &Record, index: usize) -> Vec<Row> {
    let summary = record.cases[index].summary.as_ref();
    let straggler = summary.and_then(|summary| summary.straggler.as_ref());
    let row = |figures: Option<&Summary>, host: Option<&str>, ranks: u32| {
        let slowest = straggler.filter(|slowest| host.is_none_or(|host| host == slowest.host));
        let cells = [
            ("host", text(host.unwrap_or_default())),
            ("ranks", ranks.to_string()),
            ("straggler_rank", number(slowest.map(|slowest| slowest.rank.into()))),
        ];
        let cells = cells.map(|(name, value)| (name.to_owned(), value));
        [case_row(record, index, figures), cells.into()].concat()
    };
    let hosts = summary.iter().flat_map(|whole| {
        whole.hosts.iter().map(|host| row(Some(&host.as_case(whole)), Some(&host.name), host.ranks))
    });
    [row(summary, None, record.ranks())].into_iter().chain(hosts).collect()
}

/// The first row gives the header.
pub(super) fn write(rows: impl IntoIterator<Item = Row>) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for (number, row) in rows.into_iter().enumerate() {
        let (names, values): (Vec<_>, Vec<_>) = row.into_iter().unzip();
        // Writing to memory cannot fail.
        let _ = (number == 0).then(|| writer.write_record(names));
        let _ = writer.write_record(values);
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
pub(super) fn text(text: &str) -> String {
    let text = printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}

fn case_row(record: &Record, index: usize, summary: Option<&Summary>) -> Row {
    let case = &record.cases[index];
    let findings = record.findings.iter().filter(|finding| finding.cases.contains(&index));
    let mut row = description(case);
    row.extend(figures(summary));
    let rest = [
        ("findings", findings.map(|finding| finding.code.as_str()).collect::<Vec<_>>().join(" ")),
        ("reason", case.reason.clone().unwrap_or_default()),
    ];
    row.extend(rest.map(|(name, value)| (name.to_owned(), text(&value))));
    row.extend(origin(record));
    row
}

fn origin(record: &Record) -> [(String, String); 2] {
    let label = record.settings.label.as_deref().unwrap_or_default();
    [("record", label), ("started", &record.started)]
        .map(|(name, value)| (name.to_owned(), text(value)))
}

/// The points, then the bad ranges, which have no time.
fn map_rows<'a>(record: &Record, case: &Case, map: &'a Map) -> impl Iterator<Item = Row> + use<'a> {
    let (description, origin) = (description(case), origin(record));
    let outliers: BTreeSet<_> = map.outliers.iter().map(|point| point.offset_bytes).collect();
    let points = map.points.iter().map(move |point| {
        let kind = if outliers.contains(&point.offset_bytes) { "outlier" } else { "point" };
        (kind, point.offset_bytes, point.length_bytes, Some(point.seconds))
    });
    let bad = map.bad.iter().map(|bad| ("bad", bad.offset_bytes, bad.length_bytes, None));
    points.chain(bad).map(move |(kind, offset_bytes, length_bytes, seconds)| {
        let zone = map
            .zones
            .iter()
            .find(|zone| (zone.start_bytes..zone.end_bytes).contains(&offset_bytes));
        let cells = [
            ("kind", kind.to_owned()),
            ("offset_bytes", offset_bytes.to_string()),
            ("length_bytes", length_bytes.to_string()),
            ("seconds", number(seconds)),
            ("bytes_per_second", number(seconds.map(|seconds| length_bytes as f64 / seconds))),
            ("zone_bytes_per_second", number(zone.map(|zone| zone.bytes_per_second))),
        ];
        let cells = cells.map(|(name, value)| (name.to_owned(), value));
        [&description[..], &cells, &origin].concat()
    })
}

/// What was not measured is an empty cell.
fn number(value: Option<f64>) -> String {
    value.filter(|value| value.is_finite()).map(|value| value.to_string()).unwrap_or_default()
}

fn description(case: &Case) -> Row {
    let setting = |value: fn(&Workload) -> String| {
        let mut values: Vec<_> = case.workloads.iter().map(value).collect();
        values.dedup();
        values.join(" + ")
    };
    let cells = [
        ("label", case.label.clone()),
        ("status", case.status.word().to_owned()),
        ("target", setting(|workload| workload.target.path.clone())),
        ("op", setting(|workload| workload.op.clone())),
        ("pattern", setting(|workload| workload.pattern.clone())),
        ("block_bytes", setting(|workload| workload.block_bytes.to_string())),
        ("engine", setting(|workload| workload.engine.clone())),
        ("loop", setting(|workload| workload.looping.clone().unwrap_or_default())),
        ("mode", setting(|workload| workload.mode.clone())),
        ("depth", setting(|workload| workload.depth.to_string())),
        ("threads", setting(|workload| workload.threads.to_string())),
    ];
    cells.into_iter().map(|(name, value)| (name.to_owned(), text(&value))).collect()
}

fn figures(summary: Option<&Summary>) -> Row {
    let mut cells = Vec::new();
    let mut add = |name: String, value: Option<f64>| cells.push((name, number(value)));
    let cpu = summary.map(|summary| &summary.cpu);
    add("trials".to_owned(), summary.map(|summary| summary.trials.into()));
    let estimates: [(&str, Option<Estimate>); 5] = [
        ("bytes_per_second", summary.map(|summary| summary.overall.bytes_per_second)),
        ("iops", summary.map(|summary| summary.overall.iops)),
        ("cores", cpu.map(|cpu| cpu.cores)),
        ("cpu_ns_per_io", cpu.and_then(|cpu| cpu.ns_per_io)),
        ("cpu_seconds_per_gib", cpu.and_then(|cpu| cpu.seconds_per_gib)),
    ];
    for (name, estimate) in estimates {
        add(name.to_owned(), estimate.map(|estimate| estimate.mean));
        add(format!("{name}_low"), estimate.and_then(|estimate| estimate.low));
        add(format!("{name}_high"), estimate.and_then(|estimate| estimate.high));
    }
    let latencies = [
        ("latency", summary.and_then(|summary| summary.overall.latency_ns)),
        ("flush", summary.and_then(|summary| summary.streams.flush.as_ref()?.latency_ns)),
    ];
    for (name, latency) in latencies {
        for (index, (statistic, _)) in Latency::default().named().into_iter().enumerate() {
            add(format!("{name}_{statistic}_ns"), latency.map(|latency| latency.named()[index].1));
        }
    }
    add("wall_seconds".to_owned(), summary.map(|summary| summary.wall_seconds));
    add("user_seconds".to_owned(), cpu.map(|cpu| cpu.user_seconds));
    add("system_seconds".to_owned(), cpu.map(|cpu| cpu.system_seconds));
    add("idle_share".to_owned(), cpu.and_then(|cpu| cpu.idle_share));
    add("interrupt_share".to_owned(), cpu.and_then(|cpu| cpu.interrupt_share));
    cells
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::analyse;
    use crate::analysis::testing::{case, record, trial};

    #[test]
    fn a_formula_stays_text_and_a_missing_figure_stays_empty() {
        let mut record =
            record(vec![case("mode", "=cmd|' /c calc'!A1, \"x\"", vec![trial(1, 1000, 0.5)])]);
        analyse(&mut record);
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
