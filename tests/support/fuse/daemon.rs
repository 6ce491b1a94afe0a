//! The test device as a process of its own, which spends a known CPU time on each request.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::thread;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use super::{Behaviour, FILE_NAME, FuseDevice};
use crate::support::files::Dir;
use crate::support::subprocess::{self, Subprocess};
use crate::support::{MIB, burn_cpu};

/// Serves a 64 MiB device. Names have at most 15 bytes.
pub struct BurningDaemon {
    // Dropped before the worker, whose input it holds open.
    process: Subprocess,
    worker: Option<Subprocess>,
    file: String,
    _point: Dir,
}

impl BurningDaemon {
    /// Spends `burn` of CPU on each request before it answers.
    pub fn start(name: &str, burn: Duration) -> Self {
        Self::serving(name, Burning::BeforeAnswer(burn))
    }

    /// Answers each request at once, and spends `burn` on another thread `delay` later.
    pub fn late(name: &str, burn: Duration, delay: Duration) -> Self {
        Self::serving(name, Burning::OnThread(DeferredWork { burn, delay }))
    }

    /// Answers each request at once, and tells a second process, which spends `burn` after `delay`.
    /// That worker is no child of the daemon and does not hold the FUSE connection.
    pub fn with_worker(name: &str, worker_name: &str, burn: Duration, delay: Duration) -> Self {
        let mut daemon = Self::serving(name, Burning::InWorker);
        let role = subprocess::Role::Fuse(Role::Worker(DeferredWork { burn, delay }));
        let messages = daemon.process.take_output().into();
        daemon.worker = Some(Subprocess::reading(messages, worker_name, role));
        daemon
    }

    fn serving(name: &str, burning: Burning) -> Self {
        let point = Dir::public();
        let file = point.join(FILE_NAME);
        let role = Role::Daemon { point: point.path().to_owned(), burning };
        let mut process = Subprocess::start(name, subprocess::Role::Fuse(role));
        process.wait_until("its device is mounted", || fs::exists(&file).unwrap_or(false));
        Self { process, worker: None, file, _point: point }
    }

    pub fn file(&self) -> &str {
        &self.file
    }

    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    pub fn worker_pid(&self) -> u32 {
        self.worker.as_ref().expect("this daemon has no worker").pid()
    }

    /// The requests of any kind so far: one thread takes each with one read of `/dev/fuse`.
    pub fn requests(&self) -> u64 {
        let reads = |thread: fs::DirEntry| {
            let text = fs::read_to_string(thread.path().join("io")).ok()?;
            text.lines().find_map(|line| line.strip_prefix("syscr: "))?.parse().ok()
        };
        let threads = fs::read_dir(format!("/proc/{}/task", self.pid())).unwrap();
        threads.flatten().filter_map(reads).max().unwrap()
    }
}

#[derive(Serialize, Deserialize)]
pub enum Role {
    Daemon { point: String, burning: Burning },
    Worker(DeferredWork),
}

#[derive(Serialize, Deserialize)]
pub enum Burning {
    BeforeAnswer(Duration),
    OnThread(DeferredWork),
    InWorker,
}

impl Role {
    pub fn play(self) {
        match self {
            Self::Daemon { point, burning } => {
                let _mounted = burning.device().serve(&point);
                let _ = io::copy(&mut io::stdin(), &mut io::sink());
            }
            Self::Worker(work) => work.follow(io::stdin()),
        }
    }
}

impl Burning {
    fn device(self) -> Behaviour {
        let device = FuseDevice::sized(64 * MIB);
        match self {
            Self::BeforeAnswer(burn) => device.burn(burn),
            Self::OnThread(work) => {
                let (reader, writer) = io::pipe().unwrap();
                thread::spawn(move || work.follow(reader));
                announcing(device, writer.into())
            }
            Self::InWorker => {
                announcing(device, io::stdout().as_fd().try_clone_to_owned().unwrap())
            }
        }
    }
}

/// Writes the time of each request down `pipe`. A full pipe holds the device up, which bounds the backlog.
fn announcing(device: Behaviour, pipe: OwnedFd) -> Behaviour {
    let pipe = File::from(pipe);
    device.on_request(move || (&pipe).write_all(&monotonic_ns().to_ne_bytes()).unwrap())
}

#[derive(Serialize, Deserialize)]
pub struct DeferredWork {
    burn: Duration,
    delay: Duration,
}

impl DeferredWork {
    /// Does the work for each request that is announced, until the pipe closes.
    fn follow(self, mut pipe: impl Read) {
        let mut request_ns = [0; 8];
        while pipe.read_exact(&mut request_ns).is_ok() {
            let age = Duration::from_nanos(monotonic_ns() - u64::from_ne_bytes(request_ns));
            thread::sleep(self.delay.saturating_sub(age));
            burn_cpu(self.burn);
        }
    }
}

/// Unlike an `Instant`, this can be sent to another process.
fn monotonic_ns() -> u64 {
    Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap().as_nanos() as u64
}
