//! The table of owners of `iotoll watch`, on devices that nothing else uses.

use std::fs;
use std::os::unix::fs::symlink;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::cgroup::Cgroup;
use crate::support::files::Dir;
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::neighbours::Spinner;
use crate::support::programs::Program;
use crate::support::run::iotoll;
use crate::support::watch::saved;
use crate::support::{KIB, MIB, tool, wait_until};

/// What `watch` printed to a pipe, and what it saved.
struct Watched {
    dir: Dir,
    printed: String,
    record: Value,
}

impl Watched {
    /// Watches the mount's device during `action`, and then interrupts as Ctrl-C does.
    fn during(mount: &Mount, options: &str, action: impl FnOnce()) -> Self {
        let dir = Dir::temporary();
        let shown = dir.join("shown");
        let command = iotoll("watch --interval 300ms --device").arg(mount.device().name());
        let command = command.words(options).arg("--json").arg(&dir.join("record.json"));
        let mut running = command.under(&["sh", "-c", "exec \"$@\" > $0", &shown]).spawn();
        running.wait_until("it has shown an interval", || {
            fs::read_to_string(&shown).is_ok_and(|text| text.contains(" cores"))
        });
        action();
        running.signal(Signal::INT);
        running.exits(130);
        Self { printed: fs::read_to_string(shown).unwrap(), record: saved(&dir), dir }
    }

    fn owners(&self) -> &[Value] {
        self.record.list("cases.0.summary.owners")
    }

    #[track_caller]
    fn owner(&self, name: &str) -> &Value {
        let found = self.owners().iter().find(|owner| owner["name"] == name);
        found.unwrap_or_else(|| panic!("no row for {name:?} in {}", self.printed))
    }

    fn report(&self, options: &str) -> String {
        iotoll("report").arg(&self.dir.join("record.json")).words(options).exits(0).stdout
    }
}

fn settled_ext4() -> Mount {
    let mount = Mount::ext4(128 * MIB);
    tool("sync", &["-f", mount.path()]);
    mount
}

/// Has a process of that name write 4 MiB to the page cache, and exit.
fn write_and_exit(name: &str, path: &str) {
    let dir = Dir::temporary();
    symlink(tool("sh", &["-c", "command -v dd"]), dir.join(name)).unwrap();
    tool(&dir.join(name), &["if=/dev/zero", &format!("of={path}"), "bs=1M", "count=4"]);
}

#[track_caller]
fn assert_wrote(owner: &Value, data_bytes: u64) {
    let bytes = owner.count("device_written_bytes") - owner.count("metadata_bytes");
    assert!(bytes.abs_diff(data_bytes) <= 64 * KIB, "{owner}");
}

