//! Whether helpers that are easy to miss are billed: those that do little, or do it late.

use std::thread::sleep;
use std::time::Duration;

use crate::common::table;
use crate::load::{self, BURN, DAEMON_NAME};
use crate::runs::{Runs, User, named};
use crate::support::cpu_time;
use crate::support::fuse::BurningDaemon;
use crate::support::json::Fields;

const WORKER_NAME: &str = "fuse-worker";
const SMALL_BURN: Duration = Duration::from_micros(20);
const DELAY: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
enum Helper {
    SmallDaemon,
    LateDaemon,
    Worker { delay: Duration },
}

struct Row {
    name: &'static str,
    helper: Helper,
    user: User,
}

const ROWS: [Row; 5] = [
    Row { name: "daemon-small", helper: Helper::SmallDaemon, user: User::Root },
    Row { name: "daemon-small-user", helper: Helper::SmallDaemon, user: User::Ordinary },
    Row { name: "daemon-late", helper: Helper::LateDaemon, user: User::Root },
    Row {
        name: "worker-prompt",
        helper: Helper::Worker { delay: Duration::ZERO },
        user: User::Root,
    },
    Row { name: "worker-late", helper: Helper::Worker { delay: DELAY }, user: User::Root },
];

#[derive(Debug)]
struct Run {
    true_cores: f64,
    billed_cores: f64,
    unproven_cores: f64,
}

pub fn print_table() {
    table(
        "Small and late helpers of paced 4k reads; cores",
        &[
            "Its own clock",
            "Under its name",
            "Unproven",
            "Billed by name",
            "70% billed or unproven",
            "fio",
            "top",
        ],
        &named(&ROWS, |row| row.name),
        |row| row.cells(),
    );
}

impl Row {
    fn cells(&self) -> Vec<String> {
        let daemon = match self.helper {
            Helper::SmallDaemon => BurningDaemon::start(DAEMON_NAME, SMALL_BURN),
            Helper::LateDaemon => BurningDaemon::late(DAEMON_NAME, BURN, DELAY),
            Helper::Worker { delay } => {
                BurningDaemon::with_worker(DAEMON_NAME, WORKER_NAME, BURN, delay)
            }
        };
        let runs = Runs::of_iotoll(self.name, || self.run(&daemon));
        let cells = [
            runs.span(|run| run.true_cores),
            runs.span(|run| run.billed_cores),
            runs.span(|run| run.unproven_cores),
            runs.tally(|run| run.billed_cores > 0.0),
            runs.tally(|run| run.billed_cores + run.unproven_cores >= 0.7 * run.true_cores),
        ];
        cells.into_iter().chain(load::by_fio(self.name, daemon.file())).collect()
    }

    fn run(&self, daemon: &BurningDaemon) -> Run {
        let (name, pid, delay) = match self.helper {
            Helper::SmallDaemon => (DAEMON_NAME, daemon.pid(), Duration::ZERO),
            Helper::LateDaemon => (DAEMON_NAME, daemon.pid(), DELAY),
            Helper::Worker { delay } => (WORKER_NAME, daemon.worker_pid(), delay),
        };
        // The helper does nothing else, so its clock is read around the whole run, late work included.
        let (time_before, requests_before) = (cpu_time(pid).unwrap(), daemon.requests());
        let record = load::by_iotoll(daemon.file(), self.user).record();
        sleep(delay);
        let used = cpu_time(pid).unwrap() - time_before;
        let case = record.at("cases.0");
        Run {
            true_cores: load::cores(used.as_secs_f64(), daemon.requests() - requests_before),
            billed_cores: case.part_cores("process", name),
            unproven_cores: case.at("summary.cpu")["unproven_cores"].as_f64().unwrap_or(0.0),
        }
    }
}
