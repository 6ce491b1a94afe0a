// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The three ways to a device, and the way back. Every request of either loop
 * passes iotoll_check_request() in iotoll_submit().
 */
#include <linux/blk-integrity.h>
#include <linux/blk-mq.h>
#include <linux/delay.h>
#include <linux/sched/signal.h>
#include <linux/version.h>
#include <scsi/scsi_cmnd.h>
#include <scsi/scsi_device.h>
#include <scsi/scsi_eh.h>

#include "handle.h"

#define SCSI_TIMEOUT		(120 * HZ)
/* A reset or a changed setting is reported once, in place of a command. */
#define MAX_UNIT_ATTENTIONS	10
#define CDB_FUA			0x08

#if LINUX_VERSION_CODE >= KERNEL_VERSION(7, 0, 0)
#define AND_BATCH	, const struct io_comp_batch *batch
#else
#define AND_BATCH
#endif

/* Some drivers empty a disk before they mark it dead. */
static bool is_gone(struct block_device *bdev)
{
	return test_bit(GD_DEAD, &bdev->bd_disk->state) ||
	       !get_capacity(bdev->bd_disk);
}

static bool is_scsi(struct gendisk *disk)
{
	struct device *parent;
	bool found;

	/* The parent lasts only as long as the disk is live. */
	mutex_lock(&disk->open_mutex);
	parent = disk_live(disk) ? disk_to_dev(disk)->parent : NULL;
	found = parent && scsi_is_sdev_device(parent) &&
		to_scsi_device(parent)->request_queue == disk->queue;
	mutex_unlock(&disk->open_mutex);
	return found;
}

int iotoll_check_entry(struct iotoll_handle *h)
{
	struct request_queue *q = bdev_get_queue(h->bdev);
	unsigned int sectors = h->setup.max_request_bytes >> SECTOR_SHIFT;

	if (is_gone(h->bdev))
		return -ENODEV;
	switch (h->setup.entry) {
	case IOTOLL_ENTRY_BIO:
		return 0;
	case IOTOLL_ENTRY_SCSI:
		if (!IS_ENABLED(CONFIG_SCSI) || !is_scsi(h->bdev->bd_disk))
			return -EOPNOTSUPP;
		return sectors > queue_max_hw_sectors(q) ? -EMSGSIZE : 0;
	case IOTOLL_ENTRY_QUEUE:
		/* The block layer that is skipped would supply the metadata. */
		if (!IS_ENABLED(CONFIG_BLK_MQ_STACKING) || !queue_is_mq(q) ||
		    bdev_get_integrity(h->bdev))
			return -EOPNOTSUPP;
		return sectors > queue_max_sectors(q) ? -EMSGSIZE : 0;
	default:
		return -EINVAL;
	}
}

/* Goes by the device as it is now, for it may have shrunk or gone. */
int iotoll_check_request(struct iotoll_handle *h,
			 const struct iotoll_request *request)
{
	u64 end;

	if (is_gone(h->bdev))
		return -ENODEV;
	if (request->op > IOTOLL_OP_WRITE ||
	    request->flags & ~IOTOLL_REQUEST_DURABLE ||
	    (request->flags && request->op != IOTOLL_OP_WRITE) ||
	    !request->length || request->length > h->setup.max_request_bytes ||
	    !IS_ALIGNED(request->offset | request->length,
			bdev_logical_block_size(h->bdev)))
		return -EINVAL;
	if (check_add_overflow(request->offset, (u64)request->length, &end) ||
	    end > bdev_nr_bytes(h->bdev))
		return -ERANGE;
	if (request->op == IOTOLL_OP_READ)
		return 0;
	if (request->offset < h->setup.write_start || end > h->setup.write_end)
		return -EACCES;
	if (bdev_read_only(h->bdev))
		return -EROFS;
	/* Only the block layer can make up for a drive without FUA. */
	if (request->flags && h->setup.entry != IOTOLL_ENTRY_BIO &&
	    bdev_write_cache(h->bdev) && !bdev_fua(h->bdev))
		return -EOPNOTSUPP;
	return 0;
}

/* Runs in any context. Once the lock is dropped, the handle may be freed. */
static void finish(struct iotoll_slot *slot, int error)
{
	struct iotoll_handle *h = slot->handle;
	unsigned long flags;

	slot->completion.error = error;
	spin_lock_irqsave(&h->done_lock, flags);
	list_add_tail(&slot->link, &h->done);
	WRITE_ONCE(h->nr_at_device, h->nr_at_device - 1);
	wake_up(&h->wait);
	spin_unlock_irqrestore(&h->done_lock, flags);
}

