//! Follows the events of a command's threads in the order of their times.

use std::collections::{BTreeMap, HashMap};

use crate::record::{CallCounters, CallKind, CallTrace};

#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub time_ns: u64,
    pub thread: u32,
    pub step: Step,
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Enter,
    /// The filter also lets through calls that are not traced, and those have no name.
    Exit {
        name: Option<&'static str>,
        result: i64,
    },
    Wait(Wait),
    Run,
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Storage,
    /// This includes waiting for a CPU.
    Other,
}

#[derive(Default)]
pub struct Timeline {
    threads: HashMap<u32, Thread>,
    running: u32,
    waiting_for_storage: u32,
    latest_ns: Option<u64>,
    /// The counters of each call by its name, and whether the call's result is in bytes.
    calls: BTreeMap<&'static str, (CallCounters, bool)>,
    trace: CallTrace,
}

struct Thread {
    /// This is `None` while the thread runs.
    wait: Option<Wait>,
    entered_ns: Option<u64>,
}

impl Timeline {
    pub fn add(&mut self, Event { time_ns, thread: id, step }: Event) {
        let passed_ns = time_ns.saturating_sub(self.latest_ns.unwrap_or(time_ns));
        self.latest_ns = self.latest_ns.max(Some(time_ns));
        match (self.running, self.waiting_for_storage) {
            (1.., _) => self.trace.on_cpu_ns += passed_ns,
            (0, 1..) => self.trace.storage_wait_ns += passed_ns,
            (0, 0) => self.trace.other_wait_ns += passed_ns,
        }

        let thread =
            self.threads.entry(id).or_insert(Thread { wait: Some(Wait::Other), entered_ns: None });
        let wait = match step {
            Step::Wait(wait) => Some(wait),
            Step::End => Some(Wait::Other),
            Step::Enter | Step::Exit { .. } | Step::Run => None,
        };
        let before = std::mem::replace(&mut thread.wait, wait);
        for (count, state) in
            [(&mut self.running, None), (&mut self.waiting_for_storage, Some(Wait::Storage))]
        {
            *count = *count + u32::from(wait == state) - u32::from(before == state);
        }
        match step {
            Step::Enter => thread.entered_ns = Some(time_ns),
            Step::Exit { name, result } => {
                let ns = thread
                    .entered_ns
                    .take()
                    .map_or(0, |entered_ns| time_ns.saturating_sub(entered_ns));
                if let Some(name) = name {
                    self.count(name, result, ns);
                }
            }
            Step::End => _ = self.threads.remove(&id),
            Step::Wait(_) | Step::Run => {}
        }
    }

    fn count(&mut self, name: &'static str, result: i64, ns: u64) {
        let (call, moves_data) = self.calls.entry(name).or_insert_with(|| {
            let moves_data = CallKind::of(name).is_some_and(CallKind::moves_data);
            (CallCounters { name: name.to_owned(), ..CallCounters::default() }, moves_data)
        });
        call.count += 1;
        call.ns += ns;
        if *moves_data && result > 0 {
            call.bytes += result as u64;
            *call.count_by_size.entry((result as u64).next_power_of_two()).or_default() += 1;
        }
    }

    pub fn finish(self) -> CallTrace {
        CallTrace { calls: self.calls.into_values().map(|(call, _)| call).collect(), ..self.trace }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_waiting_parent_adds_nothing_and_a_failed_call_moves_nothing() {
        let read = |result| Step::Exit { name: Some("read"), result };
        let mut timeline = Timeline::default();
        for (time_ns, thread, step) in [
            (100, 1, Step::Run),
            (110, 2, Step::Run),
            (115, 1, Step::Wait(Wait::Other)),
            (120, 2, Step::Enter),
            (130, 2, Step::Wait(Wait::Storage)),
            (180, 2, Step::Run),
            (190, 2, read(3000)),
            (191, 2, Step::Enter),
            (193, 2, read(-4)),
            (200, 2, Step::End),
            (207, 1, Step::Run),
            (210, 1, Step::End),
        ] {
            timeline.add(Event { time_ns, thread, step });
        }
        let trace = timeline.finish();
        assert_eq!([trace.on_cpu_ns, trace.storage_wait_ns, trace.other_wait_ns], [53, 50, 7]);
        let (name, count_by_size) = ("read".to_owned(), [(4096, 1)].into());
        assert_eq!(
            trace.calls,
            [CallCounters { name, count: 2, bytes: 3000, ns: 72, count_by_size }]
        );
    }
}
