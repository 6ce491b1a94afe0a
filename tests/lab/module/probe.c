/*
 * Runs in the guest, and calls the module as iotoll never would.
 *
 *   probe transfers PARTITION           of a SCSI disk, and of 1 MiB
 *   probe refusals PARTITION RAM_DISK
 *   probe privilege DISK
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "iotoll.h"

enum { SLOTS = 4, BLOCK = 12288, SIZE = 1 << 20, START = 65536, END = SIZE - 65536 };

static int refusals;
static uint8_t stop;
static uint64_t progress;

#define MUST(condition) ((condition) ? (void)0 : err(1, "line %d: %s", __LINE__, #condition))
#define REFUSED(error, call) refused(error, (long)(call) == -1 ? errno : 0, __LINE__)
/* Makes a call with a sound structure, one part of which has been changed. */
#define REFUSED_WITH(error, handle, command, sound, change) \
	do { \
		__auto_type it = sound; \
		change; \
		REFUSED(error, ioctl(handle, command, &it)); \
	} while (0)

static void refused(int expected, int error, int line)
{
	if (error != expected)
		errx(1, "line %d: expected error %d, got %d", line, expected, error);
	refusals++;
}

static int opened(const char *path, int flags)
{
	int fd = open(path, flags);

	MUST(fd >= 0);
	return fd;
}

static struct iotoll_attach reading(int entry, int fd)
{
	return (struct iotoll_attach){ IOTOLL_VERSION, entry, fd, -1, 0, 0, SLOTS, BLOCK };
}

static struct iotoll_attach writing(int entry, int fd, int claim)
{
	return (struct iotoll_attach){ IOTOLL_VERSION, entry, fd, claim, START, END, SLOTS, BLOCK };
}

static int attached(struct iotoll_attach attach)
{
	int handle = opened("/dev/iotoll", O_RDWR);

	MUST(ioctl(handle, IOTOLL_ATTACH, &attach) == 0);
	return handle;
}

/* Fails as a system call does, with the error of the call or of the completion. */
static int perform(int handle, struct iotoll_request request)
{
	struct iotoll_completion done[SLOTS];
	struct iotoll_exchange exchange = { (uintptr_t)&request, (uintptr_t)done, -1, 1 };

	if (ioctl(handle, IOTOLL_EXCHANGE, &exchange) != 1)
		return -1;
	errno = -done[0].error;
	return errno ? -1 : 0;
}

/* Every other block from START on, each through a slot of its own. */
static struct iotoll_run one_pass(int op)
{
	return (struct iotoll_run){
		.order = { START, 2 * BLOCK, .blocks = SLOTS, .pass_ios = SLOTS },
		.ios = SLOTS, .deadline_ns = -1, .flush_after = -1,
		.read_share = op == IOTOLL_OP_READ ? IOTOLL_ALL_READS : 0,
		.stop = (uintptr_t)&stop, .progress = (uintptr_t)&progress,
		.length = BLOCK, .depth = SLOTS,
	};
}

static void transfer(int handle, int in_kernel, int op)
{
	struct iotoll_run run = one_pass(op);

	if (in_kernel) {
		MUST(ioctl(handle, IOTOLL_RUN, &run) == 0 && !run.failure.error);
		MUST(progress == (op == IOTOLL_OP_READ ? 1 : 2) * SLOTS * BLOCK);
	}
	for (int slot = 0; !in_kernel && slot < SLOTS; slot++)
		MUST(!perform(handle, (struct iotoll_request){ START + 2 * slot * BLOCK, BLOCK, slot, op }));
}

static void scramble(char *bytes, size_t length)
{
	for (size_t at = 0; at < length; at += sizeof(int))
		*(int *)(bytes + at) = rand();
}

static void check_transfers(const char *path)
{
	enum { SPAN = START + 2 * SLOTS * BLOCK };
	static char expected[SPAN] __attribute__((aligned(4096))), seen[SPAN] __attribute__((aligned(4096)));
	int fd = opened(path, O_RDWR | O_DIRECT), claim = opened(path, O_RDONLY | O_EXCL), way;

	for (way = 0; way < 6; way++) {
		int handle = attached(writing(way / 2, fd, claim)), in_kernel = way % 2;
		char *buffers = mmap(NULL, SLOTS * BLOCK, PROT_READ | PROT_WRITE, MAP_SHARED, handle, 0);

		MUST(buffers != MAP_FAILED);
		scramble(expected, SPAN);
		MUST(pwrite(fd, expected, SPAN, 0) == SPAN);
		transfer(handle, in_kernel, IOTOLL_OP_READ);
		for (int slot = 0; slot < SLOTS; slot++) {
			char *block = expected + START + 2 * slot * BLOCK;

			MUST(!memcmp(buffers + slot * BLOCK, block, BLOCK));
			scramble(block, BLOCK);
			memcpy(buffers + slot * BLOCK, block, BLOCK);
		}
		transfer(handle, in_kernel, IOTOLL_OP_WRITE);
		MUST(pread(fd, seen, SPAN, 0) == SPAN && !memcmp(seen, expected, SPAN));
	}
	printf("%d ways agree\n", way);
}

