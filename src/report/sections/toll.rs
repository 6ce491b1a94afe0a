//! The bill: one case's toll, divided into its parts.

use crate::plan::format::percent;
use crate::record::{CpuSummary, Evidence};
use crate::report::describe::part_name;
use crate::report::document::Document;
use crate::report::table::{Row, bar};

fn reason(evidence: Evidence) -> &'static str {
    match evidence {
        Evidence::Own => "the load itself",
        Evidence::Traced => "traced to the load",
        Evidence::Named => "named as the server",
        Evidence::ServesTarget => "serves the storage",
        Evidence::FollowsLoad => "busy only during the I/O",
        Evidence::Woken => "woken by the command",
        Evidence::Shared => "busier than without the I/O",
        Evidence::WholeMachine => "",
    }
}

pub fn bill(document: &mut Document, cpu: &CpuSummary) {
    let title = if cpu.cores.is_some() { "where the CPU went" } else { "its own CPU" };
    document.table(cpu.parts.iter().filter(|part| part.cores >= 0.00005).map(|part| {
        let share = (part.cores / cpu.parts_cores()).clamp(0.0, 1.0);
        Row::new(title, &part_name(part))
            .number("cores", format!("{:.4}", part.cores))
            .number("share", percent(share))
            .text("", bar(share))
            .text("why it is billed", reason(part.evidence).to_owned())
            .text("threads", part.threads.join(", "))
    }));
}
