//! `iotoll tune`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Args;

use super::Status;
use super::common_flags::{CommonFlags, hide_tape_flags};
use super::setup::Setup;
use super::workload_flags::WorkloadFlags;
use crate::cluster::Ranks;
use crate::failure::{Failure, Kind, Result};
use crate::plan::tune::{CONFIRMING_ROUNDS, Choices, Tune};
use crate::plan::{
    Loop, Matrix, Plan, Rate, Schedule, Speed, WorkloadSpec, format, parse_duration,
};
use crate::record::{Outcome, Record, Subcommand};
use crate::{analysis, study};

/// Find the settings that reach a speed or latency goal for the least CPU
#[derive(Args)]
#[command(
    mut_args(hide_tape_flags),
    after_help = "It searches --engine, --mode, --bs, --depth, --threads and --pages. One value holds a setting
fixed, and a list restricts it. Without --goal, it shows the frontier of speed against CPU, and
its knee.
It reads unless --op says otherwise. --trials counts the fresh trials that confirm the winner (5).

Examples:
  iotoll tune /mnt/data --goal 500MB/s
  iotoll tune /dev/nvme0n1 --pattern random --bs 4k --goal 50000iops --max-p99 1ms
  iotoll tune /mnt/data --op write --engine sync,uring --budget 2m",
    mut_arg("rate", |rate| rate.hide(true)),
    mut_arg("loop", |looping| looping.hide(true)),
    mut_arg("headroom", |headroom| headroom.hide(true)),
    mut_arg("engine", |engine| engine.help("Engines to search [default: all that work]")),
    mut_arg("mode", |mode| mode.help("Modes to search [default: direct,buffered,dontcache]")),
    mut_arg("bs", |block| block.help("Block sizes to search [default: 4k to 4m]")),
    mut_arg("depth", |depth| depth.help("Depths to search [default: 1 to 256]")),
    mut_arg("threads", |threads| threads.help("Thread counts to search [default: 1 to 32]")),
    mut_arg("pages", |pages| pages.help("Pages to search [default: both, from 128k of buffers]")),
    mut_arg("op", |op| op.help("read, write or mixed [default: read]")),
    mut_args(|arg| match arg.get_help_heading() {
        Some(heading) if heading.starts_with("Workload") => arg.help_heading("Workload"),
        _ => arg,
    })
)]
pub struct Arguments {
    /// A directory, file or block device
    target: PathBuf,
    /// The speed to reach for the least CPU, as in 500MB/s or 50000iops
    #[arg(long, value_name = "RATE")]
    goal: Option<Speed>,
    /// The highest p99 latency that will do, as in 1ms
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    max_p99: Option<Duration>,
    /// The time for the whole command [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    budget: Option<Duration>,
    #[command(flatten)]
    workloads: WorkloadFlags,
    #[command(flatten)]
    common: CommonFlags,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let began = Instant::now();
    let Arguments { target, workloads, common, .. } = arguments;
    let matrix = workloads.matrix(common.region.spec(), Vec::new());
    let base = fixed_settings(&matrix, common)?;
    let paths = std::slice::from_ref(target);
    let setup =
        Setup::from_flags(Subcommand::Tune, paths, &workloads.lists, common, &Ranks::default())?;
    let defaults =
        Schedule { rounds: CONFIRMING_ROUNDS, warmup: Duration::ZERO, ..Schedule::default() };
    let budget = arguments.budget.unwrap_or(defaults.budget);
    let tune = Tune {
        target: setup.targets[0].facts.clone(),
        base,
        choices: Choices {
            engines: matrix.values("engine"),
            modes: matrix.values("mode"),
            blocks: matrix.values("bs"),
            depths: matrix.values("depth"),
            threads: matrix.values("threads"),
            pages: matrix.values("pages"),
        },
        goal: arguments.goal,
        max_p99: arguments.max_p99,
        trial_time: common.trials.time,
        schedule: common.schedule(Schedule { budget, ..defaults }),
    };
    let whole = tune.plan(&setup.machine, None)?;
    setup.execute(&sample(&whole), |storage, recorder| {
        study::tune::run((&tune, &whole), began, &setup.machine, storage, recorder)?;
        unmet_goal(&recorder.record).map_or(Ok(()), |failure| Err(failure.into()))
    })
}

/// Returns the settings that are not searched, each of which can have only one value.
fn fixed_settings(matrix: &Matrix, common: &CommonFlags) -> Result<WorkloadSpec> {
    const SEARCHED: [&str; 6] = ["engine", "mode", "bs", "depth", "threads", "pages"];
    if !matrix.values::<Rate>("rate").is_empty() {
        return Err(Failure::usage("tune sets the pace itself", "use --goal instead of --rate"));
    } else if matrix.values::<Loop>("loop").contains(&Loop::Kernel) {
        let cause = "tune sets a pace, which the loop inside the kernel cannot keep";
        return Err(Failure::usage(cause, "leave --loop out, or use `iotoll run`"));
    } else if common.trials.headroom {
        let cure = "add --headroom to the `iotoll run` line that it prints";
        return Err(Failure::usage("tune does not measure headroom", cure));
    }
    let mut spec = WorkloadSpec { looping: Some(Loop::User), ..matrix.base.clone() };
    for list in &matrix.lists {
        let Some(setting) = list.first() else { continue };
        let name = setting.option.name;
        if SEARCHED.contains(&name) {
            continue;
        } else if list.len() > 1 {
            let cause = format!("tune does not search --{name}, so it takes one value");
            return Err(Failure::usage(cause, "run tune once for each"));
        }
        spec = spec.with(setting);
    }
    Ok(spec)
}

/// All candidates do one operation on one region, so one stands for all, to the guard and in a
/// dry run.
fn sample(whole: &Plan) -> Plan {
    let note = format!(
        "That is one of {}, which would be searched for up to {}.",
        format::plural(whole.cases.len() as u64, "candidate"),
        format::seconds(whole.schedule.budget.as_secs_f64())
    );
    Plan {
        targets: whole.targets.clone(),
        data_files: Vec::new(),
        cases: whole.cases[..1].to_vec(),
        schedule: whole.schedule.clone(),
        notes: whole.notes.iter().cloned().chain([note]).collect(),
    }
}

/// Says why a search that ran its course did not deliver what was asked.
fn unmet_goal(record: &Record) -> Option<Failure> {
    let tuning = analysis::tuning::of(record).filter(|_| record.complete)?;
    let best = tuning.points.first();
    let has_demands = tuning.goal.is_some() || tuning.max_p99_ns.is_some();
    if let (Outcome::OutOfReach, Some(best)) = (tuning.outcome, best) {
        let cause = format!(
            "the goal is out of reach: the best found is {} ({} IOPS) with a p99 of {}",
            format::rate(best.bytes_per_second),
            format::count(best.iops),
            format::nanoseconds(best.p99_ns)
        );
        let other_cure = if tuning.converged { "fix fewer settings" } else { "raise --budget" };
        Some(Failure::new(Kind::Unmet, cause, format!("ask for less, or {other_cure}")))
    } else if tuning.outcome == Outcome::Unconfirmed && (has_demands || best.is_none()) {
        let cause = "the budget ended before any settings were confirmed";
        Some(Failure::new(Kind::Unmet, cause, "raise --budget"))
    } else {
        None
    }
}
