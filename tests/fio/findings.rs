//! A fio job gets no finding for what it did as asked.

use crate::support::files::Dir;
use crate::support::findings::{provoked, silent};
use crate::support::json::Fields;
use crate::support::run::{Iotoll, iotoll};

fn job(dir: &Dir, options: &str) -> Iotoll {
    iotoll("fio --name=a --size=1m --unlink=1").words(options).in_directory(dir.path())
}

#[test]
fn only_a_job_that_times_no_flush_is_unflushed() {
    let dir = Dir::temporary();
    provoked("unflushed", job(&dir, "--rw=write"));
    provoked("unflushed", job(&dir, "--rw=write --fsync=1000"));
    for flush in ["fsync_on_close=1", "end_fsync=1", "fsync=100", "fdatasync=100"] {
        let record = job(&dir, &format!("--rw=write --{flush}")).record();
        assert!(record.count("cases.0.summary.flush.ios") > 0, "{flush}");
        assert!(!record.has_finding("unflushed"), "{flush}");
    }
    silent("unflushed", job(&dir, "--rw=write --bs=256k --sync=1"));
}

#[test]
#[ignore = "needs root, prlimit and io_uring"]
fn buffers_are_unregistered_only_for_a_job_that_asked_to_register_them() {
    let dir = Dir::public();
    let locking_little =
        |options| job(&dir, options).unprivileged().under(&["prlimit", "--memlock=65536"]);
    silent("unregistered-buffers", locking_little("--ioengine=io_uring --bs=256k"));
    provoked("unregistered-buffers", locking_little("--ioengine=io_uring --bs=256k --fixedbufs"));
}
