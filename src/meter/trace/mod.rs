//! Follows deferred and shared work back to its owner, with eBPF. It needs root.
//!
//! The programs in `bpf/` keep sums in the kernel. Each period, `programs` takes them, `sharing`
//! divides what had several causes by the `claims` on it, and `load` or `machine` adds up the result.

mod call_programs;
mod calls;
mod cgroups;
mod claims;
mod devices;
mod layout;
mod load;
mod machine;
mod module_types;
mod names;
mod paths;
mod programs;
mod sharing;
mod wait_rules;
mod weights;

use std::collections::HashSet;
use std::mem::{replace, take};
use std::time::{Duration, Instant};

use calls::CallSums;
use devices::Devices;
use layout::Account;
use load::LoadSums;
use machine::MachineSums;
use names::Names;
use programs::{Membership, Programs, Settings};
use sharing::Sharing;

use super::source::{Measured, Source};
use super::symbols::Symbols;
use super::{Load, Processes};
use crate::record::{CallTrace, Grouping, InterruptTime};

/// The kernel's table of sums has room for what 10,000 new processes a second do in this time.
const PERIOD: Duration = Duration::from_millis(500);

/// What the trace is asked about.
pub enum Subject {
    /// The commands that iotoll starts.
    Commands,
    /// iotoll's own workloads.
    Workloads,
    /// A program that is running already.
    Attached,
    /// Every owner of I/O on the devices with these names, or on all if there are none.
    Machine(Grouping, Vec<String>),
}

pub struct Tracer {
    programs: Programs,
    names: Names,
    devices: Devices,
    sharing: Sharing,
    period_began: Instant,
    /// These are the sums of the present load, unless it is a rest.
    load: Option<LoadSums>,
    machine: Option<MachineSums>,
    calls: Option<CallSums>,
    /// The processes of an attached program that the kernel has been told of.
    attached_pids: HashSet<u32>,
    /// The counts of the kernel when the present reading began.
    interrupts_ns: [u64; 2],
    dropped_events: u64,
    skipped_events: u64,
}

impl Tracer {
    pub fn attach(
        subject: Subject,
        may_follow_calls: bool,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        let programs = Programs::attach(Settings {
            has_load: !matches!(subject, Subject::Machine(..)),
            // A running server wakes its clients, so only a command's wake-ups show who works for it.
            follows_wake_ups: matches!(subject, Subject::Commands),
            may_follow_calls,
            is_by_file: matches!(subject, Subject::Machine(Grouping::File, _)),
        })?;
        let (machine, named) = match subject {
            Subject::Machine(grouping, named) => (Some(MachineSums::new(grouping)), named),
            _ => (None, Vec::new()),
        };
        Ok(Self {
            programs,
            names: Names::default(),
            devices: Devices { named, ..Devices::default() },
            sharing: Sharing::default(),
            period_began: Instant::now(),
            load: None,
            machine,
            calls: None,
            attached_pids: HashSet::new(),
            interrupts_ns: [0; 2],
            dropped_events: 0,
            skipped_events: 0,
        })
    }

    /// Times the calls and waits of the next load, if it can. An attached program's stay timed.
    pub fn follow_calls(&mut self, symbols: &Symbols) {
        let Programs { calls: Some(calls), object, .. } = &mut self.programs else { return };
        if !calls.is_attached() {
            // A trial without calls says so.
            _ = calls.attach(object, symbols);
        }
    }

    /// Says which processes the next load is made of. The time of `counted_apart` is left out.
    pub fn expect(&mut self, processes: Processes, counted_apart: Vec<u32>) {
        match processes {
            Processes::ThisOne => self.begin_with(Membership::Member, Vec::new()),
            Processes::Started(pids) => self.begin_with(Membership::Parent, pids),
            Processes::Attached(pids) => self.add_attached(pids),
        }
        self.load = Some(LoadSums::new(counted_apart));
    }

    /// Begins a load that has nothing to do with the last. `own` is the part of iotoll's process in it.
    fn begin_with(&mut self, own: Membership, pids: Vec<u32>) {
        self.read_period();
        self.sharing.forget(Account::Load);
        self.programs.set_membership(std::process::id(), own);
        pids.into_iter().for_each(|pid| self.programs.set_membership(pid, Membership::Member));
    }

