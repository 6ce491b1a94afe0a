//! Trials on a simulated volume and clock, where the sustained rate is known exactly.

use super::*;
use crate::analysis::testing::{case, record};
use crate::record::{HostCounters, Layer, Series, Stream, WorkloadCounters};

const INTERVAL_SECONDS: f64 = 0.01;
const BACKGROUND_SECONDS: f64 = 0.035;
/// Between any two trials.
const GAP_SECONDS: f64 = 0.012;

struct Bucket {
    /// The time in which it earns what a request of such a case costs.
    cost_seconds: fn(&Case) -> f64,
    credit_seconds: f64,
    paid_until: f64,
}

struct Volume {
    record: Record,
    now: f64,
    buckets: Vec<Bucket>,
    /// The time of a request that no bucket holds up, by its case and by when it is made.
    service_seconds: fn(usize, f64) -> f64,
}

impl Trials for Volume {
    fn record(&mut self) -> &mut Record {
        &mut self.record
    }

    fn run(&mut self, spec: TrialSpec, role: Role, round: u32, is_at_once: bool) -> StudyResult {
        if role == Role::Measure && !is_at_once {
            self.measure_background(spec.case)?;
        }
        self.now += GAP_SECONDS;
        let (case, start_seconds) = (&mut self.record.cases[spec.case], self.now);
        let block_bytes = case.workloads[0].block_bytes;
        let mut series = Series { interval_seconds: INTERVAL_SECONDS, ..Series::default() };
        while self.now - start_seconds < spec.limit.time.unwrap().as_secs_f64() {
            let issued = self.now;
            self.now += (self.service_seconds)(spec.case, issued);
            for bucket in &mut self.buckets {
                let cost_seconds = (bucket.cost_seconds)(case);
                bucket.paid_until =
                    bucket.paid_until.max(issued - bucket.credit_seconds) + cost_seconds;
                self.now = self.now.max(bucket.paid_until);
            }
            let interval = ((self.now - start_seconds) / INTERVAL_SECONDS) as usize;
            series.bytes.resize(interval + 1, 0);
            series.bytes[interval] += block_bytes;
        }
        let (bytes, seconds) = (series.bytes.iter().sum(), self.now - start_seconds);
        let read = Some(Stream { series, ..Stream::default() });
        let counters = WorkloadCounters { read, transfer_seconds: seconds, ..Default::default() };
        let hosts = vec![HostCounters { workloads: vec![counters], ..HostCounters::default() }];
        let (ios, wall_seconds) = (bytes / block_bytes, seconds);
        let trial = Trial { start_seconds, wall_seconds, ios, bytes, hosts, ..Trial::default() };
        case.trials.push(Trial { role, round, ..trial });
        Ok(())
    }

    fn measure_background(&mut self, _: usize) -> StudyResult {
        self.now += BACKGROUND_SECONDS;
        Ok(())
    }

    fn rest(&mut self, time: Duration) {
        self.now += time.as_secs_f64();
    }

    fn now_seconds(&self) -> Result<f64> {
        Ok(self.now)
    }

    fn decide_on<T>(&self, ask: impl FnOnce(&Record) -> T) -> Result<T> {
        Ok(ask(&self.record))
    }
}

impl Volume {
    fn new(cases: &[(Op, u64)], service_seconds: fn(usize, f64) -> f64) -> Self {
        let cases = cases.iter().map(|(op, block_bytes)| {
            let mut case = case("bs", "any", Vec::new());
            (case.workloads[0].op, case.workloads[0].block_bytes) = (op.to_string(), *block_bytes);
            case
        });
        Self { record: record(cases.collect()), now: 0.0, buckets: Vec::new(), service_seconds }
    }

    fn capped(mut self, credit_seconds: f64, cost_seconds: fn(&Case) -> f64) -> Self {
        self.buckets.push(Bucket { cost_seconds, credit_seconds, paid_until: f64::MIN });
        self
    }

    /// Holds some cases, runs six rounds of 125 ms, and checks the IOPS of every trial that counts.
    #[track_caller]
    fn assert_measures(&mut self, held: &[usize], expected_iops: &[f64]) {
        let mut caps = Caps::default();
        for &case in held {
            self.rest(REST_BEFORE_HOLD);
            let time = hold_time(&self.record.cases[case]);
            caps.trial(self, spec(case, time), Role::Warmup, 0).unwrap();
        }
        for (round, case) in
            (1..=6).flat_map(|round| (0..expected_iops.len()).map(move |c| (round, c)))
        {
            caps.trial(self, spec(case, Duration::from_millis(125)), Role::Measure, round).unwrap();
        }
        for (index, (case, expected)) in self.record.cases.iter().zip(expected_iops).enumerate() {
            let mut trials = case.measured();
            assert_eq!(trials.len(), 6);
            trials.retain(|trial| !caps.is_inflated(&self.record, index, trial));
            let errors: Vec<_> = trials.iter().map(|trial| trial.iops() / expected - 1.0).collect();
            let are_right = errors.len() >= 3 && errors.iter().all(|error| error.abs() < 0.025);
            assert!(are_right, "case {index}: {errors:?}, {:?}", self.record.caps);
        }
    }
}

fn spec(case: usize, time: Duration) -> TrialSpec {
    TrialSpec {
        case,
        limit: Limit::of_time(time),
        iops: None,
        switching: None,
        is_sampled: false,
        runs: 1,
        role: Role::Measure,
    }
}

const SMALL_READS: (Op, u64) = (Op::Read, 4096);

