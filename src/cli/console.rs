//! Standard output and standard error.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::OnceLock;

use anstyle::AnsiColor;
use rustix::termios::{Winsize, tcgetwinsize};

use crate::advice::Command;
use crate::failure::{Failure, Result};
use crate::report::{Document, printable, terminal};

/// `None` unless the stream is a terminal.
pub fn window_of(stream: impl AsFd) -> Option<Winsize> {
    tcgetwinsize(stream).ok()
}

pub fn for_terminal(document: &Document, stream: impl AsFd) -> String {
    let columns = window_of(stream).map_or(0, |size| usize::from(size.ws_col));
    terminal::render(document, if columns > 0 { columns } else { terminal::DEFAULT_WIDTH })
}

/// Writes styled text to standard output. False means that the reader has gone, which is no error.
pub fn print(text: &str) -> Result<bool> {
    to_standard_output(anstream::stdout(), text)
}

/// Prints text that must arrive as it is, and returns whether anyone is still reading.
pub fn print_raw(text: &str) -> Result<bool> {
    to_standard_output(io::stdout(), text)
}

fn to_standard_output(mut stream: impl Write, text: &str) -> Result<bool> {
    match stream.write_all(text.as_bytes()).and_then(|()| stream.flush()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => {
            Err(Failure::io("write to standard output", error).with_cure("check where it leads"))
        }
    }
}

/// The command that this process runs. A tip names only options that it takes.
pub static COMMAND: OnceLock<Command> = OnceLock::new();

pub fn print_error(failure: &Failure) {
    let style = AnsiColor::Red.on_default().bold();
    let mut text = format!("{style}error:{style:#} {}\n", printable(&failure.cause));
    let cure = failure.cure.spell(COMMAND.get().copied().unwrap_or(Command::Run));
    text.extend(cure.map(|cure| format!("  tip: {}\n", printable(&cure))));
    let _ = write!(anstream::stderr(), "{text}");
}

pub fn warn(message: &str) {
    let style = AnsiColor::Yellow.on_default().bold();
    let _ = writeln!(anstream::stderr(), "{style}warning:{style:#} {}", printable(message));
}
