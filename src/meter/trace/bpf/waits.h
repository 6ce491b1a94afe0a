// Says what a call waits for, by its stack, and because of whom.

enum { WAIT_FRAMES = 16, OWN_FRAMES = 3, RANGE_BITS = 12, TURNS_IN_A_WAIT = 128 };
enum { UNINTERRUPTIBLE = 2, NO_LOAD = 0x400 };
// A rule has its rank above this byte and its kind of wait in it, so the least rule wins.
// The top bit of that byte marks a wait for room in a device's queue, whichever rule wins.
enum { WAIT_KIND_MASK = 0x7f, FOR_ROOM = 0x80, NO_RULE = 0xff00 | FOR_OTHER };

static long (*const read_stack)(void *context, void *to, u32 bytes, u64 skipped_frames) = (void *)67;

// The rule for the code from this address up to the next range.
struct range {
    u64 start;
    u64 rule;
};

MAP(wait_rules, ARRAY, u32, struct range, 1 << RANGE_BITS);

// The table runs from the highest address down, and ends in zeros.
CHECKED_ONCE int is_above(u32 index, u64 address) {
    struct range *range = map_lookup(&wait_rules, &index);
    return range && range->start >= address;
}

CHECKED_ONCE int rule_at(u64 return_address) {
    u32 index = 0;
    for (u32 step = 1 << (RANGE_BITS - 1); step; step /= 2)
        index += step * is_above(index + step - 1, return_address);
    struct range *range = map_lookup(&wait_rules, &index);
    return range && range->start ? range->rule : NO_RULE;
}

INLINE u32 rule_of_stack(void *context) {
    u64 frames[WAIT_FRAMES], key = 0;
    read_stack(context, frames, sizeof frames, OWN_FRAMES);
    for (int depth = 0; depth < WAIT_FRAMES; depth++)
        key = hash(key ^ frames[depth]);
    u32 least = tag_of(key);
    if (least)
        return least;
    least = NO_RULE;
    u32 marks = 0;
    for (int depth = 0; depth < WAIT_FRAMES; depth++) {
        u32 rule = frames[depth] ? rule_at(frames[depth]) : NO_RULE;
        least = rule < least ? rule : least;
        marks |= rule & FOR_ROOM;
    }
    tag(key, least | marks);
    return least | marks;
}

CHECKED_ONCE int add_wait(u32 id, u32 kind, account owner, u64 ns) {
    struct caller *caller = (long)ns > 0 ? map_lookup(&callers, &id) : 0;
    if (!caller)
        return 0;
    account cause = kind_of(owner) == PROCESS ? owner : NOBODY;
    struct wait *wait = &caller->waits[(hash(cause) + kind) % PENDING_WAITS];
    // A wait that loses its place goes by the call's latency so far.
    if (wait->ns && (wait->kind != kind || wait->cause != cause)) {
        u32 bucket = bucket_of(monotonic_ns() - caller->entered_ns, WAIT_BITS);
        add_to_call(caller->call, wait->kind, bucket, wait->cause, wait->ns);
        wait->ns = 0;
    }
    *wait = (struct wait){wait->ns + ns, kind, cause};
    caller->has_waited = 1;
    return 0;
}

// Where a walk through a queue's turns has got to. It goes back from the end of a wait.
struct walk {
    u64 from_ns;
    u64 until_ns;
    // The request that the wait was for at that point. Only older ones were ahead of it.
    struct turn awaited;
    u32 id;
    u32 kind;
    account server;
};

MAP(walks, PER_CPU_ARRAY, u32, struct walk, 1);

// Gives one turn's owner the time for which the server was busy with it. Returns whether to go on.
CHECKED_ONCE int walk_over(u32 number) {
    struct walk *walk = only_entry(&walks);
    struct queue *queue = walk ? map_lookup(&queues, &walk->server) : 0;
    if (!queue)
        return 0;
    struct turn *turn = &queue->turns[number % TURNS];
    u64 before_ns = queue->turns[(number - 1) % TURNS].end_ns;
    if (turn->end_ns <= walk->from_ns || before_ns > turn->end_ns + LONGEST_TICK_NS)
        return 0;
    bool is_awaited = turn->owner == LOAD || kind_of(turn->owner) != PROCESS ||
                      (turn->is_flush && walk->awaited.end_ns);
    if (is_awaited)
        walk->awaited = *turn;
    // A request that came later and ended sooner was served alongside, and held up nothing.
    if (!walk->awaited.end_ns)
        return 1;
    if (turn->start_ns > walk->awaited.start_ns)
        turn = &walk->awaited;

    u64 end_ns = turn->end_ns < walk->until_ns ? turn->end_ns : walk->until_ns;
    u64 start_ns = before_ns > turn->start_ns ? before_ns : turn->start_ns;
    start_ns = start_ns > walk->from_ns ? start_ns : walk->from_ns;
    if (start_ns >= end_ns)
        return 1;
    // A commit that waits for a flush which no one has made heavy is waiting for the device alone.
    bool is_bare_flush = turn->is_flush && !turn->owner && walk->kind == FOR_JOURNAL;
    add_wait(walk->id, walk->kind, NOBODY, walk->until_ns - end_ns);
    add_wait(walk->id, is_bare_flush ? FOR_FLUSH : walk->kind, turn->owner, end_ns - start_ns);
    walk->until_ns = start_ns;
    return 1;
}

