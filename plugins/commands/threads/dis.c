#include "inspector/dwarf/symbols.h"
#include "inspector/heap/type_names.h"
#include "inspector/unwind/trap.h"
#include "plugins/commands/threads/any_target.h"
#include "plugins/commands/threads/frames.h"

#define ROWS_FOR_PEOPLE 40
/* Of code whose bounds are not known, and of a function that claims to be very long. */
#define UNBOUNDED_BYTES	   128
#define MAX_FUNCTION_BYTES MiB

struct listing {
	struct target *target;
	struct heap *heap; /* walked, or NULL */
	u64 address;	   /* that was asked for */
	struct code_range code;
	const struct stack *stack; /* of a thread that is in this code, or NULL */
	const struct frame *frame;
	struct u64_vec starts; /* of the instructions */
	size_t marked;	       /* the one that has @address */
};

/* Whether @frame is the program's own code: not a library's, nor a stub, whose name is in brackets. */
static bool is_programs(const struct listing *listing, const struct frame *frame)
{
	const char *name = frame_function(listing->target, frame);

	return listing->heap && *name != '[' && !name_is_library(listing->heap, name);
}

/*
 * The frame to show for a crash with no trap: the innermost one that a signal interrupted or that is
 * the program's own method. Failing that, the innermost managed frame.
 */
static u32 frame_of_death(const struct listing *listing)
{
	u32 innermost = 0;

	for (u32 i = 1; i < listing->stack->frames.len; i++) {
		const struct frame *frame = &listing->stack->frames.items[i];
		bool managed = frame->flags & FRAME_RUNTIME;

		if (frame->flags & FRAME_INTERRUPTED || (managed && is_programs(listing, frame)))
			return i;
		if (managed && !innermost)
			innermost = i;
	}
	return innermost;
}

static int choose_default(struct listing *listing, struct error *err)
{
	struct target *target = listing->target;
	const struct thread *crashed =
		target->crash.signal ? target_thread(target, target->crash.tid) : NULL;
	const struct thread *thread = crashed ?: target->threads.items;
	struct trap trap;
	bool trapped = trap_find(target, &trap);

	strbuf_free(&trap.pointer);
	listing->stack = thread && thread->has_regs ? thread_stack(target, thread) : NULL;
	if (!listing->stack || !listing->stack->frames.len)
		return error_set(err, -ENODATA, "'%s' has no thread's registers; give an ADDRESS",
				 target->name);
	if (crashed && !trapped)
		trap.frame = frame_of_death(listing);
	listing->frame = &listing->stack->frames.items[trap.frame];
	listing->address = frame_pc(listing->frame);
	/* After a call through a bad pointer there is no code at the pc, so show the call. */
	if (trapped && trap.has_insn && trap.insn.address != listing->address) {
		listing->address = trap.insn.address;
		listing->frame++;
	}
	return 0;
}

static void find_frame(struct listing *listing)
{
	vec_for_each(thread, &listing->target->threads) {
		listing->stack = thread_stack(listing->target, thread);
		vec_for_each(frame, &listing->stack->frames) {
			listing->frame = frame;
			if (frame_pc(frame) == listing->address)
				return;
		}
	}
	listing->frame = NULL;
}

/* Decode from @start. False if that does not get as far as the address asked for. */
static bool find_starts(struct listing *listing, u64 start, u64 end)
{
	struct insn insn;

	listing->starts.len = 0;
	for (u64 at = start; at < end; at += insn.size) {
		int ret = insn_decode(listing->target, at, &insn);

		if (ret && (at < listing->address || !insn.size))
			return at > listing->address;
		if (at <= listing->address)
			listing->marked = listing->starts.len;
		vec_push(&listing->starts, at);
		if (ret)
			break;
	}
	return listing->starts.len;
}

