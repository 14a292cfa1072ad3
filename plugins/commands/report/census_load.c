/* The census of what the user names: a saved report has one, and of a heap one is taken. */
#include <jansson.h>

#include "formats/saved_report.h"
#include "inspector/heap/chunks.h"
#include "inspector/target/accounting.h"
#include "plugins/commands/report/census.h"

/* No address space holds more, and sums of such numbers cannot wrap. */
#define MAX_CENSUS_TOTAL BIT(56)
#define MAX_RUNTIMES	 8

#define SAVE_ONE "save one with 'heapscope report TARGET -o FILE.json'"

static int read_rows(struct census *census, json_t *rows, bool is_native, const char *name,
		     struct error *err)
{
	u64 total = 0;

	for (size_t i = 0; i < json_array_size(rows); i++) {
		const char *root, *type, *owner = NULL;
		json_int_t count, bytes, entries = 0;

		if (json_unpack(json_array_get(rows, i), "{s:s, s:s, s:I, s:I, s?s, s?I}", "root",
				&root, "type", &type, "count", &count, "bytes", &bytes, "owner",
				&owner, "entries", &entries) ||
		    (u64)entries > MAX_CENSUS_TOTAL || (u64)count > MAX_CENSUS_TOTAL ||
		    (u64)bytes > MAX_CENSUS_TOTAL ||
		    (total += count + bytes + entries) > MAX_CENSUS_TOTAL)
			return error_set(err, -EBADMSG,
					 "'%s' is damaged: row %zu of its census is not valid",
					 name, i + 1);
		census->lacks_owners |= !owner;
		vec_push(&census->rows,
			 (struct census_row){ census_keep_root(census, root),
					      census_keep_name(census, type),
					      owner ? census_keep_name(census, owner) : NULL, count,
					      bytes, entries, is_native });
	}
	census_merge_rows(census);
	return 0;
}

static int read_heap_rows(struct census *census, json_t *report, const char *name,
			  struct error *err)
{
	json_t *native_rows = json_object_get(report, "native_census");

	census->knows_native &= json_is_array(native_rows);
	return read_rows(census, json_object_get(report, "census"), false, name, err)
		       ?: read_rows(census, native_rows, true, name, err);
}

/* 0 unless it is a number that a process can have. */
static u64 read_amount(json_t *object, const char *key)
{
	u64 amount = json_integer_value(json_object_get(object, key));

	return amount > MAX_CENSUS_TOTAL ? 0 : amount;
}

/* A report from an earlier build has no such section. A part that this build lacks is skipped. */
static void read_process(struct census_process *process, json_t *native)
{
	json_t *rows = json_object_get(native, "parts");
	struct ledger *ledger = &process->ledger;

	process->threads = read_amount(native, "threads");
	process->open_files = read_amount(json_object_get(native, "open_files"), "count");
	ledger->resident = read_amount(native, "resident");
	ledger->known = ledger->resident;
	ledger->measured = json_is_false(json_object_get(native, "estimated"));
	for (size_t i = 0; i < json_array_size(rows); i++) {
		json_t *row = json_array_get(rows, i);
		const char *kind = json_string_value(json_object_get(row, "kind"));

		for (enum part part = 0; kind && part < NR_PARTS; part++)
			if (!strcmp(kind, part_key(part)))
				ledger->parts[part] = read_amount(row, "bytes");
	}
}

/* The reason is among the warnings, and nothing marks which one it is. */
static int explain_withheld(json_t *warnings, const char *name, struct error *err)
{
	struct strbuf causes = {};

	for (size_t i = 0; i < json_array_size(warnings); i++)
		strbuf_printf(&causes, "%s%s", i ? ". Also: " : "",
			      json_string_value(json_array_get(warnings, i)) ?: "");
	error_format(err, "'%s' cannot be compared, since that report was withheld: %s", name,
		     causes.len ? strbuf_text(&causes) : "its command failed");
	strbuf_free(&causes);
	return -ENODATA;
}

static int explain_no_census(json_t *report, const char *name, struct error *err)
{
	const char *command = json_string_value(json_object_get(report, "command"));

	if (command && strcmp(command, "report") != 0)
		return error_set(err, -EINVAL,
				 "'%s' is the answer of '%s', not a report; " SAVE_ONE, name,
				 command);
	if (json_is_false(json_object_get(report, "complete")))
		return explain_withheld(json_object_get(report, "warnings"), name, err);
	return error_set(err, -EINVAL, "'%s' has no census; " SAVE_ONE, name);
}

