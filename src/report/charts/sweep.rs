//! Sweeps: how the figures move with an option that was given a list of numbers.

use std::cmp::Reverse;

use super::series::{self, Series, SeriesList};
use super::speed_and_cpu::{self, CORES, CPU_PER_GIB, CPU_PER_IO, ChartMetric, IOPS, P99, SPEED};
use super::{distinct, grouped};
use crate::record::{Estimate, Summary, Workload};
use crate::report::drawing::{Axis, Chart, DataPoint, Dataset, Mark, Panel, Style, Unit, exactly};

/// More lines than this cannot be followed, and the chart of cases serves better.
const MOST_LINES: usize = 16;

struct Sweep {
    option: &'static str,
    noun: &'static str,
    axis: &'static str,
    /// Without one, a case is placed by the load that it achieved.
    setting: Option<fn(&Workload) -> f64>,
    metrics: [ChartMetric; 3],
}

const SWEEPS: [Sweep; 4] = [
    Sweep {
        option: "bs",
        noun: "block size",
        axis: "Block size",
        setting: Some(|workload| workload.block_bytes as f64),
        metrics: [SPEED, CPU_PER_GIB, P99],
    },
    Sweep {
        option: "depth",
        noun: "queue depth",
        axis: "Depth",
        setting: Some(|workload| workload.depth.into()),
        metrics: [IOPS, CPU_PER_IO, P99],
    },
    Sweep {
        option: "threads",
        noun: "threads",
        axis: "Threads",
        setting: Some(|workload| workload.threads.into()),
        metrics: [IOPS, CPU_PER_IO, P99],
    },
    Sweep {
        option: "rate",
        noun: "load",
        axis: "IOPS achieved",
        setting: None,
        metrics: [CORES, CPU_PER_IO, P99],
    },
];

type Line<'a> = (String, Vec<(&'a Series<'a>, &'a Summary)>);

pub fn all(list: &SeriesList) -> Vec<Chart> {
    swept(list).into_iter().filter_map(|(sweep, lines)| sweep.chart(&lines, list)).collect()
}

pub fn widest_option(list: &SeriesList) -> Option<&'static str> {
    swept(list).first().map(|(sweep, _)| sweep.option)
}

/// Those with the most steps come first. A search takes a path of its own, and makes no sweep.
fn swept<'a>(list: &'a SeriesList) -> Vec<(&'static Sweep, Vec<Line<'a>>)> {
    let steps = |lines: &[Line]| lines.iter().map(|(_, cases)| cases.len()).max().unwrap_or(0);
    let lines_of = |sweep: &'static Sweep| {
        let mut measured = list.measured();
        measured.retain(|(series, _)| {
            series.record.tuning.is_none() && series.case.variant.contains_key(sweep.option)
        });
        (sweep, grouped(&measured, |(series, _)| series.name_without(sweep.option)))
    };
    let mut swept: Vec<_> = SWEEPS.iter().map(lines_of).collect();
    swept.retain(|(_, lines)| steps(lines) > 1 && lines.len() <= MOST_LINES);
    swept.sort_by_key(|(_, lines)| Reverse(steps(lines)));
    swept
}

impl Sweep {
    fn chart(&self, lines: &[Line], list: &SeriesList) -> Option<Chart> {
        // Where it can, a line keeps the look that its first case has in the other charts.
        let keeps_styles = series::colours_differ(lines.iter().map(|(_, cases)| cases[0].0));
        let style =
            |index: usize| if keeps_styles { lines[index].1[0].0.style } else { Style::nth(index) };
        let panel = |metric: ChartMetric| {
            let dataset = |index| {
                Dataset::new(Mark::LineAndDots, style(index), self.data(&lines[index], metric))
            };
            let datasets = (0..lines.len()).map(dataset).collect();
            Panel {
                title: metric.title.to_owned(),
                x: self.x_axis(lines),
                y: metric.axis(),
                datasets,
            }
        };
        let named = lines.iter().enumerate().filter(|_| lines.len() > 1);
        let legend = named.map(|(index, (name, _))| (name.clone(), style(index))).collect();
        let is_paced = list.measured().iter().any(|(_, own)| own.latency_from_due_ns.is_some());
        let due = if is_paced { " Paced requests are timed from when they were due." } else { "" };
        let title = format!("Speed, CPU and latency by {}", self.noun);
        Chart {
            legend,
            ..Chart::new(title, format!("{}{due}", speed_and_cpu::intervals_note(list)))
        }
        .with(self.metrics.map(panel))
    }

    fn place(&self, series: &Series, summary: &Summary) -> Option<Estimate> {
        match self.setting {
            Some(setting) => series.case.workloads.first().map(setting).map(exactly),
            None => Some(summary.overall.iops),
        }
    }

    fn data(&self, (_, cases): &Line, metric: ChartMetric) -> Vec<DataPoint> {
        let first = if self.setting.is_some() { &[][..] } else { &[IOPS] };
        let datum = |&(series, summary): &(&Series, &Summary)| {
            let tooltip = speed_and_cpu::tooltip(series, summary, &[first, &self.metrics].concat());
            Some(DataPoint {
                x: self.place(series, summary)?,
                y: (metric.of)(summary)?,
                tooltip,
                ..DataPoint::default()
            })
        };
        let mut data: Vec<_> = cases.iter().filter_map(datum).collect();
        data.sort_by(|a, b| a.x.mean.total_cmp(&b.x.mean));
        data
    }

    fn x_axis(&self, lines: &[Line]) -> Axis {
        let cases = lines.iter().flat_map(|(_, cases)| cases).filter(|_| self.setting.is_some());
        let mut fixed_ticks = distinct(cases.filter_map(|(series, summary)| {
            Some((
                self.place(series, summary)?.mean as u64,
                series.case.variant[self.option].clone(),
            ))
        }));
        fixed_ticks.sort();
        let fixed_ticks =
            fixed_ticks.into_iter().map(|(value, name)| (value as f64, name)).collect();
        Axis { fixed_ticks, ..Axis::of(Unit::Count, self.axis) }
    }
}
