/* The items of an hprof file's heap: roots, classes and objects. */
#include "formats/hprof/hprof.h"

u32 hprof_type_size(const struct hprof *hprof, u64 type)
{
	static const u8 sizes[NR_HPROF_TYPES] = {
		[HPROF_BOOLEAN] = 1, [HPROF_CHAR] = 2,	[HPROF_FLOAT] = 4, [HPROF_DOUBLE] = 8,
		[HPROF_BYTE] = 1,    [HPROF_SHORT] = 2, [HPROF_INT] = 4,   [HPROF_LONG] = 8,
	};

	if (type == HPROF_OBJECT)
		return hprof->id_size;
	return type < NR_HPROF_TYPES ? sizes[type] : 0;
}

char hprof_type_letter(u64 type)
{
	return "??L?ZCFDBSIJ"[type < NR_HPROF_TYPES ? type : 0];
}

bool hprof_next_field(const struct hprof *hprof, struct cursor *c, enum hprof_list list,
		      struct hprof_field *field)
{
	u32 size;

	field->name = hprof_number(c, list == HPROF_CONSTANTS ? sizeof(u16) : hprof->id_size);
	field->type = cursor_u8(c);
	size = hprof_type_size(hprof, field->type);
	field->value = list == HPROF_FIELDS ? 0 : hprof_number(c, size);
	c->failed |= !size;
	return !c->failed;
}

static struct cursor read_list(const struct hprof *hprof, struct cursor *c, enum hprof_list list)
{
	u32 count = hprof_number(c, sizeof(u16));
	struct cursor start = *c;
	struct hprof_field field;

	while (count && hprof_next_field(hprof, c, list, &field))
		count--;
	return cursor_sub(&start, c->pos - start.pos);
}

void hprof_read_class(const struct hprof *hprof, struct cursor *c, struct hprof_class *class)
{
	u32 id_size = hprof->id_size;

	class->parent = hprof_number(c, id_size);
	class->loader = hprof_number(c, id_size);
	class->signers = hprof_number(c, id_size);
	class->domain = hprof_number(c, id_size);
	/* Two reserved ids, and the size of an instance's record. */
	cursor_take(c, 2 * id_size + sizeof(u32));
	class->constants = read_list(hprof, c, HPROF_CONSTANTS);
	class->statics = read_list(hprof, c, HPROF_STATICS);
	class->fields = read_list(hprof, c, HPROF_FIELDS);
}

static void read_object(const struct hprof *hprof, struct cursor *c, struct hprof_item *item)
{
	struct hprof_class class;
	size_t start;
	u64 count, size;

	cursor_take(c, sizeof(u32)); /* the trace */
	start = c->pos;
	if (item->tag == HPROF_INSTANCE) {
		item->class = hprof_number(c, hprof->id_size);
		item->size = hprof_number(c, sizeof(u32));
		item->data = cursor_take(c, item->size);
		return;
	}
	if (item->tag == HPROF_CLASS) {
		hprof_read_class(hprof, c, &class);
	} else {
		bool of_objects = item->tag == HPROF_OBJECT_ARRAY;

		count = hprof_number(c, sizeof(u32));
		item->class = hprof_number(c, of_objects ? hprof->id_size : sizeof(u8));
		size = hprof_type_size(hprof, of_objects ? HPROF_OBJECT : item->class);
		c->failed |= !size || (!of_objects && item->class == HPROF_OBJECT);
		cursor_take(c, count * size);
	}
	item->data = c->data + start;
	item->size = c->pos - start;
}

static void read_root(const struct hprof *hprof, struct cursor *c, struct hprof_item *item)
{
	item->thread = 0;
	item->frame = UINT32_MAX;
	switch (item->tag) {
	case HPROF_ROOT_JNI_GLOBAL:
		cursor_take(c, hprof->id_size);
		break;
	case HPROF_ROOT_JNI_LOCAL:
	case HPROF_ROOT_FRAME:
	case HPROF_ROOT_THREAD:
		item->thread = hprof_number(c, sizeof(u32));
		item->frame = hprof_number(c, sizeof(u32));
		break;
	case HPROF_ROOT_NATIVE_STACK:
	case HPROF_ROOT_THREAD_BLOCK:
		item->thread = hprof_number(c, sizeof(u32));
		break;
	case HPROF_ROOT_SYSTEM_CLASS:
	case HPROF_ROOT_MONITOR:
	case HPROF_ROOT_UNKNOWN:
		break;
	default:
		c->failed = true;
	}
}

/* Nothing marks where an item begins, so damage costs the rest of its segment. */
bool hprof_next_of_any_kind(struct hprof_iter *iter, struct hprof_item *item)
{
	const struct hprof *hprof = iter->hprof;

	for (;;) {
		struct cursor c = iter->at;

		if (unlikely(!cursor_left(&c))) {
			if (iter->next_segment == iter->end_segment)
				return false;
			iter->at = hprof->segments.items[iter->next_segment++];
			continue;
		}
		__builtin_prefetch(c.data + MIN(c.pos + 2 * KiB, c.len));
		item->tag = cursor_u8(&c);
		item->id = hprof_number(&c, hprof->id_size);
		if (hprof_is_object(item))
			read_object(hprof, &c, item);
		else
			read_root(hprof, &c, item);
		if (likely(!c.failed)) {
			iter->at.pos = c.pos;
			return true;
		}
		iter->skipped += cursor_left(&iter->at);
		iter->at.pos = iter->at.len;
	}
}
