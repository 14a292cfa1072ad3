#include "plugins/live/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "inspector/base/progress.h"

/* How much of a file in /proc is read at a time. */
#define READ_BYTES (4 * KiB)
#define GRANT_CAPABILITY                                                                              \
	"run heapscope as root with CAP_SYS_PTRACE (sudo; in Docker, --user 0 --cap-add SYS_PTRACE; " \
	"in Kubernetes, runAsUser: 0 and that capability in the container's securityContext)"

/* During exec(), /proc briefly shows a process as dead or inaccessible. */
#define OPEN_TRIES 20
/* How long the threads of a process may take to disappear during exit() or exec(). */
#define LEAVING_MS 1000

enum yama_scope {
	YAMA_CLASSIC,
	YAMA_DESCENDANTS,
	YAMA_ADMIN,
	YAMA_NEVER,
};

bool proc_read(struct strbuf *text, const char *fmt, ...)
{
	char path[128] = "/proc/";
	ssize_t size;
	va_list ap;
	int fd;

	va_start(ap, fmt);
	vsnprintf(path + strlen(path), sizeof(path) - strlen(path), fmt, ap);
	va_end(ap);
	text->len = 0;
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	do {
		vec_reserve(text, READ_BYTES);
		size = read(fd, text->items + text->len, text->cap - text->len);
		text->len += MAX(size, 0);
	} while (size > 0);
	close(fd);
	return !size;
}

void proc_threads(int pid, struct u32_vec *tids)
{
	char *path = xasprintf("/proc/%d/task", pid);
	DIR *dir = opendir(path);
	u64 tid;

	free(path);
	if (!dir)
		return;
	for (const struct dirent *entry; (entry = readdir(dir));)
		if (parse_count(entry->d_name, &tid))
			vec_push(tids, tid);
	closedir(dir);
}

char proc_state(int pid, int tid)
{
	struct strbuf text = {};
	const char *name_end = NULL;
	char state = 'X';

	if (proc_read(&text, "%d/task/%d/stat", pid, tid))
		name_end = strrchr(strbuf_text(&text), ')');
	if (name_end && name_end[1])
		state = name_end[2];
	strbuf_free(&text);
	return state;
}

/* The numbers on the line of the thread's status that begins with @key. */
struct status_line {
	u64 first, last;
	u32 count;
};

static struct status_line status_line(int pid, int tid, const char *key, int base)
{
	char *mark = xasprintf("\n%s:", key), *at = NULL;
	struct status_line line = {};
	struct strbuf text = {};

	if (proc_read(&text, "%d/task/%d/status", pid, tid))
		at = strstr(strbuf_text(&text), mark);
	for (at = at ? at + strlen(mark) : NULL; at && *at == '\t';) {
		line.last = strtoull(at + 1, &at, base);
		if (!line.count++)
			line.first = line.last;
	}
	strbuf_free(&text);
	free(mark);
	return line;
}

int proc_inner_id(int pid, int tid)
{
	struct status_line ids = status_line(pid, tid, "NSpid", 10);

	return ids.count ? (int)ids.last : tid;
}

void proc_name(int pid, int tid, char *name, size_t size)
{
	struct strbuf text = {};

	proc_read(&text, "%d/task/%d/comm", pid, tid);
	snprintf(name, size, "%.*s", (int)MAX(text.len, 1) - 1, strbuf_text(&text));
	strbuf_free(&text);
}

static int check_tracer(int pid, int tid, struct error *err)
{
	int tracer = status_line(pid, tid, "TracerPid", 10).first;
	char name[32];

	if (!tracer)
		return 0;
	proc_name(tracer, tracer, name, sizeof(name));
	return error_set(
		err, -EPERM,
		"cannot attach to process %d: it is already traced by process %d (%s); detach that first",
		pid, tracer, name);
}

static enum yama_scope yama_scope(void)
{
	struct strbuf text = {};
	enum yama_scope scope;

	proc_read(&text, "sys/kernel/yama/ptrace_scope");
	scope = strtol(strbuf_text(&text), NULL, 10);
	strbuf_free(&text);
	return scope;
}

static bool has_only_id(int pid, int tid, const char *key, u64 id)
{
	struct status_line ids = status_line(pid, tid, key, 10);

	return ids.first == id && ids.last == id;
}

/* The kernel makes root the owner of the /proc files of a process that is not dumpable. */
static bool files_given_away(int tid)
{
	char *path = xasprintf("/proc/%d/mem", tid);
	struct stat st;
	bool given = !stat(path, &st) && st.st_uid != geteuid();

	free(path);
	return given;
}