    /// The kernel finds new children itself, but not the processes that join a cgroup.
    fn add_attached(&mut self, pids: Vec<u32>) {
        let known = replace(&mut self.attached_pids, HashSet::from_iter(pids));
        for &pid in self.attached_pids.difference(&known) {
            self.programs.set_membership(pid, Membership::Member);
        }
    }

    fn read_names(&mut self) {
        while let Some(bytes) = self.programs.announcements.next() {
            let account = self.names.add(&bytes);
            let process = account.filter(|account| matches!(account, Account::Process(_)));
            if let Some((machine, process)) =
                self.machine.as_mut().zip(process.and_then(|one| self.names.get(one)))
            {
                machine.note(process);
            }
        }
    }

    fn read_period(&mut self) {
        let sums = self.programs.take_sums();
        let length = replace(&mut self.period_began, Instant::now()).elapsed();
        self.read_names();
        let used = sums.keys().filter_map(|key| match key.through {
            Account::Device(number) => Some(number),
            _ => None,
        });
        HashSet::<_>::from_iter(used).into_iter().for_each(|number| self.devices.look_up(number));
        let sums = self.sharing.divide(sums, length, &self.devices);
        let programs = self.programs.calls.as_mut().filter(|programs| programs.is_attached());
        if let Some((calls, programs)) = self.calls.as_mut().zip(programs) {
            let period = (programs.take_gains(), programs.clocks_ns());
            calls.add(period, &sums, &self.names, &self.devices);
        }
        self.load.iter_mut().for_each(|load| load.add(&sums, &self.names, &self.devices));
        self.machine
            .iter_mut()
            .for_each(|machine| machine.add(&sums, &mut self.names, &self.devices));
    }
}

impl Source for Tracer {
    fn start(&mut self) {
        // The devices' counters start now too.
        if let Some(mut machine) = self.machine.take() {
            self.read_period();
            self.names.all().for_each(|process| machine.note(process));
            self.machine = Some(machine);
        }
        self.interrupts_ns = self.programs.interrupts_ns();
        let programs = self.programs.calls.as_ref().filter(|programs| programs.is_attached());
        self.calls = programs.map(|programs| CallSums::new(programs.clocks_ns()));
    }

    fn resume(&mut self) {}

    fn poll(&mut self, load: &dyn Load) -> Option<Duration> {
        if !self.attached_pids.is_empty() {
            self.add_attached(load.processes().pids());
        }
        self.read_names();
        if self.period_began.elapsed() >= PERIOD {
            self.read_period();
        }
        None
    }

    /// iotoll flushes what a command has left, and does so on its behalf.
    fn stop(&mut self, _: Duration) {
        if self.load.is_some() && self.attached_pids.is_empty() {
            self.read_period();
            self.programs.calls.iter_mut().for_each(|calls| calls.detach());
            self.load.iter_mut().for_each(|load| load.is_settling = true);
            self.programs.set_membership(std::process::id(), Membership::Member);
        }
    }

    fn settled(&mut self) {
        if self.load.as_ref().is_some_and(|load| load.is_settling) {
            self.programs.clear_members();
        }
    }

    fn finish(&mut self, Measured { host, .. }: &mut Measured) {
        self.read_period();
        let [total_ns, outside_tasks_ns] = self.programs.interrupts_ns();
        let [earlier_total_ns, earlier_outside_ns] =
            replace(&mut self.interrupts_ns, [total_ns, outside_tasks_ns]);
        host.cpu.interrupts.get_or_insert(InterruptTime {
            source: "tracepoints".to_owned(),
            total_ns: total_ns.saturating_sub(earlier_total_ns),
            outside_tasks_ns: outside_tasks_ns.saturating_sub(earlier_outside_ns),
        });
        let dropped = self.programs.dropped_events();
        let dropped = dropped - replace(&mut self.dropped_events, dropped);
        host.calls =
            self.calls.as_mut().map(|calls| CallTrace { lost_events: dropped, ..calls.take() });
        // With a table full, some of the load's work may have gone unseen.
        host.cpu.caused =
            take(&mut self.load).filter(|_| dropped == 0).map(|load| load.finish(&self.programs));
        if let Some(machine) = &mut self.machine {
            let skipped = self.programs.skipped_events();
            let mut owners = machine.finish(&host.devices, &self.devices);
            owners.lost_events =
                dropped + skipped.saturating_sub(replace(&mut self.skipped_events, skipped));
            host.owners = Some(owners);
        }
    }
}
