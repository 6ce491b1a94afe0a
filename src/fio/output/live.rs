//! What is written while the jobs run: their logs, and the results so far.

use std::time::{Duration, Instant};

use super::logs::Logs;
use crate::failure::Result;
use crate::record::{HostCounters, Record, Role, Trial, WorkloadCounters};
use crate::runner::block::{Event, Listener};

/// This lag keeps a report that is due as a job ends from coming right before the final one.
const LAG: Duration = Duration::from_millis(50);

pub struct Live {
    logs: Logs,
    status: Option<Status>,
    case: usize,
}

pub type PrintStatus = Box<dyn FnMut(&Record) -> Result<()>>;

struct Status {
    interval: Duration,
    print: PrintStatus,
    due: Option<Instant>,
    /// This is the record as it was before the trial.
    record: Record,
}

impl Live {
    pub fn new(logs: Logs, status: Option<(Duration, PrintStatus)>) -> Self {
        let status = status.map(|(interval, print)| Status {
            interval,
            print,
            due: None,
            record: Record::default(),
        });
        Self { logs, status, case: 0 }
    }
}

impl Listener for Live {
    fn begin(&mut self, record: &Record, case: usize) -> Result<()> {
        self.case = case;
        if let Some(status) = &mut self.status {
            (status.record, status.due) = (record.clone(), None);
        }
        self.logs.begin(case)
    }

    fn take(&mut self, workload: usize, event: Event) -> Result<()> {
        self.logs.take((self.case, workload), event)
    }

    fn poll(&mut self, counters: &dyn Fn() -> Vec<WorkloadCounters>) -> Result<()> {
        let (Some(status), now) = (&mut self.status, Instant::now()) else { return Ok(()) };
        let due = status.due.get_or_insert(now + status.interval + LAG);
        if now < *due {
            return Ok(());
        }
        *due = now.max(*due + status.interval);
        let workloads = counters();
        let wall_seconds = workloads.iter().map(|own| own.seconds).fold(0.0, f64::max);
        let hosts = vec![HostCounters { workloads, ..HostCounters::default() }];
        status.record.cases[self.case].trials =
            vec![Trial { role: Role::Measure, wall_seconds, hosts, ..Trial::default() }];
        (status.print)(&status.record)
    }

    fn end(&mut self) -> Result<()> {
        self.logs.end(self.case)
    }
}
