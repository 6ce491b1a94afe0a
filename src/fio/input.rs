//! Reads job files, and collects their sections and those of the command line.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::job::Job;
use super::options;
use super::section::{Entry, Messages, Origin, Section, check_dashes, quote};
use super::variables::Variables;
use crate::failure::{Failure, Result};
use crate::plan::Bytes;

/// The limit holds for all the input together, so that no set of includes takes long to read.
const MAX_LINES: usize = 200_000;
const MAX_FILE_SIZE: Bytes = Bytes::mib(1);
const MAX_INCLUDE_DEPTH: usize = 32;

#[derive(Debug, Default)]
pub struct Input {
    pub sections: Vec<Section>,
    /// The global options that the next section will inherit.
    pub globals: Vec<Arc<Entry>>,
    pub files_read: Vec<PathBuf>,
    pub messages: Messages,
    variables: Variables,
    /// The names given to `--section`. With none, every section is kept.
    selected: Vec<String>,
    scope: Scope,
    follows_another_file: bool,
    lines: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Scope {
    #[default]
    Global,
    Job,
    Skipped,
    /// A job file has begun, and has had no section heading yet.
    Missing,
}

impl Input {
    pub fn new(variables: Variables, sections: &[String]) -> Self {
        Self { variables, selected: sections.to_vec(), ..Self::default() }
    }

    /// Reads a job file that is held in memory. `name` stands for it in messages.
    pub fn of_bytes(bytes: &[u8], name: &str, variables: Variables) -> Result<Self> {
        let mut input = Self::new(variables, &[]);
        input.read_bytes(bytes, Path::new(name), 0).map(|()| input)
    }

    /// Reads one of the job files of a command line. `-` is standard input.
    pub fn read_job_file(&mut self, name: &str) -> Result<()> {
        // As in fio, no global option outlasts a job file.
        if !self.files_read.is_empty() {
            if self.globals.iter().any(|entry| matches!(entry.origin, Origin::CommandLine)) {
                self.messages.warn(format!(
                    "as in fio, the command line's options reach only the first job file, not {name}"
                ));
            }
            self.globals.clear();
            self.follows_another_file = true;
        }
        self.scope = Scope::Missing;
        self.read_file(Path::new(name), 0)
    }

    /// `depth` counts the includes that led to the file.
    fn read_file(&mut self, path: &Path, depth: usize) -> Result<()> {
        let unreadable =
            |error| Failure::unusable(format_args!("read the job file {}", path.display()), error);
        // Opening a tape would move it, and a disk that is named here was meant as a target.
        let is_stream = path.starts_with("/dev/fd") || path == Path::new("/dev/stdin");
        if !is_stream && crate::target::is_device(path) {
            let cause = format!("{} is a device, not a job file", path.display());
            return Err(Failure::usage(cause, "name a target with --filename"));
        }
        let source: Box<dyn Read> = if path == Path::new("-") {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path).map_err(unreadable)?)
        };
        let mut bytes = Vec::new();
        source.take(MAX_FILE_SIZE.0 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        self.files_read.push(path.to_owned());
        self.read_bytes(&bytes, path, depth)
    }

