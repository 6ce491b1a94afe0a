//! What jobs are taken to mean, on devices that a dry run supposes.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::to_plan::Row;
use super::*;
use crate::failure::Result;
use crate::plan::testing::{machine, schedule};
use crate::plan::{Bytes, EngineKind, Flush, FlushWith, Mode, Op, Pattern, Plan, Share, Workload};
use crate::target::TargetResolver;

const DEVICE: &str = "[global]\nfilename=/dev/iotoll-absent\n";

fn variables() -> Variables {
    let environment = [("BS".to_owned(), "8".to_owned())].into();
    Variables { environment, page_bytes: 4096, memory_bytes: 1 << 30, cpus: 2 }
}

fn planned(input: &Input) -> Result<(Translation, Plan)> {
    let (jobs, messages) = input.jobs()?;
    let translation = Translation::of(jobs, messages, TargetResolver::new(true), None)?;
    let plan = translation.plan(&machine(), schedule())?;
    Ok((translation, plan))
}

fn of_file(text: &str) -> Result<(Translation, Plan)> {
    planned(&Input::of_bytes(text.as_bytes(), "job", variables())?)
}

/// The first workload of a job whose options are separated by spaces.
fn workload(options: &str) -> Workload {
    let (_, plan) = of_file(&format!("{DEVICE}[a]\n{}", options.replace(' ', "\n"))).unwrap();
    plan.cases[0].workloads[0].clone()
}

#[test]
fn the_defaults_are_those_of_fio() {
    let Workload { op, pattern, block, engine, mode, depth, flush, pacing, .. } =
        workload("size=1m");
    assert_eq!((op, pattern, block), (Op::Read, Pattern::Sequential, Bytes(4096)));
    assert_eq!((engine, mode, depth, flush), (EngineKind::Sync, Mode::Buffered, 1, Flush::Never));
    assert_eq!((pacing.limit.bytes, pacing.limit.time), (Some(Bytes::mib(1)), None));
    assert_eq!(workload("rw=randrw").read_share, Share(0.5));
}

#[test]
fn the_last_of_two_options_for_one_thing_wins() {
    assert_eq!(workload("rw=rw rwmixread=10 rwmixwrite=25").read_share, Share(0.75));
    assert_eq!(workload("direct=1 buffered=1").mode, Mode::Buffered);
    assert_eq!(workload("bs=8k blocksize=16k").block, Bytes::kib(16));
    assert_eq!(workload("rw=randrw rwmixread=100").op, Op::Read);
}

#[test]
fn kb_base_holds_for_its_whole_section_and_no_earlier_one() {
    assert_eq!(workload("bs=4k kb_base=1000").block, Bytes(4000));
    let (_, plan) = of_file(&format!("{DEVICE}bs=4k\n[a]\nsize=8KiB\nkb_base=1000")).unwrap();
    assert_eq!(plan.cases[0].workloads[0].pacing.limit.bytes, Some(Bytes(8192)));
}

#[test]
fn variables_and_keywords_are_replaced_before_the_arithmetic() {
    assert_eq!(workload("bs=${BS}k").block, Bytes::kib(8));
    assert_eq!(workload("bs=$pagesize*$ncpus").block, Bytes::kib(8));
    assert_eq!(workload("size=($mb_memory/4)m").region.size, Bytes::mib(256));
    assert!(of_file(&format!("{DEVICE}[a]\nbs=$BS")).is_err());
}

#[test]
fn bare_times_have_the_unit_of_their_option() {
    let pacing = workload("runtime=2 startdelay=3 thinktime=4").pacing;
    assert_eq!(pacing.limit.time, Some(Duration::from_secs(2)));
    assert_eq!(pacing.delay, Duration::from_secs(3));
    assert_eq!(pacing.think.unwrap().time, Duration::from_micros(4));
}

