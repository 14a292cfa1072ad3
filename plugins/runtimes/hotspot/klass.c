/* Classes as the JVM keeps them: names, fields and loaders. */
#include <stdio.h>

#include "plugins/runtimes/hotspot/jvm.h"

#define MAX_FIELDS (2u << 16)

/* Of a CDS archive of JDK 11. */
#define LAST_CLASS_REGION 3

static const char *peek_symbol(struct peek *p, u64 symbol)
{
	void **known = hashmap_find_pointer(&p->jvm->symbols, symbol);
	struct cursor body;
	char *text;
	u16 length;

	if (known)
		return *known;
	length = peek_u16(p, symbol, "Symbol::_length");
	body = target_view(p->mem.target, symbol + peek_export(p, "Symbol::_body"), length);
	if (!length || body.len != length) {
		p->mem.failed = true;
		return "";
	}
	text = arena_printf(&p->jvm->heap->arena, "%.*s", length, (const char *)body.data);
	*hashmap_pointer_slot(&p->jvm->symbols, symbol) = text;
	return text;
}

const char *peek_pool_text(struct peek *p, u64 pool, u32 index)
{
	u64 entry = pool + peek_export(p, "ConstantPool") + (u64)index * WORD;

	return peek_symbol(p, read_u64(&p->mem, entry));
}

const char *klass_name(struct peek *p, u64 klass)
{
	return peek_symbol(p, peek_u64(p, klass, "Klass::_name"));
}

u64 klass_well_known(struct peek *p, const char *name)
{
	char field[128];

	snprintf(field, sizeof(field),
		 is_jdk_11(p->jvm)
			 ? "SystemDictionary::_well_known_klasses[SystemDictionary::%s_klass_knum]"
			 : "vmClasses::_klasses[static_cast<int>(vmClassID::%s_klass_knum)]",
		 name);
	return peek_u64(p, STATIC, field);
}

u64 klass_of_object(struct peek *p, u64 address)
{
	const struct encoding *encoding = &p->jvm->heap->runtime.encoding;
	u64 word = read_u64(&p->mem, address + encoding->key_offset);
	u64 key = word >> encoding->key_shift & encoding->key_mask;

	return klass_of_key(p->jvm, key);
}

/* A field as either encoding gives it. */
struct raw_field {
	u32 name, descriptor, offset, access;
	bool injected; /* by the JVM, whose own symbols then name it */
};

static const char *field_text(struct peek *p, u64 pool, const struct raw_field *raw, u32 index)
{
	if (!raw->injected)
		return peek_pool_text(p, pool, index);
	return peek_symbol(
		p,
		read_u64(&p->mem, peek_export(p, "Symbol::_vm_symbols[0]|vmSymbols::_symbols[0]") +
					  (u64)index * WORD));
}

static void add_field(struct peek *p, u64 klass, const struct raw_field *raw,
		      struct klass_fields *fields)
{
	u64 pool = peek_u64(p, klass, "InstanceKlass::_constants");
	struct klass_field field = {
		.name = field_text(p, pool, raw, raw->name),
		.letter = *field_text(p, pool, raw, raw->descriptor),
		.offset = raw->offset,
		.is_static = raw->access & ACC_STATIC,
	};

	if (!p->mem.failed)
		vec_push(fields, field);
}

static u16 peek_slot(struct peek *p, u64 slots, const char *which)
{
	return read_u16(&p->mem, slots + peek_export(p, which) * sizeof(u16));
}

