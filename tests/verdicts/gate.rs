//! `--fail-on`, for commands and for devices.

use std::time::Duration;

use crate::compare::compare;
use crate::support::MIB;
use crate::support::files::Dir;
use crate::support::fuse::FuseDevice;
use crate::support::json::Fields;
use crate::support::run::iotoll;

#[test]
fn a_slower_command_fails_and_a_faster_one_passes() {
    let dir = Dir::temporary();
    let gate = |texts| {
        compare(&dir, "-n old -n new --fail-on 10% --metrics time --strict --markdown -", texts)
    };
    let failed = gate(&["sleep 0.02", "sleep 0.1"]).exits(4);
    failed.complains("new is a regression from old").prints("| new | old | time |");
    assert!(
        failed.stdout.lines().nth(2).unwrap().starts_with("**Regression beyond 10%: new is"),
        "{failed}"
    );
    gate(&["sleep 0.05", "true"]).exits(0).prints("**Pass: no figure is more than 10% worse.**");
}

#[test]
fn a_spent_budget_is_unsure_and_says_what_would_settle_it() {
    let dir = Dir::temporary();
    let gate =
        compare(&dir, "--fail-on 10% --runs 2 --budget 1ms --metrics time", &["sleep 0.2", "true"]);
    gate.clone()
        .exits(0)
        .prints("could have been missed")
        .prints("More rounds would settle it: --budget");
    let record = gate.words("--strict --json -").exits(5).json();
    assert_eq!((record.text("gate"), record.count("cases.0.summary.trials")), ("unsure", 2));
    compare(&dir, "--fail-on 10% --runs 2 --budget 1ms", &["true", "sleep 0.2"])
        .exits(5)
        .prints("s) so far");
}

#[test]
fn a_command_that_cannot_start_fails_the_gate_even_if_failures_are_ignored() {
    compare(&Dir::temporary(), "-i --fail-on 10%", &["sleep 0.01", "nosuchprog"])
        .exits(4)
        .prints("nosuchprog failed");
}

#[test]
fn writing_more_fails_at_once_and_the_failure_gives_the_amounts() {
    let texts = [1, 3].map(|count| format!("dd if=/dev/zero of=out bs=1M count={count}"));
    let options = "-n old -n new --fail-on 10% --metrics written --budget 1ms";
    compare(&Dir::temporary(), options, &[&texts[0], &texts[1]])
        .exits(4)
        .prints("worse (written 3");
}

#[test]
#[ignore = "needs root and FUSE"]
fn rounds_are_added_until_a_slower_device_fails() {
    let [fast, slow] =
        [4, 12].map(|ms| FuseDevice::sized(MIB).latency(Duration::from_millis(ms)).mount());
    let gate = |first: &FuseDevice, second: &FuseDevice| {
        iotoll(
            "run --bs 4k --time 50ms --warmup 0 --trials 1 --fail-on 10% --metrics rate --json -",
        )
        .arg(first.file())
        .arg(second.file())
    };
    let record = gate(&fast, &slow).exits(4).json();
    assert!(
        record.count("cases.0.summary.trials") >= 3
            && record.number("gate_checks.0.ratio.high") < 0.9
    );
    assert_eq!(gate(&slow, &fast).exits(0).json().text("gate"), "pass");
}
