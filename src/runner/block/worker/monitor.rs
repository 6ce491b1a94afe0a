//! Keeps what a workload's `Monitoring` asks for, and passes samples on to the listener.

use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use crate::plan::Monitoring;
use crate::runner::RequestKind;
use crate::runner::block::listener::{Event, Sample};
use crate::runner::block::queue_stats::QueueStats;

pub struct Monitor {
    pub asked: Monitoring,
    pub queue: Option<Arc<QueueStats>>,
    /// The kernel had taken each slot's request by this time, if latency is split.
    pub submitted_ns: Box<[u64]>,
    /// A worker waits while it is full, so that memory stays bounded and no sample is lost.
    events: Option<SyncSender<Event>>,
    pub start_ns: u64,
    /// The window ends at this time since the start.
    window_end_ns: u64,
    /// Reads, writes and trims each get a window with their first request.
    windows: [Option<Sample>; 3],
}

impl Monitor {
    pub fn new(
        asked: Monitoring,
        depth: u32,
        queue: Option<Arc<QueueStats>>,
        events: Option<SyncSender<Event>>,
    ) -> Option<Box<Self>> {
        let asked = Monitoring { rate_windows: None, ..asked };
        let asked = if events.is_some() {
            asked
        } else {
            Monitoring { sample_window: None, traces: false, ..asked }
        };
        let window_end_ns = asked.sample_window.map_or(0, |window| window.as_nanos() as u64);
        let submitted_ns = vec![0; depth as usize].into();
        let monitor = Self {
            asked,
            queue,
            submitted_ns,
            events,
            start_ns: 0,
            window_end_ns,
            windows: [None; 3],
        };
        (asked != Monitoring::default()).then(|| Box::new(monitor))
    }

    /// `event` gets the time since the start.
    #[inline]
    pub fn trace(&self, now_ns: u64, event: impl FnOnce(u64) -> Event) {
        if self.asked.traces {
            self.send(event(now_ns.saturating_sub(self.start_ns)));
        }
    }

    /// `submitted_ns` is `issued_ns` where latency is not split.
    #[inline]
    pub fn add_completed(
        &mut self,
        kind: RequestKind,
        (offset, bytes): (u64, u64),
        [issued_ns, submitted_ns, seen_ns]: [u64; 3],
    ) {
        let latencies_ns = [
            submitted_ns.saturating_sub(issued_ns),
            seen_ns.saturating_sub(submitted_ns),
            seen_ns.saturating_sub(issued_ns),
        ];
        if let Some(queue) = &self.queue {
            queue.add_split(kind, latencies_ns[0], latencies_ns[1]);
        }
        let Some(window) = self.asked.sample_window else { return };
        if window.is_zero() {
            let (end_ns, sums_ns, maxima_ns) =
                (seen_ns.saturating_sub(self.start_ns), latencies_ns, latencies_ns);
            return self.send(Event::Completed(
                kind,
                Sample { end_ns, is_partial: false, ios: 1, bytes, offset, sums_ns, maxima_ns },
            ));
        }
        self.close_windows(seen_ns);
        let sample = self.windows[kind as usize].get_or_insert_default();
        (sample.ios, sample.bytes, sample.offset) = (sample.ios + 1, sample.bytes + bytes, offset);
        for (index, latency_ns) in latencies_ns.into_iter().enumerate() {
            sample.sums_ns[index] += latency_ns;
            sample.maxima_ns[index] = sample.maxima_ns[index].max(latency_ns);
        }
    }

    pub fn finish(&mut self, now_ns: u64) {
        self.close_windows(now_ns);
        self.send_windows(now_ns.saturating_sub(self.start_ns), true);
    }

    /// A window in which nothing completed is sent too.
    #[inline]
    fn close_windows(&mut self, now_ns: u64) {
        let Some(window) = self.asked.sample_window.filter(|window| !window.is_zero()) else {
            return;
        };
        while now_ns.saturating_sub(self.start_ns) >= self.window_end_ns {
            self.send_windows(self.window_end_ns, false);
            self.window_end_ns += window.as_nanos() as u64;
        }
    }

    #[cold]
    fn send_windows(&mut self, end_ns: u64, is_partial: bool) {
        for index in 0..self.windows.len() {
            if let Some(sample) = self.windows[index].as_mut().map(std::mem::take) {
                self.send(Event::Completed(
                    RequestKind::ALL[index],
                    Sample { end_ns, is_partial, ..sample },
                ));
            }
        }
    }

    fn send(&self, event: Event) {
        // The listener goes away only when the trial is being ended.
        self.events.iter().for_each(|events| _ = events.send(event));
    }
}
