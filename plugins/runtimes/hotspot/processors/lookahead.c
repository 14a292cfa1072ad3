#include "plugins/runtimes/hotspot/processors/lookahead.h"
#include "inspector/arch/aarch64.h"
#include "inspector/base/hashmap.h"

#define MAX_STEPS    4096
#define MAX_BRANCHES 32
#define MAX_STORES   8

/* In an instruction, register 31 is either the stack pointer or a register that reads as 0. */
#define ZERO_REG 31

/* `ldr wzr, [xN]`, which traps if the JVM wants a safepoint. */
#define POLL_MASK 0xfffffc1f
#define POLL	  0xb940001f

/* A simulated store to the stack, which the dump does not contain. */
struct store {
	u64 address, value, saved_at;
	bool known;
};

struct path {
	u64 pc;
	struct regs regs;
	u32 nr_stores;
	struct store stores[MAX_STORES];
};

struct search {
	const struct jit_code *code;
	VEC(struct path) branches; /* that are yet to be followed */
	struct hashmap seen;
	enum way_out best;
	struct regs *after;
};

static u32 field(u32 insn, u32 low, u32 width)
{
	return insn >> low & (BIT(width) - 1);
}

static s64 signed_field(u32 insn, u32 low, u32 width)
{
	return (s64)(field(insn, low, width) ^ BIT(width - 1)) - (s64)BIT(width - 1);
}

static void forget(struct path *path, u32 reg)
{
	path->regs.known &= ~BIT(reg);
}

static void overwrite(struct path *path, u32 reg)
{
	if (reg != ZERO_REG)
		forget(path, reg);
}

/* Set @reg to @value, which was computed from @source. */
static void derive(struct path *path, u32 reg, u32 source, u64 value)
{
	if (regs_has(&path->regs, source))
		regs_set(&path->regs, reg, value, 0);
	else
		forget(path, reg);
}

static void load(struct search *s, struct path *path, u32 reg, u64 address)
{
	for (u32 i = path->nr_stores; i--;) {
		const struct store *store = &path->stores[i];

		if (store->address != address)
			continue;
		regs_set(&path->regs, reg, store->value, store->saved_at);
		if (!store->known)
			forget(path, reg);
		return;
	}
	regs_load(&path->regs, s->code->target, reg, address);
}

static void store(struct path *path, u32 reg, u64 address)
{
	if (path->nr_stores == MAX_STORES)
		forget(path, A64_SP);
	else
		path->stores[path->nr_stores++] =
			(struct store){ address, path->regs.value[reg], path->regs.saved_at[reg],
					regs_has(&path->regs, reg) };
}

/* A load or store of one or two registers. */
struct access {
	u32 base, count, regs[2];
	bool is_load, is_word; /* it moves whole general registers */
	s64 offset, advance;   /* added to the base: for the address; as write-back */
};

static void index_by(struct access *access, s64 offset, bool writes_back, bool after)
{
	access->offset = writes_back && after ? 0 : offset;
	access->advance = writes_back ? offset : 0;
}

static struct access decode_pair(u32 insn)
{
	bool vector = field(insn, 26, 1);
	u32 size = field(insn, 30, 2), mode = field(insn, 23, 2);
	struct access access = { .count = vector ? 0 : 2,
				 .regs = { field(insn, 0, 5), field(insn, 10, 5) },
				 .is_word = size == 2 };

	index_by(&access, signed_field(insn, 15, 7) * (4 << (vector ? size : size / 2)), mode & 1,
		 mode == 1);
	access.is_load = field(insn, 22, 1);
	return access;
}

static struct access decode_single(u32 insn)
{
	u32 mode = field(insn, 10, 2);
	struct access access = { .count = !field(insn, 26, 1),
				 .regs = { field(insn, 0, 5) },
				 .is_load = field(insn, 22, 2),
				 .is_word = field(insn, 30, 2) == 3 };

	if (field(insn, 24, 1))
		access.offset = field(insn, 10, 12) * sizeof(u64);
	else if (field(insn, 21, 1)) /* a register is the offset, or it is atomic */
		access.is_word = false;
	else
		index_by(&access, signed_field(insn, 12, 9), mode & 1, mode == 1);
	return access;
}