/* In the order of the kernel's own checks. */
static const char *refusal_cause(int pid, int tid)
{
	u64 ours = status_line(getpid(), getpid(), "CapEff", 16).first;
	enum yama_scope scope = yama_scope();

	if (scope == YAMA_NEVER)
		return "Yama forbids all tracing until the next boot (kernel.yama.ptrace_scope is 3); have the program or the kernel write a dump";
	if ((ours & BIT(CAP_SYS_PTRACE)) && files_given_away(tid) &&
	    !(ours & (BIT(CAP_DAC_OVERRIDE) | BIT(CAP_DAC_READ_SEARCH))))
		return "its files in /proc belong to another user; heapscope needs CAP_DAC_OVERRIDE as well as CAP_SYS_PTRACE";
	if (ours & BIT(CAP_SYS_PTRACE))
		return "a seccomp filter, SELinux, AppArmor or a user namespace forbids it; run heapscope as root on the host";
	if (!has_only_id(pid, tid, "Uid", geteuid()) || !has_only_id(pid, tid, "Gid", getegid()))
		return "it belongs to another user or group; become that user, or " GRANT_CAPABILITY;
	if (files_given_away(tid))
		return "it is not dumpable, as after a change of user or PR_SET_DUMPABLE; " GRANT_CAPABILITY;
	if (status_line(pid, tid, "CapPrm", 16).first & ~ours)
		return "it has capabilities that heapscope lacks; " GRANT_CAPABILITY;
	if (scope != YAMA_CLASSIC)
		return "Yama restricts tracing (kernel.yama.ptrace_scope is not 0); " GRANT_CAPABILITY;
	return "it is not dumpable, or a seccomp filter, SELinux or AppArmor forbids it; " GRANT_CAPABILITY;
}

int process_refusal(int pid, int tid, struct error *err)
{
	if (check_tracer(pid, tid, err))
		return -EPERM;
	return error_set(err, -EPERM, "cannot attach to process %d: %s", pid,
			 refusal_cause(pid, tid));
}

static int find_living_thread(int pid)
{
	struct u32_vec tids = {};
	int living = 0;

	proc_threads(pid, &tids);
	for (size_t i = 0; i < tids.len && !living; i++)
		if (!state_is_dead(proc_state(pid, tids.items[i])))
			living = tids.items[i];
	vec_free(&tids);
	return living;
}

static int open_part(const struct process *process, const char *name, struct error *err)
{
	char *path = xasprintf("/proc/%d/%s", process->tid, name);
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 && (errno == EACCES || errno == EPERM))
		fd = process_refusal(process->pid, process->tid, err);
	else if (fd < 0)
		fd = error_errno(err, "cannot open '%s'", path);
	free(path);
	return fd;
}

static int try_open(struct process *process, int pid, struct error *err)
{
	*process = (struct process){ .memory = -1, .pagemap = -1 };
	/* A thread's id will do for its process. */
	process->pid = status_line(pid, pid, "Tgid", 10).first;
	if (!process->pid)
		return error_set(
			err, -ESRCH,
			"there is no process %d; from a container, it must share the PID namespace (docker run --pid container:NAME)",
			pid);
	if (process->pid == getpid())
		return error_set(err, -EINVAL, "process %d is heapscope itself", pid);
	process->tid = find_living_thread(process->pid);
	if (!process->tid)
		return error_set(err, -ESRCH, "process %d has ended", pid);
	if (!status_line(pid, process->tid, "VmSize", 10).count)
		return error_set(err, -EINVAL, "process %d is a kernel thread, or is ending", pid);
	process->inner_pid = proc_inner_id(pid, process->pid);
	process->nested = status_line(pid, process->tid, "NSpid", 10).count > 1;
	process->memory = open_part(process, "mem", err);
	if (process->memory < 0)
		return process->memory;
	process->pagemap = open_part(process, "pagemap", err);
	if (process->pagemap < 0)
		return process->pagemap;
	return check_tracer(pid, process->tid, err);
}

int process_open(struct process *process, int pid, struct error *err)
{
	int ret = try_open(process, pid, err);

	for (u32 tries = 1; ret && tries < OPEN_TRIES; tries++) {
		process_close(process);
		usleep(1000);
		ret = try_open(process, pid, err);
	}
	return ret;
}

/* Once the address space is gone, reading its file gives no error, and no bytes either. */
bool process_is_there(const struct process *process)
{
	u8 byte;

	return pread(process->memory, &byte, 1, 0) != 0;
}

int process_explain(const struct process *process, int ret, struct error *err)
{
	u64 patience_ms = now_ms() + (ret == -ESRCH ? LEAVING_MS : 0);
	struct process again;

	while (process_is_there(process)) {
		if (now_ms() >= patience_ms)
			return ret;
		usleep(1000);
	}
	ret = process_open(&again, process->pid, NULL);
	process_close(&again);
	return error_set(err, -ESRCH, "process %d %s while it was being read", process->pid,
			 !ret || ret == -EPERM ? "called exec()" : "ended");
}

int process_lost_thread(int pid, struct error *err)
{
	return error_set(err, -ESRCH,
			 "a thread of process %d ended while it was being read; try again", pid);
}

void process_close(struct process *process)
{
	vec_for_each(backing, &process->backings)
		if (backing->fd >= 0)
			close(backing->fd);
	vec_free(&process->backings);
	if (process->memory >= 0)
		close(process->memory);
	if (process->pagemap >= 0)
		close(process->pagemap);
}
