//! Activities and their differences, on made-up samples.

use crate::analysis::drop_bystanders_samples;
use crate::analysis::testing;
use crate::analysis::testing::{case, record, trial};
use crate::record::{
    Analysed, CallCounters, CallTrace, Case, InterruptTime, LoadKind, Observations, Owner, Profile,
    Record, TaskTime,
};

const COPY: &str = "vfs_read filemap_read _copy_to_iter";
const LOOK_UP: &str = "vfs_read filemap_read xas_load";

fn profile(stacks: &[(&Owner, &'static str, u64)]) -> Vec<Profile> {
    let stacks = stacks
        .iter()
        .map(|(owner, frames, samples)| (*owner, frames.split_whitespace().collect(), *samples));
    vec![Profile::default().with_stacks(stacks)]
}

/// 1,000 reads a second, for `cores` of our own time in each round.
fn sampled(mode: &str, cores: &[f64], [copying, looking_up]: [u64; 2]) -> Case {
    let trials = cores.iter().zip(1..).map(|(cores, round)| trial(round, 1000, *cores));
    let profiles = profile(&[(&Owner::Own, COPY, copying), (&Owner::Own, LOOK_UP, looking_up)]);
    Case { profiles, ..case("mode", mode, trials.collect()) }
}

fn analysed(cases: Vec<Case>) -> Analysed<'static> {
    let mut record = Record { observations: vec![Observations::default()], ..record(cases) };
    drop_bystanders_samples(&mut record);
    testing::analysed(record)
}

fn millicores<'a>(record: &'a Analysed) -> Vec<(&'a str, f64)> {
    let activities = &record.cases[0].summary.as_ref().unwrap().cpu.activities;
    activities.iter().map(|one| (one.name.as_str(), (one.cores * 1000.0).round())).collect()
}

fn more_microseconds<'a>(record: &'a Analysed) -> Vec<(&'a str, f64)> {
    let activities = &record.explanations[0].difference.activities;
    activities.iter().map(|one| (one.name.as_str(), (one.more_ns / 1000.0).round())).collect()
}

#[test]
fn each_part_is_divided_by_its_own_samples_without_the_payload_or_bystanders() {
    let mut case = sampled("direct", &[0.4], [0, 0]);
    let cpu = &mut case.trials[0].hosts[0].cpu;
    (cpu.own.user_ns, cpu.own.payload_ns) = (600_000_000, 500_000_000);
    let name = "kworker/u8:0-loop0".to_owned();
    cpu.tasks = vec![TaskTime {
        name: name.clone(),
        kernel: true,
        cpu_ns: 300_000_000,
        ..TaskTime::default()
    }];
    let (worker, bystander) =
        (Owner::KernelThread { name }, Owner::Process { name: "encoder".to_owned(), pid: 9 });
    case.profiles = profile(&[
        (&Owner::Own, "", 600),
        (&Owner::Own, COPY, 400),
        (&worker, "kthread loop_process_work", 7),
        (&bystander, "secret_function", 5000),
    ]);
    let record = analysed(vec![case]);
    assert_eq!(millicores(&record), [("copy", 400.0), ("driver", 300.0), ("user", 100.0)]);
    assert!(!serde_json::to_string(&record).unwrap().contains("secret_function"));
}

#[test]
fn idle_interrupts_are_divided_as_far_as_sampled_and_a_misnamed_worker_borrows_samples() {
    let mut case = sampled("direct", &[0.0], [0, 0]);
    let cpu = &mut case.trials[0].hosts[0].cpu;
    cpu.interrupts =
        Some(InterruptTime { outside_tasks_ns: 100_000_000, ..InterruptTime::default() });
    let name = "kworker/u8:0-events_unbound".to_owned();
    cpu.tasks = vec![TaskTime { name, kernel: true, cpu_ns: 300_000_000, ..TaskTime::default() }];
    let worker = Owner::KernelThread { name: "kworker/u8:0-loop0".to_owned() };
    case.profiles = profile(&[
        (&Owner::Interrupt, "handle_softirqs blk_done_softirq", 70),
        (&worker, "loop_process_work", 9),
    ]);
    case.profiles[0].period_ns = 1_000_000;
    assert_eq!(
        millicores(&analysed(vec![case])),
        [("driver", 300.0), ("block", 70.0), ("interrupt", 30.0)]
    );
}

#[test]
fn the_margin_of_a_share_is_the_binomial_one() {
    let record = analysed(vec![sampled("direct", &[1.0], [5000, 5000])]);
    let margin = record.cases[0].summary.as_ref().unwrap().cpu.activities[0].margin_cores;
    assert_eq!((margin * 1e4).round(), 98.0);
}

#[test]
fn a_difference_is_divided_among_the_activities_that_clearly_moved() {
    let cheap = sampled("direct", &[0.1; 3], [0, 1000]);
    let record = analysed(vec![cheap.clone(), sampled("buffered", &[0.5; 3], [3000, 2000])]);
    assert_eq!(more_microseconds(&record), [("copy", 300.0), ("page-cache", 100.0)]);
    assert_eq!(record.explanations[0].difference.functions[0].name, "_copy_to_iter");
    let record = analysed(vec![cheap, sampled("buffered", &[0.5; 3], [78, 22])]);
    assert_eq!(more_microseconds(&record), [("copy", 390.0)]);
}

#[test]
fn a_toll_that_may_only_have_drifted_is_not_explained() {
    let noisy = |samples| {
        analysed(vec![
            sampled("a", &[0.4, 0.5, 0.6], [5000, 5000]),
            sampled("b", &[0.9, 0.4, 0.5], samples),
        ])
    };
    assert_eq!(more_microseconds(&noisy([5000, 5000])), []);
    assert_eq!(more_microseconds(&noisy([5800, 4200])), [("copy", 98.0)]);
}

#[test]
fn calls_are_compared_where_a_toll_is_left_out_or_was_not_sampled() {
    let command = |label, count, unaccounted_ns| {
        let mut case = Case { load: LoadKind::Command, ..sampled(label, &[0.5; 3], [100, 100]) };
        let calls =
            vec![CallCounters { name: "fdatasync".to_owned(), count, ..Default::default() }];
        let host = &mut case.trials[0].hosts[0];
        host.calls = Some(CallTrace { calls, ..CallTrace::default() });
        host.cpu.own.unaccounted_ns = unaccounted_ns;
        case
    };
    let unsampled = Case { profiles: Vec::new(), ..command("b", 49, None) };
    for other in [command("b", 49, Some(1 << 30)), unsampled] {
        let record = analysed(vec![command("a", 164, None), other]);
        let difference = &record.explanations[0].difference;
        let counts = difference.calls.iter().map(|one| (one.baseline_count, one.other_count));
        assert_eq!((Vec::from_iter(counts), difference.more_ns), (vec![(164.0, 49.0)], None));
    }
}
