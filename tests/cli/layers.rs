//! `layers` on a target that fails one of its rows.

use crate::support::MIB;
use crate::support::files::Dir;
use crate::support::json::Fields;
use crate::support::run::iotoll;

#[test]
#[ignore = "needs strace"]
fn a_failed_row_leaves_the_others_whole() {
    let dir = Dir::temporary();
    let failing_aio = "strace -f -qq -o /dev/null -e trace=io_submit -e inject=io_submit:error=EIO";
    let wrapper: Vec<_> = failing_aio.split(' ').collect();
    let command = iotoll("layers").arg(&dir.file("data", 4 * MIB)).under(&wrapper).quick();
    let record = command.words("--json -").exits(1).json();
    let ran = record.list("cases").iter().filter(|case| case["status"] != "skipped");
    let (failed, others): (Vec<_>, Vec<_>) = ran.partition(|case| case["label"] == "aio direct");
    assert_eq!(failed[0].text("status"), "failed");
    assert!(others.len() >= 3);
    for case in others {
        assert_eq!((case.text("status"), case.measured_trials().len()), ("done", 2));
    }
    assert!(record.at("layers.conclusion").is_string());
}
