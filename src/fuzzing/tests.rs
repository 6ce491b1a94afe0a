//! Seeded inputs for the fuzzers' functions, made from the samples that the fuzzers start with.

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::sys::sysfs;

fn samples(folder: &str) -> Vec<Vec<u8>> {
    let paths = sysfs::entries(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
    assert!(!paths.is_empty(), "{folder} has no samples");
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
}

#[test]
fn an_edited_record_is_refused_or_goes_through_every_report() {
    const EDITS: u64 = 12;
    for sample in samples("fuzz/samples/record") {
        assert!(record(&sample));
        let opens = |seed: &u64| record(&mutate_record(&sample, *seed).unwrap());
        assert!((0..EDITS).filter(opens).count() > 0, "no edit reached the reports");
    }
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn any_sense_data_gives_words_or_nothing(
        format in prop::sample::select(&[0x70u8, 0xf0, 0xf1, 0x72, 0x73]),
        rest in prop::collection::vec(prop_oneof![0..5u8, Just(0x80), any::<u8>()], 0..40),
    ) {
        sense(&[&[format], &rest[..]].concat());
    }

    #[test]
    fn the_kernels_tables_may_hold_anything(
        edits in prop::collection::vec(
            (any::<Index>(), 0..12usize, r"[ ()\\:\n-]{0,3}|[0-9]{1,20}|18446744073709551615|é"),
            1..12,
        ),
    ) {
        let mut text = samples("fuzz/samples/kernel_text").remove(0);
        for (place, length, replacement) in edits {
            let start = place.index(text.len());
            text.splice(start..text.len().min(start + length), replacement.bytes());
        }
        kernel_text(&text);
    }
}
