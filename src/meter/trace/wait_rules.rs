//! The one table that says what a thread waits for, by the functions on its stack.

use itertools::Itertools;

use crate::meter::symbols::Symbols;
use crate::record::WaitKind::{
    self, Daemon, Device, Flush, Journal, Lock, Memory, Throttle, Writeback,
};

/// The first rule that any frame matches wins. A word is the start of a function's name, without
/// leading underscores. The waits for a CPU and for `io.max` show in no stack, and are timed apart.
const RULES: [(WaitKind, &str); 9] = [
    (Throttle, "ioc_rqos_throttle blkcg_iolatency_throttle blkcg_maybe_throttle"),
    (Memory, "try_to_free_ reclaim_throttle try_to_compact_pages mem_cgroup_handle_over_high"),
    (Daemon, "request_wait_answer fuse_simple_request fuse_get_req fuse_direct_IO rpc_wait_bit"),
    (
        Journal,
        "jbd2_ wait_transaction_ add_transaction_credits ext4_fc_commit xlog_ xfs_log_force \
         btrfs_sync_log btrfs_commit_transaction wait_current_trans wait_for_commit \
         wait_log_commit f2fs_write_checkpoint f2fs_issue_checkpoint",
    ),
    (Flush, "blkdev_issue_flush f2fs_issue_flush"),
    (Lock, "rwsem_down_ mutex_lock percpu_rwsem_wait rt_mutex_"),
    // A call that flushes a file waits for the writes that it has just started.
    (Device, "filemap_fdatawait file_write_and_wait btrfs_wait_ordered_range"),
    (
        Writeback,
        "balance_dirty_pages folio_wait_writeback wait_on_page_writeback wb_wait_for_completion \
         inode_wait_for_writeback btrfs_start_ordered_extent",
    ),
    (
        Device,
        "io_schedule blk_io_schedule submit_bio_wait iomap_dio_rw xfs_buf_iowait io_cqring_wait \
         do_sys_io_uring_enter read_events do_io_getevents",
    ),
];
/// In these functions a request waits for room in its device's queue.
const ADMISSION: &str = "rq_qos_wait blk_mq_get_tag";
const ADMISSION_RULE: u64 = 0xfe80 | Device as u64;
/// This stands for the code that no rule names. `bpf/waits.h` explains the form.
const NO_RULE: u64 = 0xff00 | WaitKind::Other as u64;

/// Returns where each run of functions with the same rule starts, from the highest address down.
pub fn ranges(symbols: &Symbols) -> Vec<[u64; 2]> {
    let words = RULES.iter().zip(1..).flat_map(|((kind, words), rank)| {
        words.split_whitespace().map(move |word| (word, rank << 8 | *kind as u64))
    });
    let words = words.chain(ADMISSION.split(' ').map(|word| (word, ADMISSION_RULE)));
    // The kernel has a hundred thousand functions, and few begin like any rule.
    let words = words.into_group_map_by(|(word, _)| word.get(..4));
    let rule = |function: &str| {
        let function = function.trim_start_matches('_');
        let mut alike = words.get(&function.get(..4))?.iter();
        alike.find(|(word, _)| function.starts_with(word)).map(|(_, rule)| *rule)
    };
    let all = symbols.functions().map(|(start, name)| [start, rule(name).unwrap_or(NO_RULE)]);
    let mut ranges = all.dedup_by(|a, b| a[1] == b[1]).collect_vec();
    ranges.reverse();
    ranges
}
