//! The settings among which `tune` may choose, and how it shares out its time.

use std::time::Duration;

use super::matrix::{CaseSpec, assemble};
use crate::failure::{Failure, Result};
use crate::plan::workload::spec::default_scratch;
use crate::plan::{
    Bytes, EngineKind, Flush, Limit, MachineFacts, Mode, Op, Pages, Plan, Rate, Schedule, Setting,
    SizeOrShare, Speed, TargetFacts, TargetKind, WorkloadSpec, format,
};

pub const CONFIRMING_ROUNDS: u32 = 5;
const MIN_BUDGET: Duration = Duration::from_secs(2);
const SHORTEST_TRIAL: Duration = Duration::from_millis(40);
const MAX_CANDIDATES: usize = 50_000;
/// Buffers beyond this take longer to set up than a trial runs.
const MAX_IN_FLIGHT: Bytes = Bytes::mib(128);
const FILL_BLOCK: Bytes = Bytes::mib(1);

const MODES: [Mode; 3] = [Mode::Direct, Mode::Buffered, Mode::Dontcache];

/// The user gave these values for the searched settings. An empty list leaves the choice open.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    pub engines: Vec<EngineKind>,
    pub modes: Vec<Mode>,
    pub blocks: Vec<Bytes>,
    pub depths: Vec<u32>,
    pub threads: Vec<u32>,
    pub pages: Vec<Pages>,
}

#[derive(Clone, Debug)]
pub struct Tune {
    pub target: TargetFacts,
    /// This holds all that is not searched.
    pub base: WorkloadSpec,
    pub choices: Choices,
    pub goal: Option<Speed>,
    pub max_p99: Option<Duration>,
    /// The user gave this with `--time`.
    pub trial_time: Option<Duration>,
    pub schedule: Schedule,
}

impl Tune {
    pub fn search_time(&self) -> Duration {
        self.trial_time_in(200)
    }

    pub fn confirming_time(&self) -> Duration {
        self.trial_time_in(50)
    }

    /// Returns one of so many parts of the budget. Even `--time` must leave room for some trials.
    fn trial_time_in(&self, parts: u32) -> Duration {
        let budget = self.schedule.budget;
        let usual = (budget / parts).clamp(SHORTEST_TRIAL, Duration::from_secs(10));
        self.trial_time.map_or(usual, |typed| typed.min(budget / 16))
    }

    /// Plans a short, flushed write that tells how large a scratch file there is time to fill.
    pub fn pilot(&self, whole: &Plan, machine: &MachineFacts) -> Option<Plan> {
        let spare = self.schedule.max_write.map_or(u64::MAX, |cap| cap.0 / 16);
        let bytes = Bytes(spare).min(whole.fill_bytes()).min(Bytes::mib(64));
        let time = self.schedule.budget.min(Duration::from_secs(12)) / 40;
        let WorkloadSpec { data, offset, .. } = self.base;
        let size = Some(SizeOrShare::Bytes(bytes.round_down_to(FILL_BLOCK)));
        let base =
            WorkloadSpec { block: Some(FILL_BLOCK), data, offset, size, ..Default::default() };
        let case_spec = CaseSpec::of_pilot(base, &self.target, Limit::of_time(time).at_most(bytes));
        self.assemble(vec![case_spec], machine).ok()
    }

