//! What the benchmarks share: fio, a CPU meter, the choice of rows, and Markdown tables.

use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::Value;

use crate::support::json::Fields;
use crate::support::tool;

/// Whether a row is to run: `cargo bench --bench NAME -- WORD...` keeps those whose name holds a word.
pub fn wanted(row: &str) -> bool {
    let words: Vec<_> = env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    // `cargo test --all-targets` starts benchmarks too, unoptimised and without `--bench`.
    env::args().any(|arg| arg == "--bench")
        && (words.is_empty() || words.iter().any(|word| row.contains(word)))
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// The least and the greatest, as `0.98 to 1.04`.
pub fn span(values: &[f64], decimals: usize) -> String {
    let [least, greatest] =
        [f64::min, f64::max].map(|pick| values.iter().copied().reduce(pick).unwrap());
    format!("{least:.decimals$} to {greatest:.decimals$}")
}

pub fn verdict(met: bool) -> String {
    if met { "yes" } else { "**no**" }.to_owned()
}

/// Prints a titled table of the wanted rows, each as soon as it is measured, or nothing if none is wanted.
pub fn table<R>(
    title: &str,
    columns: &[&str],
    rows: &[(&str, R)],
    measure: impl Fn(&R) -> Vec<String>,
) {
    let rows: Vec<_> = rows.iter().filter(|(name, _)| wanted(name)).collect();
    if !rows.is_empty() {
        println!("\n{title} ({}):\n", Fio::version());
        println!("| Row | {} |\n|---|{}", columns.join(" | "), "---|".repeat(columns.len()));
    }
    for (name, row) in rows {
        println!("| {name} | {} |", measure(row).join(" | "));
    }
}

const CPUACCT: &str = "/sys/fs/cgroup/cpuacct/cpuacct.usage";

/// The scheduler's exact sum for all tasks so far.
pub fn cpuacct_ns() -> u64 {
    match fs::read_to_string(CPUACCT) {
        Ok(text) => text.trim().parse().unwrap(),
        Err(error) => panic!("{CPUACCT}: {error}; mount the cgroup v1 controller `cpuacct` there"),
    }
}

/// Cores in use over the next `window`.
pub fn cpuacct_cores(window: Duration) -> f64 {
    let (before, start) = (cpuacct_ns(), Instant::now());
    sleep(window);
    (cpuacct_ns() - before) as f64 / start.elapsed().as_nanos() as f64
}

/// What fio reported for its one job.
pub struct Fio(pub Value);

impl Fio {
    fn program() -> String {
        env::var("FIO").unwrap_or("fio".to_owned())
    }

    fn version() -> String {
        tool(&Self::program(), &["--version"])
    }

    /// Runs one thread on `target` for so long. `options` are separated by spaces, without their dashes.
    pub fn run(target: &str, seconds: u32, options: &str) -> Self {
        let fixed = format!(
            "output-format=json name=job thread time_based runtime={seconds} norandommap disk_util=0"
        );
        let output = Command::new(Self::program())
            .args(
                fixed
                    .split(' ')
                    .chain(options.split_whitespace())
                    .map(|option| format!("--{option}")),
            )
            .arg(format!("--filename={}", target.replace(':', "\\:")))
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "fio {options} failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        // Notes may come before the document.
        let start = output.stdout.iter().position(|&byte| byte == b'{').unwrap();
        Self(serde_json::from_slice::<Value>(&output.stdout[start..]).unwrap().at("jobs.0").clone())
    }

    pub fn iops(&self) -> f64 {
        self.0.number("read.iops") + self.0.number("write.iops")
    }
}
