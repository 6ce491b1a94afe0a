//! `layers` on a filesystem, and on a target that fails one of its rows.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::support::MIB;
use crate::support::files::Dir;
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::run::iotoll;

#[test]
#[ignore = "needs root, loop devices and XFS"]
fn the_device_under_a_filesystem_is_read_where_the_scratch_file_lay() {
    for mount in [Mount::ext4(64 * MIB), Mount::xfs()] {
        let command = iotoll("layers --size 8m --time 20ms").arg(mount.path()).quick();
        let record = command.clone().record();
        assert_eq!(record.count("written_bytes"), 8 * MIB);
        let device = mount.device().path();
        let label = format!("{} sync direct", mount.device().name());
        let row = record.list("cases").iter().find(|case| case["label"] == label).unwrap();
        assert_eq!((row.text("status"), row.text("workloads.0.target.path")), ("done", device));

        // The device began blank, and of all that is on it only the scratch file was random,
        // but for the places of signatures in its first page.
        let mut data = vec![0; row.count("workloads.0.size_bytes") as usize];
        let offset = row.count("workloads.0.offset_bytes");
        File::open(mount.device().backing()).unwrap().read_exact_at(&mut data, offset).unwrap();
        let is_random = |page: &[u8]| page.iter().filter(|&&byte| byte == 0).count() < 64;
        assert!(
            data.len() as u64 >= 2 * MIB && data.chunks(4096).skip(1).all(is_random),
            "{}",
            row["workloads"]
        );

        for command in [command.clone().unprivileged(), command.words("--op write")] {
            let record = command.record();
            assert!(
                record
                    .list("cases")
                    .iter()
                    .all(|case| case["workloads"][0]["target"]["path"] != device)
            );
        }
    }
}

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
