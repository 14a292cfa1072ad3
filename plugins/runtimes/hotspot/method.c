/* A method's name, lines and variables, from what the JVM kept of its class file. */
#include "plugins/runtimes/hotspot/code.h"

#define HAS(table) "ConstMethodFlags::_misc_has_" table "|ConstMethod::_has_" table

static u64 const_method(struct peek *p, u64 method)
{
	return peek_u64(p, method, "Method::_constMethod");
}

static u64 method_pool(struct peek *p, u64 method)
{
	return peek_u64(p, const_method(p, method), "ConstMethod::_constants");
}

u64 method_klass(struct peek *p, u64 method)
{
	return peek_u64(p, method_pool(p, method), "ConstantPool::_pool_holder");
}

const char *method_text(struct peek *p, u64 method, const char *index)
{
	return peek_pool_text(p, method_pool(p, method),
			      peek_u16(p, const_method(p, method), index));
}

const char *method_name(struct jvm *jvm, u64 method)
{
	void **known = hashmap_find_pointer(&jvm->method_names, method);
	struct peek p = jvm_peek(jvm);
	struct strbuf text = {};
	char *name = NULL;

	if (known)
		return *known;
	java_add_name(&text, klass_name(&p, method_klass(&p, method)));
	strbuf_printf(&text, ".%s", method_text(&p, method, "ConstMethod::_name_index"));
	if (!p.mem.failed)
		name = arena_strdup(&jvm->heap->arena, strbuf_text(&text));
	*hashmap_pointer_slot(&jvm->method_names, method) = name;
	strbuf_free(&text);
	return name;
}

static bool has(struct peek *p, u64 constant, const char *table)
{
	return peek_u16(p, constant, "ConstMethod::_flags._flags|ConstMethod::_flags") &
	       peek_export(p, table);
}

static u32 signed_varint(const struct jvm *jvm, struct cursor *stream)
{
	u32 value = jvm_varint(jvm, stream);

	return value >> 1 ^ -(value & 1);
}

/* The table follows the bytecodes. A step is one byte, or an escape and two numbers. */
static u32 find_line(struct peek *p, u64 constant, u32 bytecode)
{
	const u8 escape = 0xff, line_bits = 3;
	u64 skip = peek_export(p, "ConstMethod") + peek_u16(p, constant, "ConstMethod::_code_size");
	u64 size = (u64)peek_u32(p, constant, "ConstMethod::_constMethod_size") * WORD;
	struct cursor table = target_view(p->mem.target, constant, MIN(size, MiB));
	u32 at = 0, line = 0, best_at = 0, best = 0;

	if (!has(p, constant, HAS("linenumber_table")))
		return 0;
	cursor_seek(&table, skip);
	for (u8 step; (step = cursor_u8(&table));) {
		at += step == escape ? signed_varint(p->jvm, &table) : (u32)step >> line_bits;
		line += step == escape ? signed_varint(p->jvm, &table) : step % (1u << line_bits);
		if (at == bytecode)
			return line;
		if (at < bytecode && at >= best_at) {
			best_at = at;
			best = line;
		}
	}
	return best;
}

struct place scope_place(struct jvm *jvm, const struct scope *scope)
{
	struct peek p = jvm_peek(jvm);
	struct place place = { .function = method_name(jvm, scope->method) };
	u64 pool = method_pool(&p, scope->method);
	u16 file = peek_u16(
		&p, is_jdk_11(jvm) ? method_klass(&p, scope->method) : pool,
		"ConstantPool::_source_file_name_index|InstanceKlass::_source_file_name_index");

	if (file)
		place.file = peek_pool_text(&p, pool, file);
	if (scope->bytecode >= 0)
		place.line = find_line(&p, const_method(&p, scope->method), scope->bytecode);
	return p.mem.failed ? (struct place){ .function = place.function } : place;
}

/* Step back over one of the tables that end a ConstMethod. Each is followed by its length. */
static u64 table_before(struct peek *p, u64 end, const char *element, u16 *count)
{
	*count = read_u16(&p->mem, end - sizeof(u16));
	return end - sizeof(u16) - *count * peek_export(p, element);
}

