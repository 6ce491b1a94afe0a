//! Whether the toll stays true while the machine does other work.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::common::{median, table};
use crate::company::Company;
use crate::known_clocks::KnownClocks;
use crate::load::{self, BURN, DAEMON_NAME, Target};
use crate::runs::{Runs, User, named};
use crate::support::fuse::BurningDaemon;
use crate::support::json::Fields;
use crate::support::neighbours::Neighbour;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Device {
    Loop,
    Fuse,
}

struct Row {
    name: String,
    device: Device,
    company: Company,
    user: User,
}

#[derive(Debug)]
struct Run {
    toll_cores: f64,
    interrupt_cores: f64,
    known_cores: f64,
    /// The processes in the bill, other than the target's daemon.
    bystanders: Vec<String>,
    is_flagged: bool,
}

/// The median toll alone, for each device and user that has been measured.
type QuietCores = RefCell<HashMap<(Device, User), f64>>;

pub fn print_table() {
    use Company as C;
    let as_root = [C::ALONE, C::AGENTS, C::STORM, C::BURST, C::IO, C::ALL].map(|c| (c, User::Root));
    let as_user = [C::ALONE, C::AGENTS, C::ALL].map(|company| (company, User::Ordinary));
    let rows_of = |device| {
        as_root.iter().chain(&as_user).map(move |&(company, user)| Row::new(device, company, user))
    };
    let rows: Vec<_> = [Device::Loop, Device::Fuse].into_iter().flat_map(rows_of).collect();
    let quiet_cores = QuietCores::default();
    table(
        "Paced 4k reads beside neighbours; cores, and runs within 10% or 0.01 cores",
        &[
            "iotoll",
            "Known clocks",
            "No bystander billed",
            "Near the quiet figure",
            "Near the known clocks",
            "Right or flagged",
            "fio",
            "top",
        ],
        &named(&rows, |row| &row.name),
        |row| row.cells(&quiet_cores),
    );
}

impl Row {
    fn new(device: Device, company: Company, user: User) -> Self {
        let prefix = match device {
            Device::Loop => "loop",
            Device::Fuse => "fuse",
        };
        Self { name: format!("{prefix}-{}{}", company.name, user.suffix()), device, company, user }
    }

    fn cells(&self, quiet_cores: &QuietCores) -> Vec<String> {
        let target = match self.device {
            Device::Loop => Target::loop_device(),
            Device::Fuse => Target::Fuse(BurningDaemon::start(DAEMON_NAME, BURN)),
        };
        let neighbours = self.company.start();
        let runs = self.runs(&target);
        let others = load::by_fio(&self.name, target.path());
        drop(neighbours);

        let median_toll = |runs: &Runs<Run>| median(runs.values(|run| run.toll_cores));
        let measure_quiet = || match self.company.neighbours {
            [] => median_toll(&runs),
            _ => median_toll(&Self::new(self.device, Company::ALONE, self.user).runs(&target)),
        };
        let key = (self.device, self.user);
        let quiet_cores = *quiet_cores.borrow_mut().entry(key).or_insert_with(measure_quiet);
        let is_near_quiet = |run: &Run| is_near(run.toll_cores, quiet_cores);
        // No task's clock sees an interrupt on an idle CPU.
        let is_near_known =
            |run: &Run| is_near(run.toll_cores - run.interrupt_cores, run.known_cores);
        let cells = [
            runs.span(|run| run.toll_cores),
            runs.span(|run| run.known_cores),
            runs.tally(|run| run.bystanders.is_empty()),
            runs.tally(is_near_quiet),
            runs.tally(is_near_known),
            runs.tally(|run| is_near_quiet(run) || is_near_known(run) || run.is_flagged),
        ];
        cells.into_iter().chain(others).collect()
    }

    fn runs(&self, target: &Target) -> Runs<Run> {
        Runs::of_iotoll(&self.name, || self.run(target))
    }

    fn run(&self, target: &Target) -> Run {
        let mut clocks = KnownClocks::of(target);
        if self.device == Device::Loop && self.company.neighbours.contains(&Neighbour::Io) {
            clocks.measure_background();
        }
        let (record, known_cores) = clocks.during(load::by_iotoll(target.path(), self.user));
        let case = record.at("cases.0");
        let bystanders = (case.list("summary.cpu.parts").iter())
            .filter(|part| part["kind"] == "process" && !part.text("name").starts_with(DAEMON_NAME))
            .map(|part| part.text("name").to_owned());
        Run {
            toll_cores: case.number("summary.cpu.cores.mean"),
            interrupt_cores: case.part_cores("interrupt", ""),
            known_cores,
            bystanders: bystanders.collect(),
            is_flagged: record.has_finding("noisy") || record.has_finding("unproven"),
        }
    }
}

fn is_near(cores: f64, true_cores: f64) -> bool {
    (cores - true_cores).abs() <= (0.1 * true_cores).max(0.01)
}
