//! Other programs' locks: which of them mean that a target is in use, and which do not.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use super::refused_despite_consent;
use crate::support::block::{LoopDevice, LoopOptions};
use crate::support::files::{Dir, assert_untouched};
use crate::support::mount::Mount;
use crate::support::run::{Iotoll, iotoll, run_on};
use crate::support::{MIB, tool};

/// Hides every other process, as a container does.
const CONTAINER: &[&str] = &["unshare", "--pid", "--fork", "--mount-proc"];

/// A program that holds something until it is dropped.
struct Holder(Child);

impl Holder {
    /// Returns once the program has answered `input` with a line that holds `answer`.
    fn start(words: &[&str], input: &str, answer: &str) -> Self {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut holder = Self(command.spawn().unwrap());
        writeln!(holder.0.stdin.as_ref().unwrap(), "{input}").unwrap();
        let mut lines = BufReader::new(holder.0.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().contains(answer)), "{words:?} ended");
        holder
    }

    fn qemu(format: &str, image: &str) -> Self {
        Self::start(&["qemu-io", "-f", format, image], "read 0 512", "read 512/512")
    }

    fn sqlite(database: &str, statements: &str) -> Self {
        Self::start(
            &["sqlite3", "-bail", database],
            &format!("{statements}\n.print ready"),
            "ready",
        )
    }

    /// `cat` holds the lock.
    fn flock(mode: &str, path: &str) -> Self {
        Self::start(&["flock", "--no-fork", mode, path, "cat"], "ready", "ready")
    }

    fn named(&self, program: &str) -> String {
        format!("{program} (process {})", self.0.id())
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn overwrite(target: &str) -> Iotoll {
    run_on(target, "--op write --bs 4k --bytes 64k --trials 1").destroy(target)
}

fn new_database(dir: &Dir) -> String {
    let database = dir.join("app.db");
    tool("sqlite3", &[&database, "CREATE TABLE t AS SELECT randomblob(2000000)"]);
    database
}

#[test]
#[ignore = "needs qemu-io"]
fn an_image_that_qemu_holds_is_refused_by_every_command_that_writes() {
    let dir = Dir::temporary();
    let image = dir.join("guest.qcow2");
    tool("qemu-img", &["create", "-f", "qcow2", "-o", "preallocation=full", &image, "16M"]);
    let qemu = Holder::qemu("qcow2", &image);
    let job = || iotoll("fio --name=job --size=1m").arg(&format!("--filename={image}"));
    for command in [
        overwrite(&image),
        run_on(&image, "--op trim").destroy(&image),
        iotoll("survey").arg(&image).destroy(&image).quick(),
        iotoll("zones --op write").arg(&image).destroy(&image),
        iotoll("tune --op write").arg(&image).destroy(&image),
        job().arg("--rw=write").destroy(&image),
        job().words("--rw=read --unlink=1").destroy(&image),
    ] {
        assert_untouched(&image, || command.exits(3)).complains(&qemu.named("qemu-io"));
    }
    assert_untouched(&image, || run_on(&image, "").exits(0));
    drop(qemu);
    overwrite(&image).exits(0);
}

#[test]
#[ignore = "needs sqlite3"]
fn a_database_is_refused_in_a_transaction_but_not_when_merely_open() {
    let dir = Dir::temporary();
    let database = new_database(&dir);
    for statements in ["BEGIN EXCLUSIVE;", "BEGIN; SELECT count(*) FROM t;"] {
        let sqlite = Holder::sqlite(&database, statements);
        refused_despite_consent(&database).complains(&sqlite.named("sqlite3"));
    }
    let _idle = Holder::sqlite(&database, "SELECT count(*) FROM t;");
    overwrite(&database).exits(0);
}

#[test]
fn a_byte_range_lock_counts_even_when_our_parent_holds_it() {
    let dir = Dir::temporary();
    let path = dir.file("file", MIB);
    let before = fs::read(&path).unwrap();
    // Closing any descriptor of the file would end this process's lock.
    let file = File::options().write(true).open(&path).unwrap();
    rustix::fs::fcntl_lock(&file, rustix::fs::FlockOperation::LockExclusive).unwrap();
    overwrite(&path).exits(3).complains(&format!("(process {})", std::process::id()));
    assert!(fs::read(&path).unwrap() == before);
}

#[test]
#[ignore = "needs flock"]
fn the_holder_of_a_files_flock_is_named() {
    let dir = Dir::temporary();
    let file = dir.file("file", MIB);
    let holder = Holder::flock("--shared", &file);
    refused_despite_consent(&file).complains(&holder.named("cat"));
}

#[test]
#[ignore = "needs root, loop devices, PID namespaces and sqlite3"]
fn a_lock_counts_when_its_holder_is_out_of_sight() {
    let (dir, device) = (Dir::temporary(), LoopDevice::filled(MIB));
    let database = new_database(&dir);
    let _sqlite = Holder::sqlite(&database, "BEGIN EXCLUSIVE;");
    let _flock = Holder::flock("--exclusive", device.path());
    for target in [&database, device.path()] {
        assert_untouched(target, || overwrite(target).under(CONTAINER).exits(3))
            .complains("another program holds a lock");
    }
}

#[test]
#[ignore = "needs root, loop devices and qemu-io"]
fn a_device_that_qemu_holds_is_refused_whichever_node_it_opened() {
    let (device, private_dev) = (LoopDevice::filled(4 * MIB), Mount::tmpfs(MIB));
    let partition = device.add_partition(1, MIB, MIB);
    let node = private_dev.dir().join("disk");
    device.add_node(&node);
    for held in [device.path(), &node, &partition, device.backing()] {
        let qemu = Holder::qemu("raw", held);
        for target in [device.path(), &partition] {
            refused_despite_consent(target).complains(&qemu.named("qemu-io"));
        }
    }
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_flock_anywhere_under_a_loop_device_protects_it() {
    let lower = LoopDevice::filled(4 * MIB);
    let upper = LoopDevice::on(lower.path(), LoopOptions::default());
    let partition = upper.add_partition(1, MIB, MIB);
    for held in [&partition, upper.path(), lower.path(), lower.backing()] {
        let holder = Holder::flock("--exclusive", held);
        for target in [upper.path(), &partition] {
            refused_despite_consent(target).complains(held).complains(&holder.named("cat"));
        }
    }
    let holder = Holder::flock("--exclusive", lower.backing());
    fs::remove_file(lower.backing()).unwrap();
    refused_despite_consent(upper.path()).complains(&holder.named("cat"));
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_lock_on_one_partition_leaves_the_others_free() {
    let disk = LoopDevice::filled(4 * MIB);
    let (held, spare) = (disk.add_partition(1, MIB, MIB), disk.add_partition(2, 2 * MIB, MIB));
    let _holder = Holder::flock("--exclusive", &held);
    overwrite(&spare).exits(0);
}

#[test]
#[ignore = "needs root, loop devices and PID namespaces"]
fn a_flock_that_was_taken_for_iotoll_is_no_obstacle() {
    let device = LoopDevice::filled(MIB);
    let path = device.path();
    let by_the_shell = format!("exec 9<{path}; flock 9; \"$0\" \"$@\" 9<&-; exit $?");
    for wrapper in [
        &["flock", path][..],
        &["flock", "--close", path],
        &["flock", "--no-fork", path],
        &["flock", "--shared", path, "timeout", "100"],
        &["flock", device.backing()],
        &["sh", "-c", &by_the_shell],
        &[&["flock", path], CONTAINER].concat(),
    ] {
        overwrite(path).under(wrapper).exits(0);
    }
    // Our own shared lock excuses no one else's.
    let holder = Holder::flock("--shared", device.backing());
    let command = overwrite(path).under(&["flock", "--shared", device.backing()]);
    assert_untouched(path, || command.exits(3)).complains(&holder.named("cat"));
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_shared_flock_on_a_device_passes_if_it_is_brief_or_udevs() {
    let (dir, device) = (Dir::temporary(), LoopDevice::filled(MIB));
    let path = device.path();
    let holding = |program: &[&str]| {
        let words = [&["flock", "--no-fork", "--shared", path], program].concat();
        Holder::start(&words, "ready", "ready")
    };
    let _brief = holding(&["sh", "-c", "read line; echo $line; exec sleep 1.5"]);
    overwrite(path).exits(0);

    let udev = dir.join("systemd-udevd");
    std::os::unix::fs::symlink("/bin/cat", &udev).unwrap();
    let _udev = holding(&[&udev]);
    overwrite(path).exits(0);

    let lasting = holding(&["cat"]);
    refused_despite_consent(path).complains(&lasting.named("cat"));
}
