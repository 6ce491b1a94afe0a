//! Ranks that share a volume with a token bucket.

use std::time::Duration;

use crate::job::Job;
use crate::support::MIB;
use crate::support::fuse::FuseDevice;
use crate::support::json::Fields;
use crate::support::run::iotoll;

#[test]
#[ignore = "needs root, for namespaces and FUSE"]
fn the_ranks_together_report_the_rate_that_the_volume_holds() {
    let device = FuseDevice::sized(64 * MIB).capped_iops(200.0, Duration::from_secs(2)).mount();
    let run = iotoll("run --pattern random --time 250ms --trials 3").arg(device.file());
    let record = Job::on("a b").of(run).record();
    assert!((record.number("caps.0.iops") - 200.0).abs() < 6.0, "{}", record["caps"]);
    // A busy machine may lose some requests, but nothing can add any.
    let iops = record.number("cases.0.summary.iops.mean");
    assert!((100.0..206.0).contains(&iops), "{iops}");
}
