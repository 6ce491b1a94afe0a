//! Running the binary as its users do.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::files::Dir;
use super::{PATIENCE, terminal, tool};

pub const BINARY: &str = env!("CARGO_BIN_EXE_iotoll");

/// The user and group `nobody`.
pub const NOBODY: u32 = 65534;

/// Starts a command line from words separated by spaces. Add paths with [`Iotoll::arg`].
pub fn iotoll(words: &str) -> Iotoll {
    Iotoll::default().words(words)
}

/// `iotoll run TARGET OPTIONS`, made [`quick`](Iotoll::quick).
pub fn run_on(target: &str, options: &str) -> Iotoll {
    iotoll("run").arg(target).words(options).quick()
}

#[derive(Clone, Default)]
pub struct Iotoll {
    args: Vec<OsString>,
    wrapper: Vec<String>,
    environment: Vec<(String, String)>,
    directory: Option<String>,
    quick: bool,
    unprivileged: bool,
    without_io_uring: bool,
    terminal_columns: Option<u16>,
}

impl Iotoll {
    pub fn arg(self, arg: &str) -> Self {
        self.raw_arg(arg)
    }

    /// One that need not be UTF-8.
    pub fn raw_arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().to_owned());
        self
    }

    pub fn words(self, words: &str) -> Self {
        words.split_whitespace().fold(self, Self::arg)
    }

    /// Two trials of 100 ms with no warm-up, as far as the options do not say otherwise.
    pub fn quick(self) -> Self {
        Self { quick: true, ..self }
    }

    fn with_quick_options(mut self) -> Self {
        let defaults = [
            (&["--time", "--bytes"][..], "--time 100ms"),
            (&["--trials"], "--trials 2"),
            (&["--warmup"], "--warmup 0"),
        ];
        for (unless, default) in defaults {
            if !self.args.iter().any(|arg| unless.iter().any(|word| arg == word)) {
                self = self.words(default);
            }
        }
        self
    }

    pub fn destroy(self, target: &str) -> Self {
        self.arg("--destroy").arg(target)
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn in_directory(self, directory: &str) -> Self {
        Self { directory: Some(directory.to_owned()), ..self }
    }

    /// Has another program, such as `unshare`, start it.
    pub fn under(self, wrapper: &[&str]) -> Self {
        Self { wrapper: wrapper.iter().map(|&word| word.to_owned()).collect(), ..self }
    }

    /// Drops root. Mounts, FUSE devices and [`Dir::public`] are within this user's reach.
    pub fn unprivileged(self) -> Self {
        Self { unprivileged: true, ..self }
    }

    /// Makes `io_uring_setup` fail with `EPERM`, as a container's seccomp profile does.
    pub fn without_io_uring(self) -> Self {
        Self { without_io_uring: true, ..self }
    }

    /// Makes standard output and standard error terminals, one each, so that they stay apart.
    pub fn on_terminal(self, columns: u16) -> Self {
        Self { terminal_columns: Some(columns), ..self }.env("TERM", "xterm-256color")
    }

    /// Runs to the end with `--json -`, which must succeed, and returns the record.
    #[track_caller]
    pub fn record(self) -> Value {
        self.words("--json -").exits(0).json()
    }

    /// Runs to the end, and asserts the exit status.
    #[track_caller]
    pub fn exits(self, status: i32) -> Outcome {
        self.spawn().exits(status)
    }

    /// Runs `tune` to its end. On a busy machine, a short search may confirm nothing and exit 4.
    #[track_caller]
    pub fn searches(self) -> Outcome {
        let outcome = self.spawn().finish();
        assert!(matches!(outcome.status.code(), Some(0 | 4)), "{outcome}");
        outcome
    }

    pub fn spawn(mut self) -> Running {
        if self.quick {
            self = self.with_quick_options();
        }
        self.check_spares_own_disk();
        let public_copy =
            (self.unprivileged && rustix::process::geteuid().is_root()).then(Dir::public);
        let home = Dir::public();
        let mut command = self.command(&home, public_copy.as_ref());
        let terminals = self.terminal_columns.map(|columns| {
            let ((stdout, their_stdout), (stderr, their_stderr)) =
                (terminal::open(columns), terminal::open(columns));
            command.stdout(their_stdout).stderr(their_stderr);
            (collect(stdout), collect(stderr))
        });
        let mut child = command.spawn().unwrap();
        let (stdout, stderr) = terminals.unwrap_or_else(|| {
            (collect(child.stdout.take().unwrap()), collect(child.stderr.take().unwrap()))
        });
        Running {
            line: self.args.join(" ".as_ref()).display().to_string(),
            child,
            stdout,
            stderr,
            _home: home,
            _public_copy: public_copy,
        }
    }

    /// Given a directory, `layers` goes on to read the device under it.
    fn check_spares_own_disk(&self) {
        const LOOP_MAJOR: u32 = 7;
        let is_on_own_disk = |arg: &OsString| {
            let found = std::fs::metadata(arg).ok().filter(|found| found.is_dir());
            found.is_some_and(|found| ![0, LOOP_MAJOR].contains(&rustix::fs::major(found.dev())))
        };
        let may_cross =
            !self.unprivileged && self.args.first().is_some_and(|word| word == "layers");
        assert!(!may_cross || !self.args.iter().any(is_on_own_disk), "use a directory on a Mount");
    }

    fn command(&self, home: &Dir, public_copy: Option<&Dir>) -> Command {
        let binary = public_copy.map_or(BINARY.to_owned(), |dir| {
            // Copied by another process: a descriptor of ours could leak into a fork and cause ETXTBSY.
            tool("install", &["-m", "755", BINARY, dir.path()]);
            dir.join("iotoll")
        });
        let mut line = self.wrapper.iter().chain([&binary]);
        let mut command = Command::new(line.next().unwrap());
        command
            .args(line)
            .args(&self.args)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // It keeps notes in its home, and hides that path in records.
        command.env("HOME", home.path()).env_remove("RUST_BACKTRACE");
        command.envs(self.environment.iter().cloned());
        if let Some(dir) = public_copy {
            command.uid(NOBODY).gid(NOBODY).current_dir(dir.path());
        }
        if let Some(directory) = &self.directory {
            command.current_dir(directory);
        }
        if self.without_io_uring {
            // SAFETY: the hook makes two system calls, and neither allocates nor locks.
            unsafe { command.pre_exec(forbid_io_uring) };
        }
        command
    }
}

