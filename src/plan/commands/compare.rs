//! The cases of `compare`: each command, with each combination of the parameters' values.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::PathBuf;

use itertools::Itertools;

pub use super::parameters::Parameter;
use super::parameters::{Values, combinations, filled, mentions, with_values};
pub use super::program_name::program_name;
use crate::failure::{Failure, Result};
use crate::plan::{Case, Plan, Schedule};

/// This name stands in a case's variant as an option's does. A parameter stands there as `{NAME}`.
pub const COMMAND_SETTING: &str = "command";

#[derive(Clone, Debug, PartialEq)]
pub enum Program {
    Shell(String),
    /// These words are the program and its arguments. There is at least one.
    Words(Vec<OsString>),
}

/// Where a command's standard output goes. Programs such as grep and tar skip their work if it goes
/// to `/dev/null`, so the default is a pipe.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum OutputChoice {
    #[default]
    Pipe,
    Null,
    /// The command shares iotoll's standard output and standard error.
    Inherit,
    File(PathBuf),
}

#[derive(Clone, Debug)]
pub struct CommandCase {
    pub label: String,
    /// The command as it was typed, unless it was given a name. No record holds this.
    pub typed: String,
    pub variant: BTreeMap<String, String>,
    pub program: Program,
    pub output: OutputChoice,
    /// The shell runs this before the first run.
    pub setup: Option<String>,
    pub prepare: Option<String>,
    pub conclude: Option<String>,
    pub cleanup: Option<String>,
    pub cold: Vec<PathBuf>,
}

/// These are the commands and their options, as they were typed.
#[derive(Default)]
pub struct Templates {
    pub commands: Vec<String>,
    pub names: Vec<String>,
    /// A command that comes before all others, and takes no parameters.
    pub reference: Option<String>,
    pub reference_name: Option<String>,
    pub parameters: Vec<Parameter>,
    pub outputs: Vec<OutputChoice>,
    pub setup: Vec<String>,
    pub prepare: Vec<String>,
    pub conclude: Vec<String>,
    pub cleanup: Vec<String>,
    pub cold: Vec<String>,
    pub has_no_shell: bool,
    pub keeps_arguments: bool,
}

impl Plan {
    /// Each command is a chain of its own, so the rounds shuffle them all.
    pub fn of_commands(commands: Vec<CommandCase>, schedule: Schedule) -> Self {
        let case = |(chain, command): (usize, CommandCase)| Case {
            label: command.label.clone(),
            chain,
            command: Some(command),
            ..Case::default()
        };
        Self {
            cases: commands.into_iter().enumerate().map(case).collect(),
            schedule,
            ..Self::default()
        }
    }
}

impl CommandCase {
    pub fn of_words(label: String, words: Vec<OsString>) -> Self {
        Self {
            typed: label.clone(),
            label,
            variant: BTreeMap::new(),
            program: Program::Words(words),
            output: OutputChoice::Inherit,
            setup: None,
            prepare: None,
            conclude: None,
            cleanup: None,
            cold: Vec::new(),
        }
    }

    /// Whether anything must happen between one run and the next.
    pub fn has_steps_between_runs(&self) -> bool {
        self.prepare.is_some() || self.conclude.is_some() || !self.cold.is_empty()
    }

    /// Returns each parameter's name and value.
    pub fn parameters(&self) -> impl Iterator<Item = (&str, &str)> {
        let variant = self.variant.iter();
        variant
            .filter_map(|(key, value)| Some((key.strip_prefix('{')?.strip_suffix('}')?, &**value)))
    }

