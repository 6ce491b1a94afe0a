//! The CPU clocks of the tasks that are known to do the load's work, read during a run of iotoll.
//!
//! They are iotoll's threads other than the main one, which is its meter, and the target's helpers.
//! The reading is itself a bystander, so it is rare and opens few files.

use std::collections::HashMap;
use std::fs;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::load::{self, IOPS, Target};
use crate::support::cpu_time;
use crate::support::run::Iotoll;

/// Several fit in a trial, and it is no multiple of a round period.
const INTERVAL: Duration = Duration::from_millis(211);
/// An interval with less of the load than this reaches into a rest, or into a time of probing.
const LEAST_RATE_SHARE: f64 = 0.9;

pub struct KnownClocks<'a> {
    target: &'a Target,
    /// By pid, so that no name is read twice.
    is_unbound_worker: HashMap<u32, bool>,
    background_cores: f64,
}

struct Sample {
    time: Instant,
    requests: u64,
    iotoll_seconds: f64,
    helpers: HashMap<u32, Duration>,
}

impl<'a> KnownClocks<'a> {
    pub fn of(target: &'a Target) -> Self {
        Self { target, is_unbound_worker: HashMap::new(), background_cores: 0.0 }
    }

    /// For helpers that serve a neighbour too: measures their present rate, to be taken out.
    pub fn measure_background(&mut self) {
        let (start, before) = (Instant::now(), self.helpers());
        sleep(Duration::from_secs(1));
        self.background_cores =
            seconds_used(&before, &self.helpers()) / start.elapsed().as_secs_f64();
    }

    /// Runs the command, and returns its record and the cores that these clocks put on its load.
    pub fn during(mut self, command: Iotoll) -> (Value, f64) {
        let running = command.words("--json -").spawn();
        let pid = running.pid();
        let (record, samples) = scope(|scope| {
            let (sampling, stopped) = mpsc::channel::<()>();
            let clocks = &mut self;
            let sampler = scope.spawn(move || {
                let mut samples = Vec::new();
                while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    samples.extend(clocks.sample(pid));
                }
                samples
            });
            let record = running.exits(0).json();
            drop(sampling);
            (record, sampler.join().unwrap())
        });
        (record, self.cores(&samples))
    }

    fn cores(&self, samples: &[Sample]) -> f64 {
        let (mut cpu_seconds, mut requests) = (0.0, 0);
        for (before, after) in samples.iter().zip(samples.iter().skip(1)) {
            let wall_seconds = (after.time - before.time).as_secs_f64();
            let served = after.requests - before.requests;
            if served as f64 >= LEAST_RATE_SHARE * IOPS * wall_seconds {
                requests += served;
                cpu_seconds += after.iotoll_seconds - before.iotoll_seconds
                    + seconds_used(&before.helpers, &after.helpers)
                    - self.background_cores * wall_seconds;
            }
        }
        load::cores(cpu_seconds, requests)
    }

    /// `None` once iotoll has ended.
    fn sample(&mut self, pid: u32) -> Option<Sample> {
        let schedstat = fs::read_to_string(format!("/proc/{pid}/task/{pid}/schedstat")).ok()?;
        let main_thread_ns: f64 = schedstat.split(' ').next()?.parse().ok()?;
        Some(Sample {
            iotoll_seconds: cpu_time(pid)?.as_secs_f64() - main_thread_ns / 1e9,
            time: Instant::now(),
            requests: self.target.requests(),
            helpers: self.helpers(),
        })
    }

    fn helpers(&mut self) -> HashMap<u32, Duration> {
        let pids = match self.target {
            Target::Loop { .. } => self.unbound_workers(),
            Target::Fuse(daemon) => vec![daemon.pid()],
        };
        pids.into_iter().filter_map(|pid| Some((pid, cpu_time(pid)?))).collect()
    }

    /// Any of these may serve a loop device, and the kernel starts more as it needs them.
    fn unbound_workers(&mut self) -> Vec<u32> {
        let is_worker = |pid: &u32| {
            fs::read(format!("/proc/{pid}/comm")).is_ok_and(|name| name.starts_with(b"kworker/u"))
        };
        (fs::read_dir("/proc").unwrap())
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
            .filter(|&pid| *self.is_unbound_worker.entry(pid).or_insert_with_key(is_worker))
            .collect()
    }
}

/// A task that is new counts from zero.
fn seconds_used(before: &HashMap<u32, Duration>, after: &HashMap<u32, Duration>) -> f64 {
    let used = |(pid, time): (&u32, &Duration)| {
        time.saturating_sub(before.get(pid).copied().unwrap_or_default()).as_secs_f64()
    };
    after.iter().map(used).sum()
}
