#include "inspector/cli/options.h"

#include <getopt.h>
#include <limits.h>

#define DEFAULT_MAX_PAUSE_MS 5000
/* What getopt_long() returns for the first option; the others follow. */
#define FIRST_CODE 256

const struct option_spec common_options[] = {
	{ "pid", OPTION_COUNT, "PID", "read a live process instead of a dump", 'p' },
	{ "json", OPTION_FLAG, NULL, "write JSON" },
	{ "output", OPTION_TEXT, "FILE", "write to FILE; its extension selects the format", 'o' },
	{ "limit", OPTION_COUNT, "N", "show at most N rows of each table" },
	{ "member", OPTION_TEXT, "NAME", "which dump to read from an archive that has several" },
	{ "sysroot", OPTION_TEXT, "DIR",
	  "look under DIR for the files that the process had mapped" },
	{ "app", OPTION_TEXT, "PREFIX", "namespace or package of your own code; can be repeated" },
	{ "native", OPTION_FLAG, NULL, "count malloc's chunks and native buffers as objects too" },
	{ "runtime", OPTION_TEXT, "NAME", "which runtime to read, if the process has several" },
	{ "jobs", OPTION_COUNT, "N", "use N threads (default: one for each usable processor)",
	  'j' },
	{ "max-memory", OPTION_SIZE, "SIZE", "memory limit; above it, use temporary files" },
	{ "max-pause", OPTION_COUNT, "MS", "longest pause of a live process (default: 5000)" },
	{ "plugin", OPTION_TEXT, "FILE.so", "load your own commands or leak patterns" },
	{ "help", OPTION_FLAG, NULL, "show this help", 'h' },
	{ "version", OPTION_FLAG, NULL, "show the version" },
	{},
};

struct option_table {
	VEC(const struct option_spec *) specs;
	VEC(struct option) longs;
	struct strbuf shorts;
};

static const struct option_spec *spec_named(const struct option_spec *specs, const char *name)
{
	for (; specs && specs->name; specs++)
		if (!strcmp(specs->name, name))
			return specs;
	return NULL;
}

static bool table_has(const struct option_table *table, const char *name)
{
	vec_for_each(spec, &table->specs)
		if (!strcmp((*spec)->name, name))
			return true;
	return false;
}

static void table_add(struct option_table *table, const struct option_spec *specs)
{
	for (; specs && specs->name; specs++) {
		bool flag = specs->kind == OPTION_FLAG;
		struct option entry = { specs->name, flag ? no_argument : required_argument, NULL,
					FIRST_CODE + table->specs.len };

		if (table_has(table, specs->name))
			continue;
		vec_push(&table->specs, specs);
		vec_push(&table->longs, entry);
		if (specs->letter)
			strbuf_printf(&table->shorts, "%c%s", specs->letter, flag ? "" : ":");
	}
}

static const struct option_spec *table_find(const struct option_table *table, int code)
{
	vec_for_each(spec, &table->specs)
		if (code == FIRST_CODE + (spec - table->specs.items) ||
		    (code && code == (*spec)->letter))
			return *spec;
	return NULL;
}

static int add_option(struct request *request, const struct option_spec *spec, const char *text,
		      struct error *err)
{
	struct option_value value = { spec, text };

	if (spec->kind == OPTION_COUNT &&
	    (!parse_count(text, &value.number) || !value.number || value.number > INT_MAX))
		return error_set(err, -EUSAGE, "--%s needs a whole number from 1 to %d, not '%s'",
				 spec->name, INT_MAX, text);
	if (spec->kind == OPTION_SIZE && !parse_size(text, &value.number))
		return error_set(err, -EUSAGE, "--%s needs a size such as 500M or 2G, not '%s'",
				 spec->name, text);
	vec_push(&request->options, value);
	return 0;
}

static int parse_words(struct request *request, struct option_table *table, int argc, char **argv,
		       struct error *err)
{
	int ret = 0, code;