#[test]
fn runtime_is_only_a_cap_unless_the_job_is_time_based() {
    let bytes = |options| workload(options).pacing.limit.bytes;
    assert_eq!(bytes("size=1m runtime=5"), Some(Bytes::mib(1)));
    assert_eq!(bytes("size=1m runtime=5 time_based"), None);
    assert_eq!(bytes("size=1m time_based"), Some(Bytes::mib(1)));
}

#[test]
fn blanks_in_a_split_share_the_rest() {
    assert_eq!(workload("bssplit=4k/50:1k/:32k/").mix(true).to_string(), "1k:25/4k:50/32k:25");
    let mixed = workload("rw=rw bs=,8k");
    assert_eq!([true, false].map(|reads| mixed.mix(reads).to_string()), ["4k", "8k"]);
}

#[test]
fn rates_flushes_and_rings_reach_the_workload() {
    assert_eq!(workload("rate_iops=10k").pacing.iops, Some(10240.0));
    let paced = workload("rw=randrw rate=12m,4m");
    assert_eq!((paced.pacing.iops, paced.read_share), (Some(4096.0), Share(0.75)));
    let flushed = workload("rw=write fdatasync=8");
    assert_eq!((flushed.flush, flushed.flush_with), (Flush::Every(8), FlushWith::Fdatasync));
    assert_eq!(workload("iodepth=32").depth, 1);
    let ring = workload("ioengine=io_uring sqthread_poll sqthread_poll_cpu=1 fixedbufs");
    assert_eq!((ring.engine, ring.queue.ring.poller_cpu), (EngineKind::UringSqpoll, Some(1)));
    assert!(!ring.queue.ring.unregistered_buffers);
    assert_eq!(workload("cpumask=0x2").queue.cpus, [1]);
}

#[test]
fn a_dry_run_supposes_a_size_where_a_job_leaves_its_target_to_the_command_line() {
    let (translation, plan) = of_file("[iotoll-absent]").unwrap();
    assert_eq!(plan.cases[0].workloads[0].region.size, Bytes::gib(1));
    assert!(translation.messages.warnings[0].contains("needs a size"));
}

