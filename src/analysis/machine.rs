//! The parts of a record that a case's trials are set against.

use std::borrow::Cow;

use crate::record::{Host, IdleDevices, IdleWindow, Observations, Record, Settings};

/// A view of one machine: the record's own, one host of an MPI job, or all its hosts pooled.
pub struct Machine<'a> {
    /// Only a single host of an MPI job has a name.
    pub name: Option<&'a str>,
    pub settings: &'a Settings,
    pub host: &'a Host,
    pub cpus: u32,
    /// Only the rests of pooled hosts are owned.
    pub background: Vec<Cow<'a, IdleWindow>>,
    pub background_io: &'a [IdleDevices],
    pub observations: &'a [Observations],
}

impl<'a> Machine<'a> {
    /// The record must be that of one host.
    pub fn of(record: &'a Record) -> Self {
        Self {
            name: None,
            settings: &record.settings,
            host: &record.host,
            cpus: record.cpus(),
            background: record.background.iter().map(Cow::Borrowed).collect(),
            background_io: &record.background_io,
            observations: &record.observations,
        }
    }
}
