/* The code cache: finding a blob, and decoding what its compiler recorded about each call. */
#include "plugins/runtimes/hotspot/code.h"

#define MAX_CODE_HEAPS	 8
#define MAX_SEGMENT_HOPS (1u << 16)
#define FREE_SEGMENT	 0xff
#define MAX_INLINED	 1024
#define MAX_LOCALS	 (1u << 16)

/* An oop map entry begins with its kind: a number, or in early JDK 11 one bit for each kind. */
#define KIND_BITS     2
#define OLD_KIND_BITS 4

#define NMETHOD(member) "nmethod::" member "|CompiledMethod::" member

/* How a scope describes each of its values. */
enum value_code {
	VALUE_LOCATION,
	VALUE_INT,
	VALUE_CONSTANT_OBJECT,
	VALUE_LONG,
	VALUE_DOUBLE,
	VALUE_OBJECT,
	VALUE_OBJECT_ID,
};

/* From JDK 23 on, a blob holds offsets rather than addresses, and its tables lie elsewhere. */
static bool has_outer_tables(const struct jvm *jvm)
{
	return jvm_exports(jvm, "nmethod::_immutable_data");
}

bool in_interpreter(struct jvm *jvm, u64 pc)
{
	struct peek p = jvm_peek(jvm);
	u64 queue = peek_u64(&p, STATIC, "AbstractInterpreter::_code");

	return pc - peek_u64(&p, queue, "StubQueue::_stub_buffer") <
	       peek_u32(&p, queue, "StubQueue::_buffer_limit");
}

bool code_heap_read(struct peek *p, u32 index, struct code_heap *heap)
{
	u64 heaps = peek_u64(p, STATIC, "CodeCache::_heaps"), at, memory;

	if (index >= MIN(peek_u32(p, heaps, "GrowableArrayBase::_len|GenericGrowableArray::_len"),
			 MAX_CODE_HEAPS))
		return false;
	at = read_u64(&p->mem, peek_u64(p, heaps, "GrowableArray<int>::_data") + (u64)index * WORD);
	memory = at + peek_export(p, "CodeHeap::_memory");
	heap->low = peek_u64(p, memory, "VirtualSpace::_low");
	heap->high = peek_u64(p, memory, "VirtualSpace::_high");
	heap->map = peek_u64(p, at + peek_export(p, "CodeHeap::_segmap"), "VirtualSpace::_low");
	heap->segment_shift = peek_u32(p, at, "CodeHeap::_log2_segment_size") % 32;
	return !p->mem.failed;
}

static u64 find_in_heap(struct peek *p, const struct code_heap *heap, u64 pc)
{
	u64 segment = (pc - heap->low) >> heap->segment_shift;

	if (pc < heap->low || pc >= heap->high)
		return 0;
	for (u32 hops = 0; hops < MAX_SEGMENT_HOPS; hops++) {
		u8 back = read_u8(&p->mem, heap->map + segment);
		u64 block = heap->low + (segment << heap->segment_shift);

		if (back == FREE_SEGMENT || back > segment)
			break;
		if (!back)
			return peek_u8(p, block, "HeapBlock::Header::_used")
				       ? block + peek_export(p, "HeapBlock")
				       : 0;
		segment -= back;
	}
	return 0;
}

static bool read_blob_name(struct peek *p, u64 blob, char *name, size_t size)
{
	return target_read_string(p->mem.target, peek_u64(p, blob, "CodeBlob::_name"), name, size);
}

static bool is_nmethod(struct peek *p, u64 blob)
{
	char name[32];

	if (jvm_exports(p->jvm, "CodeBlob::_kind"))
		return peek_u8(p, blob, "CodeBlob::_kind") ==
		       peek_export(p, "CodeBlobKind::Nmethod");
	return read_blob_name(p, blob, name, sizeof(name)) && ends_with(name, "nmethod");
}

bool blob_containing(struct jvm *jvm, u64 address, struct blob *blob)
{
	struct peek p = jvm_peek(jvm);
	struct code_heap heap;
	u64 at = 0;
	s32 words;

	for (u32 i = 0; !at && code_heap_read(&p, i, &heap); i++)
		at = find_in_heap(&p, &heap, address);
	if (!at)
		return false;
	words = peek_u32(&p, at, "CodeBlob::_frame_size");
	*blob = (struct blob){
		.address = at,
		.code = jvm_exports(jvm, "CodeBlob::_code_begin")
				? peek_u64(&p, at, "CodeBlob::_code_begin")
				: at + peek_u32(&p, at, "CodeBlob::_code_offset"),
		.end = at + peek_u32(&p, at, "CodeBlob::_data_offset"),
		.frame_size = (u64)MAX(words, 0) * WORD,
		.method = is_nmethod(&p, at) ? peek_u64(&p, at, NMETHOD("_method")) : 0,
	};
	return !p.mem.failed;
}

bool blob_find(struct jvm *jvm, u64 pc, struct blob *blob)
{
	return blob_containing(jvm, pc, blob) && pc >= blob->code && pc <= blob->end;
}

