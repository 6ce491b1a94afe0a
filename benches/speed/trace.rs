//! What the trace costs: the speed that it takes from others, its CPU, its start and its memory.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{WaitOptions, wait};

use crate::common::{Fio, median, span, table};
use crate::support::files::Dir;
use crate::support::mount::Mount;
use crate::support::run::{Running, iotoll};
use crate::support::{MIB, cpu_time, tool};

const PAIRS: usize = 21;
const MANY: u64 = 1_000_000;

pub fn tables() {
    table(
        "The cost of the trace, as root",
        &["Measured"],
        &[
            ("trace-reads, rate over that without it", reads as fn() -> String),
            ("trace-idle, cores", idle),
            ("trace-start, s", start),
            ("trace-processes, MB", processes),
            ("trace-files, MB", files),
            ("trace-day, MB", day),
        ],
        |measure| vec![measure()],
    );
}

fn watching(options: &str) -> Running {
    let running = iotoll("watch").words(options).spawn();
    sleep(Duration::from_millis(400));
    running
}

fn reads() -> String {
    let dir = Dir::temporary();
    let file = dir.file("data", 64 * MIB);
    let iops =
        || Fio::run(&file, 1, "rw=randread bs=4k direct=1 ioengine=io_uring iodepth=32").iops();
    let traced = || (watching(""), iops()).1;
    let pair = |index| {
        if index % 2 == 0 {
            [iops(), traced()]
        } else {
            let first = traced();
            [iops(), first]
        }
    };
    let pairs = Vec::from_iter((0..PAIRS).map(pair));
    let ratios = Vec::from_iter(pairs.iter().map(|[plain, traced]| traced / plain));
    let plain = median(pairs.iter().map(|[plain, _]| *plain).collect());
    format!("{:.3} ({}) at {plain:.0} IOPS", median(ratios.clone()), span(&ratios, 2))
}

/// The kernel times the programs while the handle of its statistics is open.
fn idle() -> String {
    const TIME: Duration = Duration::from_secs(10);
    let _timing = aya::sys::enable_stats(aya::sys::Stats::RunTime).unwrap();
    let running = watching("");
    let used = || {
        let programs = aya::programs::loaded_programs().flatten().map(|program| program.run_time());
        programs.sum::<Duration>() + cpu_time(running.pid()).unwrap()
    };
    let before = used();
    sleep(TIME);
    format!("{:.4}", (used() - before).div_duration_f64(TIME))
}

/// This is the whole of the shortest run, less its one interval.
fn start() -> String {
    let once = |_| {
        let began = Instant::now();
        iotoll("watch --time 50ms").exits(0);
        began.elapsed().as_secs_f64() - 0.05
    };
    format!("{:.2}", median((0..PAIRS).map(once).collect()))
}

/// Returns iotoll's peak, with the kernel's tables.
fn megabytes(running: &Running) -> String {
    let number = |text: String, key: &str| {
        let value = text.lines().find_map(|line| line.strip_prefix(key))?;
        value.split_whitespace().next()?.parse::<f64>().ok()
    };
    let folder = format!("/proc/{}", running.pid());
    let peak_kib =
        number(fs::read_to_string(format!("{folder}/status")).unwrap(), "VmHWM:").unwrap();
    let files = fs::read_dir(format!("{folder}/fdinfo")).unwrap().flatten();
    let locked = files.filter_map(|file| number(fs::read_to_string(file.path()).ok()?, "memlock:"));
    format!("{:.0}", (peak_kib * 1024.0 + locked.sum::<f64>()) / 1e6)
}

fn processes() -> String {
    let mount = Mount::ext4(64 * MIB);
    let (file, running) = (File::create(mount.dir().join("log")).unwrap(), watching(""));
    for index in 0..MANY {
        // SAFETY: the child makes only system calls.
        if unsafe { libc::fork() } == 0 {
            _ = file.write_at(b"x", index % 8192 * 4096);
            // SAFETY: nothing of the parent's is left to clean up.
            unsafe { libc::_exit(0) };
        }
        wait(WaitOptions::empty()).unwrap();
    }
    megabytes(&running)
}

fn files() -> String {
    let mount = Mount::xfs_of(1024 * MIB);
    let running = watching("--by file");
    for index in 0..MANY {
        fs::write(mount.dir().join(&format!("a-file-of-many-{index}")), "x").unwrap();
        _ = fs::remove_file(
            mount.dir().join(&format!("a-file-of-many-{}", index.wrapping_sub(1000))),
        );
    }
    tool("sync", &["-f", mount.path()]);
    megabytes(&running)
}

/// Memory stops growing once intervals are joined, so a minute of short ones stands for a day.
fn day() -> String {
    let running = watching("--interval 50ms --json /dev/null");
    sleep(Duration::from_secs(60));
    megabytes(&running)
}