#[test]
#[ignore = "needs root and loop devices"]
fn each_writer_has_its_bytes_and_the_rows_add_up_to_the_devices_counters() {
    let (mount, _bystander) = (settled_ext4(), Spinner::start("bystander"));
    let (device, second) = (mount.device(), Duration::from_secs(1));
    let (mut logger_pid, mut inside) = (0, None);
    let work = || {
        let mapper = Program::Mapper.start("mapper", &mount.dir().join("map"), second);
        let logger = Program::Logger.start("logger", &mount.dir().join("log"), second);
        logger_pid = logger.pid();
        drop((logger, mapper));
        write_and_exit("leaver", &mount.dir().join("left"));
        tool("sync", &["-f", mount.path()]);
    };
    let (watched, outside) =
        device.counting(|| Watched::during(&mount, "", || inside = Some(device.counting(work).1)));

    let (owners, inside) = (watched.owners(), inside.unwrap());
    for (field, least, most) in [
        ("device_written_bytes", inside.write_bytes, outside.write_bytes),
        ("device_read_bytes", inside.read_bytes, outside.read_bytes),
        ("flushes", inside.flushes, outside.flushes),
    ] {
        let sum: f64 = owners.iter().map(|owner| owner.number(field)).sum();
        assert!((least..=most).contains(&(sum.round() as u64)), "{field}: {sum}, {outside:?}");
    }
    let written = Vec::from_iter(owners.iter().map(|owner| owner.count("device_written_bytes")));
    let (unattributed, named) = written.split_last().unwrap();
    assert_eq!(owners[named.len()]["name"], "unattributed");
    assert!(
        named.iter().rev().is_sorted() && *unattributed < inside.write_bytes / 20,
        "{written:?}"
    );

    assert_wrote(watched.owner("leaver"), 4 * MIB);
    let (mapper, logger) = (watched.owner("mapper"), watched.owner("logger"));
    assert!(mapper.count("device_written_bytes") >= 200 * 4 * KIB, "{mapper}");
    assert_eq!(logger["pid"], logger_pid);
    assert!(logger.number("flushes") >= 15.0 && logger.number("cores") > 0.0, "{logger}");
    assert!(logger.count("metadata_bytes") > logger.count("device_written_bytes") / 2, "{logger}");
    assert!(owners.iter().all(|owner| owner["name"] != "bystander"));

    assert_eq!(watched.record["settings"]["by"], "process");
    assert!(!watched.record.to_string().contains(mount.path()));
    assert!(watched.printed.contains(&format!("logger ({logger_pid}) written")));
    assert!(watched.printed.ends_with(&watched.report("")), "{}", watched.printed);
}

#[test]
#[ignore = "needs root and loop devices"]
fn by_file_names_the_file_and_every_output_has_the_table() {
    let mount = settled_ext4();
    let path = mount.dir().join("dump.tar");
    let watched = Watched::during(&mount, "--by FILE", || {
        write_and_exit("leaver", &path);
        tool("sync", &[&path]);
    });
    let file = &watched.owners()[0];
    assert_eq!((file.text("name"), file.text("path")), ("dump.tar", path.as_str()));
    assert_wrote(file, 4 * MIB);
    assert!(watched.printed.contains(&format!("\n{path} accounts for")), "{}", watched.printed);

    let csv = watched.report("--csv -");
    let bytes = format!("{},{}", file["device_read_bytes"], file["device_written_bytes"]);
    assert!(csv.contains(&format!("\ndump.tar,,,{path},{bytes},")), "{csv}");
    assert_eq!(csv.lines().count(), 1 + watched.owners().len());
    assert!(watched.report("--markdown -").lines().any(|line| line.starts_with("| dump")));
    for format in ["--svg -", "--gnuplot -", "--html -"] {
        let chart = watched.report(format);
        assert!(chart.contains("over time") && chart.contains("dump.tar"), "{format}");
    }
    assert!(!watched.printed.contains("Toll") && watched.report("--long").contains("Toll"));
}

#[test]
#[ignore = "needs root, loop devices and cgroup v1"]
fn by_cgroup_names_the_group() {
    let (mount, group) = (settled_ext4(), Cgroup::new("cpuacct"));
    // The longest of a process's paths names it, and in cgroup v1 that is read while it lives.
    let (inner, path, mut logger) = (group.child(), mount.dir().join("log"), None);
    let watched = Watched::during(&mount, "--by cgroup", || {
        let logger = logger.insert(Program::Logger.start("logger", &path, Duration::from_secs(2)));
        inner.set("cgroup.procs", &logger.pid().to_string());
        wait_until("it has logged", || fs::metadata(&path).is_ok_and(|log| log.len() >= 2000));
    });
    let owner = watched.owner("child");
    assert!(owner.text("cgroup").ends_with(&format!("{}/child", group.name())), "{owner}");
    assert!(owner.count("device_written_bytes") > 0 && owner["pid"].is_null(), "{owner}");
    assert!(!watched.record.to_string().contains(mount.path()));
}

