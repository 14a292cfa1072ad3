/*
 * libtenure: a generational, moving garbage collector for C and C++ on x86-64 Linux with glibc.
 * docs/runtime.md is the guide. There are three rules:
 *
 *  1. Declare every reference in an object with TN_REF, and store into it with TN_WRITE.
 *  2. Stacks, registers, globals and thread-locals may point at or into any object.
 *  3. Other memory, such as malloc's, keeps objects alive only through handles, or if it is a
 *     registered stack.
 *
 * Any thread may call any function at any time, but not from a signal handler. Functions that
 * allocate return NULL with errno set to ENOMEM when the heap is full. Misuse, such as an index
 * out of range, prints a message and aborts.
 */
#ifndef TENURE_H
#define TENURE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#include <initializer_list>
#include <type_traits>

extern "C" {
#endif

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wpedantic" /* C++ has no flexible arrays */
#pragma GCC diagnostic ignored \
	"-Wshadow" /* tn_string() and tn_span() are named as their types are */
#pragma GCC visibility push(default)

/* Objects */

/* The first member of every class that has no parent. */
struct tn_object {
	uintptr_t header;
};

struct tn_array {
	struct tn_object object;
	const uint32_t length;
	unsigned char elements[] __attribute__((aligned(8)));
};

struct tn_string {
	struct tn_object object;
	const uint32_t length; /* in UTF-16 code units */
	const uint16_t text[];
};

/* Part of an array or string. It keeps the object alive, and must not be stored in the heap. */
struct tn_span {
	void *data;
	size_t length;
};

struct tn_weak;
struct tn_handle;
struct tn_stack;
struct tn_method_table;

/* Types */

enum tn_type_kind {
	TN_KIND_CLASS,
	TN_KIND_STRUCT,
	TN_KIND_INTERFACE,
	TN_KIND_ARRAY,
	TN_KIND_STRING
};

enum tn_field_kind {
	TN_FIELD_REF,
	TN_FIELD_BOOL,
	TN_FIELD_SIGNED,
	TN_FIELD_UNSIGNED,
	TN_FIELD_FLOAT,
	TN_FIELD_RAW,
	TN_FIELD_STRUCT,
	TN_FIELD_LENGTH,
	TN_FIELD_TAIL,
};

struct tn_field {
	const char *name;
	size_t offset, size;
	enum tn_field_kind kind;
	struct tn_type *type; /* of an inline struct, or of the elements of a tail */
};

struct tn_implementation {
	struct tn_type *interface;
	const void *methods;
};

typedef void (*tn_method)(void);

/* A declaration. Its method table is built on first use. */
struct tn_type {
	const char *name;
	enum tn_type_kind kind;
	size_t size;
	struct tn_type *parent;
	void (*finalizer)(void *object); /* inherited when NULL, as are dispose and slots */
	void (*dispose)(void *object);
	const struct tn_field *fields;
	const tn_method *slots;
	const struct tn_implementation *interfaces;
	size_t field_count, slot_count, interface_count;

	/* Private to the runtime. */
	size_t inline_size;
	struct tn_method_table *table, *array_table;
};

/*
 * Each defines `struct tn_type variable`, and may follow `static`. The further arguments are
 * TN_FIELDS(), TN_SLOTS(), TN_INTERFACES(), .parent, .finalizer and .dispose, in any order.
 * A type in which 8 aligned bytes belong to no field is refused when it is first used.
 */
#define TN_CLASS(variable, ctype, full_name, ...) \
	TN_TYPE_(variable, TN_KIND_CLASS, TN_SIZE_(ctype), full_name, __VA_ARGS__)
#define TN_STRUCT(variable, ctype, full_name, ...) \
	TN_TYPE_(variable, TN_KIND_STRUCT, TN_SIZE_(ctype), full_name, __VA_ARGS__)
#define TN_INTERFACE(variable, full_name) TN_TYPE_(variable, TN_KIND_INTERFACE, 0, full_name, )

#define TN_FIELDS(...) TN_LIST_(fields, field_count, struct tn_field, __VA_ARGS__)
#define TN_SLOTS(...)  TN_LIST_(slots, slot_count, TN_SLOT_TYPE_, __VA_ARGS__)
#define TN_INTERFACES(...) \
	TN_LIST_(interfaces, interface_count, struct tn_implementation, __VA_ARGS__)
#define TN_SLOT(index, function) TN_SLOT_(index, (tn_method)(function))

/* A reference, or a C array of them. */
#define TN_REF(ctype, member) TN_MEMBER_(ctype, member, TN_FIELD_REF, NULL)
/* A number. A pointer does not compile, so that no reference goes untraced by mistake. */
#define TN_FIELD(ctype, member) TN_MEMBER_(ctype, member, TN_NUMBER_(((ctype *)0)->member), NULL)
/* Bytes that the collector ignores, such as a pointer from malloc. */
#define TN_RAW(ctype, member) TN_MEMBER_(ctype, member, TN_FIELD_RAW, NULL)
/* A struct declared with TN_STRUCT, or a C array of them. */
#define TN_INLINE(ctype, member, type) TN_MEMBER_(ctype, member, TN_FIELD_STRUCT, type)
/*
 * A class's last member, a flexible array of @element, which is as for tn_new_array(). @length is
 * a `const uint32_t` member, which this declares too and tn_new_with_tail() sets.
 */
#define TN_TAIL(ctype, member, length, element)                                                 \
	TN_MEMBER_(ctype, length, TN_FIELD_LENGTH, NULL),                                       \
	{                                                                                       \
#member, offsetof(ctype, member), sizeof(*((ctype *)0)->member), TN_FIELD_TAIL, \
			element                                                                 \
	}

extern struct tn_type tn_object_type, tn_string_type;
extern struct tn_type tn_byte_type, tn_int32_type, tn_int64_type, tn_double_type;

const char *tn_type_name(const void *object);
/* The space that the object takes in the heap. */
size_t tn_size(const void *object);
/* An identity hash, which stays the same when the object moves. It is 0 only for NULL. */
uint32_t tn_hash(const void *object);
/* Whether @object is of the class, derives from it or implements the interface. NULL is not. */
bool tn_is(const void *object, struct tn_type *type);
/* The object's methods for @interface, or NULL if its class does not implement it. */
const void *tn_interface(const void *object, const struct tn_type *interface);
tn_method tn_slot(const void *object, size_t index);
#define TN_VIRTUAL(object, index, function_type) \
	((__typeof__(function_type) *)tn_slot(object, index))

/* Allocation and stores */

/* A zeroed instance of a class. */
static inline void *tn_new(struct tn_type *type);
/* The same for a class with a TN_TAIL of @length elements. tn_new() gives it an empty tail. */
void *tn_new_with_tail(struct tn_type *type, size_t length);

/* `place = value` for a reference, with the write barrier. @place may be anywhere. */
#define TN_WRITE(place, value) ((void)sizeof((place) == (value)), tn_write(&(place), value))
static inline void tn_write(void *slot, const void *value);

/* Stores @value atomically, with the barrier, if @place holds @expected. Returns whether it did. */
#define TN_COMPARE_SWAP(place, expected, value)                                 \
	((void)sizeof((place) == (expected)), (void)sizeof((place) == (value)), \
	 tn_compare_swap(&(place), expected, value))
bool tn_compare_swap(void *slot, const void *expected, const void *value);

/*
 * A reference, a handle or an element of an array of tn_object_type may hold an integer of 63 bits
 * instead of an object. It takes no memory, and is of no class.
 */
static inline void *tn_integer(int64_t value)
{
	return (void *)((uintptr_t)value << 1 | 1);
}

static inline bool tn_is_integer(const void *reference)
{
	return (uintptr_t)reference & 1;
}

static inline int64_t tn_integer_value(const void *reference)
{
	return (intptr_t)reference >> 1;
}

/* The object counts as reachable at least until here. */
static inline void tn_keep_alive(const void *object)
{
	__asm__ volatile("" : : "r"(object) : "memory");
}

/* Arrays. Indexes, ranges and the types of stored references are checked. */

/* Structs and numbers lie inline; a class or interface gives an array of references. */
struct tn_array *tn_new_array(struct tn_type *element, size_t length);
void *tn_get(const struct tn_array *array, size_t index);
void tn_set(struct tn_array *array, size_t index, const void *value);
void *tn_at(struct tn_array *array, size_t index, size_t element_size);
#define TN_AT(array, ctype, index) (*(ctype *)tn_at(array, index, sizeof(ctype)))
/* Like memmove(), between arrays of one type, with the barrier. */
void tn_copy(struct tn_array *to, size_t to_index, const struct tn_array *from, size_t from_index,
	     size_t count);
/*
 * Sorts @count references from @start on; equal ones keep their order. @compare gets two of them,
 * and may allocate or leave by longjmp(). The array changes only at the end. Returns 0 or -ENOMEM.
 */
int tn_sort(struct tn_array *array, size_t start, size_t count,
	    int (*compare)(const void *a, const void *b, void *arg), void *arg);
/* Part of an array, a string, or an object's tail. */
struct tn_span tn_span(const void *array_or_string, size_t start, size_t length);

/* Strings. Ill-formed text becomes U+FFFD in either direction. */

struct tn_string *tn_string(const char *utf8);
struct tn_string *tn_string_from(const char *utf8, size_t bytes);
struct tn_string *tn_concat(const struct tn_string *a, const struct tn_string *b);
/* Like snprintf(): returns the whole length, and writes the whole characters that fit. */
size_t tn_utf8(const struct tn_string *string, char *buffer, size_t size);
bool tn_equal(const struct tn_string *a, const struct tn_string *b);
/* The interned string with this text; @string is added if there is none. It is never collected. */
struct tn_string *tn_intern(struct tn_string *string);
bool tn_is_interned(const struct tn_string *string);
#define TN_LITERAL(text)                                            \
	__extension__({                                             \
		static struct tn_handle *tn_cache_;                 \
		tn_literal_(&tn_cache_, "" text, sizeof(text) - 1); \
	})

/* Handles and weak references */

enum tn_handle_kind {
	TN_STRONG = 1,
	TN_WEAK,   /* cleared when the object becomes unreachable, before its finalizer runs */
	TN_PINNED, /* strong, and the object does not move */
};

struct tn_handle *tn_handle_new(const void *object, enum tn_handle_kind kind);
void *tn_handle_get(const struct tn_handle *handle);
void tn_handle_set(struct tn_handle *handle, const void *object);
void tn_handle_free(struct tn_handle *handle);

/* A weak reference is itself an object, and needs no freeing. */
struct tn_weak *tn_weak_new(const void *target);
void *tn_weak_get(const struct tn_weak *weak);

/* Coroutines */

/*
 * Makes a coroutine's stack a root, and also the @context in which a switch saves its registers.
 * Either may be NULL. @saved_sp is where a switch saves the stack pointer; with NULL, the unused
 * part of the stack is scanned too.
 */
struct tn_stack *tn_register_stack(const void *stack, size_t size, const void *context,
				   size_t context_size, const void *saved_sp);
/* The same for a pointer to a ucontext_t whose uc_stack is set. It needs <ucontext.h>. */
#define TN_REGISTER_CONTEXT(context)                                                       \
	tn_register_stack((context)->uc_stack.ss_sp, (context)->uc_stack.ss_size, context, \
			  sizeof(*(context)), (const char *)&(context)->uc_mcontext + TN_RSP_AT_)
/* Call it before the memory is freed. NULL is ignored. */
void tn_unregister_stack(struct tn_stack *stack);

/* Finalization */

void tn_suppress_finalizer(void *object);
/* Undoes suppression, or asks for another run after resurrection. Returns 0 or -ENOMEM. */
int tn_register_finalizer(void *object);
/* Waits until all pending finalizers have run. Inside a finalizer, it returns at once. */
void tn_wait_for_finalizers(void);
/* Suppresses the finalizer and calls the class's dispose. NULL is ignored. */
void tn_dispose(void *object);
/* `TN_USING struct file *f = ...;` disposes of f however its scope is left. */
#define TN_USING __attribute__((cleanup(tn_dispose_variable_)))

/* The collector */

struct tn_config {
	size_t heap_limit;	    /* bytes; 0 for none */
	bool dump_at_limit;	    /* abort, for a core dump, instead of returning NULL */
	bool verify;		    /* check the heap and the barrier before each collection */
	unsigned int stress;	    /* collect at every Nth allocation; 0 for never */
	unsigned int promotion_age; /* 1 to 15: minor collections spent in the survivor spaces */
};

struct tn_stats {
	uint64_t minor_collections, major_collections, compactions;
	uint64_t total_pause_ns, longest_pause_ns;
	uint64_t allocated_bytes; /* counts a thread's buffer from when it is handed out */
	uint64_t promoted_bytes;
	uint64_t finalizers_run, finalizers_pending;
	size_t eden_bytes, survivor_bytes[2], old_bytes, large_bytes;
	size_t heap_bytes; /* what counts against the limit */
	size_t eden_budget, old_budget;
};

/* The settings start from the TENURE_* environment variables, and may change at any time. */
struct tn_config tn_get_config(void);
/* Returns 0 or -EINVAL. */
int tn_set_config(const struct tn_config *config);
struct tn_stats tn_get_stats(void);
/* Records the stack and time of about one allocation per @bytes, for heapscope. 0 turns it off. */
void tn_set_sample_interval(size_t bytes);
/*
 * Sets how many threads collect: 1 starts no helper, and 0 means one for each processor. It does
 * not stop helpers that are already running, so call it before the heap grows.
 */
void tn_set_collector_threads(unsigned int count);

/* 0 or 1 asks for a minor collection, 2 for a major one. Returns 0 or a negative errno. */
int tn_collect(int generation);
int tn_generation(const void *object);
/*
 * Runs a major collection, and calls @visit with each reachable object and then with NULL, before
 * anything is resurrected or moved. All other threads are stopped, so @visit must take no lock,
 * which rules out malloc, stdio and allocation.
 */
int tn_audit(void (*visit)(const void *object, void *arg), void *arg);

/* The rest is internal, for the macros and inline functions above. */

#define TN_NOT_INLINE_	((size_t)1 << 62)
#define TN_BLOCK_SHIFT_ 17
#define TN_RSP_AT_	(15 * 8) /* in mcontext_t, whose names need _GNU_SOURCE */

/* clang-format off */
#define TN_MEMBER_(ctype, member, kind, type) \
	{ #member, offsetof(ctype, member), sizeof(((ctype *)0)->member), kind, type }

#ifdef __cplusplus
#define TN_SIZE_(ctype) tn_size_of_<ctype>()
#define TN_TYPE_(variable, kind_, size_, name_, ...) \
	struct tn_type variable = [] { \
		tn_declaration_ tn_it_ = tn_declaration_(); \
		tn_it_.name = name_; \
		tn_it_.kind = kind_; \
		tn_it_.size = size_; \
		tn_it_.inline_size = TN_NOT_INLINE_; \
		TN_APPLY_(__VA_ARGS__, , , , , , , ) \
		return static_cast<tn_type>(tn_it_); \
	}()
#define TN_APPLY_(a, b, c, d, e, f, ...) \
	(void)(tn_it_ a); (void)(tn_it_ b); (void)(tn_it_ c); \
	(void)(tn_it_ d); (void)(tn_it_ e); (void)(tn_it_ f);
#define TN_LIST_(list, count, ctype, ...) \
	.add_([]() -> const std::initializer_list<ctype> & { \
		static const std::initializer_list<ctype> tn_list_ = { __VA_ARGS__ }; \
		return tn_list_; \
	}())
#define TN_SLOT_TYPE_ tn_given_slot_
#define TN_SLOT_(index, method) { (size_t)(index), method }
#define TN_NUMBER_(x) tn_number_<decltype(x)>()
#else
#define TN_SIZE_(ctype) (sizeof(ctype) + 0 * sizeof(char[_Alignof(ctype) <= 8 ? 1 : -1]))
#define TN_TYPE_(variable, kind_, size_, name_, ...)               \
	struct tn_type variable = { .name = name_,                 \
				    .kind = kind_,                 \
				    .size = size_,                 \
				    .inline_size = TN_NOT_INLINE_, \
				    __VA_ARGS__ }
#define TN_LIST_(list, count, ctype, ...)       \
	.list = (const ctype[]){ __VA_ARGS__ }, \
	.count = sizeof((ctype[]){ __VA_ARGS__ }) / sizeof(ctype)
#define TN_SLOT_TYPE_ tn_method
#define TN_SLOT_(index, method) [index] = method
#define TN_NUMBER_(x) _Generic((x), \
	bool: TN_FIELD_BOOL, float: TN_FIELD_FLOAT, double: TN_FIELD_FLOAT, \
	char: TN_FIELD_SIGNED, signed char: TN_FIELD_SIGNED, unsigned char: TN_FIELD_UNSIGNED, \
	short: TN_FIELD_SIGNED, unsigned short: TN_FIELD_UNSIGNED, \
	int: TN_FIELD_SIGNED, unsigned int: TN_FIELD_UNSIGNED, \
	long: TN_FIELD_SIGNED, unsigned long: TN_FIELD_UNSIGNED, \
	long long: TN_FIELD_SIGNED, unsigned long long: TN_FIELD_UNSIGNED)
#endif
/* clang-format on */

/* Free space [cursor, end) in one block, zeroed as far as limit. */
struct tn_buffer {
	char *cursor, *end, *limit;
	int busy; /* a collection must wait: the thread is allocating or in the barrier */
};

extern __thread struct tn_buffer tn_buffer_ __attribute__((tls_model("initial-exec")));

void *tn_new_slow_(struct tn_type *type);
void tn_write_far_(void *slot, const void *value);
struct tn_string *tn_literal_(struct tn_handle **cache, const char *utf8, size_t bytes);
void tn_dispose_variable_(void *variable);

static inline void tn_set_busy_(int busy)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	__atomic_store_n(&tn_buffer_.busy, busy, __ATOMIC_RELAXED);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* Ends a bump allocation. The header is in place first, so a dump at any instant can be walked. */
static inline void *tn_publish_(char *object, size_t size)
{
	char *next = object + size;

	/* Make the compiler keep a pointer to the object, not recompute it from next. */
	__asm__ volatile("" : "+r"(object) : : "memory");
	tn_buffer_.cursor = next;
	tn_set_busy_(0);
	return object;
}

static inline void *tn_new(struct tn_type *type)
{
	size_t size = __atomic_load_n(&type->inline_size, __ATOMIC_ACQUIRE);
	char *object;

	tn_set_busy_(1);
	object = tn_buffer_.cursor;
#ifdef __cplusplus
	size = size ? size : TN_NOT_INLINE_; /* its initializer has not run yet */
#endif
	if (__builtin_expect((uintptr_t)object + size > (uintptr_t)tn_buffer_.limit, 0))
		return tn_new_slow_(type);
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no buffer means a limit of 0 */
	((struct tn_object *)object)->header = (uintptr_t)type->table;
	return tn_publish_(object, size);
}

static inline void tn_write(void *slot, const void *value)
{
	typedef const void *__attribute__((may_alias)) any_reference;

	/* A block has one generation, so a store within a block needs no record. */
	if (__builtin_expect(((uintptr_t)slot ^ (uintptr_t)value) >> TN_BLOCK_SHIFT_ && value, 0))
		tn_write_far_(slot, value);
	else
		__atomic_store_n((any_reference *)slot, value, __ATOMIC_RELEASE);
}

#pragma GCC visibility pop
#pragma GCC diagnostic pop

#ifdef __cplusplus
}

