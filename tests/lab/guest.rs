//! A running guest that takes one shell command at a time.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::time::Instant;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::json::Fields;
use crate::support::run::{BINARY, Outcome};

pub const KERNELS: [&str; 2] = ["6.1", "6.12"];

pub const SCSI: &str = "/dev/lab/scsi";
pub const NVME: &str = "/dev/lab/nvme";
pub const IDE: &str = "/dev/lab/ide";
pub const TAPE: &str = "/dev/lab/tape";

/// In a PID namespace of its own, since scanning the kernel's threads takes nearly half of its time.
pub const QUICK_IOTOLL: &str = "unshare -pf --mount-proc iotoll";
/// One round with no warm-up.
pub const ONCE: &str = "--trials 1 --warmup 0";
/// One pass over one MiB.
pub const TINY: &str = "--bs 64k --size 1m --bytes 1m --trials 1 --warmup 0";

pub type Check = (&'static str, fn(&mut Guest));

macro_rules! checks {
    ($($check:ident),+ $(,)?) => {
        &[$((stringify!($check), $check)),+]
    };
}

/// Declares a test that boots each kernel with these options of `lab/run`, and runs the checks in
/// order. After its own may come lists from other files, which are so spared a boot.
macro_rules! lab_test {
    ($name:ident, $options:expr, [$($check:ident),+ $(,)?] $(, $more:expr)* $(,)?) => {
        #[test]
        #[ignore = "needs Debian 12's packages, to boot the lab"]
        fn $name() {
            let lists: &[&[$crate::guest::Check]] = &[checks![$($check),+] $(, $more)*];
            $crate::guest::on_both_kernels($options, &lists.concat());
        }
    };
}

pub fn on_both_kernels(options: &str, checks: &[Check]) {
    let failed = std::thread::scope(|scope| {
        let start = |kernel: &'static str| {
            let thread = std::thread::Builder::new().name(format!("Linux {kernel}"));
            thread.spawn_scoped(scope, move || failures(kernel, options, checks)).unwrap()
        };
        KERNELS.map(start).map(|thread| thread.join().unwrap()).concat()
    });
    assert!(failed.is_empty(), "failed: {failed:#?}");
}

/// A check that fails may leave anything behind, so the next one gets a new guest.
fn failures(kernel: &str, options: &str, checks: &[Check]) -> Vec<String> {
    let (mut guest, mut failed) = (None, Vec::new());
    for (name, check) in checks {
        let running = guest.get_or_insert_with(|| Guest::boot(kernel, options));
        let started = Instant::now();
        let outcome = catch_unwind(AssertUnwindSafe(|| check(running)));
        println!("{:5.1} s for {name} on Linux {kernel}", started.elapsed().as_secs_f64());
        if outcome.is_err() {
            failed.push(format!("{name} on Linux {kernel}"));
            guest = None;
        }
    }
    failed
}

pub fn lab_run(options: &str) -> Command {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/lab/run"));
    command.args(options.split_whitespace()).env("IOTOLL", BINARY);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

/// Dropping it ends the guest.
pub struct Guest {
    lab: Child,
    answers: BufReader<ChildStdout>,
}

impl Guest {
    fn boot(kernel: &str, options: &str) -> Self {
        let mut lab = lab_run(&format!("--kernel {kernel} {options}"))
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/serve.sh"))
            .spawn()
            .unwrap();
        let mut guest = Self { answers: BufReader::new(lab.stdout.take().unwrap()), lab };
        let release = guest.sh("uname -r");
        assert!(release.starts_with(&format!("{kernel}.")), "booted {release}");
        guest
    }

    /// Runs shell commands as far as the first that fails, and asserts the exit status.
    #[track_caller]
    pub fn exits(&mut self, status: i32, commands: &str) -> Outcome {
        // Should the guest be gone, the missing answer says so.
        let _ = write!(self.lab.stdin.as_ref().unwrap(), "{commands}\0");
        let [code, stdout, stderr] = [(); 3].map(|()| {
            let mut field = Vec::new();
            self.answers.read_until(0, &mut field).unwrap();
            assert!(field.pop() == Some(0), "the guest hung or ended during `{commands}`");
            String::from_utf8_lossy(&field).into_owned()
        });
        let code: i32 = code.parse().unwrap();
        let line = commands.trim_start_matches("iotoll ").to_owned();
        let outcome = Outcome { line, status: ExitStatus::from_raw(code << 8), stdout, stderr };
        assert!(code == status, "expected exit status {status} of {outcome}");
        outcome
    }

    /// The trimmed output of commands that must succeed.
    #[track_caller]
    pub fn sh(&mut self, commands: &str) -> String {
        self.exits(0, commands).stdout.trim().to_owned()
    }

    #[track_caller]
    pub fn number(&mut self, commands: &str) -> u64 {
        self.sh(commands).parse().unwrap()
    }

    /// The JSON from `iotoll WORDS`, which must succeed.
    #[track_caller]
    pub fn json(&mut self, words: &str) -> Value {
        self.exits(0, &format!("{QUICK_IOTOLL} {words} --json -")).json()
    }

    /// The same for a record, which must hold so many cases, none of them skipped.
    #[track_caller]
    pub fn record(&mut self, cases: usize, words: &str) -> Value {
        all_done(self.json(words), cases)
    }

    /// A record whose bill covers the whole guest.
    #[track_caller]
    pub fn billed_record(&mut self, cases: usize, words: &str) -> Value {
        all_done(self.exits(0, &format!("iotoll {words} --json -")).json(), cases)
    }

    /// The record of `iotoll watch` on a command, which must succeed.
    #[track_caller]
    pub fn watch(&mut self, command: &str) -> Value {
        self.sh(&format!("{QUICK_IOTOLL} watch --json /tmp/watched -- {command}"));
        self.exits(0, "cat /tmp/watched; rm /tmp/watched").json()
    }

    /// Runs `iotoll WORDS` until a shell condition holds, then signals it.
    #[track_caller]
    pub fn interrupt(&mut self, words: &str, condition: &str, signal: Signal) -> Outcome {
        let number = signal.as_raw();
        let commands = format!(
            "set -m; iotoll {words} &
            until {condition}; do kill -0 $!; sleep 0.1; done
            kill -{number} $!; wait $!"
        );
        self.exits(128 + number, &commands)
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        let _ = kill_process(Pid::from_child(&self.lab), Signal::TERM);
        let _ = self.lab.wait();
    }
}

#[track_caller]
fn all_done(record: Value, cases: usize) -> Value {
    assert_eq!(record.list("cases").len(), cases, "cases of {}", record["command"]);
    for case in record.list("cases") {
        assert_eq!(case["status"], "done", "{}: {}", case["label"], case["reason"]);
    }
    record
}
