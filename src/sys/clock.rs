//! The clock that times each I/O.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// A monotonic clock. Tests put in one that they move by hand.
pub trait Clock {
    fn now_ns(&self) -> u64;
    fn sleep(&self, duration: Duration);
}

/// The CPU's cycle counter where the kernel keeps its own time by it, else the system's clock.
#[derive(Clone, Copy)]
pub struct MachineClock {
    origin: Instant,
    cycles: Option<CycleScale>,
}

#[derive(Clone, Copy)]
struct CycleScale {
    origin: u64,
    /// This is in fixed point, with 32 bits after the point.
    ns_per_cycle: u64,
}

/// This time gives an error of 0.001%, as each end is known to some 50 ns.
const CALIBRATION: Duration = Duration::from_millis(5);

impl MachineClock {
    pub fn get() -> Self {
        static CLOCK: OnceLock<MachineClock> = OnceLock::new();
        *CLOCK.get_or_init(|| {
            let source = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
            let trusted = cfg!(target_arch = "x86_64")
                && super::sysfs::text(source).is_some_and(|source| source == "tsc");
            Self { origin: Instant::now(), cycles: trusted.then(calibrate) }
        })
    }
}

impl Clock for MachineClock {
    #[inline(always)]
    fn now_ns(&self) -> u64 {
        match self.cycles {
            Some(scale) => {
                let elapsed = cycles().wrapping_sub(scale.origin);
                ((u128::from(elapsed) * u128::from(scale.ns_per_cycle)) >> 32) as u64
            }
            None => self.origin.elapsed().as_nanos() as u64,
        }
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}

/// Returns the local time, as in `Wed Dec 30 05:13:53 2026`.
pub fn local_time_text() -> String {
    let mut text = [0u8; 64];
    // SAFETY: all zeros are a valid `tm`, and `strftime` keeps to the length that it is given.
    let length = unsafe {
        let (now, mut parts) = (libc::time(std::ptr::null_mut()), std::mem::zeroed());
        libc::localtime_r(&raw const now, &raw mut parts);
        libc::strftime(text.as_mut_ptr().cast(), text.len(), c"%c".as_ptr(), &raw const parts)
    };
    String::from_utf8_lossy(&text[..length]).into_owned()
}

#[inline(always)]
fn cycles() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    0
}

fn calibrate() -> CycleScale {
    let (first_time, origin) = paired_reading();
    std::thread::sleep(CALIBRATION);
    let (last_time, last) = paired_reading();
    let ns_per_cycle = ((last_time - first_time).as_nanos() << 32) / u128::from(last - origin);
    CycleScale { origin, ns_per_cycle: ns_per_cycle as u64 }
}

/// Both clocks at one moment: the tightest of several tries, since any one may be interrupted.
fn paired_reading() -> (Instant, u64) {
    let readings = (0..=16).map(|_| (cycles(), Instant::now(), cycles()));
    let tightest = readings.min_by_key(|(before, _, after)| after.wrapping_sub(*before));
    let (before, time, after) = tightest.expect("there are readings");
    (time, before.midpoint(after))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_time_with_the_system_clock() {
        let clock = MachineClock::get();
        let (outer, start_ns, inner) = (Instant::now(), clock.now_ns(), Instant::now());
        std::thread::sleep(Duration::from_millis(50));
        let (least, end_ns, most) = (inner.elapsed(), clock.now_ns(), outer.elapsed());
        let seconds = (end_ns - start_ns) as f64 / 1e9;
        assert!((least.as_secs_f64() * 0.999..most.as_secs_f64() * 1.001).contains(&seconds));
    }
}