static void refuse_attachments(const char *path, const char *ram_disk, int fd, int claim)
{
	int handle = opened("/dev/iotoll", O_RDWR), ram = opened(ram_disk, O_RDWR | O_EXCL);
	int other = attached(reading(IOTOLL_ENTRY_BIO, fd));
	struct iotoll_attach sound = writing(IOTOLL_ENTRY_BIO, fd, claim);

#define BAD(error, change) REFUSED_WITH(error, handle, IOTOLL_ATTACH, sound, change)
	BAD(EPROTO, it.version++);
	BAD(EINVAL, it.entry = 3);
	BAD(EBADF, it.fd = 999);
	BAD(EBADF, it.fd = open(path, O_PATH));
	BAD(ENOTBLK, it.fd = handle);
	BAD(EBADF, it.claim_fd = -2);
	BAD(EACCES, it.claim_fd = -1);
	BAD(EACCES, it.claim_fd = fd);
	BAD(EACCES, it.claim_fd = ram);
	BAD(EACCES, it.fd = claim);
	BAD(ERANGE, it.write_end = SIZE + 512);
	BAD(ERANGE, it.write_start = END);
	BAD(EINVAL, it.slots = 0);
	BAD(EINVAL, it.slots = IOTOLL_MAX_SLOTS + 1);
	BAD(EINVAL, it.max_request_bytes = 0);
	BAD(EINVAL, it.max_request_bytes = 1000);
	BAD(EINVAL, it.max_request_bytes = -4096);
	BAD(ENOBUFS, (it.slots = IOTOLL_MAX_SLOTS, it.max_request_bytes = IOTOLL_MAX_REQUEST_BYTES));
	/* Exactly the limit, were it not for the other handle. */
	BAD(ENOBUFS, (it.slots = 1024, it.max_request_bytes = IOTOLL_MAX_BUFFER_BYTES / 1024));
	BAD(EMSGSIZE, (it.entry = IOTOLL_ENTRY_QUEUE, it.max_request_bytes = 32 << 20));
	BAD(EMSGSIZE, (it.entry = IOTOLL_ENTRY_SCSI, it.max_request_bytes = 64 << 20));
	BAD(EOPNOTSUPP, it = reading(IOTOLL_ENTRY_SCSI, ram));
	BAD(EOPNOTSUPP, it = reading(IOTOLL_ENTRY_QUEUE, ram));
#undef BAD
	REFUSED(EFAULT, ioctl(handle, IOTOLL_ATTACH, NULL));
	REFUSED(ENXIO, perform(handle, (struct iotoll_request){ 0, 512 }));
	REFUSED(ENXIO, mmap(NULL, BLOCK, PROT_READ, MAP_SHARED, handle, 0));

	REFUSED(EALREADY, ioctl(other, IOTOLL_ATTACH, &sound));
	REFUSED(ENOTTY, ioctl(other, _IO(IOTOLL_IOCTL_TYPE, 0xff), 0));
	REFUSED(EFAULT, ioctl(other, IOTOLL_GET_TALLY, NULL));
	REFUSED(EINVAL, mmap(NULL, BLOCK, PROT_READ, MAP_PRIVATE, other, 0));
	REFUSED(ENXIO, mmap(NULL, SLOTS * BLOCK + 1, PROT_READ, MAP_SHARED, other, 0));
	REFUSED(ENXIO, mmap(NULL, 4096, PROT_READ, MAP_SHARED, other, SLOTS * BLOCK));
	REFUSED(EACCES, perform(other, (struct iotoll_request){ START, 512, 0, IOTOLL_OP_WRITE }));
}

static void refuse_requests(int handle)
{
	const struct iotoll_request sound = { START, 512, 0, IOTOLL_OP_WRITE };
	struct iotoll_request it;

#define BAD(error, change) (it = sound, change, REFUSED(error, perform(handle, it)))
	BAD(EACCES, it.offset = START - 512);
	BAD(EACCES, (it.offset = END - 512, it.length = 1024));
	BAD(ERANGE, it.offset = SIZE);
	BAD(ERANGE, (it.op = IOTOLL_OP_READ, it.offset = SIZE - 512, it.length = 1024));
	BAD(ERANGE, (it.op = IOTOLL_OP_READ, it.offset = -512));
	BAD(EINVAL, it.offset++);
	BAD(EINVAL, it.length = 0);
	BAD(EINVAL, it.length = 513);
	BAD(EINVAL, it.length = BLOCK + 512);
	BAD(EINVAL, it.slot = SLOTS);
	BAD(EINVAL, it.op = IOTOLL_OP_FLUSH);
	BAD(EINVAL, it.op = 255);
	BAD(EINVAL, it.flags = 2);
	BAD(EINVAL, (it.op = IOTOLL_OP_READ, it.flags = IOTOLL_REQUEST_DURABLE));
#undef BAD
	MUST(!perform(handle, (struct iotoll_request){ SIZE - 512, 512 }));
}