/* Only a frame's record matters: the return address, and the frame pointer that goes with it. */
static void apply_access(struct search *s, struct path *path, struct access access, u32 base)
{
	u64 address = path->regs.value[base] + access.offset;
	bool is_record = access.is_word && base == A64_SP && regs_has(&path->regs, base) &&
			 (access.regs[0] == A64_LR || access.regs[1] == A64_LR);
	/* A stub that saves every register around a call gets the same frame pointer back. */
	bool restores_all = access.regs[0] == A64_X28;

	for (u32 i = 0; i < access.count; i++, address += sizeof(u64)) {
		u32 reg = access.regs[i];

		if (is_record && (reg == A64_FP || reg == A64_LR) && access.is_load)
			load(s, path, reg, address);
		else if (is_record && (reg == A64_FP || reg == A64_LR))
			store(path, reg, address);
		else if (access.is_load && !(reg == A64_FP && restores_all))
			overwrite(path, reg);
	}
	if (access.advance)
		derive(path, base, base, path->regs.value[base] + access.advance);
}

/* `ld1` or `st1` with a post-index, by which the JVM saves and restores vector registers. */
static void apply_vector_list(struct path *path, u32 insn, u32 base)
{
	static const u8 counts[16] = {
		[0] = 4, [2] = 4, [4] = 3, [6] = 3, [7] = 1, [8] = 2, [10] = 2
	};
	u32 step = field(insn, 16, 5);
	u64 at = path->regs.value[base];

	if (field(insn, 24, 1) || (step != ZERO_REG && !regs_has(&path->regs, step)))
		forget(path, base);
	else if (step != ZERO_REG)
		derive(path, base, base, at + path->regs.value[step]);
	else
		derive(path, base, base,
		       at + counts[field(insn, 12, 4)] * (8ull << field(insn, 30, 1)));
}

static void apply_memory(struct search *s, struct path *path, u32 insn)
{
	u32 base = field(insn, 5, 5);

	if ((insn & 0x38000000) == 0x28000000)
		apply_access(s, path, decode_pair(insn), base);
	else if ((insn & 0x38000000) == 0x38000000)
		apply_access(s, path, decode_single(insn), base);
	else if ((insn & 0xbe800000) == 0x0c800000)
		apply_vector_list(path, insn, base);
	else if (!field(insn, 26, 1) && (field(insn, 28, 1) || field(insn, 22, 1)))
		overwrite(path, field(insn, 0, 5)); /* a literal, or an ordered load */
}

/* The operand of a logical instruction: a run of ones, rotated. */
static u64 bit_pattern(u32 insn)
{
	u64 ones = UINT64_MAX >> (63 - field(insn, 10, 6));
	u32 turn = field(insn, 16, 6);

	return ones >> turn | ones << (-turn % 64);
}

/* Those instructions by which the JVM computes a stack pointer. Any other result is unknown. */
static void apply_arithmetic(struct path *path, u32 insn)
{
	u32 to = field(insn, 0, 5), from = field(insn, 5, 5), other = field(insn, 16, 5);
	const u64 *value = path->regs.value;
	bool subtracts = field(insn, 30, 1);

	if ((insn & 0xbf800000) == 0x91000000) { /* add or sub of a number; mov to or from sp */
		u64 number = (u64)field(insn, 10, 12) << (12 * field(insn, 22, 1));

		derive(path, to, from, value[from] + (subtracts ? -number : number));
	} else if ((insn & 0xbfe0fc00) == 0x8b206000) { /* the same with a register */
		derive(path, to, from, value[from] + (subtracts ? -value[other] : value[other]));
		if (other == ZERO_REG || !regs_has(&path->regs, other))
			forget(path, to);
	} else if ((insn & 0xffc00000) == 0x92400000 && from != ZERO_REG) { /* and */
		derive(path, to, from, value[from] & bit_pattern(insn));
	} else if ((insn & 0xffe0ffe0) == 0xaa0003e0 && to != ZERO_REG &&
		   other != ZERO_REG) { /* mov */
		derive(path, to, other, value[other]);
	} else if ((insn & 0xffc003e0) == 0xb24003e0) { /* mov of such a pattern */
		regs_set(&path->regs, to, bit_pattern(insn), 0);
	} else if ((insn & 0xffe00000) == 0xd2800000 && to != ZERO_REG) { /* movz */
		regs_set(&path->regs, to, field(insn, 5, 16), 0);
	} else if ((insn & 0xffe00000) == 0x92800000 && to != ZERO_REG) { /* movn */
		regs_set(&path->regs, to, ~(u64)field(insn, 5, 16), 0);
	} else if ((insn & 0x3fe00000) == 0x0b200000 ||
		   ((insn & 0x1f800000) == 0x12000000 && field(insn, 29, 2) != 3)) {
		forget(path, to);			/* the other forms that can write sp */
	} else if ((insn & 0xffff0000) != 0xdac10000) { /* these only sign or check an address */
		overwrite(path, to);
	}
}

