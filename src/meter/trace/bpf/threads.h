// Follows each thread's life, and divides its time. The total always comes from the scheduler's
// clock, so a missed event can move time between owners but never invent any.

// The scheduler brings a running thread's clock up to date at least this often.
enum { LONGEST_TICK_NS = 10000000 };

INLINE struct thread *add_thread(struct task_struct *task, account process) {
    u32 id = task->pid;
    struct thread fresh = {
        .accounted_ns = task->se.sum_exec_runtime,
        .process = process,
        .pid = task->tgid,
        .is_kernel = task->flags & IS_KERNEL_THREAD,
    };
    fresh.home = fresh.is_kernel ? NOBODY : process;
    fresh.is_softirq_thread = fresh.is_kernel && task->comm[1] == 's' && task->comm[2] == 'o';
    if (map_update(&threads, &id, &fresh, ANY_ENTRY))
        count_lost_event();
    struct thread *thread = map_lookup(&threads, &id);
    if (thread)
        announce_process(thread, task, 0);
    return thread;
}

// Returns nothing for an idle CPU, or if the table is full.
INLINE struct thread *thread_of(struct task_struct *task) {
    u32 id = task->pid;
    return id ? map_lookup(&threads, &id) ?: add_thread(task, task->tgid) : 0;
}

INLINE void charge(struct thread *thread, u64 clock_ns) {
    if (clock_ns <= thread->accounted_ns)
        return;
    u64 ns = clock_ns - thread->accounted_ns;
    thread->accounted_ns = clock_ns;
    account owner = owner_of(thread);
    // The load's own time is known from its clocks, and beside it no one asks for other programs'.
    if (!owner || (settings.has_load && (owner == thread->process || membership(thread->pid))))
        return;
    struct sum *sum = sum_of(owner, thread->queue ?: thread->process);
    if (sum)
        ADD(sum->cpu_ns, ns);
}

// Charges the running thread up to this moment, as is due before its owner changes.
INLINE struct thread *settle(void) {
    struct task_struct *task = current_task();
    struct thread *thread = thread_of(task);
    struct cpu *cpu = only_entry(&cpus);
    if (!thread || !cpu)
        return 0;
    u64 now_ns = monotonic_ns(), clock_ns = task->se.sum_exec_runtime;
    u64 since_ns = cpu->accounted_at_ns && now_ns > cpu->accounted_at_ns ? now_ns - cpu->accounted_at_ns : 0;
    u64 estimate_ns = thread->accounted_ns + since_ns;
    // The wall clock runs on while a hypervisor has the CPU.
    bool is_likely = estimate_ns > clock_ns && estimate_ns <= clock_ns + LONGEST_TICK_NS;
    charge(thread, is_likely ? estimate_ns : clock_ns);
    cpu->accounted_at_ns = now_ns;
    return thread;
}

INLINE void work_for(account owner) {
    struct thread *thread = settle();
    if (thread)
        thread->owner = owner;
}

// An interrupt works for nobody until it completes a request, whichever thread it has landed on.
INLINE account current_owner(void) {
    struct cpu *cpu = only_entry(&cpus);
    if (cpu && cpu->interrupts)
        return cpu->interrupt_owner;
    struct thread *thread = thread_of(current_task());
    return thread ? owner_of(thread) : NOBODY;
}

INLINE void announce_if_due(struct thread *thread, struct task_struct *task, u64 now_ns) {
    if ((now_ns ^ thread->announced_at_ns) >> ANNOUNCING_PERIOD_BITS)
        announce_process(thread, task, 0);
}

TRACEPOINT(sched_switch) {
    bool is_preempted = arguments[0];
    struct task_struct *task = (void *)arguments[1];
    struct cpu *cpu = only_entry(&cpus);
    if (!cpu)
        return 0;
    cpu->accounted_at_ns = monotonic_ns();
    // No interrupt lasts across a switch, so this mends any whose end was missed.
    cpu->interrupts = 0;
    struct thread *thread = thread_of(task);
    if (!thread)
        return 0;
    charge(thread, task->se.sum_exec_runtime);
    announce_if_due(thread, task, cpu->accounted_at_ns);

    u32 state = is_preempted ? RUNNING : task->__state, id = task->pid;
    if (state & DEAD) {
        map_delete(&threads, &id);
        return 0;
    }
    // A thread that has nothing left to do sleeps interruptibly. Workers and FUSE daemons say when
    // they are done, and a system call on a file ends by returning.
    bool says_when_done = task->flags & IS_WORKER || kind_of(thread->home) == DAEMON ||
                          (!thread->is_kernel && kind_of(thread->owner) == FILE);
    if (state & INTERRUPTIBLE && !says_when_done)
        thread->owner = NOBODY;
    return 0;
}

TRACEPOINT(sched_process_fork) {
    struct task_struct *parent_task = (void *)arguments[0], *child = (void *)arguments[1];
    struct thread *parent = thread_of(parent_task);
    if (!parent)
        return 0;
    u32 pid = child->tgid, member = MEMBER;
    if (pid == parent->pid) {
        add_thread(child, parent->process);
        return 0;
    }
    // An id may have been a member's before.
    if (membership(parent->pid)) {
        if (map_update(&members, &pid, &member, ANY_ENTRY))
            count_lost_event();
    } else if (settings.has_load) {
        map_delete(&members, &pid);
    }
    struct thread *thread = add_thread(child, new_serial());
    // A server may start a process for a client's request.
    if (thread && parent->owner == LOAD && !parent->is_kernel)
        thread->owner = LOAD;
    return 0;
}

TRACEPOINT(sched_process_free) {
    struct task_struct *task = (void *)arguments[0];
    u32 id = task->pid;
    // This comes a while after the exit, when a new process may have the id already.
    if (settings.has_load && !map_lookup(&threads, &id))
        map_delete(&members, &id);
    return 0;
}

// This also covers a new program being executed.
TRACEPOINT(task_rename) {
    struct task_struct *task = (void *)arguments[0];
    struct thread *thread = thread_of(task);
    if (thread && task->pid == task->tgid)
        announce_process(thread, task, (void *)arguments[1]);
    return 0;
}

TRACEPOINT(cgroup_attach_task) {
    struct task_struct *task = (void *)arguments[2];
    struct thread *thread = thread_of(task);
    if (thread)
        announce_process(thread, task, 0);
    return 0;
}
