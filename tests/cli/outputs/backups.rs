//! What becomes of a file that lies where an output goes.

use std::fs::{self, OpenOptions, Permissions};
use std::io::Write;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::net::UnixListener;

use rustix::fs::{XattrFlags, getxattr, setxattr};
use rustix::process::Signal;
use serde_json::Value;

use super::RECORD;
use crate::support::MIB;
use crate::support::files::{Dir, assert_untouched, names_in};
use crate::support::json::Fields;
use crate::support::run::{Iotoll, NOBODY, iotoll, run_on};

const RUN: &str = "run --engine null --trials 1 --warmup 0 --time 10ms";
const FIO: &str = "fio --name=a --ioengine=null --size=64k";
const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");

fn within(dir: &Dir, words: &str) -> Iotoll {
    iotoll(words).in_directory(dir.path())
}

/// Runs that share the note of the files that they made, as one user's do.
fn remembering(dir: &Dir, words: &str) -> Iotoll {
    within(dir, words).env("XDG_STATE_HOME", &dir.join("state"))
}

fn read(dir: &Dir, name: &str) -> Vec<u8> {
    fs::read(dir.join(name)).unwrap()
}

fn write(dir: &Dir, name: &str, contents: impl AsRef<[u8]>) {
    fs::write(dir.join(name), contents).unwrap();
}

fn backups(dir: &Dir) -> Vec<String> {
    names_in(dir.path()).into_iter().filter(|name| name.ends_with('~')).collect()
}

fn labelled(label: &str) -> Value {
    let mut record: Value = serde_json::from_slice(&fs::read(RECORD).unwrap()).unwrap();
    record["settings"]["label"] = label.into();
    record
}

/// `command` must write a new `name`, keep the old one, and say where.
#[track_caller]
fn assert_kept(dir: &Dir, command: Iotoll, name: &str, backup: &str) {
    let old = read(dir, name);
    command.exits(0).complains("kept as").complains(backup);
    assert!(read(dir, backup) == old, "{backup} is not what {name} was");
    assert!(read(dir, name) != old, "{name} was not written");
}

#[test]
fn every_output_keeps_a_users_file_and_replaces_its_own_earlier_output() {
    let plain = ["json", "markdown", "html"];
    let all = ["json", "markdown", "html", "csv", "svg", "gnuplot"];
    // The two commands of a pair write different bytes of the same kind.
    let pairs: [(&str, &str, &[&str]); 7] = [
        (RUN, &format!("{RUN} --label second"), &all),
        ("report zones.json", "report cluster.json watch.json", &all[1..]),
        ("diff run.json run.json", "diff tape.json tape.json", &all),
        ("inspect .", "inspect run.json", &plain),
        (FIO, &format!("{FIO} --label second"), &["output", "json"]),
        (&format!("{FIO} --minimal"), &format!("{FIO} --status-interval=1"), &["output"]),
        ("watch --interval 50ms --trials 1", "watch --interval 60ms --trials 1", &all),
    ];
    for (first, second, options) in pairs {
        let dir = Dir::temporary();
        for name in names_in(FIXTURES) {
            fs::copy(format!("{FIXTURES}/{name}"), dir.join(&name)).unwrap();
        }
        let outputs: String = options.iter().map(|name| format!(" --{name} {name}")).collect();
        options.iter().for_each(|name| write(&dir, name, format!("INSERT {name};\n")));
        let outcome = remembering(&dir, first).words(&outputs).exits(0);
        for name in options {
            outcome.complains(&format!("{name}.~1~"));
            assert_eq!(read(&dir, &format!("{name}.~1~")), format!("INSERT {name};\n").as_bytes());
        }
        for command in [second, first] {
            let outcome = remembering(&dir, command).words(&outputs).exits(0);
            assert!(!outcome.stderr.contains("kept as"), "{outcome}");
        }
        assert_eq!(backups(&dir).len(), options.len());

        // The edit keeps the file's inode, its length and how it begins.
        for name in options {
            let file = OpenOptions::new().write(true).open(dir.join(name)).unwrap();
            file.write_all_at(b"!", file.metadata().unwrap().len() - 1).unwrap();
        }
        remembering(&dir, second).words(&outputs).exits(0);
        for name in options {
            assert!(read(&dir, &format!("{name}.~2~")).ends_with(b"!"), "{first}: {name}");
        }
    }
}

