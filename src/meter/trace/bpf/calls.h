// Counts and times the load's system calls. `../call_programs.rs` has the same types.

// These are in the order of `WaitKind`, and the last two mark the sums that are not of waits.
enum { FOR_DEVICE, FOR_FLUSH, FOR_JOURNAL, FOR_WRITEBACK, FOR_LOCK, FOR_MEMORY, FOR_DAEMON, FOR_THROTTLE,
       FOR_CPU, FOR_OTHER, LATENCY, SIZE };
// Each power of two of latency is cut into 16 buckets, and into 4 for the sums of waits.
enum { LATENCY_BITS = 4, WAIT_BITS = 2 };
enum { PENDING_WAITS = 16, MOVES_DATA = 1 << 8, HAS_NOT_EXECUTED = 0x40 };
enum { IDLE, AWAITS_STORAGE, ON_CPU };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct thread_info { unsigned long flags; u32 status; };
struct task_struct___of_caller { struct thread_info thread_info; struct task_struct *real_parent; };
#pragma clang attribute pop

struct call_key {
    u32 call;
    u32 what;
    u32 bucket;
    account cause;
};

struct call_sum {
    u64 count;
    // This is in bytes for a size, and otherwise in nanoseconds.
    u64 amount;
    u64 largest;
};

struct wait {
    u64 ns;
    u32 kind;
    account cause;
};

// One of the load's threads.
struct caller {
    u64 entered_ns;
    u64 left_cpu_ns;
    u64 woken_ns;
    // The traced call that it is in, if any.
    u32 call;
    u32 activity;
    u16 wait_kind;
    u16 awaits_room;
    // The device or daemon that it waited for, and how many requests that had served by the end.
    account server;
    u32 served;
    // Who woke it, if that shows who held it up.
    account holder;
    // The waits of this call are summed by its latency, which is known only at its end.
    u64 has_waited;
    struct wait waits[PENDING_WAITS];
};

// The time in which there was any thread of some kind. It is the sum of the moments when the last
// one left, less those when the first came, and so needs no lock.
struct presence {
    u64 threads;
    u64 ns;
};

struct call_state {
    struct presence on_cpu;
    struct presence on_cpu_or_storage;
    u64 meter_thread;
    // These bits of a thread's status and flags mark a call of a 32-bit program.
    u64 compat_status;
    u64 compat_flags;
};

// The traced calls by their numbers, the native ones first. Each is counted from 1.
MAP(traced_calls, ARRAY, u32, u32, 2 * CALL_NUMBERS);
MAP(call_sums, HASH, struct call_key, struct call_sum, 1 << 16);
MAP(callers, HASH, u32, struct caller, 1 << 14);
MAP(call_state, ARRAY, u32, struct call_state, 1);

INLINE u64 log2_of(u64 value) {
    u64 power = 0;
#pragma unroll
    for (u64 step = 32; step; step /= 2) {
        // This is `step` if any higher bit is set. A branch would multiply the verifier's paths.
        u64 higher = -(value >> step);
        asm volatile("" : "+r"(higher));
        u64 shift = (higher >> 63) * step;
        value >>= shift;
        power += shift;
    }
    return power;
}

INLINE u32 bucket_of(u64 ns, u32 bits) {
    u64 shift = log2_of(ns | 1 << bits) - bits;
    return (shift << bits) + (ns >> shift);
}

CHECKED_ONCE int add_to_call(u32 call, u32 what, u32 bucket, account cause, u64 amount) {
    static const struct call_sum empty;
    struct call_key key = {call & ~MOVES_DATA, what, bucket, cause};
    struct call_sum *sum = map_lookup(&call_sums, &key);
    if (!sum) {
        map_update(&call_sums, &key, &empty, NEW_ENTRY);
        sum = map_lookup(&call_sums, &key);
    }
    if (!sum) {
        count_lost_event();
        return 0;
    }
    ADD(sum->count, 1);
    ADD(sum->amount, amount);
    if (amount > sum->largest)
        sum->largest = amount;
    return 0;
}

INLINE void count_presence(struct presence *presence, bool was_in, bool is_in, u64 now_ns) {
    if (is_in && !was_in && __sync_fetch_and_add(&presence->threads, 1) == 0)
        ADD(presence->ns, -now_ns);
    if (was_in && !is_in && __sync_fetch_and_add(&presence->threads, -1) == 1)
        ADD(presence->ns, now_ns);
}

INLINE void set_activity(struct caller *caller, u32 activity, u64 now_ns) {
    struct call_state *state = only_entry(&call_state);
    if (!state)
        return;
    count_presence(&state->on_cpu, caller->activity == ON_CPU, activity == ON_CPU, now_ns);
    count_presence(&state->on_cpu_or_storage, caller->activity != IDLE, activity != IDLE, now_ns);
    caller->activity = activity;
}

// Returns nothing for a thread that is not the load's. A command begins when it is executed.
INLINE struct caller *caller_of(struct task_struct *task) {
    static const struct caller fresh;
    u32 id = task->pid;
    struct caller *caller = map_lookup(&callers, &id);
    if (caller || membership(task->tgid) != MEMBER)
        return caller;
    struct call_state *state = only_entry(&call_state);
    struct task_struct *parent = ((struct task_struct___of_caller *)task)->real_parent;
    if (!state || id == state->meter_thread ||
        (task->group_leader->flags & HAS_NOT_EXECUTED && parent->tgid == settings.own_pid))
        return 0;
    if (map_update(&callers, &id, &fresh, ANY_ENTRY))
        count_lost_event();
    return map_lookup(&callers, &id);
}

INLINE bool is_32_bit(struct task_struct *task) {
    struct call_state *state = only_entry(&call_state);
    struct thread_info *info = &((struct task_struct___of_caller *)task)->thread_info;
    u32 status = HAS_FIELD(struct thread_info, status) ? info->status : 0;
    return state && (status & state->compat_status || info->flags & state->compat_flags);
}

WHY_RAW_TRACEPOINT(sys_enter) {
    struct task_struct *task = current_task();
    u32 number = arguments[1], index = number + (is_32_bit(task) ? CALL_NUMBERS : 0);
    u32 *call = number < CALL_NUMBERS ? map_lookup(&traced_calls, &index) : 0;
    struct caller *caller = call && *call ? caller_of(task) : 0;
    if (!caller)
        return 0;
    caller->call = *call;
    caller->entered_ns = monotonic_ns();
    set_activity(caller, ON_CPU, caller->entered_ns);
    return 0;
}

WHY_RAW_TRACEPOINT(sys_exit) {
    u32 id = current_task()->pid;
    struct caller *caller = map_lookup(&callers, &id);
    if (!caller || !caller->call)
        return 0;
    u32 call = caller->call;
    u64 ns = monotonic_ns() - caller->entered_ns;
    long bytes = arguments[1];
    caller->call = 0;
    add_to_call(call, LATENCY, bucket_of(ns, LATENCY_BITS), NOBODY, ns);
    if (call & MOVES_DATA && bytes > 0)
        add_to_call(call, SIZE, log2_of(2 * bytes - 1), NOBODY, bytes);
    if (!caller->has_waited)
        return 0;
    caller->has_waited = 0;
    u32 bucket = bucket_of(ns, WAIT_BITS);
    for (int slot = 0; slot < PENDING_WAITS; slot++) {
        struct wait *wait = &caller->waits[slot];
        if (wait->ns)
            add_to_call(call, wait->kind, bucket, wait->cause, wait->ns);
        wait->ns = 0;
    }
    return 0;
}
