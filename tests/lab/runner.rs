//! `lab/run` itself, on which every other result here rests.

use std::io::Write;
use std::process::{Output, Stdio};

use crate::guest::lab_run;
use crate::support::files::Dir;

/// Also asserts that no file or process is left.
fn run(options: &str, script: &str) -> Output {
    let dir = Dir::temporary();
    let mut lab =
        lab_run(options).env("TMPDIR", dir.path()).stderr(Stdio::piped()).spawn().unwrap();
    let _ = lab.stdin.take().unwrap().write_all(script.as_bytes());
    let output = lab.wait_with_output().unwrap();
    assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 0);
    for process in std::fs::read_dir("/proc").unwrap().flatten() {
        let environment = std::fs::read(process.path().join("environ")).unwrap_or_default();
        let is_ours = String::from_utf8_lossy(&environment).contains(dir.path());
        assert!(!is_ours, "{:?} still runs", process.path());
    }
    output
}

#[test]
#[ignore = "needs Debian 12's packages, to boot the lab"]
fn a_scripts_output_and_status_come_back_unchanged() {
    let output = run("-", "printf 'a\\n\\0b'; echo grumble >/dev/stderr; cat; sleep 999 & exit 7");
    assert_eq!(String::from_utf8_lossy(&output.stderr), "grumble\n");
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(7), &b"a\n\0b"[..]));
}

#[test]
#[ignore = "needs Debian 12's packages, to boot the lab"]
fn the_time_limit_ends_everything() {
    assert_eq!(run("--timeout 1 -", "sleep 999").status.code(), Some(124));
}

#[test]
fn bad_arguments_are_named() {
    for (options, complaint) in
        [("--kernel 5.4", "6.12"), ("--fast", "--fast"), ("/no/script", "/no/script")]
    {
        let output = run(options, "");
        assert_eq!(output.status.code(), Some(125));
        assert!(String::from_utf8_lossy(&output.stderr).contains(complaint), "{output:?}");
    }
}
