/* SPDX-License-Identifier: (GPL-2.0-only WITH Linux-syscall-note) OR MIT */
/*
 * The interface of /dev/iotoll. Every call needs CAP_SYS_RAWIO. Offsets count
 * bytes from the start of the attached device or partition. Reserved fields
 * and unknown flags must be zero.
 */
#ifndef _UAPI_IOTOLL_H
#define _UAPI_IOTOLL_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* Rises with every change to this file that an older program would notice. */
#define IOTOLL_VERSION			1

#define IOTOLL_MAX_SLOTS		8192
#define IOTOLL_MAX_REQUEST_BYTES	(64 << 20)
/* For the buffers of all handles together. */
#define IOTOLL_MAX_BUFFER_BYTES		(1 << 30)
#define IOTOLL_SLOT_ALIGN		4096

enum iotoll_entry {
	IOTOLL_ENTRY_BIO,
	IOTOLL_ENTRY_SCSI,
	IOTOLL_ENTRY_QUEUE,
};

enum iotoll_op {
	IOTOLL_OP_READ,
	IOTOLL_OP_WRITE,
	IOTOLL_OP_FLUSH,	/* only ever issued by a run */
	IOTOLL_OPS,
};

/*
 * Binds the handle to a device, once, and allocates a buffer for each slot.
 * They lie end to end, each max_request_bytes rounded up to IOTOLL_SLOT_ALIGN,
 * and a shared mmap() of the handle shows them.
 *
 * To write, fd must be open for writing, and claim_fd must be the descriptor
 * that holds the same device with O_EXCL. Otherwise claim_fd is -1 and the
 * range is zero.
 */
struct iotoll_attach {
	__u32 version;
	__u32 entry;
	__s32 fd;
	__s32 claim_fd;
	__u64 write_start;
	__u64 write_end;
	__u32 slots;
	__u32 max_request_bytes;
};

/* The write is on the medium before it completes. */
#define IOTOLL_REQUEST_DURABLE		(1 << 0)

struct iotoll_request {
	__u64 offset;
	__u32 length;
	__u16 slot;
	__u8 op;
	__u8 flags;
};

struct iotoll_completion {
	struct iotoll_request request;
	__s32 error;		/* zero, or an error number negated */
	__u32 scsi_result;	/* this and the sense: after a SCSI error */
	__u8 sense[32];
};

/*
 * Submits count requests, waits for a completion if any is due, and returns
 * how many it stored. A slot that is busy or does not exist fails the call, and
 * leaves the requests before it in flight. Any other fault in a request is the
 * error of its completion.
 */
struct iotoll_exchange {
	__u64 requests;		/* address */
	__u64 completions;	/* address of room for one in each slot */
	__s64 timeout_ns;	/* -1 waits for ever */
	__u32 count;
	__u32 reserved;
};

/* Visit the blocks in a permutation that follows from the key. */
#define IOTOLL_ORDER_SHUFFLED		(1 << 0)
/* Keep the key from one pass to the next. */
#define IOTOLL_ORDER_REPLAYS		(1 << 1)

/* The kernel updates the last three numbers. */
struct iotoll_order {
	__u64 first_offset;
	__u64 stride_bytes;
	__u64 blocks;
	__u64 pass_ios;
	__u64 pass_start;	/* the cursor at the start of each pass */
	__u64 flags;
	__u64 key;
	__u64 cursor;
	__u64 pass_issued;
};

#define IOTOLL_RUN_DURABLE		(1 << 0)
/*
 * Before each write, put two little-endian 64-bit numbers at byte 64 of each
 * 4 KiB: its offset, and one that never repeats. This defeats deduplication.
 */
#define IOTOLL_RUN_STAMP		(1 << 1)

#define IOTOLL_ALL_READS		(1ULL << 32)

/*
 * Keeps depth requests in flight until ios have been issued, the deadline
 * passes, the stop byte is set, a signal arrives or a request fails. It returns
 * with none in flight, and carries on if called again with the same structure.
 *
 * A run that both reads and writes needs twice depth in slots: it reads into
 * the upper half, so that the data to write stays as it is.
 */
struct iotoll_run {
	struct iotoll_order order;
	__u64 ios;
	__u64 elapsed_ns;	/* of the trial, when the call is made */
	__u64 deadline_ns;	/* on the same scale */
	__u64 read_share;	/* out of IOTOLL_ALL_READS */
	__u64 flush_after;	/* this many writes */
	__u64 stop;		/* address of a byte, read each millisecond */
	__u64 progress;		/* address of a __u64 for the tally's bytes */
	__u32 length;
	__u16 depth;
	__u16 flags;
	/* The kernel updates the rest. */
	__u64 dice;
	__u64 issued;
	__u64 unflushed;
	struct iotoll_completion failure;	/* at the lowest offset */
};

/*
 * Below 256 ns each latency has a bucket of its own. Each power of two from
 * there up to 2^44 is cut into 128.
 */
#define IOTOLL_BUCKET_BITS		7
#define IOTOLL_LATENCY_BITS		44
#define IOTOLL_BUCKETS \
	((IOTOLL_LATENCY_BITS - IOTOLL_BUCKET_BITS + 1) << IOTOLL_BUCKET_BITS)
#define IOTOLL_MARKS			256
#define IOTOLL_FIRST_INTERVAL_NS	10000000

struct iotoll_totals {
	__u64 ios;
	__u64 bytes;
};

struct iotoll_stream {
	struct iotoll_totals totals;
	__u64 sum_ns;
	__u64 max_ns;
	/* The totals at the end of each interval of the trial. */
	struct iotoll_totals marks[IOTOLL_MARKS];
	__u64 buckets[IOTOLL_BUCKETS];
};

/* What all the runs of a handle did. */
struct iotoll_tally {
	__u64 interval_ns;	/* doubles whenever the marks are full */
	__u64 marks;
	__u64 longest_gap_ns;	/* in which nothing completed */
	struct iotoll_stream streams[IOTOLL_OPS];
};

#define IOTOLL_IOCTL_TYPE	0xb9
/* Returns IOTOLL_VERSION, in every version. */
#define IOTOLL_GET_VERSION	_IO(IOTOLL_IOCTL_TYPE, 0xe0)
#define IOTOLL_ATTACH		_IOW(IOTOLL_IOCTL_TYPE, 0xe1, struct iotoll_attach)
#define IOTOLL_EXCHANGE		_IOW(IOTOLL_IOCTL_TYPE, 0xe2, struct iotoll_exchange)
#define IOTOLL_RUN		_IOWR(IOTOLL_IOCTL_TYPE, 0xe3, struct iotoll_run)
/* Fills a struct iotoll_tally, whose size is too large for the number. */
#define IOTOLL_GET_TALLY	_IO(IOTOLL_IOCTL_TYPE, 0xe4)

#endif
