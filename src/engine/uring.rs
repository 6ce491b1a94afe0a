//! io_uring, with registered buffers, files and ring, and the best flags that the kernel has.

use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use io_uring::types::{Fixed, SubmitArgs, Timespec};
use io_uring::{
    CompletionQueue, IoUring, SubmissionQueue, Submitter, cqueue, opcode, squeue, types,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::{Completion, DeviceStatus, Direction, Engine, EngineConfig, EngineUser, Request, Wait};
use crate::failure::describe;
use crate::plan::EngineKind;
use crate::target::Handle;

/// This is the kernel's own default. The polling thread ends with its ring, so it never outlives a
/// trial.
const SQPOLL_IDLE_MS: u32 = 1000;
/// Rings that were just closed count against `ulimit -l` for up to this long.
const RELEASE_TIME: Duration = Duration::from_secs(1);

pub trait CommandSet {
    type Submission: squeue::EntryMarker;
    type Completion: cqueue::EntryMarker;

    /// Returns all that submissions may name.
    fn files(&self) -> Vec<RawFd>;

    fn submission(&mut self, request: Request, registered: Registered) -> Self::Submission;

    fn completion(&mut self, entry: Self::Completion) -> Completion;

    fn device_status(&mut self) -> Option<DeviceStatus> {
        None
    }
}

/// The buffers are registered as number 0, and each file under its descriptor's number, so that a
/// request needs no look-up.
#[derive(Clone, Copy)]
pub struct Registered {
    pub buffers: bool,
    pub files: bool,
}

/// Ordinary reads and writes.
pub struct ReadWrite<'a>(pub &'a [Handle]);

type Ring<C> = IoUring<<C as CommandSet>::Submission, <C as CommandSet>::Completion>;

struct Uring<'ring, C: CommandSet> {
    /// The registered ring descriptor lives here, so every call must go through this one.
    submitter: Submitter<'ring>,
    submissions: SubmissionQueue<'ring, C::Submission>,
    completions: CompletionQueue<'ring, C::Completion>,
    command_set: C,
    polled_by_kernel: bool,
    max_reaped: usize,
    /// This counts the completions taken since the last `enter`. The rest stay on the ring.
    reaped: usize,
    /// Whether the kernel has been entered since then, only to submit.
    has_submitted: bool,
    registered: Registered,
    features: Vec<&'static str>,
}

pub fn run<C: CommandSet>(
    kind: EngineKind,
    config: &EngineConfig,
    command_set: C,
    user: impl EngineUser,
) -> io::Result<()> {
    let began = Instant::now();
    let (mut ring, features) = loop {
        match best_ring::<C>(kind, config.depth, config.ring.poller_cpu) {
            Err(error) if is_out_of_memory(&error) && began.elapsed() < RELEASE_TIME => {
                std::thread::sleep(RELEASE_TIME / 50);
            }
            ring => break ring?,
        }
    };
    user.run_with(&mut Uring::new(&mut ring, features, config, command_set))
}

/// Whether rings count against `ulimit -l`. They began to in Linux 6.14, and later stopped.
pub fn rings_lock_memory() -> bool {
    static ANSWER: LazyLock<bool> = LazyLock::new(|| {
        let limit = getrlimit(Resource::Memlock);
        let _ = setrlimit(Resource::Memlock, Rlimit { current: Some(0), ..limit });
        let ring = IoUring::new(1);
        let _ = setrlimit(Resource::Memlock, limit);
        ring.is_err_and(|error| is_out_of_memory(&error))
    });
    *ANSWER
}

fn is_out_of_memory(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::OutOfMemory
}

