//! What ZFS does in a way of its own. With no ZFS here, a tracer gives its answers.

use crate::support::MIB;
use crate::support::files::Dir;
use crate::support::mount::Mount;
use crate::support::run::{Iotoll, Outcome, iotoll, run_on};

/// Every filesystem gives ZFS's magic number. Returns the calls that strace saw too.
fn on_zfs(command: Iotoll, status: i32) -> (Outcome, String) {
    let logs = Dir::temporary();
    let (log, magic) = (logs.join("log"), "inject=fstatfs:poke_exit=@arg2=c12fc12f00000000");
    let calls = "trace=fstatfs,syncfs,lseek,pwrite64,pwritev2";
    let strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-o", &log, "-e", calls, "-e", magic];
    (command.under(&strace).exits(status), std::fs::read_to_string(log).unwrap())
}

#[test]
#[ignore = "needs root and strace"]
fn the_transaction_group_is_synced_after_each_trial_and_nothing_is_called_cold() {
    let memory = Mount::tmpfs(8 * MIB);
    let (_, log) = on_zfs(run_on(memory.path(), "--op write --bytes 1m --trials 1 --warmup 0"), 0);
    let last_write = log.rfind("pwrite").unwrap();
    assert!(log[last_write..].contains("SEEK_HOLE"), "{log}");

    let (_, log) = on_zfs(iotoll("files --op read --count 5 --trials 1").arg(memory.path()), 0);
    assert_eq!(log.matches("syncfs(").count(), log.matches("SEEK_HOLE").count(), "{log}");

    let cold = iotoll("compare true --cold").arg(&memory.dir().file("file", MIB));
    on_zfs(cold, 2).0.complains("ZFS has a cache of its own");
}
