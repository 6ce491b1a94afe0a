//! A flame graph for each sampled case. The page's script draws them from their call trees.

use std::collections::BTreeMap;

use maud::{Markup, PreEscaped, html};
use serde_json::json;

use crate::analysis::why;
use crate::record::{Analysed, Case, Summary};
use crate::report::charts::toll::{activity_key, colour_of};
use crate::report::document::printable;
use crate::report::names::record_names;

#[derive(Default)]
struct Node<'a> {
    cores: f64,
    /// These are the cores of the stacks that pass through the node.
    cores_by_activity: BTreeMap<&'static str, f64>,
    callees: BTreeMap<&'a str, Node<'a>>,
}

/// Renders nothing if no case was sampled.
pub fn render(records: &[Analysed]) -> Markup {
    let mut cases = Vec::new();
    for (record, name) in records.iter().zip(record_names(records)) {
        let of_record = if records.len() > 1 { format!("{name}: ") } else { String::new() };
        let sampled =
            record.summarised().filter(|(.., summary)| !summary.cpu.activities.is_empty());
        cases.extend(
            sampled.map(|(_, case, summary)| (format!("{of_record}{}", case.label), case, summary)),
        );
    }
    let key = activity_key(cases.iter().map(|(.., summary)| *summary));
    html! {
        @if !cases.is_empty() {
            section #flame-graphs {
                h2 { "Flame graphs" }
                p .quiet {
                    "Each box is a function, as wide as its share of the toll, with those that it called below it. "
                    "Its colour is the activity that most of its time went on. Click a box to zoom in, and the top one to zoom out."
                }
                p .key {
                    @for (colour, name) in key.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
                        span { i class={ "series-" (colour) } {} (name) }
                    }
                }
                input #flame-search type="search" placeholder="Search functions" aria-label="Search functions";
                @for (index, (name, case, summary)) in cases.iter().enumerate() {
                    details open[index < 2] {
                        summary { (printable(name)) " " span .matched .quiet {} }
                        div .flame data-nodes=(nodes(case, summary, &key)) {}
                    }
                }
                script { (PreEscaped(include_str!("flame_graph.js"))) }
            }
        }
    }
}

/// Returns JSON with `[depth, name, cores, activity, colour]` for each node, callers first.
fn nodes(case: &Case, summary: &Summary, key: &[&str]) -> String {
    let (sources, mut root) = (why::sources(case, &summary.cpu), Node::default());
    for source in &sources {
        for stack in &source.stacks {
            let mut node = &mut root;
            for frame in ["all", source.name.as_str()].into_iter().chain(stack.named_frames()) {
                node = node.callees.entry(frame).or_default();
                node.cores += stack.cores;
                *node.cores_by_activity.entry(stack.activity).or_default() += stack.cores;
            }
        }
    }
    let (mut rows, mut pending) =
        (Vec::new(), Vec::from_iter(root.callees.iter().map(|callee| (0, callee))));
    while let Some((depth, (name, node))) = pending.pop() {
        let largest = node.cores_by_activity.iter().max_by(|a, b| a.1.total_cmp(b.1));
        let activity = largest.map_or("", |(activity, _)| activity);
        let cores = (node.cores * 1e7).round() / 1e7;
        rows.push(json!([depth, printable(name), cores, activity, colour_of(activity, key)]));
        pending.extend(node.callees.iter().rev().map(|callee| (depth + 1, callee)));
    }
    json!(rows).to_string()
}
