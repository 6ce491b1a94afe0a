//! Loads the eBPF programs, and reads their tables. Nothing is pinned, so all of it ends with us.

use std::collections::HashMap;
use std::error::Error;
use std::os::fd::{AsFd, AsRawFd};
use std::path::Path;

use aya::maps::{self, Array, MapData, PerCpuArray, RingBuf};
use aya::programs::{Program, ProgramError};
use aya::{Btf, Ebpf, EbpfLoader, Endianness};

use super::call_programs::{self, CallPrograms, is_absent};
use super::layout::{Account, COUNTERS, Sum, SumKey, Sums};
use super::module_types;
use crate::meter::proc_stat;
use crate::record::{CallKind, total};
use crate::sys::sysfs;

static OBJECT: &[u8] = aya::include_bytes_aligned!("bpf/trace.o");

/// Without any of these, work would be put down to the wrong owner.
const ESSENTIAL: [&str; 8] = [
    "sched_switch",
    "sched_process_fork",
    "block_bio_queue",
    "irq_handler_entry",
    "irq_handler_exit",
    "softirq_entry",
    "softirq_exit",
    "workqueue_execute_start",
];
const ONLY_BY_FILE: [&str; 3] = ["sys_enter", "sys_exit", "iomap_dio_rw_begin"];
const ONLY_WITH_A_LOAD: [&str; 3] = ["sched_process_free", "sock_send_length", "sock_recv_length"];
/// The calls that change a file, beside those that read, write and flush it.
const MORE_CALLS_ON_FILES: [&str; 3] = ["fallocate", "ftruncate", "close"];
/// The words of the kernel's `struct cpu`, of which the first two are the interrupts' times.
const CPU_WORDS: usize = 6;

#[derive(Clone, Copy, Default)]
pub struct Settings {
    pub has_load: bool,
    pub follows_wake_ups: bool,
    pub is_by_file: bool,
    pub may_follow_calls: bool,
}

#[derive(Clone, Copy)]
pub enum Membership {
    Member = 1,
    /// The processes that it starts are members.
    Parent = 2,
}

pub struct Programs {
    pub object: Ebpf,
    /// These are absent without `--why`, or if the kernel refuses them.
    pub calls: Option<CallPrograms>,
    attached: Vec<String>,
    sums: maps::HashMap<MapData, [u32; 2], [u64; COUNTERS]>,
    /// The kernel's sums as they were last read.
    read_sums: HashMap<[u32; 2], [u64; COUNTERS]>,
    members: maps::HashMap<MapData, u32, u32>,
    refused_members: u64,
    cpus: PerCpuArray<MapData, [u64; CPU_WORDS]>,
    lost_events: Array<MapData, u64>,
    pub announcements: RingBuf<MapData>,
}

impl Programs {
    /// Attaches every program whose tracepoint this kernel has.
    pub fn attach(settings: Settings) -> Result<Self, Box<dyn Error>> {
        // A new loader reads the kernel's types as well, though it is then given these.
        let loader = std::thread::Builder::new().spawn(EbpfLoader::new)?;
        let types = Btf::parse(&module_types::kernel_with("xfs")?, Endianness::default())?;
        let words = [
            u32::from(settings.has_load),
            u32::from(settings.follows_wake_ups),
            u32::from(settings.is_by_file),
            u32::from(!proc_stat::times_interrupts(Path::new("/"))),
            first_argument_offset(),
            std::process::id(),
        ];
        let mut loader = loader.join().expect("reading types does not panic");
        for table in call_programs::LARGE_TABLES.into_iter().filter(|_| !settings.may_follow_calls)
        {
            loader.map_max_entries(table, 1);
        }
        let mut object = loader
            .btf(Some(&types))
            .verifier_log_level(aya::VerifierLogLevel::STATS)
            .override_global("settings", &words, true)
            .load(OBJECT)?;

        let mut attached = Vec::new();
        for (name, program) in object.programs_mut() {
            if (ONLY_BY_FILE.contains(&name) && !settings.is_by_file)
                || (ONLY_WITH_A_LOAD.contains(&name) && !settings.has_load)
                || name.starts_with(call_programs::PREFIX)
            {
                continue;
            }
            match attach(program, name, &types) {
                Ok(()) => attached.push(name.to_owned()),
                Err(error) if is_absent(&error) && !ESSENTIAL.contains(&name) => {}
                Err(error) => return Err(error.into()),
            }
        }

        let of_calls = settings.may_follow_calls.then(|| CallPrograms::load(&mut object, &types));
        let mut map = |name| object.take_map(name).ok_or("a table is missing");
        let mut calls = Array::<_, u32>::try_from(map("calls_on_files")?)?;
        for number in calls_on_files() {
            calls.set(number, 1, 0)?;
        }
        Ok(Self {
            sums: map("sums")?.try_into()?,
            members: map("members")?.try_into()?,
            cpus: map("cpus")?.try_into()?,
            lost_events: map("lost_events")?.try_into()?,
            announcements: map("announcements")?.try_into()?,
            read_sums: HashMap::new(),
            refused_members: 0,
            calls: of_calls.and_then(Result::ok),
            attached,
            object,
        })
    }

