//! Fails a workload whose requests take too long, or come too seldom.

use std::time::Duration;

use crate::failure::{Failure, Kind};
use crate::plan::{Bounds, Speed, format};
use crate::runner::RequestKind;

pub struct BoundsCheck {
    bounds: Bounds,
    /// Each kind of request has the time when its cycle began, and the requests or bytes since.
    cycles: [Option<(u64, u64)>; 3],
}

impl BoundsCheck {
    /// As in fio, no rate is judged until the workload has run for this long.
    const SETTLING_NS: u64 = 2_000_000_000;

    pub fn new(bounds: Bounds) -> Box<Self> {
        Box::new(Self { bounds, cycles: [None; 3] })
    }

    pub fn begin_cycles_anew(&mut self) {
        self.cycles = [None; 3];
    }

    /// Checks a request that completed `at_ns` after the workload's start.
    #[inline]
    pub fn check(
        &mut self,
        kind: RequestKind,
        bytes: u64,
        latency_ns: u64,
        at_ns: u64,
    ) -> Result<(), Box<Failure>> {
        let (index, latency) = (kind as usize, Duration::from_nanos(latency_ns));
        if let Some(most) = self.bounds.max_latency[index].filter(|most| latency > *most) {
            return Err(too_long(kind, latency, most));
        }
        let Some(least) = self.bounds.min_rate[index].filter(|_| at_ns >= Self::SETTLING_NS) else {
            return Ok(());
        };
        let Some((began_ns, done)) = &mut self.cycles[index] else {
            self.cycles[index] = Some((at_ns, 0));
            return Ok(());
        };
        let (amount, least_each_second) = match least {
            Speed::Iops(iops) => (1, iops),
            Speed::BytesPerSecond(rate) => (bytes, rate),
        };
        *done += amount;
        let spent = Duration::from_nanos(at_ns.saturating_sub(*began_ns));
        if spent >= self.bounds.cycle {
            let rate = *done as f64 / spent.as_secs_f64();
            self.cycles[index] = Some((at_ns, 0));
            if rate < least_each_second {
                return Err(too_slow(kind, rate, least));
            }
        }
        Ok(())
    }
}

#[cold]
fn too_long(kind: RequestKind, latency: Duration, most: Duration) -> Box<Failure> {
    let [latency, most] = [latency, most].map(|time| format::seconds(time.as_secs_f64()));
    missed(format!("a {} took {latency}, and max_latency is {most}", kind.verb()), libc::ETIMEDOUT)
}

#[cold]
fn too_slow(kind: RequestKind, rate: f64, least: Speed) -> Box<Failure> {
    let (rate, option, least) = match least {
        Speed::Iops(least) => (format!("{rate:.1} IOPS"), "rate_iops_min", format::exact(least)),
        Speed::BytesPerSecond(least) => (format::rate(rate), "rate_min", format::rate(least)),
    };
    missed(format!("{}s fell to {rate}, and {option} is {least}", kind.verb()), libc::EIO)
}

/// The numbers are those that fio reports.
fn missed(cause: String, error_number: i32) -> Box<Failure> {
    let failure = Failure::new(Kind::Io, cause, "ease that bound, or lighten the load");
    Box::new(Failure { error_number: Some(error_number), ..failure })
}
