use rand::SeedableRng;
use rand_distr::{Distribution, LogNormal};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;
use crate::analysis::testing::{self, case, record, trial};
use crate::record::{Case, DeviceCounters, IdleWindow, LoadKind, Trial, Verdict};

/// Trials that agree exactly, for half a core.
fn steady(ios: u64) -> Case {
    case("mode", "direct", vec![trial(1, ios, 0.5), trial(2, ios, 0.5)])
}

fn analysed(cases: Vec<Case>) -> Analysed<'static> {
    let record = record(cases);
    testing::analysed(record)
}

fn many(ios: &[u64]) -> Vec<Analysed<'static>> {
    ios.iter().map(|&ios| analysed(vec![steady(ios)])).collect()
}

fn gated(old: &[Analysed], new: &[Analysed]) -> Diff {
    let terms = DiffSettings {
        margin_share: 0.05,
        allowance_share: DEFAULT_ALLOWANCE_SHARE,
        fail_on_share: Some(0.1),
        strict: false,
        metrics: MetricKind::ALL.into(),
    };
    Diff::of(old, new, terms)
}

#[track_caller]
fn assert_rate_interval(old: &[u64], new: &[u64], (low, high): (f64, f64)) {
    let found = gated(&many(old), &many(new)).comparisons[0].contrast.ratio.interval().unwrap();
    assert!((found.0 - low).abs() < 1e-6 && (found.1 - high).abs() < 1e-6, "{found:?}");
}

/// SciPy's `ttest_ind` on the logarithms, at a confidence of 1 - 0.05 / 3: Welch's test for two
/// folders, and Student's for a folder and one record.
#[test]
fn intervals_agree_with_scipy() {
    assert_rate_interval(&[1000, 1100, 950], &[800, 760, 850, 790], (0.627_563_02, 0.988_719_87));
    assert_rate_interval(&[800, 760, 850, 790], &[700], (0.680_636_52, 1.126_694_13));
    assert_rate_interval(&[700], &[800, 760, 850, 790], (1.0 / 1.126_694_13, 1.0 / 0.680_636_52));
}

#[test]
fn lone_records_get_exactly_the_allowance() {
    assert_rate_interval(&[1000], &[600], (0.4, 0.9));
}

#[test]
fn a_halving_fails_and_a_doubling_passes_whatever_the_sides_hold() {
    let (fast, slow) = ([1000, 1030, 980], [500, 490, 515]);
    for (old, new) in (1..=3).flat_map(|old| (1..=3).map(move |new| (old, new))) {
        let (fast, slow) = (many(&fast[..old]), many(&slow[..new]));
        let gates: Vec<_> =
            gated(&fast, &slow).comparisons.iter().map(|change| change.contrast.gate).collect();
        assert_eq!(gates, [Some(Gate::Fail); 3], "{old} against {new}");
        assert_eq!(gated(&slow, &fast).gate, Some(Gate::Pass), "{new} against {old}");
    }
}

#[test]
fn the_gate_fails_only_when_the_whole_interval_is_beyond_the_limit() {
    let gate_for = |ios| gated(&many(&[995, 1000, 1005]), &many(&[ios - 5, ios, ios + 5])).gate;
    assert_eq!([960, 900, 850].map(gate_for), [Gate::Pass, Gate::Unsure, Gate::Fail].map(Some));
}

/// Twelve samples with this spread typically range from 49,000 to 84,000.
#[test]
fn identical_invocations_that_vary_widely_seldom_fail() {
    let mut dice = Xoshiro256PlusPlus::seed_from_u64(1);
    let spread = LogNormal::new(64_000f64.ln(), 0.165).unwrap();
    for (old, new) in [(1, 1), (3, 3), (5, 1), (2, 1)] {
        let mut side =
            |count| many(&(0..count).map(|_| spread.sample(&mut dice) as u64).collect::<Vec<_>>());
        let failures = (0..300).filter(|_| gated(&side(old), &side(new)).gate == Some(Gate::Fail));
        let failures = failures.count();
        assert!(failures < 15, "{failures} of 300 for {old} against {new}");
    }
}

