//! What a user can do about a finding or a failure. Advice names options, and is spelt only when the
//! command that will print it is known, so that it works as typed.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use Command::*;

/// The ways of measuring that differ in the options they take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Command {
    Survey,
    Run,
    /// `run --job` or `run --like`, whose workload no option can change.
    RunJob,
    Layers,
    Tune,
    Zones,
    Files,
    Compare,
    /// `watch` of a command that it starts.
    WatchRuns,
    /// `watch` of a running program or of the whole machine.
    WatchLive,
    Fio,
}

macro_rules! flags {
    ($($name:ident: $flag:literal, $commands:expr, $in_fio:expr;)*) => {
        /// The options that advice may name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Flag { $($name),* }

        /// Each row has a flag, the commands that take it, and what a fio job has in its place.
        /// A test in `cli` holds the rows against the parsers.
        pub const FLAGS: &[(&str, &[Command], Option<&str>)] = &[$(($flag, &$commands, $in_fio)),*];
    };
}

flags! {
    Allocation: "--allocation", [Run, Layers, Tune], None;
    Bs: "--bs", [Run, Layers, Tune, Zones], Some("`bs`");
    Budget: "--budget", [Run, RunJob, Tune, Zones, Compare], None;
    Bytes: "--bytes", [Run, Layers], Some("`io_size`");
    Count: "--count", [Files], None;
    Cpus: "--cpus", [Survey, Run, RunJob, Layers, Tune], Some("`cpus_allowed`");
    Data: "--data", [Run, Layers, Tune, Zones], None;
    Depth: "--depth", [Run, Layers, Tune, Zones], Some("`iodepth`");
    Engine: "--engine", [Run, Tune, Zones], Some("`ioengine`");
    Files: "--files", [Run], Some("`nrfiles`");
    Flush: "--flush", [Run, Layers, Tune, Zones], None;
    Interval: "--interval", [WatchLive], None;
    MaxWrite: "--max-write", [Survey, Run, RunJob, Layers, Tune, Zones, Files], None;
    Mode: "--mode", [Run, Tune, Zones], Some("`direct`");
    Offset: "--offset", [Survey, Run, Layers, Tune, Zones], Some("`offset`");
    Op: "--op", [Run, Layers, Tune, Zones], Some("`rw`");
    PerDir: "--per-dir", [Files], None;
    Rate: "--rate", [Run, Layers], Some("`rate`");
    Runs: "--runs", [Compare], None;
    Size: "--size", [Survey, Run, Layers, Tune, Zones], Some("`size`");
    Steady: "--steady", [Run, RunJob], None;
    Threads: "--threads", [Run, Layers, Tune, Files], Some("`numjobs`");
    Time: "--time", [Survey, Run, RunJob, Layers, Tune], Some("`runtime` (with `time_based`)");
    Trials: "--trials", [Survey, Run, RunJob, Layers, Tune, Files, WatchRuns], None;
    Warmup: "--warmup", [Survey, Run, RunJob, Layers, Tune], Some("`ramp_time`");
}

/// What a fio job has in place of a flag with a value.
pub const FIO_SETTINGS: &[(Flag, &str, &str)] = &[
    (Flag::Allocation, "overwrite", "overwrite=1"),
    (Flag::Bs, "4k", "bs=4k"),
    (Flag::Engine, "auto", "ioengine=psync"),
    (Flag::Engine, "sync", "ioengine=psync"),
    (Flag::Engine, "uring", "ioengine=io_uring"),
    (Flag::Flush, "end", "end_fsync=1"),
    (Flag::Mode, "buffered", "direct=0"),
    (Flag::Mode, "direct", "direct=1"),
    (Flag::Op, "read", "rw=read"),
    (Flag::Op, "write,read", "rw=write"),
];

/// Steps of which the user may take any one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Advice(Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    action: Action,
    /// These words follow the option. A step that names no option has only these.
    words: String,
    only_for: Option<Vec<Command>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Action {
    Raise(Flag),
    Lower(Flag),
    Change(Flag),
    /// The value is empty for a flag that takes none.
    Use(Flag, String),
    Other,
}

pub fn raise(flag: Flag) -> Step {
    Step::new(Action::Raise(flag))
}

pub fn lower(flag: Flag) -> Step {
    Step::new(Action::Lower(flag))
}

pub fn change(flag: Flag) -> Step {
    Step::new(Action::Change(flag))
}

pub fn set(flag: Flag, value: impl ToString) -> Step {
    Step::new(Action::Use(flag, value.to_string()))
}

/// Makes a step that is the same for every command. It starts with a small letter.
pub fn step(words: impl Into<String>) -> Step {
    Step::new(Action::Other).words(words)
}

