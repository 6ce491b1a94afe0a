// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * /dev/iotoll: the life of a handle, and its calls. An open handle or a mapping
 * of one keeps the module loaded.
 */
#include <linux/file.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "handle.h"

static void destroy(struct iotoll_handle *h)
{
	/* No request can be cancelled, and each uses the buffers to its end. */
	while (h->nr_busy) {
		LIST_HEAD(done);

		iotoll_wait(h, TASK_IDLE);
		iotoll_collect(h, &done);
	}
	iotoll_free_buffers(h);
	if (h->claim) {
		/* The writes went past the page cache. */
		invalidate_bdev(h->bdev);
		fput(h->claim);
	}
	if (h->file)
		fput(h->file);
	kfree(h);
}

static int take_device(struct iotoll_handle *h)
{
	h->file = fget(h->setup.fd);
	if (!h->file || !(h->file->f_mode & FMODE_READ))
		return -EBADF;
	if (!S_ISBLK(file_inode(h->file)->i_mode))
		return -ENOTBLK;
	h->bdev = I_BDEV(h->file->f_mapping->host);
	if (!IS_ALIGNED(h->setup.max_request_bytes,
			bdev_logical_block_size(h->bdev)))
		return -EINVAL;
	return 0;
}

/*
 * The entries below the block layer would write to anything, mounted or not.
 * Keeping the claim keeps others off the device until the last write is done.
 */
static int take_claim(struct iotoll_handle *h)
{
	const struct iotoll_attach *setup = &h->setup;

	if (setup->claim_fd == -1)
		return setup->write_start || setup->write_end ? -EACCES : 0;
	h->claim = fget(setup->claim_fd);
	if (!h->claim)
		return -EBADF;
	if (!(h->file->f_mode & FMODE_WRITE) ||
	    READ_ONCE(h->bdev->bd_holder) != h->claim)
		return -EACCES;
	if (setup->write_start >= setup->write_end ||
	    setup->write_end > bdev_nr_bytes(h->bdev))
		return -ERANGE;
	if (bdev_read_only(h->bdev))
		return -EROFS;
	return bdev_is_zoned(h->bdev) ? -EOPNOTSUPP : 0;
}

static long attach(struct file *file, const void __user *argument)
{
	struct iotoll_attach setup;
	struct iotoll_handle *h;
	int error;

	if (copy_from_user(&setup, argument, sizeof(setup)))
		return -EFAULT;
	if (setup.version != IOTOLL_VERSION)
		return -EPROTO;
	if (!setup.slots || setup.slots > IOTOLL_MAX_SLOTS ||
	    !setup.max_request_bytes ||
	    setup.max_request_bytes > IOTOLL_MAX_REQUEST_BYTES)
		return -EINVAL;

	h = kzalloc(sizeof(*h), GFP_KERNEL_ACCOUNT);
	if (!h)
		return -ENOMEM;
	h->setup = setup;
	mutex_init(&h->call_lock);
	spin_lock_init(&h->done_lock);
	INIT_LIST_HEAD(&h->done);
	init_waitqueue_head(&h->wait);

	error = take_device(h) ?: take_claim(h) ?: iotoll_check_entry(h) ?:
		iotoll_alloc_buffers(h);
	if (!error && cmpxchg(&file->private_data, NULL, h))
		error = -EALREADY;
	if (error)
		destroy(h);
	return error;
}

static int submit_each(struct iotoll_handle *h,
		       const struct iotoll_request __user *requests, u32 count)
{
	struct iotoll_request request;

	for (; count--; requests++) {
		if (fatal_signal_pending(current))
			return -EINTR;
		if (copy_from_user(&request, requests, sizeof(request)))
			return -EFAULT;
		if (request.slot >= h->setup.slots)
			return -EINVAL;
		if (h->slots[request.slot].busy)
			return -EBUSY;
		iotoll_submit(h, &request);
	}
	return 0;
}

static long deliver(struct iotoll_handle *h,
		    struct iotoll_completion __user *completions)
{
	struct iotoll_slot *slot;
	LIST_HEAD(done);
	long count = 0;

	iotoll_collect(h, &done);
	list_for_each_entry(slot, &done, link) {
		if (copy_to_user(&completions[count++], &slot->completion,
				 sizeof(*completions)))
			return -EFAULT;
	}
	return count;
}

