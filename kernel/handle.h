/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef IOTOLL_HANDLE_H
#define IOTOLL_HANDLE_H

#include <linux/blkdev.h>
#include <linux/mutex.h>
#include <linux/wait.h>

#include "iotoll.h"

/* One request in flight, and the buffer that it always uses. */
struct iotoll_slot {
	struct iotoll_handle *handle;
	struct list_head link;
	struct bio_vec *vecs;
	unsigned int nr_vecs;
	bool busy;
	bool wants_retry;
	u8 retries;
	u64 issued_ns;
	struct iotoll_completion completion;
	struct bio bio;
};

struct iotoll_handle {
	struct iotoll_attach setup;
	struct file *file;
	struct file *claim;
	struct block_device *bdev;

	struct page **pages;
	unsigned long nr_pages;
	unsigned int slot_bytes;
	struct bio_vec *vecs;
	struct iotoll_slot *slots;

	/* Admits one call at a time, and covers the three fields below. */
	struct mutex call_lock;
	unsigned int nr_busy;
	u16 *idle;
	struct iotoll_tally *tally;

	/* Covers what completions touch: the three fields below. */
	spinlock_t done_lock;
	unsigned int nr_at_device;
	struct list_head done;
	wait_queue_head_t wait;
};

/* buffer.c */
int iotoll_alloc_buffers(struct iotoll_handle *h);
void iotoll_free_buffers(struct iotoll_handle *h);

/* entry.c */
int iotoll_check_entry(struct iotoll_handle *h);
int iotoll_check_request(struct iotoll_handle *h,
			 const struct iotoll_request *request);
void iotoll_submit(struct iotoll_handle *h,
		   const struct iotoll_request *request);
int iotoll_wait(struct iotoll_handle *h, unsigned int state);
void iotoll_collect(struct iotoll_handle *h, struct list_head *done);

/* loop.c */
int iotoll_run(struct iotoll_handle *h, struct iotoll_run *run);

/*
 * Only bios gain from a plug. Linux 6.1 would hand plugged SCSI commands to the
 * I/O scheduler.
 */
static inline bool iotoll_plugs(struct iotoll_handle *h, unsigned int requests)
{
	return h->setup.entry == IOTOLL_ENTRY_BIO && requests > 1;
}

#endif
