/* The parsers that take plain bytes. The input's first byte picks one. */
#include <assert.h>

#include "formats/bytecode/bytecode.h"
#include "formats/pe/il.h"
#include "formats/pe/pdb.h"
#include "inspector/arch/aarch64.h"
#include "inspector/cli/options.h"
#include "inspector/cli/words.h"
#include "inspector/code/code.h"
#include "inspector/diagnosis/program.h"
#include "inspector/dwarf/location.h"
#include "inspector/target/module.h"
#include "plugins/runtimes/coreclr/layout/members.h"
#include "plugins/runtimes/coreclr/processor/unwind_codes.h"
#include "plugins/runtimes/coreclr/processor/xdata.h"
#include "plugins/runtimes/coreclr/stack/gcinfo.h"
#include "plugins/runtimes/coreclr/stack/il_map.h"
#include "plugins/runtimes/nativeaot/metadata.h"
#include "tests/fuzz/support/fuzz.h"

#define STACK		0x10000
#define ROWS_READ	24
#define FIELDS_FOLLOWED 64
#define MAX_OPS		64
#define GCINFO_FIRST	2
#define GCINFO_COUNT	4

static void fuzz_elf_image(struct cursor input)
{
	struct elf_image image;

	if (elf_image_parse(&image, input, 4 * KiB))
		assert(image.nr_headers <= ARRAY_SIZE(image.headers) &&
		       image.build_id_size <= MAX_BUILD_ID);
}

/* A blob is read to its end, and a string too. */
static void read_row(const struct metadata *md, enum md_table table, u32 row, struct strbuf *text)
{
	const struct md_rows *rows = &md->tables[table];

	for (u32 column = 0; column < MD_MAX_COLUMNS && rows->offsets[column] < rows->size;
	     column++) {
		struct cursor blob = metadata_blob(md, table, row, column);
		const char *string = metadata_string(md, table, row, column);

		if (string)
			strbuf_puts(text, string);
		signature_token(&blob);
		cursor_seek(&blob, blob.len - 1);
		signature_number(&blob);
	}
}

static bool parse_assembly(struct cursor input, struct pe_image *image, struct metadata *md)
{
	struct pe_range range;

	return pe_parse(image, input) &&
	       pe_metadata_range(pe_file_view(image, input, image->cli_header.rva), &range) &&
	       metadata_parse(md, pe_file_view(image, input, range.rva));
}

static void fuzz_assembly(struct cursor input)
{
	struct strbuf text = {};
	struct pe_image image;
	struct metadata md;

	if (!parse_assembly(input, &image, &md))
		return;
	for (u32 table = 0; table < MD_NR_TABLES; table++) {
		read_row(&md, table, 1, &text);
		read_row(&md, table, md.tables[table].count, &text);
	}
	for (u32 row = 0; row < ROWS_READ; row++) {
		metadata_type_name(&md, MD_TOKEN(MD_TYPE_DEF, row), &text);
		metadata_type_name(&md, MD_TOKEN(MD_TYPE_REF, row), &text);
		metadata_method_owner(&md, row);
	}
	metadata_assembly_attribute(&md, "AssemblyInformationalVersionAttribute", &text);
	strbuf_free(&text);
}

static void fuzz_gcinfo(struct cursor input)
{
	u32 form = cursor_u8(&input), version = GCINFO_FIRST + form % GCINFO_COUNT;
	const struct arch *arch = form & GCINFO_COUNT ? &arch_aarch64 : &arch_x86_64;
	u32 offset = cursor_u8(&input);
	struct gc_slot_vec slots = {};
	struct gcinfo info;

	if (!gcinfo_parse(&info, cursor_sub(&input, cursor_left(&input)), arch, version))
		return;
	for (int interrupted = 0; interrupted < 2; interrupted++)
		if (gcinfo_slots(&info, offset, interrupted, &slots) == POINT_DAMAGED)
			assert(!slots.len);
	vec_free(&slots);
}

/* A process whose only memory is @input, at which every register points. */
static struct target *toy_target(struct cursor input, const struct arch *arch, struct regs *regs)
{
	struct target *target = target_create(&(struct target_spec){ .path = "toy" });