static void found(struct search *s, const struct path *path, enum way_out way)
{
	if (way > s->best && regs_has(&path->regs, A64_SP) && regs_has(&path->regs, A64_LR)) {
		s->best = way;
		*s->after = path->regs;
	}
}

/* If the path is at a safepoint of a method, take its frame down as the epilog would. */
static bool leave_at_safepoint(struct search *s, struct path *path)
{
	const struct jit_code *code = s->code;
	u64 cfa = path->regs.value[A64_SP] + code->frame_size;

	if (!code->is_method || !code->has_map(code->context, path->pc))
		return false;
	load(s, path, A64_FP, cfa - 2 * sizeof(u64));
	load(s, path, A64_LR, cfa - sizeof(u64));
	derive(path, A64_SP, A64_SP, cfa);
	found(s, path, WAY_RETURN);
	return true;
}

static bool is_inside(const struct search *s, u64 pc)
{
	return pc >= s->code->start && pc < s->code->end;
}

static void add_branch(struct search *s, const struct path *path, u64 to)
{
	if (s->branches.len == MAX_BRANCHES || !is_inside(s, to))
		return;
	vec_push(&s->branches, *path);
	vec_last(&s->branches).pc = to;
}

static void after_call(struct path *path)
{
	path->regs.known &= BIT(A64_FP) | BIT(A64_SP);
}

/* False if the path ends with @insn, which is at @at. */
static bool apply_control(struct search *s, struct path *path, u32 insn, u64 at)
{
	if ((insn & 0xfc000000) == 0x94000000 || (insn & 0xfffffc1f) == 0xd63f0000) { /* bl, blr */
		after_call(path);
		return !leave_at_safepoint(s, path);
	}
	if ((insn & 0xfc000000) == 0x14000000) { /* b */
		path->pc = at + signed_field(insn, 0, 26) * A64_INSN_SIZE;
		if (is_inside(s, path->pc))
			return true;
		found(s, path, WAY_JUMP);
		return false;
	}
	if ((insn & 0xff000000) == 0x54000000 || (insn & 0x7e000000) == 0x34000000) /* b.eq, cbz */
		add_branch(s, path, at + signed_field(insn, 5, 19) * A64_INSN_SIZE);
	else if ((insn & 0x7e000000) == 0x36000000) /* tbz */
		add_branch(s, path, at + signed_field(insn, 5, 14) * A64_INSN_SIZE);
	else if (insn == 0xd65f03c0) /* ret */
		found(s, path, WAY_RETURN);
	else if ((insn & 0xfffffc1f) == 0xd61f0000) /* br */
		found(s, path, WAY_JUMP);
	/* A trap, or a jump through a register, ends it. */
	return field(insn, 24, 8) != 0xd4 && field(insn, 25, 7) != 0x6b;
}

/* Apply the next instruction. False if the path ends there. */
static bool advance(struct search *s, struct path *path)
{
	/* A visit without a known sp must not block a later visit with one. */
	u64 at = path->pc, key = at + regs_has(&path->regs, A64_SP);
	u32 insn;

	if (!is_inside(s, at) || s->seen.len >= MAX_STEPS || (*hashmap_slot(&s->seen, key))++ ||
	    !target_read(s->code->target, at, &insn, sizeof(insn)))
		return false;
	if ((insn & POLL_MASK) == POLL && leave_at_safepoint(s, path))
		return false;
	path->pc += A64_INSN_SIZE;
	if ((insn & 0x1c000000) == 0x14000000)
		return apply_control(s, path, insn, at);
	if ((insn & 0x0a000000) == 0x08000000)
		apply_memory(s, path, insn);
	else if ((insn & 0x1c000000) == 0x10000000 || (insn & 0x0e000000) == 0x0a000000)
		apply_arithmetic(path, insn);
	else if ((insn & 0xffa0f800) == 0x04205000) /* addvl or addpl */
		forget(path, field(insn, 0, 5));
	/* The rest works on vectors, or is no instruction. */
	return insn & 0x1e000000;
}

enum way_out look_ahead(const struct jit_code *code, const struct frame *frame, struct regs *after)
{
	struct search s = { code, .after = after };
	struct path path = { frame_pc(frame), frame->regs };

	if (!(frame->flags & FRAME_INTERRUPTED))
		after_call(&path);
	add_branch(&s, &path, path.pc);
	while (s.branches.len && s.best != WAY_RETURN) {
		path = s.branches.items[--s.branches.len];
		while (advance(&s, &path))
			continue;
	}
	vec_free(&s.branches);
	hashmap_free(&s.seen);
	return s.best;
}
