//! hyperfine's command lines, given to both programs.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::compare::compare;
use crate::support::files::Dir;
use crate::support::json::Fields;

const EXPORTS: &str = "--export-json j --export-csv c --export-markdown m";

fn read(dir: &Dir, name: &str) -> String {
    fs::read_to_string(dir.join(name)).unwrap_or_default()
}

fn results(dir: &Dir) -> Vec<Value> {
    serde_json::from_str::<Value>(&read(dir, "j")).unwrap().list("results").to_vec()
}

/// Returns the text with each number as `#`, and without the spreads, which depend on who won.
fn shape(text: &str) -> Vec<String> {
    let is_number = |word: &str| word.parse::<f64>().is_ok();
    let cell = |cell: &str| match cell.split(" ± ").all(|part| is_number(part.trim())) {
        true => "#".to_owned(),
        false => cell.split(" (").next().unwrap().trim().trim_matches('`').to_owned(),
    };
    text.lines().flat_map(|line| line.split([',', '|'])).map(cell).collect()
}

#[test]
#[ignore = "needs hyperfine"]
fn both_run_the_same_commands_and_export_the_same_shapes() {
    for line in [
        r#"-N -r 25 -w 2 'sh -c "echo a >>log"' 'sh -c "echo b >>log"'"#,
        "-N -r 25 true 'sleep 0.001'",
        // hyperfine fails if a command takes no longer than its shell did at the start.
        "-m 11 -M 11 -s 'echo s >>log' -p 'echo p >>log' -c 'echo c >>log' 'sleep .1; echo a >>log'",
        "-M 2 -P delay 0.103 0.107 -D 0.002 'sleep {delay}; echo {delay} >>log'",
        "-r 2 -P n 1 2 -n 'job {n}' 'sleep .1; echo {n} >>log' -u second --style basic",
        "-r 2 -L a x,y -L b 1,2 'sleep .1; echo {a}{b} >>log' --output null",
        "-r 2 --shell 'bash --norc' 'sleep .1; echo {1..3} >>log' -u millisecond --style none",
        "-r 2 --shell=none -i false --style color",
    ] {
        let (ours, theirs) = (Dir::temporary(), Dir::temporary());
        let words = shlex::split(&format!("{EXPORTS} {line}")).unwrap();
        compare(&ours, "", &Vec::from_iter(words.iter().map(String::as_str))).exits(0);
        let hyperfine = Command::new("hyperfine").args(&words).current_dir(theirs.path()).output();
        assert!(hyperfine.unwrap().status.success(), "{line}");

        // The commands take turns here, and run one after the other there.
        let [our_log, their_log] = [&ours, &theirs].map(|dir| {
            let mut lines = Vec::from_iter(read(dir, "log").lines().map(str::to_owned));
            lines.sort();
            lines
        });
        assert_eq!(our_log, their_log, "{line}");
        for table in ["c", "m"] {
            assert_eq!(shape(&read(&ours, table)), shape(&read(&theirs, table)), "{line}");
        }
        assert_eq!(results(&ours).len(), results(&theirs).len());
        for (our, their) in results(&ours).iter().zip(results(&theirs)) {
            for key in ["command", "parameters", "exit_codes"] {
                assert_eq!(our[key], their[key], "{line}");
            }
            let mut keys = their.as_object().unwrap().keys();
            assert!(keys.all(|key| our.get(key).is_some() || key == "memory_usage_byte"), "{our}");
            assert_eq!(our.list("times").len(), their.list("times").len());
            assert!(
                (our.number("mean") / our.number("iotoll.seconds_per_run.mean") - 1.0).abs() < 1e-9
            );
        }
    }
}

/// The hyperfine that Debian has is too old for these.
#[test]
fn input_conclude_reference_and_the_iteration_have_hyperfines_meaning() {
    let dir = Dir::temporary();
    fs::write(dir.join("the input"), "in\n").unwrap();
    let command = "echo $HYPERFINE_ITERATION $(cat) >>log";
    let texts = ["--input", "the input", "-C", "echo done >>log", command];
    compare(&dir, "-r 2 -w 1", &texts).exits(0);
    assert_eq!(read(&dir, "log"), "warmup-0 in\ndone\n0 in\ndone\n1 in\ndone\n");
    let outcome = compare(&dir, "-N -r 30 --show-output --input", &["the input", "cat"]).exits(0);
    assert!(outcome.stdout.starts_with(&"in\n".repeat(30)), "{outcome}");

    let texts = ["--reference", "true", "-P", "n", "1", "2", "exit {n}"];
    compare(&dir, &format!("-r 2 --ignore-failure=1,2 --reference-name base {EXPORTS}"), &texts)
        .exits(0);
    let named = Vec::from_iter(
        results(&dir).iter().map(|one| format!("{} {}", one.text("command"), one["exit_codes"])),
    );
    assert_eq!(named, ["base [0,0]", "exit 1 [1,1]", "exit 2 [2,2]"]);
    compare(&dir, "-r 2 --ignore-failure=1", &texts).exits(1).complains("status 2");
    compare(&dir, "--export-orgmode o true", &[]).exits(2).complains("no --export-orgmode");
}

#[test]
fn short_runs_share_a_trial_and_each_figure_is_still_that_of_one_run() {
    let dir = Dir::temporary();
    for shell in ["-N", ""] {
        let record = compare(&dir, &format!("-r 43 {shell} {EXPORTS}"), &["true"]).record();
        let (summary, own) = (record.at("cases.0.summary"), &results(&dir)[0]);
        assert_eq!((summary.count("runs"), own.list("times").len()), (43, 43));
        let cpu_seconds = own.number("user") + own.number("system");
        assert!(cpu_seconds > 0.0 && cpu_seconds < 2.0 * own.number("mean") + 0.001, "{own}");
        assert!(!record.has_finding("too-short"));
    }
    let runs = |text| compare(&dir, "", &[text]).record().count("cases.0.summary.runs");
    assert!(runs("true") > 12 && runs("echo >>log") <= 12);
}

#[test]
fn a_terminal_shows_the_commands_as_typed_and_a_file_does_not() {
    let dir = Dir::temporary();
    let command = compare(&dir, "-r 2 --markdown m --json j", &["true hunter2", "true hunter3"]);
    command.clone().on_terminal(100).exits(0).prints("true hunter3");
    assert!(!(read(&dir, "m") + &read(&dir, "j") + &command.exits(0).stdout).contains("hunter"));
}

#[test]
fn a_script_that_names_no_interpreter_runs_without_a_shell_being_asked_for() {
    let dir = Dir::temporary();
    compare(&dir, "-N -r 1 -s", &["echo 'touch ran' >script; chmod +x script", "./script"])
        .exits(0);
    assert!(fs::exists(dir.join("ran")).unwrap());
}
