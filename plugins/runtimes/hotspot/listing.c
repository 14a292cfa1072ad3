/*
 * The bytecode of the program's classes. When the JVM links a class it gives it a cache of constants,
 * rewrites operands to index that in little-endian order, and later replaces some opcodes.
 */
#include "formats/bytecode/bytecode.h"
#include "plugins/runtimes/hotspot/code.h"

#define ACC_PRIVATE 0x02
#define ACC_BRIDGE  0x40

/* The kinds of a method handle. */
#define REF_INVOKE_STATIC 6
#define REF_CONSTRUCT	  8

#define MAX_ARRAY_LENGTH (1u << 16)

static const u8 originals[UINT8_MAX + 1] = {
	[203 ... 210] = BYTECODE_GETFIELD,
	[211 ... 219] = BYTECODE_PUTFIELD,
	[220 ... 223] = BYTECODE_ALOAD_0,
	[224 ... 226] = BYTECODE_ILOAD,
	[227] = BYTECODE_INVOKEVIRTUAL,
	[228 ... 229] = BYTECODE_LOOKUPSWITCH,
	[230] = BYTECODE_LDC,
	[231] = BYTECODE_LDC_W,
	[232] = BYTECODE_RETURN,
	[233] = BYTECODE_INVOKEVIRTUAL,
	[234] = BYTECODE_GETFIELD,
	[235] = BYTECODE_PUTFIELD,
	[236] = BYTECODE_ALOAD_0,
	[237] = BYTECODE_ILOAD,
};

struct class_reader {
	struct bytecode_reader bytecode;
	struct peek p;
	u64 pool, cache;
	struct hashmap constants; /* by opcode and operand: 1 + an index in @known */
	VEC(struct constant) known;
};

/* Most entries of a pool are two indexes. */
struct pair {
	u16 low, high;
};

static struct pair pool_pair(struct class_reader *c, u32 index)
{
	u32 word = read_u32(&c->p.mem, c->pool + peek_export(&c->p, "ConstantPool") + index * WORD);

	return (struct pair){ word, word >> 16 };
}

static u32 class_named(struct listing *listing, const char *name)
{
	struct strbuf dotted = {};
	u32 class;

	java_add_name(&dotted, name);
	class = listing_class(listing, strbuf_text(&dotted));
	strbuf_free(&dotted);
	return class;
}

static const char *pool_class_name(struct class_reader *c, u32 index)
{
	return peek_pool_text(&c->p, c->pool, pool_pair(c, index).high);
}

/* A field or a method is a class and then a pair of a name and a descriptor. */
static bool read_member(struct class_reader *c, u32 index, struct constant *constant)
{
	struct pair member = pool_pair(c, index), texts = pool_pair(c, member.high);
	const char *class = pool_class_name(c, member.low);
	const char *name = peek_pool_text(&c->p, c->pool, texts.low);
	struct listing *listing = c->bytecode.listing;

	if (!descriptor_parse(&constant->descriptor, peek_pool_text(&c->p, c->pool, texts.high)) ||
	    c->p.mem.failed)
		return false;
	constant->index = listing_member(listing, class_named(listing, class), name,
					 constant->descriptor.nr_arguments);
	return constant->index;
}

static u16 bootstrap_word(struct class_reader *c, u64 index)
{
	u64 array = peek_u64(&c->p, c->pool, "ConstantPool::_operands");

	return read_u16(&c->p.mem,
			array + peek_export(&c->p, "Array<u2>::_data") + index * sizeof(u16));
}

/*
 * The array of bootstrap methods begins with the place of each. There lie a method handle, a count,
 * and the arguments; a lambda's second one is the handle of its body.
 */
static bool read_call_site(struct class_reader *c, u32 index, struct constant *constant)
{
	struct pair site = pool_pair(c, index), body = {};
	u64 at = bootstrap_word(c, 2ul * site.low) | (u64)bootstrap_word(c, 2ul * site.low + 1)
							     << 16;
	const char *factory =
		pool_class_name(c, pool_pair(c, pool_pair(c, bootstrap_word(c, at)).high).low);

	constant->kind = starts_with(factory, "java/lang/") ? OP_OTHER : OP_OPAQUE;
	if (!strcmp(factory, "java/lang/invoke/LambdaMetafactory")) {
		body = pool_pair(c, bootstrap_word(c, at + 3));
		constant->is_static = body.low == REF_INVOKE_STATIC;
		constant->kind = OP_BIND;
		if (!read_member(c, body.high, constant))
			return false;
	}
	if (!descriptor_parse(&constant->descriptor,
			      peek_pool_text(&c->p, c->pool, pool_pair(c, site.high).high)))
		return false;
	/* A constructor's first parameter is not among what is captured. */
	if (constant->kind == OP_BIND && body.low == REF_CONSTRUCT &&
	    constant->descriptor.nr_arguments)
		constant->kind = OP_OPAQUE;
	return true;
}

