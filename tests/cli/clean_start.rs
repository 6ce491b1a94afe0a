//! What started the suite does not reach the programs that its tests start.

use crate::support::run::iotoll;
use crate::support::tool;

#[test]
fn a_child_starts_in_the_usual_state() {
    let script = "umask; ulimit -Sn; ulimit -Sf; readlink /proc/$$/fd/0 /proc/$$/fd/7; \
                  echo $LANG $LC_ALL $NO_COLOR $TMPDIR $PMI_SIZE";
    let state = tool("sh", &["-c", script]);
    assert_eq!(
        Vec::from_iter(state.lines()),
        ["0022", "4096", "unlimited", "/dev/null", "C.UTF-8"]
    );

    let status = tool("cat", &["/proc/self/status"]);
    for mask in ["SigBlk:", "SigIgn:"] {
        let bits = status.lines().find_map(|line| line.strip_prefix(mask)).unwrap();
        // The C library keeps the two signals after 31 to itself.
        assert_eq!(u64::from_str_radix(bits.trim(), 16).unwrap() & 0x7fff_ffff, 0, "{mask}");
    }

    let command = iotoll("watch --no-sync -- sh -c").arg("ls -A $HOME; echo $RUST_BACKTRACE");
    assert_eq!(command.exits(0).stdout, "\n");
}

#[test]
fn that_holds_however_the_suite_was_started() {
    let script = "trap '' HUP INT QUIT TERM USR1; umask 077; ulimit -Sn 30; ulimit -Sf 9; \
                  export LANG=C LC_ALL=C NO_COLOR=1 TMPDIR=/absent PMI_SIZE=4 RUST_BACKTRACE=full; \
                  exec \"$0\" --exact \"$@\" </dev/zero 7</dev/zero";
    let suite = std::env::current_exe().unwrap();
    let tests = [
        "clean_start::a_child_starts_in_the_usual_state",
        "failures::a_signal_keeps_the_partial_record",
    ];
    let output = tool("sh", &[&["-c", script, suite.to_str().unwrap()], &tests[..]].concat());
    assert!(output.contains("2 passed"), "{output}");
}
