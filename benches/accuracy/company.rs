//! Other tasks on the machine, whose presence must not change the bill.

use std::process::{Child, Command};

use crate::support::neighbours::{Neighbour, Running};

/// The neighbours of a row, and their part of the row's name.
#[derive(Clone, Copy)]
pub struct Company {
    pub name: &'static str,
    pub neighbours: &'static [Neighbour],
}

impl Company {
    pub const ALONE: Self = Self { name: "alone", neighbours: &[] };
    pub const AGENTS: Self = Self { name: "agents", neighbours: &[Neighbour::Agents] };
    pub const STORM: Self = Self { name: "storm", neighbours: &[Neighbour::Storm] };
    pub const BURST: Self = Self { name: "burst", neighbours: &[Neighbour::Burst] };
    pub const IO: Self = Self { name: "io", neighbours: &[Neighbour::Io] };
    pub const ALL: Self = Self { name: "all", neighbours: &Neighbour::ALL };

    pub fn start(self) -> Vec<Running> {
        self.neighbours.iter().map(|neighbour| neighbour.start()).collect()
    }
}

/// Processes that do nothing until they are dropped.
pub struct Sleepers(Vec<Child>);

impl Sleepers {
    pub fn start(count: usize) -> Self {
        let mut sleepers = Self(Vec::new());
        // Not for ever, in case this process is killed.
        sleepers.0.extend((0..count).map(|_| Command::new("sleep").arg("300").spawn().unwrap()));
        sleepers
    }
}

impl Drop for Sleepers {
    fn drop(&mut self) {
        for sleeper in &mut self.0 {
            let _ = sleeper.kill();
            let _ = sleeper.wait();
        }
    }
}
