//! The finding that work left out of the toll may be the load's, and is enough to matter.

use serde_json::json;

use super::{Subject, finding, pace};
use crate::plan::format::{digits, first_few};
use crate::record::{Evidence, Finding};

/// It matters from this many cores, if they are also this share of the toll,
const MIN_CORES: f64 = 0.01;
const MIN_SHARE: f64 = 0.1;
/// and come to this much time: what exits is counted in steps of 10 ms.
const MIN_SECONDS: f64 = 0.03;

/// One for the whole run, with the figures of the case that has the most.
pub fn unproven(subjects: &[(usize, Subject)]) -> Option<Finding> {
    let cores = |subject: &Subject| subject.summary.cpu.unproven_cores;
    let matters = |subject: &Subject| {
        cores(subject) >= MIN_CORES.max(MIN_SHARE * subject.summary.cpu.cores.mean)
            && cores(subject) * subject.summary.wall_seconds >= MIN_SECONDS
            && pace::too_short(subject).is_none()
    };
    let affected: Vec<_> = subjects.iter().filter(|(_, subject)| matters(subject)).collect();
    let (_, worst) = affected.iter().max_by(|a, b| cores(&a.1).total_cmp(&cores(&b.1)))?;
    let (cpu, work) = (&worst.summary.cpu, &worst.bill.unproven);
    let names: Vec<_> = work.iter().map(|work| work.name.as_str()).collect();
    let when = if work.first()?.is_late { "with the I/O or just after" } else { "with the I/O" };
    let of_case =
        if subjects.len() > 1 { format!(" of {}", worst.case.label) } else { String::new() };
    let message = format!(
        "Work that is not billed came {when}: {} cores, by {}. If the I/O caused it, the toll{of_case} is {} cores and not {}.",
        digits(cpu.unproven_cores),
        first_few(&names),
        digits(cpu.cores.mean + cpu.unproven_cores),
        digits(cpu.cores.mean),
    );
    let sought = |evidence| cpu.evidence_sought.contains(&evidence);
    let advice = if worst.record.settings.attached {
        "The kernel's threads and interrupts work for every program, and one that never pauses cannot be told from the rest."
    } else if work[0].is_late {
        "If it works for the storage, a longer --time leaves less of its work outside the trials."
    } else if worst.case.workloads.is_empty() && !sought(Evidence::Woken) {
        "Add --trials 5 to tell it from chance, or run as root, which sees whom the command wakes."
    } else if worst.case.workloads.is_empty() {
        "Add --trials 5 to tell it from chance."
    } else if !sought(Evidence::FollowsLoad) {
        "`iotoll run` with its default trials and warm-up can test whether it follows the load."
    } else {
        "If it does not work for the storage, ignore it."
    };
    let tasks = work.iter().map(|work| json!({"name": work.name, "cores": work.cores}));
    let evidence = json!({"unproven_cores": cpu.unproven_cores, "tasks": Vec::from_iter(tasks)});
    let cases = affected.iter().map(|(index, _)| *index).collect();
    Some(Finding { cases, ..finding("unproven", evidence, message, advice)? })
}
