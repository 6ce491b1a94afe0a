//! The table of owners: each of three programs at once, against the same program alone.

use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;

use crate::common::{median, span, table};
use crate::databases::Database;
use crate::runs::Runs;
use crate::support::MIB;
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::programs::Program;
use crate::support::run::iotoll;

const TIME: Duration = Duration::from_secs(2);
const TRACE_START: Duration = Duration::from_millis(400);
const MOUNT_BYTES: u64 = 1024 * MIB;

/// The programs go by the names of their processes.
type Trio = [&'static str; 3];
const DATABASES: Trio = ["postgres", "redis-server", "bulk"];
const SMALL_PROGRAMS: Trio = ["logger", "mapper", "bulk"];

pub fn print_table() {
    let ext4: fn() -> Mount = || Mount::ext4(MOUNT_BYTES);
    let xfs: fn() -> Mount = || Mount::xfs_of(MOUNT_BYTES);
    let btrfs: fn() -> Mount = || Mount::btrfs_of(MOUNT_BYTES, "defaults");
    table(
        "Three programs at once, over each alone: bytes, runs within 10%, toll, runs within 15%, pidstat's bytes",
        &["First", "Second", "Bulk writer", "Most unattributed"],
        &[
            ("owners-ext4-databases", (ext4, DATABASES)),
            ("owners-ext4-small", (ext4, SMALL_PROGRAMS)),
            ("owners-xfs-databases", (xfs, DATABASES)),
            ("owners-xfs-small", (xfs, SMALL_PROGRAMS)),
            ("owners-btrfs-databases", (btrfs, DATABASES)),
            ("owners-btrfs-small", (btrfs, SMALL_PROGRAMS)),
        ],
        |(mount, trio)| row(&Scene::on(mount(), *trio), *trio),
    );
}

fn row(scene: &Scene, trio: Trio) -> Vec<String> {
    // The machine's speed drifts, so each run is held against lone runs just before it.
    let runs =
        Runs::of_iotoll("owners", || (trio.map(|name| scene.run(&[name])), scene.run(&trio)));
    let cell = |(index, name): (usize, &str)| {
        let device_bytes = median(runs.values(|(alone, _)| alone[index].device_bytes));
        let cpu_seconds = median(runs.values(|(alone, _)| alone[index].owners[0].cpu_seconds));
        let bytes = runs.filter_map(|(_, all)| Some(all.owners[index].bytes / device_bytes));
        let toll = runs.filter_map(|(_, all)| Some(all.owners[index].cpu_seconds / cpu_seconds));
        format!(
            "{name}: {}; {}; {}; {}; {:.2}",
            span(&bytes.values(|ratio| *ratio), 2),
            bytes.tally(|ratio| (ratio - 1.0).abs() <= 0.1),
            span(&toll.values(|ratio| *ratio), 2),
            toll.tally(|ratio| (ratio - 1.0).abs() <= 0.15),
            median(runs.values(|(_, all)| all.owners[index].pidstat_bytes)) / device_bytes,
        )
    };
    let unattributed = runs.values(|(_, all)| all.unattributed_bytes / all.device_bytes);
    let most = format!("{:.1}%", 100.0 * unattributed.into_iter().fold(0.0, f64::max));
    trio.into_iter().enumerate().map(cell).chain([most]).collect()
}

#[derive(Debug)]
struct Run {
    /// By the device's own counter.
    device_bytes: f64,
    unattributed_bytes: f64,
    owners: Vec<Owner>,
}

#[derive(Debug)]
struct Owner {
    bytes: f64,
    cpu_seconds: f64,
    pidstat_bytes: f64,
}

struct Scene {
    databases: Vec<(&'static str, Database)>,
    mount: Mount,
}

impl Scene {
    fn on(mount: Mount, trio: Trio) -> Self {
        let mut databases = Vec::new();
        if trio == DATABASES {
            databases.push(("postgres", Database::postgres(mount.path())));
            databases.push(("redis-server", Database::redis(mount.path())));
        }
        Self { databases, mount }
    }

    fn flush(&self) {
        rustix::fs::syncfs(File::open(self.mount.path()).unwrap()).unwrap();
    }

    fn run(&self, names: &[&str]) -> Run {
        names.iter().for_each(|name| _ = fs::remove_file(self.mount.dir().join(name)));
        self.flush();
        let watch = iotoll("watch --json - --device").arg(self.mount.device().name()).spawn();
        sleep(TRACE_START);
        let (pidstat, counters) = self.mount.device().counting(|| self.work(names));
        watch.signal(Signal::INT);
        let record = watch.exits(130).json();

        let summary = record.at("cases.0.summary");
        let sum = |name: &str, field| {
            let rows = summary.list("owners").iter().filter(|row| row["name"] == name);
            rows.map(|row| row.number(field)).sum::<f64>()
        };
        let owner = |name: &&str| Owner {
            bytes: sum(name, "device_written_bytes"),
            cpu_seconds: sum(name, "cores") * summary.number("wall_seconds"),
            pidstat_bytes: written_per_second(&pidstat, name) * TIME.as_secs_f64(),
        };
        Run {
            device_bytes: counters.write_bytes as f64,
            unattributed_bytes: sum("unattributed", "device_written_bytes"),
            owners: names.iter().map(owner).collect(),
        }
    }

    /// Runs the programs to their end and flushes what they left. Returns what pidstat saw.
    fn work(&self, names: &[&str]) -> String {
        let (mut clients, mut programs) = (Vec::new(), Vec::new());
        for name in names {
            let program = match self.databases.iter().find(|(known, _)| known == name) {
                Some((_, database)) => {
                    clients.push(database.start_client(TIME));
                    continue;
                }
                None if *name == "logger" => Program::Logger,
                None if *name == "mapper" => Program::Mapper,
                None => Program::BulkWriter,
            };
            programs.push(program.start(name, &self.mount.dir().join(name), TIME));
        }
        sleep(TIME / 8);
        let pidstat =
            Command::new("pidstat").args(["-dh", "1", "1"]).stdout(Stdio::piped()).output();
        drop(programs);
        clients.iter_mut().for_each(|client| assert!(client.wait().unwrap().success()));
        self.flush();
        String::from_utf8(pidstat.expect("pidstat is installed").stdout).unwrap()
    }
}

/// A line ends with the KiB written a second, two more figures and the name.
fn written_per_second(pidstat: &str, name: &str) -> f64 {
    let written = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [.., kib, _, _, program] if program == name => kib.parse::<f64>().ok(),
        _ => None,
    };
    1024.0 * pidstat.lines().filter_map(written).sum::<f64>()
}
