#include "inspector/cli/request.h"
#include "inspector/target/allocator.h"
#include "plugins/commands/native/chunks.h"
#include "plugins/commands/native/parts.h"

#define TEXT_ROWS 10

/* *@heap is NULL for a program that has no runtime, and an allocator that cannot be walked. */
static int find_heap(struct request *request, struct doc *doc, struct heap **heap,
		     struct error *err)
{
	int ret = session_heap(request->session, heap, err);
	struct target *target = request->session->target;

	if (!ret ||
	    (ret == -ENOENT && target && target_malloc(target) && target_malloc(target)->ops->walk))
		ret = request_native_heap(request, heap, err) ?: analyse_chunks(*heap, err);
	if (!ret || !target || ret == -EINTR || ret == -ENOMEM)
		return ret;
	/* The ledger needs neither objects nor roots. */
	if (ret != -ENOENT) {
		doc_warn(doc, "owners are unknown: %s", err->text);
		doc->incomplete = true;
	}
	return 0;
}

static void show_ledger(struct doc *doc, const struct ledger *ledger, const struct target *target)
{
	char *title = ledger_title(ledger);

	show_ledger_keys(doc, ledger, target);
	if (ledger->known) {
		doc_section(doc, NULL, title);
		open_parts_table(doc, "memory_parts");
		show_parts_from(doc, ledger, 0);
		doc_close(doc);
		say_ledger_notes(doc, ledger, target);
		doc_close(doc);
	} else {
		doc_say(doc, DOC_PLAIN,
			"This dump holds only the managed objects, so the resident memory is unknown. Use -p PID, a snapshot or a core.");
	}
	free(title);
}

static int native_run(struct request *request, struct doc *doc, struct error *err)
{
	struct ledger ledger = {};
	struct target *target;
	struct heap *heap;
	int ret = find_heap(request, doc, &heap, err);

	if (ret)
		return ret;
	target = request->session->target;
	ret = ledger_make(&ledger, target, request->session->heap, MALLOC_ALWAYS, err);
	if (!ret) {
		/* An estimate counts the pages that the dump has. */
		doc->incomplete |= target->memory_cut;
		if (target->memory_cut && !request->session->heap)
			doc_warn(doc, "the dump is cut short, so some memory is not counted");
		show_ledger(doc, &ledger, target);
		show_chunks(doc, target, heap, doc_limit(doc, TEXT_ROWS));
		show_open_files(doc, target, option_given(request, "values"));
	}
	ledger_free(&ledger);
	return ret;
}

static const struct option_spec options[] = {
	{ "values", OPTION_FLAG, NULL, "show the paths of open files too" },
	{},
};

static const struct command_ops native_command = {
	.name = "native",
	.summary = "What uses the RSS, inside and outside the managed heap?",
	.help = "Divides the process's resident memory (RSS) into parts that add up to it: the\n"
		"managed heap, the GC's own memory, metadata, generated code, stacks, malloc and\n"
		"mapped files. With -p or a snapshot, the sizes come from the kernel, and the\n"
		"cgroup and open files are shown too. With a core dump they are estimates.\n"
		"\n"
		"It then shows malloc's totals, the owners of native memory, garbage that still\n"
		"owns native memory, and unreachable malloc chunks. 'why', 'refs', 'object' and\n"
		"'top' accept a chunk's address. It also works without a managed heap.",
	.options = options,
	.run = native_run,
};
REGISTER_COMMAND(native_command);
