// Counts the requests that reach each block device, by their owners.

// A kernel thread that starts requests for nobody is looking after that device. A worker does so
// until its work ends, and any other thread for good.
INLINE account submitter(struct thread *thread, u32 device) {
    u32 flags = current_task()->flags;
    if (thread->is_kernel && !(flags & (IS_WORKER | IS_SWAPPER)) && !thread->is_softirq_thread) {
        thread->home = thread->home ?: UPKEEP | device;
        thread->owner = NOBODY;
    } else if (flags & IS_WORKER && !thread->owner) {
        thread->owner = UPKEEP | device;
    }
    return owner_of(thread);
}

TRACEPOINT(block_bio_queue) {
    struct bio *bio = (void *)arguments[0];
    struct cpu *cpu = only_entry(&cpus);
    struct thread *thread = thread_of(current_task());
    u32 device = bio->bi_bdev->bd_dev, flags = bio->bi_opf, bytes = bio->bi_iter.bi_size;
    u32 operation = flags & OPERATION_MASK;
    bool is_read = operation == OP_READ;
    bool is_write = operation == OP_WRITE || operation == OP_ZONE_APPEND || operation == OP_WRITE_ZEROES;
    bool is_metadata = flags & BIT(enum req_flag_bits, __REQ_META);
    if (!cpu)
        return 0;

    bool is_written_back = 0;
    account owner = NOBODY;
    struct inode *inode = 0;
    // A loop device with direct I/O passes on the very pages that it was given, which have been counted.
    bool is_passed_on = thread && !cpu->interrupts && (thread->owner ^ DEVICE) >> MINOR_BITS == LOOP_MAJOR;
    if (bytes && !is_passed_on && (is_write || settings.is_by_file)) {
        void *vector = (void *)READ(bio->bi_io_vec) + bio->bi_iter.bi_idx * SIZE_OF(struct bio_vec);
        struct page_words folio;
        read_folio(&folio, READ(((struct bio_vec *)vector)->bv_page));
        // The buffer of direct I/O may be some file's page too, but is not locked or written back.
        u64 in_use = is_write ? BIT(enum pageflags, PG_writeback) : BIT(enum pageflags, PG_locked);
        inode = folio.flags & in_use ? inode_of(&folio) : 0;
        is_written_back = inode && is_write;
        owner = is_written_back ? tag_of(run_of(inode, folio.index)) : NOBODY;
    }
    // Data that was dirty before the trace began is nobody's, whoever writes it out.
    if (!owner && (!is_written_back || is_metadata)) {
        owner = cpu->interrupts || !thread ? cpu->interrupt_owner : submitter(thread, device);
        owner = inode ? or_file(owner, inode) : owner;
    }
    tag(ADDRESS(arguments[0]), owner);
    if (thread && !cpu->interrupts)
        thread->last_bio_owner = owner;

    struct sum *sum = sum_of(owner, DEVICE | device);
    if (!sum)
        return 0;
    if (is_read) {
        ADD(sum->reads, 1);
        ADD(sum->read_bytes, bytes);
        return 0;
    }
    if (is_write && bytes) {
        ADD(sum->writes, 1);
        ADD(sum->written_bytes, bytes);
        ADD(sum->metadata_bytes, is_metadata ? bytes : 0);
    }
    if (flags & BIT(enum req_flag_bits, __REQ_PREFLUSH))
        ADD(sum->flushes, 1);
    if (flags & BIT(enum req_flag_bits, __REQ_FUA))
        ADD(sum->forced_writes, 1);
    return 0;
}

// The new half of a request that is too large is never queued itself.
RAW_TRACEPOINT(block_split) {
    struct thread *thread = thread_of(current_task());
    tag(arguments[0], thread ? thread->last_bio_owner : NOBODY);
    return 0;
}
