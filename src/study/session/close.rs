//! Says in the record how a session ended.

use super::Session;
use crate::failure::Failure;
use crate::record::Status;
use crate::runner::LoadFactory;
use crate::study::{Stop, StudyResult, unwritten};

impl<F: LoadFactory> Session<'_, '_, F> {
    /// Says in the record how each case ended, and returns the failure if there was one.
    pub fn close(self, outcome: StudyResult) -> Option<Failure> {
        unwritten::note_trimmed(
            &mut self.recorder.record.cases,
            self.plan.schedule.rank_info.ranks,
        );
        let record = &mut self.recorder.record;
        let cut_off_by = outcome.as_ref().err().map(Stop::reason);
        let rounds = self.plan.schedule.rounds as usize;
        for case in record.cases.iter_mut().filter(|case| case.status == Status::Partial) {
            let whole = case.measured().iter().filter(|trial| !trial.cut_short).count();
            match cut_off_by {
                Some(reason) if whole < rounds => case.reason = Some(reason.to_owned()),
                _ => case.status = Status::Done,
            }
        }
        self.conclude(outcome)
    }

    /// The same, for a study that has said itself how each case ended.
    pub fn conclude(self, outcome: StudyResult) -> Option<Failure> {
        // Closing a file can flush it, and a drive's settings must be put back.
        self.recorder.supervise(&self.subject, None, |_, _| drop(self.runner));
        let record = &mut self.recorder.record;
        record.complete = matches!(outcome, Ok(()) | Err(Stop::WriteCap));
        match outcome {
            Err(Stop::Failed(failure)) => Some(failure),
            Err(Stop::WriteCap) => {
                let note = "The run ended early, as it had written all that --max-write allows.";
                record.notes.push(note.to_owned());
                None
            }
            _ => None,
        }
    }
}
