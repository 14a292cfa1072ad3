/* From a Klass to the layout of its instances. */
#include "plugins/runtimes/hotspot/jvm.h"

#define MAX_REF_RUNS	 (1u << 16)
#define MAX_ELEMENT_LOG2 3

/* The first letters of descriptors, by the JVM's BasicType. */
static const char element_letters[] = "????ZCFDBSIJL[";

/* A class is in its own table of supertypes, unless its hierarchy is too deep for that table. */
static bool looks_like_klass(struct peek *p, u64 klass)
{
	u32 own_slot = peek_u32(p, klass, "Klass::_super_check_offset");

	if (p->mem.failed ||
	    peek_u64(p, klass, "Klass::_primary_supers[0]") != klass_well_known(p, "Object"))
		return false;
	return own_slot == peek_export(p, "Klass::_secondary_super_cache") ||
	       read_u64(&p->mem, klass + own_slot) == klass;
}

/* An unloaded class looks valid until its memory is reused, so check the list of loaded classes. */
static bool is_klass(struct peek *p, u64 klass)
{
	struct range archive;

	jvm_list_classes(p->jvm);
	if (klass % WORD)
		return false;
	if (hashmap_find(&p->jvm->classes, klass))
		return true;
	archive = jvm_archive(p);
	if (p->jvm->classes_whole && (klass < archive.start || klass >= archive.end))
		return false;
	return looks_like_klass(p, klass);
}

static u32 helper_part(struct peek *p, u32 helper, const char *shift, const char *mask)
{
	return helper >> (peek_export(p, shift) % 32) & peek_export(p, mask);
}

static enum field_kind element_kind(struct peek *p, u32 helper)
{
	u32 basic = helper_part(p, helper, "Klass::_lh_element_type_shift",
				"Klass::_lh_element_type_mask");

	return basic < sizeof(element_letters) ? java_field_kind(element_letters[basic])
					       : FIELD_UNKNOWN;
}

static bool describe_array(struct peek *p, struct type *type, u32 helper)
{
	static const struct ref_run whole_element = { 0, 1 };
	u32 log2 = helper_part(p, helper, "Klass::_lh_log2_element_size_shift",
			       "Klass::_lh_log2_element_size_mask");

	if (log2 > MAX_ELEMENT_LOG2)
		return false;
	type->base_size = helper_part(p, helper, "Klass::_lh_header_size_shift",
				      "Klass::_lh_header_size_mask");
	type->elem_offset = type->base_size;
	type->elem_size = 1u << log2;
	type->length_offset = p->jvm->length_offset;
	if (element_kind(p, helper) == FIELD_REF) {
		type->elem_refs = &whole_element;
		type->nr_elem_refs = 1;
		if (type->elem_size != p->jvm->ref_size)
			return false;
	}
	return type->base_size >= type->length_offset + sizeof(u32);
}

/* The referent's offset if @klass is a soft or final reference. The oop map never lists it. */
static u32 kept_referent(struct jvm *jvm, u64 klass)
{
	struct peek p = jvm_peek(jvm);
	u32 offset = NO_FIELD;

	if (!peek_u8(&p, klass, "InstanceKlass::_reference_type"))
		return NO_FIELD;
	for (u32 depth = 0; klass && depth < MAX_CLASS_DEPTH && offset == NO_FIELD; depth++) {
		bool keeps = java_keeps_referent(klass_name(&p, klass));

		klass = peek_u64(&p, klass, "Klass::_super");
		if (keeps)
			offset = klass_field_offset(&p, klass, "referent");
	}
	if (p.mem.failed)
		heap_lacks(
			jvm->heap, LACKS_REFERENCES,
			"soft and final references cannot be distinguished from weak ones without their class names");
	return offset;
}

/* The map of references follows the InstanceKlass, its vtable and its itable. */
static bool describe_refs(struct peek *p, struct type *type, u64 klass)
{
	u64 tables = (u64)peek_u32(p, klass, "Klass::_vtable_len") +
		     peek_u32(p, klass, "InstanceKlass::_itable_len");
	u64 map = klass + peek_export(p, "InstanceKlass") + tables * WORD;
	u32 count = peek_u32(p, klass, "InstanceKlass::_nonstatic_oop_map_size");
	u32 referent = kept_referent(p->jvm, klass);
	struct ref_run *runs;

	if (count > MIN(MAX_REF_RUNS, type->base_size))
		return false;
	runs = arena_alloc(&p->jvm->heap->arena, (count + 1) * sizeof(*runs));
	type->refs = runs;
	/* The referent comes before all other fields. */
	if (referent != NO_FIELD) {
		runs[type->nr_refs++] = (struct ref_run){ referent, 1 };
		type->loose_offset = 1 + referent;
	}
	if (count && !target_read(p->mem.target, map, runs + type->nr_refs, count * sizeof(*runs)))
		return false;
	type->nr_refs += count;
	for (u32 i = 0; i < type->nr_refs; i++)
		if (runs[i].offset + (u64)runs[i].count * p->jvm->ref_size > type->base_size)
			return false;
	return true;
}

