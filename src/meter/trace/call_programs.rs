//! The programs that time a load's system calls and waits. They cost every call on the machine a
//! little, so they are attached only during the trials that `--why` samples.

use std::any::Any;
use std::collections::HashMap;
use std::error::Error;
use std::io::ErrorKind;

use aya::maps::{self, Array, MapData};
use aya::programs::{Program, ProgramError};
use aya::{Btf, BtfError, Ebpf};
use rustix::time::{ClockId, clock_gettime};

use super::layout::Account;
use super::wait_rules;
use crate::meter::symbols::Symbols;
use crate::record::{CallKind, WaitKind};

/// The name of each of these programs is this and its tracepoint.
pub const PREFIX: &str = "why_";
/// Without `--why`, these tables are given no room.
pub const LARGE_TABLES: [&str; 4] = ["call_sums", "callers", "queues", "wait_rules"];
const CALL_NUMBERS: u32 = 1024;
const MOVES_DATA: u32 = 1 << 8;
const LATENCY_BITS: u32 = 4;
const WAIT_BITS: u32 = 2;
/// The words of the kernel's `struct caller`.
const CALLER_WORDS: usize = 39;

/// What one of the kernel's sums is of.
pub enum Measure {
    /// The calls that took about this long.
    Latency {
        middle_ns: u64,
    },
    Size {
        up_to_bytes: u64,
    },
    /// A wait in the calls whose latency was in the bucket that starts there.
    Wait {
        kind: WaitKind,
        cause: Account,
        from_ns: u64,
    },
}

/// What one of the kernel's sums has gained.
pub struct Gain {
    pub call: &'static str,
    pub measure: Measure,
    pub count: u64,
    pub amount: u64,
    pub largest: u64,
}

pub struct CallPrograms {
    loaded: Vec<String>,
    /// Dropping these detaches the programs.
    links: Vec<Box<dyn Any>>,
    sums: maps::HashMap<MapData, [u32; 4], [u64; 3]>,
    read_sums: HashMap<[u32; 4], [u64; 3]>,
    callers: maps::HashMap<MapData, u32, [u64; CALLER_WORDS]>,
    state: Array<MapData, [u64; 7]>,
    rules: Array<MapData, [u64; 2]>,
}

impl CallPrograms {
    pub fn load(object: &mut Ebpf, types: &Btf) -> Result<Self, Box<dyn Error>> {
        let mut loaded = Vec::new();
        for (name, program) in object.programs_mut() {
            let Some(tracepoint) = name.strip_prefix(PREFIX) else { continue };
            match program {
                Program::BtfTracePoint(program) => program.load(tracepoint, types)?,
                Program::RawTracePoint(program) => program.load()?,
                _ => continue,
            }
            loaded.push(name.to_owned());
        }
        let mut map = |name| object.take_map(name).ok_or("a table is missing");
        let mut traced = Array::<_, u32>::try_from(map("traced_calls")?)?;
        for index in 0..2 * CALL_NUMBERS {
            let name = call_name(index % CALL_NUMBERS, index >= CALL_NUMBERS);
            let mut calls = CallKind::calls().zip(1..);
            if let Some(((_, kind), call)) = calls.find(|((one, _), _)| Some(*one) == name) {
                traced.set(index, call | if kind.moves_data() { MOVES_DATA } else { 0 }, 0)?;
            }
        }
        Ok(Self {
            loaded,
            links: Vec::new(),
            sums: map("call_sums")?.try_into()?,
            read_sums: HashMap::new(),
            callers: map("callers")?.try_into()?,
            state: map("call_state")?.try_into()?,
            rules: map("wait_rules")?.try_into()?,
        })
    }

    pub fn is_attached(&self) -> bool {
        !self.links.is_empty()
    }

    /// The calls of this thread, which is the meter's, are left out.
    pub fn attach(&mut self, object: &mut Ebpf, symbols: &Symbols) -> Result<(), Box<dyn Error>> {
        for (index, range) in (0..self.rules.len() - 1).zip(wait_rules::ranges(symbols)) {
            self.rules.set(index, range, 0)?;
        }
        for id in Vec::from_iter(self.callers.keys().flatten()) {
            _ = self.callers.remove(&id);
        }
        // These are the kernel's TS_COMPAT and TIF_32BIT.
        let (status, flags) = match std::env::consts::ARCH {
            "x86_64" => (2, 0),
            "aarch64" => (0, 1 << 22),
            _ => (0, 0),
        };
        let meter = rustix::thread::gettid().as_raw_pid() as u64;
        self.state.set(0, [0, 0, 0, 0, meter, status, flags], 0)?;
        // A call must not be entered before its exit can be seen.
        self.loaded.sort_by_key(|name| name.ends_with("sys_enter"));
        let mut links = Vec::new();
        for name in &self.loaded {
            let program = object.program_mut(name).ok_or("a program is missing")?;
            match link(program, &name[PREFIX.len()..]) {
                Ok(link) => links.push(link),
                Err(error) if is_absent(&error) && name.contains("fuse") => {}
                Err(error) => return Err(error.into()),
            }
        }
        self.links = links;
        Ok(())
    }