/* Up to JDK 20: a few 16-bit slots for each field, and then one for each generic signature. */
static void list_slotted_fields(struct peek *p, u64 klass, struct klass_fields *fields)
{
	u64 array = peek_u64(p, klass, "InstanceKlass::_fields");
	u64 each = MAX(peek_export(p, "FieldInfo::field_slots"), 1);
	u64 end = peek_u32(p, array, "Array<int>::_length");

	for (u64 i = 0; i < MAX_FIELDS && (i + 1) * each <= end && !p->mem.failed; i++) {
		u64 slots = array + peek_export(p, "Array<u2>::_data") + i * each * sizeof(u16);
		u32 packed = (u32)peek_slot(p, slots, "FieldInfo::high_packed_offset") << 16 |
			     peek_slot(p, slots, "FieldInfo::low_packed_offset");
		struct raw_field raw = {
			.name = peek_slot(p, slots, "FieldInfo::name_index_offset"),
			.descriptor = peek_slot(p, slots, "FieldInfo::signature_index_offset"),
			.offset = packed >> (peek_export(p, "FIELDINFO_TAG_SIZE") % 32),
			.access = peek_slot(p, slots, "FieldInfo::access_flags_offset"),
		};

		raw.injected = raw.access & peek_export(p, "JVM_ACC_FIELD_INTERNAL");
		if (raw.access & peek_export(p, "JVM_ACC_FIELD_HAS_GENERIC_SIGNATURE"))
			end--;
		add_field(p, klass, &raw, fields);
	}
}

static bool has_flag(struct peek *p, u32 flags, const char *bit)
{
	return flags & BIT(peek_export(p, bit) % 32);
}

static void list_streamed_fields(struct peek *p, u64 klass, struct klass_fields *fields)
{
	u64 array = peek_u64(p, klass, "InstanceKlass::_fieldinfo_stream");
	struct cursor stream =
		target_view(p->mem.target, array + peek_export(p, "Array<u1>::_data"),
			    peek_u32(p, array, "Array<int>::_length"));
	u64 count = jvm_varint(p->jvm, &stream);

	count += jvm_varint(p->jvm, &stream);
	for (u64 i = 0; i < MIN(count, MAX_FIELDS) && !p->mem.failed; i++) {
		struct raw_field raw;
		u32 flags, extras;

		raw.name = jvm_varint(p->jvm, &stream);
		raw.descriptor = jvm_varint(p->jvm, &stream);
		raw.offset = jvm_varint(p->jvm, &stream);
		raw.access = jvm_varint(p->jvm, &stream);
		flags = jvm_varint(p->jvm, &stream);
		raw.injected = has_flag(p, flags, "FieldInfo::FieldFlags::_ff_injected");
		extras = has_flag(p, flags, "FieldInfo::FieldFlags::_ff_initialized") +
			 has_flag(p, flags, "FieldInfo::FieldFlags::_ff_generic") +
			 has_flag(p, flags, "FieldInfo::FieldFlags::_ff_contended");
		while (extras--)
			jvm_varint(p->jvm, &stream);
		p->mem.failed |= stream.failed;
		add_field(p, klass, &raw, fields);
	}
	p->mem.failed |= stream.failed;
}

void klass_list_fields(struct peek *p, u64 klass, struct klass_fields *fields)
{
	if (jvm_exports(p->jvm, "InstanceKlass::_fields"))
		list_slotted_fields(p, klass, fields);
	else
		list_streamed_fields(p, klass, fields);
}

u32 klass_field_offset(struct peek *p, u64 klass, const char *name)
{
	struct klass_fields fields = {};
	u32 offset = NO_FIELD;

	klass_list_fields(p, klass, &fields);
	vec_for_each(field, &fields)
		if (!strcmp(field->name, name))
			offset = field->offset;
	vec_free(&fields);
	return offset;
}

/* Add @address to @seen. False at the end of a list, or if the list has a cycle. */
static bool first_visit(struct peek *p, struct hashmap *seen, u64 address)
{
	if (!address || p->mem.failed)
		return false;
	if (seen->len >= MAX_CLASSES || (*hashmap_slot(seen, address))++)
		p->mem.failed = true;
	return !p->mem.failed;
}

