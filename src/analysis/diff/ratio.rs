//! The ratio of two sides, and how far chance could have moved it. All means are of logarithms.

use super::matching::{Group, Member};
use crate::analysis::bill::Bill;
use crate::analysis::cluster;
use crate::analysis::contrast::{self, count_repeats};
use crate::analysis::paired::by_round;
use crate::analysis::statistics::Mean;
use crate::plan::Bytes;
use crate::record::{LoadKind, Metric};

/// A side with this many records shows its spread well enough to speak for a lone one opposite.
const MIN_TO_POOL: usize = 3;
/// The allowance is stated, not estimated, so it has as good as endless degrees of freedom.
const ALLOWANCE_FREEDOM: f64 = 1000.0;
/// A watched program that moves less than this in a trial has no rate worth comparing.
const MIN_WATCHED: Bytes = Bytes::mib(1);

/// A sample holds one metric of one case. Each side has the mean of each record's trials.
pub struct Sample {
    pub metric: Metric,
    sides: [Vec<Mean>; 2],
    /// Whether each old record was made next to the new one in the same place.
    is_paired: bool,
}

pub fn needs_allowance(old_records: usize, new_records: usize) -> bool {
    old_records.min(new_records) == 1 && old_records.max(new_records) < MIN_TO_POOL
}

/// Returns a sample for each of the group's metrics that every record has.
pub fn samples(group: &Group) -> Vec<Sample> {
    let pairs = group.pairs();
    let is_paired = pairs.is_some();
    let sides = pairs.unwrap_or_else(|| group.measured());
    let bill = |member: &Member| cluster::bill(member.case, member.record);
    let bills = sides.each_ref().map(|members| members.iter().map(bill).collect::<Vec<_>>());
    let sample = |metric| {
        let [old, new] = [0, 1].map(|side| {
            let members = sides[side].iter().zip(&bills[side]);
            members.map(|(member, bill)| of_record(member, bill.as_ref()?, metric)).collect()
        });
        Option::zip(old, new).map(|sides| Sample { metric, sides: sides.into(), is_paired })
    };
    metrics(group).into_iter().filter_map(sample).collect()
}

/// Returns the metrics that the group's cases should have.
pub fn metrics(group: &Group) -> Vec<Metric> {
    let [old, new] = group.measured();
    let mut trials = old.iter().chain(&new).flat_map(|member| member.case.measured());
    let is_idle = matches!(old[0].case.load, LoadKind::Attached | LoadKind::Machine)
        && trials.any(|trial| trial.bytes < MIN_WATCHED.0);
    contrast::metrics([old[0].case, new[0].case]).filter(|_| !is_idle).collect()
}

/// Takes the logarithm of the mean, since the mean of the logarithms hides a few slow trials.
fn of_record(member: &Member, bill: &Bill, metric: Metric) -> Option<Mean> {
    let (values, shared_error) = by_round(member.record, member.case, bill, metric, None);
    let Mean { value, standard_error, freedom } = Mean::of(values.into_values());
    let logarithm = Mean { value: value.ln(), standard_error: standard_error / value, freedom };
    Some(logarithm.widened(shared_error)).filter(|mean| mean.value.is_finite())
}

/// Records cannot agree more closely than their own trials allow, except by luck.
fn of_side(records: &[Mean]) -> Mean {
    if let [only] = records {
        return *only;
    }
    let between = Mean::of(records.iter().map(|record| record.value));
    let within = records.iter().map(|record| record.standard_error).fold(0.0, f64::hypot);
    Mean { standard_error: between.standard_error.max(within / records.len() as f64), ..between }
}

impl Sample {
    pub fn means(&self) -> [f64; 2] {
        self.sides.each_ref().map(|records| of_side(records).value.exp())
    }

    /// Returns the logarithm of new over old.
    pub fn log_ratio(&self, allowance_share: f64, risk: f64) -> Mean {
        if self.is_paired {
            let [old, new] = &self.sides;
            return of_side(&Vec::from_iter(new.iter().zip(old).map(|(new, old)| new.minus(*old))));
        }
        let [old, new] = self.sides.each_ref().map(|records| of_side(records));
        let is_exact = self.sides.iter().flatten().all(|one| count_repeats(self.metric, *one));
        let counts = self.sides.each_ref().map(Vec::len);
        let welch = new.minus(old);
        let pooled = |many: Mean, lone: Mean| {
            let spread = many.deviation().max(lone.standard_error);
            Mean { value: welch.value, ..many.widened(spread) }
        };
        match counts {
            [old, new] if needs_allowance(old, new) && allowance_share > 0.0 && !is_exact => {
                let lone_sides = counts.iter().filter(|count| **count == 1).count();
                welch.minus(allowance(allowance_share, lone_sides, risk))
            }
            [many, 1] if many >= MIN_TO_POOL => pooled(old, new),
            [1, many] if many >= MIN_TO_POOL => pooled(new, old),
            _ => welch,
        }
    }
}

/// Returns the error that, with one record a side, gives the interval from 1 / (1 + share) to
/// 1 + share.
fn allowance(share: f64, lone_sides: usize, risk: f64) -> Mean {
    let unit = Mean { value: 0.0, standard_error: 1.0, freedom: ALLOWANCE_FREEDOM };
    let margin = share.ln_1p() * (lone_sides as f64 / 2.0).sqrt();
    Mean { standard_error: margin / unit.margin(risk).unwrap_or(1.0), ..unit }
}
