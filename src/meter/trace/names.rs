//! Keeps what the kernel's programs have announced of processes and files.

use std::collections::HashMap;
use std::mem::take;

use super::layout::Account;

/// So many names are kept for certain, and twice as many at most.
const NAMES_IN_A_GENERATION: usize = 100_000;

/// This is the kernel's `struct announcement`.
#[derive(Clone, Debug, Default)]
pub struct Announced {
    /// The id of a process, 0 for a work queue, or the device of a file's filesystem.
    pub number: u32,
    /// The id of a process's group in cgroup v2.
    pub cgroup: u64,
    /// The name of a process, or the path of a file within its filesystem.
    pub text: Box<str>,
    /// Whether it has been seen to use storage.
    pub does_io: bool,
}

impl Announced {
    pub fn is_kernel_thread(&self) -> bool {
        self.cgroup == 0
    }
}

#[derive(Default)]
pub struct Names {
    newer: HashMap<Account, Announced>,
    older: HashMap<Account, Announced>,
}

impl Names {
    /// Returns whose name it was.
    pub fn add(&mut self, bytes: &[u8]) -> Option<Account> {
        let (account, bytes) = bytes.split_first_chunk()?;
        let (number, bytes) = bytes.split_first_chunk()?;
        let (cgroup, text) = bytes.split_first_chunk()?;
        let account = Account::decode(u32::from_ne_bytes(*account));
        let mut words = text.split(|byte| *byte == 0).map(String::from_utf8_lossy);
        let text = match account {
            Account::File(_) => path_of(words.filter(|name| !name.is_empty()).collect()),
            _ => words.next()?.into_owned(),
        };
        let (number, cgroup) = (u32::from_ne_bytes(*number), u64::from_ne_bytes(*cgroup));
        if self.newer.len() >= NAMES_IN_A_GENERATION {
            self.older = take(&mut self.newer);
        }
        let does_io = self.get(account).is_some_and(|known| known.does_io);
        self.newer.insert(account, Announced { number, cgroup, text: text.into(), does_io });
        Some(account)
    }

    pub fn all(&self) -> impl Iterator<Item = &Announced> {
        self.newer.values()
    }

    pub fn get(&self, account: Account) -> Option<&Announced> {
        self.newer.get(&account).or_else(|| self.older.get(&account))
    }

    pub fn note_io(&mut self, account: Account) {
        let known = self.newer.get_mut(&account).or(self.older.get_mut(&account));
        known.into_iter().for_each(|known| known.does_io = true);
    }
}

/// `names` go from the file up to the root, which is missing if the path was too long to read.
fn path_of(mut names: Vec<std::borrow::Cow<str>>) -> String {
    match names.last_mut() {
        Some(top) if top == "/" => *top = "".into(),
        _ => names.push("…".into()),
    }
    names.reverse();
    names.join("/")
}
