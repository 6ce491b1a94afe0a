//! Two runs at once.

use std::fs;

use rustix::process::Signal;

use crate::commands::{briefly, for_all, succeeds};
use crate::support::MIB;
use crate::support::block::LoopDevice;
use crate::support::files::{Dir, names_in};
use crate::support::json::Fields;
use crate::support::run::{iotoll, run_on};

/// Each has a seed of its own, so a shared scratch file would fail verification.
fn share(directory: &str) {
    let (before, outputs) = (names_in(directory), Dir::temporary());
    let table = outputs.join("both.csv");
    let options = "--op write,read --verify --size 1m --bs 64k --time 50ms --trials 4 --csv";
    for_all(&[1, 2], |_| _ = succeeds(run_on(directory, options).arg(&table)));
    assert_eq!(names_in(directory), before);
    // Each has a home of its own, so the later one does not know the other's output.
    assert_eq!(names_in(outputs.path()), ["both.csv", "both.csv.~1~"]);
    assert_eq!(csv::Reader::from_path(&table).unwrap().records().map(Result::unwrap).count(), 2);
}

#[test]
fn two_runs_share_a_directory_and_an_output() {
    share(Dir::temporary().path());
}

/// The second writer is refused, a reader is not, and the first goes on undisturbed.
fn one_writer_at_a_time(target: &str) {
    let write = |options| run_on(target, options).words("--op write --bs 4k").destroy(target);
    let mut first = write("--rate 100iops --time 10min --json -").spawn();
    first.wait_until("it writes", || fs::read(target).unwrap()[..512] != [0; 512]);
    write("").exits(3).complains("in use");
    briefly("zones", target).words("--op write").destroy(target).exits(3).complains("in use");
    succeeds(briefly("run", target));
    iotoll("inspect").arg(target).exits(0);
    first.signal(Signal::INT);
    assert_eq!(first.exits(130).json().text("cases.0.status"), "partial");
}

#[test]
fn a_file_has_one_writer_at_a_time() {
    let dir = Dir::temporary();
    one_writer_at_a_time(&dir.sparse_file("file", MIB));
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_device_has_one_writer_at_a_time() {
    let device = LoopDevice::blank(MIB);
    one_writer_at_a_time(device.path());
}