	target_add_segment(target, STACK, STACK + input.len, input.data, SEGMENT_READ);
	target_seal(target);
	*regs = regs_unknown(arch);
	for (u32 reg = 0; reg < arch->nr_regs; reg++)
		regs_set(regs, reg, STACK, 0);
	return target;
}

static void fuzz_unwind_codes(struct cursor input)
{
	u32 offset = cursor_u8(&input);
	struct cursor codes = cursor_sub(&input, cursor_left(&input));
	struct regs regs = {}, same;
	struct target *target = toy_target(input, &arch_x86_64, &regs);

	same = regs;
	assert(unwind_codes_size(codes) <= UNWIND_CODES_MAX_SIZE);
	unwind_prolog(codes, offset, target, &regs);
	if (is_epilog(codes, STACK + offset, &(struct code_range){ STACK, STACK + 4 * KiB }))
		unwind_epilog(codes, target, &same);
	target_destroy(target);
}

static void fuzz_xdata(struct cursor input)
{
	u32 offset = cursor_u8(&input) * A64_INSN_SIZE;
	struct cursor record = cursor_sub(&input, cursor_left(&input));
	struct regs regs = {}, same;
	struct target *target = toy_target(record, &arch_aarch64, &regs);

	same = regs;
	xdata_unwind(record, offset, false, target, &same);
	if (xdata_unwind(record, offset, true, target, &regs))
		assert(xdata_size(record) <= record.len && regs_has(&regs, A64_PC));
	target_destroy(target);
}

/* libdw does the decoding, so each operation comes as a code and an operand. */
static void fuzz_expression(struct cursor input)
{
	struct regs regs = {};
	struct location_context context = { toy_target(input, &arch_x86_64, &regs), &regs, STACK,
					    STACK };
	struct location location;
	Dwarf_Op ops[MAX_OPS];
	size_t len = 0;

	for (; cursor_left(&input) && len < MAX_OPS; len++) {
		u8 atom = cursor_u8(&input);
		s8 small = cursor_u8(&input);
		u64 operand = small == INT8_MIN ? cursor_u64(&input) : (u64)small;

		ops[len] = (Dwarf_Op){ atom, operand, operand, len };
	}
	location_evaluate(&context, ops, len, &location);
	assert(location.nr_pieces && location.nr_pieces <= MAX_PIECES);
	target_destroy(context.target);
}

static void check_escape(const char *word)
{
	struct strbuf escaped = {};
	struct words again = {};

	/* As a first word, it might begin a statement of SQL. */
	strbuf_puts(&escaped, "why ");
	words_escape(&escaped, word, strlen(word));
	words_split(&again, strbuf_text(&escaped));
	assert(again.list.len == 2 && !strcmp(again.list.items[1], word));
	words_free(&again);
	strbuf_free(&escaped);
}

/* Words are also type names, addresses, and the command lines of dumped programs. */
static void read_words(struct words *words)
{
	struct arguments arguments = {};
	struct strbuf name = {};
	u64 address;

	vec_for_each(word, &words->list) {
		vec_push(&arguments, *word);
		strbuf_add_unescaped(&name, *word);
		parse_address(*word, &address);
	}
	program_of_command("java", &arguments, &words->arena);
	program_of_command("dotnet", &arguments, &words->arena);
	strbuf_free(&name);
	vec_free(&arguments);
}

/* The line is parsed, and never run. */
static void fuzz_line(struct cursor input)
{
	char *line = strndup((const char *)input.data, input.len);
	struct request request = {};
	struct words words = {};
	struct error err;

	words_split(&words, line);
	read_words(&words);
	if (words.list.len)
		options_parse(&request, words.list.len, words.list.items, &err);
	if (*line)
		check_escape(line);
	vec_free(&request.arguments);
	vec_free(&request.options);
	words_free(&words);
	free(line);
}

/* A heap with no objects, whose code is @input. */
struct coded {
	struct cursor input;
	struct pe_image image;
	struct metadata md;
	struct il_assembly il;
};

static void locate_nowhere(struct heap *heap, u64 handle, u32 offset, struct place *place)
{
}

