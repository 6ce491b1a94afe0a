//! The hosts of a record that several ranks made.

use crate::plan::format::{percent, plural};
use crate::record::Analysed;
use crate::record::Metric::{BytesPerSecond, Cores, CpuNsPerIo, IdleShare, LatencyP99Ns};
use crate::report::document::Document;
use crate::report::table::Row;

/// With more rows than this, a brief report has only the host of each case's slowest rank.
const MAX_ROWS: usize = 32;

/// Returns words such as `4 ranks on 2 hosts`.
pub fn ranks_and_hosts(record: &Analysed) -> Option<String> {
    let cluster = record.cluster.as_ref()?;
    let hosts = plural(cluster.hosts.len() as u64, "host");
    Some(format!("{} on {hosts}", plural(cluster.ranks(), "rank")))
}

pub fn table(document: &mut Document, record: &Analysed, long: bool) {
    let count: usize = record.summarised().map(|(.., summary)| summary.hosts.len()).sum();
    document.table(record.summarised().flat_map(|(_, case, summary)| {
        summary.hosts.iter().filter_map(move |host| {
            let straggler = summary.straggler.as_ref().filter(|slowest| slowest.host == host.name);
            let straggler = straggler.map(|slowest| {
                format!("rank {}, at {} of the others", slowest.rank, percent(slowest.rate_ratio))
            });
            let is_shown = long || count <= MAX_ROWS || straggler.is_some();
            let row = Row::new("", &case.label)
                .text("host", host.name.clone())
                .number("ranks", host.ranks.to_string());
            let metrics = [BytesPerSecond, LatencyP99Ns, Cores, CpuNsPerIo, IdleShare];
            is_shown.then(|| {
                row.metrics(&metrics, case.load, &host.as_case(summary))
                    .text("straggler", straggler)
            })
        })
    }));
}