void jvm_list_classes(struct jvm *jvm)
{
	struct peek p = jvm_peek(jvm);
	struct hashmap seen = {};

	if (jvm->classes_listed)
		return;
	jvm->classes_listed = jvm->classes_whole = true;
	for (u64 loader = peek_u64(&p, STATIC, "ClassLoaderDataGraph::_head");
	     first_visit(&p, &seen, loader);
	     loader = peek_u64(&p, loader, "ClassLoaderData::_next")) {
		struct peek each = jvm_peek(jvm);
		u64 klass = peek_u64(&each, loader, "ClassLoaderData::_klasses");

		vec_push(&jvm->loaders, loader);
		while (first_visit(&each, &jvm->classes, klass))
			klass = peek_u64(&each, klass, "Klass::_next_link");
		jvm->classes_whole &= !each.mem.failed;
	}
	jvm->classes_whole &= !p.mem.failed;
	hashmap_free(&seen);
}

void jvm_list_origins(struct heap *heap, struct java_origins *origins)
{
	struct jvm *jvm = heap->runtime.private;
	struct peek p = jvm_peek(jvm);
	u64 class = klass_well_known(&p, "Class");
	/* Older JVMs inject this field. Newer ones declare it in Class, under another name. */
	u32 injected = klass_field_offset(&p, class, "protection_domain");
	u32 domain =
		injected != NO_FIELD ? injected : klass_field_offset(&p, class, "protectionDomain");

	jvm_list_classes(jvm);
	hashmap_for_each(slot, &jvm->classes) {
		u64 klass = hashmap_key(slot);
		struct java_origin origin;

		p = jvm_peek(jvm);
		origin.name = klass_name(&p, klass);
		origin.mirror = peek_handle(&p, klass, "Klass::_java_mirror");
		origin.domain = domain == NO_FIELD ? 0 : peek_ref(&p, origin.mirror + domain);
		if (p.mem.failed)
			continue;
		vec_push(&origins->classes, origin);
		if (!strcmp(origin.name, LAUNCHER_CLASS))
			origins->main_mirror = peek_ref(
				&p, origin.mirror + klass_field_offset(&p, klass, LAUNCHER_FIELD));
	}
}

/* JDK 11 exports only the archive's header. Its first regions hold the classes, end to end. */
static struct range archive_by_header(struct peek *p)
{
	u64 info = peek_u64(p, STATIC, "FileMapInfo::_current_info"), first, last;

	if (!info)
		return (struct range){};
	first = peek_u64(p, info, "FileMapInfo::_header") +
		peek_export(p, "FileMapHeader::_space[0]");
	last = first + LAST_CLASS_REGION * peek_export(p, "CDSFileMapRegion");
	return (struct range){ peek_u64(p, first, "CDSFileMapRegion::_addr._base"),
			       peek_u64(p, last, "CDSFileMapRegion::_addr._base") +
				       peek_u64(p, last, "CDSFileMapRegion::_used") };
}

struct range jvm_archive(struct peek *p)
{
	if (is_jdk_11(p->jvm))
		return jvm_flag_is_on(p->jvm, "UseSharedSpaces") ? archive_by_header(p)
								 : (struct range){};
	return (struct range){ peek_u64(p, STATIC, "MetaspaceObj::_shared_metaspace_base"),
			       peek_u64(p, STATIC, "MetaspaceObj::_shared_metaspace_top") };
}

bool loader_is_for_hidden_class(struct peek *p, u64 loader)
{
	return peek_u8(p, loader,
		       "ClassLoaderData::_has_class_mirror_holder|ClassLoaderData::_is_anonymous");
}

bool loader_is_permanent(struct peek *p, u64 loader)
{
	struct peek in_heap = jvm_peek(p->jvm);
	u64 object;

	if (loader_is_for_hidden_class(p, loader))
		return false;
	object = peek_handle(p, loader, "ClassLoaderData::_class_loader");
	return !object ||
	       java_loader_is_permanent(klass_name(&in_heap, klass_of_object(&in_heap, object)));
}

u64 klass_unloadable_mirror(struct peek *p, u64 klass)
{
	u64 loader = peek_u64(p, klass, "Klass::_class_loader_data");

	/* A class of the CDS archive has no loader until it is loaded. */
	if (!loader || loader_is_permanent(p, loader))
		return 0;
	return peek_handle(p, klass, "Klass::_java_mirror");
}
