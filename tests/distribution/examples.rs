//! Runs every `iotoll` command in the manual and in `--help`.

use std::collections::BTreeSet;
use std::sync::Mutex;

use crate::help::{help, section, topics};
use crate::pages::{self, commands_in};
use crate::stand_ins::{ABSENT_DEVICE, WorkDir};
use crate::support::run::Iotoll;

/// Most of an example's time goes on waiting.
const AT_ONCE: usize = 4;

/// The arguments that a shell command gives to iotoll. Under a launcher, one rank stands for all.
fn arguments_of(words: &[String]) -> Option<Vec<String>> {
    let start = words.iter().position(|word| word == "iotoll")?;
    let runs_it = start == 0 || ["sudo", "mpirun", "srun"].contains(&words[0].as_str());
    let arguments = words[start + 1..].iter().take_while(|word| *word != ">" && *word != "|");
    runs_it.then(|| arguments.cloned().collect())
}

/// The commands of one block, which run in order and in one place.
type Example = Vec<Vec<String>>;

fn example_in(script: &str) -> Example {
    commands_in(script).iter().filter_map(|words| arguments_of(words)).collect()
}

fn examples() -> BTreeSet<Example> {
    let in_manual = pages::all().into_iter().flat_map(|page| page.scripts);
    let in_help = topics().into_iter().map(|topic| section(&help(&topic), "Examples:"));
    in_manual.chain(in_help).map(|script| example_in(&script)).collect()
}

/// What went wrong, if anything.
fn complaint_about(example: &Example) -> Option<String> {
    let work = WorkDir::new();
    example.iter().find_map(|documented| complaint_about_command(documented, &work))
}

fn complaint_about_command(documented: &[String], work: &WorkDir) -> Option<String> {
    let arguments = work.adapt(documented);
    let command = arguments.iter().fold(Iotoll::default(), |command, word| command.arg(word));
    let outcome = command
        .env("XDG_STATE_HOME", work.path())
        .in_directory(work.path())
        .unprivileged()
        .spawn()
        .finish();
    // A stand-in need not be as fast as an example demands.
    let has_demands =
        documented.iter().any(|word| ["--require", "--fail-on", "tune"].contains(&word.as_str()));
    let went_well = match outcome.status.code() {
        _ if arguments.iter().any(|word| word.ends_with(ABSENT_DEVICE)) => {
            outcome.stderr.contains(&format!("{ABSENT_DEVICE}: No such file"))
        }
        Some(0) => true,
        Some(2) if arguments.iter().any(|word| word == "--why" || word == "--by") => {
            outcome.stderr.contains("run as root")
        }
        Some(4 | 5) => has_demands,
        _ => false,
    };
    (!went_well).then(|| format!("iotoll {}\nran as {outcome}", documented.join(" ")))
}

#[test]
fn every_documented_command_works() {
    let examples = examples();
    assert!(examples.iter().flatten().count() > 50, "only these were found: {examples:#?}");
    let waiting = Mutex::new(examples.iter());
    let complaints: Vec<String> = std::thread::scope(|scope| {
        let next = || waiting.lock().unwrap().next();
        let work = move || std::iter::from_fn(next).filter_map(complaint_about).collect();
        let workers: Vec<_> = (0..AT_ONCE).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| -> Vec<_> { worker.join().unwrap() }).collect()
    });
    assert!(complaints.is_empty(), "{}", complaints.join("\n\n"));
}

#[test]
fn a_wrong_example_is_caught() {
    for wrong in [
        "run /mnt/data --blocks 4k",
        "run /mnt/data --bytes lots",
        "run /dev/sdb --op write",
        "run /dev/nst0 --compression maybe",
    ] {
        assert!(complaint_about(&example_in(&format!("iotoll {wrong}"))).is_some(), "{wrong}");
    }
}