struct tn_given_slot_ {
	size_t index;
	tn_method method;
};

/* C++ takes designators only in order, so each argument of a declaration is applied to this. */
struct tn_declaration_ : tn_type {
	void add_(const std::initializer_list<tn_field> &list)
	{
		fields = list.begin();
		field_count = list.size();
	}

	void add_(const std::initializer_list<tn_implementation> &list)
	{
		interfaces = list.begin();
		interface_count = list.size();
	}

	void add_(const std::initializer_list<tn_given_slot_> &list)
	{
		for (const tn_given_slot_ &slot : list)
			slot_count = slot.index < slot_count ? slot_count : slot.index + 1;
		tn_method *all = new tn_method[slot_count]();
		for (const tn_given_slot_ &slot : list)
			all[slot.index] = slot.method;
		slots = all;
	}
};

template <typename T> constexpr size_t tn_size_of_()
{
	static_assert(alignof(T) <= 8, "objects are aligned to 8 bytes");
	static_assert(!std::is_polymorphic<T>::value && std::is_trivially_destructible<T>::value,
		      "objects move as bytes, begin with their header and are never destructed");
	return sizeof(T);
}

template <typename T> constexpr tn_field_kind tn_number_()
{
	static_assert(std::is_arithmetic<T>::value || std::is_enum<T>::value,
		      "TN_FIELD takes a number");
	return std::is_same<const T, const bool>::value ? TN_FIELD_BOOL
	       : std::is_floating_point<T>::value	? TN_FIELD_FLOAT
	       : std::is_unsigned<T>::value		? TN_FIELD_UNSIGNED
							: TN_FIELD_SIGNED;
}
#endif

#endif