	optind = opterr = 0;
	while (!ret && (code = getopt_long(argc, argv, strbuf_text(&table->shorts),
					   table->longs.items, NULL)) != -1) {
		const struct option_spec *spec =
			table_find(table, code == ':' || code == '?' ? optopt : code);

		if (code == 1)
			vec_push(&request->arguments, optarg);
		else if (!spec && optopt)
			ret = error_set(err, -EUSAGE, "there is no option '-%c'", optopt);
		else if (!spec)
			ret = error_set(err, -EUSAGE, "there is no option '%s'", argv[optind - 1]);
		else if (code == ':')
			ret = error_set(err, -EUSAGE, "--%s needs %s", spec->name, spec->argument);
		else if (code == '?')
			ret = error_set(err, -EUSAGE, "--%s takes no value", spec->name);
		else if (!strcmp(spec->name, "plugin") &&
			 !starts_with(argv[optind - 1 - (optarg == argv[optind - 1])], "--plugin"))
			ret = error_set(err, -EUSAGE, "--plugin cannot be abbreviated");
		else
			ret = add_option(request, spec, optarg, err);
	}
	while (!ret && optind < argc)
		vec_push(&request->arguments, argv[optind++]);
	return ret;
}

/* A plugin may bring options of its own, so it is loaded before the rest is parsed. */
int options_load_plugins(int argc, char **argv, struct error *err)
{
	int ret = 0;

	for (int i = 0; !ret && i < argc && strcmp(argv[i], "--") != 0; i++) {
		if (starts_with(argv[i], "--plugin="))
			ret = plugin_load(argv[i] + strlen("--plugin="), err);
		else if (!strcmp(argv[i], "--plugin") && i + 1 < argc)
			ret = plugin_load(argv[++i], err);
	}
	return ret;
}

int options_parse(struct request *request, int argc, char **argv, struct error *err)
{
	char **words = xcalloc(argc + 2, sizeof(*words));
	char program[] = "heapscope";
	struct option_table table = {};
	int ret;

	strbuf_puts(&table.shorts, "-:");
	table_add(&table, common_options);
	registry_for_each(command, command_ops)
		table_add(&table, command->options);
	vec_push(&table.longs, (struct option){});
	words[0] = program;
	memcpy(words + 1, argv, argc * sizeof(*words));
	ret = parse_words(request, &table, argc + 1, words, err);
	vec_free(&table.specs);
	vec_free(&table.longs);
	strbuf_free(&table.shorts);
	free(words);
	return ret;
}

int options_check(const struct request *request, struct error *err)
{
	size_t nr_apps = 0;

	vec_for_each(option, &request->options) {
		const char *name = option->spec->name;

		if (!strcmp(name, "app") && (!*option->text || ++nr_apps > MAX_APP_PREFIXES))
			return error_set(err, -EUSAGE,
					 "--app needs a prefix, and can be given %d times at most",
					 MAX_APP_PREFIXES);
		if (!spec_named(common_options, name) &&
		    !spec_named(request->command->options, name))
			return error_set(err, -EUSAGE, "'%s' has no option --%s",
					 request->command->name, name);
	}
	return 0;
}

static const struct option_value *option_find(const struct request *request, const char *name)
{
	for (size_t i = request->options.len; i--;)
		if (!strcmp(request->options.items[i].spec->name, name))
			return &request->options.items[i];
	return NULL;
}

bool option_given(const struct request *request, const char *name)
{
	return option_find(request, name);
}

const char *option_text(const struct request *request, const char *name)
{
	const struct option_value *option = option_find(request, name);

	return option ? option->text : NULL;
}

const char *option_text_at(const struct request *request, const char *name, size_t index)
{
	const char *text = NULL;

	vec_for_each(option, &request->options) {
		if (strcmp(option->spec->name, name) != 0)
			continue;
		text = option->text;
		if (!index--)
			break;
	}
	return text;
}

u64 option_number(const struct request *request, const char *name, u64 otherwise)
{
	const struct option_value *option = option_find(request, name);

	return option ? option->number : otherwise;
}

struct target_spec request_spec(const struct request *request, const char *path)
{
	struct target_spec spec = {
		.path = path,
		.pid = path ? 0 : option_number(request, "pid", 0),
		.member = option_text(request, "member"),
		.sysroot = option_text(request, "sysroot"),
		.max_pause_ms = option_number(request, "max-pause", DEFAULT_MAX_PAUSE_MS),
	};
	size_t nr_apps = 0;

	vec_for_each(option, &request->options)
		if (!strcmp(option->spec->name, "app") && nr_apps < MAX_APP_PREFIXES)
			spec.apps[nr_apps++] = option->text;
	return spec;
}