/// Tries the setup flags of Linux 6.6, 6.1, 6.0, 5.19 and before, and names those that worked.
fn best_ring<C: CommandSet>(
    kind: EngineKind,
    depth: usize,
    poller_cpu: Option<u32>,
) -> io::Result<(Ring<C>, Vec<&'static str>)> {
    let polled_by_kernel = kind == EngineKind::UringSqpoll;
    let mut features = if polled_by_kernel {
        vec!["single-issuer", "no-sqarray"]
    } else {
        vec!["coop-taskrun", "single-issuer", "defer-taskrun", "no-sqarray"]
    };
    // The polling thread may post completions before it gives their submission entries back.
    let entries = depth as u32 * if polled_by_kernel { 2 } else { 1 };
    loop {
        let mut builder = IoUring::builder();
        match kind {
            EngineKind::UringSqpoll => builder.setup_sqpoll(SQPOLL_IDLE_MS),
            EngineKind::UringIopoll => builder.setup_iopoll(),
            _ => &mut builder,
        };
        if let Some(cpu) = poller_cpu {
            builder.setup_sqpoll_cpu(cpu);
        }
        for &feature in &features {
            match feature {
                "coop-taskrun" => builder.setup_coop_taskrun().setup_taskrun_flag(),
                "single-issuer" => builder.setup_single_issuer(),
                "defer-taskrun" => builder.setup_defer_taskrun(),
                _ => builder.setup_no_sqarray(),
            };
        }
        match builder.build(entries) {
            Err(error)
                if error.raw_os_error() == Some(libc::EINVAL) && features.pop().is_some() => {}
            ring => return Ok((ring?, features)),
        }
    }
}

pub fn why_missing<C: CommandSet>(kind: EngineKind) -> Option<String> {
    let error = match best_ring::<C>(kind, 1, None) {
        Ok((ring, _)) if ring.params().is_feature_ext_arg() => return None,
        Ok(_) => {
            return Some("io_uring is too old here; iotoll needs that of Linux 5.11".to_owned());
        }
        Err(error) => error,
    };
    Some(match error.raw_os_error() {
        Some(libc::EPERM | libc::EACCES) => {
            "io_uring is forbidden, by the sysctl kernel.io_uring_disabled or by a container's \
             seccomp profile"
                .to_owned()
        }
        Some(libc::ENOMEM) => "a ring needs more locked memory than `ulimit -l` leaves".to_owned(),
        Some(libc::ENOSYS) => "this kernel or container has no io_uring".to_owned(),
        _ => format!("io_uring cannot be set up ({})", describe(&error)),
    })
}

impl<'ring, C: CommandSet> Uring<'ring, C> {
    /// A registration that the kernel refuses costs only speed, and is missing from `features`.
    fn new(
        ring: &'ring mut Ring<C>,
        mut features: Vec<&'static str>,
        config: &EngineConfig,
        command_set: C,
    ) -> Self {
        let polled_by_kernel = ring.params().is_setup_sqpoll();
        let (mut submitter, submissions, completions) = ring.split();

        let buffers =
            libc::iovec { iov_base: config.buffers.cast(), iov_len: config.buffers.len() };
        let fds = command_set.files();
        let highest = fds.iter().copied().max().unwrap_or(0);
        let mut table = vec![-1; highest as usize + 1];
        fds.iter().for_each(|&fd| table[fd as usize] = fd);

        let registered = Registered {
            buffers: !config.ring.unregistered_buffers
                // SAFETY: the config's buffers outlive the engine, which unregisters them on drop.
                && unsafe { submitter.register_buffers(&[buffers]) }.is_ok(),
            files: !config.ring.unregistered_files && submitter.register_files(&table).is_ok(),
        };
        features.extend(registered.buffers.then_some("registered-buffers"));
        features.extend(registered.files.then_some("registered-files"));
        features.extend(submitter.register_ring_fd().is_ok().then_some("registered-ring"));
        Self {
            submitter,
            submissions,
            completions,
            command_set,
            polled_by_kernel,
            max_reaped: config.max_reaped,
            reaped: 0,
            has_submitted: false,
            registered,
            features,
        }
    }