INLINE void divide_sleep(struct task_struct *task, struct caller *caller, u64 woken_ns) {
    struct walk *walk = only_entry(&walks);
    u32 id = task->pid, kind = caller->wait_kind;
    u64 from_ns = caller->left_cpu_ns;
    if (!walk)
        return;
    u64 limited_ns = kind <= FOR_WRITEBACK ? released_ns(task, woken_ns) : 0;
    if (limited_ns > from_ns) {
        add_wait(id, FOR_THROTTLE, NOBODY, limited_ns - from_ns);
        from_ns = limited_ns;
    }
    *walk = (struct walk){from_ns, woken_ns, {}, id, kind, caller->server};
    // Whatever filled the queue was ahead of a request that could not yet enter it.
    if (caller->awaits_room)
        walk->awaited = (struct turn){woken_ns, woken_ns};
    for (u32 back = 1; back <= TURNS_IN_A_WAIT; back++)
        if (!walk_over(caller->served - back))
            break;
    add_wait(id, kind, caller->holder, walk->until_ns - from_ns);
}

WHY_TRACEPOINT(sched_waking) {
    struct task_struct *task = (void *)arguments[0], *waker_task = current_task();
    u32 id = task->pid;
    struct caller *caller = map_lookup(&callers, &id);
    struct cpu *cpu = only_entry(&cpus);
    if (!caller || !caller->call || !cpu)
        return 0;
    caller->woken_ns = monotonic_ns();
    struct thread *waker = cpu->interrupts ? 0 : thread_of(waker_task);
    u32 kind = caller->wait_kind;
    account server = NOBODY;
    if (kind == FOR_DAEMON)
        server = waker ? DAEMON | waker->process : NOBODY;
    else if (waker && !waker->is_kernel && (kind == FOR_LOCK || kind == FOR_JOURNAL))
        caller->holder = owner_of(waker);
    else if (kind <= FOR_LOCK)
        server = tag_of(waker && kind_of(waker->home) == UPKEEP ? disk_key(waker_task) : disk_key(task));
    struct queue *queue = map_lookup(&queues, &server);
    caller->server = server;
    caller->served = queue ? queue->served : 0;
    return 0;
}

INLINE void leave_cpu(void *context, struct task_struct *task, u32 state, u64 now_ns) {
    struct caller *caller = caller_of(task);
    u32 id = task->pid;
    if (!caller)
        return;
    if (state & DEAD) {
        set_activity(caller, IDLE, now_ns);
        map_delete(&callers, &id);
        return;
    }
    u32 rule = state == RUNNING ? FOR_CPU : rule_of_stack(context), kind = rule & WAIT_KIND_MASK;
    bool is_for_storage = kind < FOR_CPU || (state & (UNINTERRUPTIBLE | NO_LOAD)) == UNINTERRUPTIBLE;
    set_activity(caller, is_for_storage ? AWAITS_STORAGE : IDLE, now_ns);
    caller->wait_kind = kind;
    caller->awaits_room = rule & FOR_ROOM;
    caller->left_cpu_ns = now_ns;
    caller->woken_ns = state == RUNNING ? now_ns : 0;
    caller->server = caller->holder = NOBODY;
}

// When each CPU last changed its thread.
MAP(switched_ns, PER_CPU_ARRAY, u32, u64, 1);

WHY_TRACEPOINT(sched_switch) {
    bool is_preempted = arguments[0];
    struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
    u64 now_ns = monotonic_ns(), *last_switch_ns = only_entry(&switched_ns);
    if (!last_switch_ns)
        return 0;
    u64 ran_from_ns = *last_switch_ns;
    *last_switch_ns = now_ns;
    leave_cpu(arguments, previous, is_preempted ? RUNNING : previous->__state, now_ns);

    struct caller *caller = caller_of(next);
    if (!caller)
        return 0;
    set_activity(caller, ON_CPU, now_ns);
    if (!caller->call || caller->left_cpu_ns < caller->entered_ns)
        return 0;
    u64 woken_ns = caller->woken_ns ?: now_ns;
    divide_sleep(next, caller, woken_ns);
    // The thread that has just left answers only for the time that it had the CPU.
    u32 previous_id = previous->pid;
    struct thread *rival = map_lookup(&threads, &previous_id);
    u64 rival_from_ns = ran_from_ns > woken_ns ? ran_from_ns : woken_ns;
    add_wait(next->pid, FOR_CPU, NOBODY, rival_from_ns - woken_ns);
    add_wait(next->pid, FOR_CPU, rival ? owner_of(rival) : NOBODY, now_ns - rival_from_ns);
    return 0;
}
