// Gives dirty data to whoever made it dirty, and not to whoever writes it out.

// A file has an owner for each run of this many pages, as it may have several writers.
enum { RUN_BITS = 8 };

INLINE u64 run_of(struct inode *inode, u64 index) { return hash((u64)inode) + (index >> RUN_BITS); }

INLINE void read_folio(struct page_words *folio, void *page) {
    read_kernel(folio, sizeof *folio, page);
    if (folio->head & 1) {
        // Newer kernels keep a mask there, whose upper half is all ones, in place of an address.
        u64 head = folio->head >> 32 == 0xffffffff ? (u64)page & (folio->head - 1) : folio->head - 1;
        read_kernel(folio, sizeof *folio, (void *)head);
    }
}

// Anonymous memory has other things than a mapping in that word, and marks them in its low bits.
INLINE struct inode *inode_of(struct page_words *folio) {
    return folio->mapping && !((u64)folio->mapping & 3) ? READ(folio->mapping->host) : 0;
}

// When owners are files, a process stands in only for work on no file.
INLINE account or_file(account owner, struct inode *inode) {
    return settings.is_by_file && owner && kind_of(owner) == PROCESS ? file_of(inode) ?: owner : owner;
}

INLINE int dirty(void *page, struct address_space *mapping) {
    struct inode *inode = READ(mapping->host);
    account owner = or_file(current_owner(), inode);
    u64 run = run_of(inode, READ(((struct page_words *)page)->index));
    tag((u64)inode, owner);
    if (tag_of(run) == owner)
        return 0;
    tag(run, owner);
    struct sum *sum = sum_of(owner, DEVICE | READ(READ(inode->i_sb)->s_dev));
    if (sum)
        ADD(sum->dirtied_runs, 1);
    return 0;
}

RAW_TRACEPOINT(writeback_dirty_folio) { return dirty((void *)arguments[0], (void *)arguments[1]); }
// This is its name before Linux 5.16.
RAW_TRACEPOINT(writeback_dirty_page) { return dirty((void *)arguments[0], (void *)arguments[1]); }

RAW_TRACEPOINT(writeback_single_inode_start) {
    if (current_task()->flags & IS_WORKER)
        work_for(tag_of(arguments[0]));
    return 0;
}

RAW_TRACEPOINT(writeback_single_inode) {
    struct thread *thread = current_task()->flags & IS_WORKER ? settle() : 0;
    if (thread)
        thread->owner = thread->work_owner;
    return 0;
}
