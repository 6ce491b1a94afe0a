//! What the tracers share: the kernel's tracepoints, and when to listen to them.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use perf_event::Builder;
use perf_event::events::Tracepoint;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rustix::fs::{Mode, OFlags, open, openat};
use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsmount, fsopen};

const SHORTEST_WINDOW: Duration = Duration::from_millis(1);
const SHORT_PAUSE: Duration = Duration::from_millis(5);
/// Windows shrink until the busiest CPU has about this many events in one.
const EVENTS_PER_WINDOW: f64 = 400.0;
/// The mean time between windows. Each CPU must be called twice for each, so more CPUs add to it.
const PAUSE: Duration = Duration::from_millis(60);
const PAUSE_PER_CPU: Duration = Duration::from_millis(2);

/// The `events` folder of tracefs.
pub struct Tracepoints(OwnedFd);

impl Tracepoints {
    /// Opens the mounted tracefs, or else a private instance that appears in no mount table.
    pub fn open() -> io::Result<Self> {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        Ok(Self(open("/sys/kernel/tracing/events", flags, Mode::empty()).or_else(|_| {
            let context = fsopen("tracefs", FsOpenFlags::FSOPEN_CLOEXEC)?;
            fsconfig_create(&context)?;
            let mount = fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::empty())?;
            openat(&mount, "events", flags, Mode::empty())
        })?))
    }

    pub fn id(&self, name: &str) -> io::Result<u64> {
        self.text(name, "id")?.trim().parse().map_err(io::Error::other)
    }

    fn text(&self, name: &str, file: &str) -> io::Result<String> {
        let flags = OFlags::RDONLY | OFlags::CLOEXEC;
        let mut text = String::new();
        File::from(openat(&self.0, format!("{name}/{file}"), flags, Mode::empty())?)
            .read_to_string(&mut text)?;
        Ok(text)
    }
}

/// Returns a builder that samples every event of a tracepoint on one CPU.
pub fn builder(id: u64, cpu: usize) -> Builder<'static> {
    let mut builder = Builder::new(Tracepoint::with_id(id));
    builder.any_pid().one_cpu(cpu).include_kernel().sample_period(1);
    builder
}

/// Tracing is on for short windows at irregular times, which keeps its cost small at any rate.
pub struct Windows {
    longest: Duration,
    length: Duration,
    mean_pause: Duration,
    jitter: Xoshiro256PlusPlus,
    opened: Option<Instant>,
    due: Instant,
}

impl Windows {
    pub fn new(longest: Duration, cpus: usize) -> Self {
        Self {
            longest,
            length: longest,
            mean_pause: PAUSE + PAUSE_PER_CPU * cpus as u32,
            jitter: Xoshiro256PlusPlus::seed_from_u64(longest.as_nanos() as u64),
            opened: None,
            due: Instant::now(),
        }
    }

    pub fn open_soon(&mut self) {
        self.due = Instant::now() + SHORT_PAUSE.mul_f64(self.jitter.random_range(0.5..1.5));
    }

    /// Returns the time until a window is to be opened or closed.
    pub fn time_left(&self) -> Duration {
        self.due.saturating_duration_since(Instant::now())
    }

    pub fn is_open(&self) -> bool {
        self.opened.is_some()
    }

    pub fn open(&mut self) {
        let now = Instant::now();
        (self.opened, self.due) = (Some(now), now + self.length);
    }

    /// Returns how long the window was open.
    pub fn close(&mut self) -> Duration {
        self.due = Instant::now() + self.mean_pause.mul_f64(self.jitter.random_range(0.5..1.5));
        self.opened.take().map_or(Duration::ZERO, |opened| opened.elapsed())
    }

    /// Sizes the next window by the events that each CPU had in the last.
    pub fn fit(&mut self, open_for: Duration, events: impl Iterator<Item = u64>) {
        let fitting = open_for.mul_f64(EVENTS_PER_WINDOW / events.fold(1, u64::max) as f64);
        self.length = fitting.clamp(SHORTEST_WINDOW, self.longest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_is_as_long_on_256_cpus_as_on_two() {
        for cpus in [2, 256] {
            let mut windows = Windows::new(Duration::from_millis(5), cpus);
            windows.fit(Duration::from_millis(4), std::iter::repeat_n(800, cpus));
            assert_eq!(windows.length, Duration::from_millis(2));
        }
    }
}