    /// Plans a case for every candidate that can work. `fill_bytes_per_second` is what the pilot found.
    pub fn plan(&self, machine: &MachineFacts, fill_bytes_per_second: Option<f64>) -> Result<Plan> {
        self.check()?;
        let budget_seconds = self.schedule.budget.as_secs_f64();
        let fillable =
            fill_bytes_per_second.map(|rate| Bytes((rate * budget_seconds / 8.0) as u64));
        let base = WorkloadSpec {
            rate: self.goal.map_or(Rate::Unlimited, Rate::Fixed),
            limit: Limit::of_time(self.confirming_time()),
            size: self.base.size.or(self.scratch_size(fillable)),
            ..self.base.clone()
        };
        let mut plan = self.assemble(self.cases(&base, machine)?, machine)?;
        plan.cases.retain(|case| case.skipped.is_none());
        plan.notes.extend(self.notes());

        let fill = plan.fill_bytes();
        let fill_seconds = fill_bytes_per_second.map_or(0.0, |rate| fill.0 as f64 / rate);
        if fill_seconds > budget_seconds / 2.0 {
            let time = format::seconds(fill_seconds);
            let cause = format!("filling {fill} would take about {time}, most of the budget");
            return Err(Failure::usage(cause, "raise --budget, or lower --size"));
        }
        let writes = fill > Bytes(0) || base.op.destroys();
        if let Some(cap) = self.schedule.max_write.filter(|cap| writes && *cap <= fill) {
            let cause = format!("this search writes more than {fill}, and --max-write is {cap}");
            return Err(Failure::usage(cause, "raise it, or read an existing file or a device"));
        }
        Ok(plan)
    }

    /// Few candidates will run, so the cap on writing is not shared among them all.
    fn assemble(&self, cases: Vec<CaseSpec>, machine: &MachineFacts) -> Result<Plan> {
        let uncapped = Schedule { max_write: None, ..self.schedule.clone() };
        let plan = assemble(cases, vec![self.target.clone()], machine, uncapped)?;
        Ok(Plan { schedule: self.schedule.clone(), ..plan })
    }

    fn check(&self) -> Result<()> {
        let Choices { engines, modes, .. } = &self.choices;
        require!(
            self.schedule.budget >= MIN_BUDGET,
            "--budget is too short to search and confirm",
            "allow 2s or more"
        );
        require!(
            self.max_p99 != Some(Duration::ZERO),
            "--max-p99 is zero",
            "give a latency such as 1ms"
        );
        require!(
            self.target.kind != TargetKind::Tape,
            "a search would wear a tape out",
            "compare block sizes with `iotoll run --bs`"
        );
        require!(
            self.base.op != Op::Trim,
            "trim has only one engine and depth",
            "compare with `iotoll run --op trim`"
        );
        require!(
            engines.is_empty() || engines.iter().any(|engine| engine.does_io()),
            "the null engine does no I/O, so it cannot win",
            "leave --engine out"
        );
        require!(
            modes.is_empty() || modes.iter().any(|mode| *mode != Mode::Cached),
            "--mode cached measures the page cache, not the storage",
            "leave --mode out, or compare with `iotoll run --mode cached`"
        );
        Ok(())
    }