#[test]
fn cases_match_by_settings_and_twins_pair_in_order() {
    let at = |path: &str, depth, ios| {
        let mut case = Case { label: path.to_owned(), ..steady(ios) };
        (case.workloads[0].target.path, case.workloads[0].depth) = (path.to_owned(), depth);
        case
    };
    let old = analysed(vec![at("a", 1, 100), at("b", 1, 200), at("a", 2, 300), at("a", 4, 1)]);
    let new = analysed(vec![at("b", 2, 900), at("b", 1, 100), at("c", 1, 400), at("d", 1, 1)]);
    let diff = gated(&[old], &[new]);
    let rates = diff
        .comparisons
        .iter()
        .filter(|change| change.contrast.metric.kind() == Some(MetricKind::Rate));
    assert_eq!(
        rates.map(|change| change.contrast.ratio.mean.round()).collect::<Vec<_>>(),
        [1.0, 2.0, 3.0]
    );
    let strays: Vec<_> = diff.unmatched.iter().map(|s| (s.side, s.label.as_str())).collect();
    assert_eq!(strays, [(Side::Old, "a"), (Side::New, "d")]);
}

fn matches(old: Analysed, new: Analysed) -> bool {
    gated(&[old], &[new]).cases.len() == 1
}

#[test]
fn a_size_counts_only_if_it_was_typed() {
    let sized = |size_bytes, typed: Option<&str>| {
        let mut record = record(vec![steady(100)]);
        record.cases[0].workloads[0].size_bytes = size_bytes;
        record.settings.given.extend(typed.map(|size| ("size".to_owned(), size.to_owned())));
        testing::analysed(record)
    };
    assert!(matches(sized(4096, None), sized(8192, Some("10%"))));
    assert!(matches(sized(4096, None), sized(4096, Some("4k"))));
    assert!(!matches(sized(4096, None), sized(8192, Some("8k"))));
    assert!(!matches(sized(4096, Some("4k")), sized(8192, Some("8k"))));
    assert!(matches(sized(4096, None), sized(8192, None)));
}

#[test]
fn cases_match_on_their_options_as_far_as_those_are_known() {
    let job = |name: &str, seconds, bands: Option<&str>| {
        let mut record = record(vec![steady(100)]);
        let workload = &mut record.cases[0].workloads[0];
        workload.name = Some(name.to_owned());
        workload.trial_seconds = Some(seconds);
        let bands = bands.unwrap_or(crate::record::Workload::UNKNOWN_VALUE);
        workload.other_options.insert("bands".to_owned(), bands.to_owned());
        testing::analysed(record)
    };
    let (narrow, wide) = (Some("90% on 10%"), Some("60% on 40%"));
    assert!(matches(job("a", 1.0, narrow), job("b", 5.0, narrow)));
    assert!(!matches(job("a", 1.0, narrow), job("a", 1.0, wide)));
    assert!(matches(job("a", 1.0, None), job("b", 5.0, wide)));
}

#[test]
fn a_case_that_failed_or_never_ran_does_not_pass() {
    let with_second = |second: Case| {
        let same = || vec![steady(1000), steady(1000)];
        let new = [same(), same(), vec![steady(1000), second]].map(analysed);
        gated(&[analysed(same())], &new).gate
    };
    assert_eq!(with_second(steady(1000)), Some(Gate::Pass));
    assert_eq!(with_second(Case { status: Status::Failed, ..steady(1000) }), Some(Gate::Fail));

    let unrun = Case { status: Status::Partial, trials: Vec::new(), ..steady(1) };
    let [old, new] = [(1000, steady(1000)), (2000, unrun)]
        .map(|(ios, second)| [analysed(vec![steady(ios), second])]);
    assert_eq!(gated(&old, &new).gate, Some(Gate::Unsure));
}

#[test]
fn single_commands_match_whatever_their_programs_and_need_not_move_data() {
    let watched = |program: &str, wall_seconds| {
        let trials = vec![crate::record::Trial { wall_seconds, bytes: 0, ..trial(1, 1, 0.5) }];
        let mut record = record(vec![Case {
            load: LoadKind::Command,
            label: program.to_owned(),
            trials,
            ..Case::default()
        }]);
        record.background.push(IdleWindow::default());
        [testing::analysed(record)]
    };
    let diff = gated(&watched("tar", 1.0), &watched("tar", 2.0));
    let verdicts: Vec<_> = diff
        .comparisons
        .iter()
        .map(|change| (change.contrast.metric, change.contrast.verdict))
        .collect();
    let expected = [(Metric::WallSeconds, Verdict::Higher), (Metric::CpuSeconds, Verdict::Unsure)];
    assert_eq!((verdicts, diff.gate), (expected.into(), Some(Gate::Fail)));
    assert_eq!(gated(&watched("tar", 1.0), &watched("cp", 1.0)).cases[0].label, "tar → cp");
}

