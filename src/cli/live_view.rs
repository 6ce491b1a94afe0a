//! The live view of `iotoll watch`.

use std::io;

use super::console::{for_terminal, print, print_raw, window_of};
use crate::failure::Result;
use crate::record::{Case, LoadKind, Record};
use crate::{analysis, report};

/// On a terminal, each interval is drawn over the last. No mode is left to restore.
pub struct View {
    /// This record has the settings and the host, and no cases.
    blank: Record,
    lines_drawn: usize,
}

impl View {
    pub fn of(blank: Record) -> Self {
        Self { blank, lines_drawn: 0 }
    }

    /// Shows a case of one trial, and returns whether anyone is still reading.
    pub fn show(&mut self, case: Case) -> Result<bool> {
        let end_seconds = case.trials[0].start_seconds + case.trials[0].wall_seconds;
        let mut moment = Record { cases: vec![case], ..self.blank.clone() };
        analysis::analyse(&mut moment);
        let Some(summary) = &moment.cases[0].summary else { return Ok(true) };
        let program =
            (moment.load() == LoadKind::Attached).then_some(moment.cases[0].label.as_str());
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