u64 method_table(struct peek *p, u64 constant, enum method_table wanted, u16 *count)
{
	static const char *const annotations[] = {
		HAS("method_annotations"),
		HAS("parameter_annotations"),
		HAS("type_annotations"),
		HAS("default_annotations"),
	};
	static const struct {
		const char *flag, *element;
	} tables[] = {
		[TABLE_PARAMETERS] = { HAS("method_parameters"), "MethodParametersElement" },
		[TABLE_THROWS] = { HAS("checked_exceptions"), "CheckedExceptionElement" },
		[TABLE_HANDLERS] = { HAS("exception_table"), "ExceptionTableElement" },
		[TABLE_VARIABLES] = { HAS("localvariable_table"), "LocalVariableTableElement" },
	};
	u64 end = constant + (u64)peek_u32(p, constant, "ConstMethod::_constMethod_size") * WORD;

	*count = 0;
	if (!has(p, constant, tables[wanted].flag))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(annotations); i++)
		end -= has(p, constant, annotations[i]) ? WORD : 0;
	end -= has(p, constant, HAS("generic_signature")) ? sizeof(u16) : 0;
	for (size_t i = 0; i <= wanted; i++)
		if (has(p, constant, tables[i].flag))
			end = table_before(p, end, tables[i].element, count);
	return end;
}

/* Without a local variable table, the method's descriptor still gives the parameters' types. */
static struct variable parameter(struct peek *p, u64 method, u32 slot)
{
	const char *at = method_text(p, method, "ConstMethod::_signature_index");
	u32 next = !(peek_u16(p, method, "Method::_access_flags") & ACC_STATIC);

	if (p->mem.failed || *at++ != '(')
		return (struct variable){ 0 };
	if (slot < next)
		return (struct variable){ "this", YES };
	while (*at && *at != ')') {
		next += *at == 'J' || *at == 'D' ? 2 : 1;
		if (slot < next)
			return (struct variable){ NULL,
						  java_field_kind(*at) == FIELD_REF ? YES : NO };
		at += strspn(at, "[");
		at += *at == 'L' ? strcspn(at, ";") : 0;
		at += !!*at;
	}
	return (struct variable){ 0 };
}

struct variable scope_variable(struct jvm *jvm, const struct scope *scope, u32 slot)
{
	struct peek p = jvm_peek(jvm);
	u64 pool = method_pool(&p, scope->method);
	u16 count;
	u64 row = method_table(&p, const_method(&p, scope->method), TABLE_VARIABLES, &count);

	for (; count && !p.mem.failed;
	     count--, row += peek_export(&p, "LocalVariableTableElement")) {
		u32 start = peek_u16(&p, row, "LocalVariableTableElement::start_bci");
		const char *name, *descriptor;

		if (peek_u16(&p, row, "LocalVariableTableElement::slot") != slot ||
		    (u32)MAX(scope->bytecode, 0) - start >=
			    peek_u16(&p, row, "LocalVariableTableElement::length"))
			continue;
		name = peek_pool_text(
			&p, pool, peek_u16(&p, row, "LocalVariableTableElement::name_cp_index"));
		descriptor = peek_pool_text(
			&p, pool,
			peek_u16(&p, row, "LocalVariableTableElement::descriptor_cp_index"));
		if (!p.mem.failed)
			return (struct variable){ name, java_field_kind(*descriptor) == FIELD_REF
								? YES
								: NO };
	}
	return parameter(&p, scope->method, slot);
}

static s32 bytecode_index(struct peek *p, u64 method, u64 address)
{
	u64 constant = const_method(p, method);
	u64 index = address - constant - peek_export(p, "ConstMethod");

	return index < peek_u16(p, constant, "ConstMethod::_code_size") ? (s32)index : -1;
}

struct scope interpreted_scope(struct peek *p, u64 fp)
{
	u64 method = read_u64(&p->mem, frame_slot(fp, SLOT_METHOD));
	u64 saved = read_u64(&p->mem, frame_slot(fp, p->jvm->processor->bytecode_slot));

	return (struct scope){ method, bytecode_index(p, method, saved) };
}

struct scope interpreted_frame_scope(struct peek *p, const struct frame *frame)
{
	struct scope scope = interpreted_scope(p, frame_fp(frame));
	u32 reg = p->jvm->processor->bytecode_reg;
	s32 index = -1;

	if ((frame->flags & FRAME_INTERRUPTED) && regs_has(&frame->regs, reg))
		index = bytecode_index(p, scope.method, frame->regs.value[reg]);
	if (index >= 0)
		scope.bytecode = index;
	return scope;
}
