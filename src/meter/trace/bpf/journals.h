// Notes who changed a filesystem, and who made its journal commit. btrfs needs none of this, as its
// metadata is dirtied in the page cache like any file's data.

INLINE int count_changes(u32 device, u64 changes) {
    struct sum *sum = changes ? sum_of(current_owner(), DEVICE | device) : 0;
    if (sum)
        ADD(sum->changes, changes);
    return 0;
}

// The last argument is the number of blocks that the change added to the running transaction.
RAW_TRACEPOINT(jbd2_handle_stats) {
    int blocks = arguments[7];
    return count_changes(arguments[0], blocks > 0 ? blocks : 0);
}

RAW_TRACEPOINT(xfs_log_reserve) {
    struct xlog *log = (void *)arguments[0];
    // The loader knows these types only if XFS is there.
    if (!HAS_FIELD(struct xlog, l_mp) || !HAS_FIELD(struct xfs_mount, m_super))
        return 0;
    return count_changes(READ(READ(READ(log->l_mp)->m_super)->s_dev), 1);
}

INLINE int note_fsync(u32 block_bytes) {
    struct thread *thread = thread_of(current_task());
    if (thread)
        thread->fsync_block_bytes = block_bytes;
    return 0;
}

RAW_TRACEPOINT(ext4_sync_file_enter) {
    struct file *file = (void *)arguments[0];
    return note_fsync(READ(READ(READ(file->f_inode)->i_sb)->s_blocksize));
}

RAW_TRACEPOINT(ext4_sync_file_exit) { return note_fsync(0); }

// An fsync that needs no commit is never woken by the journal's thread.
INLINE void count_commit(struct thread *journal, struct thread *woken) {
    account device = DEVICE | (journal->home & ~KIND_MASK);
    struct sum *sum = sum_of(owner_of(woken), device);
    if (sum) {
        ADD(sum->commits, 1);
        ADD(sum->commit_block_bytes, woken->fsync_block_bytes);
    }
    woken->fsync_block_bytes = 0;
}
