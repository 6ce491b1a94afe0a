//! Whole commands from start to exit, beside hyperfine and fio. `HYPERFINE` names the one to use.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs};

use serde_json::Value;

use crate::common::{median, span, table};
use crate::support::files::Dir;
use crate::support::json::Fields;
use crate::support::run::{BINARY, NOBODY};
use crate::support::tool;

const PAIRS: usize = 7;
const SHORT_RUNS: &str = "-N -r 200 'ls /usr' 'ls /etc' --export-json out";
const USUAL_RUNS: &str = "-N 'ls /usr' 'ls /etc' --export-json out";
const SMALL_JOB: &str = "--name=r --rw=read --size=4m";

/// Returns iotoll's figure and its peer's.
type Pair = fn(&User) -> [f64; 2];

pub fn tables() {
    let rows: [(&str, Pair); 5] = [
        ("command-200-runs, s", |user| [user.compare(SHORT_RUNS).0, user.hyperfine(SHORT_RUNS).0]),
        ("command-time-of-ls, ms", |user| {
            [user.compare(SHORT_RUNS), user.hyperfine(SHORT_RUNS)]
                .map(|(_, first)| 1e3 * first.number("mean"))
        }),
        ("command-usual-runs, s", |user| {
            [user.compare(USUAL_RUNS).0, user.hyperfine(USUAL_RUNS).0]
        }),
        ("command-fio, s", |user| {
            [
                user.seconds(&format!("./iotoll fio {SMALL_JOB}")),
                user.seconds(&format!("fio {SMALL_JOB}")),
            ]
        }),
        ("command-watch, s", |user| [user.seconds("./iotoll watch -- true"), user.seconds("true")]),
    ];
    let columns = ["As root", "Peer", "Ratio", "Without root", "Peer", "Ratio"];
    table("Whole commands; medians, and the range of the ratio", &columns, &rows, |pair| {
        let cells = [0, NOBODY].map(|id| {
            let user = User::new(id);
            let pairs = Vec::from_iter((0..PAIRS).map(|_| pair(&user)));
            let ratios = Vec::from_iter(pairs.iter().map(|[ours, theirs]| ours / theirs));
            let [ours, theirs] =
                [0, 1].map(|side| median(pairs.iter().map(|pair| pair[side]).collect()));
            [
                format!("{ours:.3}"),
                format!("{theirs:.3}"),
                format!("{:.2} ({})", median(ratios.clone()), span(&ratios, 2)),
            ]
        });
        cells.concat()
    });
    table(
        "The 95% interval of the time of ls with the usual runs; ± %",
        &["Median", "Range"],
        &[("command-interval", ())],
        |()| {
            let user = User::new(0);
            let margin = |_| {
                let time = user.compare(USUAL_RUNS).1.at("iotoll.seconds_per_run").clone();
                100.0 * (time.number("high") / time.number("mean") - 1.0)
            };
            let margins = Vec::from_iter((0..PAIRS).map(margin));
            vec![format!("{:.1}", median(margins.clone())), span(&margins, 1)]
        },
    );
}

struct User {
    id: u32,
    home: Dir,
}

impl User {
    fn new(id: u32) -> Self {
        let home = Dir::public();
        tool("install", &["-m", "755", BINARY, home.path()]);
        Self { id, home }
    }

    fn seconds(&self, line: &str) -> f64 {
        let words = shlex::split(line).unwrap();
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .uid(self.id)
            .current_dir(self.home.path())
            .env("HOME", self.home.path());
        let began = Instant::now();
        assert!(
            command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success(),
            "{line}"
        );
        began.elapsed().as_secs_f64()
    }

    /// Returns the time in all, and the export's entry for the first command.
    fn exported(&self, line: &str) -> (f64, Value) {
        let (seconds, path) = (self.seconds(line), self.home.join("out"));
        let export: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        fs::remove_file(path).unwrap();
        (seconds, export.at("results.0").clone())
    }

    fn compare(&self, options: &str) -> (f64, Value) {
        self.exported(&format!("./iotoll compare {options}"))
    }

    fn hyperfine(&self, options: &str) -> (f64, Value) {
        self.exported(&format!(
            "{} {options}",
            env::var("HYPERFINE").unwrap_or("hyperfine".to_owned())
        ))
    }
}
