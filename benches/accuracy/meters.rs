//! The meters that iotoll is held against, read here and not by iotoll.

use std::fs;
use std::thread::{scope, sleep};
use std::time::Duration;

use crate::common::Fio;
use crate::support::json::Fields;

/// Every load runs this long. It is watched only in the middle, clear of its start and its end.
pub const LOAD_SECONDS: u32 = 2;
pub const WATCH: Duration = Duration::from_millis(1400);
const FIO_START_UP: Duration = Duration::from_millis(500);
const IDLE_WATCH: Duration = Duration::from_millis(400);

/// Cores in use as top works them out: the busy share of the columns of `/proc/stat`.
fn top_cores(window: Duration) -> f64 {
    let read = || {
        let text = fs::read_to_string("/proc/stat").unwrap();
        let ticks: Vec<f64> =
            text.split_whitespace().skip(1).take(8).map(|field| field.parse().unwrap()).collect();
        let [user, nice, system, idle, iowait, irq, softirq, steal] = ticks[..] else {
            unreachable!()
        };
        let cpus = text.lines().filter(|line| line.starts_with("cpu")).count() - 1;
        (user + nice + system + irq + softirq, idle + iowait + steal, cpus as f64)
    };
    let (busy_before, other_before, cpus) = read();
    sleep(window);
    let (busy, other, _) = read();
    cpus * (busy - busy_before) / (busy + other - busy_before - other_before)
}

/// What `load` reads on `meter`, less the mean of that meter's readings just before and just after.
pub fn less_background<T>(meter: fn(Duration) -> f64, load: impl FnOnce() -> (T, f64)) -> (T, f64) {
    let before = meter(IDLE_WATCH);
    let (result, cores) = load();
    (result, cores - (before + meter(IDLE_WATCH)) / 2.0)
}

/// What top's source says of a time in which we do nothing, less background.
pub fn top_cores_asleep(time: Duration) -> f64 {
    less_background(top_cores, || ((), top_cores(time))).1
}

/// A load made by fio: what fio says it cost, and what top's source says, less background.
#[derive(Debug)]
pub struct Others {
    pub fio_cores: f64,
    pub top_cores: f64,
    pub iops: f64,
}

impl Others {
    pub fn measure(target: &str, fio_options: &str) -> Self {
        let (fio, top_cores) = less_background(top_cores, || {
            scope(|scope| {
                let fio = scope.spawn(|| Fio::run(target, LOAD_SECONDS, fio_options));
                sleep(FIO_START_UP);
                let cores = top_cores(WATCH);
                (fio.join().unwrap(), cores)
            })
        });
        Self {
            fio_cores: (fio.0.number("usr_cpu") + fio.0.number("sys_cpu")) / 100.0,
            top_cores,
            iops: fio.iops(),
        }
    }
}