#[test]
fn a_pattern_is_any_run_of_text_and_numbers() {
    let buffer_pattern =
        workload(r#"rw=write buffer_pattern=0xdead"hi"-2"#).contents.buffer_pattern.unwrap();
    assert_eq!(*buffer_pattern.bytes, *b"\xde\xadhi\xfe\xff\xff\xff");
}

#[test]
fn sections_run_together_until_a_stonewall_and_report_by_group() {
    let text =
        "[a]\nnumjobs=2\n[global2]\nbs=8k\ngroup_reporting\n[b]\nnew_group\n[b]\n[c]\nstonewall";
    let (translation, plan) = of_file(&format!("{DEVICE}{text}")).unwrap();
    let blocks = |case: &crate::plan::Case| case.workloads.iter().map(|w| w.block.0).collect();
    let blocks: Vec<Vec<_>> = plan.cases.iter().map(blocks).collect();
    assert_eq!(blocks, [vec![4096, 4096, 8192, 8192], vec![8192]]);
    let row = |job, group, case, own: &[usize]| Row { job, group, case, workloads: own.into() };
    let rows = [row(0, 0, 0, &[0]), row(0, 0, 0, &[1]), row(1, 1, 0, &[2, 3]), row(3, 2, 1, &[0])];
    assert_eq!(translation.rows, rows);
}

#[test]
fn a_command_line_starts_a_job_at_each_name() {
    let line =
        "-bs=8k --filename /dev/iotoll-absent --name a --numjob 2 --name=b -stonewall --bs 1m";
    let words: Vec<_> = line.split(' ').map(String::from).collect();
    let (_, plan) = planned(&command_line::read(&words, &[], variables()).unwrap()).unwrap();
    let cases: Vec<_> = plan.cases.iter().map(|case| (case.threads(), case.block())).collect();
    assert_eq!(cases, [(2, Bytes::kib(8)), (1, Bytes::mib(1))]);
}

#[test]
fn an_option_that_would_change_the_workload_passes_only_where_it_does_nothing() {
    assert!(of_file(&format!("{DEVICE}trim_percentage=50\n[a]\ntrim_percentage=0")).is_ok());
    assert!(of_file(&format!("{DEVICE}[a]\nunit_base=0\nzonemode=0\nlockfile=none")).is_ok());
    let failure = of_file(&format!("{DEVICE}trim_percentage=50\n[a]")).err().unwrap();
    assert!(failure.cause.starts_with("job:3: trim_percentage=50 is not"), "{failure}");
}

/// fio would open or make the files on the clock, and iotoll does both before it starts.
#[test]
fn options_that_move_opens_onto_the_clock_are_refused_where_they_would() {
    for (options, refused) in [
        ("nrfiles=3 openfiles=2", Some("openfiles=2")),
        ("nrfiles=3 openfiles=3", None),
        ("nrfiles=3 openfiles=1 ioengine=filecreate create_on_open=1", None),
        ("create_on_open=1", Some("create_on_open=1")),
        ("create_on_open=1 filename=Cargo.toml size=1m", Some("create_on_open=1")),
        ("create_on_open=1 filename=Cargo.lock size=4k", None),
        ("create_on_open=0", None),
    ] {
        let text = format!("[iotoll-absent] rw=write size=48k {options}").replace(' ', "\n");
        let cause = of_file(&text).err().map(|failure| failure.cause);
        let named = cause.as_deref().map(|cause| cause.split(": ").nth(1).unwrap());
        assert_eq!(named, refused, "{options}: {cause:?}");
    }
}

fn any_option() -> impl Strategy<Value = String> {
    let is_honoured =
        |name: &&str| options::find(name).is_some_and(|o| o.support == section::Support::Honoured);
    let name = prop::sample::select(options::spellings().filter(is_honoured).collect::<Vec<_>>());
    let value = prop_oneof![
        3 => "[01]",
        3 => "[0-9]{1,3}[kmgtp%]?",
        1 => "[0-9]{15,21}",
        1 => "randrw|write|read:4k|randread:3|trimwrite|randtrim|libaio|io_uring|null|md5|zipf:1.2|pareto:0.2|iops:1%|random:3",
        2 => r#"([0-9]{1,4}|0x|[-+*/^%().,:" kKmsi$µ]|\$ncpus|\$\{SIZE\}){0,10}"#,
    ];
    (name, value).prop_map(|(name, value)| format!("{name}={value}\n"))
}

proptest! {
    #![proptest_config(Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn any_job_is_refused_or_stays_inside_its_target(options in prop::collection::vec(any_option(), 1..4)) {
        let options = options.concat();
        let in_file = crate::fuzzing::fio_job(format!("[job]\n{options}").as_bytes());
        prop_assert_eq!(in_file, crate::fuzzing::fio_options(options.as_bytes()), "{}", options);
    }

    #[test]
    fn the_way_a_file_is_saved_changes_nothing(
        mark in "\u{feff}?",
        ending in "( ;.{0,3}|\t# é| {0,2})(\n|\r\n|\r|\n\n)",
        indent in "[ \t\u{a0}]{0,2}",
        sign in " ?= ?",
    ) {
        let lines = ["[a]", "filename=/dev/iotoll-absent", "rw=randwrite", "bs=8k", "runtime=2m"];
        let saved = lines.map(|line| format!("{indent}{}{ending}", line.replace('=', &sign)));
        prop_assume!(!ending.trim_end().contains(['\0', '\r']));
        let workloads = |text: &str| of_file(text).map(|(_, plan)| plan.cases[0].workloads.clone());
        prop_assert_eq!(workloads(&(mark + &saved.concat())), workloads(&lines.join("\n")));
    }
}
