use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;
use crate::analysis::sequential;
use crate::analysis::testing;
use crate::analysis::testing::{case, record, trial};
use crate::record::{Case, DeviceCounters, IdleWindow, LoadKind, TaskIo, Trial};

const LIMIT_SHARE: f64 = 0.1;
const MAX_ROUNDS: usize = 150;

struct Machine {
    name: &'static str,
    noise_share: f64,
    /// The standard deviation of the step that its speed takes between two trials.
    drift_share: f64,
    /// The chance that a trial takes up to three times as long.
    outlier_share: f64,
}

const MACHINES: [Machine; 4] = [
    Machine { name: "quiet", noise_share: 0.02, drift_share: 0.0, outlier_share: 0.0 },
    Machine { name: "drift", noise_share: 0.03, drift_share: 0.05, outlier_share: 0.0 },
    Machine { name: "outliers", noise_share: 0.03, drift_share: 0.0, outlier_share: 0.1 },
    Machine { name: "both", noise_share: 0.05, drift_share: 0.05, outlier_share: 0.1 },
];

/// A change that takes `factor` times as long, in this share of its runs.
#[derive(Clone, Copy, Debug)]
struct Slowdown {
    factor: f64,
    share: f64,
}

const fn always(factor: f64) -> Slowdown {
    Slowdown { factor, share: 1.0 }
}

/// The shares of the gates that ended in each way.
#[derive(Debug, Default)]
struct Endings {
    passed: f64,
    unsure_within: f64,
    unsure_beyond: f64,
    failed: f64,
    mean_rounds: f64,
}

impl Machine {
    /// Looks at one metric as often as a study does. Returns the verdict, the ratio and the rounds.
    fn gate(&self, slowdown: Slowdown, dice: &mut Xoshiro256PlusPlus) -> (Gate, f64, usize) {
        let (mut level, mut pairs, mut next_look) = (0.0, Vec::new(), 3);
        for rounds in 1..=MAX_ROUNDS {
            let mut pair = [(); 2].map(|()| {
                level += self.drift_share * dice.sample::<f64, _>(StandardNormal);
                let is_delayed = dice.random_bool(self.outlier_share);
                let delay = if is_delayed { dice.random_range(1.0..3.0) } else { 1.0 };
                delay * f64::exp(level + self.noise_share * dice.sample::<f64, _>(StandardNormal))
            });
            pair.rotate_left(dice.random_range(0..2));
            pair[1] *= if dice.random_bool(slowdown.share) { slowdown.factor } else { 1.0 };
            pairs.push(pair);
            if rounds < next_look {
                continue;
            }
            next_look += 1 + rounds / 20;
            // No interval can decide before one of these holds, and finding one takes far longer.
            let swapped: Vec<_> = pairs.iter().map(|&[first, second]| [second, first]).collect();
            let is_apart = |pairs, ratio| sequential::lie_above(pairs, ratio, DEFAULT_RISK / 2.0);
            let limit = 1.0 + LIMIT_SHARE;
            if is_apart(&pairs, limit)
                || (rounds >= MIN_ROUNDS_TO_PASS && is_apart(&swapped, 1.0 / limit))
            {
                let ratio =
                    Pairs { values: pairs.clone(), shared_error: 0.0 }.sequential(DEFAULT_RISK);
                let gate = judge(Metric::WallSeconds, ratio, rounds, LIMIT_SHARE, None);
                if gate != Gate::Unsure {
                    return (gate, ratio.mean, rounds);
                }
            }
        }
        let [first, second] = Pairs { values: pairs, shared_error: 0.0 }.means();
        (Gate::Unsure, second / first, MAX_ROUNDS)
    }

    fn endings(&self, slowdown: Slowdown) -> Endings {
        const GATES: u32 = 200;
        let (mut dice, mut endings) = (Xoshiro256PlusPlus::seed_from_u64(17), Endings::default());
        for _ in 0..GATES {
            let (gate, ratio, rounds) = self.gate(slowdown, &mut dice);
            *match gate {
                Gate::Pass => &mut endings.passed,
                Gate::Unsure if ratio <= 1.0 + LIMIT_SHARE => &mut endings.unsure_within,
                Gate::Unsure => &mut endings.unsure_beyond,
                Gate::Fail => &mut endings.failed,
            } += 1.0 / f64::from(GATES);
            endings.mean_rounds += rounds as f64 / f64::from(GATES);
        }
        println!("{}, {slowdown:?}, {GATES} gates: {endings:.3?}", self.name);
        endings
    }
}

#[test]
fn a_change_at_the_limit_itself_is_seldom_decided() {
    for machine in &MACHINES {
        let endings = machine.endings(always(1.0 + LIMIT_SHARE));
        assert!(endings.passed + endings.failed < 0.05, "{}", machine.name);
    }
}

