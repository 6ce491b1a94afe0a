#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    iotoll::fuzzing::fio_options(bytes);
});
