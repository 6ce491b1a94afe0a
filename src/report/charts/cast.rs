//! The cases that can be drawn, each with the name and the look that it keeps in every chart.

use super::{distinct, grouped, sweep};
use crate::plan::Setting;
use crate::record::{Case, Record, Summary};
use crate::report::chart::{Colour, Look};
use crate::report::figures::joined;

/// So many lines can share a plot without hiding one another.
pub const FEW_CASES: usize = 4;

/// Names the group that a case belongs to, if it applies.
type Grouping<'a> = &'a dyn Fn(&Member) -> Option<String>;

pub struct Cast<'a> {
    /// Like cases of different records are neighbours.
    pub members: Vec<Member<'a>>,
}

pub struct Member<'a> {
    pub case: &'a Case,
    pub record: &'a Record,
    /// Only where there are several records.
    pub record_name: Option<String>,
    pub name: String,
    pub look: Look,
    /// What the cases with this look have in common.
    pub group: String,
}

/// A record goes by its `--label`, or failing that by its place on the command line.
pub fn record_names(records: &[Record]) -> Vec<String> {
    let name = |(record, number): (&Record, usize)| {
        let alike = records.iter().filter(|other| other.settings.label == record.settings.label);
        match &record.settings.label {
            Some(label) if alike.count() == 1 => label.clone(),
            Some(label) => format!("{label} {number}"),
            None => format!("record {number}"),
        }
    };
    records.iter().zip(1..).map(name).collect()
}

impl<'a> Cast<'a> {
    pub fn of(records: &'a [Record]) -> Self {
        let names = record_names(records);
        let cases = records
            .iter()
            .zip(&names)
            .flat_map(|(record, name)| record.cases.iter().map(move |case| (record, name, case)));
        let cases = cases.filter(|(.., case)| case.summary.is_some() || case.map.is_some());
        let by_label = grouped(&cases.collect::<Vec<_>>(), |(.., case)| &case.label);
        let member = |(record, name, case): (&'a Record, &String, &'a Case)| {
            let record_name = (records.len() > 1).then(|| name.clone());
            let name = joined([Some(case.label.clone()), record_name.clone()], ", ");
            Member { case, record, record_name, group: name.clone(), name, look: Look::nth(0) }
        };
        let members = by_label.into_iter().flat_map(|(_, alike)| alike).map(member).collect();
        let mut cast = Self { members };
        cast.hand_out_looks();
        cast
    }

    /// A few cases each get a colour. Of more, the lines of a sweep or the records do, since those
    /// are what is being compared; failing that, whatever there are enough colours for.
    fn hand_out_looks(&mut self) {
        let swept = sweep::widest_option(self);
        let are_few = self.members.len() <= FEW_CASES;
        let first_option = |member: &Member| {
            let (option, value) = member.settings().into_iter().next()?;
            Some(Setting::label_of(option, value))
        };
        let groupings: [Grouping; 6] = [
            &|member| (are_few || member.case.map.is_some()).then(|| member.name.clone()),
            &|member| Some(member.name_without(swept?)),
            &|member| member.record.settings.label.clone(),
            &|member| member.record_name.clone(),
            &|member| Some(member.name.clone()),
            &first_option,
        ];
        let fitting = groupings.into_iter().find_map(|group| {
            let groups: Vec<_> = self.members.iter().map(group).collect::<Option<_>>()?;
            let counts = groups.len().min(2)..=Colour::SERIES.len();
            counts.contains(&distinct(&groups).len()).then_some(groups)
        });
        let groups = fitting.unwrap_or_else(|| vec![String::new(); self.members.len()]);
        let order = distinct(&groups);
        for (member, group) in self.members.iter_mut().zip(&groups) {
            member.look = Look::nth(order.iter().position(|known| *known == group).unwrap_or(0));
            member.group.clone_from(group);
        }
    }

    /// Those that have figures.
    pub fn measured(&self) -> Vec<(&Member<'a>, &'a Summary)> {
        let members = self.members.iter();
        members.filter_map(|member| Some((member, member.case.summary.as_ref()?))).collect()
    }
}

impl Member<'_> {
    /// The options that set it apart, in the order in which its label gives them.
    fn settings(&self) -> Vec<(&String, &String)> {
        let mut settings: Vec<_> = self.case.variant.iter().collect();
        settings
            .sort_by_key(|(option, value)| self.case.label.find(&Setting::label_of(option, value)));
        settings
    }

    /// What it shares with the cases that differ only in `option`.
    pub fn name_without(&self, option: &str) -> String {
        let others = self.settings().into_iter().filter(|(other, _)| *other != option);
        let labels: Vec<_> =
            others.map(|(option, value)| Setting::label_of(option, value)).collect();
        joined([(!labels.is_empty()).then(|| labels.join(" ")), self.record_name.clone()], ", ")
    }
}

/// Each look once, with what it stands for. A single look needs no key.
pub fn key<'a>(members: impl IntoIterator<Item = &'a Member<'a>>) -> Vec<(String, Look)> {
    let groups = grouped(&members.into_iter().collect::<Vec<_>>(), |member| member.group.clone());
    let key: Vec<_> = groups.into_iter().map(|(group, members)| (group, members[0].look)).collect();
    if key.len() > 1 { key } else { Vec::new() }
}

/// Whether their colours are enough to tell them apart.
pub fn look_different<'a>(members: impl IntoIterator<Item = &'a Member<'a>>) -> bool {
    let colours: Vec<_> = members.into_iter().map(|member| member.look.colour).collect();
    distinct(&colours).len() == colours.len()
}
