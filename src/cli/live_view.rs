//! The live view of `iotoll watch`.

use std::io;

use super::console::{for_terminal, print, print_raw, window_of};
use crate::failure::Result;
use crate::record::{Case, Record, Trial};
use crate::{analysis, report};

/// On a terminal, each interval is drawn over the last. No mode is left to restore.
#[derive(Default)]
pub struct View {
    lines_drawn: usize,
}

impl View {
    /// Whether anyone is still reading.
    pub fn show(&mut self, trial: &Trial, blank: &Record) -> Result<bool> {
        let mut moment = Record {
            cases: vec![Case { trials: vec![trial.clone()], ..Case::default() }],
            ..blank.clone()
        };
        analysis::analyse(&mut moment);
        let Some(summary) = &moment.cases[0].summary else { return Ok(true) };
        let Some(size) = window_of(io::stdout()) else {
            return print(&report::live::line(summary, trial.start_seconds + trial.wall_seconds));
        };
        let screen = for_terminal(&report::live::screen(summary), io::stdout());
        let rows = if size.ws_row == 0 { usize::MAX } else { usize::from(size.ws_row) - 1 };
        let lines: Vec<_> = screen.split_inclusive('\n').take(rows).collect();
        let back = std::mem::replace(&mut self.lines_drawn, lines.len());
        // Go up and erase the last screen. Long lines are clipped, so that they can be counted.
        let up = if back > 0 { format!("\x1b[{back}F\x1b[J") } else { String::new() };
        print_raw(&format!("{up}\x1b[?7l"))?;
        Ok(print(&lines.concat())? && print_raw("\x1b[?7h")?)
    }
}
