//! Loads that write, beside a neighbour that writes to the same filesystem or to another.

use std::fs::{self, File};
use std::process::Command;
use std::sync::OnceLock;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::common::{cpuacct_ns, median, table};
use crate::runs::{Runs, User, named};
use crate::support::MIB;
use crate::support::files::Dir;
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::neighbours::start_writer;
use crate::support::run::iotoll;

const PREPARE: &str = "rm -f o";
const COMPARED: [&str; 2] = ["cp f o", "cp f o; sleep 0.5"];
const WATCHED: &str = "dd if=f of=o bs=64k oflag=dsync status=none; sleep 0.5";
const WORKLOAD: &str =
    "run . --op write --mode buffered --bs 64k --rate 40MB/s --size 64m --time 500ms --trials 6";
const LOADS: [&str; 4] = ["cp", "cp, sleep", "watch dd", "run"];
/// More than the writer writes between two writebacks, so that all its data reaches the device.
const NEIGHBOURS_FILE_BYTES: u64 = 1536 * MIB;

#[derive(Clone, Copy, PartialEq)]
enum Writer {
    None,
    OnSameFilesystem,
    OnBtrfs,
}

struct Row {
    name: String,
    writer: Writer,
    user: User,
}

/// A printed toll, in milliseconds for each run or trial.
#[derive(Clone, Copy, Debug)]
struct Toll {
    ms: f64,
    interval_ms: Option<(f64, f64)>,
    wall_ms: f64,
}

impl Toll {
    fn of(case: &Value) -> Option<Self> {
        let summary = case.at("summary");
        let wall_ms = summary.number("wall_seconds") / summary.number("trials") * 1e3;
        let ms = |end: &str| Some(summary["cpu"]["cores"][end].as_f64()? * wall_ms);
        Some(Self { ms: ms("mean")?, interval_ms: ms("low").zip(ms("high")), wall_ms })
    }

    fn is_right(self, true_ms: f64) -> bool {
        (self.ms - true_ms).abs() <= (0.15 * true_ms).max(0.01 * self.wall_ms)
            || self.interval_ms.is_some_and(|(low, high)| (low..=high).contains(&true_ms))
    }
}

pub fn print_table() {
    let writers =
        [("none", Writer::None), ("same", Writer::OnSameFilesystem), ("other", Writer::OnBtrfs)];
    let rows_of = |(name, writer)| {
        [User::Root, User::Ordinary].map(|user| Row {
            name: format!("writer-{name}{}", user.suffix()),
            writer,
            user,
        })
    };
    let rows = writers.map(rows_of);
    table(
        "Loads that write to ext4, beside 40 MB/s; ms of CPU, then how many figures were right and left out",
        &LOADS,
        &named(rows.as_flattened(), |row| &row.name),
        |row| row.cells(),
    );
}

impl Row {
    fn cells(&self) -> Vec<String> {
        let ours = Mount::ext4(4096 * MIB);
        ours.dir().file("f", 8 * MIB);
        let other =
            (self.writer == Writer::OnBtrfs).then(|| Mount::btrfs_of(8192 * MIB, "compress=zstd"));
        let truths = true_ms(&ours, self.user);
        let written_to = other.as_ref().unwrap_or(&ours);
        let _writer = (self.writer != Writer::None)
            .then(|| start_writer(written_to.path(), NEIGHBOURS_FILE_BYTES));
        let runs = Runs::of_iotoll(&self.name, || measure(&ours, self.user));
        let cell = |(load, true_ms): (usize, f64)| {
            let printed = runs.filter_map(|tolls| tolls[load]);
            let span =
                if printed.len() == 0 { "none".to_owned() } else { printed.span(|toll| toll.ms) };
            let (right, left_out) =
                (printed.tally(|toll| toll.is_right(true_ms)), runs.len() - printed.len());
            format!("{span} for {true_ms:.1}; {right} right, {left_out} left out")
        };
        truths.into_iter().enumerate().map(cell).collect()
    }
}

fn measure(mount: &Mount, user: User) -> [Option<Toll>; 4] {
    let as_user = |words: &str| user.runs(iotoll(words).in_directory(mount.path()));
    let compared =
        as_user("compare --prepare").arg(PREPARE).arg(COMPARED[0]).arg(COMPARED[1]).record();
    fs::remove_file(mount.dir().join("o")).unwrap();
    let dir = Dir::public();
    as_user("watch --json").arg(&dir.join("record")).words("-- sh -c").arg(WATCHED).exits(0);
    let watched: Value = serde_json::from_slice(&fs::read(dir.join("record")).unwrap()).unwrap();
    let workload = as_user(WORKLOAD).record();
    [compared.at("cases.0"), compared.at("cases.1"), watched.at("cases.0"), workload.at("cases.0")]
        .map(Toll::of)
}

/// What each load costs with no neighbour. For a command that is the kernel's own total for all tasks,
/// without iotoll. iotoll's workload cannot run without it, so that is the median of its own figures.
fn true_ms(mount: &Mount, user: User) -> [f64; 4] {
    static COMMANDS: OnceLock<[f64; 3]> = OnceLock::new();
    static WORKLOADS: [OnceLock<f64>; 2] = [const { OnceLock::new() }; 2];
    let [copy, sleeper, watched] = *COMMANDS.get_or_init(|| {
        [COMPARED[0], COMPARED[1], WATCHED]
            .map(|script| (0..20).map(|_| counted_ms(mount, script)).sum::<f64>() / 20.0)
    });
    let workload = WORKLOADS[usize::from(user == User::Root)].get_or_init(|| {
        let alone = || user.runs(iotoll(WORKLOAD).in_directory(mount.path())).record();
        median((0..5).filter_map(|_| Some(Toll::of(alone().at("cases.0"))?.ms)).collect())
    });
    let _ = fs::remove_file(mount.dir().join("o"));
    [copy, sleeper, watched, *workload]
}

/// The CPU time of all tasks while a script runs and its data is flushed, less that at rest.
fn counted_ms(mount: &Mount, script: &str) -> f64 {
    let flush = || rustix::fs::syncfs(File::open(mount.path()).unwrap()).unwrap();
    let during = |work: &mut dyn FnMut()| {
        let (before_ns, began) = (cpuacct_ns(), Instant::now());
        work();
        sleep(Duration::from_millis(10));
        ((cpuacct_ns() - before_ns) as f64 / 1e6, began.elapsed().as_secs_f64())
    };
    let _ = fs::remove_file(mount.dir().join("o"));
    flush();
    sleep(Duration::from_millis(20));
    let (rest_ms, rest_seconds) = during(&mut || sleep(Duration::from_millis(200)));
    // iotoll does not count the shell's own start.
    let run = |script: &str| {
        assert!(
            Command::new("sh")
                .args(["-c", script])
                .current_dir(mount.path())
                .status()
                .unwrap()
                .success()
        );
    };
    let (shell_ms, _) = during(&mut || run(":"));
    let (ms, seconds) = during(&mut || (run(script), flush()).1);
    ms - rest_ms * seconds / rest_seconds - if script == WATCHED { 0.0 } else { shell_ms }
}
