//! The survey: a probe of how slow the medium is, then as many rounds as fit its time.

use std::time::Instant;

use super::rounds::{self, Timing};
use super::{Recorder, Session, caps};
use crate::analysis::final_bytes_per_second;
use crate::failure::{Failure, Result};
use crate::plan::MachineFacts;
use crate::plan::survey::{self, Survey};
use crate::record::Role;
use crate::target::{GuardedTarget, Target};

/// With `fixed_rounds`, every round runs however long that takes. Returns what ended it early.
pub fn run(
    survey: &Survey,
    fixed_rounds: bool,
    machine: &MachineFacts,
    (targets, guarded): (&[Target], &[GuardedTarget]),
    recorder: &mut Recorder,
) -> Result<Option<Failure>> {
    let began = Instant::now();
    let mut probed = None;
    if let Some(probe) = survey.probe(machine) {
        let mut session = Session::open(&probe, targets, guarded, recorder)?;
        session.deadline = Some(began + survey.duration());
        match session.trial(session.trial_spec(0), Role::Search, 0) {
            Ok(trial) => {
                let ranks = survey.schedule.rank_info.ranks;
                // A burst is over long before the scratch file is full. Only rank 0 could see it.
                let last = final_bytes_per_second(trial).filter(|_| ranks == 1);
                let rate = trial.bytes_per_second().min(last.unwrap_or(f64::INFINITY));
                probed = Some(rate / f64::from(ranks));
            }
            Err(stop) => return Ok(session.close(Err(stop))),
        }
    }
    let plan = survey.plan(machine, probed)?;
    let mut session = Session::open(&plan, targets, guarded, recorder)?;
    session.deadline = (!fixed_rounds).then(|| began + survey.duration());
    let timing = Timing {
        fewest: survey::MIN_ROUNDS,
        enough: (!fixed_rounds).then_some(survey::ENOUGH_PRECISION),
        hold: (!survey.is_brief()).then_some(caps::HOLD_TIME),
        extension: survey::CAPPED_EXTENSION,
    };
    let outcome = rounds::run_timed(&mut session, timing);
    Ok(session.close(outcome))
}
