//! `--folded`: the toll as stacks, in the form that flame graph viewers read.

use std::collections::BTreeMap;

use super::document::printable;
use super::names::record_names;
use crate::analysis::why;
use crate::record::Analysed;

/// Each line is a case, a part, the functions from the outermost in, and microseconds of CPU time.
pub fn render(records: &[Analysed]) -> String {
    let mut lines = BTreeMap::<String, f64>::new();
    for (record, name) in records.iter().zip(record_names(records)) {
        let name = (records.len() > 1).then_some(name.as_str());
        for (_, case, summary) in record.summarised() {
            for source in why::sources(case, &summary.cpu) {
                for stack in &source.stacks {
                    let frames = name
                        .into_iter()
                        .chain([case.label.as_str(), &source.name])
                        .chain(stack.named_frames());
                    let frames: Vec<_> =
                        frames.map(|frame| printable(frame).replace(';', ",")).collect();
                    *lines.entry(frames.join(";")).or_default() +=
                        stack.cores * summary.wall_seconds * 1e6;
                }
            }
        }
    }
    lines.iter().map(|(stack, microseconds)| format!("{stack} {microseconds:.0}\n")).collect()
}
