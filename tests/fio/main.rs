//! `iotoll fio` from outside, mostly held against real fio. `FIO` names the one to use.

#[path = "../support/mod.rs"]
pub mod support;

mod batching;
mod devices;
mod failures;
mod files;
mod findings;
mod guards;
mod logs;
mod output;
mod requests;
mod scripts;
mod syntax;
mod system_calls;
mod timing;
mod traces;
mod work_dir;
