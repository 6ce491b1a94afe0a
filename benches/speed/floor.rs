//! Bare loops that make iotoll's system calls and keep no statistics.

use std::fs::{File, OpenOptions};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::time::{Duration, Instant};

use io_uring::types::Fixed;
use io_uring::{IoUring, opcode};
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap_anonymous};

use crate::FILE_BYTES;

const BLOCK_BYTES: usize = 4096;
const DEPTH: usize = 32;
const TIME: Duration = Duration::from_secs(1);
const IOS_BETWEEN_CLOCK_READINGS: usize = 4096;

type Buffers = [[u8; BLOCK_BYTES]; DEPTH];

/// In normal pages, as iotoll's are. They last as long as the process.
fn buffers() -> &'static mut Buffers {
    let (protection, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE);
    // SAFETY: the mapping is new, zeroed and never unmapped.
    unsafe {
        let start = mmap_anonymous(std::ptr::null_mut(), size_of::<Buffers>(), protection, flags);
        let start = start.unwrap();
        let _ = madvise(start, size_of::<Buffers>(), Advice::LinuxNoHugepage);
        start.write_bytes(1, size_of::<Buffers>());
        &mut *start.cast()
    }
}

/// Xorshift, cut down to the file's blocks.
struct Offsets(u64);

impl Offsets {
    fn next(&mut self) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0 % (FILE_BYTES / BLOCK_BYTES as u64) * BLOCK_BYTES as u64
    }
}

fn prepared(path: &str) -> (File, &'static mut Buffers, Offsets) {
    std::fs::read(path).unwrap();
    let file =
        OpenOptions::new().read(true).write(true).custom_flags(libc::O_NOATIME).open(path).unwrap();
    rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::Random).unwrap();
    (file, buffers(), Offsets(0x9e37_79b9_7f4a_7c15))
}

/// `step` returns how many requests it completed.
fn iops(mut step: impl FnMut() -> usize) -> f64 {
    let (start, mut ios) = (Instant::now(), 0);
    while start.elapsed() < TIME {
        let until = ios + IOS_BETWEEN_CLOCK_READINGS;
        while ios < until {
            ios += step();
        }
    }
    ios as f64 / start.elapsed().as_secs_f64()
}

pub fn sync(path: &str) -> f64 {
    let (file, buffers, mut offsets) = prepared(path);
    iops(|| {
        assert_eq!(rustix::io::pread(&file, &mut buffers[0], offsets.next()), Ok(BLOCK_BYTES));
        1
    })
}

pub fn sync_writes(path: &str) -> f64 {
    let (file, buffers, mut offsets) = prepared(path);
    iops(|| {
        assert_eq!(rustix::io::pwrite(&file, &buffers[0], offsets.next()), Ok(BLOCK_BYTES));
        1
    })
}

pub fn uring(path: &str) -> f64 {
    let (file, buffers, mut offsets) = prepared(path);
    let mut builder = IoUring::builder();
    builder.setup_coop_taskrun().setup_single_issuer().setup_defer_taskrun().setup_no_sqarray();
    let mut ring: IoUring = builder.build(DEPTH as u32).unwrap();
    let (mut submitter, mut submissions, mut completions) = ring.split();
    let first = buffers.as_mut_ptr();
    let all = libc::iovec { iov_base: first.cast(), iov_len: size_of::<Buffers>() };
    // SAFETY: the buffers outlive the ring.
    unsafe { submitter.register_buffers(&[all]) }.unwrap();
    submitter.register_files(&[file.as_raw_fd()]).unwrap();
    submitter.register_ring_fd().unwrap();
    let iops = iops(|| {
        for slot in 0..DEPTH {
            let buffer = first.wrapping_add(slot).cast();
            let read = opcode::ReadFixed::new(Fixed(0), buffer, BLOCK_BYTES as u32, 0);
            // SAFETY: the buffer is registered, and its last read has completed.
            unsafe { submissions.push(&read.offset(offsets.next()).build()) }.unwrap();
        }
        submissions.sync();
        submitter.submit_and_wait(DEPTH).unwrap();
        submissions.sync();
        completions.sync();
        let whole = completions.by_ref().filter(|done| done.result() == BLOCK_BYTES as i32).count();
        completions.sync();
        assert_eq!(whole, DEPTH);
        DEPTH
    });
    submitter.unregister_ring_fd().unwrap();
    iops
}
