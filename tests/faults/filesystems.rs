//! Each kind of filesystem, a read-only one, and a machine without `/sys` or `/proc`.

use std::fs;

use crate::commands::{MEASURING, OF_DIRECTORIES, ONCE, RECORD, briefly, for_all, succeeds};
use crate::support::block::LoopDevice;
use crate::support::files::{Dir, assert_untouched, names_in};
use crate::support::fuse::FuseDevice;
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::run::{Iotoll, iotoll, run_on};
use crate::support::{MIB, tool};

/// Every engine and mode must read back what it wrote, and the survey must run.
#[track_caller]
fn works_on(directory: &str, filesystem: &str) {
    let before = names_in(directory);
    let found = iotoll("inspect").arg(directory).record();
    assert_eq!(found.text("target.stack.0.driver"), filesystem);

    let options = "--op write,read --verify --engine sync,mmap,aio,uring --mode direct,buffered";
    let record = succeeds(run_on(directory, ONCE).words(options));
    for case in record.list("cases").iter().filter(|c| !c.text("label").contains("mmap direct")) {
        assert_eq!(case["status"], "done", "{}: {}", case["label"], case["reason"]);
        assert_eq!(case.count("trials.0.hosts.0.workloads.0.verified_bytes"), MIB);
    }
    let survey = succeeds(briefly("survey", directory));
    assert!(filesystem != "tmpfs" || survey.has_finding("cached"));
    assert_eq!(names_in(directory), before);
}

#[test]
#[ignore = "needs root, loop devices, AIO and io_uring"]
fn ext4_xfs_and_tmpfs() {
    let mounts =
        [(Mount::ext4(64 * MIB), "ext4"), (Mount::xfs(), "xfs"), (Mount::tmpfs(64 * MIB), "tmpfs")];
    for_all(&mounts, |(mount, filesystem)| works_on(mount.path(), filesystem));
}

#[test]
#[ignore = "needs root, loop devices, btrfs, AIO and io_uring"]
fn btrfs() {
    let device = LoopDevice::blank(256 * MIB);
    tool("mkfs.btrfs", &["-q", device.path()]);
    works_on(Mount::of(device.path(), &[]).path(), "btrfs");
}

#[test]
#[ignore = "needs root, loop devices, overlayfs, AIO and io_uring"]
fn overlay_where_reading_copies_nothing_up() {
    let base = Mount::ext4(64 * MIB);
    let [lower, upper, work] = ["lower", "upper", "work"].map(|name| base.dir().join(name));
    [&lower, &upper, &work].iter().for_each(|folder| fs::create_dir(folder).unwrap());
    base.dir().file("lower/file", MIB);
    let options = format!("lowerdir={lower},upperdir={upper},workdir={work}");
    let overlay = Mount::of("overlay", &["-t", "overlay", "-o", &options]);
    works_on(overlay.path(), "overlay");
    succeeds(briefly("run", overlay.dir().join("file")));
    assert!(names_in(&upper).is_empty());
}

#[test]
#[ignore = "needs root, FUSE, AIO and io_uring"]
fn fuse() {
    works_on(FuseDevice::sized(64 * MIB).scratch_files().page_cached().mount().directory(), "fuse");
}

#[test]
#[ignore = "needs root and FUSE"]
fn mmap_is_left_out_where_a_filesystem_has_none() {
    let device = FuseDevice::sized(64 * MIB).scratch_files().mount();
    for_all(&[device.file(), device.directory()], |target| {
        briefly("run", target).words("--engine mmap").exits(2).complains("shared mappings");
        succeeds(briefly("layers", target));
    });
}

#[test]
#[ignore = "needs root"]
fn a_read_only_directory_takes_no_scratch_file_but_its_files_are_read() {
    let mount = Mount::tmpfs(64 * MIB);
    let (file, output) = (mount.dir().file("file", 4 * MIB), mount.dir().join("out.json"));
    tool("mount", &["-o", "remount,ro", mount.path()]);
    for command in OF_DIRECTORIES {
        briefly(command, mount.path()).exits(2).complains("read-only").complains("existing file");
    }
    iotoll("inspect").arg(mount.path()).exits(0).prints("tmpfs");
    succeeds(briefly("run", &file));
    run_on(&file, "--op write").destroy(&file).exits(2).complains("read-only");
    for command in [briefly("run", &file), iotoll("report").arg(RECORD), iotoll("watch")] {
        command.arg("--json").arg(&output).exits(2).complains("read-only").complains(&output);
    }
}

fn without(folder: &str, command: Iotoll) -> Iotoll {
    let script = format!("mount -t tmpfs nothing {folder} && exec \"$0\" \"$@\"");
    command.under(&["unshare", "--mount", "sh", "-c", &script])
}

#[test]
#[ignore = "needs root and loop devices"]
fn without_sys_every_command_reads_and_none_writes_to_a_device() {
    let device = LoopDevice::filled(4 * MIB);
    for_all(&MEASURING, |command| _ = succeeds(without("/sys", briefly(command, device.path()))));
    without("/sys", iotoll("inspect").arg(device.path())).exits(0).prints("4 MiB");
    without("/sys", iotoll("watch --no-sync -- true")).exits(0).complains("toll");
    without("/sys", iotoll("restore")).exits(0).prints("nothing to restore");
    let write = without("/sys", run_on(device.path(), "--op write").destroy(device.path()));
    assert_untouched(device.path(), || write.exits(3)).complains("mount sysfs");
}

#[test]
#[ignore = "needs root"]
fn without_proc_the_bill_is_flagged_and_nothing_is_left() {
    let dir = Dir::temporary();
    assert!(succeeds(without("/proc", briefly("run", dir.path()))).has_finding("partial-cpu"));
    assert!(names_in(dir.path()).is_empty());
    without("/proc", iotoll("watch --time 50ms")).exits(0).complains("no disk's I/O is counted");
}

#[test]
#[ignore = "needs root, loop devices and overlayfs"]
fn reads_through_an_overlay_reach_the_storage_or_have_no_figures() {
    let (disk, memory) = (Mount::ext4(64 * MIB), Mount::tmpfs(64 * MIB));
    let [on_disk, in_memory] = [&disk, &memory].map(|base| {
        let [lower, upper, work] = ["lower", "upper", "work"].map(|name| base.dir().join(name));
        [&lower, &upper, &work].iter().for_each(|folder| fs::create_dir(folder).unwrap());
        let options = format!("lowerdir={lower},upperdir={upper},workdir={work}");
        let overlay = Mount::of("overlay", &["-t", "overlay", "-o", &options]);
        let command = run_on(overlay.path(), "--mode buffered --size 4m --bytes 16m --trials 1");
        disk.device().counting(|| command.record())
    });
    assert_eq!(on_disk.0.count("cases.0.summary.bytes"), 16 * MIB);
    assert!(on_disk.1.read_bytes >= 16 * MIB, "{:?}", on_disk.1);
    let case = in_memory.0.at("cases.0");
    assert!(case["summary"].is_null() && case.text("reason").contains("from a cache"), "{case}");
}
