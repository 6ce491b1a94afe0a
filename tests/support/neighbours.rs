//! The other programs of a working server. None of their work is caused by the I/O under test.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::process::{Child, Command};
use std::time::{Duration, Instant, UNIX_EPOCH};

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rustix::event::{PollFd, PollFlags, poll};
use serde::{Deserialize, Serialize};

use super::block::LoopDevice;
use super::files::Dir;
use super::subprocess::{self, Subprocess};
use super::{MIB, burn_cpu};

const COMPILER_NAME: &str = "storm-cc";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Neighbour {
    /// 40 programs with periods from 10 ms to 15 s, each busy for 0.5% of the time: 0.2 cores.
    Agents,
    /// A build, whose children run one at a time for 1 to 30 ms each: about 0.6 cores.
    Storm,
    /// A program that takes a full core for 1.5 s, once every 3 to 6 s.
    Burst,
    /// About 2,000 direct 64k reads a second of a loop device of its own. It needs root.
    Io,
}

impl Neighbour {
    pub const ALL: [Self; 4] = [Self::Agents, Self::Storm, Self::Burst, Self::Io];

    pub fn start(self) -> Running {
        let start = |name: &str, role| Subprocess::start(name, subprocess::Role::Neighbour(role));
        let mut processes = match self {
            Self::Agents => (agent_periods().enumerate())
                .map(|(index, period)| start(&format!("agent-{index:02}"), Role::Agent { period }))
                .collect(),
            Self::Storm => vec![start("storm-make", Role::Make)],
            Self::Burst => vec![start("burst", Role::Burst)],
            Self::Io => vec![start("other-reader", Role::Reader)],
        };
        let device_name = (self == Self::Io).then(|| {
            let line = BufReader::new(processes[0].take_output()).lines().next();
            line.expect("the reader could not make its loop device").unwrap()
        });
        Running { neighbour: self, processes, device_name }
    }
}

/// A program that writes 40 MB/s of text to a file in `directory`, and never flushes it. It starts
/// over at `file_bytes`.
pub fn start_writer(directory: &str, file_bytes: u64) -> Subprocess {
    let role = Role::Writer { path: format!("{directory}/neighbour"), file_bytes };
    Subprocess::start("other-writer", subprocess::Role::Neighbour(role))
}

/// A shell that spins under a name of our choosing until it is dropped.
pub struct Spinner(Child, Dir);

impl Spinner {
    pub fn start(name: &str) -> Self {
        let dir = Dir::temporary();
        std::os::unix::fs::symlink("/bin/sh", dir.join(name)).unwrap();
        let mut pinned = Command::new("taskset");
        Self(
            pinned.args(["-c", "0", &dir.join(name), "-c", "while :; do :; done"]).spawn().unwrap(),
            dir,
        )
    }

    /// By the scheduler's own count.
    pub fn cpu_time(&self) -> Duration {
        let schedstat =
            std::fs::read_to_string(format!("/proc/{}/schedstat", self.0.id())).unwrap();
        Duration::from_nanos(schedstat.split(' ').next().unwrap().parse().unwrap())
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait(), &self.1);
    }
}

/// Evenly spaced on a logarithmic scale.
fn agent_periods() -> impl Iterator<Item = Duration> {
    const AGENTS: u32 = 40;
    let (shortest, longest) = (Duration::from_millis(10), Duration::from_secs(15));
    let ratio = longest.div_duration_f64(shortest);
    (0..AGENTS)
        .map(move |index| shortest.mul_f64(ratio.powf(f64::from(index) / f64::from(AGENTS - 1))))
}

/// A neighbour at work. It ends when this is dropped, or when this process dies.
pub struct Running {
    neighbour: Neighbour,
    processes: Vec<Subprocess>,
    device_name: Option<String>,
}

impl Running {
    /// Of its processes, the short-lived ones too.
    pub fn names(&self) -> Vec<String> {
        let children = (self.neighbour == Neighbour::Storm).then_some(COMPILER_NAME);
        self.processes.iter().map(Subprocess::name).chain(children).map(str::to_owned).collect()
    }