static void bio_done(struct bio *bio)
{
	finish(container_of(bio, struct iotoll_slot, bio),
	       blk_status_to_errno(bio->bi_status));
}

static enum rq_end_io_ret request_done(struct request *rq,
				       blk_status_t status AND_BATCH)
{
	finish(rq->end_io_data, blk_status_to_errno(status));
	return RQ_END_IO_FREE;
}

static enum rq_end_io_ret command_done(struct request *rq,
				       blk_status_t status AND_BATCH)
{
	struct scsi_cmnd *cmd = blk_mq_rq_to_pdu(rq);
	struct iotoll_slot *slot = rq->end_io_data;
	struct iotoll_completion *completion = &slot->completion;
	struct scsi_sense_hdr sense = {};

	if (cmd->result)
		scsi_normalize_sense(cmd->sense_buffer, cmd->sense_len, &sense);
	if (!status && !cmd->resid_len &&
	    (!cmd->result || sense.sense_key == RECOVERED_ERROR)) {
		finish(slot, 0);
		return RQ_END_IO_FREE;
	}

	slot->wants_retry = sense.sense_key == UNIT_ATTENTION;
	completion->scsi_result = cmd->result;
	memcpy(completion->sense, cmd->sense_buffer,
	       min_t(size_t, cmd->sense_len, sizeof(completion->sense)));
	finish(slot, blk_status_to_errno(status) ?: -EIO);
	return RQ_END_IO_FREE;
}

/* The bio borrows the slot's vectors, as a clone would. */
static struct bio *prepare_bio(struct iotoll_slot *slot, blk_opf_t opf,
			       sector_t sector)
{
	struct bio *bio = &slot->bio;

	bio_init(bio, slot->handle->bdev, NULL, 0, opf);
	bio_set_flag(bio, BIO_CLONED);
	bio->bi_io_vec = slot->vecs;
	bio->bi_vcnt = slot->nr_vecs;
	bio->bi_iter.bi_sector = sector;
	bio->bi_iter.bi_size = slot->completion.request.length;
	return bio;
}

/*
 * A SCSI queue outlives its disk, and then has no driver for a request.
 * Removal waits for allocated requests, so the check cannot come too early.
 */
static int load_request(struct request *rq, struct iotoll_slot *slot,
			sector_t sector, rq_end_io_fn *done)
{
	int error = -ENODEV;

	if (IS_ERR(rq))
		return PTR_ERR(rq);
	if (!is_gone(slot->handle->bdev))
		error = blk_rq_append_bio(rq, prepare_bio(slot, rq->cmd_flags,
							  sector));
	if (error) {
		blk_mq_free_request(rq);
		return error;
	}
	rq->end_io = done;
	rq->end_io_data = slot;
	return 0;
}

static void put_big_endian(u8 *field, unsigned int bytes, u64 number)
{
	for (; bytes--; number >>= BITS_PER_BYTE)
		field[bytes] = number;
}

static int enter_scsi(struct iotoll_slot *slot, blk_opf_t opf, sector_t sector)
{
	struct block_device *bdev = slot->handle->bdev;
	unsigned int shift = ilog2(bdev_logical_block_size(bdev));
	u32 count = slot->completion.request.length >> shift;
	u64 lba = sector >> (shift - SECTOR_SHIFT);
	bool writes = op_is_write(opf);
	struct scsi_cmnd *cmd;
	struct request *rq;
	int error;

	rq = scsi_alloc_request(bdev_get_queue(bdev),
				writes ? REQ_OP_DRV_OUT : REQ_OP_DRV_IN, 0);
	error = load_request(rq, slot, sector, command_done);
	if (error)
		return error;

	cmd = blk_mq_rq_to_pdu(rq);
	/* The short form where it reaches: some USB bridges know no other. */
	if (lba + count <= U32_MAX && count <= U16_MAX) {
		cmd->cmd_len = 10;
		cmd->cmnd[0] = writes ? WRITE_10 : READ_10;
		put_big_endian(&cmd->cmnd[2], 4, lba);
		put_big_endian(&cmd->cmnd[7], 2, count);
	} else {
		cmd->cmd_len = 16;
		cmd->cmnd[0] = writes ? WRITE_16 : READ_16;
		put_big_endian(&cmd->cmnd[2], 8, lba);
		put_big_endian(&cmd->cmnd[10], 4, count);
	}
	cmd->cmnd[1] = opf & REQ_FUA ? CDB_FUA : 0;
	cmd->allowed = 0;
	rq->timeout = SCSI_TIMEOUT;
	rq->rq_flags |= RQF_QUIET;
	blk_execute_rq_nowait(rq, false);
	return 0;
}

