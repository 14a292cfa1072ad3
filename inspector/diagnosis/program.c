#include "inspector/diagnosis/program.h"

#include <ctype.h>

#include "inspector/target/module.h"

/* The kernel's limits on one argument, and on all arguments and variables with their pointers. */
#define MAX_ARGUMENT_BYTES (128 * KiB)
#define MAX_COMMAND_BYTES  (6 * MiB)

bool add_without_extension(struct strbuf *name, const char *path, const char *const *extensions)
{
	for (; *extensions; extensions++) {
		if (ends_with(path, *extensions)) {
			strbuf_add(name, path, strlen(path) - strlen(*extensions));
			return true;
		}
	}
	return false;
}

/* "-1.4", "_1.4" or either with a 'v', whatever follows; or "-v2" at the end. */
static bool begins_version(const char *text)
{
	const char *number, *rest;

	if (*text != '-' && *text != '_')
		return false;
	number = text + 1 + (tolower((u8)text[1]) == 'v');
	rest = number + strspn(number, "0123456789");
	if (rest == number)
		return false;
	/* An underscore can also be part of a package's name, as in "api_v2.Main". */
	if (*text == '_')
		return *rest == '.' && isdigit((u8)rest[1]);
	return *rest == '.' || (!*rest && number > text + 1);
}

/* Frees @path. The name is spelled as in JSON, so that it compares with that in a saved report. */
static const char *keep_name(struct strbuf *path, struct arena *arena)
{
	char *name = basename(strbuf_text(path)), *end = name;
	struct strbuf clean = {};

	while (*end && !begins_version(end))
		end++;
	*end = '\0';
	strbuf_add_clean(&clean, name, false);
	strbuf_free(path);
	name = strbuf_keep(&clean, arena);
	return *name ? name : NULL;
}

const char *program_of_command(const char *executable, const struct arguments *arguments,
			       struct arena *arena)
{
	struct strbuf name = {};

	registry_for_each(launcher, launcher_ops) {
		if (!strcmp(launcher->executable, basename(executable))) {
			launcher->read_arguments(arguments, &name);
			return keep_name(&name, arena);
		}
	}
	strbuf_puts(&name, executable);
	return keep_name(&name, arena);
}

/*
 * The main stack begins with argc, argv, a null word, envp and the auxiliary vector. Above those lie
 * the bytes of AT_RANDOM, and then the strings. Returns argc, or 0.
 */
static u64 find_argv(struct target *target, u64 *argv)
{
	u64 top = ALIGN_DOWN(target_auxv(target, AT_RANDOM), sizeof(u64));
	struct reader r = { target };
	s64 pointers = -1; /* between here and the last null word; -1 if there are other words */

	for (*argv = top; top - *argv < MAX_COMMAND_BYTES && !r.failed; *argv -= sizeof(u64)) {
		u64 word = read_u64(&r, *argv - sizeof(u64));

		if (pointers > 0 && word == (u64)pointers)
			return word;
		if (!word)
			pointers = 0;
		else if (pointers >= 0)
			pointers = word - top < MAX_COMMAND_BYTES ? pointers + 1 : -1;
	}
	return 0;
}

static void read_arguments(struct target *target, struct arguments *arguments, struct arena *arena)
{
	u64 argv, argc = find_argv(target, &argv), total = 0;
	char *text = arena_alloc(arena, MAX_ARGUMENT_BYTES);
	struct reader r = { target };

	for (u64 i = 0; i < argc && total < MAX_COMMAND_BYTES; i++) {
		if (!target_read_string(target, read_u64(&r, argv + i * sizeof(u64)), text,
					MAX_ARGUMENT_BYTES))
			break;
		vec_push(arguments, arena_strdup(arena, text));
		total += strlen(text);
	}
}

const char *program_of_target(struct target *target, struct arena *arena)
{
	const struct module *executable = module_main(target);
	struct arguments arguments = {};
	struct arena texts = {};
	const char *name;

	if (target->program_name)
		return arena_strdup(arena, target->program_name);
	if (!executable)
		return NULL;
	read_arguments(target, &arguments, &texts);
	name = program_of_command(executable->path, &arguments, arena);
	vec_free(&arguments);
	arena_free(&texts);
	return name;
}

/* Each of several runtimes would give another name. */
const char *program_of_heap(struct heap *heap, struct arena *arena)
{
	struct strbuf name = {};

	registry_for_each(launcher, launcher_ops)
		if (launcher->read_heap && !name.len && !heap->neighbour)
			launcher->read_heap(heap, &name);
	return keep_name(&name, arena) ?: program_of_target(heap->target, arena);
}
