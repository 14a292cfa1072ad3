/* From tokens to the classes and members of a listing. */
#include "formats/pe/il.h"
#include "inspector/heap/type_names.h"

/* In the first byte of a signature. */
#define SIGNATURE_KIND	   0x0f
#define SIGNATURE_FIELD	   0x06
#define SIGNATURE_GENERIC  0x10
#define SIGNATURE_HAS_THIS 0x20

#define METHOD_ACCESS  0x07
#define METHOD_PRIVATE 0x01
#define METHOD_VIRTUAL 0x40
#define CODE_KIND      0x03 /* in the flags of the implementation; 0 is IL */

enum {
	METHOD_DEF_IMPLEMENTATION = 1,
	METHOD_DEF_FLAGS
};

/* "Shop.Map+Node" for "Shop.Map`2+Node". */
static bool add_class_name(const struct metadata *md, u32 token, struct strbuf *out)
{
	size_t kept = out->len;
	bool in_count = false;

	if (!metadata_type_name(md, token, out))
		return false;
	for (size_t i = kept; i < out->len; i++) {
		char c = out->items[i];

		in_count = c == '`' || (in_count && c >= '0' && c <= '9');
		if (!in_count)
			out->items[kept++] = c;
	}
	out->len = kept;
	return true;
}

/* The generic type that a TypeSpec instantiates, or 0. */
static u32 definition_of(const struct metadata *md, u32 token)
{
	struct cursor signature = metadata_blob(md, MD_TYPE_SPEC, MD_TOKEN_ROW(token), 0);

	if (cursor_u8(&signature) != ELEMENT_GENERICINST)
		return 0;
	cursor_u8(&signature); /* a class or a struct */
	return signature_token(&signature);
}

static bool has_row(const struct metadata *md, u32 token)
{
	return MD_TOKEN_ROW(token) &&
	       MD_TOKEN_ROW(token) <= md->tables[MD_TOKEN_TABLE(token)].count;
}

static u32 class_of(struct il_assembly *assembly, u32 token)
{
	struct strbuf name = {};
	u32 *known;

	if (MD_TOKEN_TABLE(token) == MD_TYPE_SPEC)
		token = definition_of(assembly->md, token);
	if (MD_TOKEN_TABLE(token) > MD_TYPE_DEF || !has_row(assembly->md, token))
		return 0;
	known = &assembly->classes[MD_TOKEN_TABLE(token)][MD_TOKEN_ROW(token)];
	if (!*known && add_class_name(assembly->md, token, &name))
		*known = listing_class(assembly->listing, strbuf_text(&name));
	strbuf_free(&name);
	return *known;
}

/* Returns the number of arguments, or A_FIELD. */
static u32 read_signature(struct cursor signature, struct il_member *member)
{
	u8 flags = cursor_u8(&signature), result;
	u32 count;

	member->known = !signature.failed;
	if ((flags & SIGNATURE_KIND) == SIGNATURE_FIELD)
		return A_FIELD;
	if (flags & SIGNATURE_GENERIC)
		signature_number(&signature);
	count = signature_number(&signature);
	while ((result = cursor_u8(&signature)) == ELEMENT_CMOD_REQD || result == ELEMENT_CMOD_OPT)
		signature_token(&signature);
	member->is_static = !(flags & SIGNATURE_HAS_THIS);
	member->nr_inputs = count + !member->is_static;
	member->returns = result != ELEMENT_VOID;
	member->known = !signature.failed && count < UINT8_MAX - 1;
	return count;
}

struct il_member il_signature(const struct il_assembly *assembly, u32 token)
{
	struct il_member member = {};

	read_signature(metadata_blob(assembly->md, MD_STANDALONE_SIG, MD_TOKEN_ROW(token), 0),
		       &member);
	return member;
}

/* An explicit interface implementation is named "Shop.IStore.Add"; use only the last part. */
static const char *bare_name(struct listing *listing, const char *name, u32 nr_arguments)
{
	const char *dot = strrchr(name, '.');
	struct strbuf written = {};

	if (*name == '<' && nr_arguments == A_FIELD) {
		metadata_add_field_name(&written, name);
		return strbuf_keep(&written, &listing->arena);
	}
	if (!dot || *name == '<')
		return name;
	if (dot > name)
		return dot + 1;
	return strcmp(name, ".cctor") ? CONSTRUCTOR_NAME : INITIALISER_NAME;
}

