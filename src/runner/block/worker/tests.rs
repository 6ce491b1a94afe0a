//! The worker loop against a simulated device and clock, where every figure is known exactly.

use std::cell::Cell;
use std::sync::Arc;

use super::*;
use crate::engine::{Completion, Request};
use crate::plan::testing::{device, machine, schedule};
use crate::plan::{Bounds, DirectionRates, Op, ReadBack, Share, Speed};
use crate::plan::{Bytes, EngineKind, Matrix, Pattern, SizeOrShare, Think, WorkloadSpec};
use crate::runner::block::data::generation_map::{GenerationMap, Initial};
use crate::runner::block::offsets::{OffsetGenerator, ThreadIndex};
use crate::runner::block::pace::Pace;
use crate::runner::block::thread_plan::ThreadFile;

const US: u64 = 1000;
const MS: u64 = 1_000_000;

impl Clock for &Cell<u64> {
    fn now_ns(&self) -> u64 {
        self.get()
    }

    fn sleep(&self, duration: Duration) {
        self.set(self.get() + duration.as_nanos() as u64);
    }
}

/// Serves all requests at once. `serve` turns each one's number and length into time and result.
struct Device<'a, F> {
    clock: &'a Cell<u64>,
    serve: F,
    /// When each ends, its offset, and its completion.
    in_flight: Vec<(u64, u64, Completion)>,
    log: Vec<(u64, u32)>,
    overlaps: u32,
}

impl<F: FnMut(usize, u32) -> (u64, i32)> Engine for Device<'_, F> {
    unsafe fn queue(&mut self, request: Request) {
        let (offset, length, slot) = request.place();
        let (latency_ns, result) = (self.serve)(self.log.len(), length);
        self.overlaps += u32::from(self.in_flight.iter().any(|(_, other, _)| *other == offset));
        self.in_flight.push((self.clock.get() + latency_ns, offset, Completion { slot, result }));
        self.log.push((offset, length));
    }

    fn submit_and_wait(&mut self, wait: Wait) -> io::Result<()> {
        let first_ns = self.in_flight.iter().map(|(end_ns, ..)| *end_ns).min().unwrap();
        self.clock.set(match wait {
            Wait::No => self.clock.get(),
            Wait::AtMost(timeout) => first_ns.min(self.clock.get() + timeout.as_nanos() as u64),
            Wait::Forever => first_ns,
        });
        Ok(())
    }

    fn reap(&mut self) -> Option<Completion> {
        let done = self.in_flight.iter().position(|(end_ns, ..)| *end_ns <= self.clock.get())?;
        Some(self.in_flight.remove(done).2)
    }
}

/// A plan of 100 ms on 16 blocks of 4 KiB.
fn plan(op: Op, depth: u32, pattern: Pattern) -> ThreadPlan {
    let (block, size) = (Some(Bytes::kib(4)), Some(SizeOrShare::Bytes(Bytes::kib(64))));
    let base = WorkloadSpec {
        op,
        depth,
        pattern,
        block,
        size,
        engine: EngineKind::Null,
        ..WorkloadSpec::default()
    };
    let mut plan =
        Matrix { base, lists: Vec::new() }.plan(vec![device()], &machine(), schedule()).unwrap();
    let workload = plan.cases.remove(0).workloads.remove(0);
    let thread_index = ThreadIndex { thread: 0, threads: 1, is_exclusive: false, shared_key: 2 };
    ThreadPlan {
        offsets: OffsetGenerator::new(&workload, thread_index, 1),
        workload,
        files: vec![ThreadFile::default()],
        time: Some(Duration::from_millis(100)),
        pace: None,
        switching: None,
        key: 3,
        cpus: Vec::new(),
        scan: None,
        replay: None,
        named_files: None,
        events: None,
    }
}

fn of_requests(count: u64, plan: ThreadPlan) -> ThreadPlan {
    ThreadPlan { offsets: plan.offsets.limited(Some(Bytes::kib(4 * count))), ..plan }
}

fn paced(pace: Pace, plan: ThreadPlan) -> ThreadPlan {
    ThreadPlan { pace: Some(plan.time.map_or(pace, |time| pace.ending_after(time, 0.5))), ..plan }
}