/* Newer JVMs have an array for each kind of entry in the cache. */
static u32 uncached_index(struct class_reader *c, u8 opcode, u64 index)
{
	static const struct {
		const char *array, *entry, *index;
	} kinds[] = {
		{ "ConstantPoolCache::_resolved_field_entries", "ResolvedFieldEntry",
		  "ResolvedFieldEntry::_cpool_index" },
		{ "ConstantPoolCache::_resolved_method_entries", "ResolvedMethodEntry",
		  "ResolvedMethodEntry::_cpool_index" },
		{ "ConstantPoolCache::_resolved_indy_entries", "ResolvedIndyEntry",
		  "ResolvedIndyEntry::_cpool_index" },
	};
	size_t kind = (opcode >= BYTECODE_INVOKEVIRTUAL) + (opcode == BYTECODE_INVOKEDYNAMIC);
	struct peek *p = &c->p;

	if (jvm_exports(p->jvm, kinds[kind].array))
		return peek_u16(p,
				peek_u64(p, c->cache, kinds[kind].array) + WORD +
					index * peek_export(p, kinds[kind].entry),
				kinds[kind].index);
	return peek_u16(p,
			c->cache + peek_export(p, "ConstantPoolCache") +
				index * peek_export(p, "ConstantPoolCacheEntry"),
			"ConstantPoolCacheEntry::_indices");
}

static bool read_constant(struct class_reader *c, u8 opcode, u32 operand, struct constant *constant)
{
	u32 index = __builtin_bswap16(operand);

	if (opcode == BYTECODE_NEW) {
		constant->index = class_named(c->bytecode.listing, pool_class_name(c, index));
		return true;
	}
	if (c->cache)
		index = uncached_index(c, opcode, (s32)operand < 0 ? ~operand : operand);
	return opcode == BYTECODE_INVOKEDYNAMIC ? read_call_site(c, index, constant)
						: read_member(c, index, constant);
}

static bool look_up(struct bytecode_reader *reader, u8 opcode, struct cursor bytes,
		    struct constant *constant)
{
	struct class_reader *c = container_of(reader, struct class_reader, bytecode);
	u32 operand = opcode == BYTECODE_INVOKEDYNAMIC ? cursor_u32(&bytes) : cursor_u16(&bytes);
	u64 *known = hashmap_slot(&c->constants, (u64)opcode << 32 | operand);

	if (!*known) {
		if (!read_constant(c, opcode, operand, constant) || c->p.mem.failed)
			return false;
		vec_push(&c->known, *constant);
		*known = c->known.len;
	}
	*constant = c->known.items[*known - 1];
	return true;
}

static bool decode_body(struct class_reader *c, u64 constant, u16 size)
{
	struct peek *p = &c->p;
	struct cursor code =
		target_view(p->mem.target, constant + peek_export(p, "ConstMethod"), size);
	u16 count;
	u64 row = method_table(p, constant, TABLE_HANDLERS, &count);

	for (; count && !p->mem.failed; count--, row += peek_export(p, "ExceptionTableElement"))
		listing_add_op(c->bytecode.listing,
			       (struct op){ OP_HANDLER, .pushes = 1,
					    .operand = peek_u16(
						    p, row, "ExceptionTableElement::handler_pc") });
	return code.len == size && bytecode_decode(&c->bytecode, code) && !p->mem.failed;
}