    #[inline(always)]
    fn enter(&mut self, at_least: usize, mut wait: Wait) -> io::Result<()> {
        self.reaped = 0;
        self.submissions.sync();
        self.completions.sync();
        let has_submitted = std::mem::take(&mut self.has_submitted);
        if (self.polled_by_kernel || has_submitted) && self.completions.len() >= at_least {
            wait = Wait::No;
        }
        if has_submitted && wait == Wait::No && self.submissions.is_empty() {
            return Ok(());
        }
        let entered = match wait {
            Wait::No => self.submitter.submit(),
            Wait::Forever => self.submitter.submit_and_wait(at_least),
            Wait::AtMost(timeout) => {
                let timeout = Timespec::from(timeout);
                self.submitter.submit_with_args(at_least, &SubmitArgs::new().timespec(&timeout))
            }
        };
        self.submissions.sync();
        self.completions.sync();
        match entered {
            Err(error) if !matches!(error.raw_os_error(), Some(libc::EINTR | libc::ETIME)) => {
                Err(error)
            }
            _ => Ok(()),
        }
    }
}

impl CommandSet for ReadWrite<'_> {
    type Submission = squeue::Entry;
    type Completion = cqueue::Entry;

    fn files(&self) -> Vec<RawFd> {
        self.0.iter().map(|file| file.fd().as_raw_fd()).collect()
    }

    #[inline(always)]
    fn submission(&mut self, request: Request, registered: Registered) -> squeue::Entry {
        let Request { fd, offset, length, buffer, flags, slot, priority, is_async, .. } = request;
        macro_rules! entry {
            ($opcode:ident $(, $buffer_index:literal)?) => {
                if registered.files {
                    opcode::$opcode::new(Fixed(fd as u32), buffer, length $(, $buffer_index)?)
                } else {
                    opcode::$opcode::new(types::Fd(fd), buffer, length $(, $buffer_index)?)
                }
                .offset(offset)
                .rw_flags(flags as _)
                .ioprio(priority)
                .build()
            };
        }
        let entry = match (request.direction(), registered.buffers) {
            (Direction::Read, true) => entry!(ReadFixed, 0),
            (Direction::Write, true) => entry!(WriteFixed, 0),
            (Direction::Read, false) => entry!(Read),
            (Direction::Write, false) => entry!(Write),
        };
        let entry = if is_async { entry.flags(squeue::Flags::ASYNC) } else { entry };
        entry.user_data(slot.into())
    }

    #[inline(always)]
    fn completion(&mut self, entry: cqueue::Entry) -> Completion {
        Completion { slot: entry.user_data() as u32, result: entry.result() }
    }
}

impl<C: CommandSet> Engine for Uring<'_, C> {
    #[inline(always)]
    unsafe fn queue(&mut self, request: Request) {
        let entry = self.command_set.submission(request, self.registered);
        // SAFETY: the caller vouches for the buffer.
        while unsafe { self.submissions.push(&entry) }.is_err() {
            // Only a polling thread that has yet to publish its progress can leave the ring full.
            self.submissions.sync();
        }
    }

    fn submit(&mut self) -> io::Result<()> {
        self.enter(0, Wait::No).inspect(|()| self.has_submitted = true)
    }

    #[inline(always)]
    fn submit_and_wait(&mut self, wait: Wait) -> io::Result<()> {
        self.enter(1, wait)
    }

    fn submit_and_wait_for(&mut self, count: u32) -> io::Result<()> {
        self.enter(count as usize, Wait::Forever)
    }

    #[inline(always)]
    fn reap(&mut self) -> Option<Completion> {
        if self.reaped == self.max_reaped {
            return None;
        }
        self.reaped += 1;
        let entry = self.completions.next()?;
        Some(self.command_set.completion(entry))
    }

    fn device_status(&mut self) -> Option<DeviceStatus> {
        self.command_set.device_status()
    }

    fn features(&self) -> Vec<&'static str> {
        self.features.clone()
    }
}

/// Closing a ring releases these only some time later: the next trial would find the allowance of
/// locked memory still taken, and the file still open.
impl<C: CommandSet> Drop for Uring<'_, C> {
    fn drop(&mut self) {
        // Only after an error is anything in flight. This waits for what it cannot cancel.
        let _ = self.submitter.register_sync_cancel(None, types::CancelBuilder::any());
        let _ = self.submitter.unregister_buffers();
        let _ = self.submitter.unregister_files();
        let _ = self.submitter.unregister_ring_fd();
    }
}