#[test]
fn unchanged_code_passes_and_a_fifth_slower_fails() {
    for machine in &MACHINES {
        let same = machine.endings(always(1.0));
        assert!(same.passed >= 0.8 && same.failed + same.unsure_beyond < 0.05, "{}", machine.name);
        let slower = machine.endings(always(1.2));
        assert!(
            slower.failed >= 0.8 && slower.passed + slower.unsure_within < 0.05,
            "{}",
            machine.name
        );
    }
}

#[test]
fn a_slowdown_that_comes_and_goes_seldom_passes() {
    for machine in &MACHINES {
        for (factor, share, most_green) in [(10.0, 0.2, 0.05), (2.0, 0.2, 0.15), (10.0, 0.1, 0.25)]
        {
            let endings = machine.endings(Slowdown { factor, share });
            assert!(endings.passed + endings.unsure_within <= most_green, "{}", machine.name);
        }
    }
}

#[test]
fn four_rounds_decide_a_plain_case_and_two_decide_nothing() {
    let doubled = [[1.0, 2.0], [1.01, 2.03], [0.99, 1.96], [1.0, 1.99]];
    assert!(
        sequential::interval(&doubled, 0.025).is_some_and(|(low, high)| low > 0.6 && high < 0.8)
    );
    assert_eq!(sequential::interval(&doubled[..2], 0.025), None);
}

fn gated(cases: Vec<Case>) -> Analysed<'static> {
    gated_on(&[MetricKind::Rate], cases)
}

fn gated_on(metrics: &[MetricKind], cases: Vec<Case>) -> Analysed<'static> {
    let mut record = record(cases);
    record.settings.fail_on_share = Some(LIMIT_SHARE);
    record.settings.metrics = metrics.iter().map(MetricKind::to_string).collect();
    record.background.push(IdleWindow::default());
    testing::analysed(record)
}

/// The verdict, and whether the exit status is 0.
fn ending(record: &Analysed) -> (Gate, bool) {
    (record.gate.unwrap(), outcome(record).unwrap().is_accepted())
}

/// Runs of a second and half a core, each as `change` leaves it.
fn command(name: &str, runs: u32, change: impl Fn(&mut Trial)) -> Case {
    let mut trials: Vec<_> = (1..=runs).map(|round| trial(round, 1, 0.5)).collect();
    trials.iter_mut().for_each(change);
    Case { load: LoadKind::Command, workloads: Vec::new(), ..case("command", name, trials) }
}

fn against_plain(runs: u32, change: impl Fn(&mut Trial)) -> Analysed<'static> {
    let cases = vec![command("old", runs, |_| ()), command("new", runs, change)];
    gated_on(&USUAL_FOR_COMMANDS, cases)
}

#[test]
fn no_pass_comes_before_a_slowdown_in_one_run_of_five_would_have_shown() {
    assert!(0.8_f64.powi(MIN_ROUNDS_TO_PASS as i32) < 0.05);
    let early = against_plain(14, |_| ());
    assert_eq!(ending(&early), (Gate::Unsure, true));
    assert_eq!(ending(&against_plain(15, |_| ())), (Gate::Pass, true));
}

#[test]
fn the_mean_is_judged_and_an_estimate_beyond_the_limit_is_not_accepted() {
    let stalls =
        |run: &mut Trial| run.wall_seconds = if run.round.is_multiple_of(5) { 10.0 } else { 1.0 };
    let few = against_plain(15, stalls);
    assert!((few.gate_checks[0].contrast.ratio.mean - 2.8).abs() < 1e-9);
    assert_eq!(ending(&few), (Gate::Unsure, false));
    assert_eq!(ending(&against_plain(100, stalls)), (Gate::Fail, false));
    assert_eq!(ending(&against_plain(2, |run| run.wall_seconds = 1.87)), (Gate::Unsure, false));
}

#[test]
fn a_command_that_fails_is_accepted_only_if_the_status_is_its_usual_answer() {
    let ending_with = |statuses: [Option<u8>; 2]| {
        let cases = [("old", statuses[0]), ("new", statuses[1])]
            .map(|(name, status)| command(name, 20, |run| run.exit_status = status));
        let record = gated(cases.into());
        assert!(is_decided(&record));
        ending(&record)
    };
    assert_eq!(ending_with([Some(1), Some(1)]), (Gate::Pass, true));
    assert_eq!(ending_with([None, Some(1)]), (Gate::Fail, false));
    assert_eq!(ending_with([Some(127), Some(127)]), (Gate::Fail, false));
    assert_eq!(ending_with([Some(1), None]), (Gate::Unsure, false));
}

#[test]
fn a_case_without_a_cpu_figure_never_passes() {
    let record = against_plain(20, |run| run.hosts[0].cpu.own.system_ns = 0);
    let Outcome { contrasts, gaps, .. } = outcome(&record).unwrap();
    assert_eq!((contrasts.len(), contrasts[0].contrast.gate), (1, Some(Gate::Pass)));
    assert_eq!(gaps[0].cause, Cause::NoFigure(Metric::CpuSeconds, LoadKind::Command));
    assert!(!is_decided(&record));
    assert_eq!(record.gate, Some(Gate::Unsure));
}

