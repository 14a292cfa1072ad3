/* Making shapes, from signatures and from the method tables that are left. */
#include <stdio.h>

#include "plugins/runtimes/coreclr/program/program.h"
#include "plugins/runtimes/coreclr/salvage/shape.h"

#define MAX_SHAPES	 (1u << 19)
#define MAX_ASSEMBLIES	 4096
#define MAX_ARGUMENTS	 32
#define MAX_NAME_SIZE	 1024
#define TYPE_DEF_ACCESS	 0x7u
#define TYPE_DEF_PUBLIC	 0x1u
#define FIELD_DEF_FLAGS	 0
#define FIELD_IS_STATIC	 0x10u
#define FIELD_NOT_STORED 0x140u /* a constant, or data in the image */
#define SPEC_SIGNATURE	 0

static struct assembly *add_assembly(struct shapes *s, const struct metadata *md)
{
	struct assembly *assembly = arena_alloc(&s->clr->arena, sizeof(*assembly));
	struct strbuf name = {};

	assembly->md = *md;
	for (u32 row = 1; row <= md->tables[MD_TYPE_DEF].count && shapes_go_on(s); row++) {
		u32 access = metadata_cell(md, MD_TYPE_DEF, row, TYPE_DEF_FLAGS) & TYPE_DEF_ACCESS;
		struct strmap_entry *entry;

		name.len = 0;
		if (!metadata_type_name(md, MD_TOKEN(MD_TYPE_DEF, row), &name))
			continue;
		/* Where names collide, references from other assemblies are to the public type. */
		entry = strmap_add(&s->definitions, strbuf_text(&name));
		if (!entry->value || access == TYPE_DEF_PUBLIC)
			entry->value = (u64)s->assemblies.len << 32 | row;
	}
	strbuf_free(&name);
	vec_push(&s->assemblies, assembly);
	return assembly;
}

/* The type map is created with the Module but stored separately, so it may be lost on its own. */
static bool has_map(struct clr *clr, const struct clr_module *module)
{
	for (u32 row = 1; module->address && row <= module->metadata.tables[MD_TYPE_DEF].count;
	     row++)
		if (clr_resolve_token(clr, module->address, MD_TOKEN(MD_TYPE_DEF, row)))
			return true;
	return false;
}

void shapes_init(struct shapes *s, struct clr *clr)
{
	*s = (struct shapes){ clr };
	clr_find_program(clr);
	vec_for_each(each, &clr->modules) {
		struct clr_module *module = *each;
		struct assembly *assembly;

		if (!module->has_metadata || s->assemblies.len == MAX_ASSEMBLIES ||
		    !shapes_go_on(s))
			continue;
		assembly = add_assembly(s, &module->metadata);
		assembly->is_programs = module->is_programs;
		assembly->module = has_map(clr, module) ? module->address : 0;
		if (module->address)
			*hashmap_pointer_slot(&s->by_module, module->address & CLR_TABLE_MASK) =
				assembly;
	}
}

bool shape_may_be_loaded(const struct shapes *s, const struct shape *shape)
{
	return !shape->assembly || !shape->assembly->module ||
	       clr_resolve_token(s->clr, shape->assembly->module,
				 MD_TOKEN(MD_TYPE_DEF, shape->row));
}

void shapes_free(struct shapes *s)
{
	vec_for_each(shape, &s->list) {
		vec_free(&(*shape)->fields);
		vec_free(&(*shape)->refs);
		vec_free(&(*shape)->ancestors);
		vec_free(&(*shape)->children);
		vec_free(&(*shape)->descendants);
	}
	vec_free(&s->list);
	vec_free(&s->assemblies);
	hashmap_free(&s->by_module);
	strmap_free(&s->definitions);
	strmap_free(&s->known);
}

struct shape_key {
	const struct assembly *assembly;
	u32 row;
	u16 code, nr_arguments;
	struct shape *arguments[MAX_ARGUMENTS];
};

/* A shape with no TypeDef is identified by its kind, its code and whether it is open. */
static void make_key(struct shape_key *key, const struct shape *draft)
{
	key->assembly = draft->assembly;
	key->row = draft->assembly ? draft->row : draft->kind << 1 | (*draft->name == '?');
	key->code = draft->assembly ? 0 : draft->code;
	key->nr_arguments = draft->nr_arguments;
	for (u32 i = 0; i < draft->nr_arguments; i++)
		key->arguments[i] = draft->arguments[i];
}

static size_t key_size(const struct shape_key *key)
{
	return offsetof(struct shape_key, arguments) + key->nr_arguments * sizeof(struct shape *);
}

