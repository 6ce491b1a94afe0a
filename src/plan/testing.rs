//! A machine and targets for tests to plan on.

use super::*;

pub fn machine() -> MachineFacts {
    let available_memory = Bytes::gib(8);
    MachineFacts {
        available_memory,
        memory_limit: None,
        has_huge_pages: true,
        address_space: None,
        allowed_cpus: vec![0, 1],
        missing_engines: Vec::new(),
    }
}

pub fn device() -> TargetFacts {
    let direct = Ok(Alignment { block: Bytes::SECTOR, memory: Bytes::SECTOR });
    TargetFacts { kind: TargetKind::Block, size: Bytes::gib(100), direct, ..TargetFacts::null() }
}

pub fn directory() -> TargetFacts {
    TargetFacts { kind: TargetKind::Directory, ..device() }
}

pub fn schedule() -> Schedule {
    Schedule { seed: 1, ..Schedule::default() }
}
