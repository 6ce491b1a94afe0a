//! The cases that can be drawn, each with the name and the look that it keeps in every chart.

use super::{distinct, grouped, sweep};
use crate::plan::Setting;
use crate::record::{Case, Record, Summary};
use crate::report::describe::joined;
use crate::report::drawing::{Colour, Style};

/// So many lines can share a plot without hiding one another.
pub const FEW_CASES: usize = 4;

/// Names the group that a case belongs to, if it applies.
type Grouping<'a> = &'a dyn Fn(&Series) -> Option<String>;

pub struct SeriesList<'a> {
    /// Like cases of different records are neighbours.
    pub all: Vec<Series<'a>>,
}

pub struct Series<'a> {
    pub case: &'a Case,
    pub record: &'a Record,
    /// Only where there are several records.
    pub record_name: Option<String>,
    pub name: String,
    pub style: Style,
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

impl<'a> SeriesList<'a> {
    pub fn of(records: &'a [Record]) -> Self {
        let names = record_names(records);
        let cases = records
            .iter()
            .zip(&names)
            .flat_map(|(record, name)| record.cases.iter().map(move |case| (record, name, case)));
        let cases = cases.filter(|(.., case)| case.summary.is_some() || case.map.is_some());
        let by_label = grouped(&cases.collect::<Vec<_>>(), |(.., case)| &case.label);
        let series = |(record, name, case): (&'a Record, &String, &'a Case)| {
            let record_name = (records.len() > 1).then(|| name.clone());
            let name = joined([Some(case.label.clone()), record_name.clone()], ", ");
            Series { case, record, record_name, group: name.clone(), name, style: Style::nth(0) }
        };
        let all = by_label.into_iter().flat_map(|(_, alike)| alike).map(series).collect();
        let mut list = Self { all };
        list.assign_styles();
        list
    }

    /// A few cases each get a colour. Of more, the lines of a sweep or the records do, since those
    /// are what is being compared; failing that, whatever there are enough colours for.
    fn assign_styles(&mut self) {
        let swept = sweep::widest_option(self);
        let are_few = self.all.len() <= FEW_CASES;
        let first_option = |series: &Series| {
            let (option, value) = series.settings().into_iter().next()?;
            Some(Setting::label_of(option, value))
        };
        let groupings: [Grouping; 6] = [
            &|series| (are_few || series.case.map.is_some()).then(|| series.name.clone()),
            &|series| Some(series.name_without(swept?)),
            &|series| series.record.settings.label.clone(),
            &|series| series.record_name.clone(),
            &|series| Some(series.name.clone()),
            &first_option,
        ];
        let fitting = groupings.into_iter().find_map(|group| {
            let groups: Vec<_> = self.all.iter().map(group).collect::<Option<_>>()?;
            let counts = groups.len().min(2)..=Colour::SERIES.len();
            counts.contains(&distinct(&groups).len()).then_some(groups)
        });
        let groups = fitting.unwrap_or_else(|| vec![String::new(); self.all.len()]);
        let order = distinct(&groups);
        for (series, group) in self.all.iter_mut().zip(&groups) {
            series.style = Style::nth(order.iter().position(|known| *known == group).unwrap_or(0));
            series.group.clone_from(group);
        }
    }

    /// Those that have figures.
    pub fn measured(&self) -> Vec<(&Series<'a>, &'a Summary)> {
        let all = self.all.iter();
        all.filter_map(|series| Some((series, series.case.summary.as_ref()?))).collect()
    }
}

impl Series<'_> {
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

/// Each look once, with what it stands for. A single look needs no legend.
pub fn legend<'a>(all: impl IntoIterator<Item = &'a Series<'a>>) -> Vec<(String, Style)> {
    let groups = grouped(&all.into_iter().collect::<Vec<_>>(), |series| series.group.clone());
    let legend: Vec<_> = groups.into_iter().map(|(group, all)| (group, all[0].style)).collect();
    if legend.len() > 1 { legend } else { Vec::new() }
}

/// Whether their colours are enough to tell them apart.
pub fn colours_differ<'a>(all: impl IntoIterator<Item = &'a Series<'a>>) -> bool {
    let colours: Vec<_> = all.into_iter().map(|series| series.style.colour).collect();
    distinct(&colours).len() == colours.len()
}
