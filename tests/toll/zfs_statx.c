/* Runs a command whose statx gives the alignment for direct I/O as ZFS does: a page for buffers,
 * and a record of 128 KiB for offsets. It traces, as iotoll calls the kernel without the C library. */
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/ptrace.h>
#include <linux/stat.h>

static void answer_as_zfs(pid_t child, uintptr_t status)
{
	uint64_t alignments = (uint64_t)131072 << 32 | getpagesize();
	long mask = ptrace(PTRACE_PEEKDATA, child, status, 0);

	ptrace(PTRACE_POKEDATA, child, status, mask | STATX_DIOALIGN);
	ptrace(PTRACE_POKEDATA, child, status + offsetof(struct statx, stx_dio_mem_align), alignments);
}

int main(int argc, char **argv)
{
	uintptr_t status = 0;
	long pending = 0;
	int state;
	pid_t child = fork();

	if (child == 0) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execvp(argv[1], argv + 1);
		_exit(127);
	}
	waitpid(child, &state, 0);
	ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL);
	while (WIFSTOPPED(state)) {
		struct ptrace_syscall_info call = { 0 };

		ptrace(PTRACE_SYSCALL, child, 0, pending);
		waitpid(child, &state, 0);
		pending = (WSTOPSIG(state) & 0x7f) == SIGTRAP ? 0 : WSTOPSIG(state);
		ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof(call), &call);
		if (call.op == PTRACE_SYSCALL_INFO_ENTRY) {
			int asks = call.entry.nr == SYS_statx && call.entry.args[3] & STATX_DIOALIGN;

			status = asks ? call.entry.args[4] : 0;
		} else if (call.op == PTRACE_SYSCALL_INFO_EXIT && status) {
			answer_as_zfs(child, status);
		}
	}
	return WIFEXITED(state) ? WEXITSTATUS(state) : 128 + WTERMSIG(state);
}
