//! The names of the traced system calls, which a 32-bit program numbers differently.

use crate::record::CallKind;

/// No architecture numbers a traced call this high.
const NUMBERS: usize = 1024;

/// Each number has one name for a native program, and one for a 32-bit program.
pub struct CallNames(Vec<[Option<&'static str>; 2]>);

impl CallNames {
    pub fn new() -> Self {
        let names = |number| {
            let of_32_bit = match std::env::consts::ARCH {
                "x86_64" | "x86" => syscalls::x86::Sysno::new(number).map(|call| call.name()),
                "aarch64" | "arm" => syscalls::arm::Sysno::new(number).map(|call| call.name()),
                _ => None,
            };
            [syscalls::Sysno::new(number).map(|call| call.name()), of_32_bit]
                .map(|name| name.filter(|name| CallKind::of(name).is_some()))
        };
        Self((0..NUMBERS).map(names).collect())
    }

    /// Returns the numbers that either kind of program uses for a traced call, in ascending order.
    pub fn numbers(&self) -> impl Iterator<Item = usize> {
        (0..NUMBERS).filter(|&number| self.0[number] != [None; 2])
    }

    pub fn of(&self, number: u64, is_32_bit: bool) -> Option<&'static str> {
        self.0.get(number as usize)?[usize::from(is_32_bit)]
    }
}
