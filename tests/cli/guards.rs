//! Nothing is lost by accident: each refusal exits with 3 and leaves its target byte-identical.

mod locks;

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, OpenOptionsExt, symlink};
use std::process::Command;

use crate::support::block::{LoopDevice, LoopOptions, Swap};
use crate::support::files::{Dir, assert_untouched, names_in, noise};
use crate::support::fuse::{Fault, FuseDevice, Op};
use crate::support::mount::{Mount, make_ext4};
use crate::support::run::{Outcome, iotoll, run_on};
use crate::support::{MIB, tool};

#[track_caller]
fn refused_without_consent(target: &str) -> Outcome {
    assert_untouched(target, || run_on(target, "--op write").exits(3))
}

#[track_caller]
fn refused_despite_consent(target: &str) -> Outcome {
    assert_untouched(target, || run_on(target, "--op write").destroy(target).exits(3))
}

/// Read-only, so that the filesystem itself changes no byte while we watch.
fn mount_new_ext4(device: &str) -> Mount {
    make_ext4(device);
    Mount::of(device, &["-o", "ro"])
}

fn claim(device: &str) -> std::io::Result<File> {
    File::options().read(true).custom_flags(libc::O_EXCL).open(device)
}

#[test]
fn every_way_of_changing_an_existing_file_needs_consent() {
    let dir = Dir::temporary();
    let file = dir.file("precious", MIB);
    for op in ["write", "mixed", "trim", "read,write", "write,read"] {
        assert_untouched(&file, || run_on(&file, "--op").arg(op).exits(3)).complains("--destroy");
    }
}

#[test]
fn reading_is_the_default_and_changes_nothing() {
    let dir = Dir::temporary();
    let file = dir.file("precious", MIB);
    let modified = || fs::metadata(&file).unwrap().modified().unwrap();
    let before = modified();
    assert_eq!(assert_untouched(&file, || run_on(&file, "").record())["written_bytes"], 0);
    assert_eq!(modified(), before);
}

#[test]
fn consent_for_one_file_is_not_consent_for_another() {
    let dir = Dir::temporary();
    let (file, other) = (dir.file("precious", MIB), dir.file("other", MIB));
    for consent in [&other[..], dir.path()] {
        assert_untouched(&file, || run_on(&file, "--op write").destroy(consent).exits(3));
    }
}

#[test]
fn all_targets_are_guarded_before_any_is_written() {
    let dir = Dir::temporary();
    let (expendable, precious) = (dir.file("expendable", MIB), dir.file("precious", MIB));
    for together in ["", "--together"] {
        let command =
            run_on(&expendable, "--op write").arg(&precious).words(together).destroy(&expendable);
        assert_untouched(&precious, || assert_untouched(&expendable, || command.exits(3)))
            .complains("precious");
    }
}

#[test]
fn links_neither_dodge_the_guard_nor_void_consent() {
    let dir = Dir::temporary();
    let (file, soft, hard) = (dir.file("file", MIB), dir.join("soft"), dir.join("hard"));
    symlink(&file, &soft).unwrap();
    fs::hard_link(&file, &hard).unwrap();
    for alias in [&soft, &hard, &dir.join("./file")] {
        fs::write(&file, noise(MIB)).unwrap();
        refused_without_consent(alias);
        run_on(alias, "--op write").destroy(&file).exits(0);
        assert!(fs::read(&file).unwrap() != noise(MIB), "nothing was written through {alias}");
    }
}

#[test]
fn writes_stay_inside_the_region_and_keep_the_size() {
    let dir = Dir::temporary();
    for options in ["--bs 64k", "--pattern random --threads 2", "--engine mmap --bs 64k"] {
        let file = dir.file("file", 3 * MIB);
        run_on(&file, "--op write --offset 1m --size 1m --bytes 2m")
            .words(options)
            .destroy(&file)
            .exits(0);
        let (before, after) = (noise(3 * MIB), fs::read(&file).unwrap());
        assert_eq!(after.len(), before.len());
        for (index, (old, new)) in before.chunks(4096).zip(after.chunks(4096)).enumerate() {
            assert_eq!(old != new, (256..512).contains(&index), "block {index} with {options}");
        }
    }
}

#[test]
fn a_dry_run_writes_nothing_even_with_consent() {
    let dir = Dir::temporary();
    let file = dir.file("file", MIB);
    assert_untouched(&file, || run_on(&file, "--op write --dry-run").destroy(&file).exits(0))
        .prints("write");
}