impl Step {
    fn new(action: Action) -> Self {
        Self { action, words: String::new(), only_for: None }
    }

    pub fn words(self, words: impl Into<String>) -> Self {
        Self { words: words.into(), ..self }
    }

    pub fn only_for(self, commands: &[Command]) -> Self {
        Self { only_for: Some(commands.to_vec()), ..self }
    }

    /// Returns `None` if the command cannot take the step. The verb is returned apart where the next
    /// step may share it.
    fn spell(&self, command: Command) -> Option<(Option<&'static str>, String)> {
        if self.only_for.as_ref().is_some_and(|commands| !commands.contains(&command)) {
            return None;
        }
        let (verb, flag, value) = match &self.action {
            Action::Raise(flag) => ("raise", flag, None),
            Action::Lower(flag) => ("lower", flag, None),
            Action::Change(flag) => ("change", flag, None),
            Action::Use(flag, value) => ("use", flag, Some(value)),
            Action::Other => return Some((None, self.words.clone())),
        };
        let (name, commands, in_fio) = FLAGS[*flag as usize];
        let option = match (command, value) {
            (Fio, None) => in_fio?.to_owned(),
            (Fio, Some(value)) => {
                let row = FIO_SETTINGS.iter().find(|row| row.0 == *flag && row.1 == value)?;
                format!("`{}`", row.2)
            }
            _ if !commands.contains(&command) => return None,
            (_, Some(value)) if !value.is_empty() => format!("{name} {value}"),
            _ => name.to_owned(),
        };
        Some(match self.words.as_str() {
            "" => (Some(verb), option),
            words => (None, format!("{verb} {option} {words}")),
        })
    }
}

impl Advice {
    /// Returns a clause such as `raise --depth or --threads, or lower --rate`. A command that can take
    /// none of the steps is sent to one that can.
    pub fn spell(&self, command: Command) -> Option<String> {
        let (other, name) = match command {
            Files | Compare | WatchLive => return self.steps_for(command),
            WatchRuns => (Compare, "compare"),
            _ => (Run, "run"),
        };
        let elsewhere = || Some(format!("with `iotoll {name}`, {}", self.steps_for(other)?));
        self.steps_for(command).or_else(elsewhere)
    }

    pub fn sentence(&self, command: Command) -> String {
        let Some(mut clause) = self.spell(command) else { return String::new() };
        clause.get_mut(..1).map(str::make_ascii_uppercase);
        clause + "."
    }

    fn steps_for(&self, command: Command) -> Option<String> {
        let steps = self.0.iter().filter_map(|step| step.spell(command)).collect_vec();
        let by_verb = steps.chunk_by(|(a, _), (b, _)| a.is_some() && a == b);
        let clauses = by_verb.map(|steps| {
            let objects = steps.iter().map(|(_, object)| object).join(" or ");
            steps[0].0.into_iter().chain([objects.as_str()]).join(" ")
        });
        Some(match clauses.collect_vec().split_last()? {
            (only, []) => only.clone(),
            (last, others) => format!("{}, or {last}", others.join(", ")),
        })
    }
}

impl<const N: usize> From<[Step; N]> for Advice {
    fn from(steps: [Step; N]) -> Self {
        Self(steps.into())
    }
}

impl FromIterator<Step> for Advice {
    fn from_iter<T: IntoIterator<Item = Step>>(steps: T) -> Self {
        Self(steps.into_iter().collect())
    }
}

impl From<&str> for Advice {
    fn from(words: &str) -> Self {
        [step(words)].into()
    }
}

impl From<String> for Advice {
    fn from(words: String) -> Self {
        [step(words)].into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_gets_its_own_steps_or_is_sent_to_one_that_has_them() {
        let advice = Advice::from([raise(Flag::Depth), raise(Flag::Threads), lower(Flag::Rate)]);
        assert_eq!(advice.sentence(Run), "Raise --depth or --threads, or lower --rate.");
        assert_eq!(advice.sentence(Zones), "Raise --depth.");
        assert_eq!(advice.sentence(Fio), "Raise `iodepth` or `numjobs`, or lower `rate`.");
        assert!(advice.sentence(Survey).starts_with("With `iotoll run`, raise --depth or"));
        assert_eq!(advice.spell(WatchLive), None);
    }

    #[test]
    fn a_value_is_spelt_for_fio_and_plain_words_are_left_alone() {
        let direct = set(Flag::Mode, "direct").words("to bypass it");
        let advice = Advice::from([direct, step("move /mnt/--depth").only_for(&[Fio])]);
        assert_eq!(advice.sentence(Run), "Use --mode direct to bypass it.");
        assert_eq!(advice.sentence(Fio), "Use `direct=1` to bypass it, or move /mnt/--depth.");
    }
}
