/*
 * step PID COUNT FILE: run each thread of a stopped arm64 process for COUNT instructions, or until
 * it would enter the kernel. An emulator stops a thread only at a branch; this leaves it anywhere.
 * FILE gets a struct step for each instruction.
 */
#include <dirent.h>
#include <elf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#define SP  31
#define PC  32
#define SVC 0xd4000001

struct step {
	uint64_t tid, regs[34], stack[256];
};

static int is_system_call(int tid, uint64_t pc)
{
	return (uint32_t)ptrace(PTRACE_PEEKTEXT, tid, pc, 0) == SVC;
}

static void follow(int tid, long count, FILE *file)
{
	struct step step = { tid };
	struct iovec regs = { step.regs, sizeof(step.regs) };
	struct iovec ours = { step.stack, sizeof(step.stack) }, theirs = ours;

	if (ptrace(PTRACE_SEIZE, tid, 0, 0))
		return;
	while (waitpid(tid, NULL, __WALL) == tid &&
	       !ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &regs) && count-- &&
	       !is_system_call(tid, step.regs[PC]) && !is_system_call(tid, step.regs[PC] - 4)) {
		theirs.iov_base = (void *)step.regs[SP];
		if (process_vm_readv(tid, &ours, 1, &theirs, 1, 0) == sizeof(step.stack))
			fwrite(&step, sizeof(step), 1, file);
		ptrace(PTRACE_SINGLESTEP, tid, 0, 0);
	}
	ptrace(PTRACE_DETACH, tid, 0, 0);
}

int main(int argc, char **argv)
{
	FILE *file = argc == 4 ? fopen(argv[3], "w") : NULL;
	struct dirent *entry;
	char path[64];
	DIR *tasks;

	if (!file)
		return 2;
	snprintf(path, sizeof(path), "/proc/%s/task", argv[1]);
	tasks = opendir(path);
	while (tasks && (entry = readdir(tasks)))
		if (*entry->d_name != '.')
			follow(strtol(entry->d_name, NULL, 10), strtol(argv[2], NULL, 10), file);
	if (tasks)
		closedir(tasks);
	return fclose(file) || !tasks;
}
