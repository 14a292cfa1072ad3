/*
 * A virtual thread that is not running keeps its frames in StackChunks, and one that runs may have
 * left its older frames there. An hprof file has a chunk's fields but not its frames. From JDK 22
 * on it lists each unmounted virtual thread with its frames' roots; any other frames are lost.
 */
#include "plugins/runtimes/hotspot/hprof/dump.h"

/* The JVM adds a reference to the continuation, a pc, a size and flags. */
#define HIDDEN_VALUE_BYTES 13

void dump_learn_chunks(struct dump *dump)
{
	struct chunks *chunks = &dump->chunks;

	chunks->class = dump_class_named(dump, STACK_CHUNK_CLASS);
	chunks->size_offset = dump_field_offset(dump, chunks->class, "size");
	chunks->sp_offset = dump_field_offset(dump, chunks->class, "sp");
	chunks->bottom_offset = dump_field_offset(dump, chunks->class, "bottom");
	if (chunks->bottom_offset == NO_FIELD)
		chunks->bottom_offset = chunks->size_offset;
}

static bool has_frames(const struct chunks *chunks, const struct hprof_item *chunk)
{
	return dump_field(chunk, chunks->sp_offset, sizeof(u32)) <
	       dump_field(chunk, chunks->bottom_offset, sizeof(u32));
}

u64 dump_note_chunk(struct dump *dump, const struct hprof_item *chunk)
{
	struct chunks *chunks = &dump->chunks;

	if (dump->heap->lacks & LACKS_NUMBERS) {
		heap_lacks(dump->heap, LACKS_OBJECTS | LACKS_ROOTS,
			   "the stacks of virtual threads cannot be measured without their fields");
		return KEY_CHUNK;
	}
	chunks->nr_with_frames += has_frames(chunks, chunk);
	return KEY_CHUNK + dump_field(chunk, chunks->size_offset, sizeof(u32));
}

u64 dump_chunk_size(const struct dump *dump, u64 words)
{
	const struct layout *layout = &dump->layout;
	u64 fields = dump_declared_size(dump, dump->chunks.class) + layout->ref_size +
		     HIDDEN_VALUE_BYTES;
	u64 stack = words * dump->file.id_size;

	return ALIGN(fields, layout->alignment) + stack +
	       java_chunk_bitmap_bytes(stack, layout->ref_size);
}

/* Take the chunks of a listed thread off *@unlisted, if its roots cover their frames. */
static void pass_listed_chunks(struct dump *dump, u64 address, u64 *unlisted, u64 *steps)
{
	struct heap *heap = dump->heap;
	struct object thread, link, chunk;
	const char *field = "tail";

	if (!object_at(heap, address, &thread) ||
	    object_get_object(heap, &thread, "carrierThread", &link) ||
	    !type_is(heap, thread.type, "java.lang.VirtualThread") ||
	    !object_get_object(heap, &thread, "cont", &link))
		return;
	for (; *unlisted && *steps && object_get_object(heap, &link, field, &chunk) &&
	       chunk.type->key - KEY_CHUNK <= UINT32_MAX;
	     --*steps) {
		*unlisted -=
			has_frames(&dump->chunks,
				   &(struct hprof_item){ .data = chunk.data,
							 .size = dump->chunks.class->record_size });
		link = chunk;
		field = "parent";
	}
}

void dump_check_chunks(struct dump *dump)
{
	u64 unlisted = dump->chunks.nr_with_frames, steps = dump->heap->objects.count;

	for (size_t i = 0; unlisted && i < dump->java.threads.len; i++)
		pass_listed_chunks(dump, dump->java.threads.items[i].object, &unlisted, &steps);
	if (unlisted)
		heap_lacks(
			dump->heap, LACKS_ROOTS,
			"the JVM wrote no roots for the frames of virtual threads in %s stack chunk%s, so what their variables hold is unknown; a core or -p has them",
			format_count(unlisted).text, unlisted == 1 ? "" : "s");
}
