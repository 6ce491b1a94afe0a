//! The ratio of two sides, and how far chance could have moved it. All means are of logarithms.

use super::Measure;
use super::matching::{Group, Member};
use crate::analysis::bill::Bill;
use crate::analysis::cluster;
use crate::analysis::compare::by_round;
use crate::analysis::statistics::Mean;
use crate::plan::Bytes;
use crate::record::{Estimate, Metric};

/// A side with this many records shows its spread well enough to speak for a lone one opposite.
const MIN_TO_POOL: usize = 3;
/// The allowance is stated, not estimated, so it has as good as endless degrees of freedom.
const ALLOWANCE_FREEDOM: f64 = 1000.0;
/// Of a watched command's bytes, less than this is mostly the loading of its program.
const MIN_WATCHED: Bytes = Bytes::mib(1);

/// One measure of one case: for the old side and the new, the mean of each record's trials.
pub struct Sample {
    pub measure: Measure,
    sides: [Vec<Mean>; 2],
}

pub fn needs_allowance(old_records: usize, new_records: usize) -> bool {
    old_records.min(new_records) == 1 && old_records.max(new_records) < MIN_TO_POOL
}

/// Those measures that every record of the group has.
pub fn samples(group: &Group) -> Vec<Sample> {
    let sides = group.measured();
    let bill = |member: &Member| cluster::bill(member.case, member.record);
    let bills = sides.each_ref().map(|members| members.iter().map(bill).collect::<Vec<_>>());
    let sample = |measure| {
        let [old, new] = [0, 1].map(|side| {
            let members = sides[side].iter().zip(&bills[side]);
            members.map(|(member, bill)| of_record(member, bill.as_ref()?, measure)).collect()
        });
        Option::zip(old, new).map(|sides| Sample { measure, sides: sides.into() })
    };
    measures(&sides.concat()).into_iter().filter_map(sample).collect()
}

fn measures(members: &[Member]) -> Vec<Measure> {
    use Metric::{BytesPerSecond, CpuNsPerIo, CpuSecondsPerGib, FlushP99Ns, LatencyP99Ns};
    let Member { case, record, .. } = members[0];
    if !case.workloads.is_empty() {
        let mut metrics = vec![BytesPerSecond, CpuNsPerIo, CpuSecondsPerGib, LatencyP99Ns];
        metrics.extend(case.flushes_often().then_some(FlushP99Ns));
        return metrics.into_iter().map(Measure::Usual).collect();
    }
    let mut measures = Vec::new();
    // A view of the live machine has no background, and no runs to time.
    if !record.background.is_empty() {
        measures.extend([Measure::WallSeconds, Measure::CpuSeconds]);
    }
    let mut trials = members.iter().flat_map(|member| member.case.measured());
    if trials.all(|trial| trial.bytes >= MIN_WATCHED.0) {
        measures.extend([BytesPerSecond, CpuSecondsPerGib].map(Measure::Usual));
    }
    measures
}

fn of_record(member: &Member, bill: &Bill, measure: Measure) -> Option<Mean> {
    let seconds = member.case.measured().into_iter().map(|trial| trial.wall_seconds);
    let (values, shared_error): (Vec<_>, _) = match measure {
        Measure::WallSeconds => (seconds.collect(), 0.0),
        Measure::CpuSeconds => {
            (seconds.zip(&bill.cores).map(|(s, cores)| s * cores).collect(), 0.0)
        }
        Measure::Usual(metric) => {
            let (values, shared_error) = by_round(member.case, bill, metric);
            (values.into_values().collect(), shared_error)
        }
    };
    let logarithms = values.into_iter().map(f64::ln).filter(|logarithm| logarithm.is_finite());
    Some(Mean::of(logarithms).widened(shared_error)).filter(|mean| mean.value.is_finite())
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

    /// New over old.
    pub fn ratio(&self, allowance_share: f64, risk: f64) -> Estimate {
        let [old, new] = self.sides.each_ref().map(|records| of_side(records));
        let counts = self.sides.each_ref().map(Vec::len);
        let welch = new.minus(old);
        let pooled = |many: Mean, lone: Mean| {
            let spread = many.deviation().max(lone.standard_error);
            Mean { value: welch.value, ..many.widened(spread) }
        };
        let difference = match counts {
            [old, new] if needs_allowance(old, new) && allowance_share > 0.0 => {
                let lone_sides = counts.iter().filter(|count| **count == 1).count();
                welch.minus(allowance(allowance_share, lone_sides, risk))
            }
            [many, 1] if many >= MIN_TO_POOL => pooled(old, new),
            [1, many] if many >= MIN_TO_POOL => pooled(new, old),
            _ => welch,
        };
        difference.ratio(risk)
    }
}

/// The error that, with one record a side, gives the interval from 1 / (1 + share) to 1 + share.
fn allowance(share: f64, lone_sides: usize, risk: f64) -> Mean {
    let unit = Mean { value: 0.0, standard_error: 1.0, freedom: ALLOWANCE_FREEDOM };
    let margin = share.ln_1p() * (lone_sides as f64 / 2.0).sqrt();
    Mean { standard_error: margin / unit.margin(risk).unwrap_or(1.0), ..unit }
}