    fn read_bytes(&mut self, bytes: &[u8], path: &Path, depth: usize) -> Result<()> {
        let file: Arc<str> = path.display().to_string().into();
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        if bytes.len() as u64 > MAX_FILE_SIZE.0 || text.contains('\0') {
            let cause = format!("{file} is no job file: those are text, of up to {MAX_FILE_SIZE}");
            return Err(Failure::usage(cause, "save it as UTF-8; name a target with --filename"));
        }
        for (number, line) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])) {
            let origin = &Origin::Line { file: Arc::clone(&file), number };
            self.count_lines(1, origin)?;
            // As in fio, a comment may begin anywhere, even inside a path.
            let (line, comment) = line.split_once([';', '#']).unwrap_or((line, ""));
            let is_in_word = |c: char| !c.is_whitespace() && c != ']';
            if line.ends_with(is_in_word) && comment.starts_with(is_in_word) {
                let comment = quote(comment);
                self.messages.warn(format!("{origin}: as in fio, `{comment}` is a comment"));
            }
            let line = line.trim();
            let heading = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
            if line.contains(char::REPLACEMENT_CHARACTER) {
                return Err(origin.error("this line is not UTF-8", "save the file as UTF-8"));
            } else if let Some(name) = heading.map(str::trim).filter(|name| !name.is_empty()) {
                if depth > 0 {
                    let cure = "move it to the file that includes this one";
                    return Err(origin.error("an included file may not hold a section", cure));
                }
                if name != "global" && name.eq_ignore_ascii_case("global") {
                    let why = "as in fio, only [global] is global";
                    self.messages.warn(format!("{origin}: [{name}] is a job; {why}"));
                }
                self.begin_section(name, origin)?;
            } else if let Some(("include", name)) = line.split_once(char::is_whitespace) {
                self.include(name.trim(), path, depth + 1, origin)?;
            } else if let Some((name, value)) = line.split_once('=') {
                self.add(name.trim(), Some(value), origin)?;
            } else if !line.is_empty() {
                self.add(line, None, origin)?;
            }
        }
        Ok(())
    }

    /// Looks in the working directory first, and then beside the including file.
    fn include(&mut self, name: &str, from: &Path, depth: usize, origin: &Origin) -> Result<()> {
        let places = [PathBuf::from(name), from.with_file_name(name)];
        let Some(path) = places.iter().find(|path| path.is_file()) else {
            let cause = format!("there is no file {} to include", quote(name));
            return Err(origin.error(cause, "put it in the working directory, or beside this file"));
        };
        if depth > MAX_INCLUDE_DEPTH {
            let cause = format!("includes are nested more than {MAX_INCLUDE_DEPTH} deep");
            return Err(origin.error(cause, "look for a cycle of files that include each other"));
        }
        self.read_file(path, depth)
    }

    pub fn begin_section(&mut self, name: &str, origin: &Origin) -> Result<()> {
        if name.starts_with("global") {
            self.scope = Scope::Global;
        } else if !self.selected.is_empty() && !self.selected.iter().any(|s| s == name) {
            self.scope = Scope::Skipped;
        } else {
            self.scope = Scope::Job;
            self.count_lines(1 + self.globals.len(), origin)?;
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

    pub fn add(&mut self, name: &str, value: Option<&str>, origin: &Origin) -> Result<()> {
        if self.scope == Scope::Skipped {
            return Ok(());
        } else if self.scope == Scope::Missing {
            let cause = format!("`{}` comes before any section", quote(name));
            return Err(origin.error(cause, "put [global] or [NAME] above it, or # in front"));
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

    fn count_lines(&mut self, lines: usize, origin: &Origin) -> Result<()> {
        self.lines += lines;
        if self.lines > MAX_LINES {
            let cause = format!("the jobs come to more than {MAX_LINES} lines");
            return Err(origin.error(cause, "look for files that are included many times"));
        }
        Ok(())
    }

    /// Refuses input that would run nothing, or less than was selected.
    pub fn check_complete(&self) -> Result<()> {
        let is_missing = |name: &&String| !self.sections.iter().any(|s| s.name == **name);
        if let Some(name) = self.selected.iter().find(is_missing) {
            let cure = "give --section the name between a section's brackets";
            return Err(Failure::usage(format!("no job is called {name}"), cure));
        } else if self.sections.is_empty() {
            // An option such as `--server` comes with no job, and its own refusal says more.
            let globals = Section { own: self.globals.clone(), ..Section::default() };
            options::job_of(&globals, &mut Messages::default())?;
            let cure =
                "name a job file with a section besides [global], or start a job with --name";
            return Err(Failure::usage("there is no job to run", cure));
        }
        Ok(())
    }

    /// Parses every value. The messages include those made so far.
    pub fn jobs(&self) -> Result<(Vec<Job>, Messages)> {
        let mut messages = self.messages.clone();
        let jobs = self.sections.iter().map(|section| options::job_of(section, &mut messages));
        Ok((jobs.collect::<Result<_>>()?, messages))
    }
}
