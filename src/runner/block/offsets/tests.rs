use std::num::NonZeroU32;

use proptest::prelude::*;

use super::*;
use crate::plan::testing::{directory, machine, schedule};
use crate::plan::{Access, BlockSizes, Matrix, Pattern, Service, SizeOrShare, WorkloadSpec};

const ALONE: ThreadIndex =
    ThreadIndex { thread: 0, threads: 1, is_exclusive: false, shared_key: 5 };

fn workload(pattern: Pattern, mix: &str, size: Bytes, scratch_files: u32) -> Workload {
    let access =
        Access { sizes: Some(BlockSizes::alike(mix.parse().unwrap())), ..Access::default() };
    let size = Some(SizeOrShare::Bytes(size));
    let base = WorkloadSpec { pattern, size, scratch_files, access, ..WorkloadSpec::default() };
    let plan = Matrix { base, lists: Vec::new() }.plan(vec![directory()], &machine(), schedule());
    plan.unwrap().cases.remove(0).workloads.remove(0)
}

/// Until the pass or the offset generator ends, as (file, offset, length).
fn pass(offsets: &mut OffsetGenerator) -> Vec<(u32, u64, u32)> {
    let mut steps = Vec::new();
    while let Some(step) = offsets.next::<false>(RequestKind::Read) {
        steps.push((step.file, step.offset, step.length));
        if step.at_boundary && offsets.cross_boundary() != Boundary::FileEnd {
            break;
        }
    }
    steps
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        cases: 40,
        ..ProptestConfig::default()
    })]

    #[test]
    fn mixed_sizes_cover_each_byte_once_in_a_pass(
        pages in 64u64..20_000, threads in 1u64..5, random: bool, key: u64,
    ) {
        let pattern = if random { Pattern::Random } else { Pattern::Sequential };
        let workload = workload(pattern, "4k:5/12k:3/64k:2", Bytes::kib(4 * pages), 1);
        let offsets = |thread| OffsetGenerator::new(&workload, ThreadIndex { thread, threads, ..ALONE }, key ^ thread);
        let mut steps: Vec<_> = (0..threads).flat_map(|thread| pass(&mut offsets(thread))).collect();
        steps.sort_unstable();
        let mut end = 0;
        for (_, offset, length) in steps {
            prop_assert!(offset == end && [4096, 12288, 65536].contains(&length));
            end += u64::from(length);
        }
        prop_assert_eq!(end, 4096 * pages);
    }
}

#[test]
fn sizes_keep_their_shares_in_every_pattern() {
    for pattern in [Pattern::Sequential, Pattern::Random, Pattern::Uniform] {
        let steps = pass(&mut OffsetGenerator::new(
            &workload(pattern, "4k:70/64k:30", Bytes::mib(200), 1),
            ALONE,
            1,
        ));
        let small = steps.iter().filter(|step| step.2 == 4096).count() as f64;
        assert!((small / steps.len() as f64 - 0.7).abs() < 0.01, "{pattern}: {small}");
        assert!(steps.iter().all(|step| step.1 + u64::from(step.2) <= 200 << 20));
    }
}

#[test]
fn uniform_offsets_miss_as_many_blocks_as_chance_does() {
    let mut steps = pass(&mut OffsetGenerator::new(
        &workload(Pattern::Uniform, "4k", Bytes::mib(40), 1),
        ALONE,
        1,
    ));
    assert_eq!(steps.len(), 10_240);
    steps.sort_unstable();
    steps.dedup();
    assert!((steps.len() as f64 / 10_240.0 - (1.0 - (-1f64).exp())).abs() < 0.01);
}

#[test]
fn files_take_turns_as_their_service_says() {
    let turns = |service, turn_ios| {
        let mut workload = workload(Pattern::Sequential, "4k", Bytes::kib(36), 3);
        let files = workload.access.files.as_mut().unwrap();
        files.service = service;
        files.turn_ios = NonZeroU32::new(turn_ios).unwrap();
        let mut offsets = OffsetGenerator::new(&workload, ALONE, 1);
        pass(&mut offsets);
        pass(&mut offsets).iter().map(|step| step.0.to_string()).collect::<String>()
    };
    assert_eq!(turns(Service::RoundRobin, 1), "012012012");
    assert_eq!(turns(Service::RoundRobin, 2), "001122012");
    assert_eq!(turns(Service::Sequential, 1), "000111222");
    let mut random: Vec<_> = turns(Service::Random, 1).into_bytes();
    assert_ne!(random, b"012012012");
    random.sort_unstable();
    assert_eq!(random, b"000111222");
}

#[test]
fn a_replay_visits_just_what_a_limited_generator_did() {
    for pattern in [Pattern::Sequential, Pattern::Random, Pattern::Uniform] {
        let unused =
            OffsetGenerator::new(&workload(pattern, "4k-32k", Bytes::mib(50), 50), ALONE, 1);
        let mut offsets = unused.clone().limited(Some(Bytes::kib(500)));
        let steps = pass(&mut offsets);
        let bytes: u32 = steps.iter().map(|step| step.2).sum();
        assert!((468 << 10..=500 << 10).contains(&bytes), "{bytes}");
        let mut replay = unused.replay(&offsets.issued());
        assert_eq!([pass(&mut replay), pass(&mut replay)], [steps.clone(), steps]);
    }
}

#[test]
fn sizes_keep_their_shares_over_many_small_files() {
    let workload = workload(Pattern::Random, "4k:70/64k:30", Bytes::kib(400_000), 1000);
    let steps = pass(&mut OffsetGenerator::new(&workload, ALONE, 1));
    let small = steps.iter().filter(|step| step.2 == 4096).count() as f64;
    assert!((small / steps.len() as f64 - 0.7).abs() < 0.02, "{small} of {}", steps.len());
}
