//! Turns the signals that ask a program to end into a flag that the work polls.

use std::io;
use std::sync::Once;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering};

use rustix::time::{ClockId, clock_gettime};
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
use signal_hook::low_level;

const ENDING: [i32; 4] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT];

static RECEIVED: AtomicI32 = AtomicI32::new(0);
static FIRST_AT_SECONDS: AtomicU64 = AtomicU64::new(0);

/// `timeout` and `sudo` deliver one request as two signals, so only a later one means "now".
const GRACE_SECONDS: u64 = 2;

/// After this, the first signal asks for an orderly end, and insisting ends the process at once.
pub fn catch_ending() -> io::Result<()> {
    for signal in ENDING.into_iter().filter(|&signal| signal != SIGHUP || !is_ignored(signal)) {
        let on_signal = move || {
            ask_to_end(signal);
            if now_seconds() >= FIRST_AT_SECONDS.load(Ordering::Relaxed) + GRACE_SECONDS {
                low_level::exit(128 + signal);
            }
        };
        // SAFETY: the action uses only atomics, the clock and `_exit`, all safe inside a signal.
        unsafe { low_level::register(signal, on_signal) }?;
    }
    Ok(())
}

static RESUMPTIONS: AtomicU64 = AtomicU64::new(0);

/// Goes up whenever the process comes back from being stopped, as by Ctrl-Z and `fg`.
pub fn resumptions() -> u64 {
    static REGISTER: Once = Once::new();
    // SAFETY: the action uses only an atomic.
    REGISTER.call_once(|| _ = unsafe { low_level::register(SIGCONT, note_resumption) });
    RESUMPTIONS.load(Ordering::SeqCst)
}

pub fn note_resumption() {
    RESUMPTIONS.fetch_add(1, Ordering::SeqCst);
}

/// Makes passing `ulimit -f` an error instead of death.
pub fn survive_large_files() {
    if !is_ignored(SIGXFSZ) {
        // SAFETY: the action does nothing.
        let _ = unsafe { low_level::register(SIGXFSZ, || ()) };
    }
}

/// Acts as though `signal` had arrived, unless one has already.
pub fn ask_to_end(signal: i32) {
    if interrupted().is_none() {
        FIRST_AT_SECONDS.store(now_seconds(), Ordering::Relaxed);
        RECEIVED.store(signal, Ordering::SeqCst);
    }
}

fn now_seconds() -> u64 {
    clock_gettime(ClockId::Monotonic).tv_sec as u64
}

/// Puts the thread's signal mask back when it is dropped.
#[must_use]
pub struct SavedMask(libc::sigset_t);

/// Keeps the ending signals from this thread and those that it starts. A thread that is stuck in the
/// kernel can be chosen for a signal, and would never handle it.
pub fn leave_to_other_threads() -> SavedMask {
    SavedMask(mask_ending(libc::SIG_BLOCK))
}

pub(super) fn take_on_this_thread() -> SavedMask {
    SavedMask(mask_ending(libc::SIG_UNBLOCK))
}

impl Drop for SavedMask {
    fn drop(&mut self) {
        // SAFETY: the call reads one set.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, std::ptr::null_mut()) };
    }
}

/// Returns the mask as it was.
fn mask_ending(how: libc::c_int) -> libc::sigset_t {
    // SAFETY: all zeros are an empty set, and the calls touch only these two.
    unsafe {
        let [mut ending, mut before] = [std::mem::zeroed::<libc::sigset_t>(); 2];
        ENDING.into_iter().for_each(|signal| _ = libc::sigaddset(&raw mut ending, signal));
        libc::pthread_sigmask(how, &raw const ending, &raw mut before);
        before
    }
}

static RELAY_TO: AtomicI32 = AtomicI32::new(0);
/// The signal that is still to be passed on. It may come before the child's id is known.
static UNRELAYED: AtomicI32 = AtomicI32::new(0);

/// Passes signals on to the process named by [`relay_to`], instead of dying of them.
pub fn catch_for_relay() {
    extern "C" fn relay(signal: i32, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
        if signal != SIGUSR1 && signal != SIGUSR2 {
            RECEIVED.store(signal, Ordering::SeqCst);
        }
        // SAFETY: the kernel passes valid information.
        let is_key = unsafe { (*info).si_code } == libc::SI_KERNEL && signal != SIGHUP;
        // A key pressed at the terminal has reached the child already.
        if !is_key || RELAY_TO.load(Ordering::SeqCst) == 0 {
            UNRELAYED.store(signal, Ordering::SeqCst);
            pass_on();
        }
    }
    for signal in ENDING.into_iter().chain([SIGUSR1, SIGUSR2]) {
        // A signal that was ignored stays so, for the child inherits that.
        if !is_ignored(signal) {
            // SAFETY: the handler uses only atomics and `kill`.
            unsafe { handle(signal, relay) };
        }
    }
}

pub fn relay_to(child: Option<u32>) {
    RELAY_TO.store(child.map_or(0, |pid| pid as i32), Ordering::SeqCst);
    pass_on();
}

fn pass_on() {
    let child = RELAY_TO.load(Ordering::SeqCst);
    if child != 0 {
        // SAFETY: `kill` is safe inside a signal, and sends nothing for signal 0.
        unsafe { libc::kill(child, UNRELAYED.swap(0, Ordering::SeqCst)) };
    }
}

/// # Safety
/// `handler` must do only what is safe inside a signal.
pub(super) unsafe fn handle(
    signal: i32,
    handler: extern "C" fn(i32, *mut libc::siginfo_t, *mut libc::c_void),
) {
    // SAFETY: all zeros are a valid `sigaction`, and the caller vouches for the handler.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigaction(signal, &raw const action, std::ptr::null_mut());
    }
}

/// `nohup`, for instance, ignores a signal, and that choice must be respected.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Returns the signal that asked for an end, if any has.
#[inline]
pub fn interrupted() -> Option<i32> {
    Some(RECEIVED.load(Ordering::SeqCst)).filter(|&signal| signal != 0)
}
