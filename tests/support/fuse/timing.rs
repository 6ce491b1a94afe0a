//! When the test device answers. Times are deadlines, so that one late answer does not delay the next.

use std::collections::VecDeque;
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use super::{Behaviour, Op, Request};

/// How much idle time a set rate makes up for. Without any, the gap between an answer and the next
/// request would be lost, and a queue of depth one would never reach the rate.
const CATCH_UP: Duration = Duration::from_millis(5);

/// A token bucket that reads and writes share. It starts full.
pub struct Bucket {
    per_second: f64,
    of_bytes: bool,
    credit: Duration,
}

impl Behaviour {
    /// Reads and writes together move no faster than this.
    pub fn rate(self, bytes_per_second: f64) -> Self {
        self.capped_rate(bytes_per_second, CATCH_UP)
    }

    /// The same, but it saves up to `credit` of idle time for a burst, as a cloud's volume does.
    pub fn capped_rate(mut self, per_second: f64, credit: Duration) -> Self {
        self.buckets.push(Bucket { per_second, of_bytes: true, credit });
        self
    }

    pub fn capped_iops(mut self, per_second: f64, credit: Duration) -> Self {
        self.buckets.push(Bucket { per_second, of_bytes: false, credit });
        self
    }
}

/// All times count from the first request.
#[derive(Default)]
pub struct Schedule {
    unanswered: Vec<(Duration, Range<u64>)>,
    /// For each bucket: when it will have earned all that was taken from it.
    paid_seconds: Vec<f64>,
}

impl Schedule {
    pub fn in_flight(&mut self, now: Duration) -> Vec<Range<u64>> {
        self.unanswered.retain(|(due, _)| *due > now);
        self.unanswered.iter().map(|(_, range)| range.clone()).collect()
    }

    /// Accepts a request, and returns when its answer is due.
    pub fn admit(&mut self, behaviour: &Behaviour, request: &Request) -> Duration {
        // With n served at once, a place is free when all but n - 1 of those ahead have been answered.
        let blocker =
            behaviour.served_at_once.and_then(|places| self.unanswered.len().checked_sub(places));
        let start = blocker.map_or(request.elapsed, |index| self.unanswered[index].0);
        let mut due = start + (behaviour.service_time)(request);
        self.paid_seconds.resize(behaviour.buckets.len(), f64::MIN);
        if matches!(request.op, Op::Read | Op::Write) {
            for (bucket, paid) in behaviour.buckets.iter().zip(&mut self.paid_seconds) {
                let tokens = if bucket.of_bytes { request.length as f64 } else { 1.0 };
                let earliest = start.as_secs_f64() - bucket.credit.as_secs_f64();
                *paid = paid.max(earliest) + tokens / bucket.per_second;
                due = due.max(Duration::from_secs_f64(paid.max(0.0)));
            }
        }
        let place = self.unanswered.partition_point(|(earlier, _)| *earlier <= due);
        self.unanswered.insert(place, (due, request.range()));
        due
    }
}

type Answer = (Instant, Box<dyn FnOnce() + Send>);

/// A thread that sends each answer at its time. It sleeps in between, and ends when this is dropped.
pub struct Timer(Sender<Answer>);

impl Timer {
    pub fn start() -> Self {
        let (sender, receiver) = mpsc::channel::<Answer>();
        std::thread::spawn(move || {
            // By default the kernel may add 50 µs to every sleep.
            rustix::thread::set_current_timer_slack(NonZeroU64::new(1)).unwrap();
            let mut waiting = VecDeque::<Answer>::new();
            loop {
                let next =
                    waiting.front().map(|(due, _)| due.saturating_duration_since(Instant::now()));
                match receiver.recv_timeout(next.unwrap_or(Duration::MAX)) {
                    Ok(answer) => {
                        waiting.insert(waiting.partition_point(|(due, _)| *due <= answer.0), answer)
                    }
                    Err(RecvTimeoutError::Timeout) => waiting.pop_front().unwrap().1(),
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        });
        Self(sender)
    }

    pub fn at(&self, due: Instant, answer: impl FnOnce() + Send + 'static) {
        if due <= Instant::now() { answer() } else { self.0.send((due, Box::new(answer))).unwrap() }
    }
}
