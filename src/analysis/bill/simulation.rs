//! The bill on seeded machines that do other work, where the true toll is known.

use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::analysis::analyse;
use crate::analysis::testing::{case, record, trial};
use crate::plan::Switching;
use crate::record::{
    CpuCounters, CpuSummary, IdleWindow, InterruptTime, Observations, PartKind, Probe,
    ProbedProcess, Slice, TaskTime,
};

const RUNS: u64 = 300;
const TRIALS: u32 = 10;
const TRIAL_SECONDS: f64 = 1.0;
const REST_SECONDS: f64 = TRIAL_SECONDS / 6.0;
const SLICE: Duration = Duration::from_millis(20);

const OWN_CORES: f64 = 0.03;
const INTERRUPT_CORES: f64 = 0.005;
/// Of the kernel's worker for a loop device, or of the daemon.
const HELPER_CORES: f64 = 0.04;
const TRUE_CORES: f64 = OWN_CORES + INTERRUPT_CORES + HELPER_CORES;
const DAEMON: &str = "daemon";
/// How much any steady work varies over a second. It varies more over less.
const NOISE_SHARE: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Neighbour {
    Agents,
    Storm,
    Burst,
    Io,
}

/// A program that takes a whole core for a part of each period.
struct Periodic {
    period_seconds: f64,
    busy_share: f64,
    phase: f64,
}

impl Periodic {
    fn seconds_until(&self, time: f64) -> f64 {
        let periods = time / self.period_seconds + self.phase;
        (periods.floor() * self.busy_share + periods.fract().min(self.busy_share))
            * self.period_seconds
    }
}

struct Machine {
    has_daemon: bool,
    neighbours: &'static [Neighbour],
    programs: Vec<Periodic>,
    random: Xoshiro256PlusPlus,
    now_seconds: f64,
}

impl Machine {
    fn new(has_daemon: bool, neighbours: &'static [Neighbour], seed: u64) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let agents = (0..40).map(|index| (0.01 * 1500f64.powf(f64::from(index) / 39.0), 0.005));
        let agents = agents.filter(|_| neighbours.contains(&Neighbour::Agents));
        let burst = neighbours.contains(&Neighbour::Burst).then_some((4.5, 1.0 / 3.0));
        let programs = agents.chain(burst).map(|(period_seconds, busy_share)| Periodic {
            period_seconds,
            busy_share,
            phase: random.random(),
        });
        Self { has_daemon, neighbours, programs: programs.collect(), random, now_seconds: 0.0 }
    }

    fn steady_ns(&mut self, cores: f64, seconds: f64) -> u64 {
        let noise = self.random.sample::<f64, _>(StandardNormal) * NOISE_SHARE / seconds.sqrt();
        (cores * (1.0 + noise) * seconds * 1e9) as u64
    }

    /// Lets time pass, and returns what a meter would have read. Programs keep their order.
    fn run(&mut self, seconds: f64, is_loaded: bool) -> CpuCounters {
        let when = |holds: bool, cores: f64| if holds { cores } else { 0.0 };
        let (storm, io) =
            (self.neighbours.contains(&Neighbour::Storm), self.neighbours.contains(&Neighbour::Io));
        let (start, has_daemon) = (self.now_seconds, self.has_daemon);
        self.now_seconds += seconds;
        let mut ns = |cores| self.steady_ns(cores, seconds);

        let mut cpu = CpuCounters { seconds, all_tasks_visible: true, ..CpuCounters::default() };
        cpu.own.system_ns = ns(when(is_loaded, OWN_CORES));
        cpu.cgroup_surplus_ns = Some(ns(when(storm, 0.6)) as i64);
        let interrupts_ns = ns(when(is_loaded, INTERRUPT_CORES)) + ns(0.002 + when(io, 0.01));
        cpu.interrupts = Some(InterruptTime {
            source: "tracepoints".to_owned(),
            total_ns: interrupts_ns,
            outside_tasks_ns: interrupts_ns,
        });
        let daemon_ns = ns(when(is_loaded && has_daemon, HELPER_CORES));
        let workers_ns = ns(when(is_loaded && !has_daemon, HELPER_CORES)) + ns(when(io, 0.08));
        let housekeeping_ns = ns(0.002 + when(storm, 0.01));
        // A worker bears the name of whichever queue it served last.
        let queue = ["loop0", "loop1", "events_unbound"][self.random.random_range(0..3)];
        let kernel = [
            (format!("kworker/u8:0-{queue}"), workers_ns),
            ("rcu_sched".to_owned(), housekeeping_ns),
        ];
        let programs = self.programs.iter().enumerate().map(|(index, program)| {
            let busy_seconds =
                program.seconds_until(start + seconds) - program.seconds_until(start);
            (format!("program-{index}"), (busy_seconds * 1e9) as u64)
        });
        let programs = [(DAEMON.to_owned(), daemon_ns)].into_iter().chain(programs).zip(1..);
        cpu.tasks = programs
            .map(|((name, cpu_ns), pid)| TaskTime {
                name,
                kernel: false,
                cpu_ns,
                ns_by_pid: [(pid, cpu_ns)].into(),
            })
            .chain(kernel.map(|(name, cpu_ns)| TaskTime {
                name,
                kernel: true,
                cpu_ns,
                ..TaskTime::default()
            }))
            .collect();
        cpu
    }

