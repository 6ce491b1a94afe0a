//! Gathers the cases of all records that did the same thing.

use std::collections::BTreeMap;

use super::Side;
use crate::plan::{Allocation, Bytes, Pages, SizeOrShare, TargetKind};
use crate::record::{Case, LoadKind, Record, Status, Subcommand, Target, Workload};

/// Fewer show too little of how they differ.
const MIN_PAIRS: usize = 3;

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

    /// The sides in the order of their making, if every two in a row are one of each.
    pub fn pairs(&self) -> Option<[Vec<Member<'a>>; 2]> {
        let mut sides = self.measured();
        let start = |member: &Member| member.record.start_seconds();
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
        if own.is_empty() && others.is_empty() {
            let is_single = |member: &Self| {
                member.record.cases.len() == 1 && member.record.load() == LoadKind::Command
            };
            return self.case.label == other.case.label || (is_single(self) && is_single(other));
        }
        let may_differ = |a, b, option| {
            let origins = [self.origin(a, option), other.origin(b, option)];
            origins.contains(&Origin::Share) || !origins.contains(&Origin::Fixed)
        };
        let is_alike = |(a, b): (&'a Workload, &'a Workload)| {
            let has_same_options = if a.options.is_empty() || b.options.is_empty() {
                self.has_usual_pages(a) && other.has_usual_pages(b) && fields(a) == fields(b)
            } else {
                a.options == b.options
            };
            has_same_options
                && a.delay_seconds == b.delay_seconds
                && (a.size_bytes == b.size_bytes || may_differ(a, b, "size"))
                && (a.offset_bytes == b.offset_bytes
                    || (a.offset_bytes.min(b.offset_bytes) > 0 && may_differ(a, b, "offset")))
        };
        self.case.rate == other.case.rate
            && own.len() == others.len()
            && own.iter().zip(others).all(is_alike)
    }

    /// As a record without options always has.
    fn has_usual_pages(&self, workload: &Workload) -> bool {
        let is_fio = self.record.settings.subcommand == Subcommand::Fio;
        let usual = if is_fio { Pages::Normal } else { workload.usual_pages() };
        workload.options.get("pages").is_none_or(|pages| *pages == usual)
    }

    /// How the workload came by its `size` or `offset`.
    fn origin(&self, workload: &Workload, option: &str) -> Origin {
        let settings = &self.record.settings;
        if settings.given.is_some() {
            return match settings.given(option).map(str::parse) {
                Some(Ok(SizeOrShare::Bytes(_))) => Origin::Fixed,
                Some(_) => Origin::Share,
                None => Origin::Default,
            };
        }
        // An older record does not say, but a default shows: it is all that there was to take.
        let is_default = match workload.target.kind.parse() {
            _ if option == "offset" => false,
            Ok(TargetKind::File | TargetKind::Block) => {
                let end_bytes = workload.offset_bytes.saturating_add(workload.size_bytes);
                workload.target.size_bytes.is_none_or(|bytes| bytes == end_bytes)
            }
            _ => {
                settings.subcommand != Subcommand::Run
                    || [Some(Bytes::gib(1).0), self.case.trial_bytes]
                        .contains(&Some(workload.size_bytes))
            }
        };
        if is_default { Origin::Default } else { Origin::Fixed }
    }
}

#[derive(PartialEq)]
enum Origin {
    /// A number of bytes.
    Fixed,
    Share,
    /// It followed the target's size, the free space, or a survey's probe.
    Default,
}

/// What a record without options has to match on: the workload without its place, name and length.
fn fields(workload: &Workload) -> Workload {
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
        options: BTreeMap::new(),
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
