//! Whatever happens to its tree, `files` ends with an error and a record, and touches nothing else.

use std::fs;
use std::os::unix::fs::{FileExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::Signal;

use crate::phases::files;
use crate::support::files::{Dir, assert_untouched, names_in};
use crate::support::fuse::FuseTree;
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::run::{Running, iotoll};
use crate::support::{MIB, tool};

/// Repeats the phases on 20 files until it is stopped. Returns the tree's one directory too.
fn under_way(directory: &str, options: &str) -> (Running, PathBuf) {
    let mut running = files(directory, "--count 20 --trials 10000 --json -").words(options).spawn();
    let inside = || {
        let tree =
            names_in(directory).into_iter().find(|name| name.starts_with(".iotoll-files-"))?;
        Some(Path::new(directory).join(tree).join("d00000000"))
    };
    let is_whole = |inside: PathBuf| {
        fs::read_dir(inside).is_ok_and(|names| {
            names
                .flatten()
                .filter(|name| name.metadata().is_ok_and(|file| file.len() == 4096))
                .count()
                == 20
        })
    };
    running.wait_until("the tree is whole", || inside().is_some_and(is_whole));
    (running, inside().unwrap())
}

#[track_caller]
fn fails(running: Running, cause: &str) {
    let outcome = running.exits(1);
    outcome.complains(cause);
    assert!(outcome.json().list("cases").iter().any(|case| case["status"] == "failed"));
}

#[test]
fn a_name_that_vanishes_or_data_that_changes_is_an_error() {
    let dir = Dir::temporary();
    for (options, cause) in
        [("--op stat", "f00000003: No such file"), ("--op list", "holds 19 names")]
    {
        let (running, inside) = under_way(dir.path(), options);
        fs::remove_file(inside.join("f00000003")).unwrap();
        fails(running, cause);
    }
    let (running, inside) = under_way(dir.path(), "--op read --verify");
    fs::File::options()
        .write(true)
        .open(inside.join("f00000003"))
        .unwrap()
        .write_all_at(b"changed", 99)
        .unwrap();
    fails(running, "f00000003 does not hold what was written");
    assert!(names_in(dir.path()).is_empty());
}

#[test]
fn a_planted_link_is_never_followed() {
    let (dir, outside) = (Dir::temporary(), Dir::temporary());
    let precious = outside.file("f00000003", 4096);
    assert_untouched(&precious, || {
        for op in ["stat", "read"] {
            let (running, inside) = under_way(dir.path(), &format!("--op {op}"));
            symlink(&precious, dir.join("link")).unwrap();
            fs::rename(dir.join("link"), inside.join("f00000003")).unwrap();
            fails(running, "a link or something else");
        }
        let (running, inside) = under_way(dir.path(), "--op rename");
        symlink(outside.path(), inside.with_file_name("link")).unwrap();
        let (link, cwd) = (inside.with_file_name("link"), rustix::fs::CWD);
        rustix::fs::renameat_with(cwd, &link, cwd, &inside, rustix::fs::RenameFlags::EXCHANGE)
            .unwrap();
        fails(running, "a link or something else");
    });
    assert_eq!((names_in(dir.path()).len(), names_in(outside.path()).len()), (0, 1));
}

#[test]
#[ignore = "needs root, to mount tmpfs"]
fn space_and_inodes_are_checked_first_and_may_still_run_out() {
    for (limit, cause) in [("size=200k", "free in"), ("nr_inodes=60", "free inodes")] {
        let mount = Mount::of("tmpfs", &["-t", "tmpfs", "-o", limit]);
        files(mount.path(), "--count 100").exits(2).complains(cause);
        let (mut running, _) = under_way(mount.path(), "--op create,stat,delete");
        let mut taken = 0..;
        let take = |number| fs::write(mount.dir().join(&format!("taken{number}")), [1; 4096]);
        let mut has_ended = || {
            while take(taken.next().unwrap()).is_ok() {}
            !names_in(mount.path()).iter().any(|name| name.starts_with('.'))
        };
        running.wait_until("it has given up", &mut has_ended);
        fails(running, "No space left");
    }
}

#[test]
#[ignore = "needs root, to mount tmpfs"]
fn after_a_read_only_remount_the_tree_is_named_and_can_be_restored() {
    let mount = Mount::tmpfs(8 * MIB);
    let (running, _) = under_way(mount.path(), "--op rename");
    crate::support::wait_until("it is read-only", || {
        std::process::Command::new("mount")
            .args(["-o", "remount,ro", mount.path()])
            .status()
            .unwrap()
            .success()
    });
    running.exits(1).complains("has become read-only").complains("iotoll restore").json();
    tool("mount", &["-o", "remount,rw", mount.path()]);
    iotoll("restore").arg(mount.path()).exits(0).prints("Removed");
    assert!(names_in(mount.path()).is_empty());
}

#[test]
fn a_killed_runs_tree_is_named_and_removed_but_never_one_in_use_or_a_lookalike() {
    let dir = Dir::temporary();
    let (mut running, inside) = under_way(dir.path(), "--op stat");
    iotoll("restore").arg(dir.path()).exits(0).prints("No run has left");
    running.signal(Signal::KILL);
    running.finish();
    assert_eq!(names_in(inside.to_str().unwrap()).len(), 20);

    fs::create_dir(dir.join(".iotoll-files-mine")).unwrap();
    dir.file(".iotoll-files-mine/mark", 10);
    symlink(inside.parent().unwrap(), dir.join(".iotoll-files-link")).unwrap();
    files(dir.path(), "--count 1 --op stat --trials 1")
        .exits(0)
        .complains(inside.parent().unwrap().to_str().unwrap());
    iotoll("restore").arg(dir.path()).exits(0).prints("Removed");
    assert_eq!(names_in(dir.path()), [".iotoll-files-link", ".iotoll-files-mine"]);
}

#[test]
#[ignore = "needs root, to mount"]
fn what_is_mounted_inside_a_tree_is_left_alone() {
    let (dir, outside) = (Dir::temporary(), Dir::temporary());
    outside.file("precious", 10);
    let (mut running, inside) = under_way(dir.path(), "--op stat");
    running.signal(Signal::KILL);
    running.finish();
    let bound = format!("mount --bind {} {} && exec \"$@\"", outside.path(), inside.display());
    iotoll("restore")
        .arg(dir.path())
        .under(&["unshare", "--mount", "sh", "-c", &bound, "-"])
        .exits(1)
        .complains("busy");
    assert_eq!(names_in(outside.path()), ["precious"]);
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_phase_that_gets_no_answer_is_given_up_on() {
    let tree = FuseTree::mount(Duration::ZERO);
    let options = "--op create --count 20 --trials 10000 --io-timeout 1s --json -";
    let mut running = files(tree.path(), options).spawn();
    running.wait_until("it has made some", || tree.count("create") > 20);
    tree.uploads(Duration::from_secs(6), None);
    let outcome = running.finish_after(|| tree.uploads(Duration::ZERO, None));
    assert_eq!(outcome.status.code(), Some(1), "{outcome}");
    outcome.complains("a create in").complains("has gone unanswered");
    assert_eq!(outcome.json().text("cases.0.failure.kind"), "stuck");
}
