//! The live view of `iotoll watch`.

use std::io;

use super::console::{for_terminal, print, print_raw, window_of};
use crate::failure::Result;
use crate::record::{Case, LoadKind, Record};
use crate::{analysis, report};

/// On a terminal, each interval is drawn over the last. No mode is left to restore.
#[derive(Default)]
pub struct View {
    lines_drawn: usize,
}

impl View {
    /// Shows a case of one trial, and returns whether anyone is still reading.
    pub fn show(&mut self, case: &Case, record: &Record) -> Result<bool> {
        let end_seconds = case.trials[0].start_seconds + case.trials[0].wall_seconds;
        let Some(summary) = &analysis::summarise(case, record) else { return Ok(true) };
        let program = (case.load == LoadKind::Attached).then_some(case.label.as_str());
        let Some(size) = window_of(io::stdout()) else {
            return print(&report::live::line(summary, end_seconds));
        };
        let screen = for_terminal(&report::live::screen(summary, program), io::stdout());
        let rows = if size.ws_row == 0 { usize::MAX } else { usize::from(size.ws_row) - 1 };
        let lines: Vec<_> = screen.split_inclusive('\n').take(rows).collect();
        let back = std::mem::replace(&mut self.lines_drawn, lines.len());
        // Go up and erase the last screen. Long lines are clipped, so that they can be counted.
        let up = if back > 0 { format!("\x1b[{back}F\x1b[J") } else { String::new() };
        print_raw(&format!("{up}\x1b[?7l"))?;
        Ok(print(&lines.concat())? && print_raw("\x1b[?7h")?)
    }
}
