//! Gathers the cases of all records that did the same thing.

use super::Side;
use crate::plan::{Allocation, Pages};
use crate::record::{Case, Record, Status, Target, Workload};

#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub side: Side,
    pub record: &'a Record,
    pub case: &'a Case,
}

/// Cases of the same settings, at most one from each record.
pub struct Group<'a> {
    pub label: String,
    pub members: Vec<Member<'a>>,
}

impl<'a> Group<'a> {
    /// The old members that have figures, and the new ones.
    pub fn measured(&self) -> [Vec<Member<'a>>; 2] {
        let measured = || self.members.iter().copied().filter(Member::is_measured);
        [Side::Old, Side::New].map(|side| measured().filter(|member| member.side == side).collect())
    }

    pub fn is_matched(&self) -> bool {
        self.measured().iter().all(|members| !members.is_empty())
    }
}

impl Member<'_> {
    pub fn is_measured(&self) -> bool {
        self.case.summary.is_some() && self.case.status != Status::Failed
    }

    fn is_like(&self, other: &Self) -> bool {
        let (own, others) = (&self.case.workloads, &other.case.workloads);
        if own.is_empty() && others.is_empty() {
            // The label of a watched command is its program.
            return self.case.label == other.case.label;
        }
        let may_differ = |option| !self.fixes(option) && !other.fixes(option);
        let is_alike = |(a, b): (&Workload, &Workload)| {
            settings(a) == settings(b)
                && self.unusual_pages(a) == other.unusual_pages(b)
                && (a.size_bytes == b.size_bytes || may_differ("--size"))
                && (a.offset_bytes == b.offset_bytes
                    || (a.offset_bytes.min(b.offset_bytes) > 0 && may_differ("--offset")))
        };
        self.case.rate == other.case.rate
            && own.len() == others.len()
            && own.iter().zip(others).all(is_alike)
    }

    /// Cases that were left to their default match, whatever that was and the kernel gave.
    fn unusual_pages<'w>(&self, workload: &'w Workload) -> Option<&'w String> {
        let is_fio = self.record.settings.subcommand == "fio";
        let usual = if is_fio { Pages::Normal } else { workload.usual_pages() };
        workload.requested_pages.as_ref().filter(|pages| **pages != usual)
    }

    /// Whether `option` was typed as a number of bytes. Otherwise its value merely followed the
    /// target's size, the free space, or a survey's probe.
    fn fixes(&self, option: &str) -> bool {
        let mut words = self.record.command.iter();
        while let Some(word) = words.next() {
            let value = match word.strip_prefix(option) {
                Some("") => words.next().map(String::as_str),
                rest => rest.and_then(|rest| rest.strip_prefix('=')),
            };
            if let Some(value) = value {
                return !value.contains('%');
            }
        }
        false
    }
}

/// The workload without its place.
fn settings(workload: &Workload) -> Workload {
    Workload {
        target: Target::default(),
        other_targets: Vec::new(),
        offset_bytes: 0,
        size_bytes: 0,
        unwritten_bytes: None,
        pages: None,
        requested_pages: None,
        // Files and devices are overwritten too, though their records do not say so.
        allocation: workload.allocation.clone().filter(|kind| *kind != Allocation::Overwrite),
        ..workload.clone()
    }
}

/// Where one record has several cases of the same settings, they join the groups in order.
pub fn group<'a>(old: &'a [Record], new: &'a [Record]) -> Vec<Group<'a>> {
    let mut groups: Vec<Group> = Vec::new();
    let records = old.iter().map(|record| (Side::Old, record));
    for (side, record) in records.chain(new.iter().map(|record| (Side::New, record))) {
        let mut joined = Vec::new();
        for case in &record.cases {
            let member = Member { side, record, case };
            let fits = |index: &usize| {
                groups[*index].members[0].is_like(&member) && !joined.contains(index)
            };
            let index = (0..groups.len()).find(fits).unwrap_or(groups.len());
            if index == groups.len() {
                groups.push(Group { label: case.label.clone(), members: Vec::new() });
            }
            groups[index].members.push(member);
            joined.push(index);
        }
    }
    groups
}