/// A record of `compare`, whose runs take a second unless `change` says otherwise.
fn compared(labels: &[&str], runs: u32, change: impl Fn(&mut Trial)) -> Analysed<'static> {
    let mut trials: Vec<_> = (1..=runs).map(|round| trial(round, 1, 0.5)).collect();
    trials.iter_mut().for_each(change);
    let case = |label: &&str| Case {
        load: LoadKind::Command,
        label: (*label).into(),
        trials: trials.clone(),
        ..Case::default()
    };
    let mut record = record(labels.iter().map(case).collect());
    record.background.push(IdleWindow::default());
    testing::analysed(record)
}

/// Against three plain records of `a` and `b`: the verdict, and whether the exit status is 0.
fn ending(new: Analysed) -> (Gate, bool) {
    let diff = gated(&vec![compared(&["a", "b"], 5, |_| ()); 3], &vec![new; 3]);
    (diff.gate.unwrap(), diff.outcome().unwrap().is_accepted())
}

#[test]
fn a_missing_renamed_or_broken_case_is_not_accepted() {
    assert_eq!(ending(compared(&["a", "b", "added"], 5, |_| ())), (Gate::Pass, true));
    assert_eq!(ending(compared(&["a"], 5, |_| ())), (Gate::Unsure, false));
    assert_eq!(ending(compared(&["a", "renamed"], 5, |_| ())), (Gate::Unsure, false));
    let broken = compared(&["a", "b"], 5, |run| run.exit_status = Some(1));
    assert_eq!(ending(broken), (Gate::Fail, false));

    let skipped = Case { status: Status::Skipped, trials: Vec::new(), ..steady(1) };
    let both = vec![analysed(vec![steady(1000), skipped]); 3];
    assert!(!gated(&both, &both).outcome().unwrap().is_accepted());
}

#[test]
fn too_few_runs_or_no_cpu_figure_never_pass_and_a_few_slow_runs_count_in_full() {
    assert_eq!(ending(compared(&["a", "b"], 4, |_| ())), (Gate::Unsure, true));
    let unbilled = compared(&["a", "b"], 5, |run| run.hosts[0].cpu.own.system_ns = 0);
    assert_eq!(ending(unbilled), (Gate::Unsure, true));

    let stalls = compared(&["a"], 10, |run| run.wall_seconds += f64::from(run.round / 10));
    let diff = gated(&[compared(&["a"], 10, |_| ())], &[stalls]);
    assert!((diff.comparisons[0].contrast.ratio.mean - 1.1).abs() < 1e-9);
}

#[test]
fn a_count_that_repeats_needs_no_allowance() {
    let flushing = |flushes| {
        let disk =
            DeviceCounters { kind: "disk".into(), flush_ios: Some(flushes), ..Default::default() };
        [compared(&["a"], 3, |run| run.hosts[0].devices.push(disk.clone()))]
    };
    let diff = gated(&flushing(23), &flushing(30));
    let Contrast { metric, old, new, gate, .. } = diff.comparisons.last().unwrap().contrast;
    assert_eq!((metric, old, new, gate), (Metric::Flushes, 23.0, 30.0, Some(Gate::Fail)));
}

/// The machine's speed doubles from the first pair to the last, and NEW is 20% slower throughout.
#[test]
fn drift_cancels_between_records_made_in_turns() {
    let gate = |old_starts: [f64; 4], new_starts: [f64; 4]| {
        let [old, new] =
            [([1000, 1300, 1600, 2000], old_starts), ([801, 1038, 1282, 1597], new_starts)].map(
                |(ios, starts)| {
                    let records = many(&ios).into_iter().zip(starts);
                    Vec::from_iter(records.map(|(record, start)| {
                        testing::changed(record, |raw| raw.started_unix_seconds = start)
                    }))
                },
            );
        let diff = gated(&old, &new);
        (diff.cases[0].paired, diff.comparisons[0].contrast.gate)
    };
    assert_eq!(gate([1.0, 4.0, 5.0, 8.0], [2.0, 3.0, 6.0, 7.0]), (true, Some(Gate::Fail)));
    assert_eq!(gate([1.0, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]), (false, Some(Gate::Unsure)));
}

#[test]
fn another_meter_method_is_listed_and_flagged() {
    let mut blind = steady(1000);
    blind.trials[0].hosts[0].cpu.all_tasks_visible = false;
    let diff = gated(&many(&[1000]), &[analysed(vec![blind])]);
    let [old, new] = ["scheduler", "scheduler-partial"].map(|method| [method.to_owned()].into());
    assert_eq!(diff.differences, [Difference { name: "meter method", old, new }]);
    assert_eq!((diff.findings[0].code, &diff.findings[0].cases), ("cpu-method", &vec![0]));
    assert!(diff.findings[1].message.starts_with("In NEW: A container"), "{:?}", diff.findings);
    assert!(gated(&many(&[1000]), &many(&[1000])).findings.is_empty());
}
