//! Traces that are written and replayed.

use crate::support::block::LoopDevice;
use crate::support::files::assert_untouched;
use crate::support::fuse::{FuseDevice, Op};
use crate::support::json::Fields;
use crate::support::{KIB, MIB};
use crate::work_dir::{BOTH, Program, WorkDir};

fn replayed(program: Program, trace: impl AsRef<[u8]>, options: &str) -> Vec<(Op, u64, u64)> {
    let (work, device) = (WorkDir::new(), FuseDevice::sized(MIB).mount());
    work.write("trace", trace);
    let job = format!("[a] read_iolog=trace replay_redirect={} direct=1 {options}", device.file());
    let destroy = if options.contains("rw=read") { Vec::new() } else { vec![device.file()] };
    work.run(program, &job, &destroy);
    device.log().iter().map(|request| (request.op, request.offset, request.length)).collect()
}

/// One event of blktrace. The categories are 1 for a read, 2 for a write and 4 for a flush.
fn event(
    time_ms: u64,
    (sector, bytes): (u64, u32),
    (action, categories): (u32, u32),
    payload: &[u8],
) -> Vec<u8> {
    let words =
        [bytes, action | categories << 16, 1, 8 << 20 | 16, 0, (payload.len() as u32) << 16];
    let start = [0x6561_7407, time_ms * 1_000_000 + 1, sector].map(u64::to_le_bytes);
    [start.as_flattened(), words.map(u32::to_le_bytes).as_flattened(), payload].concat()
}

#[test]
#[ignore = "needs root, FUSE and fio"]
fn each_format_is_replayed_as_fio_replays_it() {
    let second = "fio version 2 iolog\n/x add\n/x open\n/x write 8192 4096\n/x datasync 0 0\n/x read 512 1024\n/x write 0 65536\n/x close\n";
    let third = "fio version 3 iolog\n1 /x add\n2 /x open\n30 /x read 4096 4096\n40 /x write 0 512\n50 /x sync 0 0\n55 /x read 0 512\n60 /x close\n";
    let (queue, complete, note) = (1, 8, (0, 1 << 10));
    let binary = [
        event(0, (0, 0), note, b"name\0"),
        event(0, (16, 4096), (queue, 2), b""),
        event(1, (16, 4096), (complete, 2), b""),
        event(2, (8, 1024), (queue, 1), b""),
    ];
    for trace in [second.into(), third.into(), binary.concat()] {
        let [fio, ours] = BOTH.map(|program| replayed(program, &trace, "replay_no_stall=1"));
        assert!(fio == ours && ours.len() >= 2, "{fio:?} {ours:?}");
    }
}

#[test]
#[ignore = "needs root, FUSE and fio"]
fn each_program_replays_what_the_other_wrote() {
    for (writer, reader) in [(Program::Fio, Program::Iotoll), (Program::Iotoll, Program::Fio)] {
        let (work, device) = (WorkDir::new(), FuseDevice::sized(MIB).mount());
        let job = format!(
            "[a] filename={} rw=randrw bsrange=4k-16k direct=1 write_iolog=trace",
            device.file()
        );
        work.run(writer, &job, &[device.file()]);
        let made = Vec::from_iter(
            device.log().iter().map(|request| (request.op, request.offset, request.length)),
        );
        assert_eq!(replayed(reader, work.read("trace"), ""), made, "{writer:?}");
    }
}

#[test]
#[ignore = "needs root"]
fn trims_in_a_trace_reach_a_device_under_any_engine() {
    let (work, device) = (WorkDir::new(), LoopDevice::filled(MIB));
    work.write(
        "trace",
        format!("fio version 2 iolog\n{0} trim 0 262144\n{0} write 0 4096\n", device.path()),
    );
    for engine in ["psync", "libaio", "io_uring"] {
        let job = format!("[a] read_iolog=trace direct=1 iodepth=4 ioengine={engine}");
        let (_, kernel) = device.counting(|| work.run(Program::Iotoll, &job, &[device.path()]));
        assert_eq!((kernel.discard_bytes, kernel.write_bytes), (256 * KIB, 4 * KIB), "{engine}");
    }
}

#[test]
fn a_trace_keeps_its_times_unless_told_not_to() {
    let work = WorkDir::new();
    for (trace, options, milliseconds, reads) in [
        ("3 iolog\n5000000 f read 0 512\n5100000 f read 0 512", "", 100, 2),
        ("3 iolog\n0 f open\n30000000 f read 0 512\n30100000 f read 0 512", "", 100, 2),
        ("3 iolog\n1 f read 0 512\n10000001 f read 0 512", "replay_time_scale=10000", 100, 2),
        ("3 iolog\n1 f read 0 512\n30000000 f read 0 512", "replay_no_stall=1", 0, 2),
        ("3 iolog\n1 f open\n30000000 f read 0 512", "runtime=100ms", 0, 0),
        (
            "2 iolog\nf wait 50 0\nf read 0 512\nf wait 200 0\nf read 0 512",
            "replay_time_scale=900",
            200,
            2,
        ),
    ] {
        work.write("trace", format!("fio version {trace}"));
        let output = work.run(Program::Iotoll, &format!("[a] read_iolog=trace {options}"), &[]);
        assert!(
            (milliseconds..4000).contains(&output.count("jobs.0.read.runtime"))
                && output.count("jobs.0.read.total_ios") == reads,
            "{trace}"
        );
    }
}

#[test]
fn only_the_files_that_a_trace_writes_need_consent_and_that_comes_before_any_request() {
    let work = WorkDir::new();
    let [read, written] = ["my data", "log"].map(|name| work.dir.file(name, 64 * KIB));
    work.write("trace", "\u{feff}fio version 2 iolog\r\n\r\nnew write 0 512\r\n my data  READ 0 4096\r\nlog write 65536 512\r\n");
    let job = || work.iotoll("--name=a --read_iolog=trace");
    assert_untouched(&written, || job().exits(3)).complains("destroy log");
    assert!(!std::fs::exists(work.dir.join("new")).unwrap());
    let before = std::fs::read(&written).unwrap();
    assert_untouched(&read, || job().destroy("log").exits(0));
    assert_eq!(std::fs::read(&written).unwrap()[..65536], before);
}

#[test]
fn a_damaged_trace_is_refused_with_its_place_and_nothing_is_run() {
    let work = WorkDir::new();
    let text = |line: &str| format!("fio version 2 iolog\nf write 0 512\n{line}\n").into_bytes();
    let whole = event(0, (0, 512), (1, 2), b"");
    for (trace, message) in [
        (text("f write 0"), "trace:3: expected a file"),
        (text("f erase 0 512"), "trace:3:"),
        (text("f read 0 99999999999"), "trace:3: a length"),
        (text("f read 18446744073709551615 512"), "trace:3: offset"),
        (text(&"x".repeat(100_000)), "trace:3:"),
        (b"f read 0 512".to_vec(), "trace:1: a trace begins"),
        (
            b"fio version 3 iolog\nf read 0 512".to_vec(),
            "trace:2: the line does not begin with a time",
        ),
        (Vec::new(), "holds no request"),
        ([&whole[..], &whole[..20]].concat(), "at offset 48: the trace ends"),
        ([&whole[..], &[7; 48]].concat(), "at offset 48: no event"),
    ] {
        work.write("trace", trace);
        work.iotoll("--name=a --read_iolog=trace --replay_redirect=f").exits(2).complains(message);
    }
    assert!(!std::fs::exists(work.dir.join("f")).unwrap());
}
