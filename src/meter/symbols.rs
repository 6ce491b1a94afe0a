//! The names of the kernel's functions, so that no address need leave the meter.

use crate::record::Profile;
use crate::sys::sysfs;

/// A call chain has markers among its addresses, which lie above all code.
const FIRST_MARKER: u64 = -4095i64 as u64;

pub struct Symbols {
    /// Each function's start and name, in order. It is empty if the kernel hides addresses.
    functions: Vec<(u64, String)>,
}

/// An index into the symbols, or `None` for an address that has no name.
pub type Frame = Option<u32>;

impl Symbols {
    pub fn read() -> Self {
        Self::parse(&sysfs::text("/proc/kallsyms").unwrap_or_default())
    }

    /// Parses lines like `ffffffffc0a01230 t xfs_iunlock.part.0 [xfs]`.
    fn parse(kallsyms: &str) -> Self {
        let function = |line: &str| {
            let mut words = line.split_ascii_whitespace();
            let start = u64::from_str_radix(words.next()?, 16).ok().filter(|&start| start > 0)?;
            words.next().filter(|kind| ["t", "T", "w", "W"].contains(kind))?;
            // What follows a dot differs from one build to the next.
            let name = words.next()?.split('.').next().filter(|name| !name.is_empty())?;
            Some((
                start,
                words.next().map_or_else(|| name.to_owned(), |module| format!("{name} {module}")),
            ))
        };
        let mut functions: Vec<_> = kallsyms.lines().filter_map(function).collect();
        functions.sort_by_key(|(start, _)| *start);
        // Of several names for one address, the kernel lists the function first and a linker's label last.
        functions.dedup_by_key(|(start, _)| *start);
        Self { functions }
    }

    /// Returns the frames from the outermost call in.
    pub fn frames(&self, call_chain: &[u64]) -> Vec<Frame> {
        let addresses = call_chain.iter().filter(|&&address| address < FIRST_MARKER);
        // A caller's address is that after its call, which may be the start of the next function.
        let in_function = addresses
            .enumerate()
            .map(|(depth, address)| address.saturating_sub((depth > 0).into()));
        let frame = |address| {
            let after = self.functions.partition_point(|(start, _)| *start <= address);
            after.checked_sub(1).map(|index| index as u32)
        };
        let mut frames: Vec<_> = in_function.map(frame).collect();
        frames.reverse();
        frames
    }

    /// Returns each function's start and name, in order.
    pub fn functions(&self) -> impl Iterator<Item = (u64, &str)> {
        self.functions.iter().map(|(start, name)| (*start, name.as_str()))
    }

    pub fn name(&self, frame: Frame) -> &str {
        frame.map_or(Profile::UNKNOWN, |index| &self.functions[index as usize].1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(kallsyms: &str, call_chain: &[u64]) -> Vec<String> {
        let symbols = Symbols::parse(kallsyms);
        symbols.frames(call_chain).into_iter().map(|frame| symbols.name(frame).to_owned()).collect()
    }

    #[test]
    fn a_caller_is_named_for_its_call_and_hidden_addresses_name_nothing() {
        let kallsyms =
            "300 t xfs_read.isra.0\t[xfs]\n100 T vfs_read\n180 D data\n200 T vfs_write\n";
        let call_chain = [-128i64 as u64, 0x300, 0x200];
        assert_eq!(names(kallsyms, &call_chain), ["vfs_read", "xfs_read [xfs]"]);
        assert_eq!(names("0 T vfs_read\n0 T vfs_write\n", &call_chain), [Profile::UNKNOWN; 2]);
    }

    #[test]
    fn a_function_is_not_named_for_the_section_that_it_opens() {
        let kallsyms = "100 T __do_softirq\n100 T __softirqentry_text_start\n200 T next\n";
        assert_eq!(names(kallsyms, &[0x140]), ["__do_softirq"]);
    }
}
