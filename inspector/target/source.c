#include "inspector/target/source.h"

#include <fcntl.h>
#include <unistd.h>

const struct source_ops *source_of(struct cursor start)
{
	registry_for_each(source, source_ops)
		if (source->probe && source->probe(start))
			return source;
	return NULL;
}

int source_load(struct target *target, struct error *err)
{
	const struct source_ops *source =
		source_of(cursor_make(target->file.data, target->file.size));

	if (source) {
		target->format = source->name;
		return source->load(target, err);
	}
	if (target->spec.or_report)
		return error_set(
			err, -EINVAL,
			"'%s' is not a core dump, a heap dump or a report in JSON; save a report with 'heapscope report TARGET -o FILE.json'",
			target->name);
	return error_set(
		err, -EINVAL,
		"'%s' is not a core dump or a heap dump; take one with 'heapscope snapshot -p PID -o FILE'",
		target->name);
}

static int spool(struct target *target, int fd, struct error *err)
{
	if (isatty(fd))
		return error_set(err, -EINVAL, "'%s' is a terminal, not a dump", target->name);
	registry_for_each(source, source_ops)
		if (source->spool)
			return source->spool(target, fd, err);
	return error_set(err, -ESPIPE, "'%s' is not a regular file", target->name);
}

static int open_file(struct target *target, struct error *err)
{
	const char *path = target->spec.path;
	int fd, ret;

	if (!strcmp(path, "-"))
		return spool(target, STDIN_FILENO, err);
	ret = mapped_file_open(&target->file, path, err);
	if (ret != -ESPIPE)
		return ret;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return error_errno(err, "cannot open '%s'", path);
	ret = spool(target, fd, err);
	close(fd);
	return ret;
}

static int attach(struct target *target, struct error *err)
{
	registry_for_each(source, source_ops) {
		if (!source->attach)
			continue;
		target->format = source->name;
		target->was_live = true;
		return source->attach(target, err);
	}
	return error_set(err, -ENOSYS, "this build cannot attach to a live process");
}

int target_open(const struct target_spec *spec, struct target **out, struct error *err)
{
	struct target *target = target_create(spec);
	int ret = spec->path ? open_file(target, err) : attach(target, err);

	if (!ret && spec->path)
		ret = source_load(target, err);
	if (ret) {
		target_destroy(target);
		return ret;
	}
	*out = target;
	return 0;
}
