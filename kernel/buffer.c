// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The buffers of a handle. They are allocated and described to the block layer
 * once, so that a request neither copies nor pins anything.
 */
#include <linux/io.h>
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "handle.h"

/* Failing is better than waking the OOM killer. */
#define IOTOLL_GFP	(GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN | \
			 __GFP_RETRY_MAYFAIL)

static atomic_long_t pages_in_use;

/* Takes the largest pieces to be had, as each is one segment for the device. */
static int fill_pages(struct iotoll_handle *h)
{
	unsigned int order = get_order(SZ_2M);
	unsigned long filled = 0, i;

	while (filled < h->nr_pages) {
		gfp_t gfp = IOTOLL_GFP;
		struct page *piece;

		if (fatal_signal_pending(current))
			return -EINTR;
		order = min_t(unsigned int, order, ilog2(h->nr_pages - filled));
		if (order > PAGE_ALLOC_COSTLY_ORDER)
			gfp = (gfp & ~__GFP_RETRY_MAYFAIL) | __GFP_NORETRY;
		piece = alloc_pages(gfp, order);
		if (!piece) {
			if (!order--)
				return -ENOMEM;
			continue;
		}
		split_page(piece, order);
		for (i = 0; i < 1UL << order; i++)
			h->pages[filled++] = piece + i;
		cond_resched();
	}
	return 0;
}

/* Nothing splits a SCSI command's vectors, so each must be a legal segment. */
static bool can_extend(struct request_queue *q, const struct bio_vec *vec,
		       struct page *page, unsigned int bytes)
{
	phys_addr_t start = page_to_phys(vec->bv_page) + vec->bv_offset;
	phys_addr_t next = start + vec->bv_len;
	unsigned long boundary = queue_segment_boundary(q);

	return next == page_to_phys(page) &&
	       page == vec->bv_page + (vec->bv_offset + vec->bv_len) / PAGE_SIZE &&
	       vec->bv_len + bytes <= queue_max_segment_size(q) &&
	       (start | boundary) == ((next + bytes - 1) | boundary);
}

static void describe_slot(struct iotoll_handle *h, struct iotoll_slot *slot,
			  size_t at)
{
	size_t end = at + h->setup.max_request_bytes;
	struct request_queue *q = bdev_get_queue(h->bdev);
	struct bio_vec *vec = NULL;

	while (at < end) {
		struct page *page = h->pages[at / PAGE_SIZE];
		unsigned int bytes = min_t(size_t, end - at,
					   PAGE_SIZE - offset_in_page(at));

		if (!vec || !can_extend(q, vec, page, bytes)) {
			vec = &slot->vecs[slot->nr_vecs++];
			vec->bv_page = page;
			vec->bv_offset = offset_in_page(at);
		}
		vec->bv_len += bytes;
		at += bytes;
	}
}

/* After a failure too, the caller must free the buffers. */
int iotoll_alloc_buffers(struct iotoll_handle *h)
{
	unsigned int slots = h->setup.slots, vecs_each, i;
	u64 bytes;
	int error;

	h->slot_bytes = ALIGN(h->setup.max_request_bytes, IOTOLL_SLOT_ALIGN);
	bytes = (u64)h->slot_bytes * slots;
	if (bytes > IOTOLL_MAX_BUFFER_BYTES)
		return -ENOBUFS;
	h->nr_pages = PFN_UP(bytes);
	if (atomic_long_add_return(h->nr_pages, &pages_in_use) >
	    IOTOLL_MAX_BUFFER_BYTES / PAGE_SIZE)
		return -ENOBUFS;

	vecs_each = PFN_UP(h->slot_bytes) + 1;
	h->pages = kvcalloc(h->nr_pages, sizeof(*h->pages), IOTOLL_GFP);
	h->vecs = kvcalloc(slots * vecs_each, sizeof(*h->vecs), IOTOLL_GFP);
	h->slots = kvcalloc(slots, sizeof(*h->slots), IOTOLL_GFP);
	h->idle = kvcalloc(slots, sizeof(*h->idle), IOTOLL_GFP);
	h->tally = kvzalloc(sizeof(*h->tally), IOTOLL_GFP);
	if (!h->pages || !h->vecs || !h->slots || !h->idle || !h->tally)
		return -ENOMEM;
	h->tally->interval_ns = IOTOLL_FIRST_INTERVAL_NS;
	error = fill_pages(h);
	if (error)
		return error;

	for (i = 0; i < slots; i++) {
		struct iotoll_slot *slot = &h->slots[i];

		slot->handle = h;
		slot->vecs = &h->vecs[i * vecs_each];
		describe_slot(h, slot, (size_t)i * h->slot_bytes);
		if (h->setup.entry != IOTOLL_ENTRY_BIO &&
		    slot->nr_vecs > bdev_max_segments(h->bdev))
			return -E2BIG;
	}
	return 0;
}

void iotoll_free_buffers(struct iotoll_handle *h)
{
	unsigned long i;

	for (i = 0; h->pages && i < h->nr_pages && h->pages[i]; i++)
		put_page(h->pages[i]);
	atomic_long_sub(h->nr_pages, &pages_in_use);
	kvfree(h->pages);
	kvfree(h->vecs);
	kvfree(h->slots);
	kvfree(h->idle);
	kvfree(h->tally);
}