static long exchange(struct iotoll_handle *h, const void __user *argument)
{
	struct iotoll_exchange call;
	struct blk_plug plug;
	bool plugs;
	int error;

	if (copy_from_user(&call, argument, sizeof(call)))
		return -EFAULT;
	if (call.reserved || call.count > h->setup.slots || call.timeout_ns < -1)
		return -EINVAL;

	plugs = iotoll_plugs(h, call.count);
	if (plugs)
		blk_start_plug(&plug);
	error = submit_each(h, u64_to_user_ptr(call.requests), call.count);
	if (plugs)
		blk_finish_plug(&plug);
	if (error)
		return error;

	/* A signal or the timeout only means that there may be none to deliver. */
	if (h->nr_busy && call.timeout_ns == -1)
		iotoll_wait(h, TASK_INTERRUPTIBLE);
	else if (h->nr_busy && call.timeout_ns)
		wait_event_interruptible_hrtimeout(h->wait,
						   !list_empty_careful(&h->done),
						   ns_to_ktime(call.timeout_ns));
	return deliver(h, u64_to_user_ptr(call.completions));
}

static long run(struct iotoll_handle *h, void __user *argument)
{
	struct iotoll_run call;
	int error;

	if (copy_from_user(&call, argument, sizeof(call)))
		return -EFAULT;
	error = iotoll_run(h, &call);
	if (!error && copy_to_user(argument, &call, sizeof(call)))
		return -EFAULT;
	return error;
}

static long call_attached(struct iotoll_handle *h, unsigned int command,
			  void __user *argument)
{
	switch (command) {
	case IOTOLL_EXCHANGE:
		return exchange(h, argument);
	case IOTOLL_RUN:
		return run(h, argument);
	case IOTOLL_GET_TALLY:
		if (copy_to_user(argument, h->tally, sizeof(*h->tally)))
			return -EFAULT;
		return 0;
	default:
		return -ENOTTY;
	}
}

static struct iotoll_handle *handle_of(struct file *file)
{
	/* Pairs with the cmpxchg() in attach(). */
	return smp_load_acquire(&file->private_data);
}

static long iotoll_ioctl(struct file *file, unsigned int command,
			 unsigned long argument)
{
	struct iotoll_handle *h = handle_of(file);
	long result;

	/* A handle can be inherited or passed on, but its privilege cannot. */
	if (!capable(CAP_SYS_RAWIO))
		return -EPERM;
	if (command == IOTOLL_GET_VERSION)
		return IOTOLL_VERSION;
	if (command == IOTOLL_ATTACH)
		return attach(file, (void __user *)argument);
	if (!h)
		return -ENXIO;

	if (!mutex_trylock(&h->call_lock))
		return -EBUSY;
	result = call_attached(h, command, (void __user *)argument);
	mutex_unlock(&h->call_lock);
	return result;
}

static int iotoll_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct iotoll_handle *h = handle_of(file);

	if (!capable(CAP_SYS_RAWIO))
		return -EPERM;
	if (!h)
		return -ENXIO;
	if (!(vma->vm_flags & VM_SHARED))
		return -EINVAL;
	return vm_map_pages(vma, h->pages, h->nr_pages);
}

static int iotoll_open(struct inode *inode, struct file *file)
{
	file->private_data = NULL;
	return capable(CAP_SYS_RAWIO) ? nonseekable_open(inode, file) : -EPERM;
}

static int iotoll_release(struct inode *inode, struct file *file)
{
	if (file->private_data)
		destroy(file->private_data);
	return 0;
}

static const struct file_operations iotoll_fops = {
	.owner		= THIS_MODULE,
	.open		= iotoll_open,
	.release	= iotoll_release,
	.mmap		= iotoll_mmap,
	.unlocked_ioctl	= iotoll_ioctl,
	.compat_ioctl	= compat_ptr_ioctl,
};

static struct miscdevice iotoll_device = {
	.minor	= MISC_DYNAMIC_MINOR,
	.name	= "iotoll",
	.fops	= &iotoll_fops,
	.mode	= 0600,
};
module_misc_device(iotoll_device);

MODULE_DESCRIPTION("In-kernel I/O engines for the iotoll storage benchmark");
MODULE_LICENSE("Dual MIT/GPL");
MODULE_VERSION(__stringify(IOTOLL_VERSION));
