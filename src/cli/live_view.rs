//! The live view of `iotoll watch`.

use std::io;

use super::console::{for_terminal, print, print_raw, window_of};
use crate::analysis;
use crate::failure::Result;
use crate::record::{Case, Record};
use crate::report::{Document, live};

/// On a terminal, each screen is drawn over the last. No mode is left to restore.
#[derive(Default)]
pub struct View {
    lines_drawn: usize,
    /// All the intervals of a traced machine as one, since writeback comes in bursts.
    so_far: Option<Case>,
    /// What a pipe is to be told at the end, unless a report does so.
    footnote: Option<String>,
}

impl View {
    /// Shows a case of one trial, and returns whether anyone is still reading.
    pub fn show(&mut self, interval: Case, record: &Record) -> Result<bool> {
        let Some(size) = window_of(io::stdout()) else { return self.print_line(&interval, record) };
        let screen = if record.settings.by.is_some() {
            let case = self.add(interval);
            analysis::summarise(case, record)
                .map(|summary| live::owners_screen(case, &summary, record))
        } else {
            let summary = analysis::summarise(&interval, record);
            summary.map(|summary| live::screen(&interval, &summary, record))
        };
        let rows = if size.ws_row == 0 { usize::MAX } else { usize::from(size.ws_row) - 1 };
        screen.map_or(Ok(true), |screen| self.draw(&screen, rows))
    }

    /// Makes way for the report, which has the same table of owners.
    pub fn end(&mut self, has_report: bool) -> Result<()> {
        if self.so_far.is_some() {
            self.draw(&Document::default(), 0)?;
        } else if let Some(footnote) = self.footnote.as_ref().filter(|_| !has_report) {
            print(&format!("{footnote}\n"))?;
        }
        Ok(())
    }

    fn add(&mut self, mut interval: Case) -> &Case {
        if let Some(mut earlier) = self.so_far.take() {
            earlier.trials[0].extend(interval.trials.remove(0));
            interval = earlier;
        }
        self.so_far.insert(interval)
    }

    fn print_line(&mut self, interval: &Case, record: &Record) -> Result<bool> {
        let Some(summary) = &analysis::summarise(interval, record) else { return Ok(true) };
        self.footnote = live::footnote(summary, record);
        let end_seconds = interval.trials[0].start_seconds + interval.trials[0].wall_seconds;
        print(&live::line(interval, summary, end_seconds))
    }

    fn draw(&mut self, screen: &Document, rows: usize) -> Result<bool> {
        let screen = for_terminal(screen, io::stdout());
        let lines: Vec<_> = screen.split_inclusive('\n').take(rows).collect();
        let back = std::mem::replace(&mut self.lines_drawn, lines.len());
        // Go up and erase the last screen. Long lines are clipped, so that they can be counted.
        let up = if back > 0 { format!("\x1b[{back}F\x1b[J") } else { String::new() };
        print_raw(&format!("{up}\x1b[?7l"))?;
        Ok(print(&lines.concat())? && print_raw("\x1b[?7h")?)
    }
}