/* Each of the three tables has the signature right after the name. */
static struct il_member read_member(struct il_assembly *assembly, u32 token, u32 class)
{
	enum md_table table = MD_TOKEN_TABLE(token);
	u32 row = MD_TOKEN_ROW(token), count;
	u32 column = table == MD_METHOD_DEF ? METHOD_DEF_NAME : MEMBER_REF_NAME;
	const char *name = metadata_string(assembly->md, table, row, column);
	struct il_member member = {};

	count = read_signature(metadata_blob(assembly->md, table, row, column + 1), &member);
	if (name && member.known)
		member.member = listing_member(assembly->listing, class,
					       bare_name(assembly->listing, name, count), count);
	member.known = member.member;
	return member;
}

static u32 owner_of(const struct metadata *md, u32 token)
{
	u32 row = MD_TOKEN_ROW(token);

	if (MD_TOKEN_TABLE(token) == MD_FIELD)
		return MD_TOKEN(MD_TYPE_DEF, metadata_field_owner(md, row));
	if (MD_TOKEN_TABLE(token) == MD_METHOD_DEF)
		return MD_TOKEN(MD_TYPE_DEF, metadata_method_owner(md, row));
	return metadata_cell(md, MD_MEMBER_REF, row, MEMBER_REF_CLASS);
}

/* @class is 0 if the caller does not know it. */
static struct il_member find_member(struct il_assembly *assembly, u32 token, u32 class)
{
	u32 table = MD_TOKEN_TABLE(token);
	struct il_member *known;

	if (table > MD_MEMBER_REF || !assembly->members[table] || !has_row(assembly->md, token))
		return (struct il_member){ 0 };
	known = &assembly->members[table][MD_TOKEN_ROW(token)];
	if (!known->known)
		*known = read_member(assembly, token,
				     class ?: class_of(assembly, owner_of(assembly->md, token)));
	return *known;
}

struct il_member il_member(struct il_assembly *assembly, u32 token)
{
	if (MD_TOKEN_TABLE(token) == MD_METHOD_SPEC)
		token = metadata_cell(assembly->md, MD_METHOD_SPEC, MD_TOKEN_ROW(token), 0);
	return find_member(assembly, token, 0);
}

static void define_method(struct il_assembly *assembly, u32 row, u32 class)
{
	const struct metadata *md = assembly->md;
	struct il_member method = find_member(assembly, MD_TOKEN(MD_METHOD_DEF, row), class);
	u32 flags = metadata_cell(md, MD_METHOD_DEF, row, METHOD_DEF_FLAGS);
	u32 rva = metadata_cell(md, MD_METHOD_DEF, row, METHOD_DEF_RVA);
	struct listing *listing = assembly->listing;
	struct body body = { .member = method.member,
			     .nr_parameters = method.nr_inputs,
			     .has_receiver = !method.is_static,
			     .handle = assembly->handle + row };
	/* A local function is internal, but only its own method can name it. */
	bool is_private = (flags & METHOD_ACCESS) == METHOD_PRIVATE ||
			  *listing->members.items[method.member].name == '<';

	listing_define_member(listing, method.member,
			      flags & METHOD_VIRTUAL ? MEMBER_VIRTUAL | MEMBER_VISIBLE
			      : is_private	     ? 0
						     : MEMBER_VISIBLE);
	if (rva &&
	    !(metadata_cell(md, MD_METHOD_DEF, row, METHOD_DEF_IMPLEMENTATION) & CODE_KIND) &&
	    listing_begin_body(listing, &body))
		listing_end_body(listing, il_decode_body(assembly, rva, &method));
}

/* Where each class's rows begin in three tables that are sorted by class. */
struct position {
	u32 field, method, interface;
};

static u32 rows_end(const struct metadata *md, u32 type, u32 column, enum md_table table)
{
	u32 end = md->tables[table].count + 1;

	return type < md->tables[MD_TYPE_DEF].count
		       ? MIN(metadata_cell(md, MD_TYPE_DEF, type + 1, column), end)
		       : end;
}