/* Ask about each field that the code has. */
static void follow_fields(struct coded *coded, void (*decode)(struct heap *, struct listing *))
{
	const struct code_ops code = { decode, locate_nowhere };
	const struct runtime_ops ops = { .name = "toy", .code = &code };
	struct target *target = target_create(&(struct target_spec){ .path = "toy" });
	struct heap *heap = heap_create(target, &ops);
	const struct listing *listing;
	struct uses uses;

	heap->runtime.private = coded;
	listing = heap_listing(heap);
	for (u32 i = 1, left = FIELDS_FOLLOWED; i < listing->members.len && left; i++) {
		if (listing->members.items[i].nr_arguments != A_FIELD)
			continue;
		code_uses_of_named_field(heap, member_class(listing, i)->name,
					 listing->members.items[i].name, &uses);
		uses_free(&uses);
		left--;
	}
	code_calls_of(heap, NULL, "*", &uses);
	uses_free(&uses);
	heap_close(heap);
	target_destroy(target);
}

static struct cursor view_file(struct il_assembly *il, u32 rva, u64 max)
{
	const struct coded *coded = container_of(il, struct coded, il);
	struct cursor bytes = pe_file_view(&coded->image, coded->input, rva);

	return cursor_sub(&bytes, MIN(bytes.len, max));
}

static void decode_il(struct heap *heap, struct listing *listing)
{
	struct coded *coded = heap->runtime.private;
	struct strbuf name = {};

	coded->il = (struct il_assembly){ listing, &coded->md, view_file };
	il_decode_assembly(&coded->il);
	for (u32 row = 0; row < ROWS_READ; row++)
		il_add_source_name(&coded->md, row, &name);
	strbuf_free(&name);
}

static void fuzz_il(struct cursor input)
{
	struct coded coded = { input };

	if (parse_assembly(input, &coded.image, &coded.md))
		follow_fields(&coded, decode_il);
}

/* An operand's first byte picks a name, and its second the class and the descriptor. */
static bool look_up_any(struct bytecode_reader *reader, u8 opcode, struct cursor operand,
			struct constant *constant)
{
	static const char *const names[] = { "add", "remove_it", "setIt", CONSTRUCTOR_NAME,
					     "get", "values",	 "run",	  "copyOf" };
	static const char *const descriptors[] = { "()V", "()LA;", "(LA;)LA;", "(J[LA;)V" };
	const char *name = names[cursor_u8(&operand) % ARRAY_SIZE(names)];
	u8 choice = cursor_u8(&operand);
	u32 class = listing_class(reader->listing, choice & 4 ? "java.util.List" : "A");

	descriptor_parse(&constant->descriptor,
			 opcode < BYTECODE_INVOKEVIRTUAL ? "LA;" : descriptors[choice % 4]);
	constant->kind = OP_BIND;
	constant->index = opcode == BYTECODE_NEW
				  ? class
				  : listing_member(reader->listing, class, name,
						   constant->descriptor.nr_arguments);
	return true;
}

/* Each method is an operand that names it, a size, and that much code. */
static void decode_bytecode(struct heap *heap, struct listing *listing)
{
	struct cursor input = ((struct coded *)heap->runtime.private)->input;
	struct bytecode_reader reader = { listing, NULL, look_up_any };
	u32 class = listing_class(listing, "A");

	listing_define_class(listing, class, 0);
	listing_define_member(listing, listing_member(listing, class, "add", A_FIELD), 0);
	while (cursor_left(&input)) {
		struct body body = { .has_receiver = true };
		struct constant method;

		look_up_any(&reader, BYTECODE_INVOKEVIRTUAL, cursor_sub(&input, 2), &method);
		body.member = method.index;
		body.nr_parameters = 1 + method.descriptor.argument_slots;
		listing_define_member(listing, body.member, MEMBER_VIRTUAL);
		if (listing_begin_body(listing, &body))
			listing_end_body(
				listing,
				bytecode_decode(&reader, cursor_sub(&input, cursor_u8(&input))));
	}
}

static void fuzz_bytecode(struct cursor input)
{
	char *text = strndup((const char *)input.data, input.len);
	struct descriptor descriptor;

	descriptor_parse(&descriptor, text);
	free(text);
	follow_fields(&(struct coded){ input }, decode_bytecode);
}