fn run(
    plan: ThreadPlan,
    serve: impl FnMut(usize, u32) -> (u64, i32),
) -> (ThreadResult, Vec<(u64, u32)>, u32) {
    let (clock, control) = (Cell::new(77 * MS), TrialControl::default());
    let mut device =
        Device { clock: &clock, serve, in_flight: Vec::new(), log: Vec::new(), overlaps: 0 };
    let mut buffers = vec![0; 4096 * plan.workload.depth as usize];
    // SAFETY: there is a buffer for each slot.
    let result =
        unsafe { Worker::new(plan, buffers.as_mut_ptr(), &control, &clock) }.run(&mut device);
    assert!(device.in_flight.is_empty(), "the worker left requests in flight");
    (result, device.log, device.overlaps)
}

fn taking(latency_ns: u64) -> impl FnMut(usize, u32) -> (u64, i32) {
    move |_, length| (latency_ns, length as i32)
}

#[test]
fn a_device_of_known_latency_gives_exact_counts() {
    let (result, ..) = run(plan(Op::Read, 4, Pattern::Random), taking(250 * US));
    let read = result.counters.read.unwrap();
    assert_eq!((read.ios, read.bytes, result.counters.seconds), (1600, 1600 * 4096, 0.1));
    assert_eq!((read.latency.sum_ns, read.latency.max_ns), (1600 * 250 * US, 250 * US));
    assert_eq!(read.series.ios, [&[156][..], &[160; 9], &[4]].concat());
}

#[test]
fn flushes_come_every_so_many_writes_and_once_for_the_rest() {
    let mut plan = of_requests(22, plan(Op::Write, 8, Pattern::Sequential));
    plan.workload.flush = Flush::Every(5);
    let (result, ..) = run(plan, taking(MS));
    assert_eq!((result.counters.write.unwrap().ios, result.counters.flush.unwrap().ios), (22, 5));
    assert_eq!(result.counters.seconds, 0.005, "each flush waits for the writes before it");
}

#[test]
fn pacing_leaves_latency_alone_at_any_depth() {
    for depth in [1, 16] {
        let plan = paced(Pace::new(1000.0, 0, 1), plan(Op::Read, depth, Pattern::Random));
        let (result, ..) = run(plan, taking(300 * US));
        let read = result.counters.read.unwrap();
        assert_eq!((read.ios, read.latency.max_ns), (100, 300 * US));
        assert_eq!(result.counters.latency_from_due.unwrap().max_ns, 300 * US);
    }
}

/// The requests of all the threads, and the seconds of the last to end.
fn on_threads(threads: u64, job_of: impl Fn(u64) -> ThreadPlan) -> (u64, f64) {
    let results: Vec<_> = (0..threads).map(|thread| run(job_of(thread), taking(US))).collect();
    let ios = results.iter().map(|(_, log, _)| log.len() as u64).sum();
    (ios, results.iter().map(|(result, ..)| result.counters.seconds).fold(0.0, f64::max))
}

#[test]
fn a_pace_holds_to_the_nearest_request_and_ends_on_time_however_it_is_divided() {
    for (iops, ios) in [(0.1, 1), (12.5, 1), (47.7, 5), (700.0, 70), (813.0, 81), (5000.0, 500)] {
        for (threads, depth) in [(1, 1), (1, 16), (4, 1), (7, 4), (64, 1)] {
            let job_of = |thread| {
                paced(Pace::new(iops, thread, threads), plan(Op::Read, depth, Pattern::Random))
            };
            assert_eq!(on_threads(threads, job_of), (ios, 0.1), "{iops} on {threads} threads");
        }
    }
}

#[test]
fn a_paced_amount_takes_its_time_however_it_is_divided() {
    for threads in [1, 4, 64] {
        let job_of = |thread| {
            let own = 70 / threads + u64::from(thread < 70 % threads);
            let plan = ThreadPlan { time: None, ..plan(Op::Read, 1, Pattern::Random) };
            paced(Pace::new(100.0, thread, threads), of_requests(own, plan))
        };
        assert_eq!(on_threads(threads, job_of), (70, 0.7), "{threads} threads");
    }
}

#[test]
fn waking_late_at_the_end_does_not_lower_the_rate() {
    struct Late<'a>(&'a Cell<u64>);
    impl Clock for Late<'_> {
        fn now_ns(&self) -> u64 {
            self.0.get()
        }

        fn sleep(&self, duration: Duration) {
            self.0.sleep(duration + Duration::from_millis(7));
        }
    }
    let timed = || plan(Op::Read, 1, Pattern::Random);
    for plan in [timed(), of_requests(5, ThreadPlan { time: None, ..timed() })] {
        let (clock, control, mut buffer) = (&Cell::new(MS), TrialControl::default(), [0; 4096]);
        let mut device =
            Device { clock, serve: taking(US), in_flight: vec![], log: vec![], overlaps: 0 };
        let plan = paced(Pace::new(50.0, 0, 1), plan);
        // SAFETY: the one slot has a buffer.
        let worker = unsafe { Worker::new(plan, buffer.as_mut_ptr(), &control, Late(clock)) };
        let counters = worker.run(&mut device).counters;
        assert_eq!((counters.read.unwrap().ios, counters.seconds), (5, 0.1));
    }
}

