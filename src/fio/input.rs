//! Collects the sections of the command line and of all job files.

use std::path::PathBuf;
use std::sync::Arc;

use super::job::Job;
use super::options;
use super::section::{Entry, Messages, Origin, Section, Support, check_dashes, quote};
use super::variables::Variables;
use crate::failure::{Failure, Result};

/// Of all files and the command line together, so that no input can take long to read.
const MAX_ENTRIES: usize = 200_000;

#[derive(Debug, Default)]
pub struct Input {
    pub sections: Vec<Section>,
    /// Those in force.
    pub globals: Vec<Arc<Entry>>,
    pub files_read: Vec<PathBuf>,
    pub messages: Messages,
    variables: Variables,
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

impl Input {
    pub fn new(variables: Variables, sections: &[String]) -> Self {
        Self { variables, selected: sections.to_vec(), ..Self::default() }
    }

    pub fn begin_section(&mut self, name: &str, origin: &Origin) -> Result<()> {
        if name.starts_with("global") {
            self.scope = Scope::Global;
        } else if !self.selected.is_empty() && !self.selected.iter().any(|s| s == name) {
            self.scope = Scope::Skipped;
        } else {
            self.scope = Scope::Job;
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
            self.messages.warn(format!(
                "as in fio, the command line's options reach only the first job file, not {name}"
            ));
        }
        self.globals.clear();
        self.follows_another_file = true;
    }

    pub fn add(&mut self, name: &str, value: Option<&str>, origin: &Origin) -> Result<()> {
        self.count(1, origin)?;
        if self.scope == Scope::Skipped {
            return Ok(());
        }
        check_dashes(name, origin)?;
        let option = options::find(name).ok_or_else(|| {
            let cause = format!("fio has no option `{}`", quote(name));
            origin.error(cause, options::suggestion(name))
        })?;
        if value.is_none() && !option.may_be_bare() {
            let cure = format!("write {name}=VALUE");
            return Err(origin.error(format!("{name} needs a value"), cure));
        }
        let expanded = self.variables.expand(value.unwrap_or("1"));
        let expanded = expanded.map_err(|why| origin.error(why, "write a variable as ${NAME}"))?;
        for variable in &expanded.unset {
            self.messages.warn(format!("{origin}: ${{{variable}}} is not set, and so is empty"));
        }
        let entry = Arc::new(Entry {
            option,
            value: expanded.text,
            is_bare: value.is_none(),
            had_keyword: expanded.had_keyword,
            origin: origin.clone(),
        });
        match self.sections.last_mut() {
            Some(section) if self.scope == Scope::Job => section.own.push(entry),
            _ => self.globals.push(entry),
        }
        Ok(())
    }

    /// Counts work against the limit of a whole invocation.
    pub fn count(&mut self, entries: usize, origin: &Origin) -> Result<()> {
        self.entries += entries;
        if self.entries > MAX_ENTRIES {
            let cause = format!("the jobs come to more than {MAX_ENTRIES} lines");
            return Err(origin.error(cause, "look for files that are included many times"));
        }
        Ok(())
    }

    /// Refuses input that would run nothing, or less than was selected.
    pub fn check_complete(&self) -> Result<()> {
        let is_missing = |name: &&String| !self.sections.iter().any(|s| s.name == **name);
        // Such as `--server`, which comes with no job.
        for entry in &self.globals {
            if self.sections.is_empty()
                && let Support::Refused { why, no_op: "" } = entry.option.support
            {
                return Err(entry.unsupported(why));
            }
        }
        if let Some(name) = self.selected.iter().find(is_missing) {
            let cure = "give --section the name between a section's brackets";
            return Err(Failure::usage(format!("no job is called {name}"), cure));
        } else if self.sections.is_empty() {
            let cure =
                "name a job file with a section besides [global], or start a job with --name";
            return Err(Failure::usage("there is no job to run", cure));
        }
        Ok(())
    }

    /// Parses every value. The remarks include those made so far.
    pub fn jobs(&self) -> Result<(Vec<Job>, Messages)> {
        let mut messages = self.messages.clone();
        let jobs = self.sections.iter().map(|section| options::job_of(section, &mut messages));
        Ok((jobs.collect::<Result<_>>()?, messages))
    }
}