/* A PDB, or an assembly that has one embedded. */
static void fuzz_pdb(struct cursor input)
{
	struct pe_codeview codeview;
	struct pe_debug_entry entry;
	struct strbuf files = {};
	struct arena arena = {};
	struct pe_image image;
	struct metadata pdb;

	if (pe_parse(&image, input)) {
		struct cursor directory = pe_file_view(&image, input, image.debug_directory.rva);

		if (pe_debug_entry(directory, PE_DEBUG_CODEVIEW, &entry))
			pe_codeview(&entry, pe_file_view(&image, input, entry.rva), &codeview);
		if (pe_debug_entry(directory, PE_DEBUG_EMBEDDED_PDB, &entry))
			input = pdb_unpack(pe_file_view(&image, input, entry.rva), &arena);
	}
	if (metadata_parse(&pdb, input))
		for (u32 row = 0, start, end; row < ROWS_READ; row++) {
			pdb_line(&pdb, row, row * row, &files);
			pdb_is_hidden(&pdb, row, row * row, &start, &end);
		}
	strbuf_free(&files);
	arena_free(&arena);
}

struct fuzzed_image {
	struct il_map_image image;
	struct cursor bytes;
};

static struct cursor view_fuzzed(const struct il_map_image *image, u32 rva, u64 max)
{
	struct cursor bytes = container_of(image, struct fuzzed_image, image)->bytes;

	cursor_seek(&bytes, rva);
	return cursor_sub(&bytes, MIN(cursor_left(&bytes), max));
}

/* A method's debug information, a ReadyToRun image that begins with its header, or IL. */
static void fuzz_il_map(struct cursor input)
{
	struct fuzzed_image fuzzed = { { view_fuzzed }, input };
	u32 il;

	for (u32 major = 8; major <= 11; major++) {
		il_map_find(input, major, false, input.len, &il);
		il_map_find(il_map_in_image(&fuzzed.image, major * major), major, true, major, &il);
	}
	while (il_next_await(&input) >= 0)
		continue;
}

/* The text of .NET's contract descriptor. The target `dotnet` covers its pointers and its parts. */
static void fuzz_contracts(struct cursor input)
{
	struct clr_descriptor descriptor = {};
	struct description description = {};
	const struct clr_layout *known;
	struct arena arena = {};

	clr_descriptor_parse(&descriptor, input);
	known = clr_layout_for_contracts(&descriptor, &description);
	if (known) {
		struct clr_layout layout = *known;

		clr_layout_describe(&layout, &descriptor, &arena, &description);
	}
	clr_descriptor_free(&descriptor);
	arena_free(&arena);
}

static void name_native_type(void *md, u32 index, u32 token)
{
	struct strbuf name = {};

	aot_metadata_type(md, token, &name, &name);
	strbuf_free(&name);
}

static void name_native_method(void *md, s64 code, u32 owner, u32 name)
{
	struct strbuf text = {};

	name_native_type(md, 0, owner);
	aot_metadata_string(md, name, &text);
	strbuf_free(&text);
}

/* NativeAOT's maps of types and of methods, each after its size, and then its metadata. */
static void fuzz_native_metadata(struct cursor input)
{
	u32 kind_bits = 7 + cursor_u8(&input) % 2;
	struct cursor types = cursor_sub(&input, cursor_u16(&input));
	struct cursor methods = cursor_sub(&input, cursor_u16(&input));
	struct aot_metadata md;

	aot_metadata_open(&md, cursor_sub(&input, cursor_left(&input)), kind_bits);
	aot_read_type_map(types, name_native_type, &md);
	aot_read_method_map(methods, name_native_method, &md);
}

/* fuzz.py numbers its seeds in this order. */
static void (*const parsers[])(struct cursor input) = {
	fuzz_elf_image, fuzz_assembly, fuzz_gcinfo,	     fuzz_unwind_codes, fuzz_expression,
	fuzz_line,	fuzz_il,       fuzz_bytecode,	     fuzz_pdb,		fuzz_il_map,
	fuzz_contracts, fuzz_xdata,    fuzz_native_metadata,
};

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	if (size)
		parsers[*data % ARRAY_SIZE(parsers)](cursor_make(data + 1, size - 1));
	return 0;
}
