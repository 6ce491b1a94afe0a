//! Where the record lies while the main thread is in calls that may never return, so that another
//! thread can still deliver it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Recorder;
use crate::failure::Failure;
use crate::meter::{Meter, Tick};
use crate::record::{Record, Status};
use crate::runner::io_timeout::{self, PendingIo};

#[derive(Clone, Default)]
pub struct SharedRecord(Arc<Mutex<Option<InProgress>>>);

struct InProgress {
    record: Record,
    /// The one that is being worked on.
    case: Option<usize>,
}

impl Recorder<'_> {
    /// Does `work` on `subject`. It may block for ever; each tick is a sign of life.
    pub fn supervise<T>(
        &mut self,
        (subject, case): (&str, Option<usize>),
        work: impl FnOnce(&mut Meter, Tick) -> T,
    ) -> T {
        *self.shared_record.lock() =
            Some(InProgress { record: std::mem::take(&mut self.record), case });
        // Waiting for another rank is no fault of this one's.
        let is_alone = self.ranks.rank_info().ranks == 1;
        let pending = is_alone.then(|| PendingIo::work(format!("work on {subject}")).track());
        let outcome = work(&mut self.meter, &mut |bytes| {
            io_timeout::renew();
            self.progress.advance(bytes);
        });
        drop(pending);
        self.record = self.shared_record.lock().take().expect("others only copy it").record;
        outcome
    }
}

impl SharedRecord {
    /// A copy of the record, as it would be had the work ended with `failure` or else a signal.
    pub fn salvage(&self, failure: Option<&Failure>) -> Option<Record> {
        let (mut record, worked_on) =
            self.lock().as_ref().map(|held| (held.record.clone(), held.case))?;
        // A search lists thousands of cases that it never tries.
        let is_search = record.tuning.is_some();
        if let Some((case, failure)) = worked_on.zip(failure) {
            record.cases[case].fail(failure);
        } else if let Some(failure) = failure {
            record.notes.push(format!("The run was given up: {}.", failure.cause));
        }
        record.cases.retain(|case| {
            !(is_search && case.status == Status::Partial && case.trials.is_empty())
        });
        for case in record.cases.iter_mut().filter(|case| case.status == Status::Partial) {
            let why = if failure.is_some() { "a request was stuck" } else { "interrupted" };
            case.reason.get_or_insert_with(|| why.to_owned());
        }
        Some(record)
    }

    fn lock(&self) -> MutexGuard<'_, Option<InProgress>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
