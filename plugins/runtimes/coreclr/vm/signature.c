/*
 * A FieldDesc does not say which struct a field holds, so that comes from the field's signature.
 * Only layout matters here: any reference type may come out as System.__Canon, which stands for all
 * of them in the runtime's shared instantiations.
 */
#include "plugins/runtimes/coreclr/vm/table.h"

#define SIGNATURE_OF_FIELD  6
#define MAX_SIGNATURE_DEPTH 32

struct decoding {
	struct clr *clr;
	struct cursor signature;
	u64 module;
	u64 arguments; /* those of the field's owner */
	u32 nr_arguments;
	u32 depth;
};

static u64 decode_type(struct decoding *d);

static u64 shared_form(struct clr *clr, u64 handle)
{
	struct table table;

	if (!table_read(clr, handle, &table))
		return 0;
	return table_is_struct(&table) ? table.canonical : clr->canon_table;
}

static u64 decode_instantiation(struct decoding *d)
{
	bool is_struct = cursor_u8(&d->signature) == ELEMENT_VALUETYPE;
	u64 open = clr_resolve_token(d->clr, d->module, signature_token(&d->signature));
	u32 count = signature_number(&d->signature);
	u64 arguments[MAX_TYPE_ARGUMENTS], exact;
	struct table definition;

	d->signature.failed |= count > MAX_TYPE_ARGUMENTS;
	if (d->signature.failed)
		return 0;
	for (u32 i = 0; i < count; i++)
		arguments[i] = decode_type(d);
	if (!is_struct)
		return d->clr->canon_table;
	if (!table_read(d->clr, open, &definition))
		return 0;
	exact = clr_find_struct(d->clr, &definition, arguments, count);
	if (exact)
		return exact;
	for (u32 i = 0; i < count; i++)
		arguments[i] = shared_form(d->clr, arguments[i]);
	return clr_find_struct(d->clr, &definition, arguments, count);
}

/* A rank, a list of lengths and a list of lower bounds. */
static void skip_array_shape(struct cursor *signature)
{
	signature_number(signature);
	for (int list = 0; list < 2; list++)
		for (u32 left = signature_number(signature); left && !signature->failed; left--)
			signature_number(signature);
}

static void skip_function(struct decoding *d)
{
	u32 parameters;

	cursor_u8(&d->signature); /* the calling convention */
	parameters = signature_number(&d->signature);
	for (u32 i = 0; i <= parameters && !d->signature.failed; i++)
		decode_type(d);
}

static u64 decode_element(struct decoding *d, u8 code)
{
	struct reader r = clr_reader(d->clr);
	u64 found;

	switch (code) {
	case ELEMENT_CMOD_REQD:
	case ELEMENT_CMOD_OPT:
		signature_token(&d->signature);
		return decode_type(d);
	case ELEMENT_VALUETYPE:
	case ELEMENT_CLASS:
		found = clr_resolve_token(d->clr, d->module, signature_token(&d->signature));
		return found || code == ELEMENT_VALUETYPE ? found : d->clr->canon_table;
	case ELEMENT_GENERICINST:
		return decode_instantiation(d);
	case ELEMENT_VAR:
		found = signature_number(&d->signature);
		return found < d->nr_arguments ? read_u64(&r, d->arguments + found * sizeof(u64))
					       : 0;
	case ELEMENT_STRING:
		return d->clr->string_table;
	case ELEMENT_OBJECT:
		return clr_object_table(d->clr);
	case ELEMENT_SZARRAY:
	case ELEMENT_ARRAY:
		decode_type(d);
		if (code == ELEMENT_ARRAY)
			skip_array_shape(&d->signature);
		return d->clr->canon_table;
	case ELEMENT_PTR:
	case ELEMENT_BYREF:
		decode_type(d);
		return 0;
	case ELEMENT_FNPTR:
		skip_function(d);
		return 0;
	}
	return code <= ELEMENT_U ? clr_loaded(d->clr)->primitives[code] : 0;
}

/* Pass one type in the signature, and return its handle or 0. */
static u64 decode_type(struct decoding *d)
{
	u64 handle = 0;
	u8 code;

	d->signature.failed |= ++d->depth > MAX_SIGNATURE_DEPTH;
	code = cursor_u8(&d->signature);
	if (!d->signature.failed)
		handle = decode_element(d, code);
	d->depth--;
	return handle;
}

/* A number or a pointer, for which the list of loaded types need not be read. */
static bool is_plain(struct cursor signature)
{
	u8 code = cursor_u8(&signature);

	while (code == ELEMENT_CMOD_REQD || code == ELEMENT_CMOD_OPT) {
		signature_token(&signature);
		code = cursor_u8(&signature);
	}
	return code != ELEMENT_VALUETYPE && code != ELEMENT_GENERICINST && code != ELEMENT_VAR &&
	       code != ELEMENT_TYPEDBYREF;
}

u64 clr_field_struct(struct clr *clr, const struct table *owner, u32 row)
{
	struct reader r = clr_reader(clr);
	struct decoding d = { clr, .module = table_module(&r, clr, owner) };
	const struct metadata *md = clr_metadata(clr, clr_module(clr, d.module));
	struct table table;
	u64 handle;

	if (!md)
		return 0;
	d.nr_arguments = table_arguments(&r, owner, &d.arguments);
	d.signature = metadata_blob(md, MD_FIELD, row, FIELD_DEF_SIGNATURE);
	if (cursor_u8(&d.signature) != SIGNATURE_OF_FIELD || is_plain(d.signature))
		return 0;
	handle = decode_type(&d);
	if (d.signature.failed || !table_read(clr, handle, &table) || !table_is_struct(&table) ||
	    table_is_primitive(&table))
		return 0;
	return handle;
}
