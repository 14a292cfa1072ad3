#include "inspector/target/module.h"
#include "plugins/commands/threads/any_target.h"
#include "plugins/commands/threads/crash.h"
#include "plugins/commands/threads/frames.h"

static void show_runtime(struct doc *doc, const struct heap *heap)
{
	if (!heap) {
		doc_field(doc, "runtime", NULL, doc_null());
		doc_field(doc, NULL, "Runtime", doc_text("none that can be read"));
		return;
	}
	doc_section(doc, "runtime", NULL);
	doc_field(doc, "name", "Runtime", doc_text(heap->runtime.ops->name));
	doc_field(doc, "version", "Version", doc_text(heap->runtime.version));
	doc_field(doc, "collector", "Collector", doc_text(heap->runtime.collector));
	doc_field(doc, "moving", NULL, doc_bool(heap->moving));
	vec_for_each(fact, &heap->runtime.facts)
		doc_field(doc, fact->key, fact->label, doc_text(fact->value));
	doc_close(doc);
	if (heap->moving)
		doc_field(doc, NULL, "State", doc_text("the GC is moving objects"));
}

static void show_process(struct doc *doc, const struct target *target)
{
	const struct module *program = module_main(target);
	int signal = target->crash.signal;
	u64 dumped = 0;

	vec_for_each(segment, &target->segments)
		dumped += segment->data ? segment->end - segment->start : 0;
	doc_field(doc, "format", "Format", doc_text(target->format));
	doc_field(doc, "program", "Program", doc_text(program ? program->path : target->program));
	doc_field(doc, "pid", "Process", doc_if(target->pid, doc_integer(target->pid)));
	doc_field(doc, "signal", NULL, doc_if(signal, doc_integer(signal)));
	doc_field(doc, "signal_name", signal ? "Signal" : NULL,
		  doc_text(signal ? signal_name(signal).text : NULL));
	doc_field(doc, "threads", "Threads",
		  doc_if(target->threads.len, doc_count(target->threads.len)));
	doc_field(doc, "dumped", dumped ? "Memory in the dump" : NULL,
		  doc_if(dumped, doc_bytes(dumped)));
	doc_field(doc, "cut", target->cut_bytes ? "Cut off" : NULL, doc_bytes(target->cut_bytes));
}

/* Which files to fetch from the machine of the dump, and which builds. */
static void show_modules(struct doc *doc, struct target *target, bool for_people)
{
	static const struct doc_column columns[] = { { "address", "Address" },
						     { "build_id", "Build id" },
						     { "path", "Path" } };
	struct strbuf id = {};

	doc_open(doc, &(struct doc_block){ DOC_TABLE, "modules", "Mapped files",
					   for_people ? 0 : DOC_FOR_PROGRAMS, columns,
					   ARRAY_SIZE(columns) });
	vec_for_each(entry, &target->modules) {
		const struct module *module = *entry;
		struct cursor bytes =
			target_dumped(target, module->start, module->end - module->start);
		struct elf_image image;

		id.len = 0;
		if (elf_image_parse(&image, bytes, target->page_size))
			strbuf_add_hex(&id, image.build_id, image.build_id_size);
		doc_row(doc, doc_address(module->start), doc_text(id.len ? strbuf_text(&id) : NULL),
			doc_text(module->path));
	}
	doc_close(doc);
	strbuf_free(&id);
}

static int info_run(struct request *request, struct doc *doc, struct error *err)
{
	struct target *target;
	struct heap *heap;
	struct error why;
	int ret = request_any_target(request, doc, &target, &heap, err);

	if (ret)
		return ret;
	/* Some runtimes learn their version and facts only with their regions. */
	if (heap && heap_regions(heap, &why))
		doc_warn(doc, "%s", why.text);
	show_process(doc, target);
	show_runtime(doc, heap);
	show_crash(doc, target, heap, option_given(request, "values"));
	show_modules(doc, target, option_given(request, "modules"));
	return 0;
}

static const struct option_spec info_options[] = {
	{ "modules", OPTION_FLAG, NULL, "list the mapped files and their build ids" },
	{ "values", OPTION_FLAG, NULL, "show the messages of exceptions" },
	{},
};

static const struct command_ops info_command = {
	.name = "info",
	.summary = "What is this dump, and why did the process die?",
	.help = "Shows the program, its runtime and its collector. For a crash it gives the\n"
		"exception, or the instruction that faulted and the pointer that it used.\n"
		"It works on a core of any program.\n",
	.options = info_options,
	.run = info_run,
};
REGISTER_COMMAND(info_command);