static int find_code(struct listing *listing, struct error *err)
{
	struct code_range *code = &listing->code;
	u64 address = listing->address;
	struct debug_file *file;

	if (!code_find(listing->target, address, code))
		*code = (struct code_range){ address, address };
	if ((address < code->end && code->end - code->start <= MAX_FUNCTION_BYTES &&
	     find_starts(listing, code->start, code->end)) ||
	    find_starts(listing, address, address + UNBOUNDED_BYTES))
		return 0;
	file = debug_file_at(listing->target, address);
	if (file)
		debug_file_want(file);
	return error_set(err, -EFAULT, "'%s' has no code at 0x%" PRIx64 "; %s",
			 listing->target->name, address,
			 file ? "put a copy of the program's files under --sysroot"
			      : "`stacks --json` gives the address of each frame");
}

/* Append the object, function or variable at @address, if there is one. */
static void describe_address(const struct listing *listing, u64 address, struct strbuf *out)
{
	const struct symbol *symbol;
	struct code_range code;
	struct object object;
	u64 start;

	if (listing->heap && object_containing(listing->heap, address, &object)) {
		strbuf_puts(out, type_name(listing->heap, object.type));
		start = object.address;
	} else if (code_find(listing->target, address, &code) && code.name) {
		strbuf_puts(out, code.name);
		start = code.start;
	} else if ((symbol = symbol_at(listing->target, address))) {
		strbuf_puts(out, symbol->name);
		start = symbol->start;
	} else {
		return;
	}
	if (address > start)
		strbuf_printf(out, "+%" PRIu64, address - start);
}

static void describe_operands(const struct listing *listing, const struct insn *insn,
			      struct strbuf *out)
{
	bool jumps =
		insn->kind == INSN_CALL || insn->kind == INSN_JUMP || insn->kind == INSN_BRANCH;

	for (u32 i = 0; i < ARRAY_SIZE(insn->operands) && !out->len; i++) {
		const struct operand *operand = &insn->operands[i];
		u64 address = operand->value;
		const char *callee = NULL;

		if (operand->kind == OPERAND_NONE || operand->reg != NO_REG ||
		    operand->thread_local || address < NULL_RANGE || insn->kind == INSN_PAGE)
			continue;
		if (jumps && (address < listing->code.start || address >= listing->code.end))
			callee = code_callee(listing->target, address);
		if (callee)
			strbuf_puts(out, callee);
		else
			describe_address(listing, address, out);
	}
}

static struct place place_of(const struct listing *listing, u64 address)
{
	struct frame frame = { regs_unknown(listing->target->arch), .flags = FRAME_INTERRUPTED };
	struct place places[MAX_PLACES];

	frame_set_pc(&frame, address);
	frame_places(listing->target, &frame, places);
	return places[0];
}

static void show_insn(struct doc *doc, const struct listing *listing, size_t index,
		      struct built_addresses *built, struct place *previous)
{
	u64 address = listing->starts.items[index];
	struct strbuf bytes = {}, symbol = {}, source = {}, text = {};
	struct place place = place_of(listing, address);
	struct insn insn;
	bool known = !insn_decode(listing->target, address, &insn);

	strbuf_add_hex(&bytes, insn.bytes, insn.size);
	insn_resolve(listing->target->arch, built, &insn);
	describe_operands(listing, &insn, &symbol);
	if (place.file && (place.line != previous->line || place.file != previous->file))
		strbuf_printf(&source, "%s:%u", basename(place.file), place.line);
	*previous = place;
	if (known)
		strbuf_printf(&text, symbol.len ? "%s  ; %s" : "%s", insn.text,
			      strbuf_text(&symbol));
	else
		strbuf_printf(&text, "(cannot decode %s)", strbuf_text(&bytes));
	doc_row(doc, doc_text(index == listing->marked ? "=>" : ""), doc_address(address),
		doc_text(strbuf_text(&source)), doc_text(strbuf_text(&text)),
		doc_text(strbuf_text(&bytes)), doc_text(known ? insn.text : NULL),
		doc_text(symbol.len ? strbuf_text(&symbol) : NULL), doc_text(place.file),
		doc_if(place.line, doc_integer(place.line)), doc_bool(index == listing->marked));
	strbuf_free(&bytes);
	strbuf_free(&symbol);
	strbuf_free(&source);
	strbuf_free(&text);
}