static struct shape *find_kept(struct shapes *s, const struct shape *draft)
{
	const struct strmap_entry *entry;
	struct shape_key key;

	make_key(&key, draft);
	entry = strmap_find_bytes(&s->known, &key, key_size(&key));
	return entry ? entry->pointer : NULL;
}

/* Intern @draft: return the single stored shape that equals it. */
static struct shape *keep(struct shapes *s, struct shape draft)
{
	struct arena *arena = &s->clr->arena;
	struct strmap_entry *entry;
	struct shape_key key;

	if (s->list.len >= MAX_SHAPES || strlen(draft.name) > MAX_NAME_SIZE)
		draft = (struct shape){ "?" };
	make_key(&key, &draft);
	entry = strmap_add_bytes(&s->known, &key, key_size(&key));
	if (!entry->pointer) {
		draft.name = arena_strdup(arena, draft.name);
		draft.index = s->list.len;
		draft.has_open_part = !strcmp(draft.name, "?");
		draft.has_programs_part = draft.assembly && draft.assembly->is_programs;
		for (u32 i = 0; i < draft.nr_arguments; i++) {
			draft.has_open_part |= draft.arguments[i]->has_open_part;
			draft.has_programs_part |= draft.arguments[i]->has_programs_part;
		}
		if (draft.nr_arguments)
			draft.arguments = arena_copy(arena, draft.arguments,
						     draft.nr_arguments * sizeof(struct shape *));
		entry->pointer = arena_copy(arena, &draft, sizeof(draft));
		vec_push(&s->list, entry->pointer);
	}
	return entry->pointer;
}

static struct shape *unknown(struct shapes *s, bool is_held)
{
	return keep(s, (struct shape){ "?", is_held ? SHAPE_ANY : SHAPE_UNKNOWN });
}

static struct shape *shape_of_code(struct shapes *s, u8 code)
{
	const char *simple = clr_primitive_name(code);
	char name[32];

	if (code == ELEMENT_STRING)
		return keep(s, (struct shape){ "System.String", SHAPE_STRING });
	if (code == ELEMENT_OBJECT)
		return keep(s, (struct shape){ "System.Object", SHAPE_ANY });
	if (!simple || code == ELEMENT_VOID)
		return unknown(s, false);
	snprintf(name, sizeof(name), "System.%s", simple);
	return keep(s, (struct shape){ name, SHAPE_NUMBER, .code = code });
}

struct shape *shape_of_string(struct shapes *s)
{
	return shape_of_code(s, ELEMENT_STRING);
}

static struct shape *array_of(struct shapes *s, struct shape *element)
{
	char *name = xasprintf("%s[]", element->name);
	struct shape *array = keep(
		s, (struct shape){ name, SHAPE_ARRAY, .nr_arguments = 1, .arguments = &element });

	free(name);
	return array;
}

/* In "Map`2+Node", the arguments take the place of the count. */
static void add_name(struct strbuf *out, const char *name, const struct shape *draft)
{
	u32 next = 0;

	while (*name) {
		char *rest = NULL;
		u64 count = *name == '`' ? strtoul(name + 1, &rest, 10) : 0;

		if (!count || count > draft->nr_arguments - next) {
			strbuf_add(out, name++, 1);
			continue;
		}
		for (u32 i = 0; i < count; i++)
			strbuf_printf(out, "%s%s%s", i ? ", " : "<", draft->arguments[next++]->name,
				      i + 1 == count ? ">" : "");
		name = rest;
	}
}

struct shape *shape_instantiate(struct shapes *s, struct assembly *assembly, u32 row,
				struct shape **arguments, u32 count)
{
	const struct metadata *md = &assembly->md;
	struct shape draft = { .kind = SHAPE_CLASS,
			       .assembly = assembly,
			       .row = row,
			       .flags = metadata_cell(md, MD_TYPE_DEF, row, TYPE_DEF_FLAGS),
			       .nr_arguments = count,
			       .arguments = arguments };
	struct strbuf plain = {}, name = {};
	struct u32_vec fields = {};
	struct shape *shape = find_kept(s, &draft);

