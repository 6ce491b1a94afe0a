//! fio's ordinary text, as the scripts that search it expect.

use std::time::Duration;

use crate::support::MIB;
use crate::support::fuse::FuseDevice;
use crate::support::json::Fields;
use crate::work_dir::{BOTH, Program, WorkDir};

/// A line with its numbers, their prefixes and their padding left out.
fn form(line: &str) -> String {
    let line = ["nsec", "usec", "msec"]
        .iter()
        .fold(line.to_owned(), |line, unit| line.replace(unit, "sec"));
    let line = ["KiB", "MiB", "GiB", "kB", "MB", "GB"]
        .iter()
        .fold(line, |line, unit| line.replace(unit, "B"));
    let indent = &line[..line.len() - line.trim_start().len()];
    indent.to_owned() + &line.replace(|c: char| c.is_ascii_digit() || "kM. ".contains(c), "")
}

fn results(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .skip_while(|line| !line.contains("groupid"))
        .take_while(|line| !line.starts_with("Disk") && !line.starts_with('#'))
}

/// The number after `key` in the first line that has `mark`.
fn figure(text: &str, mark: &str, key: &str) -> f64 {
    let line = text
        .lines()
        .find(|line| line.contains(mark))
        .unwrap_or_else(|| panic!("no {mark} in {text}"));
    let rest = line.split_once(key).unwrap().1.trim_start();
    let unit_ns = if line.contains("(msec)") {
        1e6
    } else if line.contains("(usec)") {
        1e3
    } else {
        1.0
    };
    unit_ns
        * rest[..rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap()]
            .parse::<f64>()
            .unwrap()
}

#[test]
#[ignore = "needs fio"]
fn the_text_has_fios_lines_in_fios_order() {
    let job = "--size=1m --time_based --runtime=1200ms --rate_iops=300 --name=a --description=d --rw=randrw --ioengine=libaio \
               --iodepth=4 --numjobs=2 --group_reporting --name=b --new_group --rw=write --fdatasync=1 --lat_percentiles=1";
    let [fio, ours] = BOTH.map(|program| {
        let text = WorkDir::new().as_fio(program, job);
        // How many lines the classes and percentiles fill is a matter of chance.
        let lines = results(&text)
            .filter(|line| !line.starts_with("  lat (") && !line.contains('|') && !line.is_empty());
        let heading = text.lines().filter(|line| line.contains("(g=")).map(str::to_owned);
        Vec::from_iter(heading.chain(lines.map(|line| form(line.split("pid=").next().unwrap()))))
    });
    assert_eq!(fio, ours);
}

#[test]
#[ignore = "needs root, FUSE and fio"]
fn on_a_device_of_known_speed_the_figures_are_fios() {
    let run = |program| {
        let device = FuseDevice::sized(16 * MIB)
            .latency(Duration::from_millis(20))
            .served_at_once(4)
            .mount();
        let job = "--name=a --direct=1 --rw=randread --ioengine=libaio --iodepth=4 --time_based --runtime=3 --filename";
        WorkDir::new().as_fio(program, &format!("{job} {}", device.file()))
    };
    // They run at the same time, so that other tests delay both devices alike.
    let [fio, ours] = std::thread::scope(|scope| {
        BOTH.map(|program| scope.spawn(move || run(program))).map(|thread| thread.join().unwrap())
    });
    for (mark, key) in [
        ("read:", "IOPS="),
        ("read:", "BW="),
        (" clat (", "avg="),
        ("  lat (", "avg="),
        ("50.00th", "50.00th=["),
        ("bw (", "avg="),
        ("iops  ", "avg="),
        ("READ:", "bw="),
        ("READ:", "io="),
        ("READ:", "run="),
        ("issued", "total="),
    ] {
        let ratio = figure(&ours, mark, key) / figure(&fio, mark, key);
        assert!((ratio - 1.0).abs() < 0.05, "{mark} {key}: {fio}{ours}");
    }
}

#[test]
fn the_lines_after_the_text_match_no_pattern_for_it() {
    let text = WorkDir::new().as_fio(
        Program::Iotoll,
        "--size=1m --name=read_iops --name=write --stonewall --rw=write --iodepth=4 --eta=never",
    );
    let own = Vec::from_iter(text.lines().skip_while(|line| !line.starts_with("# iotoll")));
    assert!(
        own.iter().any(|line| line.contains("cores") || line.contains("no figure for CPU"))
            && own.iter().any(|line| line.contains("[unflushed]")),
        "{text}"
    );
    for pattern in ["=", "read:", "write:", "iops", "bw", "b/s", "lat (", "avg", "th=", "msec"] {
        assert!(
            own.iter().all(|line| !line.to_lowercase().contains(pattern)),
            "{pattern} in {own:#?}"
        );
    }
}

/// As a disk benchmark with a window does: it makes an empty file, has it filled, and runs each test on it.
#[test]
fn a_sequence_of_calls_on_one_file_needs_no_consent_and_says_nothing_on_standard_error() {
    let work = WorkDir::new();
    work.write("test.tmp", "");
    let shared = "--output-format=json --filename=test.tmp --size=2m --zero_buffers=0";
    work.iotoll(shared).words("--create_only=1 --name=prepare").exits(0);
    for (rw, direction) in [("read", "read"), ("randwrite", "write"), ("randrw", "read")] {
        let options = "--ioengine=libaio --randrepeat=0 --refill_buffers --end_fsync=1 --rwmixread=70 --bs=4k --runtime=5 --iodepth=8";
        let outcome =
            work.iotoll(shared).words(options).words(&format!("--name={rw} --rw={rw}")).exits(0);
        let figures = ["bw", "iops", "clat_ns.mean"]
            .map(|figure| outcome.json().number(&format!("jobs.0.{direction}.{figure}")));
        assert!(
            figures.iter().all(|figure| *figure > 0.0) && outcome.stderr.is_empty(),
            "{outcome}"
        );
    }
}