#[test]
#[ignore = "needs root and loop devices"]
fn hostile_names_stay_text() {
    const NAME: &str = "=<i>\x1b[2J\n|\"`x";
    let mount = settled_ext4();
    let path = mount.dir().join(NAME);
    for by in ["--by process", "--by file"] {
        let watched = Watched::during(&mount, by, || {
            write_and_exit(NAME, &path);
            tool("sync", &[&path]);
        });
        assert_wrote(watched.owner(NAME), 4 * MIB);
        assert!(watched.printed.contains(r"=<i>\u{1b}[2J\n|") && !watched.printed.contains('\x1b'));
        for format in ["--html -", "--svg -", "--markdown -", "--gnuplot -", "--csv -"] {
            let text = watched.report(format);
            assert!(!text.contains('\x1b') && !text.contains("\n|\""), "{format}: {text}");
            let is_markup = !["--gnuplot -", "--csv -"].contains(&format);
            assert!(!is_markup || !text.contains("=<i>"), "{format}: {text}");
        }
        assert!(watched.report("--csv -").contains("\n\"'=<i>"));
    }
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_terminal_shows_the_totals_so_far_in_place_and_then_only_the_report() {
    let mount = settled_ext4();
    let command = iotoll("watch --interval 300ms --trials 4 --device").arg(mount.device().name());
    let mut running = command.on_terminal(100).env("NO_COLOR", "1").spawn();
    let (path, pid) = (mount.dir().join("file"), running.pid());
    running.wait_until("it has ended", || {
        tool("dd", &["if=/dev/zero", &format!("of={path}"), "bs=4k", "count=1", "conv=fsync"]);
        fs::read_to_string(format!("/proc/{pid}/stat")).unwrap().contains(") Z ")
    });
    let drawn = running.exits(0).stdout;
    let screens = Vec::from_iter(drawn.split("\x1b[J"));
    assert_eq!(screens.len(), 5, "{drawn}");
    for screen in &screens[..4] {
        let goes_back = format!("\x1b[{}F", screen.matches('\n').count());
        assert!(screen.contains("totals over") && screen.ends_with(&goes_back), "{screen:?}");
    }
    // The last column has the cores, which the report works out interval by interval.
    let row = |screen: &str| {
        let line = screen.lines().rfind(|line| line.starts_with("dd ")).unwrap();
        Vec::from_iter(line.rsplit_once(' ').unwrap().0.split_whitespace()).join(" ")
    };
    assert!(screens[4].contains("dd causes") && !screens[4].contains("totals over"), "{drawn}");
    assert_eq!(row(screens[3]), row(screens[4]), "{drawn}");
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_traced_command_is_its_own_only_owner() {
    let (dir, mount) = (Dir::temporary(), settled_ext4());
    let command = iotoll("watch --json").arg(&dir.join("record.json"));
    let dd = format!("-- dd if=/dev/zero of={}/file bs=1M count=4 conv=fsync", mount.path());
    command.words(&dd).exits(0).complains("At the device: 4.").complains("amplification 1.0");
    let record = saved(&dir);
    let [owner] = record.list("cases.0.summary.owners") else { panic!("{record}") };
    assert_eq!(owner["name"], "dd");
    assert_wrote(owner, 4 * MIB);
}

#[test]
fn an_ordinary_user_gets_the_old_view_and_one_line_on_root() {
    for words in [
        "watch --time 100ms",
        "watch --time 100ms --markdown -",
        "watch --no-sync -- true",
        "compare --no-sync --runs 2 true",
    ] {
        let outcome = iotoll(words).unprivileged().exits(0);
        let text = format!("{}{}", outcome.stdout, outcome.stderr);
        let text = Vec::from_iter(text.split_whitespace()).join(" ");
        assert_eq!(text.matches("Run as root to").count(), 1, "{outcome}");
        assert!(!text.contains("owner "), "{outcome}");
    }
    let record = iotoll("watch --time 100ms").unprivileged().record();
    assert!(record["settings"]["by"].is_null() && record.at("cases.0.summary")["owners"].is_null());
    let refused = iotoll("watch --by cgroup").unprivileged().exits(2);
    assert_eq!(refused.complains("--by needs root").complains("run as root").stdout, "");
}