	if (shape)
		return shape;
	metadata_type_name(md, metadata_cell(md, MD_TYPE_DEF, row, TYPE_DEF_EXTENDS), &plain);
	if (!strcmp(strbuf_text(&plain), "System.Enum")) {
		struct cursor signature;

		shape_list_fields(&draft, false, &fields);
		signature = metadata_blob(md, MD_FIELD, fields.len ? fields.items[0] : 0,
					  FIELD_DEF_SIGNATURE);
		cursor_u8(&signature);
		draft.code = cursor_u8(&signature);
		draft.kind = clr_primitive_name(draft.code) ? SHAPE_NUMBER : SHAPE_UNKNOWN;
	} else if (!strcmp(strbuf_text(&plain), "System.ValueType") &&
		   !(draft.flags & TYPE_DEF_ABSTRACT)) {
		draft.kind = SHAPE_STRUCT;
	}
	plain.len = 0;
	metadata_type_name(md, MD_TOKEN(MD_TYPE_DEF, row), &plain);
	add_name(&name, strbuf_text(&plain), &draft);
	draft.name = strbuf_text(&name);
	if (!strcmp(draft.name, "System.Object") || !strcmp(draft.name, "System.String"))
		shape = shape_of_code(s, ends_with(draft.name, "Object") ? ELEMENT_OBJECT
									 : ELEMENT_STRING);
	else
		shape = keep(s, draft);
	vec_free(&fields);
	strbuf_free(&plain);
	strbuf_free(&name);
	return shape;
}

/* The names of a TypeDef and of the types around it each end in the number of parameters they add. */
static u32 count_parameters(const struct metadata *md, u32 row)
{
	struct strbuf name = {};
	u64 count = 0;

	metadata_type_name(md, MD_TOKEN(MD_TYPE_DEF, row), &name);
	for (const char *at = strbuf_text(&name); (at = strchr(at, '`')); at++)
		count += MIN(strtoul(at + 1, NULL, 10), (unsigned long)MAX_ARGUMENTS);
	strbuf_free(&name);
	return MIN(count, MAX_ARGUMENTS);
}

struct shape *shape_of_row(struct shapes *s, struct assembly *assembly, u32 row)
{
	u32 count = count_parameters(&assembly->md, row);
	struct shape *arguments[MAX_ARGUMENTS];

	for (u32 i = 0; i < count; i++)
		arguments[i] = unknown(s, true);
	return shape_instantiate(s, assembly, row, arguments, count);
}

struct shape *shape_of_name(struct shapes *s, const char *name)
{
	const struct strmap_entry *found = strmap_find(&s->definitions, name);

	return found ? shape_of_row(s, s->assemblies.items[found->value >> 32], (u32)found->value)
		     : unknown(s, true);
}

struct shape *shape_generalize(struct shapes *s, struct shape *shape)
{
	struct shape *arguments[MAX_ARGUMENTS];

	if (!shape->assembly)
		return shape;
	for (u32 i = 0; i < shape->nr_arguments; i++)
		arguments[i] =
			shape_is_held(shape->arguments[i]) ? unknown(s, true) : shape->arguments[i];
	return shape_instantiate(s, shape->assembly, shape->row, arguments, shape->nr_arguments);
}

/* @token is a TypeDef or TypeRef of @assembly. NULL if its own assembly is missing. */
static struct shape *resolve(struct shapes *s, struct assembly *assembly, u32 token,
			     struct shape **arguments, u32 count)
{
	const struct strmap_entry *found = NULL;
	struct strbuf name = {};

	if (MD_TOKEN_TABLE(token) == MD_TYPE_DEF)
		return shape_instantiate(s, assembly, MD_TOKEN_ROW(token), arguments, count);
	if (metadata_type_name(&assembly->md, token, &name))
		found = strmap_find_bytes(&s->definitions, name.items, name.len);
	strbuf_free(&name);
	return found ? shape_instantiate(s, s->assemblies.items[found->value >> 32],
					 (u32)found->value, arguments, count)
		     : NULL;
}

static struct shape *decode(struct shapes *s, struct shape *owner, struct cursor *signature);

static struct shape *decode_named(struct shapes *s, struct shape *owner, struct cursor *signature,
				  u8 code)
{
	struct shape *arguments[MAX_ARGUMENTS];
	bool is_generic = code == ELEMENT_GENERICINST;
	bool is_held = (is_generic ? cursor_u8(signature) : code) == ELEMENT_CLASS;
	u32 token = signature_token(signature),
	    count = is_generic ? signature_number(signature) : 0;

	signature->failed |= count > MAX_ARGUMENTS;
	for (u32 i = 0; i < count && !signature->failed; i++)
		arguments[i] = decode(s, owner, signature);
	if (signature->failed)
		return unknown(s, is_held);
	return resolve(s, owner->assembly, token, arguments, count) ?: unknown(s, is_held);
}

