//! How fast iotoll's own loop is beside fio's, where the storage is no limit.
//!
//! `cargo bench --bench speed [-- ROW...]`; the variable `FIO` names the fio to use.

#[path = "../common/mod.rs"]
mod common;
#[path = "../../tests/support/mod.rs"]
pub mod support;

use common::{Fio, median, span, table, verdict};
use support::MIB;
use support::files::Dir;
use support::json::Fields;
use support::run::iotoll;

const PAIRS: usize = 7;

/// Small enough to stay in the processor's cache, so that the programs are measured and not the memory.
const FILE_BYTES: u64 = 16 * MIB;

const IOTOLL_ALWAYS: &str = "--pattern random --bs 4k --time 1s --trials 1 --warmup 0";

/// Like iotoll, fio records one latency per I/O, with percentiles. Its other two are switched off.
const FIO_ALWAYS: &str = "rw=randread bs=4k invalidate=0 disable_slat=1 disable_lat=1";

struct Row {
    iotoll: &'static str,
    fio: &'static str,
    least_ratio: f64,
}

const ROWS: &[(&str, Row)] = &[
    ("null", Row { iotoll: "--engine null", fio: "ioengine=null", least_ratio: 2.0 }),
    (
        "cached-sync",
        Row { iotoll: "--mode cached --engine sync", fio: "ioengine=psync", least_ratio: 1.15 },
    ),
    (
        "cached-uring-32",
        Row {
            iotoll: "--mode cached --engine uring --depth 32",
            fio: "ioengine=io_uring iodepth=32 fixedbufs registerfiles \
                  iodepth_batch_submit=32 iodepth_batch_complete_max=32",
            least_ratio: 1.15,
        },
    ),
];

fn main() {
    let title = format!(
        "Random 4k reads on one thread, recording latency; medians of {PAIRS} pairs of 1 s"
    );
    table(&title, &["iotoll, kIOPS", "fio, kIOPS", "Ratio", "Range", "Goal", "Met"], ROWS, measure);
}

fn measure(row: &Row) -> Vec<String> {
    let dir = Dir::temporary();
    let file = dir.file("data", FILE_BYTES);
    // Or its writeback would land in somebody's second.
    std::fs::File::open(&file).unwrap().sync_all().unwrap();
    let ours = || {
        let record = iotoll("run").arg(&file).words(IOTOLL_ALWAYS).words(row.iotoll).record();
        record.number("cases.0.summary.iops.mean")
    };
    let theirs = || {
        std::fs::read(&file).unwrap();
        let fio = Fio::run(&file, 1, &format!("size={FILE_BYTES} {FIO_ALWAYS} {}", row.fio));
        assert!(fio.0.count("read.clat_ns.N") > 0, "fio recorded no latency");
        fio.iops()
    };
    // Each goes first in turn, so that drift favours neither.
    let pair = |index| {
        if index % 2 == 0 {
            (ours(), theirs())
        } else {
            let fio_iops = theirs();
            (ours(), fio_iops)
        }
    };
    let (our_iops, fio_iops): (Vec<_>, Vec<_>) = (0..PAIRS).map(pair).unzip();
    let ratios: Vec<_> =
        our_iops.iter().zip(&fio_iops).map(|(ours, theirs)| ours / theirs).collect();
    let ratio = median(ratios.clone());
    vec![
        format!("{:.0}", median(our_iops) / 1e3),
        format!("{:.0}", median(fio_iops) / 1e3),
        format!("{ratio:.2}"),
        span(&ratios, 2),
        format!("{:.2}", row.least_ratio),
        verdict(ratio >= row.least_ratio),
    ]
}