    /// The kernel's name for the device that [`Neighbour::Io`] reads: `loop3`.
    pub fn device_name(&self) -> Option<&str> {
        self.device_name.as_deref()
    }
}

#[derive(Serialize, Deserialize)]
pub enum Role {
    Agent { period: Duration },
    Make,
    Compiler { burn: Duration },
    Burst,
    Reader,
    Writer { path: String, file_bytes: u64 },
}

impl Role {
    pub fn play(self) {
        let seed = UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
        let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        match self {
            Self::Agent { period } => agent(period, random),
            Self::Make => make(random),
            Self::Compiler { burn } => burn_cpu(burn),
            Self::Burst => burst(random),
            Self::Reader => reader(random),
            Self::Writer { path, file_bytes } => writer(&path, file_bytes, random),
        }
    }
}

fn agent(period: Duration, random: &mut Xoshiro256PlusPlus) {
    const BUSY_SHARE: f64 = 0.005;
    let mut due = Instant::now() + period.mul_f64(random.random());
    while sleep_until(due) {
        burn_cpu(period.mul_f64(BUSY_SHARE));
        due += period;
    }
}

fn make(random: &mut Xoshiro256PlusPlus) {
    const CORES: f64 = 0.6;
    let mut due = Instant::now();
    while sleep_until(due) {
        let burn = random_time(0.001..0.030, random);
        due = Instant::now() + burn.div_f64(CORES);
        let compiler = subprocess::Role::Neighbour(Role::Compiler { burn });
        assert!(compiler.command(COMPILER_NAME).status().unwrap().success());
    }
}

fn burst(random: &mut Xoshiro256PlusPlus) {
    const LENGTH: Duration = Duration::from_millis(1500);
    let mut due = Instant::now() + random_time(0.0..3.0, random);
    while sleep_until(due) {
        // In pieces, so that it can be ended in the middle.
        while due.elapsed() < LENGTH && sleep_until(due) {
            burn_cpu(Duration::from_millis(5));
        }
        due += random_time(3.0..6.0, random);
    }
}

/// It makes the device itself, so that it can detach it even if the test is killed.
fn reader(random: &mut Xoshiro256PlusPlus) {
    const DEVICE_BYTES: u64 = 16 * MIB;
    const BLOCK_BYTES: u64 = 64 << 10;
    // Unrelated to any kernel's tick.
    const PERIOD: Duration = Duration::from_micros(503);
    #[repr(align(4096))]
    struct Block([u8; BLOCK_BYTES as usize]);

    let device = LoopDevice::settled(DEVICE_BYTES);
    let file = File::options().read(true).custom_flags(libc::O_DIRECT).open(device.path()).unwrap();
    let mut block = Block([0; BLOCK_BYTES as usize]);
    println!("{}", device.name());
    let mut due = Instant::now();
    while sleep_until(due) {
        let offset = random.random_range(0..DEVICE_BYTES / BLOCK_BYTES) * BLOCK_BYTES;
        file.read_exact_at(&mut block.0, offset).unwrap();
        due += PERIOD;
    }
}

fn writer(path: &str, file_bytes: u64, random: &mut Xoshiro256PlusPlus) {
    const BLOCK_BYTES: usize = 256 << 10;
    const PERIOD: Duration = Duration::from_nanos(BLOCK_BYTES as u64 * 25);
    let block: Vec<_> = (0..BLOCK_BYTES).map(|_| random.random_range(b'a'..=b'p')).collect();
    let (file, mut due) = (File::create(path).unwrap(), Instant::now());
    for offset in (0..file_bytes).step_by(BLOCK_BYTES).cycle() {
        if !sleep_until(due) {
            return;
        }
        file.write_all_at(&block, offset).unwrap();
        due += PERIOD;
    }
}

fn random_time(seconds: Range<f64>, random: &mut Xoshiro256PlusPlus) -> Duration {
    Duration::from_secs_f64(random.random_range(seconds))
}

/// Returns false as soon as standard input closes, which is the order to end.
fn sleep_until(due: Instant) -> bool {
    let timeout = due.saturating_duration_since(Instant::now()).try_into().unwrap();
    poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], Some(&timeout)) == Ok(0)
}
