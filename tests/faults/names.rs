//! Paths with spaces, commas, colons, newlines and bytes that are not UTF-8.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::commands::{MEASURING, ONCE, briefly, for_all, succeeds};
use crate::support::MIB;
use crate::support::block::{LoopDevice, LoopOptions};
use crate::support::files::{Dir, assert_untouched, noise};
use crate::support::json::Fields;
use crate::support::run::iotoll;

/// It also holds a no-break space, a carriage return and a command to clear the terminal.
const ODD: &[u8] = b"a b,c:d\ne\xff\xfe\xc2\xa0\r'\"\\040$(x)\x1b[2J ";

fn odd_in(folder: impl AsRef<Path>) -> PathBuf {
    folder.as_ref().join(OsStr::from_bytes(ODD))
}

#[test]
fn every_command_takes_them_as_targets_outputs_and_records() {
    let dir = Dir::temporary();
    let folder = odd_in(dir.path());
    let file = odd_in(&folder);
    fs::create_dir(&folder).unwrap();
    fs::write(&file, noise(4 * MIB)).unwrap();
    for_all(&MEASURING, |command| {
        let record = odd_in(&folder).with_extension(format!("{command}.json"));
        let target = if ["zones", "layers"].contains(command) { &file } else { &folder };
        let outcome = briefly(command, target).arg("--json").raw_arg(&record).exits(0);
        assert!(!outcome.prints("a b,c:d").stdout.contains(['\x1b', '\r']), "{outcome}");

        let saved = iotoll("report").raw_arg(&record).record();
        // A record hides the home directory, which may hold the build.
        let path = saved.text("cases.0.workloads.0.target.path");
        assert!(target.to_string_lossy().ends_with(path.trim_start_matches('~')), "{path}");
        assert!(path.contains("a b,c:d"), "{path}");
        let table = iotoll("report --csv -").raw_arg(&record).exits(0).stdout;
        let mut rows = csv::Reader::from_reader(table.as_bytes());
        assert!(rows.records().map(Result::unwrap).count() > 0);
    });
    iotoll("diff").raw_arg(&folder).raw_arg(&folder).exits(0).prints("a b,c:d");
    iotoll("inspect").raw_arg(&file).exits(0).prints("4 MiB");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1 + MEASURING.len());

    let outcome = briefly("run", odd_in(&file)).exits(2);
    assert!(!outcome.complains("a b,c:d").stderr.contains(['\x1b', '\r']), "{outcome}");
}

#[test]
fn consent_tells_apart_names_that_print_alike() {
    let dir = Dir::temporary();
    let [one, other] =
        [b"\xfe", b"\xff"].map(|name| Path::new(dir.path()).join(OsStr::from_bytes(name)));
    [&one, &other].iter().for_each(|file| fs::write(file, noise(MIB)).unwrap());
    let write = || briefly("run", &one).words("--op write --destroy");
    write().raw_arg(&other).exits(3);
    assert!(fs::read(&one).unwrap() == noise(MIB));
    write().raw_arg(&one).exits(0);
    assert!(fs::read(&one).unwrap() != noise(MIB) && fs::read(&other).unwrap() == noise(MIB));
    let both = succeeds(iotoll("run").raw_arg(&one).raw_arg(&other).words(ONCE));
    assert_eq!(both.list("cases").len(), 2);
}

#[test]
fn watch_passes_them_on_unchanged() {
    let dir = Dir::temporary();
    let program = odd_in(dir.path());
    symlink("/bin/sh", &program).unwrap();
    let command =
        iotoll("watch --no-sync --").raw_arg(&program).arg("-c").arg("printf %s \"$0\" >got");
    command.raw_arg(OsStr::from_bytes(ODD)).in_directory(dir.path()).exits(0).complains("a b,c:d");
    assert_eq!(fs::read(dir.join("got")).unwrap(), ODD);
}

#[test]
#[ignore = "needs root"]
fn a_mount_point_with_such_a_name_is_known_for_what_it_is() {
    let dir = Dir::temporary();
    let point = odd_in(dir.path());
    fs::create_dir(&point).unwrap();
    let script = "mount -t ramfs memory \"$2\" && exec \"$0\" \"$@\"";
    let command =
        iotoll("inspect").raw_arg(&point).under(&["unshare", "--mount", "sh", "-c", script]);
    let found = command.record();
    assert_eq!(found.text("target.stack.0.driver"), "ramfs");
    assert_eq!(found.text("target.stack.0.name"), point.to_string_lossy());
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_file_with_such_a_name_is_guarded_behind_its_loop_device() {
    let dir = Dir::temporary();
    let (file, link) = (odd_in(dir.path()), dir.join("link"));
    fs::write(&file, noise(MIB)).unwrap();
    symlink(&file, &link).unwrap();
    let device = LoopDevice::on(&link, LoopOptions::default());
    let write = briefly("run", &file).words("--op write --destroy").raw_arg(&file);
    assert_untouched(&link, || write.exits(3)).complains(device.path());
}