    pub fn detach(&mut self) {
        self.links.clear();
    }

    /// Returns the time now, how long any thread has been on a CPU, and how long any has been there
    /// or waiting for storage.
    pub fn clocks_ns(&self) -> [u64; 3] {
        let mut clocks = [0; 3];
        // A reading between a program's two steps is out by the whole time since boot.
        for _ in 0..100 {
            let state = self.state.get(&0, 0).unwrap_or_default();
            let now = clock_gettime(ClockId::Monotonic);
            let now_ns = now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64;
            let clock = |at: usize| state[at + 1].wrapping_add(now_ns * state[at].min(1));
            clocks = [now_ns, clock(0), clock(2)];
            if clocks[1].max(clocks[2]) < now_ns {
                break;
            }
        }
        clocks
    }

    /// Returns what has been added since the last call. Causes come and go, so their sums are
    /// deleted once they stand still.
    pub fn take_gains(&mut self) -> Vec<Gain> {
        let mut gains = Vec::new();
        for (key, sum) in Vec::from_iter(self.sums.iter().flatten()) {
            let [call, what, bucket, cause] = key;
            let before = self.read_sums.insert(key, sum).unwrap_or_default();
            if before == sum {
                if cause != 0 && self.sums.remove(&key).is_ok() {
                    self.read_sums.remove(&key);
                }
                continue;
            }
            let measure = match WaitKind::ALL.get(what as usize) {
                Some(&kind) => {
                    let (cause, from_ns) = (Account::decode(cause), lower_ns(bucket, WAIT_BITS));
                    Measure::Wait { kind, cause, from_ns }
                }
                None if what as usize == WaitKind::ALL.len() => {
                    let [from, to] = [bucket, bucket + 1].map(|one| lower_ns(one, LATENCY_BITS));
                    Measure::Latency { middle_ns: from.midpoint(to) }
                }
                None => Measure::Size { up_to_bytes: 1 << bucket },
            };
            let [count, amount] = [0, 1].map(|at| sum[at].saturating_sub(before[at]));
            let call = CallKind::calls().nth(call as usize - 1).map_or("", |(name, _)| name);
            gains.push(Gain { call, measure, count, amount, largest: sum[2].min(amount) });
        }
        gains
    }
}

/// Whether the kernel merely lacks the program's tracepoint.
pub fn is_absent(error: &ProgramError) -> bool {
    match error {
        ProgramError::SyscallError(error) => error.io_error.kind() == ErrorKind::NotFound,
        error => matches!(error, ProgramError::Btf(BtfError::UnknownBtfTypeName { .. })),
    }
}

fn link(program: &mut Program, tracepoint: &str) -> Result<Box<dyn Any>, ProgramError> {
    match program {
        Program::BtfTracePoint(program) => {
            let id = program.attach()?;
            Ok(Box::new(program.take_link(id)?))
        }
        Program::RawTracePoint(program) => {
            let id = program.attach(tracepoint)?;
            Ok(Box::new(program.take_link(id)?))
        }
        _ => Err(ProgramError::UnexpectedProgramType),
    }
}

/// A 32-bit program numbers its calls differently.
fn call_name(number: u32, is_32_bit: bool) -> Option<&'static str> {
    let number = number as usize;
    match (is_32_bit, std::env::consts::ARCH) {
        (false, _) => syscalls::Sysno::new(number).map(|call| call.name()),
        (true, "x86_64") => syscalls::x86::Sysno::new(number).map(|call| call.name()),
        (true, "aarch64") => syscalls::arm::Sysno::new(number).map(|call| call.name()),
        _ => None,
    }
}

fn lower_ns(bucket: u32, bits: u32) -> u64 {
    let shift = (bucket >> bits).saturating_sub(1);
    u64::from(bucket - (shift << bits)) << shift
}