static int read_report(struct census *census, json_t *report, const char *name, struct error *err)
{
	json_int_t version = json_integer_value(json_object_get(report, "format_version"));
	json_t *rows = json_object_get(report, "census");
	json_t *others = json_object_get(report, "other_runtimes");
	const char *program = json_string_value(json_object_get(report, "program_name"));
	int ret;

	if (version > DOC_FORMAT_VERSION)
		return error_set(
			err, -ENOTSUP,
			"'%s' is in format %lld, from a later heapscope; use that version to compare it",
			name, version);
	if (!json_is_array(rows))
		return explain_no_census(report, name, err);
	if (version < 1)
		return error_set(err, -EBADMSG,
				 "'%s' is damaged: its format_version is not a whole number", name);
	census->program = program ? census_keep_name(census, program) : NULL;
	read_process(&census->process, json_object_get(report, "native"));
	census->knows_native = true;
	ret = read_heap_rows(census, report, name, err);
	for (size_t i = 0; !ret && i < MIN(json_array_size(others), MAX_RUNTIMES); i++)
		ret = read_heap_rows(census, json_array_get(others, i), name, err);
	if (!ret && !json_is_true(json_object_get(report, "complete")))
		return error_set(err, -EPARTIAL, "'%s' was a partial answer", name);
	return ret;
}

/* -EPARTIAL means that it was read, and that the report was a partial answer. */
static int census_read(struct census *census, const struct mapped_file *file, const char *name,
		       struct error *err)
{
	struct strbuf text = {};
	json_error_t problem;
	json_t *report;
	int ret;

	strbuf_add_file_text(&text, cursor_make(file->data, file->size));
	report = json_loadb(text.items, text.len, JSON_ALLOW_NUL, &problem);
	strbuf_free(&text);
	if (!report)
		return error_set(err, -EBADMSG, "'%s' is not valid JSON: line %d: %s", name,
				 problem.line, problem.text);
	ret = read_report(census, report, name, err);
	json_decref(report);
	return ret;
}

static int take_process(struct census_process *process, struct heap *heap, struct error *err)
{
	const struct target *target = heap->target;
	int ret = ledger_make(&process->ledger, heap->target, heap_is_chunks(heap) ? NULL : heap,
			      MALLOC_ALWAYS, err);

	ledger_free(&process->ledger);
	/* What a cut dump lacks would count as a change. */
	process->ledger.known &= process->ledger.measured || !target->memory_cut;
	process->threads = target->threads.len;
	process->open_files = target->accounting ? target->accounting->files.len : 0;
	return ret;
}

static int take_census(struct census *census, struct session *session, bool *partial,
		       struct error *err)
{
	struct target *target;
	struct heap *heap;
	u32 needs = 0;
	int ret = session_target(session, &target, err);

	if (ret)
		return ret;
	if (!strcmp(target->format, SAVED_REPORT_FORMAT)) {
		ret = census_read(census, &target->file, target->name, err);
		*partial = ret == -EPARTIAL;
		return *partial ? 0 : ret;
	}
	session_serve(session, &needs);
	session->native = true;
	ret = session_loaded_heap(session, &heap, err);
	if (!ret)
		ret = census_take(census, heap, err) ?: take_process(&census->process, heap, err);
	for (size_t i = 0; !ret && i < session->others.len; i++) {
		session_next_runtime(session);
		ret = session_loaded_heap(session, &heap, err) ?: census_take(census, heap, err);
	}
	session_first_runtime(session);
	if (ret == -EPARTIAL)
		error_prefix(err, "%s", target->name);
	*partial = !ret && session_is_partial(session);
	session_serve(session, NULL);
	return ret;
}

int census_load(struct census *census, struct session *session, const char *name, struct doc *doc,
		struct error *err)
{
	bool partial = false;
	int ret = take_census(census, session, &partial, err);

	if (session->target)
		vec_for_each(text, &session->target->warnings)
			doc_warn(doc, "%s: %s", session->target->name, *text);
	if (partial) {
		doc_warn(doc, "'%s' lacks part of the heap, so some changes may not be real", name);
		doc->incomplete = true;
	}
	return ret;
}

int census_load_file(struct census *census, struct request *request, const char *path, size_t index,
		     struct doc *doc, struct error *err)
{
	struct session session = { .spec = request_spec(request, path) };
	int ret;

	session.spec.or_report = true;
	session.spec.member = option_text_at(request, "member", index);
	ret = census_load(census, &session, path, doc, err);
	session_close(&session);
	return ret;
}
