//! Progress and colour are for terminals only.

use crate::support::run::{Iotoll, iotoll};

fn short_run() -> Iotoll {
    iotoll("run --engine null --bs 4k,8k --time 200ms --trials 1").quick()
}

/// Whether the text holds a sequence that sets a colour or a weight, as opposed to moving the cursor.
fn is_styled(text: &str) -> bool {
    let mut sequences = text.split("\x1b[").skip(1);
    sequences.any(|rest| {
        rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').starts_with('m')
    })
}

#[test]
fn a_pipe_gets_plain_results_and_no_progress() {
    let outcome = short_run().exits(0);
    assert_eq!(outcome.stderr, "");
    assert!(!outcome.stdout.is_empty() && !outcome.stdout.contains(['\x1b', '\r']), "{outcome}");
}

#[test]
fn a_terminal_gets_progress_with_rate_and_time_left_and_colour() {
    let outcome = short_run().on_terminal(120).exits(0);
    outcome.complains("B/s").complains("left");
    assert!(is_styled(&outcome.stdout), "{outcome}");
}

#[test]
fn no_color_is_honoured_and_keeps_the_progress() {
    let outcome = short_run().on_terminal(120).env("NO_COLOR", "1").exits(0);
    outcome.complains("left");
    assert!(!is_styled(&outcome.stdout) && !is_styled(&outcome.stderr), "{outcome}");
}

#[test]
fn progress_stays_out_of_the_json() {
    assert_eq!(short_run().on_terminal(80).record()["complete"], true);
}

#[test]
fn help_lists_the_commands_and_version_is_the_package_version() {
    let help = iotoll("--help").exits(0);
    for command in ["survey", "run", "inspect", "report"] {
        help.prints(command);
        iotoll(command).arg("--help").exits(0).prints(&format!("iotoll {command}"));
    }
    iotoll("--version").exits(0).prints(env!("CARGO_PKG_VERSION"));
}

#[test]
fn the_command_that_repeats_a_run_stays_on_one_line() {
    let outcome = short_run().arg("--long").on_terminal(60).exits(0);
    let line = outcome.stdout.lines().find(|line| line.contains("Command:")).unwrap();
    assert!(line.contains(&outcome.line), "{outcome}");
}
