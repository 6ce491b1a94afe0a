//! Loads that write, beside a neighbour that writes to the same filesystem or to another.
//!
//! The same work costs a fifth more or less from one minute to the next. So the truth for a run is the
//! kernel's count of the load's own threads in that very run, plus the rest of its toll with no neighbour.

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
    own_ms: f64,
    wall_ms: f64,
}

impl Toll {
    fn of(case: &Value) -> Option<Self> {
        let summary = case.at("summary");
        let wall_ms = summary.number("wall_seconds") / summary.number("trials") * 1e3;
        let ms = |end: &str| Some(summary["cpu"]["cores"][end].as_f64()? * wall_ms);
        let own_ms = summary.number("cpu.own_cores.mean") * wall_ms;
        Some(Self { ms: ms("mean")?, own_ms, interval_ms: ms("low").zip(ms("high")), wall_ms })
    }

    fn is_right(self, deferred_ms: f64) -> bool {
        let true_ms = self.own_ms + deferred_ms;
        (self.ms - true_ms).abs() <= (0.15 * true_ms).max(0.01 * self.wall_ms)
            || self.interval_ms.is_some_and(|(low, high)| (low..=high).contains(&true_ms))
    }
}

pub fn print_table() {
    let writers =
        [("other", Writer::OnBtrfs), ("same", Writer::OnSameFilesystem), ("none", Writer::None)];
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
    table(
        "Commands that write, with no neighbour; ms of CPU",
        &["iotoll", "cpuacct", "Median ratio"],
        &[
            ("command-cp", COMPARED[0]),
            ("command-commits", "dd if=f of=o bs=64k oflag=dsync status=none"),
        ],
        |script| against_cpuacct(script),
    );
}

impl Row {
    fn cells(&self) -> Vec<String> {
        let ours = Mount::ext4(4096 * MIB);
        ours.dir().file("f", 8 * MIB);
        let other =
            (self.writer == Writer::OnBtrfs).then(|| Mount::btrfs_of(8192 * MIB, "compress=zstd"));
        let truths = deferred_ms(&ours, self.user);
        let written_to = other.as_ref().unwrap_or(&ours);
        let _writer = (self.writer != Writer::None)
            .then(|| start_writer(written_to.path(), NEIGHBOURS_FILE_BYTES));
        let runs = Runs::of_iotoll(&self.name, || measure(&ours, self.user));
        let cell = |(load, deferred_ms): (usize, f64)| {
            let printed = runs.filter_map(|tolls| tolls[load]);
            let span =
                if printed.len() == 0 { "none".to_owned() } else { printed.span(|toll| toll.ms) };
            let (right, left_out) =
                (printed.tally(|toll| toll.is_right(deferred_ms)), runs.len() - printed.len());
            format!("{span}; {right} right, {left_out} left out")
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
    fs::remove_file(mount.dir().join("o")).unwrap();
    [compared.at("cases.0"), compared.at("cases.1"), watched.at("cases.0"), workload.at("cases.0")]
        .map(Toll::of)
}

/// What each load costs beyond its own threads, with no neighbour.
fn deferred_ms(mount: &Mount, user: User) -> [f64; 4] {
    static BY_USER: [OnceLock<[f64; 4]>; 2] = [const { OnceLock::new() }; 2];
    *BY_USER[usize::from(user == User::Root)].get_or_init(|| {
        let runs = [(); 3].map(|()| measure(mount, user));
        let deferred = |load: usize| {
            runs.iter().filter_map(move |run| run[load]).map(|toll| toll.ms - toll.own_ms)
        };
        [0, 1, 2, 3].map(|load| median(deferred(load).collect()))
    })
}

/// Holds the toll with no neighbour against the kernel's total for all tasks, in turns.
fn against_cpuacct(script: &str) -> Vec<String> {
    let mount = Mount::ext4(4096 * MIB);
    mount.dir().file("f", 8 * MIB);
    let runs = Runs::of_iotoll(script, || {
        let counted_ms = (0..10).map(|_| counted_ms(&mount, script)).sum::<f64>() / 10.0;
        let command =
            iotoll("compare --prepare").arg(PREPARE).arg(script).in_directory(mount.path());
        [Toll::of(command.unprivileged().record().at("cases.0")).unwrap().ms, counted_ms]
    });
    let ratio = |[billed, counted]: &[f64; 2]| billed / counted;
    vec![
        runs.span(|run| run[0]),
        runs.span(|run| run[1]),
        format!("{:.2}", median(runs.values(ratio))),
    ]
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
    ms - rest_ms * seconds / rest_seconds - shell_ms
}
