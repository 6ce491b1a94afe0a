// Remembers the order in which each device and FUSE daemon served its last requests, which shows
// whose work was ahead of whose. Like all programs whose names begin so, these run only for --why.

#define WHY_TRACEPOINT(name) SECTION("tp_btf/" #name) int why_##name(u64 *arguments)
#define WHY_RAW_TRACEPOINT(name) SECTION("raw_tp/" #name) int why_##name(u64 *arguments)
// The verifier checks such a function once, and not again for each turn of a loop that calls it.
#define CHECKED_ONCE __attribute__((noinline))

enum { OP_FLUSH = 2, TURNS = 256 };
// A flush is put down to an owner who wrote this much more than all others since the last one.
enum { HEAVY_BYTES = 1 << 20 };

enum cgroup_subsys_id { io_cgrp_id };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct request___timed { u32 cmd_flags; u64 start_time_ns; };
struct block_device___of_disk { struct gendisk *bd_disk; };
struct blkcg_gq { void *blkcg; };
struct bio___of_group { struct blkcg_gq *bi_blkg; };
struct css_set___by_controller { void *subsys[1]; };
struct worker { struct pool_workqueue *current_pwq; };
struct kthread { struct worker *data; };
struct task_struct___of_worker { struct kthread *worker_private; };
#pragma clang attribute pop

struct turn {
    u64 start_ns;
    u64 end_ns;
    account owner;
    u32 is_flush;
};

struct queue {
    u32 served;
    // Whoever wrote most since the last flush, and by how much.
    account writer;
    u64 lead_bytes;
    struct turn turns[TURNS];
};

MAP(queues, HASH, account, struct queue, 256);

// A tag has room for a time in units of about a microsecond, which wraps after an hour. An odd
// address is no object's own.
INLINE void stamp(u64 object) { tag(object + 1, monotonic_ns() >> 10); }

INLINE u64 stamp_of(u64 object, u64 now_ns) {
    u32 stamped = tag_of(object + 1);
    u64 age_ns = (u64)((u32)(now_ns >> 10) - stamped) << 10;
    return stamped && age_ns < now_ns ? now_ns - age_ns : 0;
}

INLINE struct queue *turns_of(account server) {
    static const struct queue empty;
    struct queue *queue = map_lookup(&queues, &server);
    if (queue)
        return queue;
    map_update(&queues, &server, &empty, NEW_ENTRY);
    return map_lookup(&queues, &server);
}

INLINE void add_turn(struct queue *queue, struct turn turn) {
    queue->turns[__sync_fetch_and_add(&queue->served, 1) % TURNS] = turn;
}

WHY_TRACEPOINT(block_rq_complete) {
    struct request *request = (void *)arguments[0];
    struct request___timed *timed = (void *)request;
    struct queue *queue = turns_of(DEVICE | request->q->disk->part0->bd_dev);
    if (!queue)
        return 0;
    u32 operation = timed->cmd_flags & OPERATION_MASK, bytes = arguments[2];
    struct turn turn = {timed->start_time_ns, monotonic_ns(), tag_of(ADDRESS(request->bio)), operation == OP_FLUSH};
    if (turn.is_flush) {
        turn.owner = queue->lead_bytes >= HEAVY_BYTES ? queue->writer : NOBODY;
        queue->lead_bytes = 0;
    } else if (operation == OP_WRITE && turn.owner == queue->writer) {
        queue->lead_bytes += bytes;
    } else if (operation == OP_WRITE && bytes <= queue->lead_bytes) {
        queue->lead_bytes -= bytes;
    } else if (operation == OP_WRITE) {
        queue->lead_bytes = bytes - queue->lead_bytes;
        queue->writer = turn.owner;
    }
    add_turn(queue, turn);
    return 0;
}

WHY_RAW_TRACEPOINT(fuse_request_send) {
    stamp(arguments[0]);
    return 0;
}

WHY_RAW_TRACEPOINT(fuse_request_end) {
    struct thread *daemon = thread_of(current_task());
    struct queue *queue = daemon ? turns_of(DAEMON | daemon->process) : 0;
    u64 now_ns = monotonic_ns();
    if (queue)
        add_turn(queue, (struct turn){stamp_of(arguments[0], now_ns) ?: now_ns, now_ns, tag_of(arguments[0])});
    return 0;
}

// The requests that a cgroup's limit has held back are let go by the work queue "kthrotld".
INLINE bool is_releasing(struct task_struct *task) {
    if (!(task->flags & IS_WORKER) || !HAS_FIELD(struct task_struct___of_worker, worker_private))
        return 0;
    struct worker *worker = READ(READ(((struct task_struct___of_worker *)task)->worker_private)->data);
    char name[4];
    read_kernel(name, sizeof name, READ(READ(worker->current_pwq)->wq)->name);
    return name[0] == 'k' && name[1] == 't' && name[2] == 'h' && name[3] == 'r';
}

// Returns when a limit last let go of a request from the task's cgroup.
INLINE u64 released_ns(struct task_struct *task, u64 now_ns) {
    void **groups = ((struct css_set___by_controller *)READ(task->cgroups))->subsys;
    u64 controller = __builtin_preserve_enum_value(*(enum cgroup_subsys_id *)io_cgrp_id, 1);
    return stamp_of((u64)READ(groups[controller]), now_ns);
}

// A task is tagged with the disk that it last used.
INLINE u64 disk_key(struct task_struct *task) { return hash(task->pid); }

WHY_TRACEPOINT(block_bio_queue) {
    struct bio *bio = (void *)arguments[0];
    struct task_struct *task = current_task();
    struct gendisk *disk = ((struct block_device___of_disk *)bio->bi_bdev)->bd_disk;
    tag(disk_key(task), DEVICE | disk->part0->bd_dev);
    if (is_releasing(task))
        stamp((u64)READ(READ(((struct bio___of_group *)bio)->bi_blkg)->blkcg));
    return 0;
}