const char *blob_name(struct jvm *jvm, const struct blob *blob)
{
	struct peek p = jvm_peek(jvm);
	char name[128];

	if (!read_blob_name(&p, blob->address, name, sizeof(name)))
		return NULL;
	return arena_printf(&jvm->heap->arena, "[%s]", name);
}

u64 blob_original_pc(struct peek *p, const struct blob *blob, u64 pc, u64 sp)
{
	u64 at = blob->address;
	bool deoptimised;

	if (!blob->method)
		return pc;
	if (jvm_exports(p->jvm, "nmethod::_deopt_handler_offset"))
		deoptimised = pc == at + peek_u32(p, at, "nmethod::_deopt_handler_offset") ||
			      pc == at + peek_u32(p, at, "nmethod::_deopt_mh_handler_offset");
	else
		deoptimised = pc == peek_u64(p, at, NMETHOD("_deopt_handler_begin")) ||
			      pc == peek_u64(p, at, NMETHOD("_deopt_mh_handler_begin"));
	if (!deoptimised)
		return pc;
	return read_u64(&p->mem, sp + peek_u32(p, at, "nmethod::_orig_pc_offset"));
}

static struct cursor scope_stream(struct peek *p, const struct blob *blob, u32 offset)
{
	u64 at = blob->address;
	u64 start = has_outer_tables(p->jvm)
			    ? peek_u64(p, at, "nmethod::_immutable_data") +
				      peek_u32(p, at, "nmethod::_scopes_data_offset")
			    : peek_u64(p, at, NMETHOD("_scopes_data_begin"));

	return target_view(p->mem.target, start + offset, MiB);
}

static u64 blob_metadata(struct peek *p, u64 at)
{
	if (jvm_exports(p->jvm, "CodeBlob::_mutable_data"))
		return peek_u64(p, at, "CodeBlob::_mutable_data") +
		       peek_u32(p, at, "CodeBlob::_relocation_size");
	if (has_outer_tables(p->jvm))
		return at + peek_u32(p, at, "CodeBlob::_data_offset") +
		       peek_u16(p, at, "nmethod::_metadata_offset");
	return at + peek_u32(p, at, "nmethod::_metadata_offset");
}

struct range blob_oops(struct peek *p, const struct blob *blob)
{
	u64 at = blob->address;

	if (jvm_exports(p->jvm, "CodeBlob::_mutable_data"))
		return (struct range){ blob->end, at + peek_u32(p, at, "CodeBlob::_size") };
	return (struct range){ has_outer_tables(p->jvm)
				       ? blob->end
				       : at + peek_u32(p, at, "nmethod::_oops_offset"),
			       blob_metadata(p, at) };
}

/* The stream offset of the scope of the first PcDesc at or after @pc, or 0. */
static u32 find_scope(struct peek *p, const struct blob *blob, u64 pc)
{
	bool outer = has_outer_tables(p->jvm);
	u64 at = blob->address, base = outer ? peek_u64(p, at, "nmethod::_immutable_data") : at;
	u32 first = peek_u32(p, at, "nmethod::_scopes_pcs_offset");
	u32 end = peek_u32(
		p, at, outer ? "nmethod::_scopes_data_offset" : "nmethod::_dependencies_offset");
	u64 size = MAX(peek_export(p, "PcDesc"), 1);
	u64 low = 0, count = end > first ? (end - first) / size : 0, high = count;

	while (low < high) {
		u64 middle = low + (high - low) / 2;

		if ((s32)peek_u32(p, base + first + middle * size, "PcDesc::_pc_offset") <
		    (s64)(pc - blob->code))
			low = middle + 1;
		else
			high = middle;
	}
	return low < count ? peek_u32(p, base + first + low * size, "PcDesc::_scope_decode_offset")
			   : 0;
}

u32 blob_scopes(struct jvm *jvm, const struct blob *blob, u64 pc, struct scope *scopes)
{
	struct peek p = jvm_peek(jvm);
	u32 offset = find_scope(&p, blob, pc), count = 0;

	for (u32 depth = 0; offset && depth < MAX_INLINED; depth++) {
		struct cursor stream = scope_stream(&p, blob, offset);
		struct scope scope;
		u64 index;

		offset = jvm_varint(jvm, &stream);
		index = jvm_varint(jvm, &stream);
		scope.method =
			read_u64(&p.mem, blob_metadata(&p, blob->address) + (index - 1) * WORD);
		/* Method entry has the index -1, and gets the line of the first bytecode. */
		scope.bytecode = jvm_varint(jvm, &stream) % MAX_LOCALS;
		scope.bytecode -= scope.bytecode > 0;
		scope.locals = jvm_varint(jvm, &stream);
		jvm_varint(jvm, &stream); /* its operands */
		scope.locks = jvm_varint(jvm, &stream);
		if (stream.failed || p.mem.failed)
			break;
		count = MIN(count, MAX_PLACES - 1);
		scopes[count++] = scope;
	}
	if (!count)
		scopes[count++] = (struct scope){ .method = blob->method, .bytecode = -1 };
	return count;
}

