//! Sweeps: how the figures move with an option that was given a list of numbers.

use std::cmp::Reverse;

use super::cast::{self, Cast, Member};
use super::speed::{self, CORES, CPU_PER_GIB, CPU_PER_IO, IOPS, Measure, P99, SPEED};
use super::{distinct, grouped};
use crate::record::{Estimate, Summary, Workload};
use crate::report::chart::{Axis, Chart, Datum, Layer, Look, Mark, Panel, Unit, exactly};

/// More lines than this cannot be followed, and the chart of cases serves better.
const MOST_LINES: usize = 16;

struct Sweep {
    option: &'static str,
    noun: &'static str,
    axis: &'static str,
    /// Without one, a case is placed by the load that it achieved.
    setting: Option<fn(&Workload) -> f64>,
    measures: [Measure; 3],
}

const SWEEPS: [Sweep; 4] = [
    Sweep {
        option: "bs",
        noun: "block size",
        axis: "Block size",
        setting: Some(|workload| workload.block_bytes as f64),
        measures: [SPEED, CPU_PER_GIB, P99],
    },
    Sweep {
        option: "depth",
        noun: "queue depth",
        axis: "Depth",
        setting: Some(|workload| workload.depth.into()),
        measures: [IOPS, CPU_PER_IO, P99],
    },
    Sweep {
        option: "threads",
        noun: "threads",
        axis: "Threads",
        setting: Some(|workload| workload.threads.into()),
        measures: [IOPS, CPU_PER_IO, P99],
    },
    Sweep {
        option: "rate",
        noun: "load",
        axis: "IOPS achieved",
        setting: None,
        measures: [CORES, CPU_PER_IO, P99],
    },
];

type Line<'a> = (String, Vec<(&'a Member<'a>, &'a Summary)>);

pub fn all(cast: &Cast) -> Vec<Chart> {
    swept(cast).into_iter().filter_map(|(sweep, lines)| sweep.chart(&lines, cast)).collect()
}

pub fn widest_option(cast: &Cast) -> Option<&'static str> {
    swept(cast).first().map(|(sweep, _)| sweep.option)
}

/// Those with the most steps come first. A search takes a path of its own, and makes no sweep.
fn swept<'a>(cast: &'a Cast) -> Vec<(&'static Sweep, Vec<Line<'a>>)> {
    let steps = |lines: &[Line]| lines.iter().map(|(_, cases)| cases.len()).max().unwrap_or(0);
    let lines_of = |sweep: &'static Sweep| {
        let mut measured = cast.measured();
        measured.retain(|(member, _)| {
            member.record.tuning.is_none() && member.case.variant.contains_key(sweep.option)
        });
        (sweep, grouped(&measured, |(member, _)| member.name_without(sweep.option)))
    };
    let mut swept: Vec<_> = SWEEPS.iter().map(lines_of).collect();
    swept.retain(|(_, lines)| steps(lines) > 1 && lines.len() <= MOST_LINES);
    swept.sort_by_key(|(_, lines)| Reverse(steps(lines)));
    swept
}

impl Sweep {
    fn chart(&self, lines: &[Line], cast: &Cast) -> Option<Chart> {
        // Where it can, a line keeps the look that its first case has in the other charts.
        let keeps_looks = cast::look_different(lines.iter().map(|(_, cases)| cases[0].0));
        let look =
            |index: usize| if keeps_looks { lines[index].1[0].0.look } else { Look::nth(index) };
        let panel = |measure: Measure| {
            let layer =
                |index| Layer::new(Mark::Trace, look(index), self.data(&lines[index], measure));
            let layers = (0..lines.len()).map(layer).collect();
            Panel {
                title: measure.title.to_owned(),
                x: self.x_axis(lines),
                y: measure.axis(),
                layers,
            }
        };
        let named = lines.iter().enumerate().filter(|_| lines.len() > 1);
        let key = named.map(|(index, (name, _))| (name.clone(), look(index))).collect();
        let is_paced = cast.measured().iter().any(|(_, own)| own.latency_from_due_ns.is_some());
        let due = if is_paced { " Paced requests are timed from when they were due." } else { "" };
        let title = format!("Speed, CPU and latency by {}", self.noun);
        Chart { key, ..Chart::new(title, format!("{}{due}", speed::intervals_note(cast))) }
            .with(self.measures.map(panel))
    }

    fn place(&self, member: &Member, summary: &Summary) -> Option<Estimate> {
        match self.setting {
            Some(setting) => member.case.workloads.first().map(setting).map(exactly),
            None => Some(summary.overall.iops),
        }
    }

    fn data(&self, (_, cases): &Line, measure: Measure) -> Vec<Datum> {
        let first = if self.setting.is_some() { &[][..] } else { &[IOPS] };
        let datum = |&(member, summary): &(&Member, &Summary)| {
            let tip = speed::tip(member, summary, &[first, &self.measures].concat());
            Some(Datum {
                x: self.place(member, summary)?,
                y: (measure.of)(summary)?,
                tip,
                ..Datum::default()
            })
        };
        let mut data: Vec<_> = cases.iter().filter_map(datum).collect();
        data.sort_by(|a, b| a.x.mean.total_cmp(&b.x.mean));
        data
    }

    fn x_axis(&self, lines: &[Line]) -> Axis {
        let cases = lines.iter().flat_map(|(_, cases)| cases).filter(|_| self.setting.is_some());
        let mut stops = distinct(cases.filter_map(|(member, summary)| {
            Some((
                self.place(member, summary)?.mean as u64,
                member.case.variant[self.option].clone(),
            ))
        }));
        stops.sort();
        let stops = stops.into_iter().map(|(value, name)| (value as f64, name)).collect();
        Axis { stops, ..Axis::of(Unit::Count, self.axis) }
    }
}