    /// Returns the words of the command that may be paths, and the current folder. A path that only a
    /// script or the shell knows is not among them.
    pub fn named_paths(&self) -> Vec<PathBuf> {
        const MAX_PATHS: usize = 256;
        let words = match &self.program {
            Program::Shell(text) => vec![text.clone()],
            Program::Words(words) => words.iter().map(|word| word.display().to_string()).collect(),
        };
        // A word may be a path, a script as after `sh -c`, or an option such as `of=out`.
        let quoted = words.iter().flat_map(|word| shlex::Shlex::new(word));
        let is_separator = |c: char| c.is_whitespace() || ";|&<>()='\"".contains(c);
        let bare = words.iter().flat_map(|word| word.split(is_separator)).map(str::to_owned);
        let all = [".".to_owned()].into_iter().chain(words.clone()).chain(quoted).chain(bare);
        let mut seen = BTreeSet::new();
        let distinct = all.filter(|word| !word.is_empty() && seen.insert(word.clone()));
        distinct.take(MAX_PATHS).map(PathBuf::from).collect()
    }
}

/// Says which command a case is made of. Both count from the reference, if there is one.
#[derive(Clone, Copy)]
struct Place {
    command: usize,
    case: usize,
}

impl Templates {
    pub fn cases(&self) -> Result<Vec<CommandCase>> {
        self.check_parameters_are_used()?;
        let combinations = combinations(&self.parameters, self.commands.len())?;
        let references = usize::from(self.reference.is_some());
        let commands = Vec::from_iter(self.reference.iter().chain(&self.commands));
        let (no_values, titles) = (Values::new(), self.titles());
        let others = combinations.iter().cartesian_product(references..commands.len());
        let all = Vec::from_iter((0..references).map(|index| (&no_values, index)).chain(others));
        let counts = Place { command: commands.len(), case: all.len() };
        self.check_counts(counts)?;

        let mut cases = Vec::new();
        for (case, (values, command)) in all.into_iter().enumerate() {
            let place = Place { command, case };
            let own = |list: &[String]| Some(filled(place.pick(list, counts)?, values));
            let name = match case.checked_sub(references) {
                None => self.reference_name.as_ref(),
                Some(index) if self.names.len() + references == counts.case => {
                    self.names.get(index)
                }
                Some(_) => self.names.get(command - references),
            };
            let label = match name.filter(|_| self.names.len() + references == counts.case) {
                Some(name) => filled(name, values),
                None => with_values(&titles[command], values),
            };
            let braced = values.iter().map(|(name, value)| (format!("{{{name}}}"), value.clone()));
            let title = (COMMAND_SETTING.to_owned(), titles[command].clone());
            cases.push(CommandCase {
                label,
                typed: filled(name.unwrap_or(commands[command]), values),
                variant: braced.chain((commands.len() > 1).then_some(title)).collect(),
                program: self.program(filled(commands[command], values))?,
                output: place.pick(&self.outputs, counts).cloned().unwrap_or_default(),
                setup: own(&self.setup),
                prepare: own(&self.prepare),
                conclude: own(&self.conclude),
                cleanup: own(&self.cleanup),
                cold: self.cold.iter().map(|path| filled(path, values).into()).collect(),
            });
        }
        let labels = numbered_apart(cases.iter().map(|case| case.label.clone()).collect());
        cases.iter_mut().zip(labels).for_each(|(case, label)| case.label = label);
        Ok(cases)
    }