static void show_instructions(struct doc *doc, const struct listing *listing)
{
	static const struct doc_column columns[] = {
		{ NULL, "" },	    { "address", "Address" },
		{ NULL, "Source" }, { NULL, "Instruction" },
		{ "bytes" },	    { "text" },
		{ "symbol" },	    { "file" },
		{ "line" },	    { "current" },
	};
	u64 count = listing->starts.len, shown = MIN(doc_limit(doc, ROWS_FOR_PEOPLE), count);
	u64 first = MIN(listing->marked - MIN(listing->marked, shown / 2), count - shown);
	struct built_addresses built = {};
	struct place previous = {};
	struct insn insn;

	for (u64 i = 0; i < first && !insn_decode(listing->target, listing->starts.items[i], &insn);
	     i++)
		insn_resolve(listing->target->arch, &built, &insn);
	doc_table(doc, "instructions", NULL, columns);
	for (u64 i = first; i < first + shown && !doc_stopped(doc); i++)
		show_insn(doc, listing, i, &built, &previous);
	doc_close(doc);
	doc_omitted(doc, count - shown);
}

static void show_registers(struct doc *doc, const struct listing *listing)
{
	static const struct doc_column columns[] = {
		{ "name", "Register" }, { "value", "Value" }, { NULL, "Points to" }, { "points_to" }
	};
	const struct regs *regs = &listing->frame->regs;
	struct strbuf note = {};

	doc_table(doc, "registers", "Registers", columns);
	for (u32 reg = 0; reg < regs->arch->nr_regs; reg++) {
		if (!regs_has(regs, reg))
			continue;
		note.len = 0;
		describe_address(listing, regs->value[reg], &note);
		doc_row(doc, doc_text(regs->arch->reg_names[reg]), doc_address(regs->value[reg]),
			doc_text(strbuf_text(&note)),
			doc_text(note.len ? strbuf_text(&note) : NULL));
	}
	doc_close(doc);
	strbuf_free(&note);
}

/* If the heap cannot be walked, the code is still shown, without the names of objects. */
static void walk_heap(struct listing *listing, struct doc *doc)
{
	struct error why;

	if (heap_load_objects(listing->heap, &why)) {
		doc_warn(doc, "objects are not named: %s", why.text);
		listing->heap = NULL;
	}
}

static int dis_run(struct request *request, struct doc *doc, struct error *err)
{
	const char *text = request->arguments.len ? request->arguments.items[0] : NULL;
	struct listing listing = {};
	int ret;

	if (text && !parse_address(text, &listing.address))
		return error_set(err, -EUSAGE, "'%s' is not a hexadecimal address", text);
	ret = request_any_target(request, doc, &listing.target, &listing.heap, err);
	if (!ret && !text)
		ret = choose_default(&listing, err);
	if (!ret)
		ret = find_code(&listing, err);
	if (ret)
		goto out;
	if (text)
		find_frame(&listing);
	if (listing.heap)
		walk_heap(&listing, doc);
	doc_field(doc, "function", "Function", doc_text(listing.code.name));
	doc_field(doc, "tid", listing.frame ? "Thread" : NULL,
		  doc_if(listing.frame, doc_integer(listing.stack->thread->tid)));
	show_instructions(doc, &listing);
	if (listing.frame)
		show_registers(doc, &listing);
	else
		doc_field(doc, "registers", NULL, doc_null());
out:
	vec_free(&listing.starts);
	return ret;
}

static const struct command_ops dis_command = {
	.name = "dis",
	.summary = "What is the machine code at the fault, or at an address?",
	.help = "Disassembles the function around ADDRESS, with source lines and the names of\n"
		"what it calls and uses. The default is the instruction that faulted, or else\n"
		"where the first thread is. If a frame is at that address, its registers are\n"
		"shown with the objects that they point to.\n",
	.arguments = "[ADDRESS]",
	.max_arguments = 1,
	.run = dis_run,
};
REGISTER_COMMAND(dis_command);