#[test]
fn man_pages_keep_a_users_file() {
    let dir = Dir::temporary();
    write(&dir, "iotoll.1", ".TH iotoll 1\nMy own notes\n");
    assert_kept(&dir, within(&dir, "generate man ."), "iotoll.1", "iotoll.1.~1~");
    assert_eq!(within(&dir, "generate man .").exits(0).stderr, "");
}

#[test]
fn a_failed_run_replaces_no_result() {
    let dir = Dir::temporary();
    remembering(&dir, RUN).words("--json json --html html").exits(0);
    let good = ["json", "html"].map(|name| read(&dir, name));
    remembering(&dir, "compare nosuchcmd --json json --html html").exits(1);
    assert!(["json.~1~", "html.~1~"].map(|name| read(&dir, name)) == good);
}

#[test]
fn a_record_makes_way_only_for_a_new_measurement() {
    let dir = Dir::temporary();
    fs::copy(RECORD, dir.join("old")).unwrap();
    let commands = ["report old --json out", "diff old old --json out", "inspect . --json out"];
    for (command, number) in commands.into_iter().zip(1..) {
        let _ = fs::remove_file(dir.join("out"));
        remembering(&dir, RUN).words("--json out").exits(0);
        assert_kept(&dir, remembering(&dir, command), "out", &format!("out.~{number}~"));
    }
}

#[test]
fn a_job_does_not_take_an_output_for_its_test_data() {
    let dir = Dir::temporary();
    remembering(&dir, RUN).words("--json json --html html").exits(0);
    remembering(&dir, FIO).words("--write_iolog=trace").exits(0);
    for name in ["json", "html", "trace"] {
        let job = remembering(&dir, "fio --name=a --rw=write --size=4k --filename").arg(name);
        assert_untouched(&dir.join(name), || job.exits(3));
    }
}

#[test]
fn consent_for_the_whole_machine_or_a_home_is_refused() {
    let dir = Dir::temporary();
    let file = dir.file("data", MIB);
    symlink("/", dir.join("root")).unwrap();
    for list in ["/", "//.", "absent:/usr/..", "root", &dir.join("")] {
        let job = within(&dir, "fio --name=a --rw=write --filename=data");
        let job = job.env("HOME", dir.path()).env("IOTOLL_DESTROY", list);
        assert_untouched(&file, || job.exits(3)).complains("unset variable");
    }
}

#[test]
fn a_job_file_in_place_of_fios_output_is_kept() {
    let dir = Dir::temporary();
    for name in ["a", "b"] {
        write(&dir, &format!("{name}.fio"), format!("[{name}]\nioengine=null\nsize=64k\n"));
    }
    assert_kept(&dir, within(&dir, "fio --output a.fio b.fio"), "a.fio", "a.fio.~1~");
}

#[test]
fn report_and_diff_never_lose_a_record() {
    let script = ["sh", "-c", "exec \"$0\" \"$@\" <a.json"];
    for command in [
        iotoll("report --json a.json b.json c.json"),
        iotoll("report --json a.json b.json"),
        iotoll("diff --json a.json b.json c.json"),
        iotoll("report - --json a.json --project 1GB/s").under(&script),
        iotoll("report link.json --json a.json --project 1GB/s"),
    ] {
        let dir = Dir::temporary();
        for name in ["a.json", "b.json", "c.json"] {
            fs::copy(RECORD, dir.join(name)).unwrap();
        }
        let own =
            fs::read_to_string(RECORD).unwrap().replacen("\"notes\":[", "\"x\":1,\"notes\":[", 1);
        write(&dir, "a.json", own);
        fs::hard_link(dir.join("a.json"), dir.join("link.json")).unwrap();
        assert_kept(&dir, command.in_directory(dir.path()), "a.json", "a.json.~1~");
    }
}

