// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A whole trial inside the kernel. For one key it visits the same blocks as
 * src/runner/block/offsets/order.rs, so that any engine can read back what it wrote.
 */
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "handle.h"

#define CHECKPOINT_NS	NSEC_PER_MSEC
#define STAMP_EVERY	4096
/* Clear of the signatures of partition tables and filesystems. */
#define STAMP_AT	64
#define GOLDEN_RATIO	0x9e3779b97f4a7c15ULL

struct loop {
	struct iotoll_handle *h;
	struct iotoll_run *run;
	u64 shuffle_keys[2];
	unsigned int shuffle_bits;
	/* How far the slots for reading lie above those for writing. */
	unsigned int read_slots;
	unsigned int nr_idle;
	u64 origin_ns;
	/* These three count from the origin, which is the start of the trial. */
	u64 now_ns;
	u64 progress_ns;
	u64 checkpoint_ns;
	bool stopping;
	int error;
};

/* SplitMix64's step: neighbouring numbers give unrelated ones. */
static u64 mix(u64 bits)
{
	bits += GOLDEN_RATIO;
	bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ULL;
	bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebULL;
	return bits ^ (bits >> 31);
}

static void key_shuffle(struct loop *loop)
{
	loop->shuffle_keys[0] = mix(loop->run->order.key);
	loop->shuffle_keys[1] = mix(~loop->run->order.key);
}

/* One-to-one on the numbers of shuffle_bits, since each step can be undone. */
static u64 shuffle(struct loop *loop, u64 number)
{
	static const u64 odd[] = { GOLDEN_RATIO, 0xd6e8feb86659fd93ULL };
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(odd); i++) {
		number = (number + loop->shuffle_keys[i]) * odd[i];
		number &= BIT_ULL(loop->shuffle_bits) - 1;
		number ^= number >> (loop->shuffle_bits / 2 + 1);
	}
	return number;
}

static u64 next_offset(struct loop *loop)
{
	struct iotoll_order *order = &loop->run->order;
	u64 index;

	if (order->flags & IOTOLL_ORDER_SHUFFLED) {
		do
			index = shuffle(loop, order->cursor++);
		while (index >= order->blocks);
	} else {
		index = order->cursor++;
		if (order->cursor == order->blocks)
			order->cursor = 0;
	}
	if (++order->pass_issued == order->pass_ios) {
		order->pass_issued = 0;
		order->cursor = order->pass_start;
		if (!(order->flags & IOTOLL_ORDER_REPLAYS)) {
			order->key = mix(order->key);
			key_shuffle(loop);
		}
	}
	return order->first_offset + index * order->stride_bytes;
}

static void stamp(struct loop *loop, const struct iotoll_request *request)
{
	struct iotoll_handle *h = loop->h;
	size_t start = (size_t)request->slot * h->slot_bytes + STAMP_AT;
	u32 done;

	for (done = 0; done < request->length; done += STAMP_EVERY) {
		struct page *page = h->pages[(start + done) / PAGE_SIZE];
		__le64 *words = page_address(page) + offset_in_page(start + done);

		words[0] = cpu_to_le64(request->offset + done);
		words[1] = cpu_to_le64(mix(loop->run->dice++));
	}
}

static unsigned int bucket_of(u64 ns)
{
	int shift;

	ns = min(ns, BIT_ULL(IOTOLL_LATENCY_BITS) - 1);
	shift = max(fls64(ns) - IOTOLL_BUCKET_BITS - 1, 0);
	return (shift << IOTOLL_BUCKET_BITS) + (ns >> shift);
}

static void count(struct loop *loop, const struct iotoll_completion *completion,
		  u64 latency_ns)
{
	const struct iotoll_request *request = &completion->request;
	struct iotoll_stream *stream = &loop->h->tally->streams[request->op];
	struct iotoll_completion *failure = &loop->run->failure;

	if (completion->error) {
		if (!failure->error || request->offset < failure->request.offset)
			*failure = *completion;
		loop->stopping = true;
		return;
	}
	stream->totals.ios++;
	stream->totals.bytes += request->length;
	stream->sum_ns += latency_ns;
	stream->max_ns = max(stream->max_ns, latency_ns);
	stream->buckets[bucket_of(latency_ns)]++;
}

