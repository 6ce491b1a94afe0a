//! The cases of `compare`: each command, with each combination of the parameters' values.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::PathBuf;

use super::matrix::MAX_CASES;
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

#[derive(Clone, Debug)]
pub struct CommandCase {
    pub label: String,
    pub variant: BTreeMap<String, String>,
    pub program: Program,
    /// The shell runs this before the first run.
    pub setup: Option<String>,
    pub prepare: Option<String>,
    pub cleanup: Option<String>,
    pub cold: Vec<PathBuf>,
}

/// These are the commands and their options, as they were typed.
#[derive(Default)]
pub struct Templates {
    pub commands: Vec<String>,
    pub names: Vec<String>,
    /// Each parameter has its name and its list.
    pub parameters: Vec<(String, String)>,
    pub setup: Vec<String>,
    pub prepare: Vec<String>,
    pub cleanup: Vec<String>,
    pub cold: Vec<String>,
    pub has_no_shell: bool,
    pub keeps_arguments: bool,
}

/// Each parameter has its name, and its value in one case.
type Values<'a> = Vec<(&'a str, String)>;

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
        let (variant, program) = (BTreeMap::new(), Program::Words(words));
        Self {
            label,
            variant,
            program,
            setup: None,
            prepare: None,
            cleanup: None,
            cold: Vec::new(),
        }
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

impl Templates {
    pub fn cases(&self) -> Result<Vec<CommandCase>> {
        let combinations = self.combinations()?;
        let count = combinations.len() * self.commands.len();
        self.check_counts(count)?;
        let titles = self.titles();
        let mut cases = Vec::new();
        for values in &combinations {
            for (index, command) in self.commands.iter().enumerate() {
                let place = cases.len();
                let own = |list: &[String]| {
                    let chosen = if list.len() == count { place } else { index };
                    Some(filled(list.get(chosen).or(list.first())?, values))
                };
                let label = match self.names.get(place).filter(|_| self.names.len() == count) {
                    Some(name) => filled(name, values),
                    None => with_values(&titles[index], values),
                };
                let mut variant: BTreeMap<_, _> = values
                    .iter()
                    .map(|(name, value)| (format!("{{{name}}}"), value.clone()))
                    .collect();
                if self.commands.len() > 1 {
                    variant.insert(COMMAND_SETTING.to_owned(), titles[index].clone());
                }
                cases.push(CommandCase {
                    label,
                    variant,
                    program: self.program(filled(command, values))?,
                    setup: own(&self.setup),
                    prepare: own(&self.prepare),
                    cleanup: own(&self.cleanup),
                    cold: self.cold.iter().map(|path| filled(path, values).into()).collect(),
                });
            }
        }
        let labels = numbered_apart(cases.iter().map(|case| case.label.clone()).collect());
        Ok(cases
            .into_iter()
            .zip(labels)
            .map(|(case, label)| CommandCase { label, ..case })
            .collect())
    }

    /// The first parameter changes fastest.
    fn combinations(&self) -> Result<Vec<Values<'_>>> {
        let mut all = vec![Values::new()];
        for (name, list) in &self.parameters {
            let name = name.trim();
            let texts = [&self.commands, &self.setup, &self.prepare, &self.cleanup, &self.cold];
            if all[0].iter().any(|(known, _)| *known == name) {
                return Err(Failure::usage(
                    format!("-L {name} is given twice"),
                    "join the two lists",
                ));
            } else if !texts.into_iter().flatten().any(|text| mentions(text, name)) {
                let cure =
                    format!("write {{{name}}} where its value belongs, in the same letter case");
                return Err(Failure::usage(format!("no command uses the parameter {name}"), cure));
            }
            let values = split_list(list);
            check_size(all.len() * values.len() * self.commands.len())?;
            let extended = |value: &String| {
                Vec::from_iter(
                    all.iter().map(|known| [&known[..], &[(name, value.clone())]].concat()),
                )
            };
            all = values.iter().flat_map(extended).collect();
        }
        check_size(all.len() * self.commands.len())?;
        Ok(all)
    }

    fn check_counts(&self, cases: usize) -> Result<()> {
        let commands = self.commands.len();
        let mismatch = |option: &str, given: usize, cure: &str| {
            Err(Failure::usage(
                format!("{option} is given {given} times, for {commands} commands"),
                cure,
            ))
        };
        for (option, list) in
            [("--setup", &self.setup), ("--prepare", &self.prepare), ("--cleanup", &self.cleanup)]
        {
            if ![0, 1, commands, cases].contains(&list.len()) {
                return mismatch(option, list.len(), "give it once for all, or once for each");
            }
        }
        match self.names.len() {
            names if names > commands && names != cases => {
                mismatch("-n", names, "give at most one name for each")
            }
            _ => Ok(()),
        }
    }

    /// Returns what each command is called, before its parameters are filled in.
    fn titles(&self) -> Vec<String> {
        let names = if self.names.len() <= self.commands.len() { &self.names[..] } else { &[] };
        let title = |(index, command): (usize, &String)| match names.get(index) {
            Some(name) => name.clone(),
            None if self.keeps_arguments => command.trim().to_owned(),
            None => program_name(command),
        };
        numbered_apart(self.commands.iter().enumerate().map(title).collect())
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

fn check_size(cases: usize) -> Result<()> {
    if cases <= MAX_CASES {
        return Ok(());
    }
    Err(Failure::usage(format!("that makes over {MAX_CASES} commands"), "shorten the lists"))
}

/// `\,` is a comma within a value.
fn split_list(list: &str) -> Vec<String> {
    // No argument can hold a zero byte.
    list.replace(r"\,", "\0").split(',').map(|value| value.trim().replace('\0', ",")).collect()
}

fn mentions(text: &str, name: &str) -> bool {
    text.contains(&format!("{{{name}}}"))
}

/// A value is never searched for names itself, and other braces are the shell's.
fn filled(template: &str, values: &Values) -> String {
    let mut pieces = template.split('{');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |text, piece| {
        let after = |name: &str| piece.strip_prefix(name)?.strip_prefix('}');
        match values.iter().find_map(|(name, value)| Some((value, after(name)?))) {
            Some((value, rest)) => text + value + rest,
            None => text + "{" + piece,
        }
    })
}

fn with_values(title: &str, values: &Values) -> String {
    let unsaid = values.iter().filter(|(name, _)| !mentions(title, name));
    unsaid.fold(filled(title, values), |label, (name, value)| format!("{label} {name}={value}"))
}

/// Adds its place in the list to each name that is not unique.
fn numbered_apart(names: Vec<String>) -> Vec<String> {
    let numbered =
        |(name, place): (&String, usize)| match names.iter().filter(|other| *other == name).count()
        {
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
            parameters: vec![("tool".into(), r"a, {n}\,b".into()), ("n".into(), "1,".into())],
            prepare: texts(&["rm {n}"]),
            ..Templates::default()
        };
        assert_eq!(labels(&templates), ["a n=1", "{n},b n=1", "a n=", "{n},b n="]);
        let case = &templates.cases().unwrap()[1];
        assert_eq!(case.program, Program::Shell("{n},b ${HOME} 1".to_owned()));
        assert_eq!(case.prepare.as_deref(), Some("rm 1"));
    }
}
