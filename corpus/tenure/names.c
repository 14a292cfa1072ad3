/* Roots in every kind of C variable. Each holds an array of a size of its own. */
#include <stdint.h>

#include "corpus/tenure/support/planted.h"

#define noinline      __attribute__((noinline))
#define always_inline inline __attribute__((always_inline))

typedef struct tn_array *bytes_t;

struct slot {
	unsigned int flags : 3;
	bytes_t owner;
};

struct {
	long version;
	struct slot slots[8];
	void *grid[3][4];
	union {
		uintptr_t bits;
		void *pointer;
		double real;
	} either;
	struct {
		int kind;
		void *volatile hidden;
	};
} registry;

struct slot table[4096];
extern void *declared_first;
void *declared_first;
static void *volatile file_scope;
__thread struct slot per_thread[2];

static volatile int three = 3;

static noinline bytes_t plant(const char *kind, const char *name)
{
	static size_t length = 1000;
	bytes_t array = tn_new_array(&tn_byte_type, length += 1000);

	answer_root(kind, name, array, tn_size(array));
	return array;
}

static noinline bytes_t plant_local(const char *path, const char *function, int line)
{
	char name[120];

	snprintf(name, sizeof(name), "local \"%s\" in %s() at names.c:%d", path, function, line);
	return plant("stack", name);
}

/* For a variable that is declared @lines_above. */
#define LOCAL(path, lines_above) plant_local(path, __func__, __LINE__ - (lines_above))
/* Makes the compiler keep a whole variable in memory. */
#define escape(variable) __asm__ volatile("" ::"r"(variable) : "memory")

static noinline void remember(void)
{
	static void *volatile memo;

	memo = plant("static", "static \"memo\" in remember()");
	escape(memo);
}

static void fill_globals(void)
{
	registry.slots[3].owner = plant("static", "registry.slots[3].owner");
	registry.grid[1][2] = plant("static", "registry.grid[1][2]");
	registry.either.pointer = plant("static", "registry.either.pointer");
	registry.hidden = plant("static", "registry.hidden");
	table[2000].owner = plant("static", "table[*].owner");
	declared_first = plant("static", "declared_first");
	file_scope = plant("static", "file_scope");
	escape(file_scope);
	remember();
}

static void in_registers(void)
{
	bytes_t first = LOCAL("first", 0);
	bytes_t second = LOCAL("second", 0);

	per_thread[1].owner = plant("thread-static", "per_thread[1].owner");
	park();
	tn_keep_alive(first);
	tn_keep_alive(second);
}

static void in_memory(void)
{
	struct slot pair[2] = { {}, { 1, LOCAL("pair[1].owner", 0) } };

	escape(pair);
	park();
	escape(pair);
}

/* Optimised code forgets the length. */
static void in_sized_array(void)
{
#ifndef __OPTIMIZE__
#pragma GCC diagnostic ignored "-Wvla"
	void *sized[three];

	sized[2] = LOCAL("sized[*]", 2);
	escape(sized);
#endif
	park();
}

static noinline void borrow(bytes_t borrowed)
{
	park();
	tn_keep_alive(borrowed);
}

/* Both frames hold it, and the outer one for longer. */
static void lend(void)
{
	bytes_t lent = LOCAL("lent", 0);

	borrow(lent);
	tn_keep_alive(lent);
}

static always_inline void folded(void)
{
	bytes_t inner = LOCAL("inner", 0);

	park();
	tn_keep_alive(inner);
}

static void in_inlined_call(void)
{
	if (three) {
		bytes_t scoped = LOCAL("scoped", 0);

		folded();
		tn_keep_alive(scoped);
	}
}

/* Only a pointer into the middle is left. */
static noinline char *plant_span(int line)
{
	return (char *)plant_local("span", "in_span", line) + 500;
}

static void in_span(void)
{
	char *span = plant_span(__LINE__);

	park();
	tn_keep_alive(span);
}

/* Memory from alloca() belongs to no variable. */
static void in_no_variable(void)
{
	void **room = __builtin_alloca(three * sizeof(*room));

	room[1] = plant("stack", "stale slot in in_no_variable()");
	escape(room);
	park();
	escape(room);
}

/* Nor does this register, which the functions that it calls save or leave alone. */
static void in_no_variables_register(void)
{
	__asm__ volatile("mov %0, %%r15"
			 :
			 : "r"(plant("stack", "stale slot in in_no_variables_register()"))
			 : "r15");
	wipe_stack();
	park();
	__asm__ volatile("" : : : "r15");
}

int main(void)
{
	run_and_forget(fill_globals);
	run_until_parked(in_registers);
	run_until_parked(in_memory);
	run_until_parked(in_sized_array);
	run_until_parked(lend);
	run_until_parked(in_inlined_call);
	run_until_parked(in_span);
	run_until_parked(in_no_variable);
	run_until_parked(in_no_variables_register);
	serve();
	return 0;
}