static void close_interval(struct iotoll_tally *tally)
{
	bool is_full = tally->marks + 1 == IOTOLL_MARKS;
	unsigned int op, i;

	for (op = 0; op < IOTOLL_OPS; op++) {
		struct iotoll_stream *stream = &tally->streams[op];

		stream->marks[tally->marks] = stream->totals;
		for (i = 0; is_full && i < IOTOLL_MARKS / 2; i++)
			stream->marks[i] = stream->marks[2 * i + 1];
	}
	tally->marks = (tally->marks + 1) >> is_full;
	tally->interval_ns <<= is_full;
}

static void checkpoint(struct loop *loop)
{
	struct iotoll_tally *tally = loop->h->tally;
	u64 bytes = tally->streams[IOTOLL_OP_READ].totals.bytes +
		    tally->streams[IOTOLL_OP_WRITE].totals.bytes;
	u8 stop = 0;

	while (loop->now_ns >= (tally->marks + 1) * tally->interval_ns)
		close_interval(tally);
	loop->checkpoint_ns = min((tally->marks + 1) * tally->interval_ns,
				  loop->now_ns + CHECKPOINT_NS);
	if (get_user(stop, (u8 __user *)u64_to_user_ptr(loop->run->stop)) ||
	    put_user(bytes, (u64 __user *)u64_to_user_ptr(loop->run->progress)))
		loop->error = -EFAULT;
	if (stop || loop->error)
		loop->stopping = true;
}

static u64 read_clock(struct loop *loop)
{
	loop->now_ns = ktime_get_ns() - loop->origin_ns;
	if (loop->now_ns >= loop->checkpoint_ns)
		checkpoint(loop);
	return loop->now_ns;
}

static bool may_issue(struct loop *loop)
{
	struct iotoll_run *run = loop->run;

	if (run->issued >= run->ios || signal_pending(current) ||
	    (run->issued && loop->now_ns >= run->deadline_ns))
		loop->stopping = true;
	return !loop->stopping && run->unflushed < run->flush_after;
}

static void issue_one(struct loop *loop)
{
	struct iotoll_run *run = loop->run;
	struct iotoll_request request = {
		.offset = next_offset(loop),
		.length = run->length,
		.slot = loop->h->idle[--loop->nr_idle],
	};

	if ((u32)mix(run->dice++) < run->read_share) {
		request.op = IOTOLL_OP_READ;
		request.slot += loop->read_slots;
	} else {
		request.op = IOTOLL_OP_WRITE;
		if (run->flags & IOTOLL_RUN_DURABLE)
			request.flags = IOTOLL_REQUEST_DURABLE;
		if (run->flags & IOTOLL_RUN_STAMP)
			stamp(loop, &request);
		run->unflushed++;
	}
	run->issued++;
	loop->h->slots[request.slot].issued_ns = read_clock(loop);
	iotoll_submit(loop->h, &request);
}

static void issue(struct loop *loop)
{
	bool plugs = iotoll_plugs(loop->h, loop->nr_idle);
	struct blk_plug plug;

	if (plugs)
		blk_start_plug(&plug);
	while (loop->nr_idle && may_issue(loop))
		issue_one(loop);
	if (plugs)
		blk_finish_plug(&plug);
}

static void reap(struct loop *loop)
{
	struct iotoll_handle *h = loop->h;
	struct iotoll_slot *slot;
	LIST_HEAD(done);
	u64 seen_ns;

	iotoll_collect(h, &done);
	seen_ns = read_clock(loop);
	h->tally->longest_gap_ns = max(h->tally->longest_gap_ns,
				       seen_ns - loop->progress_ns);
	loop->progress_ns = seen_ns;
	list_for_each_entry(slot, &done, link) {
		u16 number = slot->completion.request.slot;

		count(loop, &slot->completion, seen_ns - slot->issued_ns);
		h->idle[loop->nr_idle++] = number % loop->run->depth;
	}
}