#[test]
fn the_sustained_rate_is_measured_and_the_burst_is_given_apart() {
    for credit_seconds in [0.1, 1.0, 2.0] {
        let volume = Volume::new(&[SMALL_READS], |_, _| 1.0 / 8000.0);
        let mut volume = volume.capped(credit_seconds, |_| 1.0 / 3000.0);
        volume.assert_measures(&[0], &[3000.0]);
        let [cap] = &volume.record.caps[..] else { panic!("{:?}", volume.record.caps) };
        assert!(
            (cap.iops - 3000.0).abs() < 5.0 && (cap.burst_iops - 8000.0).abs() < 50.0,
            "{cap:?}"
        );
        // The burst spends 5,000 requests a second more than the bucket earns.
        assert!((cap.held_seconds - (2.4 - credit_seconds * 0.6)).abs() < 0.02, "{cap:?}");
    }
}

#[test]
fn a_virtual_disk_that_bursts_to_only_half_as_much_again_is_measured_at_its_cap() {
    let mut volume = Volume::new(&[SMALL_READS], |_, _| 1.0 / 4500.0).capped(2.0, |_| 1.0 / 3000.0);
    let disk = Layer { name: "vda".to_owned(), ..Layer::default() };
    volume.record.cases[0].workloads[0].target.stack = vec![disk];
    volume.assert_measures(&[0], &[3000.0]);
}

#[test]
fn a_delay_does_not_pass_for_an_empty_bucket() {
    let cap = Cap { bytes_per_second: 100e6, burst_bytes_per_second: 140e6, ..Cap::default() };
    let mut windows = [140e6, 80e6, 140e6, 100e6].into_iter().zip(1..);
    let run = |_| {
        let (rate, end) = windows.next().unwrap();
        let trial = Trial { wall_seconds: 1.0, bytes: rate as u64, ..Trial::default() };
        Ok::<_, ()>((trial, f64::from(end)))
    };
    assert_eq!(drain(&cap, run), Ok(Some(4.0)));
}

#[test]
fn large_requests_show_the_cap_of_a_slow_volume() {
    let mut volume = Volume::new(&[(Op::Read, 1 << 20)], |_, _| 0.025).capped(2.0, |_| 0.125);
    volume.assert_measures(&[0], &[8.0]);
    assert_eq!(volume.record.caps.len(), 1);
}

#[test]
fn a_cap_is_found_in_short_trials_alone() {
    let mut volume = Volume::new(&[SMALL_READS], |_, _| 0.0005).capped(0.1, |_| 1.0 / 200.0);
    volume.assert_measures(&[], &[200.0]);
}

#[test]
fn each_case_keeps_to_the_bucket_that_binds_it_and_a_slow_one_to_none() {
    // The third case is too slow to show its cap in any hold, and the fourth never reaches it.
    let cases =
        [SMALL_READS, (Op::Read, 1 << 20), (Op::Write, 2300), SMALL_READS, (Op::Read, 1 << 16)];
    let volume = Volume::new(&cases, |case, _| 1.0 / [8e3, 500.0, 3600.0, 1400.0, 4e3][case]);
    let volume = volume.capped(2.0, |_| 1.0 / 3000.0);
    let mut volume = volume.capped(2.0, |case| case.workloads[0].block_bytes as f64 / 100e6);
    let iops_of = |block_bytes: f64| 100e6 / block_bytes;
    volume
        .assert_measures(&[1, 0], &[3000.0, iops_of(1048576.0), 3000.0, 1400.0, iops_of(65536.0)]);
    assert_eq!(volume.record.caps.len(), 2);
}

#[test]
fn writes_may_have_a_bucket_of_their_own_or_none() {
    let reads_capped = || {
        let volume = Volume::new(&[SMALL_READS, (Op::Write, 4096)], |_, _| 1.0 / 12e3);
        volume.capped(1.0, |case| if op_of(case) == "read" { 1.0 / 3000.0 } else { 0.0 })
    };
    reads_capped().assert_measures(&[0], &[3000.0, 12e3]);
    let of_writes = |case: &Case| if op_of(case) == "write" { 1.0 / 4000.0 } else { 0.0 };
    reads_capped().capped(1.0, of_writes).assert_measures(&[0], &[3000.0, 4000.0]);
}

#[test]
fn a_full_cache_is_no_cap_and_an_even_device_costs_no_time() {
    let mut cliff = Volume::new(&[SMALL_READS], |_, now| if now < 1.0 { 1e-4 } else { 1e-3 });
    cliff.assert_measures(&[0], &[1000.0]);
    assert_eq!(cliff.record.caps, []);

    let mut even = Volume::new(&[SMALL_READS], |_, _| 1e-3);
    even.assert_measures(&[], &[1000.0]);
    assert!(even.now < 6.0 * (0.127 + BACKGROUND_SECONDS + GAP_SECONDS), "{}", even.now);
}

#[test]
fn a_case_that_slows_far_below_what_like_requests_held_shows_no_cap() {
    // The label stands for a limit that is not the volume's, such as that of first using memory.
    let mut volume = Volume::new(&[SMALL_READS, SMALL_READS], |_, _| 1e-4)
        .capped(0.1, |case| if case.label == "slows" { 1e-3 } else { 0.0 });
    volume.record.cases[1].label = "slows".to_owned();
    let mut caps = Caps::default();
    for case in [0, 1] {
        caps.trial(&mut volume, spec(case, HOLD_TIME), Role::Warmup, 0).unwrap();
    }
    assert!(burst(&volume.record.cases[1].trials[0]).is_some());
    assert_eq!(volume.record.caps, []);
}