#[test]
fn no_wait_outlasts_the_trials_time() {
    let think = Think { time: Duration::from_secs(10), after_ios: 1.try_into().unwrap() };
    for (pace, think, requests) in
        [(Some(0.1), None, 1), (None, Some(think), 9), (Some(0.1), Some(think), 9)]
    {
        let mut plan = of_requests(requests, plan(Op::Read, 1, Pattern::Random));
        (plan.pace, plan.workload.pacing.think) = (pace.map(|iops| Pace::new(iops, 0, 1)), think);
        assert_eq!(run(plan, taking(US)).0.counters.seconds, 0.1);
    }
}

#[test]
fn a_stall_shows_in_the_gap_and_in_the_latency_from_due_of_those_behind_it() {
    let plan = paced(Pace::new(1000.0, 0, 1), plan(Op::Read, 1, Pattern::Random));
    let (result, ..) =
        run(plan, |number, length| (if number == 20 { 40 * MS } else { US }, length as i32));
    let counters = result.counters;
    assert_eq!(counters.longest_gap_ns, 40 * MS);
    assert!(counters.read.unwrap().latency.quantile_ns(0.9).unwrap() < 1010.0);
    assert!((29e6..32e6).contains(&counters.latency_from_due.unwrap().quantile_ns(0.9).unwrap()));
}

#[test]
fn thinking_waits_for_the_queue_to_empty_and_stays_out_of_latency() {
    let mut plan = plan(Op::Read, 8, Pattern::Random);
    let think = Think { time: Duration::from_millis(9), after_ios: 3.try_into().unwrap() };
    plan.workload.pacing.think = Some(think);
    let counters = run(plan, taking(MS)).0.counters;
    let read = counters.read.unwrap();
    assert_eq!((read.ios, read.latency.max_ns, counters.seconds), (30, MS, 0.1));
}

#[test]
fn a_delay_comes_before_the_time_and_the_pace() {
    let mut plan = paced(Pace::new(1000.0, 0, 1), plan(Op::Read, 1, Pattern::Random));
    plan.workload.pacing.delay = Duration::from_millis(120);
    let counters = run(plan, taking(US)).0.counters;
    let read = counters.read.unwrap();
    assert_eq!((read.ios, counters.seconds, counters.delay_seconds), (100, 0.22, Some(0.12)));
    assert_eq!(read.series.ios[..13], [&[0; 12][..], &[11]].concat());
}

#[test]
fn a_full_queue_drains_to_its_low_mark() {
    let requests = |low| {
        let mut plan = plan(Op::Read, 2, Pattern::Random);
        plan.workload.queue.batching.low_watermark = low;
        run(plan, |number, length| (if number % 2 == 0 { MS } else { 9 * MS }, length as i32))
            .1
            .len()
    };
    // Each pair then takes as long as its slower half.
    assert_eq!(requests(Some(0)), 24);
    assert!(requests(None) >= 40);
}

/// 90% reads for 2 s, with at most so many reads and writes each second.
fn capped_mix(most: [f64; 2], latency_ns: u64) -> [u64; 2] {
    let mut plan =
        ThreadPlan { time: Some(Duration::from_secs(2)), ..plan(Op::Mixed, 1, Pattern::Random) };
    plan.workload.pacing.direction_rates =
        Some(DirectionRates { most: most.map(Speed::Iops).map(Some), read_share: Share(0.9) });
    let plan = paced(Pace::new(most[0] + most[1], 0, 1), plan);
    let counters = run(plan, taking(latency_ns)).0.counters;
    [counters.read, counters.write].map(|stream| stream.unwrap().ios)
}

#[test]
fn each_direction_of_a_mix_keeps_to_its_own_rate() {
    assert_eq!(capped_mix([200.0, 20.0], US), [400, 40]);
    assert_eq!(capped_mix([100.0, 100.0], US), [200, 200]);
    // A device that reaches neither rate gets the mix that was asked for.
    let [reads, writes] = capped_mix([5000.0, 5000.0], MS);
    assert!(reads + writes == 2000 && writes.abs_diff(200) < 40, "{reads} and {writes}");
}