static void flush(struct loop *loop)
{
	struct iotoll_completion completion = { .request.op = IOTOLL_OP_FLUSH };
	u64 issued_ns = read_clock(loop);

	completion.error = blkdev_issue_flush(loop->h->bdev);
	loop->progress_ns = read_clock(loop);
	count(loop, &completion, loop->now_ns - issued_ns);
	loop->run->unflushed = 0;
}

static int check_order(const struct iotoll_order *order, u32 length)
{
	if (order->flags & ~(IOTOLL_ORDER_SHUFFLED | IOTOLL_ORDER_REPLAYS) ||
	    order->stride_bytes < length ||
	    order->pass_issued >= order->pass_ios ||
	    order->pass_ios > order->blocks ||
	    order->pass_start >= order->blocks)
		return -EINVAL;
	if (order->flags & IOTOLL_ORDER_SHUFFLED)
		return order->pass_start ? -EINVAL : 0;
	return order->cursor < order->blocks ? 0 : -EINVAL;
}

/* Refuses the whole run if it would meet a request that is refused. */
static int check_run(struct loop *loop)
{
	const struct iotoll_run *run = loop->run;
	const struct iotoll_order *order = &run->order;
	bool writes = run->read_share < IOTOLL_ALL_READS;
	struct iotoll_request request = {
		.offset = order->first_offset,
		.length = run->length,
		.op = writes ? IOTOLL_OP_WRITE : IOTOLL_OP_READ,
	};
	u64 span;
	int error;

	if (loop->h->nr_busy)
		return -EBUSY;
	if (run->flags & ~(IOTOLL_RUN_DURABLE | IOTOLL_RUN_STAMP) ||
	    run->read_share > IOTOLL_ALL_READS || !run->flush_after ||
	    run->elapsed_ns >> 60 || !run->depth ||
	    run->depth + loop->read_slots > loop->h->setup.slots ||
	    !IS_ALIGNED(order->stride_bytes,
			bdev_logical_block_size(loop->h->bdev)))
		return -EINVAL;
	error = check_order(order, run->length) ?:
		iotoll_check_request(loop->h, &request);
	if (error)
		return error;
	if (check_mul_overflow(order->blocks - 1, order->stride_bytes, &span) ||
	    check_add_overflow(order->first_offset, span, &request.offset))
		return -ERANGE;
	return iotoll_check_request(loop->h, &request);
}

int iotoll_run(struct iotoll_handle *h, struct iotoll_run *run)
{
	bool mixes = run->read_share && run->read_share < IOTOLL_ALL_READS;
	struct loop loop = {
		.h = h,
		.run = run,
		.shuffle_bits = fls64(run->order.blocks - 1),
		.read_slots = mixes ? run->depth : 0,
		.origin_ns = ktime_get_ns() - run->elapsed_ns,
	};
	int error = check_run(&loop);

	if (error)
		return error;
	for (; loop.nr_idle < run->depth; loop.nr_idle++)
		h->idle[loop.nr_idle] = run->depth - 1 - loop.nr_idle;
	run->failure = (struct iotoll_completion){};
	key_shuffle(&loop);
	loop.progress_ns = read_clock(&loop);

	for (;;) {
		issue(&loop);
		if (h->nr_busy) {
			/* What is in flight is then waited for at close. */
			if (iotoll_wait(h, TASK_KILLABLE))
				return -EINTR;
			reap(&loop);
		} else if (loop.stopping) {
			break;
		} else {
			flush(&loop);
		}
		/* A device that takes no time never makes this thread sleep. */
		cond_resched();
	}
	checkpoint(&loop);
	return loop.error;
}
