//! Tests of the `iotoll` binary from outside, one module per topic. One executable keeps linking short.
//!
//! Those that need root, FUSE or a tool are ignored by default: add `-- --include-ignored`.

#[path = "../support/mod.rs"]
pub mod support;

mod test_device;
