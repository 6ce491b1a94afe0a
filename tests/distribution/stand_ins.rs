//! Makes an example safe and short: its targets become files of our own, and its lengths shrink.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::SOURCE;
use crate::support::MIB;
use crate::support::files::Dir;

/// Stands in for hardware, so that an example for it gets as far as opening its target.
pub const ABSENT_DEVICE: &str = "absent-device";

const FOLDERS: [&str; 3] = ["/mnt/", "/media/", "~/"];
const DISKS: [&str; 3] = ["/dev/sd", "/dev/nvme", "/dev/mapper/"];
const TAPE: &str = "/dev/nst";
/// The starts of the options and engines that no file can serve.
const FOR_HARDWARE: [&str; 5] = ["--write-cache", "scsi", "sg", "nvme", "kernel-"];
/// What examples suppose that an earlier command has saved.
const RECORDS: [&str; 7] = [
    "run.json",
    "before.json",
    "after.json",
    "old/1.json",
    "new/1.json",
    "baseline/1.json",
    "candidate/1.json",
];

/// The working directory of one example. Any user may write in it.
pub struct WorkDir(Dir);

impl WorkDir {
    pub fn new() -> Self {
        let work = Self(Dir::public());
        for name in RECORDS {
            if let Some((folder, _)) = name.split_once('/') {
                work.folder(folder);
            }
            let path = work.0.join(name);
            fs::copy(format!("{SOURCE}/tests/fixtures/format-1/run.json"), &path).unwrap();
            open_to_all(path);
        }
        work
    }

    pub fn path(&self) -> &str {
        self.0.path()
    }

    pub fn adapt(&self, example: &[String]) -> Vec<String> {
        let mut halves = example.splitn(2, |word| word == "--");
        let own = halves.next().unwrap_or_default();
        let mut values = own.iter().flat_map(|word| word.split(','));
        let has_hardware = values.any(|word| FOR_HARDWARE.iter().any(|one| word.starts_with(one)));
        let is_compare = own.first().is_some_and(|command| command == "compare");
        let adapt = |(place, word): (usize, &String)| match own[place.saturating_sub(1)].as_str() {
            "--cold" => "run.json".to_owned(),
            // The kernel's first thread stands in for a server, as that may not be iotoll's ancestor.
            "--pid" if is_compare => "2".to_owned(),
            "--pid" => std::process::id().to_string(),
            "--cgroup" => "/".to_owned(),
            "--device" => self.path().to_owned(),
            // It keeps its parameters, and does nothing.
            _ if is_compare && word.contains(' ') => {
                format!("true {}", shlex::try_quote(word).unwrap())
            }
            _ => self.word(word, has_hardware),
        };
        let mut words: Vec<_> = own.iter().enumerate().map(adapt).collect();
        words.extend(is_compare.then(|| "--no-sync".to_owned()));
        if halves.next().is_some() {
            // A `sync` would wait for whatever else this machine has written.
            words.extend(["--no-sync", "--", "cp", "run.json", "copy"].map(str::to_owned));
        } else {
            shorten(&mut words);
        }
        words
    }

    fn word(&self, word: &str, has_hardware: bool) -> String {
        let starts_with_any = |starts: &[&str]| starts.iter().any(|start| word.starts_with(start));
        let name = word.replace('/', "_");
        match word.split_once('=') {
            Some((option, value)) => format!("{option}={}", self.word(value, has_hardware)),
            None if !word.starts_with(['/', '~']) => word.to_owned(),
            None if has_hardware || word.starts_with(TAPE) => self.0.join(ABSENT_DEVICE),
            None if starts_with_any(&FOLDERS) => self.folder(&name),
            None if starts_with_any(&DISKS) => self.disk(&name),
            None => panic!("{word} has no stand-in"),
        }
    }

    fn disk(&self, name: &str) -> String {
        let path = self.0.join(name);
        if fs::exists(&path).unwrap() { path } else { open_to_all(self.0.file(name, 4 * MIB)) }
    }

    fn folder(&self, name: &str) -> String {
        let path = self.0.join(name);
        fs::create_dir_all(&path).unwrap();
        open_to_all(path)
    }
}

fn open_to_all(path: String) -> String {
    fs::set_permissions(&path, Permissions::from_mode(0o777)).unwrap();
    path
}

fn shorten(words: &mut Vec<String>) {
    let trials = [("--size", "4m"), ("--time", "20ms"), ("--trials", "1"), ("--warmup", "0")];
    let lengths = match words.first().map_or("survey", String::as_str) {
        "inspect" | "report" | "diff" | "restore" | "generate" | "fio" => &[][..],
        // A budget could end the check of capacity before its proof.
        "zones" if words.iter().any(|word| word == "--verify") => &[],
        "zones" => &[("--budget", "200ms")],
        "tune" => &[("--budget", "2s"), ("--size", "4m")],
        "watch" => &[("--time", "100ms")],
        "files" => &[("--count", "8"), ("--trials", "1")],
        "compare" => &[("--runs", "1")],
        // A job has sizes of its own.
        _ if words.iter().any(|word| word == "--like") => &trials[1..],
        _ => &trials,
    };
    let budget = words
        .iter()
        .any(|word| word == "--fail-on" && words[0] != "diff")
        .then_some(&("--budget", "1ms"));
    // Only a value that looks right is replaced, so that a wrong one still fails.
    let replace = |words: &mut Vec<String>, option: &str, value: &str| {
        let place = words.iter().position(|word| word == option)? + 1;
        if words[place].starts_with(|c: char| c.is_ascii_digit()) {
            words[place] = value.to_owned();
        }
        Some(())
    };
    // No clock may cut so many bytes short, as a later command may verify them.
    let counts_bytes = replace(words, "--bytes", "1m").is_some();
    for size in words.iter_mut().filter(|word| word.starts_with("--size=")) {
        *size = "--size=256k".to_owned();
    }
    for &(option, value) in lengths.iter().chain(budget) {
        if replace(words, option, value).is_none() && !(counts_bytes && option == "--time") {
            words.extend([option, value].map(str::to_owned));
        }
    }
}