#[test]
fn what_was_refused_still_is() {
    let dir = Dir::temporary();
    let (record, data) = (dir.join("a.json"), dir.file("data", MIB));
    fs::copy(RECORD, &record).unwrap();
    assert_untouched(&record, || within(&dir, "report a.json --json ./a.json").exits(3));
    assert_untouched(&record, || within(&dir, RUN).words("--html a.json").exits(3));
    assert_untouched(&data, || within(&dir, RUN).words("--json data").exits(3));
    within(&dir, RUN).words("--json new --csv ./new").exits(2);
    assert_eq!(names_in(dir.path()), ["a.json", "data"]);
}

#[test]
fn an_empty_or_equal_file_needs_no_backup() {
    let dir = Dir::temporary();
    write(&dir, "out", "");
    for _ in 0..2 {
        let outcome = within(&dir, "report --json out").arg(RECORD).arg(RECORD).exits(0);
        assert_eq!(outcome.stderr, "");
    }
    assert_eq!(names_in(dir.path()), ["out"]);
}

#[test]
fn a_backup_replaces_nothing_and_lies_beside_the_file_that_a_link_names() {
    let (dir, elsewhere) = (Dir::temporary(), Dir::temporary());
    write(&dir, "out", "newer");
    write(&dir, "out.~1~", "older");
    write(&dir, "out.~2~", "");
    symlink("nowhere", dir.join("out.~3~")).unwrap();
    symlink(dir.join("out"), elsewhere.join("link")).unwrap();
    assert_kept(&dir, within(&elsewhere, RUN).words("--json link"), "out", "out.~4~");
    assert_eq!((read(&dir, "out.~1~"), read(&dir, "out.~2~")), (b"older".into(), vec![]));
    assert_eq!(names_in(dir.path()), ["out", "out.~1~", "out.~2~", "out.~3~", "out.~4~"]);
    assert!(fs::symlink_metadata(elsewhere.join("link")).unwrap().is_symlink());
}

#[test]
fn the_longest_name_is_shortened_for_its_backup() {
    let (dir, name) = (Dir::temporary(), "日".repeat(85));
    write(&dir, &name, "mine");
    let command = within(&dir, RUN).arg("--json").arg(&name);
    assert_kept(&dir, command, &name, &format!("{}.~1~", "日".repeat(83)));
}

#[test]
fn a_huge_file_and_a_socket_are_moved_aside_unread() {
    let dir = Dir::public();
    write(&dir, "huge", "text\n".repeat(1000));
    OpenOptions::new().write(true).open(dir.join("huge")).unwrap().set_len(1 << 40).unwrap();
    let _socket = UnixListener::bind(dir.join("socket")).unwrap();
    within(&dir, RUN).words("--json huge --csv socket").exits(0);
    assert_eq!(fs::metadata(dir.join("huge.~1~")).unwrap().len(), 1 << 40);
    assert!(fs::metadata(dir.join("socket.~1~")).unwrap().file_type().is_socket());
}

#[test]
fn a_file_behind_a_descriptor_is_appended_to() {
    let dir = Dir::temporary();
    write(&dir, "log", "mine\n");
    let script = ["sh", "-c", "exec \"$0\" \"$@\" >>log 3>>log"];
    within(&dir, RUN).words("--json /dev/stdout --csv /dev/fd/3").under(&script).exits(0);
    let log = fs::read_to_string(dir.join("log")).unwrap();
    assert!(log.starts_with("mine\n{") && log.contains("\nlabel,"), "{log}");
    assert_eq!(names_in(dir.path()), ["log"]);
}

#[test]
fn a_file_that_appears_during_the_run_is_kept() {
    let dir = Dir::temporary();
    let target = dir.sparse_file("target", MIB);
    let command = run_on(&target, "--op write --time 60s --json out").destroy(&target);
    let mut running = command.in_directory(dir.path()).spawn();
    running.wait_until("it measures", || fs::read(&target).unwrap()[..512] != [0; 512]);
    fs::File::create_new(dir.join("out")).unwrap().write_all(b"mine").unwrap();
    running.signal(Signal::INT);
    running.exits(130).complains("out.~1~");
    assert_eq!(read(&dir, "out.~1~"), b"mine");
}

