#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    lexigam_core::fuzzing::csv_block(bytes);
});
