//! fio's job files and command lines, as far as the plan and its explanation. Nothing is written.

use crate::fio::{Input, Translation, Variables, command_line, to_run_command};
use crate::plan::{Bytes, MachineFacts, Schedule};
use crate::record::{Case, Record};
use crate::target::TargetResolver;

/// Keeps every target among names that no machine has.
const ABSENT_DIRECTORY: &str = "[global]\ndirectory=/dev/iotoll-fuzz\n";

/// The bytes are a job file. Returns whether it made a plan.
pub fn fio_job(bytes: &[u8]) -> bool {
    let has_include = String::from_utf8_lossy(bytes).contains("include");
    let bytes = [ABSENT_DIRECTORY.as_bytes(), bytes].concat();
    !has_include && Input::of_bytes(&bytes, "job", variables()).is_ok_and(|input| plans(&input))
}

/// The bytes are options of a command line, one to a line and without their hyphens.
pub fn fio_options(bytes: &[u8]) -> bool {
    let text = format!("directory=/dev/iotoll-fuzz\nname=job\n{}", String::from_utf8_lossy(bytes));
    // Every word has an `=`, so that none takes the next, which could then pass for a file.
    let word = |option: &str| format!("--{option}{}", if option.contains('=') { "" } else { "=" });
    let words: Vec<_> = text.lines().map(word).collect();
    command_line::read(&words, &[], variables()).is_ok_and(|input| plans(&input))
}

fn variables() -> Variables {
    let environment = [("SIZE".to_owned(), "1g".to_owned())].into();
    Variables { environment, page_bytes: 4096, memory_bytes: 8 << 30, cpus: 2 }
}

fn plans(input: &Input) -> bool {
    let keeps_directory = input.sections.iter().all(|section| {
        let count = |name| section.entries().filter(|entry| entry.option.name == name).count();
        count("directory") == 1 && count("opendir") + count("read_iolog") == 0
    });
    let machine = MachineFacts {
        available_memory: Bytes::gib(8),
        memory_limit: None,
        has_huge_pages: true,
        address_space: None,
        allowed_cpus: vec![0, 1],
        missing_engines: Vec::new(),
    };
    let planned = || {
        let (jobs, messages) = input.jobs().ok()?;
        let translation = Translation::of(jobs, messages, TargetResolver::new(true), None).ok()?;
        let plan = translation.plan(&machine, Schedule::default()).ok()?;
        for part in plan.io_workloads() {
            let (range, target) = (part.region.range(), &plan.targets[part.target]);
            assert!(!range.is_empty() && range.end <= target.size.0, "{range:?} of {target:?}");
        }
        let targets: Vec<_> = translation.targets.iter().map(|t| t.description.clone()).collect();
        let cases = Case::planned(&plan, &targets);
        Some(to_run_command::render(&plan, &Record { cases, ..Record::default() }))
    };
    keeps_directory && planned().is_some()
}
