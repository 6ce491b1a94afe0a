//! Job files: sections, options, comments and includes.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::input::Input;
use super::section::{Origin, quote};
use crate::failure::{Failure, Result};
use crate::plan::Bytes;

const MAX_FILE_SIZE: Bytes = Bytes::mib(1);
const MAX_INCLUDE_DEPTH: usize = 32;

pub struct Reader<'a> {
    input: &'a mut Input,
    /// The files that are being included, the outermost first.
    including: Vec<PathBuf>,
    in_section: bool,
}

impl<'a> Reader<'a> {
    pub fn new(input: &'a mut Input) -> Self {
        Self { input, including: Vec::new(), in_section: false }
    }

    /// `-` is standard input.
    pub fn read_file(&mut self, path: &Path) -> Result<()> {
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
        self.input.files_read.push(path.to_owned());
        self.read_bytes(&bytes, path)
    }

    pub fn read_bytes(&mut self, bytes: &[u8], path: &Path) -> Result<()> {
        let name = path.display().to_string();
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        if bytes.len() as u64 > MAX_FILE_SIZE.0 || text.contains('\0') {
            let cause = format!("{name} is no job file: those are text, of up to {MAX_FILE_SIZE}");
            return Err(Failure::usage(cause, "save it as UTF-8; name a target with --filename"));
        }
        let file = name.as_str().into();
        for (number, line) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])) {
            let origin = Origin::Line { file: std::sync::Arc::clone(&file), number };
            self.input.count(1, &origin)?;
            self.read_line(line.trim(), path, &origin)?;
        }
        Ok(())
    }

    fn read_line(&mut self, whole: &str, path: &Path, origin: &Origin) -> Result<()> {
        let before_comment = whole.split([';', '#']).next().unwrap_or_default();
        let line = before_comment.trim_end();
        if line.is_empty() {
            return Ok(());
        } else if line.contains(char::REPLACEMENT_CHARACTER) {
            return Err(origin.error("this line is not UTF-8", "save the file as UTF-8"));
        } else if line.starts_with('[') {
            return self.begin_section(line, origin);
        }
        let comment = &whole[before_comment.len()..];
        if line == before_comment && comment.chars().nth(1).is_some_and(|c| !c.is_whitespace()) {
            let warning = format!("{origin}: as in fio, `{}` is a comment", quote(comment));
            self.input.messages.warn(warning);
        }
        if !self.in_section {
            let cause = format!("`{}` comes before any section", quote(line));
            return Err(origin.error(cause, "put [global] or [NAME] above it, or # in front"));
        }
        match (line.split_once(char::is_whitespace), line.split_once('=')) {
            (Some(("include", name)), _) => self.include(name.trim(), path, origin),
            (_, Some((name, value))) => self.input.add(name.trim(), Some(value), origin),
            _ => self.input.add(line, None, origin),
        }
    }

    fn begin_section(&mut self, line: &str, origin: &Origin) -> Result<()> {
        if !self.including.is_empty() {
            let cure = "move it to the file that includes this one";
            return Err(origin.error("an included file may not hold a section", cure));
        }
        let name = line[1..].strip_suffix(']').map(str::trim).filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| {
            let cause = format!("`{}` is no section heading", quote(line));
            origin.error(cause, "write [NAME] on a line of its own, without # or ; in the name")
        })?;
        if !name.starts_with("global") && name.eq_ignore_ascii_case("global") {
            let warning =
                format!("{origin}: as in fio, [{name}] is a job; only [global] is global");
            self.input.messages.warn(warning);
        }
        self.in_section = true;
        self.input.begin_section(name, origin)
    }

    /// Looks in the working directory first, and then beside the file that asks.
    fn include(&mut self, name: &str, from: &Path, origin: &Origin) -> Result<()> {
        let mut places = [PathBuf::from(name), from.with_file_name(name)].into_iter();
        let found = places.find(|path| path.is_file());
        let Some((Ok(resolved), path)) = found.map(|path| (path.canonicalize(), path)) else {
            let cause = format!("there is no file {} to include", quote(name));
            return Err(origin.error(cause, "put it in the working directory, or beside this file"));
        };
        let is_outermost = self.including.is_empty();
        let includes_itself = is_outermost && from.canonicalize().is_ok_and(|own| own == resolved);
        if includes_itself || self.including.contains(&resolved) {
            let cause = format!("including {name} here makes a cycle");
            return Err(origin.error(cause, "no file may include itself, even through others"));
        } else if self.including.len() >= MAX_INCLUDE_DEPTH {
            let cause = format!("includes are nested more than {MAX_INCLUDE_DEPTH} deep");
            return Err(origin.error(cause, "join some of the files"));
        }
        self.including.push(resolved);
        self.read_file(&path)?;
        self.including.pop();
        Ok(())
    }
}
