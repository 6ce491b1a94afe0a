//! The toll of small files.

use std::time::Duration;

use crate::support::fuse::FuseTree;
use crate::support::json::Fields;
use crate::support::run::iotoll;

#[test]
#[ignore = "needs root and FUSE"]
fn what_a_filesystem_burns_on_each_create_is_billed() {
    // On a busy host, waking an idle virtual CPU can add over 1 ms, so the burn must be much longer.
    let [plain, burning] = [0, 40].map(|ms| FuseTree::mount(Duration::from_millis(ms)));
    let record = iotoll("files --op create --file-size 0 --count 10 --trials 3")
        .arg(plain.path())
        .arg(burning.path())
        .record();
    let more_ns = record.number("cases.1.summary.cpu.ns_per_io.mean")
        - record.number("cases.0.summary.cpu.ns_per_io.mean");
    assert!((36e6..44e6).contains(&more_ns), "{more_ns}");
}
