#include "plugins/commands/snapshot_replace.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "inspector/cli/request.h"
#include "inspector/diagnosis/program.h"
#include "inspector/target/module.h"
#include "inspector/target/source.h"
#include "plugins/live/process.h"

#define WAY_OUT "choose another name, or give --force to replace it"

static const char *program_of_process(const struct process *process, struct arena *arena)
{
	char executable[PATH_MAX] = {};
	struct arguments arguments = {};
	struct strbuf line = {};
	const char *name;

	if (readlink(arena_printf(arena, "/proc/%d/task/%d/exe", process->pid, process->tid),
		     executable, sizeof(executable) - 1) < 0)
		return NULL;
	if (ends_with(executable, DELETED_MARK))
		executable[strlen(executable) - strlen(DELETED_MARK)] = '\0';
	proc_read(&line, "%d/task/%d/cmdline", process->pid, process->tid);
	for (const char *p = strbuf_text(&line); p < line.items + line.len; p += strlen(p) + 1)
		vec_push(&arguments, p);
	name = program_of_command(executable, &arguments, arena);
	vec_free(&arguments);
	strbuf_free(&line);
	return name;
}

static int name_running(struct session *session, struct arena *arena, const char **name,
			struct error *err)
{
	struct process process;
	int ret;

	if (session->target) {
		*name = program_of_target(session->target, arena);
		return 0;
	}
	ret = process_open(&process, session->spec.pid, err);
	if (!ret)
		*name = program_of_process(&process, arena);
	process_close(&process);
	return ret;
}

static int name_saved(const struct target_spec *spec, struct arena *arena, const char **name,
		      struct error *err)
{
	struct target *target;
	int ret = target_open(spec, &target, err);

	if (ret == -EINVAL)
		return error_set(err, -EUSAGE, "'%s' exists and is not a snapshot; " WAY_OUT,
				 spec->path);
	if (ret)
		return error_set(err, -EUSAGE,
				 "'%s' exists and cannot be read as a snapshot; " WAY_OUT,
				 spec->path);
	if (target->is_snapshot)
		*name = program_of_target(target, arena);
	else
		ret = error_set(err, -EUSAGE,
				"'%s' is a dump that heapscope did not write; " WAY_OUT,
				spec->path);
	target_destroy(target);
	return ret;
}

static int compare_programs(struct session *session, const char *path, struct arena *arena,
			    struct error *err)
{
	const char *saved = NULL, *running = NULL;
	int ret =
		name_saved(&(struct target_spec){ path, .headers_only = true }, arena, &saved, err);

	/* Snapshots from earlier builds have the command line only in the process's memory. */
	if (!ret && !saved)
		ret = name_saved(&(struct target_spec){ path }, arena, &saved, err);
	if (!ret)
		ret = name_running(session, arena, &running, err);
	if (ret)
		return ret;
	if (!saved || !running)
		return error_set(
			err, -EUSAGE,
			"cannot tell whether the snapshot '%s' is of the same program; " WAY_OUT,
			path);
	if (strcmp(saved, running) != 0)
		return error_set(err, -EUSAGE, "'%s' is a snapshot of %s, not of %s; " WAY_OUT,
				 path, saved, running);
	return 0;
}

int check_replaceable(struct session *session, const char *path, struct error *err)
{
	struct arena arena = {};
	struct stat st;
	int ret;

	if (stat(path, &st) || !S_ISREG(st.st_mode) || !st.st_size)
		return 0;
	ret = compare_programs(session, path, &arena, err);
	arena_free(&arena);
	return ret;
}
