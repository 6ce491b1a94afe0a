//! Sections and their options as they were typed, each with the place that it came from.

use std::fmt;
use std::sync::Arc;

use crate::advice::Advice;
use crate::failure::{Failure, Result};

const MAX_QUOTE_CHARS: usize = 80;

/// An option that fio knows.
#[derive(Clone, Copy, Debug)]
pub struct OptionInfo {
    /// This is the main name, never an alias.
    pub name: &'static str,
    pub spelling: &'static str,
    pub support: Support,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Support {
    Honoured,
    Ignored {
        why: &'static str,
    },
    /// The option is refused unless it is set to `no_op`, the value at which it does nothing.
    Refused {
        why: &'static str,
        no_op: &'static str,
    },
}

#[derive(Clone, Debug, Default)]
pub enum Origin {
    #[default]
    CommandLine,
    Line {
        file: Arc<str>,
        number: usize,
    },
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub option: OptionInfo,
    pub value: String,
    /// An option that is given without a value has the value 1.
    pub is_bare: bool,
    pub had_keyword: bool,
    pub origin: Origin,
}

/// One job, before `numjobs` clones it.
#[derive(Clone, Debug, Default)]
pub struct Section {
    pub name: String,
    pub origin: Origin,
    /// A section inherits the global options that came before it.
    pub inherited: Vec<Arc<Entry>>,
    pub own: Vec<Arc<Entry>>,
    /// The first job of each job file but the first waits for all before it.
    pub follows_another_file: bool,
}

/// Remarks about jobs that do not stop them.
#[derive(Clone, Debug, Default)]
pub struct Messages {
    /// A warning tells of what the user probably did not mean, or what fio does otherwise.
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

/// Web pages and word processors turn hyphens into dashes that look much the same.
pub fn check_dashes(text: &str, origin: &Origin) -> Result<()> {
    let is_dash = |c: &char| matches!(c, '\u{2010}'..='\u{2015}' | '\u{2212}' | '\u{ff0d}');
    let Some(dash) = text.chars().find(is_dash) else { return Ok(()) };
    let text = quote(text);
    let cause = format!("`{text}` has a typographic dash ({dash}), as if pasted from a web page");
    Err(origin.error(cause, "type plain hyphens in its place"))
}

/// Keeps a message short, whatever was typed.
pub fn quote(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTE_CHARS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

impl Section {
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.inherited.iter().chain(&self.own).map(Arc::as_ref)
    }

    /// Returns the entry that decides an option, by its canonical name.
    pub fn last(&self, name: &str) -> Option<&Entry> {
        self.entries().rfind(|entry| entry.option.name == name)
    }

    /// Whether fio takes some `earlier` option before it sees the last `later` one. Within one
    /// section of a file it puts them in an order of its own.
    pub fn takes_before(&self, earlier: &str, later: &str) -> bool {
        let entries: Vec<_> = self.entries().collect();
        let first = entries.iter().position(|entry| entry.option.name == earlier);
        let last = entries.iter().rposition(|entry| entry.option.name == later);
        first.zip(last).is_some_and(|(first, last)| {
            let is_inherited = first < self.inherited.len() && last >= self.inherited.len();
            first < last && (is_inherited || matches!(entries[first].origin, Origin::CommandLine))
        })
    }

    pub fn error(&self, options: &[&str], cause: &str, cure: impl Into<Advice>) -> Failure {
        self.locate(options, Failure::usage(cause, cure))
    }

    /// Starts the message with the first of `options` that was given, or else the section.
    pub fn locate(&self, options: &[&str], failure: Failure) -> Failure {
        let entry = options.iter().find_map(|name| self.last(name));
        failure.within(entry.map_or_else(|| self.to_string(), Entry::to_string))
    }
}

impl Entry {
    pub fn unsupported(&self, why: &str) -> Failure {
        let cure = "leave it out, or measure fio itself with `iotoll watch -- fio ...`";
        Failure::usage(format!("{self} is not supported: {why}"), cure)
    }
}

impl Origin {
    pub fn error(&self, cause: impl fmt::Display, cure: impl Into<Advice>) -> Failure {
        Failure::usage(format!("{self}: {cause}"), cure)
    }
}

/// Jobs inherit and are cloned, so the same thing comes up many times.
impl Messages {
    pub fn warn(&mut self, warning: String) {
        add_once(&mut self.warnings, warning);
    }

    pub fn note(&mut self, note: String) {
        add_once(&mut self.notes, note);
    }
}

fn add_once(messages: &mut Vec<String>, remark: String) {
    const MOST: usize = 200;
    if messages.len() < MOST && !messages.contains(&remark) {
        messages.push(remark);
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
