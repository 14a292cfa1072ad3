/* What `java` runs: a main class, a module, an archive or a source file. */
#include "inspector/diagnosis/program.h"
#include "inspector/heap/view.h"

#define PROPERTIES_ROOT	    "java.lang.System.props"
#define SOURCE_LAUNCHER	    "jdk.compiler/com.sun.tools.javac.launcher."
#define MAX_PROPERTY_LENGTH 4096
#define SHORTEST_COMMIT_ID  7

/* Whether the @length bytes at @word are a build number, a commit id or Maven's "SNAPSHOT". */
static bool names_build(const char *word, size_t length)
{
	return strspn(word, "0123456789") == length ||
	       (length >= SHORTEST_COMMIT_ID && strspn(word, "0123456789abcdef") == length) ||
	       (length == strlen("SNAPSHOT") && starts_with(word, "SNAPSHOT"));
}

/* Append the archive's name without its build numbers and commit ids. */
static bool add_archive(struct strbuf *name, const char *path)
{
	static const char *const archives[] = { ".jar", ".war", NULL };
	struct strbuf stem = {};
	const char *at;

	if (!add_without_extension(&stem, basename(path), archives))
		return false;
	at = strbuf_text(&stem);
	for (size_t length; *at; at += length) {
		length = 1 + strcspn(at + 1, "-");
		if (*at != '-' || !names_build(at + 1, length - 1))
			strbuf_add(name, at, length);
	}
	strbuf_free(&stem);
	return true;
}

static void add_program(struct strbuf *name, const char *word)
{
	static const char *const sources[] = { ".java", NULL };

	/* In MODULE/CLASS, the class is optional. */
	if (!add_archive(name, word) && !add_without_extension(name, word, sources))
		strbuf_add(name, word,
			   *word == '/' || *word == '.' ? strlen(word) : strcspn(word, "/"));
}

static bool takes_value(const char *option)
{
	static const char *const options[] = {
		"-cp",
		"-classpath",
		"--class-path",
		"-p",
		"--module-path",
		"--upgrade-module-path",
		"--add-modules",
		"--limit-modules",
		"--add-exports",
		"--add-opens",
		"--add-reads",
		"--patch-module",
		"--enable-native-access",
		"--source",
	};

	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		if (!strcmp(option, options[i]))
			return true;
	return false;
}

static void java_read_arguments(const struct arguments *arguments, struct strbuf *name)
{
	bool after_file = false;

	for (size_t i = 1; i < arguments->len; i++) {
		const char *word = arguments->items[i];

		if (starts_with(word, "--module=")) {
			add_program(name, strchr(word, '=') + 1);
			return;
		}
		/*
		 * An @argfile may name the program, so later words may be the program's arguments.
		 */
		if (*word == '@') {
			after_file = true;
		} else if (takes_value(word)) {
			i++;
		} else if (*word != '-') {
			if (!after_file || !strcmp(arguments->items[i - 1], "-jar"))
				add_program(name, word);
			return;
		}
	}
}

struct properties {
	struct view_walk walk;
	struct strbuf key, command, class_path;
};

static void add_string(struct heap *heap, const struct slot *slot, struct strbuf *out)
{
	struct object string;

	if (slot_get_object(heap, slot, &string) && (string.type->flags & TYPE_STRING))
		object_add_text(heap, &string, MAX_PROPERTY_LENGTH, out);
}

static bool visit_property(struct view_walk *walk, const struct entry *entry)
{
	struct properties *p = container_of(walk, struct properties, walk);

	p->key.len = 0;
	add_string(walk->heap, &entry->key, &p->key);
	if (!strcmp(strbuf_text(&p->key), "sun.java.command"))
		add_string(walk->heap, &entry->value, &p->command);
	else if (!strcmp(strbuf_text(&p->key), "java.class.path"))
		add_string(walk->heap, &entry->value, &p->class_path);
	return !p->command.len || !p->class_path.len;
}

static void read_properties(struct heap *heap, struct properties *p)
{
	vec_for_each(hold, &heap->roots.holds) {
		const struct view_ops *view;
		struct object map;

		if (strcmp(heap->roots.list.items[hold->root].name, PROPERTIES_ROOT) != 0)
			continue;
		object_load(heap, hold->pos, &map);
		view = view_find(heap, map.type);
		if (view && view->walk)
			view->walk(&p->walk, &map);
		return;
	}
}

/* The launcher records the program and its arguments, joined by spaces, as a property. */
static void java_read_heap(struct heap *heap, struct strbuf *name)
{
	struct properties p = { { heap, visit_property } };
	const char *command, *archive;
	char *word;

	read_properties(heap, &p);
	command = strbuf_text(&p.command);
	archive = strbuf_text(&p.class_path);
	if (starts_with(command, SOURCE_LAUNCHER) && strchr(command, ' '))
		command = strchr(command, ' ') + 1;
	/* An archive's path may have spaces. It is also the whole class path. */
	word = xasprintf("%.*s",
			 (int)(strchr(archive, ' ') && starts_with(command, archive)
				       ? strlen(archive)
				       : strcspn(command, " ")),
			 command);
	add_program(name, word);
	free(word);
	strbuf_free(&p.key);
	strbuf_free(&p.command);
	strbuf_free(&p.class_path);
}

static const struct launcher_ops java_launcher = {
	.executable = "java",
	.read_arguments = java_read_arguments,
	.read_heap = java_read_heap,
};
REGISTER_LAUNCHER(java_launcher);
