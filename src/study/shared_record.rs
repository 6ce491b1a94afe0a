//! Holds the record while the main thread is in calls that may never return, so that another
//! thread can still save it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::failure::Failure;
use crate::record::{Record, Status};

/// This holds the record, and the case that is being worked on.
type InProgress = (Record, Option<usize>);

#[derive(Clone, Default)]
pub struct SharedRecord(Arc<Mutex<Option<InProgress>>>);

impl SharedRecord {
    /// Returns a copy of the record, as it would be had the work ended with `failure` or else a signal.
    pub fn salvage(&self, failure: Option<&Failure>) -> Option<Record> {
        let (mut record, worked_on) = self.lock().clone()?;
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

    pub(super) fn lock(&self) -> MutexGuard<'_, Option<InProgress>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
