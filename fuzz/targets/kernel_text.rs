#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| iotoll::fuzzing::kernel_text(bytes));
