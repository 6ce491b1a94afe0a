// Carries an owner through work queues. A work item is known by its address, and its queue by that
// address's complement.

TRACEPOINT(workqueue_queue_work) {
    struct pool_workqueue *pool = (void *)arguments[1];
    u64 work = ADDRESS(arguments[2]);
    struct cpu *cpu = only_entry(&cpus);
    struct thread *thread = thread_of(current_task());
    if (!cpu)
        return 0;
    struct workqueue_struct *queue = pool->wq;
    if (settings.has_load)
        tag(~work, queue_of(ADDRESS(pool->wq), queue->name));
    // Delayed work is queued by its timer, and was tagged when that started.
    if (cpu->interrupts && !cpu->interrupt_owner) {
        u64 timer = work + OFFSET_OF(struct delayed_work, timer);
        tag(work, tag_of(timer));
        tag(timer, NOBODY);
        return 0;
    }
    // One work item of the loop driver serves every request that is waiting.
    bool is_loop = queue->name[0] == 'l' && queue->name[1] == 'o' && queue->name[2] == 'o';
    bool knows_device = is_loop && thread && thread->last_loop_device;
    tag(work, knows_device ? DEVICE | thread->last_loop_device : current_owner());
    return 0;
}

TRACEPOINT(block_rq_issue) {
    struct request *request = (void *)arguments[0];
    u32 device = request->q->disk->part0->bd_dev;
    struct thread *thread = device >> MINOR_BITS == LOOP_MAJOR ? thread_of(current_task()) : 0;
    if (thread)
        thread->last_loop_device = device;
    return 0;
}

TRACEPOINT(timer_start) {
    struct timer_list *timer = (void *)arguments[0];
    if (!(timer->flags & TIMER_IS_IRQ_SAFE))
        return 0;
    // Periodic work starts its own timer again, and would keep its first owner for ever.
    tag(ADDRESS(arguments[0]), current_task()->flags & IS_WORKER ? NOBODY : current_owner());
    return 0;
}

INLINE struct thread *start_work(u64 work) {
    struct thread *thread = settle();
    if (thread)
        thread->owner = thread->work_owner = tag_of(work);
    return thread;
}

// The worker keeps its owner until it takes other work, since going to sleep is part of the cost.
RAW_TRACEPOINT(workqueue_execute_start) {
    struct thread *thread = start_work(arguments[0]);
    if (thread && settings.has_load)
        thread->queue = tag_of(~arguments[0]);
    return 0;
}

// Whichever btrfs worker comes next finishes the items that are ready, in their order.
RAW_TRACEPOINT(btrfs_work_queued) {
    tag(arguments[0], current_owner());
    return 0;
}

RAW_TRACEPOINT(btrfs_ordered_sched) {
    start_work(arguments[0]);
    return 0;
}
