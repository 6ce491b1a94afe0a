//! Carries out the study of any command, and delivers its record.

use std::path::Path;

use super::console::print_error;
use super::output::Destinations;
use super::progress::Bar;
use super::requirements::check_met;
use super::{Status, gate, watchdog};
use crate::analysis;
use crate::cluster::Ranks;
use crate::failure::{Failure, Result};
use crate::plan::Plan;
use crate::record::{Analysed, Record};
use crate::study::{Recorder, Stop, StudyResult};
use crate::sys::signal;

pub struct Execution<'a> {
    pub plan: &'a Plan,
    pub record: Record,
    pub ranks: Ranks,
    pub destinations: &'a Destinations,
    /// The bar is left out where the terminal belongs to a command or to the live view.
    pub shows_progress: bool,
}

impl Execution<'_> {
    /// Runs `study` under the watchdog, and delivers the record even if the study fails or hangs.
    pub fn run(self, study: impl FnOnce(&mut Recorder) -> StudyResult) -> Result<Status> {
        let Self { plan, record, ranks, destinations, shows_progress } = self;
        let is_first = ranks.is_first();
        let bar = Box::new(Bar::new(shows_progress));
        let mut recorder = Recorder::new(ranks, record, plan.subject(), bar);
        // The watchdog calls `study`, and calls this only if the study hangs.
        let salvage = |record: &mut Record, failure: Option<Failure>| match is_first {
            true => deliver(destinations, record, failure, None),
            false => failure.map_or(Ok(0), Err),
        };
        let failure = match watchdog::run(&mut recorder, &salvage, plan.sets_drives(), study)? {
            watchdog::Ending::Delivered(status) => return Ok(status),
            watchdog::Ending::Returned(Err(Stop::Failed(failure))) => Some(failure),
            watchdog::Ending::Returned(_) => None,
        };
        drop(recorder.progress);
        if !is_first {
            failure.map_or(Ok(0), Err)
        } else if !recorder.has_results {
            failure.map_or(Ok(status_of_signal().unwrap_or(0)), Err)
        } else {
            // The meter is slow to close, so the recorder outlives the report.
            deliver(destinations, &mut recorder.record, failure, recorder.watched_status)
        }
    }
}

/// Analyses, shows and saves the record. `failure` is what cut the run short.
pub fn deliver(
    destinations: &Destinations,
    record: &mut Record,
    failure: Option<Failure>,
    watched_status: Option<Status>,
) -> Result<Status> {
    let record = &finish(record);
    let delivered = destinations.deliver(std::slice::from_ref(record));
    match (watched_status.or_else(status_of_signal), failure) {
        (None, Some(failure)) => {
            delivered.unwrap_or_else(|failure| print_error(&failure));
            Err(failure)
        }
        // A watched command that succeeded keeps its status, though it could not be measured.
        (None | Some(0), failure) => {
            failure.iter().for_each(print_error);
            delivered.and_then(|()| check_met(record)).and_then(|_| gate::status_of_record(record))
        }
        (Some(status), failure) => {
            failure.iter().chain(delivered.as_ref().err()).for_each(print_error);
            Ok(status)
        }
    }
}

/// Makes a freshly measured record ready to be shown and saved.
pub fn finish(record: &mut Record) -> Analysed<'_> {
    analysis::skip_unevicted_reads(record);
    analysis::drop_bystanders_samples(record);
    record.hide_homes_and_pids(std::env::var("HOME").ok().as_deref());
    record.hide_bystanders(analysis::analyse);
    analysis::analyse(record)
}

fn status_of_signal() -> Option<Status> {
    signal::interrupted().map(|signal| 128 + signal as Status)
}

/// From now on, a signal ends the study and keeps its record.
pub fn catch_signals() -> Result<()> {
    signal::catch_ending().map_err(|error| Failure::io("catch signals", error))
}

/// Returns the command line, without the place of the program.
pub fn typed_words() -> Vec<String> {
    let arguments =
        super::words().into_iter().skip(1).map(|word| word.to_string_lossy().into_owned());
    ["iotoll".to_owned()].into_iter().chain(arguments).collect()
}

/// Returns the command line for a record. Names under `/dev/disk` hold serial numbers, so they are
/// resolved.
pub fn command_line() -> Vec<String> {
    let mut words = typed_words();
    for word in &mut words {
        if let Some(start) = word.find("/dev/disk/")
            && let Ok(node) = Path::new(&word[start..]).canonicalize()
        {
            word.replace_range(start.., &node.to_string_lossy());
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::testing::{case, record, trial};
    use crate::record::{IdleWindow, Layer, Observations, Server, TaskTime};

    #[test]
    fn a_finished_record_names_only_its_helpers_and_has_the_same_toll() {
        let task = |name: &str, pid, cpu_ns| TaskTime {
            name: name.to_owned(),
            cpu_ns,
            ns_by_pid: [(pid, cpu_ns)].into(),
            ..TaskTime::default()
        };
        let (mut trials, mut rests) = (Vec::new(), Vec::new());
        for round in 0..4 {
            let (mut trial, bystander) =
                (trial(round, 1000, 0.2), task("secret", 4242421, 1 << 25));
            let mut cpu = trial.hosts[0].cpu.clone();
            cpu.tasks = vec![bystander.clone()];
            rests.push(IdleWindow { start_seconds: trial.start_seconds - 0.5, host: 0, cpu });
            trial.hosts[0].cpu.tasks = vec![bystander, task("daemon", 4242422, 300_000_000)];
            trials.push(trial);
        }
        let mut record = Record { background: rests, ..record(vec![case("mode", "a", trials)]) };
        let mount = Layer { name: "/mnt".to_owned(), ..Layer::default() };
        let servers = vec![Server { pid: 4242422, layer: mount.name.clone() }];
        record.cases[0].workloads[0].target.stack = vec![mount];
        record.observations = vec![Observations { servers, ..Observations::default() }];
        let cpu = |record: &Analysed| {
            serde_json::to_value(&record.cases[0].summary).unwrap()["cpu"].take()
        };
        let before = cpu(&analysis::analyse(&record));
        assert!((before["cores"]["mean"].as_f64().unwrap() - 0.5).abs() < 1e-9, "{before}");

        let record = finish(&mut record);
        let text = serde_json::to_string(&record).unwrap();
        assert!(text.contains("daemon") && !text.contains("secret") && !text.contains("424242"));
        assert_eq!(cpu(&record), before);
    }
}
