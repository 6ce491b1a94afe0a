//! What iotoll itself costs, beside fio and beside bare loops of the same system calls.
//!
//! `cargo bench --bench speed [-- ROW...]`; the variable `FIO` names the fio to use. The rows on a
//! loop device need root.

mod commands;
#[path = "../common/mod.rs"]
mod common;
mod files;
mod floor;
mod limits;
mod many_tasks;
mod rates;
#[path = "../../tests/support/mod.rs"]
pub mod support;
mod trace;

/// Small enough to stay in the processor's cache, so that the programs are measured and not the memory.
const FILE_BYTES: u64 = 16 * support::MIB;

fn main() {
    commands::tables();
    rates::tables();
    limits::tables();
    many_tasks::tables();
    files::tables();
    trace::tables();
}