static void refuse_runs(int handle)
{
#define BAD(error, change) REFUSED_WITH(error, handle, IOTOLL_RUN, one_pass(IOTOLL_OP_WRITE), change)
	BAD(EACCES, it.order.first_offset = 0);
	BAD(EACCES, it.order.first_offset = END - 6 * BLOCK);
	BAD(ERANGE, it.order.blocks = 100);
	BAD(ERANGE, it.order.blocks = -1);
	BAD(ERANGE, (it.order.stride_bytes = 1ULL << 63, it.order.blocks = 5));
	BAD(EINVAL, it.order.blocks = 0);
	BAD(EINVAL, it.order.stride_bytes = 0);
	BAD(EINVAL, it.order.stride_bytes++);
	BAD(EINVAL, it.order.pass_ios = 0);
	BAD(EINVAL, it.order.pass_ios++);
	BAD(EINVAL, it.order.pass_start = SLOTS);
	BAD(EINVAL, it.order.pass_issued = SLOTS);
	BAD(EINVAL, it.order.cursor = SLOTS);
	BAD(EINVAL, it.order.flags = 4);
	BAD(EINVAL, it.elapsed_ns = -1);
	BAD(EINVAL, it.read_share = IOTOLL_ALL_READS + 1);
	/* Mixing needs twice the slots. */
	BAD(EINVAL, it.read_share = 1);
	BAD(EINVAL, it.flush_after = 0);
	BAD(EINVAL, it.length = 0);
	BAD(EINVAL, it.length += 512);
	BAD(EINVAL, it.depth = 0);
	BAD(EINVAL, it.depth++);
	BAD(EINVAL, it.flags = 4);
	BAD(EFAULT, it.stop = 0);
	BAD(EFAULT, it.progress = -8);
#undef BAD
	REFUSED(EFAULT, ioctl(handle, IOTOLL_RUN, NULL));
}

/* Leaves a read in flight, for closing the handle to deal with. */
static void refuse_exchanges(int handle)
{
	struct iotoll_request reads[2] = { { 0, BLOCK }, { 0, BLOCK } };
	struct iotoll_completion done[SLOTS];
	struct iotoll_exchange sound = { (uintptr_t)reads, (uintptr_t)done, -1, 1 };

#define BAD(error, change) REFUSED_WITH(error, handle, IOTOLL_EXCHANGE, sound, change)
	BAD(EINVAL, it.count = SLOTS + 1);
	BAD(EINVAL, it.timeout_ns = -2);
	BAD(EINVAL, it.reserved = 1);
	BAD(EFAULT, it.requests = 0);
	BAD(EFAULT, it.completions = 0);
	BAD(EBUSY, it.count = 2);
#undef BAD
	REFUSED_WITH(EBUSY, handle, IOTOLL_RUN, one_pass(IOTOLL_OP_READ), (void)it);
}

static void check_refusals(const char *path, const char *ram_disk)
{
	int fd = opened(path, O_RDWR), claim = opened(path, O_RDONLY | O_EXCL), handle;

	refuse_attachments(path, ram_disk, fd, claim);
	for (int entry = IOTOLL_ENTRY_BIO; entry <= IOTOLL_ENTRY_QUEUE; entry++) {
		handle = attached(writing(entry, fd, claim));
		refuse_requests(handle);
		refuse_runs(handle);
		refuse_exchanges(handle);
		close(handle);
	}
	/* The claim lasts as long as a handle that can write. */
	handle = attached(writing(IOTOLL_ENTRY_BIO, fd, claim));
	close(claim);
	REFUSED(EBUSY, open(path, O_RDONLY | O_EXCL));
	close(handle);
	opened(path, O_RDONLY | O_EXCL);
}

/* The node must be open to all. */
static void check_privilege(const char *path)
{
	struct iotoll_attach sound = reading(IOTOLL_ENTRY_BIO, opened(path, O_RDONLY));
	int fresh = opened("/dev/iotoll", O_RDWR), handle = attached(sound);

	MUST(!perform(handle, (struct iotoll_request){ 0, 512 }));
	MUST(!setuid(1000));
	REFUSED(EPERM, open("/dev/iotoll", O_RDWR));
	REFUSED(EPERM, ioctl(fresh, IOTOLL_ATTACH, &sound));
	REFUSED(EPERM, perform(handle, (struct iotoll_request){ 0, 512 }));
	REFUSED_WITH(EPERM, handle, IOTOLL_RUN, one_pass(IOTOLL_OP_READ), (void)it);
	REFUSED(EPERM, mmap(NULL, BLOCK, PROT_READ, MAP_SHARED, handle, 0));
}

int main(int count, char **words)
{
	if (count == 3 && !strcmp(words[1], "transfers"))
		check_transfers(words[2]);
	else if (count == 4 && !strcmp(words[1], "refusals"))
		check_refusals(words[2], words[3]);
	else if (count == 3 && !strcmp(words[1], "privilege"))
		check_privilege(words[2]);
	else
		errx(2, "see the head of probe.c");
	if (refusals)
		printf("%d refusals\n", refusals);
	return 0;
}