    fn rest(&mut self) -> IdleWindow {
        IdleWindow { start_seconds: self.now_seconds, host: 0, cpu: self.run(REST_SECONDS, false) }
    }

    fn probe(&mut self) -> Probe {
        let (switching, seconds) =
            (Switching::new(SLICE, self.random.random()), SLICE.as_secs_f64());
        let is_on: Vec<_> = (0..Switching::SLICES).map(|slice| switching.is_on(slice)).collect();
        let readings: Vec<_> = is_on.iter().map(|&is_on| self.run(seconds, is_on)).collect();
        let process = |index: usize| ProbedProcess {
            pid: index as u32 + 1,
            cpu_ns: readings.iter().map(|cpu| cpu.tasks[index].cpu_ns).collect(),
        };
        Probe {
            targets: vec![String::new()],
            slices: is_on.iter().map(|&is_on| Slice { seconds, on_share: is_on.into() }).collect(),
            processes: (0..=self.programs.len()).map(process).collect(),
        }
    }

    /// A default run. No server is known, so the daemon must be found by the probe.
    fn measure(mut self) -> CpuSummary {
        let mut background = vec![self.rest()];
        let probes = vec![self.probe()];
        let mut trials = Vec::new();
        for round in 1..=TRIALS {
            background.push(self.rest());
            let mut trial = trial(round, 1000, 0.0);
            (trial.start_seconds, trial.wall_seconds) = (self.now_seconds, TRIAL_SECONDS);
            trial.hosts[0].cpu = self.run(TRIAL_SECONDS, true);
            trials.push(trial);
        }
        background.push(self.rest());
        let mut record = record(vec![case("mode", "direct", trials)]);
        record.background = background;
        record.observations = vec![Observations { probes, ..Observations::default() }];
        let mut record = analyse(&record);
        record.cases.remove(0).summary.unwrap().cpu
    }
}

fn check(has_daemon: bool) {
    use Neighbour::{Agents, Burst, Io, Storm};
    let companies: [&[_]; 6] =
        [&[], &[Agents], &[Storm], &[Burst], &[Io], &[Agents, Storm, Burst, Io]];
    for (neighbours, company) in companies.into_iter().zip(0..) {
        let seeds = (0..RUNS).map(|run| company * RUNS + run);
        let bills: Vec<_> =
            seeds.map(|seed| Machine::new(has_daemon, neighbours, seed).measure()).collect();
        let mean = |figure: &dyn Fn(&CpuSummary) -> f64| {
            bills.iter().map(figure).sum::<f64>() / RUNS as f64
        };
        let coverage = mean(&|cpu| {
            let (low, high) = cpu.cores.unwrap().interval().unwrap();
            (low..=high).contains(&TRUE_CORES).into()
        });
        let error = mean(&|cpu| cpu.cores.unwrap().mean) / TRUE_CORES - 1.0;
        println!(
            "daemon {has_daemon}, {neighbours:?}: covered {:.1}%, mean error {:+.2}%",
            coverage * 100.0,
            error * 100.0
        );
        assert!(coverage >= 0.92 && error.abs() < 0.02, "{neighbours:?}: {coverage}, {error}");
        let parts = bills.iter().flat_map(|cpu| &cpu.parts);
        let billed: Vec<_> =
            parts.filter(|part| part.kind == PartKind::Process).map(|part| &part.name).collect();
        assert_eq!(billed, vec![DAEMON; if has_daemon { RUNS as usize } else { 0 }]);
    }
}

#[test]
fn the_toll_of_a_loop_device_is_true_beside_neighbours() {
    check(false);
}

#[test]
fn the_toll_of_a_daemon_is_true_beside_neighbours() {
    check(true);
}
