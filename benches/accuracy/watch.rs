//! Whether `iotoll watch` bills a command for its own work and its helpers', and for nothing else.

use std::fs;
use std::time::Duration;

use serde_json::Value;

use crate::common::table;
use crate::company::Company;
use crate::load::{BURN, DAEMON_NAME};
use crate::meters::top_cores_asleep;
use crate::runs::{Runs, User, named};
use crate::support::cpu_time;
use crate::support::files::Dir;
use crate::support::fuse::BurningDaemon;
use crate::support::json::Fields;
use crate::support::run::iotoll;

const SLEEP: Duration = Duration::from_secs(3);
/// Enough to keep the daemon busy for over a second.
const DD_READS: u32 = 10_000;

struct Row {
    name: String,
    company: Company,
    user: User,
}

#[derive(Debug)]
struct SleepRun {
    toll_cores: f64,
    bytes: u64,
}

#[derive(Debug)]
struct DdRun {
    billed_seconds: f64,
    true_seconds: f64,
}

pub fn print_tables() {
    use Company as C;
    let rows = [C::AGENTS, C::STORM, C::BURST, C::IO, C::ALL]
        .map(|company| Row::new("sleep", company, User::Root));
    let rows: Vec<_> =
        rows.into_iter().chain([Row::new("sleep", C::ALL, User::Ordinary)]).collect();
    table(
        "`watch -- sleep 3` beside neighbours; cores",
        &["iotoll", "Most bytes", "Under 0.02 cores, no bytes", "top"],
        &named(&rows, |row| &row.name),
        |row| row.sleep_cells(),
    );

    let rows_of = |user| [C::ALONE, C::ALL].map(|company| Row::new("dd", company, user));
    let rows = [User::Root, User::Ordinary].map(rows_of);
    table(
        "`watch` of a dd that reads a FUSE device; the daemon's CPU seconds",
        &["Its own clock", "Under its name", "Billed over its clock", "Within 10%"],
        &named(rows.as_flattened(), |row| &row.name),
        |row| row.dd_cells(),
    );
}

impl Row {
    fn new(program: &str, company: Company, user: User) -> Self {
        Self { name: format!("watch-{program}-{}{}", company.name, user.suffix()), company, user }
    }

    fn sleep_cells(&self) -> Vec<String> {
        let _neighbours = self.company.start();
        let runs = Runs::of_iotoll(&self.name, || {
            // Loading a program that is not in the page cache is I/O of its own.
            self.watch("sleep 0", &[]);
            let case = self.watch(&format!("sleep {}", SLEEP.as_secs()), &[]);
            SleepRun {
                toll_cores: case.number("summary.cpu.cores.mean"),
                bytes: case.count("summary.bytes"),
            }
        });
        vec![
            runs.span(|run| run.toll_cores),
            runs.values(|run| run.bytes as f64).into_iter().fold(0.0, f64::max).to_string(),
            runs.tally(|run| run.toll_cores < 0.02 && run.bytes == 0),
            Runs::of_others(&self.name, || top_cores_asleep(SLEEP)).span(|&cores| cores),
        ]
    }

    fn dd_cells(&self) -> Vec<String> {
        let daemon = BurningDaemon::start(DAEMON_NAME, BURN);
        let _neighbours = self.company.start();
        let dd = format!("dd of=/dev/null iflag=direct bs=4k count={DD_READS} status=none");
        let runs = Runs::of_iotoll(&self.name, || {
            let before = cpu_time(daemon.pid()).unwrap();
            let case = self.watch(&dd, &[&format!("if={}", daemon.file())]);
            DdRun {
                billed_seconds: case.part_cores("process", DAEMON_NAME)
                    * case.number("summary.wall_seconds"),
                true_seconds: (cpu_time(daemon.pid()).unwrap() - before).as_secs_f64(),
            }
        });
        let ratio = |run: &DdRun| run.billed_seconds / run.true_seconds;
        vec![
            runs.span(|run| run.true_seconds),
            runs.span(|run| run.billed_seconds),
            runs.span(ratio),
            runs.tally(|run| (ratio(run) - 1.0).abs() <= 0.1),
        ]
    }

    /// Watches the command in `words`, followed by `args`, which may hold spaces. Returns the one case.
    fn watch(&self, words: &str, args: &[&str]) -> Value {
        let dir = Dir::public();
        let path = dir.join("record.json");
        let command = iotoll("watch --json").arg(&path).arg("--").words(words);
        self.user.runs(args.iter().fold(command, |command, arg| command.arg(arg))).exits(0);
        let record: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        record.at("cases.0").clone()
    }
}
