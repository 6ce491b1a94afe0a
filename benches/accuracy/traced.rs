//! One program's figures from the trace, beside a neighbour that shares its deferred work.

use std::fs::{self, File};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::common::{cpuacct_cores, median, span, table};
use crate::databases::Database;
use crate::runs::Runs;
use crate::support::fuse::BurningDaemon;
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::programs::Program;
use crate::support::run::iotoll;
use crate::support::{MIB, cpu_time};

const WATCHED: Duration = Duration::from_secs(2);
/// A program runs for long enough to be watched in the middle.
const TIME: Duration = Duration::from_secs(3);

/// The truth of a run, and iotoll's figure.
type Row = fn() -> Runs<[f64; 2]>;

pub fn print_table() {
    table(
        "A program beside a neighbour, against the kernel's counters with it alone",
        &["Truth", "iotoll", "Ratio", "Within 15%"],
        &[
            ("traced-compression-cores", compression as Row),
            ("traced-light-client-cores", light_client),
            ("traced-logger-kb", || commits(true)),
            ("traced-postgres-kb", || commits(false)),
            ("traced-pgbench-server-seconds", server),
        ],
        |row| {
            let runs = row();
            let truth = median(runs.values(|[truth, _]| *truth));
            vec![
                runs.span(|[truth, _]| *truth),
                runs.span(|[_, figure]| *figure),
                span(&runs.values(|[_, figure]| figure / truth), 2),
                runs.tally(|[_, figure]| (figure / truth - 1.0).abs() <= 0.15),
            ]
        },
    );
}

fn watch(pid: u32) -> Value {
    let options = format!("watch --time {}s --pid {pid}", WATCHED.as_secs());
    iotoll(&options).record().at("cases.0.summary").clone()
}

/// A third program flushes the filesystem, as the kernel would after half a minute.
fn while_flushing<T>(mount: &Mount, work: impl FnOnce() -> T + Send) -> T
where
    T: Send,
{
    std::thread::scope(|scope| {
        let work = scope.spawn(work);
        while !work.is_finished() {
            rustix::fs::syncfs(File::open(mount.path()).unwrap()).unwrap();
            sleep(Duration::from_millis(100));
        }
        work.join().unwrap()
    })
}

fn compression() -> Runs<[f64; 2]> {
    let mount = Mount::btrfs_of(1024 * MIB, "compress-force=zstd");
    let start = |name: &str| {
        _ = fs::remove_file(mount.dir().join(name));
        Program::BulkWriter.start(name, &mount.dir().join(name), TIME)
    };
    Runs::of_iotoll("compression", || {
        while_flushing(&mount, || {
            let idle_cores = cpuacct_cores(WATCHED / 4);
            let alone = start("writer");
            sleep(WATCHED / 4);
            let truth = cpuacct_cores(WATCHED) - idle_cores;
            drop(alone);
            let (writer, _neighbour) = (start("writer"), start("neighbour"));
            [truth, watch(writer.pid()).number("cpu.cores.mean")]
        })
    })
}

fn light_client() -> Runs<[f64; 2]> {
    let daemon = BurningDaemon::start("daemon", Duration::from_micros(200));
    Runs::of_iotoll("light client", || {
        let alone = Program::Reader(100).start("light", daemon.file(), TIME);
        let clocks = || cpu_time(daemon.pid()).unwrap() + cpu_time(alone.pid()).unwrap();
        sleep(WATCHED / 4);
        let (before, began) = (clocks(), Instant::now());
        sleep(WATCHED);
        let truth = (clocks() - before).div_duration_f64(began.elapsed());
        drop(alone);
        let _heavy = Program::Reader(2000).start("heavy", daemon.file(), TIME);
        let light = Program::Reader(100).start("light", daemon.file(), TIME);
        [truth, watch(light.pid()).number("cpu.cores.mean")]
    })
}

/// A logger and PostgreSQL share an ext4, and one of them is watched.
fn commits(watches_logger: bool) -> Runs<[f64; 2]> {
    let mount = Mount::ext4(512 * MIB);
    let postgres = Database::postgres(mount.path());
    rustix::fs::syncfs(File::open(mount.path()).unwrap()).unwrap();
    let start_logger = || {
        _ = fs::remove_file(mount.dir().join("log"));
        Program::Logger.start("logger", &mount.dir().join("log"), TIME)
    };
    Runs::of_iotoll("commits", || {
        let (logger, client) = match watches_logger {
            true => (Some(start_logger()), None),
            false => (None, Some(postgres.start_client(TIME))),
        };
        sleep(WATCHED / 10);
        let ((), counters) = mount.device().counting(|| sleep(WATCHED));
        drop((logger, client.map(|mut client| client.wait())));

        let (logger, mut client) = (start_logger(), postgres.start_client(TIME));
        let summary = watch(if watches_logger { logger.pid() } else { postgres.pid() });
        client.wait().unwrap();
        let truth = counters.write_bytes as f64 / WATCHED.as_secs_f64();
        [truth / 1e3, summary.number("bytes_per_second.mean") / 1e3]
    })
}

/// The truth is what the server's cgroup counts in the same run.
fn server() -> Runs<[f64; 2]> {
    let mount = Mount::ext4(512 * MIB);
    let postgres = Database::postgres(mount.path());
    let counted_seconds = || {
        let ns = fs::read_to_string(format!("{}/cpuacct.usage", postgres.cgroup.0)).unwrap();
        ns.trim().parse::<f64>().unwrap() / 1e9
    };
    Runs::of_iotoll("pgbench", || {
        let (before, json) = (counted_seconds(), mount.dir().join("record.json"));
        _ = fs::remove_file(&json);
        let watch = iotoll("watch --json").arg(&json).arg("--");
        let pgbench = postgres.client_words().iter().fold(watch, |line, word| line.arg(word));
        pgbench.words("--client 4 --time 2").exits(0);
        let record: Value = serde_json::from_slice(&fs::read(json).unwrap()).unwrap();
        let case = record.at("cases.0");
        let seconds = case.part_cores("process", "postgres") * case.number("summary.wall_seconds");
        [counted_seconds() - before, seconds]
    })
}