static bool holds_int(const struct type *type, u32 offset)
{
	return (u64)offset + sizeof(u32) <= type->base_size;
}

static bool describe_chunk(struct peek *p, struct type *type, u64 klass)
{
	struct jvm *jvm = p->jvm;
	u32 size = klass_field_offset(p, klass, "size"), sp = klass_field_offset(p, klass, "sp");
	u32 flags = klass_field_offset(p, klass, "flags");

	/* The JVM has one such class; a second would change the offsets under the first. */
	if (jvm->chunk_size_offset || !holds_int(type, size) || !holds_int(type, sp) ||
	    !holds_int(type, flags))
		return false;
	jvm->chunk_size_offset = size;
	jvm->chunk_sp_offset = sp;
	jvm->chunk_flags_offset = flags;
	return true;
}

static bool describe_instance(struct peek *p, struct type *type, u64 klass, const char *name)
{
	static const enum object_shape mirror = SHAPE_MIRROR, chunk = SHAPE_STACK_CHUNK;
	const struct jvm *jvm = p->jvm;

	if (!describe_refs(p, type, klass))
		return false;
	if (klass == klass_well_known(p, "String"))
		type->flags |= TYPE_STRING;
	if (klass == klass_well_known(p, "Class")) {
		type->flags |= TYPE_CUSTOM_SIZE | TYPE_CUSTOM_REFS;
		type->private = (void *)&mirror;
		return holds_int(type, jvm->mirror_size_offset) &&
		       holds_int(type, jvm->mirror_refs_offset);
	}
	if (!strcmp(name, STACK_CHUNK_CLASS)) {
		type->flags |= TYPE_CUSTOM_SIZE | TYPE_CUSTOM_REFS;
		type->private = (void *)&chunk;
		return describe_chunk(p, type, klass);
	}
	return true;
}

bool jvm_describe_type(struct heap *heap, struct type *type)
{
	struct peek p = jvm_peek(heap->runtime.private), names = p;
	u64 klass = klass_of_key(p.jvm, type->key);
	const char *name;
	s32 helper;

	if (!is_klass(&p, klass))
		return false;
	name = klass_name(&names, klass);
	helper = peek_u32(&p, klass, "Klass::_layout_helper");
	if (java_is_filler(name))
		type->flags |= TYPE_FREE;
	/*
	 * The original of a copied object keeps its class pointer, so every object must be checked.
	 */
	if (p.jvm->copying)
		type->flags |= TYPE_CUSTOM_SIZE;
	type->keeps = klass_unloadable_mirror(&p, klass);
	if (helper < 0)
		return describe_array(&p, type, helper) && !p.mem.failed;
	type->base_size = ALIGN_DOWN((u32)helper, WORD);
	return type->base_size && describe_instance(&p, type, klass, name) && !p.mem.failed;
}

void jvm_name_class(struct heap *heap, u64 key, struct strbuf *name)
{
	struct peek p = jvm_peek(heap->runtime.private);
	u64 klass = klass_of_key(p.jvm, key);

	java_add_name(name, klass_name(&p, klass));
	if (p.mem.failed) {
		strbuf_printf(name, "<class %#" PRIx64 ">", klass);
		target_warn(heap->target, "the names of some classes are not in the dump");
	}
}

void jvm_name_type(struct heap *heap, struct type *type, struct strbuf *name)
{
	jvm_name_class(heap, type->key, name);
}

void jvm_detail_type(struct heap *heap, struct type *type)
{
	struct peek p = jvm_peek(heap->runtime.private);
	u64 klass = klass_of_key(p.jvm, type->key);
	struct klass_fields fields = {};
	u64 parent;

	/* The superclass that the JVM gives an array is only there for its type checks. */
	if (type->elem_size) {
		type->element.kind = element_kind(&p, peek_u32(&p, klass, "Klass::_layout_helper"));
		parent = klass_well_known(&p, "Object");
	} else {
		parent = peek_u64(&p, klass, "Klass::_super");
		klass_list_fields(&p, klass, &fields);
	}
	if (parent)
		type->parent = heap_type(heap, klass_key(p.jvm, parent));
	vec_for_each(field, &fields)
		if (!field->is_static)
			type_add_field(heap, type, field->name, field->offset,
				       java_field_kind(field->letter), NULL);
	vec_free(&fields);
}
