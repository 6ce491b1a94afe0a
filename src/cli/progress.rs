//! The progress bar. It draws only when told to, on the meter's thread, whose time is never billed.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::plan::format;
use crate::report::printable;
use crate::study::Progress;

/// Each drawing also costs the terminal's own program some CPU. At an even pace that cost is in
/// the background too, and is taken out with it.
const DRAW_EVERY: Duration = Duration::from_millis(200);
/// A rate stays up through the pause before the next trial, or short trials would never show one.
const RATE_SHOWN_FOR: Duration = Duration::from_millis(600);
const STEPS: u64 = 1000;

pub struct Bar {
    bar: ProgressBar,
    began: Instant,
    expected_end: Instant,
    drawn: Option<Instant>,
    label: String,
    /// These are the bytes of the latest report, and when it came.
    latest: (u64, Instant),
    /// These are the latest rate, whose work it was, and when it was known.
    rate: Option<(f64, String, Instant)>,
}

impl Bar {
    /// It is shown only on a terminal.
    pub fn new(is_wanted: bool) -> Self {
        let shown = is_wanted && io::stderr().is_terminal();
        let target =
            if shown { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
        let coloured = anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
        let template = format!("{{bar:20{}}} {{wide_msg}}", if coloured { ".cyan" } else { "" });
        let style = ProgressStyle::with_template(&template).expect("the template is valid");
        let now = Instant::now();
        Self {
            bar: ProgressBar::with_draw_target(Some(STEPS), target).with_style(style),
            began: now,
            expected_end: now,
            drawn: None,
            label: String::new(),
            latest: (0, now),
            rate: None,
        }
    }

    fn draw(&mut self) {
        let now = Instant::now();
        if self.bar.is_hidden() || self.drawn.is_some_and(|drawn| now < drawn + DRAW_EVERY) {
            return;
        }
        self.drawn = Some(now);
        let (spent, left) = (now - self.began, self.expected_end.saturating_duration_since(now));
        let left_text = humantime::format_duration(Duration::from_secs(left.as_secs() + 1));
        let (rate, label) = match &self.rate {
            Some((rate, label, known)) if now < *known + RATE_SHOWN_FOR => {
                (format::rate(*rate), label)
            }
            _ => (String::new(), &self.label),
        };
        let position = (spent.as_secs_f64() / (spent + left).as_secs_f64() * STEPS as f64) as u64;
        self.bar.update(|state| state.set_pos(state.pos().max(position)));
        self.bar.set_message(format!("{left_text} left  {rate:>9}  {label}"));
    }
}

impl Progress for Bar {
    fn begin(&mut self, label: &str, left: Duration) {
        let now = Instant::now();
        (self.label, self.expected_end) = (printable(label), now + left);
        self.latest = (0, now);
        self.draw();
    }

    fn advance(&mut self, bytes: u64) {
        let (now, (earlier_bytes, earlier)) = (Instant::now(), self.latest);
        if bytes <= earlier_bytes || now - earlier >= DRAW_EVERY / 4 {
            if bytes >= earlier_bytes && bytes > 0 {
                let rate = (bytes - earlier_bytes) as f64 / (now - earlier).as_secs_f64();
                self.rate = Some((rate, self.label.clone(), now));
            }
            self.latest = (bytes, now);
        }
        self.draw();
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
