// Carries an owner to the threads that serve it: FUSE daemons, local servers, and whoever it wakes.

RAW_TRACEPOINT(fuse_request_send) {
    tag(arguments[0], current_owner());
    return 0;
}

// A daemon has read the request. Older kernels do not say so, and then its replies must do.
RAW_TRACEPOINT(fuse_request_sent) {
    struct thread *thread = settle();
    if (thread) {
        thread->home = DAEMON | thread->process;
        thread->owner = tag_of(arguments[0]);
    }
    return 0;
}

// Each reply claims a share of the daemon's account, by the time that its thread took for it.
RAW_TRACEPOINT(fuse_request_end) {
    struct thread *thread = settle();
    account client = tag_of(arguments[0]);
    if (!thread || thread->is_kernel)
        return 0;
    // A client ends its own request if the daemon has gone. A daemon that the load has woken also
    // works for its client, but is no member of the load.
    bool is_client = client == LOAD ? membership(thread->pid) == MEMBER : client == owner_of(thread);
    if (is_client && kind_of(thread->home) != DAEMON)
        return 0;
    struct sum *sum = sum_of(client, DAEMON | thread->process);
    if (sum)
        ADD(sum->cpu_ns, thread->replied_at_ns ? thread->accounted_ns - thread->replied_at_ns : 1);
    thread->replied_at_ns = thread->accounted_ns;
    thread->home = DAEMON | thread->process;
    thread->owner = NOBODY;
    return 0;
}

// One end's ports are the other's, in reverse.
INLINE u64 connection(u16 from_port, u16 to_port) { return hash((u64)from_port << 16 | to_port); }

INLINE u16 peer_port(struct sock *socket) {
    return __builtin_bswap16(READ(socket->__sk_common.skc_dport));
}

RAW_TRACEPOINT(sock_send_length) {
    struct sock *socket = (void *)arguments[0];
    if (READ(socket->__sk_common.skc_family) != UNIX_FAMILY)
        tag(connection(READ(socket->__sk_common.skc_num), peer_port(socket)), current_owner());
    return 0;
}

// A server works for the client whose request it has read. Only the load is followed so, since a
// database is an owner in its own right. An accepted socket has its listener's address or backlog.
RAW_TRACEPOINT(sock_recv_length) {
    struct sock *socket = (void *)arguments[0];
    u16 family = READ(socket->__sk_common.skc_family);
    bool is_for_load;
    if ((int)arguments[1] <= 0)
        return 0;
    if (family == UNIX_FAMILY) {
        struct pid *peer = READ(socket->sk_peer_pid);
        if (!peer || !READ(((struct unix_sock *)socket)->addr))
            return 0;
        is_for_load = membership(READ(peer->numbers[0].nr)) == MEMBER;
    } else if ((family == INET_FAMILY || family == INET6_FAMILY) && READ(socket->sk_max_ack_backlog)) {
        is_for_load = tag_of(connection(peer_port(socket), READ(socket->__sk_common.skc_num))) == LOAD;
    } else {
        return 0;
    }
    struct thread *thread = thread_of(current_task());
    if (!thread || thread->is_kernel || kind_of(thread->home) == DAEMON)
        return 0;
    // A thread that has only just woken has done nothing else than fetch this request.
    if (thread->owner)
        settle();
    thread->owner = thread->client = is_for_load ? LOAD : thread->process;
    return 0;
}

INLINE bool is_same_program(struct task_struct *one, struct task_struct *other) {
    return READ(one->mm->exe_file) == READ(other->mm->exe_file);
}

TRACEPOINT(sched_waking) {
    struct task_struct *task = (void *)arguments[0], *waker_task = current_task();
    struct cpu *cpu = only_entry(&cpus);
    if (!cpu)
        return 0;
    // A wake-up from a timer or a device proves nothing. On an idle CPU, the clock of the woken
    // thread runs from now on, and so has the rest of the interrupt.
    if (cpu->interrupts) {
        if (!waker_task->pid) {
            account_interrupt(cpu);
            cpu->has_woken = 1;
        }
        return 0;
    }
    struct thread *waker = thread_of(waker_task), *woken = thread_of(task);
    if (!waker || !woken || task->flags & IS_WORKER)
        return 0;
    if (kind_of(waker->home) == UPKEEP && woken->fsync_block_bytes)
        count_commit(waker, woken);
    // A thread that waited for a lock or a page goes on with its own work.
    if (!(task->__state & INTERRUPTIBLE))
        return 0;
    account owner = owner_of(waker);
    if (woken->is_kernel) {
        woken->owner = woken->home ? NOBODY : owner;
    } else if (settings.has_load && !waker->is_kernel && woken->pid != settings.own_pid &&
               kind_of(woken->home) != DAEMON) {
        // A server's threads pass work among themselves, but each that has a client returns to it.
        if (membership(waker->pid) == MEMBER)
            woken->owner = settings.follows_wake_ups ? LOAD : woken->owner;
        else if (is_same_program(waker_task, task))
            woken->owner = woken->client ?: owner == LOAD ? LOAD : NOBODY;
    }
    return 0;
}