#[test]
fn a_minimum_rate_is_judged_in_each_cycle_after_the_first_two_seconds() {
    let ends = |least_iops| {
        let mut plan =
            ThreadPlan { time: Some(Duration::from_secs(5)), ..plan(Op::Read, 1, Pattern::Random) };
        let min_rate = [Some(Speed::Iops(least_iops)), None, None];
        let cycle = Duration::from_millis(500);
        plan.workload.pacing.bounds = Some(Bounds { max_latency: [None; 3], min_rate, cycle });
        // 10 IOPS for a second, 100 for two, and then 50.
        let latency_ms = |number| match number {
            ..10 => 100,
            10..210 => 10,
            _ => 20,
        };
        let counters =
            run(plan, |number, length| (latency_ms(number) * MS, length as i32)).0.counters;
        (counters.seconds, counters.failure_number)
    };
    assert_eq!([50.0, 51.0, 101.0].map(ends), [(5.0, None), (3.5, Some(5)), (2.5, Some(5))]);
}

#[test]
fn reading_a_pass_back_has_its_own_time_and_leaves_the_pace_of_the_writes_alone() {
    let mut plan =
        of_requests(32, ThreadPlan { time: None, ..plan(Op::Write, 4, Pattern::Random) });
    plan.workload.contents.read_back =
        Some(ReadBack { most_writes: 16, batch: None, has_repeats: false });
    let (result, log, _) = run(paced(Pace::new(100.0, 0, 1), plan), taking(MS));
    assert!(log.chunks(32).all(|pass| pass[..16] == pass[16..]) && log.len() == 64, "{log:?}");
    assert_eq!((result.counters.read_back_seconds, result.counters.seconds), (Some(0.008), 0.328));
}

#[test]
fn rate_samples_keep_their_length_in_a_long_run() {
    let mut plan =
        ThreadPlan { time: Some(Duration::from_secs(600)), ..plan(Op::Read, 1, Pattern::Random) };
    plan.workload.monitoring.rate_windows = Some([1000, 500].map(Duration::from_millis));
    // 10 IOPS, but for 100 in the half second from 300 s on. Each ends just before a round time.
    let latency_ns = |number| match number {
        0 => 100 * MS - US,
        3000..3050 => 10 * MS,
        _ => 100 * MS,
    };
    let read = run(plan, |number, length| (latency_ns(number), length as i32)).0.counters.read;
    let [bytes, ios] = read.unwrap().rate_samples.unwrap();
    assert_eq!((bytes.count, bytes.min, bytes.max), (600, 10.0 * 4096.0, 55.0 * 4096.0));
    assert_eq!((ios.count, ios.min, ios.max), (1200, 10.0, 100.0));
    let expected = [10.0 + 90.0 / 1200.0, 90.0 * 90.0 * 1199.0 / 1200.0];
    assert!((ios.mean - expected[0]).abs() + (ios.squares - expected[1]).abs() < 1e-6, "{ios:?}");
}

#[test]
fn a_short_transfer_is_carried_on_and_counts_once() {
    let plan = of_requests(1, plan(Op::Read, 1, Pattern::Sequential));
    let (result, log, _) = run(plan, |_, length| (MS, length.min(1536) as i32));
    assert_eq!(log, [(0, 4096), (1536, 2560), (3072, 1024)]);
    let read = result.counters.read.unwrap();
    assert_eq!((read.ios, read.bytes, read.latency.max_ns), (1, 4096, 3 * MS));
}

#[test]
fn an_error_stops_new_requests_and_names_its_offset() {
    let serve = |number, length| if number == 5 { (US, -libc::EIO) } else { (MS, length as i32) };
    let (result, log, _) = run(plan(Op::Read, 4, Pattern::Sequential), serve);
    assert_eq!((log.len(), result.counters.read.unwrap().ios), (8, 7));
    assert_eq!(result.failure.unwrap().offset_bytes, Some(5 * 4096));
}

#[test]
fn verified_writes_never_overlap() {
    let overlaps = |generation_map| {
        let files = vec![ThreadFile { generation_map, ..ThreadFile::default() }];
        let plan = ThreadPlan { files, ..plan(Op::Write, 8, Pattern::Zipf { exponent: 1.2 }) };
        run(plan, |number, length| (100 * US * (1 + number as u64 % 7), length as i32)).2
    };
    assert!(overlaps(None) > 0);
    assert_eq!(
        overlaps(Some(Arc::new(GenerationMap::new("x", 1, 1, 0..65536, 4096, Initial::Unknown)))),
        0
    );
}