/* With the scheduler skipped, nothing else holds what the driver turns away. */
static int enter_queue(struct iotoll_slot *slot, blk_opf_t opf, sector_t sector)
{
	struct iotoll_handle *h = slot->handle;
	struct request_queue *q = bdev_get_queue(h->bdev);

	while (!wait_event_killable(h->wait, READ_ONCE(h->nr_at_device) <=
					     blk_queue_depth(q))) {
		struct request *rq = blk_mq_alloc_request(q, opf, 0);
		int error = load_request(rq, slot, sector, request_done);
		blk_status_t status;

		if (error)
			return error;
		rq->__sector = sector;
		status = blk_insert_cloned_request(rq);
		if (status == BLK_STS_OK)
			return 0;
		if (status != BLK_STS_RESOURCE &&
		    status != BLK_STS_DEV_RESOURCE) {
			blk_mq_free_request(rq);
			return blk_status_to_errno(status);
		}
		blk_mq_cleanup_rq(rq);
		blk_mq_free_request(rq);
		bio_uninit(&slot->bio);
		if (fatal_signal_pending(current))
			break;
		usleep_range(50, 100);
	}
	return -EINTR;
}

static int enter(struct iotoll_handle *h, struct iotoll_slot *slot)
{
	const struct iotoll_request *request = &slot->completion.request;
	sector_t sector = request->offset >> SECTOR_SHIFT;
	blk_opf_t opf = REQ_OP_READ;

	/* The flags of a direct write, which writeback throttling lets pass. */
	if (request->op == IOTOLL_OP_WRITE)
		opf = REQ_OP_WRITE | REQ_SYNC | REQ_IDLE;
	if (request->flags && bdev_write_cache(h->bdev))
		opf |= REQ_FUA;

	if (h->setup.entry == IOTOLL_ENTRY_BIO) {
		prepare_bio(slot, opf, sector)->bi_end_io = bio_done;
		submit_bio(&slot->bio);
		return 0;
	}
	/* Below the block entry there are no partitions. */
	sector += get_start_sect(h->bdev);
	if (IS_ENABLED(CONFIG_SCSI) && h->setup.entry == IOTOLL_ENTRY_SCSI)
		return enter_scsi(slot, opf, sector);
	if (IS_ENABLED(CONFIG_BLK_MQ_STACKING))
		return enter_queue(slot, opf, sector);
	return -EOPNOTSUPP;
}

static void start(struct iotoll_handle *h, struct iotoll_slot *slot)
{
	struct iotoll_completion *completion = &slot->completion;
	int error = iotoll_check_request(h, &completion->request);

	*completion = (struct iotoll_completion){ completion->request };
	slot->wants_retry = false;
	spin_lock_irq(&h->done_lock);
	h->nr_at_device++;
	spin_unlock_irq(&h->done_lock);
	error = error ?: enter(h, slot);
	if (error)
		finish(slot, error);
}

/* The slot must exist and be idle. Whatever else is wrong, it will complete. */
void iotoll_submit(struct iotoll_handle *h,
		   const struct iotoll_request *request)
{
	struct iotoll_slot *slot = &h->slots[request->slot];

	slot->completion.request = *request;
	slot->retries = 0;
	slot->busy = true;
	h->nr_busy++;
	start(h, slot);
}

/* Sleeps as direct I/O does, so that the idle governor treats both alike. */
int iotoll_wait(struct iotoll_handle *h, unsigned int state)
{
	DEFINE_WAIT(wait);
	int error = 0;

	while (!error && list_empty_careful(&h->done)) {
		prepare_to_wait(&h->wait, &wait, state);
		if (signal_pending_state(state, current))
			error = -EINTR;
		else if (list_empty_careful(&h->done))
			io_schedule();
		finish_wait(&h->wait, &wait);
	}
	return error;
}

/* Moves the slots that have completed to an empty list. They are idle again. */
void iotoll_collect(struct iotoll_handle *h, struct list_head *done)
{
	struct iotoll_slot *slot, *next;

	spin_lock_irq(&h->done_lock);
	list_splice_init(&h->done, done);
	spin_unlock_irq(&h->done_lock);

	list_for_each_entry_safe(slot, next, done, link) {
		bio_uninit(&slot->bio);
		if (slot->wants_retry && slot->retries++ < MAX_UNIT_ATTENTIONS) {
			list_del(&slot->link);
			start(h, slot);
		} else {
			slot->busy = false;
			h->nr_busy--;
		}
	}
}
