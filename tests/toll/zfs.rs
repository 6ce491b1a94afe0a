//! Direct I/O on ZFS, whose reads are judged by all the machine's disks. With no ZFS here, a tracer
//! gives its answers, and an overlay stands in for a container on it.

use crate::support::files::Dir;
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::run::run_on;
use crate::support::{KIB, MIB, tool};

#[test]
#[ignore = "needs root, loop devices, overlay, cc and ptrace"]
fn direct_io_below_the_record_size_runs() {
    let dir = Dir::temporary();
    let wrapper = dir.join("zfs_statx");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/toll/zfs_statx.c");
    tool("cc", &["-o", &wrapper, source]);
    let base = Mount::ext4(32 * MIB);
    let [lower, upper, work] = ["lower", "upper", "work"].map(|name| base.dir().join(name));
    for folder in [&lower, &upper, &work] {
        std::fs::create_dir(folder).unwrap();
    }
    let options = format!("lowerdir={lower},upperdir={upper},workdir={work}");
    let overlay = Mount::of("overlay", &["-t", "overlay", "-o", &options]);
    let direct = |target: &str, options: &str| {
        run_on(target, options).words("--mode direct --size 1m --bytes 1m").under(&[&wrapper])
    };

    let record = direct(overlay.path(), "--op write,read --bs 4k,128k").record();
    assert_eq!(record.list("cases").len(), 4);
    for case in record.list("cases") {
        assert_eq!(case["status"], "done", "{}", case["reason"]);
        assert_eq!(case.count("workloads.0.target.alignment_bytes"), 4 * KIB);
        assert_eq!(case.count("workloads.0.target.zfs_record_bytes"), 128 * KIB);
    }
    let is_about_zfs = |finding: &&serde_json::Value| finding["evidence"]["filesystem"] == "zfs";
    let finding = record.list("findings").iter().find(is_about_zfs).unwrap();
    assert_eq!(finding["code"], "direct-fallback");
    assert!(finding.text("message").contains("may go through ZFS's cache"));
    // Only the small writes: reads of whole pages are direct, and a commit is durable either way.
    let label = |case| record.text(&format!("cases.{case}.label"));
    assert_eq!(finding.list("cases").iter().map(label).collect::<Vec<_>>(), ["4k write"]);
    let commits = direct(overlay.path(), "--op write --bs 4k --flush 1 --time 20ms").record();
    assert!(!commits.has_finding("direct-fallback"), "{}", commits["findings"]);
    // ZFS 2.3 refuses less than a page, and other filesystems mean what they say.
    direct(overlay.path(), "--bs 512").exits(2).complains("multiple of 4096 bytes");
    direct(base.path(), "--bs 4k").exits(2).complains("multiple of 131072 bytes");
}