/* Bridge methods are skipped: they would look like the only caller of the method that they call. */
static void define_method(struct class_reader *c, u32 class, u64 method)
{
	struct listing *listing = c->bytecode.listing;
	struct peek *p = &c->p;
	u64 constant = peek_u64(p, method, "Method::_constMethod");
	u16 flags = peek_u16(p, method, "Method::_access_flags");
	u16 size = peek_u16(p, constant, "ConstMethod::_code_size");
	const char *name = method_text(p, method, "ConstMethod::_name_index");
	struct body body = { .has_receiver = !(flags & ACC_STATIC), .handle = method };
	struct descriptor descriptor;

	p->mem.failed |= !descriptor_parse(&descriptor,
					   method_text(p, method, "ConstMethod::_signature_index"));
	if (p->mem.failed || (flags & ACC_BRIDGE))
		return;
	body.member = listing_member(listing, class, name, descriptor.nr_arguments);
	body.nr_parameters = descriptor.argument_slots + body.has_receiver;
	listing_define_member(listing, body.member,
			      flags & ACC_PRIVATE		  ? 0
			      : body.has_receiver && *name != '<' ? MEMBER_VIRTUAL | MEMBER_VISIBLE
								  : MEMBER_VISIBLE);
	if (size && listing_begin_body(listing, &body))
		listing_end_body(listing, decode_body(c, constant, size));
}

/* The pointers in the array that @field of @klass leads to. */
static struct cursor klass_array(struct peek *p, u64 klass, const char *field)
{
	u64 array = peek_u64(p, klass, field);
	u64 length = peek_u32(p, array, "Array<int>::_length");
	struct cursor items =
		target_view(p->mem.target, array + WORD, MIN(length, MAX_ARRAY_LENGTH) * WORD);

	p->mem.failed |= items.len != length * WORD;
	return items;
}

static void define_class(struct jvm *jvm, struct listing *listing, u64 klass, u32 class)
{
	struct class_reader c = { { listing, originals, look_up }, jvm_peek(jvm) };
	struct peek *p = &c.p;
	u64 parent = peek_u64(p, klass, "Klass::_super");
	struct klass_fields fields = {};
	struct cursor items;

	c.pool = peek_u64(p, klass, "InstanceKlass::_constants");
	c.cache = peek_u64(p, c.pool, "ConstantPool::_cache");
	listing_define_class(listing, class,
			     parent ? class_named(listing, klass_name(p, parent)) : 0);
	for (items = klass_array(p, klass, "InstanceKlass::_local_interfaces");
	     cursor_left(&items) && !p->mem.failed;)
		listing_add_interface(listing, class,
				      class_named(listing, klass_name(p, cursor_u64(&items))));
	klass_list_fields(p, klass, &fields);
	vec_for_each(field, &fields)
		listing_define_member(listing, listing_member(listing, class, field->name, A_FIELD),
				      0);
	for (items = klass_array(p, klass, "InstanceKlass::_methods");
	     cursor_left(&items) && !p->mem.failed;)
		define_method(&c, class, cursor_u64(&items));
	listing->whole &= !p->mem.failed;
	vec_free(&fields);
	vec_free(&c.known);
	hashmap_free(&c.constants);
}

/* A lambda's class only calls its body. Of a class that is loaded several times, one copy is read. */
static void add_class(struct jvm *jvm, struct listing *listing, u64 klass, struct strbuf *dotted)
{
	struct peek p = jvm_peek(jvm);
	const char *name = klass_name(&p, klass);
	u32 class;

	listing->whole &= !p.mem.failed;
	if (p.mem.failed || *name == '[' || strstr(name, "$$Lambda"))
		return;
	dotted->len = 0;
	java_add_name(dotted, name);
	if (!java_class_is_programs(jvm->heap, strbuf_text(dotted)))
		return;
	class = listing_class(listing, strbuf_text(dotted));
	if (!listing->classes.items[class].own)
		define_class(jvm, listing, klass, class);
}

static void decode(struct heap *heap, struct listing *listing)
{
	struct jvm *jvm = heap->runtime.private;
	struct u64_vec klasses = {};
	struct strbuf name = {};

	jvm_list_classes(jvm);
	listing->whole &= jvm->classes_whole;
	hashmap_for_each(slot, &jvm->classes)
		vec_push(&klasses, hashmap_key(slot));
	vec_sort(&klasses, compare_u64);
	vec_for_each(klass, &klasses)
		add_class(jvm, listing, *klass, &name);
	vec_free(&klasses);
	strbuf_free(&name);
}

static void locate(struct heap *heap, u64 method, u32 offset, struct place *place)
{
	struct strbuf name = {};

	*place = scope_place(heap->runtime.private, &(struct scope){ method, offset });
	if (place->function && java_add_enclosing_method(&name, place->function))
		place->function = strbuf_keep(&name, &heap->arena);
}

const struct code_ops jvm_code_ops = {
	.decode = decode,
	.locate = locate,
};