    fn notes(&self) -> Vec<String> {
        let Choices { engines, modes, .. } = &self.choices;
        let time = self.confirming_time();
        let shortened = format!(
            "Trials were shortened to {} to fit --budget.",
            format::seconds(time.as_secs_f64())
        );
        let notes = [
            (
                !engines.iter().all(|engine| engine.does_io()),
                "The null engine does no I/O, and was left out.",
            ),
            (modes.contains(&Mode::Cached), "Cached mode measures memory, and was left out."),
            (self.trial_time.is_some_and(|typed| typed > time), &shortened),
        ];
        notes.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note.to_owned()).collect()
    }

    fn scratch_size(&self, fillable: Option<Bytes>) -> Option<SizeOrShare> {
        let affordable = self.schedule.max_write.map(|cap| Bytes(cap.0 / 4));
        let most = [fillable, affordable].into_iter().flatten().min()?;
        let largest_block = self.choices.blocks.iter().copied().fold(FILL_BLOCK, Bytes::max);
        let size = most.max(largest_block).min(default_scratch(&self.target));
        // The size is round, since it is printed for the user to type.
        let size = size.round_down_to(FILL_BLOCK);
        (self.target.kind == TargetKind::Directory).then_some(SizeOrShare::Bytes(size))
    }

    /// Returns the user's lists, with the open ones filled in.
    fn lists(&self, machine: &MachineFacts) -> Choices {
        fn or<T: Clone + PartialEq>(given: &[T], usual: impl IntoIterator<Item = T>) -> Vec<T> {
            let distinct = given.iter().enumerate().filter(|(at, v)| !given[..*at].contains(v));
            let given: Vec<_> = distinct.map(|(_, value)| value.clone()).collect();
            if given.is_empty() { usual.into_iter().collect() } else { given }
        }
        let given = &self.choices;
        let mut engines = if given.engines.contains(&EngineKind::Auto) {
            EngineKind::SEARCHED.to_vec()
        } else {
            or(&given.engines, EngineKind::SEARCHED.to_vec())
        };
        engines.retain(|engine| engine.does_io());
        // Popular blocks and unflushed writes never leave the page cache.
        let stays_cached = self.base.pattern.is_skewed()
            || (self.base.op.writes_data() && self.base.flush == Flush::Never);
        let open_modes = if stays_cached && self.target.direct.is_ok() { 1 } else { MODES.len() };
        let mut modes = or(&given.modes, MODES.into_iter().take(open_modes));
        modes.retain(|mode| *mode != Mode::Cached);
        let blocks = match (self.goal, &self.target.direct) {
            // A larger request is never a cheaper one.
            (Some(Speed::Iops(_)), Ok(alignment)) => vec![alignment.block.max(Bytes::PAGE)],
            _ => [4, 16, 64, 256, 1024, 4096].map(Bytes::kib).into(),
        };
        let doublings = |most: u32| (0..=most.ilog2()).map(|power| 1 << power);
        Choices {
            engines,
            modes,
            blocks: or(&given.blocks, blocks),
            depths: or(&given.depths, doublings(256)),
            threads: or(&given.threads, doublings(cpus(machine).clamp(32, 256))),
            pages: or(&given.pages, []),
        }
    }

    fn cases(&self, base: &WorkloadSpec, machine: &MachineFacts) -> Result<Vec<CaseSpec>> {
        let (given, all) = (&self.choices, self.lists(machine));
        let lists: [Vec<_>; 5] = [
            all.engines.into_iter().map(|value| Setting::new("engine", value)).collect(),
            all.modes.into_iter().map(|value| Setting::new("mode", value)).collect(),
            all.blocks.into_iter().map(|value| Setting::new("bs", value.0)).collect(),
            all.depths.into_iter().map(|value| Setting::new("depth", value)).collect(),
            all.threads.into_iter().map(|value| Setting::new("threads", value)).collect(),
        ];
        let count = lists.iter().fold(1usize, |count, list| count.saturating_mul(list.len()));
        if count > MAX_CANDIDATES {
            let cause = format!("the lists make {count} candidates; the limit is {MAX_CANDIDATES}");
            return Err(Failure::usage(cause, "shorten them"));
        }
        let mut specs = vec![base.clone()];
        for list in &lists {
            let vary =
                |spec: WorkloadSpec| list.iter().map(move |setting| spec.clone().with(setting));
            specs = specs.into_iter().flat_map(vary).collect();
        }
        // Only what the search chose for itself is ruled out for being extravagant.
        let is_sensible = |spec: &WorkloadSpec| {
            let threads = if given.threads.is_empty() { spec.threads } else { 1 };
            let depth = if given.depths.is_empty() { spec.depth } else { 1 };
            let in_flight = u64::from(threads * depth).saturating_mul(block(spec).0);
            (threads * depth == 1 || in_flight <= MAX_IN_FLIGHT.0)
                && (depth == 1 || threads <= cpus(machine).max(2))
        };
        let case_spec = |(chain, spec): (usize, WorkloadSpec)| {
            let WorkloadSpec { engine, depth, threads, .. } = spec;
            let (mode, block) = (spec.mode.unwrap_or(Mode::Direct), block(&spec).argument());
            let depth = if engine.is_synchronous() { "" } else { &format!(" depth {depth}") };
            let threads = if threads == 1 { "" } else { &format!(", {threads} threads") };
            let pages = spec.pages.map(|pages| format!(", {pages} pages")).unwrap_or_default();
            let label = Some(format!("{engine} {mode} {block}{depth}{threads}{pages}"));
            CaseSpec { label, variant: Vec::new(), chain, spec }
        };
        let specs = specs.into_iter().filter(is_sensible);
        Ok(specs.flat_map(|spec| with_pages(spec, &all.pages)).enumerate().map(case_spec).collect())
    }
}

