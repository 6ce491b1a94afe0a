//! What the fuzzers in `fuzz/` call: each function takes any bytes, and must neither panic nor
//! hang. The ordinary tests give the same functions a few seeded inputs.

mod fio;
mod kernel_text;
mod record;

pub use fio::{fio_job, fio_options};
pub use kernel_text::kernel_text;
pub use record::{mutate_record, record};

use crate::sys::sense::Sense;

/// The bytes are a SCSI device's sense data.
pub fn sense(bytes: &[u8]) {
    let Some(sense) = Sense::parse(bytes) else { return };
    assert!(sense.to_string().contains("(sense "));
    let names_it = |lba: u64| bytes.windows(4).any(|four| four == &lba.to_be_bytes()[4..]);
    assert!(sense.lba.is_none_or(names_it), "the sector is not in the data");
}

#[cfg(test)]
mod tests;
