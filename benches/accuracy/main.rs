//! How true iotoll's CPU bill is, beside what fio and top say of the same loads.
//!
//! `cargo bench --bench accuracy [-- ROW...]`, as root on a quiet machine; `FIO` names the fio to use.
//! `RUNS` overrides the ten runs of a row. Each run's own figures go to standard error.

#[path = "../common/mod.rs"]
mod common;
#[path = "../../tests/support/mod.rs"]
pub mod support;

mod beside_neighbours;
mod beside_writers;
mod company;
mod databases;
mod faint_helpers;
mod known_clocks;
mod load;
mod meters;
mod owners;
mod runs;
mod traced;
mod waits;
mod watch;
mod why;

use std::time::{Duration, Instant};

use common::{cpuacct_cores, span, table, verdict};
use company::Sleepers;
use meters::{LOAD_SECONDS, Others, WATCH, less_background};
use serde_json::Value;
use support::MIB;
use support::block::LoopDevice;
use support::files::Dir;
use support::fuse::BurningDaemon;
use support::json::Fields;
use support::run::{Iotoll, iotoll};

fn main() {
    table(
        "A FUSE daemon burns 500 µs more on each request; rise in µs per I/O",
        &["iotoll", "under the daemon's name", "fio", "top", "Both within 10%"],
        &[("fuse-root", false), ("fuse-user", true)],
        |&unprivileged| fuse_burn(unprivileged),
    );
    table(
        "Paced 128k reads of a loop device; cores",
        &["cpuacct", "iotoll", "iotoll over cpuacct", "fio", "top", "Within 0.85 to 1.4"],
        &[("paced-1000", 1_000), ("paced-10000", 10_000)],
        |&iops| paced(iops),
    );
    table(
        "Work done by helper threads; cores",
        &["iotoll", "Helper", "its share", "fio", "top", "Named"],
        HELPED_LOADS,
        helper_threads,
    );
    table(
        "The meter's own cost inside timed windows, during paced reads; cores",
        &["meter", "iotoll", "fio", "top", "Under 1%"],
        &[("meter", 0), ("meter-10000-tasks", 10_000)],
        |&sleepers| meter_cost(sleepers),
    );
    beside_neighbours::print_table();
    beside_writers::print_table();
    faint_helpers::print_table();
    owners::print_table();
    traced::print_table();
    waits::print_tables();
    watch::print_tables();
    why::print_tables();
}

/// Runs a few full-length trials, and returns the one case.
fn bill(command: Iotoll) -> Value {
    command.words("--time 1s --trials 3 --warmup 200ms").record().at("cases.0").clone()
}

fn cores(cores: f64) -> String {
    format!("{cores:.2}")
}

fn fuse_burn(unprivileged: bool) -> Vec<String> {
    const NAME: &str = "burning-fuse";
    const RISE_US: f64 = 500.0;
    let [low, high] = [100.0, 100.0 + RISE_US].map(|burn_us| {
        let daemon = BurningDaemon::start(NAME, Duration::from_secs_f64(burn_us / 1e6));
        let command = iotoll("run").arg(daemon.file()).words("--pattern random --engine sync");
        let case = bill(if unprivileged { command.unprivileged() } else { command });
        let others = Others::measure(daemon.file(), "rw=randread bs=4k direct=1 ioengine=psync");
        [
            case.number("summary.cpu.ns_per_io.mean") / 1e3,
            case.part_cores("process", NAME) / case.number("summary.iops.mean") * 1e6,
            others.fio_cores / others.iops * 1e6,
            others.top_cores / others.iops * 1e6,
        ]
    });
    let rises: Vec<_> = high.iter().zip(low).map(|(high, low)| high - low).collect();
    let met = rises[..2].iter().all(|rise| (rise / RISE_US - 1.0).abs() <= 0.1);
    rises.iter().map(|rise| format!("{rise:.0}")).chain([verdict(met)]).collect()
}

/// Random 128k reads of a loop device at a set rate, by either program.
struct PacedLoad {
    device: LoopDevice,
    iops: u32,
}

impl PacedLoad {
    fn new(iops: u32) -> Self {
        Self { device: LoopDevice::settled(64 * MIB), iops }
    }

    fn iotoll(&self) -> Iotoll {
        let options = format!("--pattern random --bs 128k --engine sync --rate {}iops", self.iops);
        iotoll("run").arg(self.device.path()).words(&options)
    }

    fn others(&self) -> Others {
        let options =
            format!("rw=randread bs=128k direct=1 ioengine=psync rate_iops={}", self.iops);
        Others::measure(self.device.path(), &options)
    }

