//! Whether `--fail-on 10%` decides rightly beside programs that burst. All rows take about 4 minutes.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use crate::common::{span, table};
use crate::support::MIB;
use crate::support::fuse::{Behaviour, FuseDevice};
use crate::support::json::Fields;
use crate::support::neighbours::Neighbour;
use crate::support::run::{Iotoll, iotoll};

const LATENCY: Duration = Duration::from_millis(2);

#[derive(Clone, Copy)]
enum Change {
    /// By this factor, always.
    Command(f64),
    Device(f64),
    /// These two are ten times slower for a fifth of their runs, or of the time.
    CommandAtTimes,
    DeviceAtTimes,
    /// Two disks of 40 MB/s, beside a second program that bursts.
    Twins,
}

/// A command that only computes, for about 0.1 s at a `work` of 1.
pub fn computing(work: f64) -> String {
    format!("awk 'BEGIN {{ for (i = 0; i < {:.0}; i++) sum += i }}'", work * 3e6)
}

/// Each row starts gates for so many seconds.
pub fn print_table() {
    table(
        "`--fail-on 10%` beside a program that bursts to a full core",
        &["Passed", "Unsure, exit 0", "Unsure, exit 5", "Failed", "Rounds", "Seconds"],
        &[
            ("gate-command-same", (Change::Command(1.0), 25)),
            ("gate-command-slower", (Change::Command(1.2), 20)),
            ("gate-command-at-times", (Change::CommandAtTimes, 40)),
            ("gate-device-same", (Change::Device(1.0), 25)),
            ("gate-device-slower", (Change::Device(1.2), 15)),
            ("gate-device-at-times", (Change::DeviceAtTimes, 30)),
            ("gate-twins", (Change::Twins, 45)),
        ],
        |&(change, seconds)| change.outcomes(Duration::from_secs(seconds)),
    );
}

impl Change {
    fn outcomes(self, time: Duration) -> Vec<String> {
        let disk = || FuseDevice::sized(64 * MIB);
        let of_commands =
            |[old, new]: [String; 2]| outcomes(&iotoll("compare").arg(&old).arg(&new), time);
        let of_disks = |options, disks: [Behaviour; 2]| {
            let [old, new] = disks.map(Behaviour::mount);
            outcomes(&iotoll("run").words(options).arg(old.file()).arg(new.file()), time)
        };
        match self {
            Self::Command(factor) => of_commands([0.3, 0.3 * factor].map(computing)),
            Self::CommandAtTimes => of_commands([0, 51].map(|in_256| {
                let is_slow = format!("[ $(od -An -N1 -tu1 /dev/urandom) -lt {in_256} ]");
                format!("if {is_slow}; then sleep 0.2; else sleep 0.02; fi")
            })),
            Self::Device(factor) => {
                let disks = [1.0, factor].map(|factor| disk().latency(LATENCY.mul_f64(factor)));
                of_disks("--pattern random", disks)
            }
            Self::DeviceAtTimes => {
                let dice = RandomState::new();
                let stalling = disk().service_time(move |request| {
                    let is_slow =
                        dice.hash_one(request.elapsed.as_millis() / 250).is_multiple_of(5);
                    LATENCY * if is_slow { 10 } else { 1 }
                });
                of_disks("--pattern random --budget 10s", [disk().latency(LATENCY), stalling])
            }
            Self::Twins => {
                let _second = Neighbour::Burst.start();
                of_disks("--time 0.4s", [(); 2].map(|()| disk().rate(40e6)))
            }
        }
    }
}

fn outcomes(command: &Iotoll, time: Duration) -> Vec<String> {
    let _bystander = Neighbour::Burst.start();
    let (mut endings, mut rounds, mut seconds) = (Vec::new(), Vec::new(), Vec::new());
    while seconds.iter().sum::<f64>() < time.as_secs_f64() {
        let began = Instant::now();
        let outcome = command.clone().words("--fail-on 10% --json -").spawn().finish();
        let record = outcome.json();
        eprintln!("{}", record["gate_checks"]);
        seconds.push(began.elapsed().as_secs_f64());
        rounds.push(record.number("cases.0.summary.trials"));
        endings.push((record.text("gate").to_owned(), outcome.status.code()));
    }
    let counts = [("pass", 0), ("unsure", 0), ("unsure", 5), ("fail", 4)].map(|(gate, status)| {
        endings.iter().filter(|ending| ending.0 == gate && ending.1 == Some(status)).count()
    });
    counts.iter().map(usize::to_string).chain([span(&rounds, 0), span(&seconds, 0)]).collect()
}
