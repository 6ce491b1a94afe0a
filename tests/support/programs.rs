//! Small programs that each do one kind of I/O at a set pace, and then exit.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rustix::mm::{MapFlags, MsyncFlags, ProtFlags, mmap, msync};
use serde::{Deserialize, Serialize};

use super::MIB;
use super::subprocess::{self, Subprocess};

const PAGE_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Program {
    /// It appends 100 bytes and calls `fsync`, 20 times a second.
    Logger,
    /// It writes 40 MB/s of text, and never flushes.
    BulkWriter,
    /// It changes 200 pages a second through `mmap`, and flushes them twice a second.
    Mapper,
    /// It reads one page so many times a second.
    Reader(u32),
}

#[derive(Serialize, Deserialize)]
pub struct Role {
    program: Program,
    path: String,
    time: Duration,
}

impl Program {
    /// Dropping the process waits for it to finish.
    pub fn start(self, name: &str, path: &str, time: Duration) -> Subprocess {
        let role = Role { program: self, path: path.to_owned(), time };
        Subprocess::start(name, subprocess::Role::Program(role))
    }
}

impl Role {
    pub fn play(self) {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let create =
            || File::options().read(true).write(true).create_new(true).open(&self.path).unwrap();
        match self.program {
            Program::Logger => {
                let mut file = create();
                self.repeat(20, |_| {
                    file.write_all(&[b'x'; 100]).and_then(|()| file.sync_all()).unwrap()
                });
            }
            Program::BulkWriter => {
                let block = Vec::from_iter((0..250_000).map(|_| random.random_range(b'a'..=b'p')));
                let mut file = create();
                self.repeat(160, |_| file.write_all(&block).unwrap());
            }
            Program::Mapper => {
                let (file, bytes) = (create(), 4 * MIB as usize);
                file.set_len(bytes as u64).unwrap();
                let access = ProtFlags::READ | ProtFlags::WRITE;
                // SAFETY: the mapping is new, and lasts until the process exits.
                let start = unsafe {
                    mmap(std::ptr::null_mut(), bytes, access, MapFlags::SHARED, &file, 0)
                };
                let start = start.unwrap();
                self.repeat(200, |index| {
                    // SAFETY: the offset lies within the mapping.
                    unsafe { start.cast::<u8>().add(index * PAGE_BYTES % bytes).write_volatile(1) };
                    if index % 100 == 99 {
                        // SAFETY: this is the whole mapping.
                        unsafe { msync(start, bytes, MsyncFlags::SYNC) }.unwrap();
                    }
                });
            }
            Program::Reader(per_second) => {
                let file = File::open(&self.path).unwrap();
                self.repeat(per_second, |_| file.read_exact_at(&mut [0; PAGE_BYTES], 0).unwrap());
            }
        }
    }

    /// A step that is late is made up for, so that the amount of work is always the same.
    fn repeat(&self, per_second: u32, mut step: impl FnMut(usize)) {
        let (began, period) = (Instant::now(), Duration::from_secs(1) / per_second);
        for index in 0..self.time.div_duration_f64(period).round() as u32 {
            step(index as usize);
            std::thread::sleep((period * (index + 1)).saturating_sub(began.elapsed()));
        }
    }
}