    pub fn has(&self, tracepoint: &str) -> bool {
        self.attached.iter().any(|name| name == tracepoint)
    }

    /// Returns what has been added since the last call. Only sums that have stood still are
    /// deleted, since a program may be adding to the others at this moment.
    pub fn take_sums(&mut self) -> Sums {
        let now: HashMap<_, _> = self.sums.iter().flatten().collect();
        let (before, mut added) = (std::mem::take(&mut self.read_sums), Sums::new());
        for (words, counters) in now {
            let earlier = before.get(&words).unwrap_or(&[0; COUNTERS]);
            if before.get(&words) == Some(&counters) && self.sums.remove(&words).is_ok() {
                continue;
            }
            let [owner, through] = words.map(Account::decode);
            let gains = std::array::from_fn(|at| counters[at].saturating_sub(earlier[at]) as f64);
            added.insert(SumKey { owner, through }, Sum(gains));
            self.read_sums.insert(words, counters);
        }
        added
    }

    pub fn set_membership(&mut self, pid: u32, membership: Membership) {
        self.refused_members += u64::from(self.members.insert(pid, membership as u32, 0).is_err());
    }

    pub fn clear_members(&mut self) {
        for pid in Vec::from_iter(self.members.keys().flatten()) {
            // The process may have exited meanwhile.
            _ = self.members.remove(&pid);
        }
    }

    /// Returns the time of all interrupts so far, and the part of it on idle CPUs.
    pub fn interrupts_ns(&self) -> [u64; 2] {
        let cpus = self.cpus.get(&0, 0);
        [0, 1].map(|word| total(cpus.iter().flat_map(|cpus| cpus.iter()).map(|cpu| cpu[word])))
    }

    /// Counts the events that found a table full.
    pub fn dropped_events(&self) -> u64 {
        self.lost_events.get(&0, 0).unwrap_or(0) + self.refused_members
    }

    /// Counts the events that the kernel skipped because their program was running already.
    pub fn skipped_events(&self) -> u64 {
        total(self.object.programs().filter_map(|(_, program)| {
            let descriptor = program.fd().ok()?.as_fd().as_raw_fd();
            let facts = sysfs::text(format!("/proc/self/fdinfo/{descriptor}"))?;
            sysfs::field(&facts, "recursion_misses")?.parse().ok()
        }))
    }
}

fn attach(program: &mut Program, name: &str, types: &Btf) -> Result<(), ProgramError> {
    match program {
        Program::BtfTracePoint(program) => {
            program.load(name, types)?;
            program.attach()?;
        }
        Program::RawTracePoint(program) => {
            program.load()?;
            program.attach(name)?;
        }
        _ => return Err(ProgramError::UnexpectedProgramType),
    }
    Ok(())
}

fn calls_on_files() -> impl Iterator<Item = u32> {
    let is_on_file = |name: &str| {
        let is_kind = |kind| CallKind::of(name) == Some(kind);
        [CallKind::Read, CallKind::Write].into_iter().any(is_kind)
            || ["fsync", "fdatasync", "sync_file_range"].contains(&name)
            || MORE_CALLS_ON_FILES.contains(&name)
    };
    syscalls::Sysno::iter().filter(move |call| is_on_file(call.name())).map(|call| call.id() as u32)
}

/// Returns the place of the first argument in the kernel's `struct pt_regs`.
fn first_argument_offset() -> u32 {
    match std::env::consts::ARCH {
        "x86_64" => 112,
        "riscv64" => 80,
        "powerpc64" => 24,
        "loongarch64" => 32,
        _ => 0,
    }
}