#[test]
fn a_doubt_that_the_toll_cannot_resolve_holds_up_no_gate() {
    // As beside a program that bursts, a trial costs either once or twice the CPU.
    let gate_at = |cores: f64, factor: f64| {
        let twin = |name, period: u32, cores: f64| {
            let cpu_seconds =
                |round: u32| cores * if (round / period).is_multiple_of(2) { 0.7 } else { 1.3 };
            case(
                "target",
                name,
                (1..=40).map(|round| trial(round, 40, cpu_seconds(round))).collect(),
            )
        };
        gated_on(&[MetricKind::Cpu], vec![twin("a", 1, cores), twin("b", 2, cores * factor)]).gate
    };
    let gates = [gate_at(0.02, 1.0), gate_at(0.02, 1.2), gate_at(0.02, 2.0), gate_at(0.5, 1.0)];
    assert_eq!(gates, [Gate::Pass, Gate::Unsure, Gate::Fail, Gate::Unsure].map(Some));
}

#[test]
fn counts_fail_at_once_and_by_default_hold_up_nothing() {
    let counted = |name, runs, flushes: &[u64], write_bytes| {
        command(name, runs, |run| {
            let flush_ios = Some(flushes[run.round as usize % flushes.len()]);
            let disk = DeviceCounters { kind: "disk".into(), flush_ios, ..Default::default() };
            run.hosts[0].devices.push(disk);
            run.hosts[0].cpu.own.io =
                Some(TaskIo { read_bytes: 0, write_bytes, ..TaskIo::default() });
        })
    };
    let failures = |runs, flushes: &[u64], write_bytes| {
        let cases =
            vec![counted("old", runs, &[23, 24], 0), counted("new", runs, flushes, write_bytes)];
        let checks = gated_on(&USUAL_FOR_COMMANDS, cases).gate_checks.into_iter();
        Vec::from_iter(
            checks
                .map(|one| (one.contrast.metric, one.contrast.gate.unwrap()))
                .filter(|(_, gate)| *gate != Gate::Pass),
        )
    };
    assert!(failures(3, &[63], 0).contains(&(Metric::Flushes, Gate::Fail)));
    assert!(failures(3, &[23], 1 << 20).contains(&(Metric::WrittenBytes, Gate::Fail)));
    assert_eq!(failures(15, &[5, 60, 20], 8192), []);

    let uncounted = ["old", "new"].map(|name| command(name, 15, |_| ()));
    assert_eq!(ending(&gated_on(&[MetricKind::Flushes], uncounted.into())), (Gate::Unsure, false));
}

fn at(option: &str, value: &str, ios: impl Fn(u32) -> u64) -> Case {
    case(option, value, (1..=20).map(|round| trial(round, ios(round), 0.5)).collect())
}

#[test]
fn a_case_that_is_now_and_then_far_slower_does_not_pass() {
    let stalls = at("mode", "b", |round| if round % 10 == 0 { 100 } else { 1000 });
    let record = gated(vec![at("mode", "a", |_| 1000), stalls]);
    assert_eq!(record.gate, Some(Gate::Unsure));
}

#[test]
fn each_target_is_held_against_the_first_at_the_same_settings() {
    let with_depth = |target: &str, depth: &str, ios: u64| {
        let mut case = at("target", target, |round| ios + u64::from(round % 3));
        case.variant.insert("depth".to_owned(), depth.to_owned());
        case
    };
    let cases = [("a", "8", 8000), ("a", "1", 1000), ("b", "8", 7900), ("b", "1", 800)];
    let record = gated(cases.map(|(target, depth, ios)| with_depth(target, depth, ios)).into());
    let checks: Vec<_> = record
        .gate_checks
        .iter()
        .map(|one| (one.baseline, one.other, one.contrast.gate.unwrap()))
        .collect();
    assert_eq!(checks, [(0, 2, Gate::Pass), (1, 3, Gate::Fail)]);
    assert_eq!(record.gate, Some(Gate::Fail));
}

#[test]
fn the_advised_budget_settles_an_unsure_gate() {
    // Each round takes two seconds, and the new side is 5% slower with much noise.
    let after = |rounds: u32| {
        let wobbly =
            |run: &mut Trial| run.wall_seconds = [0.93, 1.17, 1.0, 1.1][run.round as usize % 4];
        let record = gated(vec![command("old", rounds, |_| ()), command("new", rounds, wobbly)]);
        testing::changed(record, |raw| raw.background[0].start_seconds = 2.0 * f64::from(rounds))
    };
    let seconds = budget_seconds_to_settle(&after(20)).unwrap();
    assert_eq!(after((seconds / 2.0) as u32).gate, Some(Gate::Pass));
}

#[test]
fn a_skipped_case_is_not_accepted() {
    let skipped = Case { status: Status::Skipped, ..case("mode", "c", Vec::new()) };
    let record = gated(vec![at("mode", "a", |_| 1000), at("mode", "b", |_| 1001), skipped]);
    assert!(is_decided(&record));
    assert_eq!(ending(&record), (Gate::Unsure, false));
}
