//! fio's own traces: `[MICROSECONDS] FILE ACTION [OFFSET LENGTH]` on each line, under a heading.

use std::io::{BufRead, Read};

use super::{Parsed, Step};
use crate::plan::FlushWith;
use crate::runner::RequestKind;

/// Only the lines of version 3 have times.
const HEADINGS: [&str; 2] = ["fio version 2 iolog", "fio version 3 iolog"];
const MAX_LINE_BYTES: u64 = 8192;

/// A line gives the place of the file's name in it, the step, the offset and the length.
type Line = (std::ops::Range<usize>, Step, u64, u64);

#[derive(Default)]
pub struct Parser {
    pub line_number: u64,
    line: String,
    /// The heading says whether lines have times.
    pub has_times: Option<bool>,
    /// The line before had this time, or zero if there was none.
    previous_us: u64,
    at_us: u64,
}

impl Parser {
    pub(super) fn next(&mut self, source: &mut impl BufRead) -> Result<Option<Parsed<'_>>, String> {
        loop {
            self.line.clear();
            self.line_number += 1;
            match source.take(MAX_LINE_BYTES).read_line(&mut self.line) {
                Ok(0) => return Ok(None),
                Ok(length) if (length as u64) < MAX_LINE_BYTES => {}
                _ => return Err("this is no line of a trace, in UTF-8".to_owned()),
            }
            if let Some((name, step, offset, length)) = self.parse_line()? {
                let (at_ns, name) = (self.at_us.saturating_mul(1000), &self.line[name]);
                return Ok(Some(Parsed { at_ns, name, step, offset, length }));
            }
        }
    }

    fn parse_line(&mut self) -> Result<Option<Line>, String> {
        let mut rest = self.line.trim_start_matches('\u{feff}').trim();
        if rest.is_empty() {
            return Ok(None);
        }
        // fio appends to a trace that is there, heading and all.
        if let Some(index) = HEADINGS.iter().position(|heading| rest.eq_ignore_ascii_case(heading))
        {
            (self.has_times, self.previous_us) = (Some(index == 1), 0);
            return Ok(None);
        }
        if self.has_times.ok_or("a trace begins with `fio version 2 iolog`, or version 3")? {
            let (time, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
            let time_us: u64 = time.parse().map_err(|_| "the line does not begin with a time")?;
            // As in fio, the gap to the line before counts, unless that line's time is zero.
            if let previous_us @ 1.. = std::mem::replace(&mut self.previous_us, time_us) {
                self.at_us = self.at_us.saturating_add(time_us.saturating_sub(previous_us));
            }
            rest = after.trim_start();
        }
        let mut word = take_last_word(&mut rest);
        let (mut numbers, mut count) = ([0u64; 2], 0);
        while let (Ok(number), true) = (word.parse(), count < 2) {
            (numbers, count, word) = ([number, numbers[0]], count + 1, take_last_word(&mut rest));
        }
        let is = |action: &str| word.eq_ignore_ascii_case(action) && !rest.is_empty();
        let step = match count {
            0 if is("add") || is("open") || is("close") => return Ok(None),
            1 | 2 if is("wait") => {
                // Whatever its manual says, fio waits until so many milliseconds after its start.
                if self.has_times == Some(false) {
                    self.at_us = self.at_us.max(numbers[0].saturating_mul(1000));
                }
                return Ok(None);
            }
            2 if is("read") => Step::Request(RequestKind::Read),
            2 if is("write") => Step::Request(RequestKind::Write),
            2 if is("trim") => Step::Request(RequestKind::Trim),
            _ if is("sync") => Step::Flush(FlushWith::Fsync),
            _ if is("datasync") => Step::Flush(FlushWith::Fdatasync),
            _ => return Err("expected a file and an action, as in `data read 0 4096`".to_owned()),
        };
        let start = rest.as_ptr().addr() - self.line.as_ptr().addr();
        Ok(Some((start..start + rest.len(), step, numbers[0], numbers[1])))
    }
}

/// Words are taken from the end, so that a file's name may hold spaces.
fn take_last_word<'a>(rest: &mut &'a str) -> &'a str {
    let (before, word) = rest.rsplit_once(char::is_whitespace).unwrap_or(("", rest));
    *rest = before.trim_end();
    word
}
