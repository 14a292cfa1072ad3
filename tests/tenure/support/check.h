/*
 * For the runtime's tests. A pointer left on the test's own stack would pin its object, so tests
 * make objects in run_and_forget(), hold them by handles, and look at them through probe().
 */
#ifndef TESTS_TENURE_CHECK_H
#define TESTS_TENURE_CHECK_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "corpus/tenure/support/planted.h"

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MIB	     ((size_t)1 << 20)

struct node {
	struct tn_object object;
	long value;
	struct node *next;
};

extern struct tn_type node_type;

struct node *new_node(long value, struct node *next);
/* A handle to a new node. */
struct tn_handle *hold_node(long value, enum tn_handle_kind kind);

struct probe {
	bool alive;
	int generation;
	uintptr_t place; /* the address, disguised */
	long value;	 /* of a node */
};

struct probe probe(const struct tn_handle *handle);

/* In a child process, @misuse must abort with @message. */
void assert_aborts(void (*misuse)(void), const char *message);
/* In a child process, @work must return true. */
void assert_in_child(bool (*work)(void));

/* Each test starts in verify mode with the other settings at their defaults, and no garbage. */
int reset_heap(void **state);
#define TEST(function) cmocka_unit_test_setup(function, reset_heap)

#define CONFIGURE(setting, value)                           \
	do {                                                \
		struct tn_config config_ = tn_get_config(); \
		config_.setting = (value);                  \
		tn_set_config(&config_);                    \
	} while (0)

#endif
