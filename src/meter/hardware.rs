//! Cycles and instructions of the whole machine, where the hardware and our privileges allow.

use perf_event::events::{Event, Hardware};
use perf_event::{Builder, Counter, ReadFormat};

use super::source::{Source, before_and_after};

/// One counter on each CPU, or none at all: a sum over some CPUs would mislead.
struct MachineCounter(Vec<Counter>);

pub fn sources(cpus: &[usize]) -> [Box<dyn Source>; 2] {
    let [mut cycles, mut instructions] = [Hardware::CPU_CYCLES, Hardware::INSTRUCTIONS]
        .map(|event| MachineCounter::open(event, cpus));
    [
        before_and_after(
            move || cycles.read(),
            |before, after, cpu| cpu.cycles = after.checked_sub(before),
        ),
        before_and_after(
            move || instructions.read(),
            |before, after, cpu| cpu.instructions = after.checked_sub(before),
        ),
    ]
}

impl MachineCounter {
    fn open(event: impl Event, cpus: &[usize]) -> Self {
        let mut builder = Builder::new(event);
        // A pinned counter is never shared out in turns; if it loses its place, reading it fails.
        builder
            .any_pid()
            .include_kernel()
            .pinned(true)
            .enabled(true)
            .read_format(ReadFormat::empty());
        let counters = cpus.iter().map(|&cpu| builder.one_cpu(cpu).build().ok());
        Self(counters.collect::<Option<_>>().unwrap_or_default())
    }

    fn read(&mut self) -> Option<u64> {
        let mut counts = self.0.iter_mut().map(|counter| counter.read().ok()).peekable();
        counts.peek()?;
        counts.sum()
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use perf_event::events::Software;

    use super::*;

    /// Virtual machines rarely have hardware counters, so a software one of known rate stands in.
    #[test]
    #[ignore = "needs root"]
    fn a_counter_sums_over_every_cpu() {
        let cpus = crate::sys::cpu::allowed_cpus();
        let mut clock = MachineCounter::open(Software::CPU_CLOCK, &cpus);
        let (outer, before_ns, inner) = (Instant::now(), clock.read().unwrap(), Instant::now());
        std::thread::sleep(Duration::from_millis(100));
        let (least, after_ns, most) = (inner.elapsed(), clock.read().unwrap(), outer.elapsed());
        let each = Duration::from_nanos((after_ns - before_ns) / cpus.len() as u64);
        assert!(least.mul_f64(0.99) < each && each < most.mul_f64(1.01), "{each:?}");
    }
}