static void define_class(struct il_assembly *assembly, u32 row, const struct position *from,
			 const struct position *to)
{
	const struct metadata *md = assembly->md;
	struct listing *listing = assembly->listing;
	u32 class = class_of(assembly, MD_TOKEN(MD_TYPE_DEF, row));

	listing->whole &= class != 0;
	if (!class || (assembly->prefixes &&
		       !name_has_prefix(listing->classes.items[class].name, assembly->prefixes)))
		return;
	listing_define_class(
		listing, class,
		class_of(assembly, metadata_cell(md, MD_TYPE_DEF, row, TYPE_DEF_EXTENDS)));
	listing->classes.items[class].generated =
		*(metadata_string(md, MD_TYPE_DEF, row, TYPE_DEF_NAME) ?: "") == '<';
	for (u32 i = from->interface; i < to->interface; i++)
		listing_add_interface(listing, class,
				      class_of(assembly, metadata_cell(md, MD_INTERFACE_IMPL, i,
								       INTERFACE_IMPL_INTERFACE)));
	for (u32 i = from->field; i < to->field; i++)
		listing_define_member(
			listing, find_member(assembly, MD_TOKEN(MD_FIELD, i), class).member, 0);
	for (u32 i = from->method; i < to->method; i++)
		define_method(assembly, i, class);
}

static void define_classes(struct il_assembly *assembly)
{
	const struct metadata *md = assembly->md;
	struct position from = { 1, 1, 1 }, to = from;

	for (u32 row = 1; row <= md->tables[MD_TYPE_DEF].count; row++, from = to) {
		u32 fields = rows_end(md, row, TYPE_DEF_FIELDS, MD_FIELD);
		u32 methods = rows_end(md, row, TYPE_DEF_METHODS, MD_METHOD_DEF);

		to.field = MAX(from.field, fields);
		to.method = MAX(from.method, methods);
		while (metadata_cell(md, MD_INTERFACE_IMPL, to.interface, INTERFACE_IMPL_CLASS) ==
		       row)
			to.interface++;
		define_class(assembly, row, &from, &to);
	}
}

void il_decode_assembly(struct il_assembly *assembly)
{
	static const enum md_table member_tables[] = { MD_FIELD, MD_METHOD_DEF, MD_MEMBER_REF };
	const struct md_rows *tables = assembly->md->tables;

	for (size_t i = 0; i < ARRAY_SIZE(assembly->classes); i++)
		assembly->classes[i] = xcalloc(tables[i].count + 1, sizeof(u32));
	for (size_t i = 0; i < ARRAY_SIZE(member_tables); i++)
		assembly->members[member_tables[i]] =
			xcalloc(tables[member_tables[i]].count + 1, sizeof(struct il_member));
	define_classes(assembly);
	for (size_t i = 0; i < ARRAY_SIZE(assembly->classes); i++)
		free(assembly->classes[i]);
	for (size_t i = 0; i < ARRAY_SIZE(assembly->members); i++)
		free(assembly->members[i]);
}

/*
 * A lambda is "<Add>b__0", a local function "<Add>g__Check|1_0", and a state machine is a class
 * "<Add>d__2" or "<<Add>b__0>d". They lie in classes whose names begin with '<'.
 */
void il_add_source_name(const struct metadata *md, u32 row, struct strbuf *out)
{
	const char *name = metadata_string(md, MD_METHOD_DEF, row, METHOD_DEF_NAME) ?: "";
	struct strbuf class = {};
	const char *text, *generated;

	add_class_name(md, MD_TOKEN(MD_TYPE_DEF, metadata_method_owner(md, row)), &class);
	text = strbuf_text(&class);
	generated = strstr(text, "+<");
	if (generated && *name != '<' && strrchr(text, '+')[1] == '<' &&
	    strrchr(text, '+')[2] != '>')
		name = strrchr(text, '+') + 1;
	strbuf_add(out, text, generated ? (size_t)(generated - text) : class.len);
	strbuf_puts(out, ".");
	if (*name == '<') {
		name += strspn(name, "<");
		strbuf_add(out, name, strcspn(name, ">"));
	} else {
		strbuf_puts(out, name);
	}
	strbuf_free(&class);
}
