//! `iotoll zones`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::Status;
use super::common_flags::{AnalysisFlags, Region, SafetyFlags, hide_tape_flags};
use super::output::Formats;
use super::setup::Setup;
use super::workload_flags::WorkloadFlags;
use crate::analysis::zones::resume_command;
use crate::cluster::Ranks;
use crate::failure::{Failure, Result};
use crate::plan::{
    Bytes, Data, EngineKind, Limit, Loop, Mode, Op, Pattern, Plan, Rate, Schedule, TargetFacts,
    TargetKind, Workload, WorkloadSpec, format, parse_duration,
};
use crate::record::Subcommand;
use crate::report::printable;
use crate::study::Session;
use crate::study::zones::{self, SweepSpec, sector_bytes};

/// So many blocks cover the ends, the middle and their lead-ins, with some to spare.
const MIN_SAMPLED_BLOCKS: u64 = 16;

/// The markers of a check of capacity need this many bytes.
const CAPACITY_CHECK: Bytes = Bytes::mib(4);

/// Map speed against position across a whole device
#[derive(Args)]
#[command(
    mut_args(hide_tape_flags),
    mut_args(|option| match option.get_id().as_str() {
        "op" => option.help("read, write, or both in the order given [default: read]"),
        "bs" => option.help("Block size [default: 1m]"),
        "engine" => option.help("As for `iotoll run`, except null [default: auto]"),
        "mode" => option.help("direct, buffered or dontcache [default: direct]"),
        "verify" => option.help("Check what is read back; finds a fake capacity"),
        "size" => option.help("Its size [default: the rest]"),
        "pattern" | "threads" | "rate" | "allocation" | "read-share" => option.hide(true),
        _ => option,
    }),
    after_help = "It only reads unless told otherwise. Ctrl-C still leaves a map of the whole target.

Examples:
  iotoll zones /dev/sdb
  iotoll zones /dev/sdb --full
  iotoll zones /dev/sdb --op read,write --bs 64k --destroy /dev/sdb
  iotoll zones /dev/sdb --op write,read --verify --destroy /dev/sdb
  iotoll zones /dev/sdb --full --op write,read --verify --destroy /dev/sdb"
)]
pub struct Arguments {
    /// Block devices or files
    #[arg(value_name = "TARGET", required = true)]
    targets: Vec<PathBuf>,
    /// Visit every block, however long that takes
    #[arg(long)]
    full: bool,
    /// The time for all the sampling; with --full, for second looks after it [default: 60s, and up to
    /// 5m more to prove the capacity of a slow drive]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    budget: Option<Duration>,
    /// Show what the CPU was doing; needs root
    #[arg(long)]
    why: bool,
    /// The seed that --verify stamps with, or expects of an earlier run
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    workloads: WorkloadFlags,
    #[command(flatten)]
    region: Region,
    #[command(flatten)]
    safety: SafetyFlags,
    #[command(flatten)]
    verdicts: AnalysisFlags,
    #[command(flatten)]
    formats: Formats,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    arguments.check()?;
    let Arguments { targets, workloads, region, safety, verdicts, formats, .. } = arguments;
    let targets = Setup::identify(targets, safety)?;
    let mut setup =
        Setup::new(Subcommand::Zones, targets, safety, verdicts, formats, &Ranks::default())?;
    setup.settings.given = region.given(&workloads.lists);
    let plan = arguments.plan(&setup)?;
    let sweep_spec = SweepSpec {
        full: arguments.full,
        verify: arguments.safety.verify,
        is_budget_given: arguments.budget.is_some(),
    };
    setup.execute(&plan, |storage, recorder| {
        let session = Session::open(&plan, storage, recorder)?;
        let outcome = zones::run(session, sweep_spec);
        // The report, which has these, is not shown when a format takes its place.
        if setup.destinations.uses_stdout() {
            let record = &recorder.record;
            for command in
                record.cases.iter().filter_map(|case| resume_command(case, &record.settings))
            {
                let _ = writeln!(io::stderr(), "To carry on: {}", printable(&command));
            }
        }
        outcome
    })
}

impl Arguments {
    fn check(&self) -> Result<()> {
        let given = self.workloads.matrix(WorkloadSpec::default(), Vec::new());
        let op = given.values::<Op>("op");
        let (verifies, writes) = (self.safety.verify, op.contains(&Op::Write));
        let is_one_stream =
            given.values::<Pattern>("pattern").iter().all(|p| *p == Pattern::Sequential)
                && given.values::<u32>("threads").iter().all(|threads| *threads == 1)
                && given.values::<Rate>("rate").is_empty();
        let (cause, cure) = if op.iter().any(|op| !matches!(op, Op::Read | Op::Write)) {
            ("zones maps only reads and writes", "use --op read, write or read,write")
        } else if !is_one_stream {
            let cure = "leave out --pattern, --threads and --rate; --depth adds load";
            ("a map needs one sequential stream at full speed", cure)
        } else if given.values::<EngineKind>("engine").iter().any(|engine| !engine.does_io())
            || given.values::<Mode>("mode").contains(&Mode::Cached)
        {
            let cure = "use `iotoll run` to measure those";
            ("the null engine and the cached mode never reach the device, so there is no map", cure)
        } else if self.budget == Some(Duration::ZERO) {
            ("--budget is zero", "give the sweep some time, such as 60s")
        } else if verifies && writes && op[0] != Op::Write {
            ("--verify needs the blocks written before they are read", "use --op write,read")
        } else if verifies && writes && !self.full && op.last() != Some(&Op::Read) {
            let cure = "use --op write,read, or --full to stamp every block";
            ("only the run that writes samples knows where to verify them", cure)
        } else if verifies && given.values::<Data>("data").contains(&Data::Zeros) {
            let cure = "leave --data out";
            ("with --data zeros, a sector from the wrong place would pass --verify", cure)
        } else {
            return Ok(());
        };
        Err(Failure::usage(cause, cure))
    }

