//! Other tasks on the machine, whose presence must not change the bill.

use std::process::{Child, Command};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::support::burn_cpu;

/// Runs `action` while a thread of this process steadily uses half a core.
pub fn beside_half_a_core<T>(action: impl FnOnce() -> T) -> T {
    // Unrelated to any kernel's tick.
    const PERIOD: Duration = Duration::from_micros(2_713);
    std::thread::scope(|scope| {
        let (_running, stopped) = mpsc::channel::<()>();
        scope.spawn(move || {
            let mut due = Instant::now();
            while stopped.recv_timeout(due.saturating_duration_since(Instant::now()))
                == Err(RecvTimeoutError::Timeout)
            {
                burn_cpu(PERIOD / 2);
                due += PERIOD;
            }
        });
        action()
    })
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
