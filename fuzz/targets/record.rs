#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

fuzz_target!(|bytes: &[u8]| {
    iotoll::fuzzing::record(bytes);
});

// One edit in eight is libFuzzer's own, which mostly tries the reader's complaints.
fuzz_mutator!(|bytes: &mut [u8], length: usize, room: usize, seed: u32| {
    let edited = iotoll::fuzzing::mutate_record(&bytes[..length], seed.into());
    match edited.filter(|edited| edited.len() <= room && !seed.is_multiple_of(8)) {
        Some(edited) => {
            bytes[..edited.len()].copy_from_slice(&edited);
            edited.len()
        }
        None => fuzzer_mutate(bytes, length, room),
    }
});
