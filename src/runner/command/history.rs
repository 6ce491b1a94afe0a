//! What is known of a command from its earlier runs.

use crate::record::{Role, TaskIo, Trial};
use crate::target::UsedFiles;

/// Beside a longer run, the pauses and rests of a trial hardly matter.
const LONGEST_LIGHT_SECONDS: f64 = 0.25;
/// Loading a small program may read this much.
const MAX_LIGHT_READ_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct History {
    pub files: UsedFiles,
    /// The processes of the server that the user named, as they were at the start.
    pub server_pids: Vec<u32>,
    /// See [`crate::runner::LoadFactory::is_light`].
    pub is_light: bool,
    pub(super) warm_up_runs: u32,
    pub(super) timed_runs: u32,
}

impl History {
    pub fn has_run(&self) -> bool {
        self.warm_up_runs + self.timed_runs > 0
    }

    /// Returns what hyperfine calls the next run.
    pub fn iteration(&self, role: Role) -> String {
        match role {
            Role::Warmup => format!("warmup-{}", self.warm_up_runs),
            _ => self.timed_runs.to_string(),
        }
    }

    pub fn count_run(&mut self, role: Role) {
        *(if role == Role::Warmup { &mut self.warm_up_runs } else { &mut self.timed_runs }) += 1;
    }

    /// `untimed` is the I/O of the commands that ran before and after the trial.
    pub fn note_trial(&mut self, trial: &Trial, untimed: TaskIo) {
        let (cpu, runs) = (&trial.hosts[0].cpu, trial.run_count());
        let io = cpu.own.io.unwrap_or_default().plus(untimed);
        let is_brief_and_idle = trial.wall_seconds / f64::from(runs) < LONGEST_LIGHT_SECONDS
            && io.write_bytes + io.cancelled_write_bytes == 0
            && io.read_bytes / u64::from(runs) < MAX_LIGHT_READ_BYTES
            && cpu.kernel_busy_seconds.is_none()
            && cpu.server.is_none()
            && self.files.changed.is_empty();
        // Looking at the storage takes a while, and one look is enough.
        self.is_light =
            is_brief_and_idle && (self.is_light || !self.files.footprint().may_be_served());
    }
}
