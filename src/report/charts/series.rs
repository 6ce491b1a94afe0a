//! A series is a case, with the name and the style that it keeps in every chart.

use crate::plan::Setting;
use crate::record::{Case, Record, Summary};
use crate::report::drawing::{Colour, DataPoint, Style};
use crate::report::lists::{distinct, grouped, joined, non_empty};

/// This many lines can share a plot without hiding one another.
pub const FEW_CASES: usize = 4;

/// A series whose case has figures, and those figures.
pub type Measured<'a> = (&'a Series<'a>, &'a Summary);

/// Names the group that a case belongs to, if it applies.
type Grouping<'a> = &'a dyn Fn(&Series) -> Option<String>;

pub struct Series<'a> {
    pub case: &'a Case,
    pub record: &'a Record,
    /// Only where there are several records.
    pub record_name: Option<String>,
    pub name: String,
    pub style: Style,
    /// What the cases with this style have in common.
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

/// Cases with the same label in different records end up next to each other.
pub fn of_records(records: &[Record]) -> Vec<Series<'_>> {
    let mut all = Vec::new();
    for (record, name) in records.iter().zip(record_names(records)) {
        let record_name = (records.len() > 1).then_some(name);
        for case in record.cases.iter().filter(|case| case.summary.is_some() || case.map.is_some())
        {
            let name = joined([Some(case.label.clone()), record_name.clone()], ", ");
            let record_name = record_name.clone();
            all.push(Series {
                case,
                record,
                record_name,
                name,
                style: Style::nth(0),
                group: String::new(),
            });
        }
    }
    grouped(all, |series| &series.case.label).into_iter().flat_map(|(_, group)| group).collect()
}

/// A few cases each get a colour. With more, the lines of a sweep or the records do, since those
/// are what is being compared; failing that, any grouping that there are enough colours for.
pub fn assign_styles(all: &mut [Series], swept_option: Option<&str>) {
    let are_few = all.len() <= FEW_CASES;
    let first_option = |series: &Series| Some(series.option_labels().into_iter().next()?.1);
    let groupings: [Grouping; 6] = [
        &|series| (are_few || series.case.map.is_some()).then(|| series.name.clone()),
        &|series| Some(series.name_without(swept_option?)),
        &|series| series.record.settings.label.clone(),
        &|series| series.record_name.clone(),
        &|series| Some(series.name.clone()),
        &first_option,
    ];
    let fitting = groupings.into_iter().find_map(|group| {
        let groups: Vec<_> = all.iter().map(group).collect::<Option<_>>()?;
        let counts = groups.len().min(2)..=Colour::SERIES.len();
        counts.contains(&distinct(&groups).len()).then_some(groups)
    });
    let groups = fitting.unwrap_or_else(|| vec![String::new(); all.len()]);
    let order = distinct(&groups);
    for (series, group) in all.iter_mut().zip(&groups) {
        series.style = Style::nth(order.iter().position(|known| *known == group).unwrap_or(0));
        series.group.clone_from(group);
    }
}

pub fn measured<'a>(all: &'a [Series]) -> Vec<Measured<'a>> {
    all.iter().filter_map(|series| Some((series, series.case.summary.as_ref()?))).collect()
}

pub fn names<T>(rows: &[(&Series, T)]) -> Vec<String> {
    rows.iter().map(|(series, _)| series.name.clone()).collect()
}

/// Each style once, with what it stands for. A single style needs no legend.
pub fn legend<T>(rows: &[(&Series, T)]) -> Vec<(String, Style)> {
    let groups = grouped(rows, |(series, _)| series.group.clone());
    let legend: Vec<_> = groups.into_iter().map(|(name, rows)| (name, rows[0].0.style)).collect();
    if legend.len() > 1 { legend } else { Vec::new() }
}

pub fn colours_differ<T>(rows: &[(&Series, T)]) -> bool {
    distinct(rows.iter().map(|(series, _)| series.style.colour)).len() == rows.len()
}

impl Series<'_> {
    /// The options that set it apart with their labels, in the order of the case's label.
    fn option_labels(&self) -> Vec<(&str, String)> {
        let options = self.case.variant.iter();
        let mut labels: Vec<_> = options
            .map(|(option, value)| (option.as_str(), Setting::label_of(option, value)))
            .collect();
        labels.sort_by_key(|(_, label)| self.case.label.find(label));
        labels
    }

    /// What it shares with the cases that differ only in `option`.
    pub fn name_without(&self, option: &str) -> String {
        let others = self.option_labels().into_iter().filter(|(other, _)| *other != option);
        let others = joined(others.map(|(_, label)| label), " ");
        joined([non_empty(others), self.record_name.clone()], ", ")
    }

    /// A point whose tooltip has the name of the series, and then `text`.
    pub fn point(&self, x: f64, y: f64, text: String) -> DataPoint {
        DataPoint::at(x, y, vec![self.name.clone(), text])
    }
}
