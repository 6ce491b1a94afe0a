//! Intervals of what runs anyway: the whole machine, or one program on it.

use std::time::Duration;

use super::{Recorder, StudyResult};
use crate::analysis;
use crate::failure::{Failure, Result};
use crate::meter::{Attached, Observer, Subject};
use crate::record::{Case, Grouping, LoadKind, NoTrace, Record, Status, Trial};
use crate::runner::AttachedLoad;
use crate::sys::signal;

pub struct Intervals {
    pub length: Duration,
    pub count: u32,
    /// Only the devices with these names count, unless there are none.
    pub devices: Vec<String>,
    /// What the user asked the owners to be. Only the trace can tell them.
    pub grouping: Option<Grouping>,
    /// Whether there is to be a record even without a table of owners.
    pub are_kept: bool,
}

impl Intervals {
    /// Watches the `program` of that name, or else the machine. `show` gets each interval as a
    /// case of one trial, and says whether to go on.
    pub fn watch(
        &self,
        program: Option<(Attached, String)>,
        recorder: &mut Recorder,
        mut show: impl FnMut(Case, &Record) -> Result<bool>,
    ) -> StudyResult {
        match program {
            Some(_) => recorder.trace(Subject::Attached),
            None => self.trace_machine(recorder)?,
        }
        let are_kept = self.are_kept || recorder.record.settings.by.is_some();
        let (kind, label, mut load) = match program {
            Some((program, name)) => {
                (LoadKind::Attached, name, Some(AttachedLoad::new(program, self.length)))
            }
            None => (LoadKind::Machine, "whole machine".to_owned(), None),
        };
        let blank = Case { label, load: kind, status: Status::Done, ..Case::default() };
        recorder.record.cases = vec![blank.clone()];
        let mut last_end = None;
        for round in 1..=self.count {
            let was_interrupted = signal::interrupted().is_some();
            let trial = match &mut load {
                Some(load) => self.of_program(load, recorder)?,
                None => self.of_machine(recorder, &mut last_end)?,
            };
            recorder.meter.is_continuous = true;
            // A signal after a whole interval may have come after its counters too, so one more is read.
            let is_whole = trial.wall_seconds >= self.length.as_secs_f64();
            let cut_short = was_interrupted || signal::interrupted().is_some() && !is_whole;
            let trial = Trial { round, cut_short, ..trial };
            let goes_on = !trial.cut_short
                && show(Case { trials: vec![trial.clone()], ..blank.clone() }, &recorder.record)?;
            if are_kept {
                recorder.record.cases[0].add_interval(trial);
            }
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
        recorder.has_results = are_kept;
        Ok(())
    }

    fn trace_machine(&self, recorder: &mut Recorder) -> Result<()> {
        let grouping = self.grouping.unwrap_or_default();
        recorder.trace(Subject::Machine(grouping, recorder.record.settings.devices.clone()));
        let (need, cure) = match recorder.record.host.no_trace {
            None => {
                recorder.record.settings.by = Some(grouping);
                return Ok(());
            }
            Some(_) if self.grouping.is_none() => return Ok(()),
            Some(NoTrace::Unprivileged) => ("root, or CAP_BPF with CAP_PERFMON", "run as root"),
            Some(NoTrace::InContainer) => {
                ("to see all tasks, and a PID namespace hides them", "run it on the host")
            }
            Some(NoTrace::Refused) => (
                "eBPF, which this kernel refused",
                "use a recent kernel with CONFIG_DEBUG_INFO_BTF, or leave out --by",
            ),
        };
        Err(Failure::usage(format!("--by needs {need}"), cure))
    }

    fn of_program(&self, load: &mut AttachedLoad, recorder: &mut Recorder) -> Result<Trial> {
        let observer = recorder.record.settings.why.then_some(Observer::Profiler);
        let (mut trial, _) = recorder.measure(0, Box::new(load), observer)?;
        trial.keep_devices(&self.devices);
        // The program ran on while iotoll was suspended, so its figures stand.
        Ok(Trial { suspended: false, ..trial })
    }

    /// The machine has no load of ours, so it is measured as a rest is. The devices' counters and
    /// the trace go on from the `last_end`, which is on the recorder's clock.
    fn of_machine(&self, recorder: &mut Recorder, last_end: &mut Option<f64>) -> Result<Trial> {
        let host = recorder.meter.measure_background(self.length, None, &mut |_| ())?;
        let end_seconds = recorder.elapsed().as_secs_f64();
        let start_seconds = last_end.replace(end_seconds).unwrap_or(end_seconds - host.cpu.seconds);
        let wall_seconds = end_seconds - start_seconds;
        let mut trial =
            Trial { start_seconds, wall_seconds, hosts: vec![host], ..Trial::default() };
        trial.keep_devices(&self.devices);
        (trial.ios, trial.bytes) = analysis::device_totals(&trial.hosts[0].devices);
        Ok(trial)
    }
}
