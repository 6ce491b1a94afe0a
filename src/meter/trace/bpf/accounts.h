// Who work is put down to, and the tables that hold its sums. `../layout.rs` has the same types.

// An account is a kind in the top three bits, and a number. The first two kinds are owners. The
// others collect work with several causes, which the reader divides among owners.
typedef u32 account;
enum {
    KIND_MASK = 7u << 29,
    PROCESS = 0u << 29,
    FILE = 1u << 29,
    // What kernel threads do to a device of their own accord, such as writing its journal.
    UPKEEP = 2u << 29,
    // What it takes to serve a device's requests, where they cannot be told apart.
    DEVICE = 3u << 29,
    // What a FUSE daemon does between requests, or for a request that is not known.
    DAEMON = 4u << 29,
    NOBODY = 0,
    // The program that is being measured, with all its processes.
    LOAD = FILE - 1,
    // A process that was there before the trace goes by its id. Ids are used again, so newer
    // processes and files get serial numbers, which start above every id.
    FIRST_SERIAL = 1 << 22,
    SERIAL_MASK = (1 << 28) - 1,
};

const volatile struct {
    u32 has_load;
    // Whether a program that the load wakes is taken to work for it.
    u32 follows_wake_ups;
    u32 is_by_file;
    u32 clocks_count_interrupts;
    // Where the saved registers hold a system call's first argument.
    u32 argument_offset;
    u32 own_pid;
} settings = {};

// `through` is the process or queue that ran, NOBODY for interrupts, or the account of a device or daemon.
struct sum_key {
    account owner;
    account through;
};

struct sum {
    u64 cpu_ns;
    u64 reads;
    u64 read_bytes;
    u64 writes;
    u64 written_bytes;
    u64 metadata_bytes;
    u64 flushes;
    u64 forced_writes;
    // How often it began to dirty some part of a file.
    u64 dirtied_runs;
    // These three are claims on a device's upkeep: how much the owner changed, how many commits
    // of the journal it waited for, and one block of the journal for each of those.
    u64 changes;
    u64 commits;
    u64 commit_block_bytes;
};

struct thread {
    // How much of the thread's scheduler clock has been put down to someone.
    u64 accounted_ns;
    u64 replied_at_ns;
    u64 announced_at_ns;
    account process;
    u32 pid;
    // Whom it works for at present, if anyone but `home`.
    account owner;
    account home;
    // Whose request it last read from a socket.
    account client;
    // The owner that a worker returns to after writing back a file.
    account work_owner;
    // What stands for a worker's present queue, in place of its process.
    account queue;
    account last_bio_owner;
    u32 last_loop_device;
    // While it is in ext4's fsync and has not yet waited for a commit, the size of a block.
    u32 fsync_block_bytes;
    bool is_kernel;
    bool is_softirq_thread;
};

struct cpu {
    // The time of all interrupts, and the part of it that is on no thread's clock.
    u64 interrupts_ns;
    u64 outside_threads_ns;
    // When the running thread's time was last accounted for.
    u64 accounted_at_ns;
    // When the present interrupt's time was last accounted for.
    u64 interrupted_at_ns;
    // Time that has no owner yet. A hard interrupt may leave its completions to a soft one.
    u64 carried_ns;
    u16 interrupts;
    // Whether the interrupt has woken a thread on an idle CPU.
    u16 has_woken;
    account interrupt_owner;
};

enum { MEMBER = 1, PARENT_OF_MEMBERS = 2 };
enum { TAG_BITS = 21 };

MAP(sums, HASH, struct sum_key, struct sum, 1 << 15);
MAP(threads, HASH, u32, struct thread, 1 << 15);
MAP(cpus, PER_CPU_ARRAY, u32, struct cpu, 1);
// The load's processes, by id.
MAP(members, HASH, u32, u32, 1 << 14);
// Each slot has an object's owner, and half of the hash of its address. A newer tag replaces
// whatever shares its slot, so nothing needs deleting, and a lost tag gives NOBODY.
MAP(tags, ARRAY, u32, u64, 1 << TAG_BITS);
MAP(lost_events, ARRAY, u32, u64, 1);

static u32 serials;

#define ADD(counter, amount) ((void)__sync_fetch_and_add(&(counter), amount))

INLINE u32 kind_of(account owner) { return owner & KIND_MASK; }

INLINE u32 new_serial(void) { return FIRST_SERIAL + (__sync_fetch_and_add(&serials, 1) & SERIAL_MASK); }

INLINE void *only_entry(void *map) {
    u32 index = 0;
    return map_lookup(map, &index);
}

INLINE void count_lost_event(void) {
    u64 *count = only_entry(&lost_events);
    if (count)
        ADD(*count, 1);
}

INLINE struct sum *sum_of(account owner, account through) {
    static const struct sum empty;
    struct sum_key key = {owner, through};
    struct sum *sum = map_lookup(&sums, &key);
    if (sum)
        return sum;
    map_update(&sums, &key, &empty, NEW_ENTRY);
    sum = map_lookup(&sums, &key);
    if (!sum)
        count_lost_event();
    return sum;
}

INLINE u64 hash(u64 key) {
    const u64 odd = 0x9e3779b97f4a7c15;
    key *= odd;
    return (key ^ key >> 32) * odd;
}

INLINE void tag(u64 object, account owner) {
    u64 hashed = hash(object);
    u32 index = hashed >> (64 - TAG_BITS);
    u64 *slot = map_lookup(&tags, &index);
    if (slot)
        *slot = hashed << 32 | owner;
}

INLINE account tag_of(u64 object) {
    u64 hashed = hash(object);
    u32 index = hashed >> (64 - TAG_BITS);
    u64 *slot = map_lookup(&tags, &index);
    u64 tagged = slot ? *slot : 0;
    return tagged >> 32 == (u32)hashed ? (account)tagged : NOBODY;
}

INLINE u32 membership(u32 pid) {
    u32 *value = settings.has_load ? map_lookup(&members, &pid) : 0;
    return value ? *value : 0;
}

// The load's own threads never work for anyone else.
INLINE account owner_of(struct thread *thread) {
    return membership(thread->pid) == MEMBER ? LOAD : thread->owner ?: thread->home;
}
