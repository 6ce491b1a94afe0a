//! The finding that the kernel did not give the huge pages that were asked for.

use serde_json::json;

use super::{Subject, finding};
use crate::plan::Pages;
use crate::record::{Finding, Subcommand, Workload};

pub fn no_huge_pages(subject: &Subject) -> Option<Finding> {
    let settings = &subject.record.settings;
    // The survey and `tune` try huge pages unasked, and label what they got.
    if settings.given("pages").is_none() && settings.subcommand != Subcommand::Fio {
        return None;
    }
    let is_huge = |pages: Option<&String>| pages.is_some_and(|pages| *pages == Pages::Huge);
    let mut workloads = subject.case.workloads.iter();
    let workload = workloads
        .find(|one| is_huge(one.requested_pages.as_ref()) && !is_huge(one.pages.as_ref()))?;
    let is_mixed = workload.pages.as_deref() == Some(Workload::MIXED_PAGES);
    let given = if is_mixed { "only some" } else { "none" };
    let message = format!("Huge pages were asked for, and the kernel gave {given}.");
    let advice = "Set /sys/kernel/mm/transparent_hugepage/enabled to madvise, or free some memory.";
    finding("no-huge-pages", json!({"pages": workload.pages}), message, advice)
}