#[test]
fn a_mistyped_path_is_never_created() {
    let dir = Dir::temporary();
    let (missing, dangling) = (dir.join("sdz9"), dir.join("dangling"));
    symlink(dir.join("nowhere"), &dangling).unwrap();
    for path in [&missing, &dangling] {
        run_on(path, "--op write --size 1m").destroy(path).exits(2).complains(path);
        iotoll("survey").arg(path).exits(2).complains(path);
    }
    assert_eq!(names_in(dir.path()), ["dangling"]);
}

#[test]
#[ignore = "needs root and mount namespaces"]
fn nothing_is_created_under_dev() {
    let stand_in = Dir::public();
    let script = format!("mount --bind {} /dev && exec \"$0\" \"$@\"", stand_in.path());
    let private_dev = ["unshare", "--mount", "sh", "-c", &script];
    run_on("/dev/sdz9", "--op write --size 1m").destroy("/dev/sdz9").under(&private_dev).exits(2);
    let outcome = run_on("/dev", "--op write --size 1m").under(&private_dev).spawn().finish();
    assert!(matches!(outcome.status.code(), Some(2 | 3)), "{outcome}");
    assert!(names_in(stand_in.path()).is_empty());
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_device_needs_consent_and_the_refusal_names_what_is_on_it() {
    let device = LoopDevice::filled(8 * MIB);
    refused_without_consent(device.path()).complains("--destroy");
    assert_untouched(device.path(), || run_on(device.path(), "--op trim").exits(3));
    make_ext4(device.path());
    refused_without_consent(device.path()).complains("ext4");
}

#[test]
#[ignore = "needs root, FUSE and loop devices"]
fn a_device_that_cannot_be_probed_counts_as_holding_data() {
    let backing = FuseDevice::sized(8 * MIB).mount();
    let device = LoopDevice::on(backing.file(), LoopOptions::default());
    backing.inject(Fault::Error { op: Op::Read, range: 0..u64::MAX, errno: libc::EIO });
    run_on(device.path(), "--op write").exits(3).complains("data");
    assert!(backing.requests(Op::Write).is_empty());
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_mounted_device_is_refused_under_any_alias_and_its_mount_point_suggested() {
    let device = LoopDevice::filled(8 * MIB);
    let mount = mount_new_ext4(device.path());
    let aliases = Mount::tmpfs(MIB);
    let (link, node) = (aliases.dir().join("link"), aliases.dir().join("node"));
    symlink(device.path(), &link).unwrap();
    device.add_node(&node);

    refused_without_consent(device.path()).complains(mount.path());
    for alias in [device.path(), &link, &node] {
        refused_despite_consent(alias).complains(mount.path());
    }
    assert_untouched(device.path(), || {
        run_on(device.path(), "--op trim").destroy(device.path()).exits(3)
    });
    assert_untouched(device.path(), || {
        iotoll("survey").arg(device.path()).destroy(device.path()).quick().exits(3)
    });
    assert_untouched(device.path(), || run_on(device.path(), "").exits(0));
}

#[test]
#[ignore = "needs root, loop devices and mount namespaces"]
fn a_mount_that_iotoll_cannot_see_still_protects_its_device() {
    let device = LoopDevice::filled(8 * MIB);
    let mount = mount_new_ext4(device.path());
    let script = format!("umount {} && exec \"$0\" \"$@\"", mount.path());
    let command = run_on(device.path(), "--op write").destroy(device.path());
    assert_untouched(device.path(), || {
        command.under(&["unshare", "--mount", "sh", "-c", &script]).exits(3)
    });
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_mounted_partition_protects_its_disk_but_not_its_sibling() {
    let disk = LoopDevice::filled(16 * MIB);
    let (used, spare) =
        (disk.add_partition(1, MIB, 8 * MIB), disk.add_partition(2, 9 * MIB, 4 * MIB));
    let mount = mount_new_ext4(&used);
    refused_despite_consent(&used).complains(mount.path());
    refused_despite_consent(disk.path()).complains(mount.path());
    assert_untouched(&spare, || run_on(&spare, "--op write").destroy(disk.path()).exits(3));
    assert_untouched(disk.path(), || run_on(disk.path(), "--op write").destroy(&spare).exits(3));

    let before = fs::read(disk.backing()).unwrap();
    run_on(&spare, "--op write").destroy(&spare).exits(0);
    let after = fs::read(disk.backing()).unwrap();
    assert!(after[..9 << 20] == before[..9 << 20] && after[13 << 20..] == before[13 << 20..]);
    assert!(after != before);
}

#[test]
#[ignore = "needs root and loop devices"]
fn the_refusal_of_a_disk_names_what_is_on_its_partitions() {
    let disk = LoopDevice::filled(16 * MIB);
    make_ext4(&disk.add_partition(1, MIB, 8 * MIB));
    refused_without_consent(disk.path()).complains("ext4");
}

#[test]
#[ignore = "needs root, loop devices and swap"]
fn swap_is_refused_as_a_partition_as_its_disk_and_as_a_file() {
    let disk = LoopDevice::filled(4 * MIB);
    let partition = disk.add_partition(1, MIB, 2 * MIB);
    let _swap = Swap::on(&partition);
    refused_despite_consent(&partition).complains("swap");
    refused_despite_consent(disk.path()).complains("swap");

    let mount = Mount::ext4(16 * MIB);
    let file = mount.dir().file("pages", 2 * MIB);
    let _swap = Swap::on(&file);
    refused_despite_consent(&file).complains("swap");
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_device_held_by_another_program_is_refused() {
    let device = LoopDevice::filled(4 * MIB);
    let _held = claim(device.path()).unwrap();
    refused_despite_consent(device.path());
}

#[test]
#[ignore = "needs root and loop devices"]
fn the_backing_file_of_a_loop_device_is_refused_under_any_name() {
    let dir = Dir::temporary();
    let (file, hard) = (dir.file("image", 4 * MIB), dir.join("hard"));
    fs::hard_link(&file, &hard).unwrap();
    let device = LoopDevice::on(&file, LoopOptions::default());
    refused_despite_consent(&file).complains(device.name());
    refused_despite_consent(&hard).complains(device.name());
    fs::remove_file(&file).unwrap();
    refused_despite_consent(&hard).complains(device.name());
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_device_is_refused_when_a_loop_device_sits_on_it_its_partition_or_its_disk() {
    let disk = LoopDevice::filled(4 * MIB);
    let partition = disk.add_partition(1, MIB, 2 * MIB);
    for backing in [disk.path(), &partition] {
        let upper = LoopDevice::on(backing, LoopOptions::default());
        refused_despite_consent(disk.path()).complains(upper.name());
        refused_despite_consent(&partition).complains(upper.name());
    }
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_read_only_device_is_turned_down_before_any_write() {
    let device =
        LoopDevice::filled_with(4 * MIB, LoopOptions { read_only: true, ..LoopOptions::default() });
    let command = run_on(device.path(), "--op write").destroy(device.path());
    let outcome = assert_untouched(device.path(), || command.spawn().finish());
    assert!(matches!(outcome.complains("read-only").status.code(), Some(2 | 3)), "{outcome}");
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_device_stays_exclusively_held_while_it_is_written() {
    let device = LoopDevice::blank(4 * MIB);
    let before = device.counters().write_bytes;
    let mut running =
        run_on(device.path(), "--op write --rate 10MB/s --time 60s").destroy(device.path()).spawn();
    running.wait_until("it writes", || device.counters().write_bytes > before);
    assert_eq!(claim(device.path()).unwrap_err().raw_os_error(), Some(libc::EBUSY));
}

/// Random bytes pass for an Atari partition table about once in a few hundred tries, so one run would prove little.
#[test]
#[ignore = "needs root, loop devices and blkid"]
fn written_data_never_looks_like_a_partition_table_or_a_filesystem() {
    let device = LoopDevice::blank(8 * MIB);
    make_ext4(device.path());
    run_on(device.path(), "--op write --bytes 8m --trials 1 --seed 1")
        .destroy(device.path())
        .exits(0);
    let recognised = |path: &str| Command::new("blkid").args(["-p", path]).output().unwrap();
    assert_eq!(recognised(device.path()).status.code(), Some(2), "{:?}", recognised(device.path()));

    // Any written sector may become the first of a partition. Try each as the start of a disk so large
    // that random extents would fit inside it.
    let dir = Dir::temporary();
    let written = fs::read(device.path()).unwrap();
    let disk = dir.sparse_file("disk", 1 << 40);
    let file = File::options().write(true).open(&disk).unwrap();
    for sector in written.chunks(512).filter(|sector| could_be_atari_table(sector)).take(50) {
        file.write_all_at(sector, 0).unwrap();
        assert_eq!(tool("wipefs", &["--no-act", &disk]), "");
    }
}

/// Such a table has no magic number: one of its four entries is active and has a name of three letters or digits.
fn could_be_atari_table(sector: &[u8]) -> bool {
    let mut entries = sector[0x1c6..].chunks(12).take(4);
    entries.any(|entry| entry[0] & 1 == 1 && entry[1..4].iter().all(u8::is_ascii_alphanumeric))
}
