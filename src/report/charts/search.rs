//! The settings that a search tried.

use super::cast::Cast;
use crate::plan::format;
use crate::record::Role;
use crate::report::chart::{Axis, Chart, Datum, Layer, Mark, Panel, Unit};

pub fn trials(cast: &Cast) -> Option<Chart> {
    let (mut rows, mut layers) = (Vec::new(), Vec::new());
    for member in cast.members.iter().filter(|member| member.record.tuning.is_some()) {
        let trials = member.case.trials_in(Role::Search);
        let data = trials.iter().map(|trial| {
            let (speed, iops) = (trial.bytes_per_second(), trial.iops());
            let value = format!("{}, {} IOPS", format::rate(speed), format::count(iops));
            Datum::at(speed, rows.len() as f64, vec![member.name.clone(), value])
        });
        layers.push(Layer::new(Mark::Dots, member.look, data));
        rows.extend((!trials.is_empty()).then(|| member.name.clone()));
    }
    let x = Axis::of(Unit::BytesPerSecond, "Speed");
    Chart { rows, ..Chart::new("The search", "Each dot is one short trial.") }.with([Panel {
        x,
        layers,
        ..Panel::default()
    }])
}
