//! Speed and its toll: case by case, and one against the other.

use super::metrics::{
    COMMIT_TIME, COMMITS, CORES, CPU_PER_COMMIT, CPU_PER_FILE, CPU_PER_GIB, CPU_PER_IO,
    CPU_PER_RUN, ChartMetric, FILES, IOPS, P99, RUN_TIME, SPEED, UNTIL_ON_DISK, are_commands,
    are_commits, are_files, intervals_note, tooltip,
};
use super::series::{self, Measured};
use crate::report::drawing::{Axis, Chart, DataPoint, Dataset, Mark, Panel, exactly};

/// With more cases than this, only those that stand out are named in the plot.
const MOST_NAMED: usize = 12;

pub fn by_case(measured: &[Measured]) -> Option<Chart> {
    // One case has nothing to be compared with.
    measured.get(1)?;
    let (title, shown, more) = match are_commands(measured) {
        true => ("Time and CPU by command", [RUN_TIME, UNTIL_ON_DISK, CPU_PER_RUN], [SPEED, CORES]),
        false if are_files(measured) => {
            ("Files a second and CPU by phase", [FILES, P99, CPU_PER_FILE], [SPEED, CORES])
        }
        false if are_commits(measured) => {
            ("Commits and CPU by case", [COMMITS, COMMIT_TIME, CPU_PER_COMMIT], [SPEED, CORES])
        }
        false => ("Speed and CPU by case", [SPEED, CPU_PER_GIB, CORES], [IOPS, CPU_PER_IO]),
    };
    let in_tooltip = [&shown[..], &more].concat();
    let panel = |ChartMetric { title, unit, of }| {
        let x = Axis::of(unit, "");
        let values: Vec<_> = measured.iter().filter_map(|(_, summary)| of(summary)).collect();
        // A bar's length means nothing on an axis with no zero.
        let mark = if x.is_log_for(&values) { Mark::Dots } else { Mark::Bars };
        let datasets = measured.iter().zip(0..).map(|(&(series, summary), row)| {
            let point = of(summary).map(|x| DataPoint {
                x,
                y: exactly(row.into()),
                start: 0.0,
                label: Some(unit.quantity().show(x.mean)),
                tooltip: tooltip((series, summary), &in_tooltip),
            });
            Dataset::new(mark, series.style, point)
        });
        Panel::of_rows(title, x, datasets.collect())
    };
    let note = format!("CPU is counted over the whole machine. {}", intervals_note(measured));
    Chart { rows: series::names(measured), ..Chart::new(title, note) }.with_panels(shown.map(panel))
}

pub fn scatter(measured: &[Measured]) -> Option<Chart> {
    measured.get(1)?;
    let extremes = [SPEED, CORES, CPU_PER_GIB].map(|ChartMetric { of, .. }| {
        let means = measured.iter().filter_map(|(_, summary)| Some(of(summary)?.mean));
        (of, [means.clone().min_by(f64::total_cmp), means.max_by(f64::total_cmp)])
    });
    let datasets = measured.iter().filter_map(|&(series, summary)| {
        let is_extreme = extremes
            .iter()
            .any(|(of, ends)| of(summary).is_some_and(|own| ends.contains(&Some(own.mean))));
        let point = DataPoint {
            x: summary.overall.known_bytes_per_second()?,
            y: summary.cpu.cores?,
            start: 0.0,
            label: (measured.len() <= MOST_NAMED || is_extreme).then(|| series.name.clone()),
            tooltip: tooltip((series, summary), &[SPEED, CORES, CPU_PER_GIB]),
        };
        Some(Dataset::new(Mark::Dots, series.style, [point]))
    });
    let note = format!("Lower and further right is better. {}", intervals_note(measured));
    Chart { legend: series::legend(measured), ..Chart::new("Speed against CPU", note) }
        .with_panels([Panel::new(CORES.title, SPEED.axis(), CORES.axis(), datasets.collect())])
}