#[test]
fn writes_to_one_block_overlap_unless_they_are_serialized() {
    let [free, serialized] = [false, true].map(|serializes| {
        let mut plan = of_requests(200, plan(Op::Write, 8, Pattern::Zipf { exponent: 1.2 }));
        plan.workload.queue.serializes_overlap = serializes;
        let (_, log, overlaps) = run(plan, taking(100 * US));
        (log.len(), overlaps > 0)
    });
    assert_eq!((free, serialized), ((200, true), (200, false)));
}

#[test]
fn a_poisson_pace_has_exponential_gaps_around_the_same_mean() {
    let mut plan =
        of_requests(4001, ThreadPlan { time: None, ..plan(Op::Read, 1, Pattern::Random) });
    plan.workload.pacing.is_poisson = true;
    let (clock, control, mut buffer) = (&Cell::new(MS), TrialControl::default(), [0; 4096]);
    let mut times_ns = Vec::new();
    let serve = |_, length| {
        times_ns.push(clock.get());
        (1, length as i32)
    };
    let mut device = Device { clock, serve, in_flight: vec![], log: vec![], overlaps: 0 };
    let plan = paced(Pace::new(100.0, 0, 1), plan);
    // SAFETY: the one slot has a buffer.
    unsafe { Worker::new(plan, buffer.as_mut_ptr(), &control, clock) }.run(&mut device);
    for mean_gaps in [0.5, 1.0, 2.0] {
        let is_longer = |pair: &&[u64]| (pair[1] - pair[0]) as f64 > mean_gaps * 10e6;
        let share = times_ns.windows(2).filter(is_longer).count() as f64 / 4000.0;
        assert!((share - f64::exp(-mean_gaps)).abs() < 0.025, "{share} over {mean_gaps}");
    }
}

#[test]
fn one_small_fill_in_32_is_timed_and_stands_for_the_others() {
    /// A reading takes 20 ns. A timed fill makes three, and takes 300 ns before the third.
    struct Scripted {
        readings: Cell<u64>,
        now_ns: Cell<u64>,
        interrupted_reading: u64,
    }
    impl Clock for &Scripted {
        fn now_ns(&self) -> u64 {
            self.readings.set(self.readings.get() + 1);
            let fill_ns = match self.readings.get() {
                reading if reading == self.interrupted_reading => MS,
                reading if reading.is_multiple_of(3) => 300,
                _ => 0,
            };
            self.now_ns.set(self.now_ns.get() + 20 + fill_ns);
            self.now_ns.get()
        }

        fn sleep(&self, _: Duration) {}
    }
    let fill_3200 = |interrupted_reading| {
        let clock = &Scripted { readings: Cell::new(0), now_ns: Cell::new(0), interrupted_reading };
        let mut filler = BufferFiller::new(&plan(Op::Write, 1, Pattern::Sequential));
        for _ in 0..3200 {
            filler.fill_sampled(&mut [0; 512], MS, 0, &clock);
        }
        (clock.readings.get() / 3, filler.spent_ns)
    };
    // The first 32 are all timed, and the very first counts for at most 100 ns.
    assert_eq!(fill_3200(0), (32 + 99, 100 + 3199 * 300));
    // An interrupted sample counts for twice the last and 100 ns, in place of its millisecond.
    assert_eq!(fill_3200(3 * 50), (32 + 99, 100 + 3167 * 300 + 32 * 700));
}

#[test]
fn an_engine_that_fails_with_requests_in_flight_says_so() {
    struct Failing;
    impl Engine for Failing {
        unsafe fn queue(&mut self, _: Request) {}

        fn submit_and_wait(&mut self, _: Wait) -> io::Result<()> {
            Err(io::ErrorKind::WouldBlock.into())
        }

        fn reap(&mut self) -> Option<Completion> {
            None
        }
    }
    let (clock, control, mut buffers) = (Cell::new(0), TrialControl::default(), vec![0; 4 << 12]);
    let reads = || plan(Op::Read, 4, Pattern::Sequential);
    // SAFETY: the buffers hold four blocks, and outlive the worker.
    let worker = unsafe { Worker::new(reads(), buffers.as_mut_ptr(), &control, &clock) };
    assert!(worker.run(&mut Failing).left_in_flight);
    // A request that fails lets the others drain.
    let (result, ..) =
        run(reads(), |number, length| (MS, if number == 0 { -libc::EIO } else { length as i32 }));
    assert!(result.failure.is_some() && !result.left_in_flight);
    assert_eq!(result.counters.read.unwrap().ios, 3);
}
