#include "inspector/table/thread_tables.h"

static const struct doc_column thread_columns[] = {
	{ "tid" }, { "name" }, { "role" }, { "group" }, { "stopped" },
};

static void read_thread(const struct table *table, u64 index, struct table_row *row)
{
	const struct thread_groups *groups = table->source;
	const struct group_member *member = &groups->members.items[index];
	const struct thread *thread = member->thread;

	row_set(row, doc_integer(thread->tid), doc_text(thread->name), doc_text(thread->role),
		doc_integer(member->group),
		doc_text(stack_end_text(thread_stack(groups->target, thread)->end)));
}

struct table threads_table(const struct thread_groups *groups)
{
	static const struct table_ops ops = { "threads", TABLE_COLUMNS(thread_columns),
					      read_thread };

	return (struct table){ &ops, NULL, groups, groups->members.len };
}

static const struct doc_column frame_columns[] = {
	{ "function" }, { "file" },    { "line" },    { "module" }, { "kind" },
	{ "inlined" },	{ "guessed" }, { "address" }, { "sp" },
};

static const char *frame_kind(const struct frame *frame)
{
	if (frame->flags & FRAME_SIGNAL)
		return "signal";
	return frame->flags & FRAME_RUNTIME ? "managed" : "native";
}

static void read_frame(const struct table *table, u64 index, struct table_row *row)
{
	const struct call *call = (const struct call *)table->source + index;
	const struct frame *frame = call->frame;
	const struct place *place = &call->place;
	bool real = frame_pc(frame) || !(frame->flags & FRAME_RUNTIME);

	row_set(row, doc_text(place->function), doc_text(place->file),
		doc_if(place->line, doc_integer(place->line)), doc_text(place->module),
		doc_text(frame_kind(frame)), doc_bool(call->inlined),
		doc_bool(frame->flags & FRAME_GUESSED), doc_if(real, doc_address(frame_pc(frame))),
		doc_if(real, doc_address(frame_sp(frame))));
}

struct table frames_table(const struct call_vec *calls)
{
	static const struct table_ops ops = { "frames", TABLE_COLUMNS(frame_columns), read_frame };

	return (struct table){ &ops, NULL, calls->items, calls->len };
}

static const struct doc_column held_columns[] = { { "name" },  { "address" },	   { "type" },
						  { "bytes" }, { "conservative" }, { "retained" } };

static void read_held(const struct table *table, u64 index, struct table_row *row)
{
	const struct held *held = (const struct held *)table->source + index;
	struct object object;

	object_load(table->heap, held->hold->pos, &object);
	row_set(row, doc_text(held->root->name), doc_address(object.address),
		doc_text(type_name(table->heap, object.type)), doc_bytes(object.size),
		doc_bool(held->root->flags & ROOT_CONSERVATIVE),
		doc_if(held->weighed, doc_bytes(held->bytes)));
}

struct table held_table(struct heap *heap, struct held_range held)
{
	static const struct table_ops ops = { "roots", TABLE_COLUMNS(held_columns), read_held };

	return (struct table){ &ops, heap, held.items, held.len };
}