/// Without a list, small buffers are tried only in normal pages: they would gain nothing.
fn with_pages(spec: WorkloadSpec, given: &[Pages]) -> Vec<WorkloadSpec> {
    let buffer_bytes = Bytes(block(&spec).0.saturating_mul(spec.depth.into()));
    let choices = match given {
        [] if Pages::cheapest_for(buffer_bytes) == Pages::Huge => vec![None, Some(Pages::Huge)],
        [] => vec![None],
        _ => given.iter().copied().map(Some).collect(),
    };
    choices.into_iter().map(|pages| WorkloadSpec { pages, ..spec.clone() }).collect()
}

fn block(spec: &WorkloadSpec) -> Bytes {
    spec.block.unwrap_or_default()
}

fn cpus(machine: &MachineFacts) -> u32 {
    machine.allowed_cpus.len() as u32
}

#[cfg(test)]
pub mod testing {
    use super::*;
    use crate::plan::testing::{device, schedule};

    /// Random reads of a device, with every choice open.
    pub fn tune() -> Tune {
        Tune {
            target: device(),
            base: WorkloadSpec { pattern: crate::plan::Pattern::Random, ..WorkloadSpec::default() },
            choices: Choices::default(),
            goal: None,
            max_p99: None,
            trial_time: None,
            schedule: schedule(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::{directory, machine};
    use crate::plan::tune::testing::tune;

    fn labels(tune: &Tune) -> Vec<String> {
        tune.plan(&machine(), None).unwrap().cases.into_iter().map(|case| case.label).collect()
    }

    #[test]
    fn lists_restrict_the_candidates_and_what_cannot_work_or_win_is_left_out() {
        let choices = Choices {
            engines: vec![EngineKind::Null, EngineKind::Sync, EngineKind::Aio, EngineKind::Aio],
            modes: vec![Mode::Cached, Mode::Direct],
            blocks: vec![Bytes(1000), Bytes::kib(8)],
            depths: vec![1, 3],
            threads: vec![1],
            pages: Vec::new(),
        };
        let expected = ["sync direct 8k", "aio direct 8k depth 1", "aio direct 8k depth 3"];
        assert_eq!(labels(&Tune { choices, ..tune() }), expected);
    }

    #[test]
    fn popular_blocks_are_read_only_past_the_cache() {
        let base = WorkloadSpec {
            pattern: crate::plan::Pattern::Zipf { exponent: 1.2 },
            ..WorkloadSpec::default()
        };
        assert!(labels(&Tune { base, ..tune() }).iter().all(|label| label.contains("direct")));
        assert!(labels(&tune()).iter().any(|label| label.contains("buffered")));
    }

    #[test]
    fn a_scratch_file_is_as_large_as_there_is_time_to_fill() {
        let (mut tune, slow) = (Tune { target: directory(), ..tune() }, Bytes::mib(8).0 as f64);
        assert_eq!(tune.plan(&machine(), Some(slow)).unwrap().fill_bytes(), Bytes::mib(60));
        assert_eq!(tune.plan(&machine(), Some(3e9)).unwrap().fill_bytes(), Bytes::gib(1));
        tune.base.size = Some(SizeOrShare::Bytes(Bytes::gib(1)));
        assert!(tune.plan(&machine(), Some(slow)).unwrap_err().cause.contains("about 128 s"));
    }
}
