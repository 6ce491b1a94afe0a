//! Signs of other programs' I/O, which keeps the same kernel threads busy as the load's does.
//!
//! A steady neighbour is taken out with the background. One that works in bursts is not, so the
//! trials and rests that its bursts fell in are set aside. They are chosen by counts of bytes and
//! requests, and never by the CPU time that is being measured.

use super::counters::{Rest, cpu_of};
use crate::analysis::statistics::{Mean, lower_quartile, per};
use crate::record::{Case, CpuCounters, DeviceCounters, Layer, Trial, total};

/// What the kernel's threads roughly spend on others' I/O. It only sizes the doubt, and is never
/// taken out of a toll.
const NS_FOR_A_BYTE: f64 = 2.0;
/// Data that was dirty before a reading is surely not the load's, and may be dear to compress.
const NS_FOR_AN_OLD_BYTE: f64 = 10.0;
const NS_FOR_A_REQUEST: f64 = 10_000.0;
/// A burst is at least this many cores above the quieter trials.
const MIN_BURST_CORES: f64 = 0.005;
/// A burst is also above the quieter trials by at least this share of their level.
const MIN_BURST_SHARE: f64 = 0.5;
const MIN_KEPT_TRIALS: usize = 3;

/// Which trials and rests the kernel's shared work is measured in.
pub struct Selection {
    pub trials: Vec<bool>,
    pub rests: Vec<bool>,
    /// By how many cores others' I/O may still differ between those trials and those rests.
    pub mismatch_cores: f64,
}

impl Selection {
    pub fn all(trials: usize, rests: usize) -> Self {
        Self { trials: vec![true; trials], rests: vec![true; rests], mismatch_cores: 0.0 }
    }
}

pub fn select(case: &Case, trials: &[&Trial], rests: &[Rest]) -> Selection {
    let storage = Storage::of(case);
    let has_devices = rests.iter().all(|(_, devices)| devices.is_some());
    let in_trial = |trial: &&Trial| {
        let host = trial.hosts.first().filter(|_| has_devices);
        storage.others_cores(cpu_of(trial), host.map(|host| &host.devices[..]))
    };
    let at_rest = |(cpu, devices): &Rest| storage.others_cores(cpu, *devices);
    let in_trials: Vec<_> = trials.iter().map(in_trial).collect();
    let in_rests: Vec<_> = rests.iter().map(at_rest).collect();
    let up_to = |most_cores: f64| {
        let kept = |all: &[f64]| Vec::from_iter(all.iter().map(|cores| *cores <= most_cores));
        let mean =
            |all: &[f64]| Mean::of(all.iter().copied().filter(|cores| *cores <= most_cores)).value;
        let mismatch_cores = (mean(&in_trials) - mean(&in_rests)).abs();
        Selection { trials: kept(&in_trials), rests: kept(&in_rests), mismatch_cores }
    };
    let all = up_to(f64::INFINITY);
    if rests.is_empty() {
        return Selection { mismatch_cores: 0.0, ..all };
    }
    let usual_cores = lower_quartile(&in_trials).unwrap_or(0.0);
    let quiet = up_to(usual_cores + MIN_BURST_CORES.max(MIN_BURST_SHARE * usual_cores));
    let kept_trials = quiet.trials.iter().filter(|is_kept| **is_kept).count();
    let is_enough = kept_trials >= MIN_KEPT_TRIALS.min(trials.len()) && quiet.rests.contains(&true);
    // Bursts may happen to weigh the same on both sides, but they still widen the interval.
    let is_better = quiet.mismatch_cores <= all.mismatch_cores.max(MIN_BURST_CORES);
    if is_enough && is_better { quiet } else { all }
}

/// The devices and filesystems under a load.
struct Storage<'a> {
    layers: Vec<&'a Layer>,
    /// Whether the load may have used devices that are not among the layers.
    has_unknown_devices: bool,
    /// Whether a loop device or a FUSE daemon may write the load's data once more, to its own files.
    is_written_again: bool,
    is_program: bool,
}

impl<'a> Storage<'a> {
    fn of(case: &'a Case) -> Self {
        let (layers, is_program) = (Vec::from_iter(case.layers()), !case.load.is_own());
        let is_unseen = match &case.footprint {
            Some(footprint) => footprint.wrote_elsewhere,
            None => is_program || case.targets().any(|target| target.stack.is_empty()),
        };
        let hides_devices = layers.iter().any(|layer| layer.hides_devices() || layer.is_fuse());
        let is_written_again =
            is_unseen || layers.iter().any(|layer| layer.kind == "loop" || layer.is_fuse());
        Self {
            layers,
            has_unknown_devices: is_unseen || hides_devices,
            is_written_again,
            is_program,
        }
    }

    fn includes(&self, device: &DeviceCounters) -> bool {
        self.has_unknown_devices
            || self.layers.iter().any(|layer| layer.counter_name() == device.name)
    }

    /// `devices` is `None` where the rests have none to compare with.
    fn others_cores(&self, cpu: &CpuCounters, devices: Option<&[DeviceCounters]>) -> f64 {
        let io = cpu.own.io.unwrap_or_default();
        // A program can read a file in less time than passes between two looks at its files.
        let may_read_them = self.is_program && io.read_bytes > 0;
        let others = devices.unwrap_or_default().iter().filter(|device| !self.includes(device));
        let requests =
            total(others.map(|device| if may_read_them { device.write_ios } else { device.ios() }));

        let [written_bytes, dirtied_bytes] =
            [cpu.written_back_bytes, cpu.dirtied_bytes].map(Option::unwrap_or_default);
        // The kernel's count of a task's writes includes direct ones, which dirty nothing.
        let own_bytes =
            if self.is_written_again { dirtied_bytes } else { io.write_bytes.min(dirtied_bytes) };
        let ns = (written_bytes.saturating_sub(own_bytes) as f64 * NS_FOR_A_BYTE)
            .max(written_bytes.saturating_sub(dirtied_bytes) as f64 * NS_FOR_AN_OLD_BYTE)
            .max(requests as f64 * NS_FOR_A_REQUEST);
        per(ns / 1e9, cpu.seconds).unwrap_or(0.0)
    }
}
