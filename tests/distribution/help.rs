//! `--help` and the man pages.

use std::process::Command;

use crate::support::files::{Dir, names_in};
use crate::support::run::iotoll;

const SCREEN_LINES: usize = 50;

/// The commands that `iotoll --help` lists.
pub fn commands() -> Vec<String> {
    let names = section(&help(""), "Commands:")
        .lines()
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next().map(str::to_owned))
        .filter(|name| name != "help")
        .collect::<Vec<_>>();
    assert!(names.contains(&"survey".to_owned()), "{names:?}");
    names
}

/// The same, after an empty name for iotoll itself.
pub fn topics() -> Vec<String> {
    [vec![String::new()], commands()].concat()
}

pub fn help(command: &str) -> String {
    iotoll(command).arg("--help").exits(0).stdout
}

/// The lines from a title to the next empty one.
pub fn section(help: &str, title: &str) -> String {
    let lines = help.lines().skip_while(|line| *line != title).skip(1);
    lines.take_while(|line| !line.is_empty()).map(|line| format!("{line}\n")).collect()
}

pub fn long_options(help: &str) -> Vec<&str> {
    let lines = help.lines().filter(|line| line.starts_with("      --"));
    lines.filter_map(|line| line.split_whitespace().next()).collect()
}

#[test]
fn every_help_fits_two_screens_and_has_examples_of_its_command() {
    for topic in topics() {
        let help = help(&topic);
        assert!(help.lines().count() <= 2 * SCREEN_LINES, "too long:\n{help}");
        assert!(help.lines().all(|line| line.chars().count() <= 100), "too wide:\n{help}");
        let examples = section(&help, "Examples:");
        assert!(examples.contains(&format!("iotoll {topic}")), "no examples:\n{help}");
    }
}

#[test]
#[ignore = "needs groff"]
fn every_command_has_a_man_page_with_its_options_and_examples() {
    let dir = Dir::temporary();
    let folder = dir.join("new/man1");
    iotoll("generate man").arg(&folder).exits(0);
    assert_eq!(names_in(&folder).len(), topics().len());
    for topic in topics() {
        let name = format!("iotoll {topic}").trim().replace(' ', "-");
        let output = Command::new("groff")
            .args(["-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", &format!("{folder}/{name}.1")])
            .output()
            .unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "warnings about {name}");
        let (page, help) = (String::from_utf8(output.stdout).unwrap(), help(&topic));
        let examples = section(&help, "Examples:");
        for part in long_options(&help).into_iter().chain(examples.lines().map(str::trim)) {
            assert!(page.contains(part), "no {part} in\n{page}");
        }
    }
}

#[test]
fn generate_names_what_is_wrong() {
    let dir = Dir::temporary();
    iotoll("generate man").exits(2).complains("FOLDER");
    iotoll("generate bash").arg(dir.path()).exits(2).complains("redirect");
    iotoll("generate man").arg(&dir.file("taken", 1)).exits(2).complains("taken");
}