    /// Returns the commands that surround the timed ones, each list with its option.
    pub fn untimed(&self) -> [(&'static str, &Vec<String>); 4] {
        [
            ("--setup", &self.setup),
            ("--prepare", &self.prepare),
            ("--conclude", &self.conclude),
            ("--cleanup", &self.cleanup),
        ]
    }

    fn check_parameters_are_used(&self) -> Result<()> {
        let lists =
            self.untimed().map(|(_, list)| list).into_iter().chain([&self.commands, &self.cold]);
        let is_used = |name: &str| lists.clone().flatten().any(|text| mentions(text, name));
        let Some(Parameter { name, .. }) = self.parameters.iter().find(|one| !is_used(&one.name))
        else {
            return Ok(());
        };
        let cure = format!("write {{{name}}} where its value belongs, in the same letter case");
        Err(Failure::usage(format!("no command uses the parameter {name}"), cure))
    }

    fn check_counts(&self, counts: Place) -> Result<()> {
        let mismatch = |option: &str, given: usize, cure: &str| {
            let cause = format!("{option} is given {given} times, for {} commands", counts.command);
            Err(Failure::usage(cause, cure))
        };
        let given = self.untimed().map(|(option, list)| (option, list.len()));
        for (option, given) in given.into_iter().chain([("--output", self.outputs.len())]) {
            if ![0, 1, counts.command, counts.case].contains(&given) {
                return mismatch(option, given, "give it once for all, or once for each");
            }
        }
        let (names, references) = (self.names.len(), usize::from(self.reference.is_some()));
        if names > self.commands.len() && names + references != counts.case {
            return mismatch("-n", names, "give at most one name for each");
        }
        Ok(())
    }

    /// Returns what each command is called, before its parameters are filled in.
    fn titles(&self) -> Vec<String> {
        let names = if self.names.len() <= self.commands.len() { &self.names[..] } else { &[] };
        let title = |(command, name): (&String, Option<&String>)| match name {
            Some(name) => name.clone(),
            None if self.keeps_arguments => command.trim().to_owned(),
            None => program_name(command),
        };
        let reference =
            self.reference.iter().map(|command| (command, self.reference_name.as_ref()));
        let others = self.commands.iter().enumerate().map(|(index, one)| (one, names.get(index)));
        numbered_apart(reference.chain(others).map(title).collect())
    }

    fn program(&self, command: String) -> Result<Program> {
        let empty =
            || Failure::usage("one of the commands is empty", "check its quotes and variables");
        if command.trim().is_empty() {
            return Err(empty());
        } else if !self.has_no_shell {
            return Ok(Program::Shell(command));
        }
        let words = shlex::split(&command).ok_or_else(|| {
            Failure::usage(format!("-N cannot split {command} into words"), "close its quotes")
        })?;
        let words = Some(words).filter(|words| !words.is_empty()).ok_or_else(empty)?;
        Ok(Program::Words(words.into_iter().map(OsString::from).collect()))
    }
}

impl Place {
    /// An option may be given once for all, for each command, or for each case.
    fn pick<T>(self, list: &[T], counts: Self) -> Option<&T> {
        let index = if list.len() == counts.case { self.case } else { self.command };
        list.get(index).or(list.first())
    }
}

/// Adds its place in the list to each name that is not unique.
pub fn numbered_apart(names: Vec<String>) -> Vec<String> {
    let counts = names.iter().counts();
    let numbered = |(name, place): (&String, usize)| match counts[name] {
        1 => name.clone(),
        _ => format!("{name} #{place}"),
    };
    names.iter().zip(1..).map(numbered).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(texts: &[&str]) -> Vec<String> {
        texts.iter().map(|text| (*text).to_owned()).collect()
    }

    fn labels(templates: &Templates) -> Vec<String> {
        templates.cases().unwrap().into_iter().map(|case| case.label).collect()
    }

    #[test]
    fn a_label_has_the_program_and_none_of_its_arguments() {
        let commands = ["PGPASSWORD='a b' /usr/bin/psql -c x", "(cd /x; make)", "cp a b", "cp>log"];
        let templates = Templates { commands: texts(&commands), ..Templates::default() };
        assert_eq!(labels(&templates), ["psql", "cd", "cp #3", "cp #4"]);
        assert_eq!(
            labels(&Templates { names: texts(&["db"]), keeps_arguments: true, ..templates })[..2],
            ["db", "(cd /x; make)"]
        );
    }

    #[test]
    fn each_value_is_filled_in_once_and_other_braces_stay() {
        let templates = Templates {
            commands: texts(&["{tool} ${HOME} {n}"]),
            parameters: vec![Parameter::listed("tool", r"a, {n}\,b"), Parameter::listed("n", "1,")],
            prepare: texts(&["rm {n}"]),
            ..Templates::default()
        };
        assert_eq!(labels(&templates), ["a n=1", "{n},b n=1", "a n=", "{n},b n="]);
        let case = &templates.cases().unwrap()[1];
        assert_eq!(case.program, Program::Shell("{n},b ${HOME} 1".to_owned()));
        assert_eq!(case.prepare.as_deref(), Some("rm 1"));
    }
}
