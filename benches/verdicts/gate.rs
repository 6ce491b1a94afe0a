//! Whether `--fail-on 10%` decides rightly beside a bursting bystander, with its default budget.

use std::time::{Duration, Instant};

use crate::common::{span, table};
use crate::support::MIB;
use crate::support::fuse::FuseDevice;
use crate::support::json::Fields;
use crate::support::neighbours::Neighbour;
use crate::support::run::{Iotoll, iotoll};

const GATES: usize = 10;

/// A command that only computes, for about 0.1 s at a `work` of 1.
pub fn computing(work: f64) -> String {
    format!("awk 'BEGIN {{ for (i = 0; i < {:.0}; i++) sum += i }}'", work * 3e6)
}

pub fn print_table() {
    table(
        "`--fail-on 10%` beside a program that bursts to a full core",
        &["Passed", "Unsure", "Failed", "Rounds", "Seconds"],
        &[
            ("gate-command-same", (true, 1.0)),
            ("gate-command-slower", (true, 1.2)),
            ("gate-device-same", (false, 1.0)),
            ("gate-device-slower", (false, 1.2)),
        ],
        |&(is_command, slowdown)| {
            if is_command {
                return outcomes(&iotoll("compare").arg(&computing(1.0)).arg(&computing(slowdown)));
            }
            let [old, new] = [1.0, slowdown].map(|factor| {
                FuseDevice::sized(64 * MIB)
                    .latency(Duration::from_millis(2).mul_f64(factor))
                    .mount()
            });
            outcomes(&iotoll("run --pattern random").arg(old.file()).arg(new.file()))
        },
    );
}

fn outcomes(command: &Iotoll) -> Vec<String> {
    let _bystander = Neighbour::Burst.start();
    let (mut gates, mut rounds, mut seconds) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..GATES {
        let began = Instant::now();
        let record = command.clone().words("--fail-on 10% --json -").searches().json();
        eprintln!("{}", record["gate_checks"]);
        seconds.push(began.elapsed().as_secs_f64());
        rounds.push(record.number("cases.0.summary.trials"));
        gates.push(record.text("gate").to_owned());
    }
    let count = |word| gates.iter().filter(|gate| *gate == word).count().to_string();
    [count("pass"), count("unsure"), count("fail"), span(&rounds, 0), span(&seconds, 0)].into()
}
