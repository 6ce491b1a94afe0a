//! Gathers the cases of all records that did the same thing.

use std::collections::BTreeMap;

use super::Side;
use crate::plan::{Allocation, SizeOrShare};
use crate::record::{Analysed, AnalysedCase, LoadKind, Status, Target, Workload};

/// Fewer pairs than this show too little of how the sides differ.
const MIN_PAIRS: usize = 3;

#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub side: Side,
    pub record: &'a Analysed<'a>,
    pub case: &'a AnalysedCase<'a>,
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

    /// The sides in the order of their making, if every two in a row are one of each.
    pub fn pairs(&self) -> Option<[Vec<Member<'a>>; 2]> {
        let mut sides = self.measured();
        let start = |member: &Member| member.record.started_unix_seconds;
        sides.iter_mut().for_each(|side| side.sort_by(|a, b| start(a).total_cmp(&start(b))));
        let [old, new] = &sides;
        let starts: Vec<_> =
            old.iter().zip(new).map(|(old, new)| (start(old), start(new))).collect();
        let follows = |two: &[(f64, f64)]| two[0].0.max(two[0].1) < two[1].0.min(two[1].1);
        let are_in_turns =
            old.len() == new.len() && old.len() >= MIN_PAIRS && starts.windows(2).all(follows);
        are_in_turns.then_some(sides)
    }

    pub fn is_matched(&self) -> bool {
        self.measured().iter().all(|members| !members.is_empty())
    }
}

impl<'a> Member<'a> {
    pub fn is_measured(&self) -> bool {
        self.case.summary.is_some() && self.case.status != Status::Failed
    }

    fn is_like(&self, other: &Self) -> bool {
        let (own, others) = (&self.case.workloads, &other.case.workloads);
        if !self.case.load.is_own() && !other.case.load.is_own() {
            let is_single = |member: &Self| {
                member.record.cases.len() == 1 && member.record.load() == LoadKind::Command
            };
            return self.case.label == other.case.label || (is_single(self) && is_single(other));
        }
        // A size or an offset that was not typed in bytes follows the target or its free space.
        let may_differ = |option| {
            let typed = [self, other].map(|member| member.record.settings.given(option));
            let mut typed = typed.into_iter().flatten().peekable();
            typed.peek().is_none()
                || typed.any(|text| !matches!(text.parse(), Ok(SizeOrShare::Bytes(_))))
        };
        let is_alike = |(a, b): (&Workload, &Workload)| {
            settings(a) == settings(b)
                && have_same_options(a, b)
                && (a.size_bytes == b.size_bytes || may_differ("size"))
                && (a.offset_bytes == b.offset_bytes
                    || (a.offset_bytes.min(b.offset_bytes) > 0 && may_differ("offset")))
        };
        self.case.rate == other.case.rate
            && own.len() == others.len()
            && own.iter().zip(others).all(is_alike)
    }
}

fn have_same_options(a: &Workload, b: &Workload) -> bool {
    let agree = |(a, b): (&String, &String)| {
        a == b || [a, b].iter().any(|value| *value == Workload::UNKNOWN_VALUE)
    };
    let (a, b) = (&a.other_options, &b.other_options);
    a.keys().eq(b.keys()) && a.values().zip(b.values()).all(agree)
}

/// The workload without its place, name and length.
fn settings(workload: &Workload) -> Workload {
    Workload {
        target: Target::default(),
        other_targets: Vec::new(),
        offset_bytes: 0,
        size_bytes: 0,
        unwritten_bytes: None,
        name: None,
        trial_seconds: None,
        trial_bytes: None,
        pages: None,
        file_count: None,
        other_options: BTreeMap::new(),
        flush_with: workload.effective_flush_with(),
        // Files and devices are overwritten too, though their records do not say so.
        allocation: workload.allocation.clone().filter(|kind| *kind != Allocation::Overwrite),
        ..workload.clone()
    }
}

/// Where one record has several cases of the same settings, they join the groups in order.
pub fn group<'a>(old: &'a [Analysed], new: &'a [Analysed]) -> Vec<Group<'a>> {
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
    for group in &mut groups {
        let commands = group.members.iter().filter(|member| !member.case.load.is_own());
        if let Some(other) =
            commands.map(|member| &member.case.label).find(|label| **label != group.label)
        {
            group.label = format!("{} → {other}", group.label);
        }
    }
    groups
}
