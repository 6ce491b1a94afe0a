//! Where the record lies while the main thread is in calls that may never return, so that another
//! thread can still deliver it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Bench;
use crate::meter::{Meter, Tick};
use crate::record::{Record, Status};
use crate::runner::Mishap;
use crate::runner::io_timeout::{self, Awaited};

#[derive(Clone, Default)]
pub struct Deposit(Arc<Mutex<Option<Deposited>>>);

struct Deposited {
    record: Record,
    /// The one that is being worked on.
    case: Option<usize>,
}

impl Bench<'_> {
    /// Does `work` on `subject`. It may block for ever; each tick is a sign of life.
    pub fn attend<T>(
        &mut self,
        (subject, case): (&str, Option<usize>),
        work: impl FnOnce(&mut Meter, Tick) -> T,
    ) -> T {
        *self.deposit.lock() = Some(Deposited { record: std::mem::take(&mut self.record), case });
        // Waiting for another rank is no fault of this one's.
        let is_alone = self.ranks.seat().ranks == 1;
        let posted = is_alone.then(|| Awaited::work(format!("work on {subject}")).post());
        let outcome = work(&mut self.meter, &mut |bytes| {
            io_timeout::renew();
            self.progress.advance(bytes);
        });
        drop(posted);
        self.record = self.deposit.lock().take().expect("others only copy it").record;
        outcome
    }
}

impl Deposit {
    /// A copy of the record, as it would be had the work ended with `mishap` or else a signal.
    pub fn salvage(&self, mishap: Option<&Mishap>) -> Option<Record> {
        let (mut record, worked_on) =
            self.lock().as_ref().map(|held| (held.record.clone(), held.case))?;
        // A search lists thousands of cases that it never tries.
        let is_search = record.tuning.is_some();
        if let Some((case, mishap)) = worked_on.zip(mishap) {
            mishap.mark(&mut record.cases[case]);
        } else if let Some(mishap) = mishap {
            record.notes.push(format!("The run was given up: {}.", mishap.failure.cause));
        }
        record.cases.retain(|case| {
            !(is_search && case.status == Status::Partial && case.trials.is_empty())
        });
        for case in record.cases.iter_mut().filter(|case| case.status == Status::Partial) {
            let why = if mishap.is_some() { "a request was stuck" } else { "interrupted" };
            case.reason.get_or_insert_with(|| why.to_owned());
        }
        Some(record)
    }

    fn lock(&self) -> MutexGuard<'_, Option<Deposited>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
