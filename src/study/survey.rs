//! The survey: a pilot that shows how slow the medium is, then as many rounds as fit its time.

use std::time::Instant;

use super::rounds::{self, Timing};
use super::{Recorder, Session, Storage, StudyResult};
use crate::plan::MachineFacts;
use crate::plan::survey::{self, Survey};

/// With `fixed_rounds`, every round runs however long that takes.
pub fn run(
    survey: &Survey,
    fixed_rounds: bool,
    machine: &MachineFacts,
    storage: Storage,
    recorder: &mut Recorder,
) -> StudyResult {
    let deadline = Instant::now() + survey.duration();
    let mut write_rate = None;
    if let Some(pilot) = survey.pilot(machine) {
        let mut session = Session::open(&pilot, storage, recorder)?;
        session.deadline = Some(deadline);
        write_rate = Some(session.pilot_rate()?);
    }
    let plan = survey.plan(machine, write_rate)?;
    let mut session = Session::open(&plan, storage, recorder)?;
    session.deadline = (!fixed_rounds).then_some(deadline);
    let timing = Timing {
        fewest: survey::MIN_ROUNDS,
        enough: (!fixed_rounds).then_some(survey::ENOUGH_PRECISION),
        holds_fully: !survey.is_brief(),
        extension: survey::CAPPED_EXTENSION,
    };
    session.run(|session| rounds::run_timed(session, timing))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::cluster::Ranks;
    use crate::plan::testing::{machine, schedule};
    use crate::plan::{EngineKind, Limit, Matrix, Schedule, Share, WorkloadSpec};
    use crate::record::Settings;
    use crate::study::{Progress, blank_record};
    use crate::target::{Consent, Target};

    impl Progress for () {
        fn begin(&mut self, _: &str, _: Duration) {}

        fn advance(&mut self, _: u64) {}
    }

    /// Plans twelve rounds of the null engine, and returns how many of them it took part in.
    fn rounds_of_a_row(enough: Share) -> usize {
        let (targets, limit) = ([Target::null()], Limit::of_time(Duration::from_millis(5)));
        let base = WorkloadSpec { engine: EngineKind::Null, limit, ..WorkloadSpec::default() };
        let schedule = Schedule { rounds: 12, warmup: Duration::ZERO, ..schedule() };
        let matrix = Matrix { base, lists: Vec::new() };
        let plan = matrix.plan(vec![targets[0].facts.clone()], &machine(), schedule).unwrap();
        let guarded = Consent::new(&[], false, &targets).unwrap().guard(&plan, &targets).unwrap();
        let record = blank_record(Vec::new(), Settings::default());
        let mut recorder = Recorder::new(Ranks::default(), record, String::new(), Box::new(()));
        let storage = Storage { targets: &targets, guarded: &guarded };
        let timing = Timing { enough: Some(enough), ..Timing::default() };
        let session = Session::open(&plan, storage, &mut recorder).unwrap();
        session.run(|session| rounds::run_timed(session, timing)).unwrap();
        recorder.record.cases[0].measured().len()
    }

    #[test]
    fn a_row_leaves_the_rounds_once_it_is_precise() {
        // Any six trials that have a toll are precise enough. Other tests may hide it for a round.
        let rounds = rounds_of_a_row(Share(f64::MAX));
        assert!((8..12).contains(&rounds), "{rounds}");
        assert_eq!(rounds_of_a_row(Share(0.0)), 12);
    }
}