#[test]
fn reports_that_race_for_one_path_all_survive() {
    let (dir, outputs) = (Dir::temporary(), Dir::temporary());
    let labels = ["a", "b", "c", "d", "e", "f"];
    labels.iter().for_each(|label| write(&dir, label, labelled(label).to_string()));
    let running = labels
        .map(|label| within(&dir, "report --json").arg(&outputs.join("out")).arg(label).spawn());
    running.into_iter().for_each(|one| drop(one.exits(0)));
    let label = |name: &String| {
        let record: Value = serde_json::from_slice(&read(&outputs, name)).unwrap();
        record.text("settings.label").to_owned()
    };
    let mut saved: Vec<_> = names_in(outputs.path()).iter().map(label).collect();
    saved.sort();
    assert_eq!(saved, labels);
}

#[test]
fn a_replaced_file_keeps_its_mode_whatever_the_umask() {
    for (mode, umask, contents) in [(0o666, "077", ""), (0o600, "0", "key"), (0o775, "027", "x")] {
        let dir = Dir::temporary();
        write(&dir, "out", contents);
        fs::set_permissions(dir.join("out"), Permissions::from_mode(mode)).unwrap();
        let script = format!("umask {umask}; exec \"$0\" \"$@\"");
        within(&dir, RUN).words("--json out").under(&["sh", "-c", &script]).exits(0);
        for name in names_in(dir.path()) {
            assert_eq!(fs::metadata(dir.join(&name)).unwrap().mode() & 0o7777, mode, "{name}");
        }
    }
}

#[test]
#[ignore = "needs root"]
fn a_replaced_file_keeps_its_owner_and_acl() {
    const ACL: &str = "system.posix_acl_access";
    // Version 2, then the tag, permissions and id of: owner, user 7, group, mask and others.
    let entries = [(1_u16, 6_u16, !0_u32), (2, 6, 7), (4, 0, !0), (0x10, 6, !0), (0x20, 0, !0)];
    let entries = entries.iter().flat_map(|(tag, permissions, id)| {
        [&tag.to_le_bytes()[..], &permissions.to_le_bytes(), &id.to_le_bytes()].concat()
    });
    let acl: Vec<_> = 2_u32.to_le_bytes().into_iter().chain(entries).collect();

    let dir = Dir::temporary();
    let path = dir.join("out");
    fs::copy(RECORD, &path).unwrap();
    chown(&path, Some(NOBODY), Some(1234)).unwrap();
    setxattr(&path, ACL, &acl, XattrFlags::empty()).unwrap();
    within(&dir, RUN).words("--json out").exits(0);
    let (metadata, mut kept) = (fs::metadata(&path).unwrap(), [0; 100]);
    assert_eq!((metadata.uid(), metadata.gid()), (NOBODY, 1234));
    let length = getxattr(&path, ACL, &mut kept[..]).unwrap();
    assert_eq!(kept[..length], acl);
}

#[test]
#[ignore = "needs root"]
fn another_users_unreadable_file_is_kept_unless_the_folder_is_read_only() {
    let dir = Dir::public();
    let chmod = |path: &str, mode| fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    fs::copy(RECORD, dir.join("out")).unwrap();
    chmod(&dir.join("out"), 0o622);
    let command = within(&dir, RUN).words("--json out").unprivileged();
    chmod(dir.path(), 0o755);
    assert_untouched(&dir.join("out"), || command.clone().exits(2));
    chmod(dir.path(), 0o777);
    assert_kept(&dir, command, "out", "out.~1~");
    let metadata = fs::metadata(dir.join("out")).unwrap();
    assert_eq!((metadata.uid(), metadata.mode() & 0o7777), (NOBODY, 0o622));
}