u32 first_stack_location(struct peek *p)
{
	return peek_u32(p, STATIC, "VMRegImpl::stack0");
}

static u32 decode_location(struct peek *p, u32 value)
{
	u32 number = value >> (peek_export(p, "Location::OFFSET_SHIFT") % 32);

	return value & peek_export(p, "Location::WHERE_MASK") ? number
							      : number + first_stack_location(p);
}

static bool is_narrow(struct peek *p, u32 value)
{
	return (value & peek_export(p, "Location::TYPE_MASK")) >>
		       (peek_export(p, "Location::TYPE_SHIFT") % 32) ==
	       peek_export(p, "Location::narrowoop");
}

int scope_slot_at(struct jvm *jvm, const struct blob *blob, const struct scope *scope, u32 location)
{
	struct peek p = jvm_peek(jvm);
	struct cursor stream = scope_stream(&p, blob, scope->locals);
	u32 count = scope->locals ? jvm_varint(jvm, &stream) : 0;

	for (u32 slot = 0; slot < MIN(count, MAX_LOCALS) && !stream.failed; slot++) {
		u32 code = jvm_varint(jvm, &stream), value = jvm_varint(jvm, &stream);

		if (code == VALUE_LOCATION && value & peek_export(&p, "Location::TYPE_MASK") &&
		    decode_location(&p, value) == location)
			return slot;
		if (code == VALUE_LONG || code == VALUE_DOUBLE)
			jvm_varint(jvm, &stream);
		if (code == VALUE_OBJECT || code > VALUE_OBJECT_ID)
			break;
	}
	return -1;
}

/* Each lock is the location of its lock record, its object, and whether the JIT eliminated it. */
u32 scope_locks(struct jvm *jvm, const struct blob *blob, const struct scope *scope,
		struct scope_lock *locks)
{
	struct peek p = jvm_peek(jvm);
	struct cursor stream = scope_stream(&p, blob, scope->locks);
	u32 left = scope->locks ? jvm_varint(jvm, &stream) : 0, count = 0;

	for (left = MIN(left, MAX_SCOPE_LOCKS); left; left--) {
		struct scope_lock lock = {};
		u32 code, value;

		jvm_varint(jvm, &stream);
		code = jvm_varint(jvm, &stream);
		value = jvm_varint(jvm, &stream);
		if (code == VALUE_CONSTANT_OBJECT)
			lock.constant =
				read_u64(&p.mem, blob_oops(&p, blob).start + (value - 1ul) * WORD);
		else if (code == VALUE_LOCATION)
			lock.entry =
				(struct map_entry){ is_narrow(&p, value) ? MAP_NARROW : MAP_WIDE,
						    decode_location(&p, value) };
		else
			break;
		if (!cursor_u8(&stream) && !stream.failed && !p.mem.failed)
			locks[count++] = lock;
	}
	return count;
}

/* A set is its header, pairs of a pc and an offset sorted by pc, and then the maps. */
bool frame_map_find(struct jvm *jvm, const struct blob *blob, u64 pc, struct frame_map *map)
{
	struct peek p = jvm_peek(jvm);
	u64 set = peek_u64(&p, blob->address, "CodeBlob::_oop_maps");
	u64 pairs = set + peek_export(&p, "ImmutableOopMapSet");
	u64 size = peek_export(&p, "ImmutableOopMapPair");
	u64 count = peek_u32(&p, set, "ImmutableOopMapSet::_count");

	for (u64 low = 0, high = count; low < high && !p.mem.failed;) {
		u64 middle = low + (high - low) / 2, pair = pairs + middle * size, found;
		u64 at = blob->code + peek_u32(&p, pair, "ImmutableOopMapPair::_pc_offset");

		if (at < pc) {
			low = middle + 1;
		} else if (at > pc) {
			high = middle;
		} else {
			found = pairs + count * size +
				peek_u32(&p, pair, "ImmutableOopMapPair::_oopmap_offset");
			map->kind_bits = is_jdk_11(jvm) ? peek_export(&p, "OopMapValue::type_bits")
							: KIND_BITS;
			p.mem.failed |=
				map->kind_bits != KIND_BITS && map->kind_bits != OLD_KIND_BITS;
			map->left = peek_u32(&p, found, "ImmutableOopMap::_count");
			map->stream = target_view(
				p.mem.target, found + peek_export(&p, "ImmutableOopMap"), 64 * KiB);
			return !p.mem.failed;
		}
	}
	return false;
}

bool frame_map_next(const struct jvm *jvm, struct frame_map *map, struct map_entry *entry)
{
	u32 value, kind;

	if (!map->left)
		return false;
	map->left--;
	value = jvm_varint(jvm, &map->stream);
	kind = value % (1u << map->kind_bits);
	entry->kind =
		map->kind_bits == KIND_BITS ? kind : (u32)__builtin_ctz(kind | BIT(MAP_DERIVED));
	entry->location = value >> map->kind_bits;
	entry->other = entry->kind >= MAP_SAVED ? jvm_varint(jvm, &map->stream) : 0;
	return !map->stream.failed;
}