    fn plan(&self, setup: &Setup) -> Result<Plan> {
        let facts = setup.facts();
        for TargetFacts { name, kind, .. } in &facts {
            if matches!(kind, TargetKind::Directory | TargetKind::Tape) {
                let cause = format!("{name} is a {kind}, which has no positions to map");
                let cure =
                    "name a file or a disk; `iotoll inspect` shows the disk under a directory";
                return Err(Failure::usage(cause, cure));
            }
        }
        let base = WorkloadSpec { limit: Limit::default(), ..self.region.spec() };
        let matrix = self.workloads.matrix(base, setup.each_target(&[])?);
        let defaults = Schedule::default();
        let schedule = Schedule {
            rounds: zones::ROUNDS,
            warmup: Duration::ZERO,
            budget: self.budget.unwrap_or(defaults.budget),
            seed: self.seed.unwrap_or(defaults.seed),
            why: self.why,
            seed_given: self.seed.is_some(),
            ..defaults
        };
        let mut plan = matrix.plan(facts, &setup.machine, schedule)?;
        plan.schedule.max_write = self.safety.max_write;
        if self.safety.verify && plan.io_workloads().any(|one| one.looping == Some(Loop::Kernel)) {
            let cause = "the loop inside the kernel cannot verify data";
            return Err(Failure::usage(cause, "use --loop user"));
        }
        plan.io_workloads().try_for_each(|one| check_sectors(&one, &plan.targets[one.target]))?;
        self.check_cap(&plan)?;
        plan.notes.extend(self.notes(&plan));
        Ok(plan)
    }

    fn check_cap(&self, plan: &Plan) -> Result<()> {
        let writers = plan.io_workloads().filter(|workload| workload.op == Op::Write);
        let sampled = |workload: &Workload| MIN_SAMPLED_BLOCKS * workload.block.0;
        let least = writers.map(|one| if self.full { one.region.size.0 } else { sampled(&one) });
        let least: u64 = least.sum();
        let checks_capacity = self.safety.verify && !self.full && least > 0;
        let checked_targets = if checks_capacity { plan.targets.len() as u64 } else { 0 };
        let least = Bytes(least + checked_targets * CAPACITY_CHECK.0);
        let Some(cap) = plan.schedule.max_write.filter(|cap| *cap < least) else { return Ok(()) };
        let cause = format!("this sweep writes at least {least}, and --max-write is {cap}");
        let cure = if self.full { "raise it, or lower --size" } else { "raise it, or lower --bs" };
        Err(Failure::usage(cause, cure))
    }

    fn notes(&self, plan: &Plan) -> Vec<String> {
        let leftovers = plan.io_workloads().filter_map(|workload| {
            let target = &plan.targets[workload.target];
            let bytes = Some(workload.region.size.0 % sector_bytes(target)).filter(|n| *n > 0)?;
            let (bytes, name) = (format::plural(bytes, "byte"), &target.name);
            Some(format!("The region of {name} ends in part of a sector ({bytes}), left out."))
        });
        let mut notes: Vec<_> = leftovers.collect();
        notes.dedup();
        let ends_with_write = plan.io_workloads().last().is_some_and(|last| last.op == Op::Write);
        if self.safety.verify && ends_with_write {
            let seed = plan.schedule.seed;
            notes.push(format!(
                "No pass reads the stamps back; `--full --op read --verify --seed {seed}` does."
            ));
        }
        if self.safety.dry_run {
            let mut budget = format::seconds(plan.schedule.budget.as_secs_f64());
            if self.safety.verify && self.budget.is_none() {
                budget += ", or longer if the check of capacity needs it";
            }
            let verified = if self.safety.verify { ", verified" } else { "" };
            notes.push(if self.full {
                format!("Would visit every block{verified}, one whole pass for each case.")
            } else {
                format!("Would take samples from end to end{verified}, for up to {budget}.")
            });
        }
        notes
    }
}

fn check_sectors(workload: &Workload, target: &TargetFacts) -> Result<()> {
    let sector = sector_bytes(target);
    if workload.block.0.is_multiple_of(sector) && workload.region.offset.0.is_multiple_of(sector) {
        return Ok(());
    }
    let cause = format!("a map counts in sectors, which on {} hold {sector} bytes", target.name);
    Err(Failure::usage(cause, format!("make --bs and --offset multiples of {sector}")))
}
