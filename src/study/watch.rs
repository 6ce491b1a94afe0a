//! Intervals of what runs anyway: the whole machine, or one program on it.

use std::time::Duration;

use super::{Recorder, StudyResult};
use crate::analysis;
use crate::failure::Result;
use crate::meter::{Attached, Observer, Subject};
use crate::record::{Case, Grouping, LoadKind, Record, Status, Trial};
use crate::runner::AttachedLoad;
use crate::sys::signal;

pub struct Intervals {
    pub length: Duration,
    pub count: u32,
    /// Only the devices with these names count, unless there are none.
    pub devices: Vec<String>,
    /// The highest of those devices, whose I/O is put down to owners.
    pub top_devices: Vec<String>,
    pub grouping: Grouping,
    /// A view that may run for days keeps its intervals only if someone asked for a record.
    pub are_kept: bool,
}

impl Intervals {
    /// Watches the `program` of that name, or else the machine. `show` gets each interval as a
    /// case of one trial, and says whether to go on.
    pub fn watch(
        &self,
        program: Option<(Attached, String)>,
        recorder: &mut Recorder,
        mut show: impl FnMut(&Case, &Record) -> Result<bool>,
    ) -> StudyResult {
        recorder.trace(match program {
            Some(_) => Subject::Attached,
            None => Subject::Machine(self.grouping, self.top_devices.clone()),
        });
        let (kind, label, mut load) = match program {
            Some((program, name)) => {
                (LoadKind::Attached, name, Some(AttachedLoad::new(program, self.length)))
            }
            None => (LoadKind::Machine, "whole machine".to_owned(), None),
        };
        let blank = Case { label, load: kind, status: Status::Done, ..Case::default() };
        recorder.record.cases = vec![blank.clone()];
        for round in 1..=self.count {
            let trial = match &mut load {
                Some(load) => self.of_program(load, recorder)?,
                None => self.of_machine(recorder)?,
            };
            recorder.meter.is_continuous = true;
            let trial = Trial { round, cut_short: signal::interrupted().is_some(), ..trial };
            let goes_on = !trial.cut_short
                && show(&Case { trials: vec![trial.clone()], ..blank.clone() }, &recorder.record)?;
            recorder.record.cases[0].trials.extend(self.are_kept.then_some(trial));
            let has_ended = load.as_ref().is_some_and(|load| load.program.has_ended());
            recorder.record.notes.extend(has_ended.then(|| format!("{} ended.", blank.label)));
            if !goes_on || has_ended {
                break;
            }
        }
        if let Some(mut load) = load {
            let footprint = recorder.supervise(None, |_, _| {
                load.files.end_run();
                load.files.footprint()
            });
            recorder.add_footprint(0, footprint)?;
        }
        recorder.record.complete = signal::interrupted().is_none();
        recorder.has_results = self.are_kept;
        Ok(())
    }

    fn of_program(&self, load: &mut AttachedLoad, recorder: &mut Recorder) -> Result<Trial> {
        let observer = recorder.record.settings.why.then_some(Observer::Profiler);
        let (mut trial, _) = recorder.measure(0, Box::new(load), observer)?;
        trial.keep_devices(&self.devices);
        // The program ran on while iotoll was suspended, so its figures stand.
        Ok(Trial { suspended: false, ..trial })
    }

    /// The machine has no load of ours, so it is measured as a rest is.
    fn of_machine(&self, recorder: &mut Recorder) -> Result<Trial> {
        let start_seconds = recorder.elapsed().as_secs_f64();
        let host = recorder.meter.measure_background(self.length, None, &mut |_| ())?;
        let wall_seconds = host.cpu.seconds;
        let mut trial =
            Trial { start_seconds, wall_seconds, hosts: vec![host], ..Trial::default() };
        trial.keep_devices(&self.devices);
        (trial.ios, trial.bytes) = analysis::device_totals(&trial.hosts[0].devices);
        Ok(trial)
    }
}