fn forbid_io_uring() -> io::Result<()> {
    let step = |code: u32, skip_if_false, k| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip_if_false,
        k,
    };
    let mut steps = [
        // The number of the system call is the first word of the filter's input.
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, libc::SYS_io_uring_setup as u32),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    rustix::thread::set_no_new_privs(true)?;
    // SAFETY: `filter` and the steps it points to outlive the call, which copies them.
    match unsafe {
        libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as libc::c_ulong, &filter)
    } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

fn collect(mut stream: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        // A terminal ends with EIO where a pipe ends cleanly; what came before is kept either way.
        let _ = stream.read_to_end(&mut bytes);
        sender.send(String::from_utf8_lossy(&bytes).into_owned())
    });
    receiver
}

/// The program in the background. Dropping this kills it.
pub struct Running {
    line: String,
    child: Child,
    stdout: Receiver<String>,
    stderr: Receiver<String>,
    _home: Dir,
    _public_copy: Option<Dir>,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Polls until `condition` holds; fails at once if the program ends first.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut() -> bool) {
        super::wait_until(what, || {
            let reached = condition();
            if !reached && self.child.try_wait().unwrap().is_some() {
                panic!("it ended before {what}: {}", self.finish());
            }
            reached
        });
    }

    /// Waits for the end, whatever it is, short of a panic.
    #[track_caller]
    pub fn finish(&mut self) -> Outcome {
        self.finish_after(|| ())
    }

    /// The same, calling `release` between the end of its output and that of the process.
    #[track_caller]
    pub fn finish_after(&mut self, release: impl FnOnce()) -> Outcome {
        let [Ok(stdout), Ok(stderr)] =
            [&self.stdout, &self.stderr].map(|text| text.recv_timeout(PATIENCE))
        else {
            panic!("`iotoll {}` hangs", self.line)
        };
        release();
        let outcome =
            Outcome { line: self.line.clone(), status: self.child.wait().unwrap(), stdout, stderr };
        assert!(!outcome.stderr.contains("panicked at"), "{outcome}");
        outcome
    }

    #[track_caller]
    pub fn exits(mut self, status: i32) -> Outcome {
        let outcome = self.finish();
        assert!(
            outcome.status == ExitStatus::from_raw(status << 8),
            "expected exit status {status} of {outcome}"
        );
        outcome
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub struct Outcome {
    pub line: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Standard output, which must be exactly one JSON document.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(document) => document,
            Err(error) => panic!("not one JSON document ({error}): {self}"),
        }
    }

    /// Asserts that standard output holds `text`, in any letter case and however it is wrapped.
    #[track_caller]
    pub fn prints(&self, text: &str) -> &Self {
        assert!(
            plain(&self.stdout).contains(&plain(text)),
            "expected {text:?} on standard output of {self}"
        );
        self
    }

    /// The same for standard error.
    #[track_caller]
    pub fn complains(&self, text: &str) -> &Self {
        assert!(
            plain(&self.stderr).contains(&plain(text)),
            "expected {text:?} on standard error of {self}"
        );
        self
    }
}

fn plain(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { line, status, stdout, stderr } = self;
        write!(
            f,
            "`iotoll {line}` ({status})\n--- stdout\n{stdout:.4000}\n--- stderr\n{stderr:.4000}"
        )
    }
}
