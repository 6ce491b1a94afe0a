// Gives the time of an interrupt to the owners of the requests that it completes.

enum { HARD = 1, SOFT = 2, TIMER = 4 };

INLINE void charge_interrupt(struct cpu *cpu, u64 ns) {
    struct thread *thread = thread_of(current_task());
    if (thread && (settings.clocks_count_interrupts || thread->is_softirq_thread)) {
        // The owner's own clock has this time already.
        if (!thread->is_kernel && owner_of(thread) == cpu->interrupt_owner)
            return;
        thread->accounted_ns += ns;
    }
    cpu->accounted_at_ns += ns;
    struct sum *sum = sum_of(cpu->interrupt_owner, NOBODY);
    if (sum)
        ADD(sum->cpu_ns, ns);
}

// Accounts for the present interrupt up to this moment.
INLINE void account_interrupt(struct cpu *cpu) {
    u64 now_ns = monotonic_ns(), ns = now_ns - cpu->interrupted_at_ns;
    cpu->interrupted_at_ns = now_ns;
    // An interrupt this long was held up by a hypervisor, or its start was missed.
    if (ns > LONGEST_TICK_NS)
        return;
    cpu->interrupts_ns += ns;
    if (cpu->has_woken && settings.clocks_count_interrupts)
        return;
    cpu->outside_threads_ns += current_task()->pid ? 0 : ns;
    cpu->carried_ns += ns;
    if (cpu->interrupt_owner) {
        charge_interrupt(cpu, cpu->carried_ns);
        cpu->carried_ns = 0;
    }
}

INLINE int enter_interrupt(u32 kind, bool may_continue) {
    struct cpu *cpu = only_entry(&cpus);
    if (!cpu)
        return 0;
    if (!(cpu->interrupts & ~kind)) {
        cpu->interrupted_at_ns = monotonic_ns();
        cpu->interrupt_owner = NOBODY;
        cpu->has_woken = 0;
        cpu->carried_ns = may_continue ? cpu->carried_ns : 0;
    }
    cpu->interrupts |= kind;
    return 0;
}

INLINE int leave_interrupt(u32 kind) {
    struct cpu *cpu = only_entry(&cpus);
    if (!cpu)
        return 0;
    if (cpu->interrupts == kind) {
        account_interrupt(cpu);
        cpu->carried_ns = kind == HARD ? cpu->carried_ns : 0;
    }
    cpu->interrupts &= ~kind;
    return 0;
}

RAW_TRACEPOINT(irq_handler_entry) { return enter_interrupt(HARD, 0); }
RAW_TRACEPOINT(irq_handler_exit) { return leave_interrupt(HARD); }
RAW_TRACEPOINT(softirq_entry) { return enter_interrupt(SOFT, (u32)arguments[0] == BLOCK_SOFTIRQ); }
RAW_TRACEPOINT(softirq_exit) { return leave_interrupt(SOFT); }
RAW_TRACEPOINT(hrtimer_expire_entry) { return enter_interrupt(TIMER, 0); }

// The tick is such a timer, and so a thread that never leaves its CPU is still charged.
RAW_TRACEPOINT(hrtimer_expire_exit) {
    leave_interrupt(TIMER);
    struct task_struct *task = current_task();
    struct thread *thread = thread_of(task);
    if (thread && !thread->is_kernel) {
        settle();
        announce_if_due(thread, task, monotonic_ns());
    }
    return 0;
}

TRACEPOINT(block_rq_complete) {
    struct request *request = (void *)arguments[0];
    struct cpu *cpu = only_entry(&cpus);
    if (!cpu)
        return 0;
    account owner = tag_of(ADDRESS(request->bio)) ?: DEVICE | request->q->disk->part0->bd_dev;
    if (cpu->interrupts) {
        if (cpu->interrupt_owner && cpu->interrupt_owner != owner)
            account_interrupt(cpu);
        cpu->interrupt_owner = owner;
        return 0;
    }
    // Some drivers complete requests in a thread of their own.
    struct thread *thread = thread_of(current_task());
    if (thread && thread->is_kernel && !thread->home && kind_of(thread->owner) != DEVICE)
        work_for(owner);
    return 0;
}
