//! Reads a trace one entry at a time: fio's text of version 2 or 3, or blktrace's binary.

mod blktrace;
mod text;

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use super::offsets::IoRange;
use crate::failure::{Failure, Result};
use crate::plan::{Bytes, Files, FlushWith};
use crate::runner::RequestKind;

const MAX_TRANSFER: Bytes = Bytes::gib(1);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Request(RequestKind),
    Flush(FlushWith),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TraceEntry {
    /// Times count from the first entry.
    pub at_ns: u64,
    pub step: Step,
    /// The range's file is an index into the reader's names.
    pub range: IoRange,
}

/// An entry as either format gives it. What is wrong with one is said in words.
struct Parsed<'a> {
    at_ns: u64,
    name: &'a str,
    step: Step,
    offset: u64,
    length: u64,
}

enum Format {
    Text(text::Parser),
    Blktrace(blktrace::Parser),
}

pub struct TraceReader {
    path: String,
    source: BufReader<File>,
    format: Format,
    /// Each file that the trace has used so far has a number.
    pub names: HashMap<String, u32>,
}

impl TraceReader {
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let unreadable = |error| Failure::unusable(format_args!("read the trace {name}"), error);
        if !path.metadata().map_err(unreadable)?.is_file() {
            let cause = format!(
                "the trace {name} is no regular file, so its writes cannot be checked before they are made"
            );
            return Err(Failure::usage(cause, "save it to a file first"));
        }
        let mut source = BufReader::new(File::open(path).map_err(unreadable)?);
        let format = match blktrace::Parser::of(source.fill_buf().map_err(unreadable)?) {
            Some(parser) => Format::Blktrace(parser),
            None => Format::Text(text::Parser::default()),
        };
        Ok(Self { path: name, source, format, names: HashMap::new() })
    }

    pub fn is_blktrace(&self) -> bool {
        matches!(self.format, Format::Blktrace(_))
    }

    /// A trace without times has waits, which no `replay_time_scale` changes.
    pub fn has_times(&self) -> bool {
        !matches!(&self.format, Format::Text(parser) if parser.has_times == Some(false))
    }

    pub fn place(&self) -> String {
        match &self.format {
            Format::Text(parser) => format!("{}:{}", self.path, parser.line_number),
            Format::Blktrace(parser) => format!("{} at offset {}", self.path, parser.entry_offset),
        }
    }

    pub fn next_entry(&mut self) -> Result<Option<TraceEntry>> {
        let parsed = match &mut self.format {
            Format::Text(parser) => parser.next(&mut self.source),
            Format::Blktrace(parser) => parser.next(&mut self.source),
        };
        let entry =
            parsed.and_then(|parsed| parsed.map(|one| checked(&one, &mut self.names)).transpose());
        entry.map_err(|why| {
            Failure::usage(
                format!("{}: {why}", self.place()),
                "mend the trace there, or record it again",
            )
        })
    }
}

fn checked(
    parsed: &Parsed,
    names: &mut HashMap<String, u32>,
) -> std::result::Result<TraceEntry, String> {
    let &Parsed { at_ns, name, step, offset, length } = parsed;
    let most_bytes =
        if step == Step::Request(RequestKind::Trim) { u32::MAX.into() } else { MAX_TRANSFER.0 };
    let (offset, length) = match step {
        Step::Flush(_) => (0, 0),
        _ if !(1..=most_bytes).contains(&length) => {
            return Err(format!("a length of {length} bytes is not from 1 to {most_bytes}"));
        }
        _ if offset > Bytes::LARGEST.0 - length => {
            return Err(format!("offset {offset} is beyond any device"));
        }
        _ => (offset, length as u32),
    };
    let file = match names.get(name) {
        Some(&known) => known,
        None if names.len() == Files::MOST => {
            return Err(format!("it names over {} files", Files::MOST));
        }
        None => {
            names.insert(name.to_owned(), names.len() as u32);
            names.len() as u32 - 1
        }
    };
    Ok(TraceEntry { at_ns, step, range: IoRange { offset, length, file, at_boundary: false } })
}
