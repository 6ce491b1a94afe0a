//! Sections and their options as they were typed, each with the place that it came from.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::options::{self, Known, Treatment};
use super::variables::Surroundings;
use crate::failure::{Failure, Result};

/// Of all files and the command line together, so that no input can take long to read.
const MOST_ENTRIES: usize = 200_000;
const LONGEST_QUOTE: usize = 80;

#[derive(Clone, Debug)]
pub enum Origin {
    CommandLine,
    Line { file: Arc<str>, number: usize },
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub option: Known,
    /// With variables replaced.
    pub value: String,
    /// Whether it was given without a value, which means 1.
    pub is_bare: bool,
    pub had_keyword: bool,
    pub origin: Origin,
}

/// One job, before `numjobs` clones it.
#[derive(Clone, Debug)]
pub struct Section {
    pub name: String,
    pub origin: Origin,
    /// The global options that came before it.
    pub inherited: Vec<Arc<Entry>>,
    pub own: Vec<Arc<Entry>>,
    /// The first job of each job file but the first waits for all before it.
    pub follows_another_file: bool,
}

/// What is said about a job without stopping it.
#[derive(Clone, Debug, Default)]
pub struct Remarks {
    /// What the user probably did not mean, or what fio does otherwise.
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Script {
    pub sections: Vec<Section>,
    /// Those in force.
    pub globals: Vec<Arc<Entry>>,
    pub files_read: Vec<PathBuf>,
    pub remarks: Remarks,
    /// The sections to keep, if not all.
    selected: Vec<String>,
    scope: Scope,
    follows_another_file: bool,
    entries: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Scope {
    #[default]
    Global,
    Job,
    Skipped,
}

impl Script {
    pub fn selecting(sections: &[String]) -> Self {
        Self { selected: sections.to_vec(), ..Self::default() }
    }

    pub fn begin_section(&mut self, name: &str, origin: &Origin) -> Result<()> {
        self.scope = match () {
            () if name.starts_with("global") => Scope::Global,
            () if self.selected.is_empty() || self.selected.iter().any(|s| s == name) => Scope::Job,
            () => Scope::Skipped,
        };
        if self.scope == Scope::Job {
            self.count(1 + self.globals.len(), origin)?;
            self.sections.push(Section {
                name: name.to_owned(),
                origin: origin.clone(),
                inherited: self.globals.clone(),
                own: Vec::new(),
                follows_another_file: std::mem::take(&mut self.follows_another_file),
            });
        }
        Ok(())
    }

    /// As in fio, no global option outlasts a job file.
    pub fn begin_another_file(&mut self, name: &str) {
        if self.globals.iter().any(|entry| matches!(entry.origin, Origin::CommandLine)) {
            self.remarks.warn(format!(
                "as in fio, the command line's options reach only the first job file, not {name}"
            ));
        }
        self.globals.clear();
        self.follows_another_file = true;
    }

    pub fn add(
        &mut self,
        (name, value): (&str, Option<&str>),
        origin: &Origin,
        surroundings: &Surroundings,
    ) -> Result<()> {
        self.count(1, origin)?;
        if self.scope == Scope::Skipped {
            return Ok(());
        }
        check_dashes(name, origin)?;
        let option = options::find(name).ok_or_else(|| {
            let cause = format!("fio has no option `{}`", quote(name));
            origin.unusable(cause, options::suggestion(name))
        })?;
        if value.is_none() && !option.may_be_bare() {
            return Err(
                origin.unusable(format!("{name} needs a value"), format!("write {name}=VALUE"))
            );
        }
        let expanded = surroundings.expand(value.unwrap_or("1"));
        let expanded =
            expanded.map_err(|why| origin.unusable(why, "write a variable as ${NAME}"))?;
        for variable in &expanded.unset {
            self.remarks.warn(format!("{origin}: ${{{variable}}} is not set, and so is empty"));
        }
        let entry = Arc::new(Entry {
            option,
            value: expanded.text,
            is_bare: value.is_none(),
            had_keyword: expanded.had_keyword,
            origin: origin.clone(),
        });
        match self.sections.last_mut().filter(|_| self.scope == Scope::Job) {
            Some(section) => section.own.push(entry),
            None => self.globals.push(entry),
        }
        Ok(())
    }

    /// Counts work against the limit of a whole invocation.
    pub fn count(&mut self, entries: usize, origin: &Origin) -> Result<()> {
        self.entries += entries;
        if self.entries > MOST_ENTRIES {
            let cause = format!("the jobs come to more than {MOST_ENTRIES} lines");
            return Err(origin.unusable(cause, "look for files that are included many times"));
        }
        Ok(())
    }

    /// Refuses a script that would run nothing, or less than was selected.
    pub fn check_complete(&self) -> Result<()> {
        // Such as `--server`, which comes with no job.
        for entry in self.globals.iter().filter(|_| self.sections.is_empty()) {
            if let Treatment::Refused { why, idle: "" } = entry.option.treatment {
                return Err(entry.unsupported(why));
            }
        }
        let is_missing = |name: &&String| !self.sections.iter().any(|s| s.name == **name);
        match self.selected.iter().find(is_missing) {
            Some(name) => Err(Failure::usage(
                format!("no job is called {name}"),
                "give --section the name between a section's brackets",
            )),
            None if self.sections.is_empty() => Err(Failure::usage(
                "there is no job to run",
                "name a job file with a section besides [global], or start a job with --name",
            )),
            None => Ok(()),
        }
    }
}

/// Web pages and word processors turn hyphens into dashes that look much the same.
pub fn check_dashes(text: &str, origin: &Origin) -> Result<()> {
    let is_dash = |c: &char| matches!(c, '\u{2010}'..='\u{2015}' | '\u{2212}' | '\u{ff0d}');
    text.chars().find(is_dash).map_or(Ok(()), |dash| {
        let text = quote(text);
        let cause =
            format!("`{text}` has a typographic dash ({dash}), as if pasted from a web page");
        Err(origin.unusable(cause, "type plain hyphens in its place"))
    })
}

/// Keeps a message short, whatever was typed.
pub fn quote(text: &str) -> String {
    match text.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

impl Section {
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.inherited.iter().chain(&self.own).map(Arc::as_ref)
    }

    /// The entry that decides an option, by its canonical name.
    pub fn last(&self, name: &str) -> Option<&Entry> {
        self.entries().rfind(|entry| entry.option.name == name)
    }

    pub fn unusable(&self, options: &[&str], cause: &str, cure: impl Into<String>) -> Failure {
        self.blamed(options, Failure::usage(cause, cure))
    }

    /// Blames the first of `options` that was given, or else the section.
    pub fn blamed(&self, options: &[&str], failure: Failure) -> Failure {
        let entry = options.iter().find_map(|name| self.last(name));
        let culprit = entry.map_or_else(|| self.to_string(), Entry::to_string);
        Failure { cause: format!("{culprit}: {}", failure.cause), ..failure }
    }
}

impl Entry {
    pub fn unsupported(&self, why: &str) -> Failure {
        let cure = "leave it out, or measure fio itself with `iotoll watch -- fio ...`";
        Failure::usage(format!("{self} is not supported: {why}"), cure)
    }
}

impl Origin {
    pub fn unusable(&self, cause: impl fmt::Display, cure: impl Into<String>) -> Failure {
        Failure::usage(format!("{self}: {cause}"), cure)
    }
}

/// Jobs inherit and are cloned, so the same thing comes up many times.
impl Remarks {
    pub fn warn(&mut self, warning: String) {
        add_once(&mut self.warnings, warning);
    }

    pub fn note(&mut self, note: String) {
        add_once(&mut self.notes, note);
    }
}

fn add_once(remarks: &mut Vec<String>, remark: String) {
    const MOST: usize = 200;
    if remarks.len() < MOST && !remarks.contains(&remark) {
        remarks.push(remark);
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CommandLine => f.write_str("command line"),
            Self::Line { file, number } => write!(f, "{file}:{number}"),
        }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.origin, self.option.spelling)?;
        if self.is_bare { Ok(()) } else { write!(f, "={}", quote(&self.value)) }
    }
}

impl fmt::Display for Section {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: job {}", self.origin, quote(&self.name))
    }
}