    /// The cores that iotoll bills for one trial, and those that `cpuacct` counts in the middle of that
    /// trial, which leaves iotoll's start-up, idle windows and exit out of both.
    fn billed_and_counted(&self) -> (f64, f64) {
        less_background(cpuacct_cores, || {
            let before = self.device.counters().read_ios;
            let mut running = self
                .iotoll()
                .words(&format!("--time {LOAD_SECONDS}s --trials 1 --warmup 0 --json -"))
                .spawn();
            let a_tenth_of_a_second = u64::from(self.iops / 10);
            running.wait_until("the trial is under way", || {
                self.device.counters().read_ios > before + a_tenth_of_a_second
            });
            let start = Instant::now();
            let (counted, device) = self.device.counting(|| cpuacct_cores(WATCH));
            let watched_iops = device.read_ios as f64 / start.elapsed().as_secs_f64();
            if watched_iops < 0.9 * f64::from(self.iops) {
                eprintln!(
                    "the device did only {watched_iops:.0} IOPS while watched; is the machine busy?"
                );
            }
            (running.exits(0).json().number("cases.0.summary.cpu.cores.mean"), counted)
        })
    }
}

fn paced(iops: u32) -> Vec<String> {
    let runs = runs::count();
    let load = PacedLoad::new(iops);
    let (billed, counted): (Vec<_>, Vec<_>) = (0..runs).map(|_| load.billed_and_counted()).unzip();
    let (fio, top): (Vec<_>, Vec<_>) =
        (0..runs).map(|_| load.others()).map(|o| (o.fio_cores, o.top_cores)).unzip();
    let ratios: Vec<_> =
        billed.iter().zip(&counted).map(|(billed, counted)| billed / counted).collect();
    let within = ratios.iter().filter(|ratio| (0.85..=1.4).contains(*ratio)).count();
    let spans = [(&counted, 3), (&billed, 3), (&ratios, 2), (&fio, 3), (&top, 3)];
    spans
        .map(|(values, decimals)| span(values, decimals))
        .into_iter()
        .chain([format!("{within} of {runs}")])
        .collect()
}

struct HelpedLoad {
    on_loop_device: bool,
    iotoll: &'static str,
    fio: &'static str,
    part_kind: &'static str,
    part_name: &'static str,
}

const HELPED_LOADS: &[(&str, HelpedLoad)] = &[
    (
        "helpers-sqpoll",
        HelpedLoad {
            on_loop_device: false,
            iotoll: "--pattern random --engine uring-sqpoll --depth 32",
            fio: "rw=randread bs=4k direct=1 ioengine=io_uring sqthread_poll registerfiles iodepth=32",
            part_kind: "ring",
            part_name: "iou-sqp",
        },
    ),
    (
        "helpers-buffered-writes",
        HelpedLoad {
            on_loop_device: false,
            iotoll: "--op write --bs 32k --mode buffered --engine uring --depth 32",
            fio: "rw=write bs=32k ioengine=io_uring iodepth=32 end_fsync=1",
            part_kind: "ring",
            part_name: "iou-wrk",
        },
    ),
    (
        "helpers-loop",
        HelpedLoad {
            on_loop_device: true,
            iotoll: "--pattern random --bs 128k --engine uring --depth 32",
            fio: "rw=randread bs=128k direct=1 ioengine=io_uring iodepth=32",
            part_kind: "kernel_thread",
            part_name: "loop",
        },
    ),
];

fn helper_threads(load: &HelpedLoad) -> Vec<String> {
    let dir = Dir::temporary();
    let device = load.on_loop_device.then(|| LoopDevice::settled(64 * MIB));
    let target = device
        .as_ref()
        .map_or_else(|| dir.file("data", 256 * MIB), |device| device.path().to_owned());
    let command = iotoll("run").arg(&target).words(load.iotoll);
    let case =
        bill(if load.iotoll.contains("--op write") { command.destroy(&target) } else { command });
    let helper_cores = case.part_cores(load.part_kind, load.part_name);
    let others = Others::measure(&target, load.fio);
    vec![
        cores(case.number("summary.cpu.cores.mean")),
        format!("`{}`", load.part_name),
        cores(helper_cores),
        cores(others.fio_cores),
        cores(others.top_cores),
        verdict(helper_cores > 0.0),
    ]
}

fn meter_cost(sleepers: usize) -> Vec<String> {
    let load = PacedLoad::new(10_000);
    let _sleepers = Sleepers::start(sleepers);
    let (case, others) = (bill(load.iotoll()), load.others());
    let meter_cores = case.number("summary.cpu.meter_cores");
    vec![
        format!("{meter_cores:.4}"),
        cores(case.number("summary.cpu.cores.mean")),
        cores(others.fio_cores),
        cores(others.top_cores),
        verdict(meter_cores < 0.01),
    ]
}
