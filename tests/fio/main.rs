//! `iotoll fio` from outside, mostly held against real fio. `FIO` names the one to use.

#[path = "../support/mod.rs"]
pub mod support;

mod batching;
mod devices;
mod files;
mod guards;
mod output;
mod requests;
mod syntax;
mod timing;
mod work_dir;