static struct shape *decode_code(struct shapes *s, struct shape *owner, struct cursor *signature,
				 u8 code)
{
	u32 index;

	switch (code) {
	case ELEMENT_CMOD_REQD:
	case ELEMENT_CMOD_OPT:
		signature_token(signature);
		return decode(s, owner, signature);
	case ELEMENT_CLASS:
	case ELEMENT_VALUETYPE:
	case ELEMENT_GENERICINST:
		return decode_named(s, owner, signature, code);
	case ELEMENT_VAR:
		index = signature_number(signature);
		return index < owner->nr_arguments ? owner->arguments[index] : unknown(s, false);
	case ELEMENT_SZARRAY:
		return array_of(s, decode(s, owner, signature));
	/* The rest of these is not read, so nothing may follow them. */
	case ELEMENT_ARRAY:
		signature->failed = true;
		return unknown(s, true);
	case ELEMENT_PTR:
	case ELEMENT_FNPTR:
		signature->failed = true;
		return shape_of_code(s, ELEMENT_I);
	}
	return shape_of_code(s, code);
}

static struct shape *decode(struct shapes *s, struct shape *owner, struct cursor *signature)
{
	struct shape *shape;

	signature->failed |= !shapes_go_on(s);
	if (signature->failed)
		return unknown(s, false);
	s->depth++;
	shape = decode_code(s, owner, signature, cursor_u8(signature));
	s->depth--;
	return shape;
}

struct shape *shape_of_field(struct shapes *s, struct shape *owner, u32 row)
{
	struct cursor signature =
		metadata_blob(&owner->assembly->md, MD_FIELD, row, FIELD_DEF_SIGNATURE);

	cursor_u8(&signature); /* says that it is a field's */
	return decode(s, owner, &signature);
}

struct shape *shape_of_token(struct shapes *s, struct shape *owner, u32 token)
{
	struct cursor signature = metadata_blob(&owner->assembly->md, MD_TYPE_SPEC,
						MD_TOKEN_ROW(token), SPEC_SIGNATURE);

	if (MD_TOKEN_TABLE(token) == MD_TYPE_SPEC)
		return decode(s, owner, &signature);
	return (MD_TOKEN_ROW(token) ? resolve(s, owner->assembly, token, NULL, 0) : NULL)
		       ?: unknown(s, false);
}

struct shape *shape_of_parent(struct shapes *s, struct shape *owner)
{
	return shape_of_token(
		s, owner,
		metadata_cell(&owner->assembly->md, MD_TYPE_DEF, owner->row, TYPE_DEF_EXTENDS));
}

void shape_list_fields(const struct shape *shape, bool statics, struct u32_vec *rows)
{
	const struct metadata *md = &shape->assembly->md;
	u32 first = metadata_cell(md, MD_TYPE_DEF, shape->row, TYPE_DEF_FIELDS);
	u32 end = MIN(md->tables[MD_FIELD].count + 1, first + UINT16_MAX);

	if (shape->row < md->tables[MD_TYPE_DEF].count)
		end = MIN(end, metadata_cell(md, MD_TYPE_DEF, shape->row + 1, TYPE_DEF_FIELDS));
	for (u32 row = first; row && row < end; row++)
		if ((metadata_cell(md, MD_FIELD, row, FIELD_DEF_FLAGS) &
		     (FIELD_IS_STATIC | FIELD_NOT_STORED)) == (statics ? FIELD_IS_STATIC : 0))
			vec_push(rows, row);
}

static struct shape *shape_of_read_table(struct shapes *s, const struct table *table)
{
	struct reader r = clr_reader(s->clr);
	struct shape *arguments[MAX_ARGUMENTS];
	struct assembly *assembly;
	u32 count;
	u64 at;

	if (table_is_array(table))
		return (table->raw.flags & TABLE_CATEGORY) == CATEGORY_VECTOR
			       ? array_of(s, shape_of_table(s, table->raw.element))
			       : unknown(s, true);
	if (table_is_primitive(table))
		return shape_of_code(s, table_element_type(&r, table));
	assembly = hashmap_pointer(&s->by_module, table_module(&r, s->clr, table) & CLR_TABLE_MASK);
	count = table_arguments(&r, table, &at);
	if (!assembly || r.failed || count > MAX_ARGUMENTS || table->borrowed_class)
		return unknown(s, !table_is_struct(table));
	for (u32 i = 0; i < count; i++)
		arguments[i] = shape_of_table(s, read_u64(&r, at + i * sizeof(u64)));
	return shape_instantiate(s, assembly, table_row(s->clr, table), arguments, count);
}

struct shape *shape_of_table(struct shapes *s, u64 address)
{
	struct table table;
	struct shape *shape;

	/* Assume that a lost type is a class. If it is a struct, the sizes will not match. */
	if (!shapes_go_on(s) || !table_read(s->clr, address, &table))
		return unknown(s, true);
	s->depth++;
	shape = shape_of_read_table(s, &table);
	s->depth--;
	return shape;
}
