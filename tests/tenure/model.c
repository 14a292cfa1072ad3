/*
 * Seeded random programs. Each thread changes a graph of objects and a model of it in malloc's
 * memory alike, and compares the two. `model SECONDS [SEED]` soaks: new seeds until the time is up.
 */
#include <pthread.h>
#include <time.h>

#include "tests/tenure/support/check.h"
#include "tests/tenure/support/internals.h"

/* ThreadSanitizer cannot see that the signal which stops a thread orders its accesses. */
#ifdef UNDER_TSAN
#define THREADS 1
#else
#define THREADS 4
#endif

#define OWN_EDGES 2
#define EDGES	  6 /* the rest lie in an array */
#define ROOTS	  20
#define MAILBOXES 4
#define EPOCH	  4000 /* steps after which a graph is dropped, so that it fits the heap limit */

#define CHECK(condition)                                                                           \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			fprintf(stderr, "seed %u: line %d: %s\n", run.seed, __LINE__, #condition); \
			abort();                                                                   \
		}                                                                                  \
	} while (0)

struct item {
	struct tn_object object;
	struct twin *twin;
	struct item *edges[OWN_EDGES];
	long stamp;
	struct tn_array *more, *bytes;
	struct tn_string *name;
	struct tn_weak *self;
	void *number; /* the stamp again, as an integer */
	struct echo *echo;
};

struct entry {
	long key;
	struct item *item;
};

/* Each entry of its tail has the item, or an integer. */
struct echo {
	struct tn_object object;
	struct tn_string *name;
	const uint32_t length;
	struct entry entries[];
};

/* The model of an item. */
struct twin {
	struct twin *edges[EDGES];
	long stamp, visited;
	uintptr_t first_address;
	size_t bytes, stride; /* between the edges in the array */
	bool inline_entries, finalizable;
	int finalized;
	uint32_t hash; /* once it has been asked for */
	struct tn_handle *weak;
};

enum root_kind {
	ON_STACK,
	INTERIOR,
	GLOBAL,
	THREAD_LOCAL,
	STRONG,
	PINNED,
	ROOT_KINDS
};

struct player {
	unsigned int dice;
	struct twin *twins, *roots[ROOTS];
	size_t made;
	long checks, tallied;
	struct tn_handle *handles[ROOTS];
	char **stack, *global[ROOTS];
};

static struct {
	unsigned int seed;
	size_t steps;
	struct player players[THREADS];
	struct tn_array *mailboxes; /* lists of nodes that pass between threads */
	struct node *tally; /* all threads replace its next with a node that counts one more */
} run;

static __thread char *thread_local_roots[ROOTS];

static void finalize(void *item)
{
	__atomic_fetch_add(&((struct item *)item)->twin->finalized, 1, __ATOMIC_RELAXED);
}

static TN_CLASS(item_type, struct item, "Model.Item",
		TN_FIELDS(TN_RAW(struct item, twin), TN_REF(struct item, edges),
			  TN_FIELD(struct item, stamp), TN_REF(struct item, more),
			  TN_REF(struct item, bytes), TN_REF(struct item, name),
			  TN_REF(struct item, self), TN_REF(struct item, number),
			  TN_REF(struct item, echo)));
static TN_CLASS(resource_type, struct item, "Model.Resource", .parent = &item_type,
		.finalizer = finalize);
static TN_STRUCT(entry_type, struct entry, "Model.Entry",
		 TN_FIELDS(TN_FIELD(struct entry, key), TN_REF(struct entry, item)));
static TN_CLASS(echo_type, struct echo, "Model.Echo",
		TN_FIELDS(TN_REF(struct echo, name),
			  TN_TAIL(struct echo, entries, length, &entry_type)));

static size_t roll(struct player *player, size_t sides)
{
	return rand_r(&player->dice) % sides;
}

static char **root_slot(struct player *player, size_t root)
{
	if (root % ROOT_KINDS == GLOBAL)
		return &player->global[root];
	return root % ROOT_KINDS == THREAD_LOCAL ? &thread_local_roots[root] : &player->stack[root];
}

static size_t root_offset(size_t root, const void *pointer)
{
	return pointer && root % ROOT_KINDS == INTERIOR ? sizeof(struct item) - 1 : 0;
}

static struct item *get_root(struct player *player, size_t root)
{
	char *pointer = *root_slot(player, root);

	if (root % ROOT_KINDS >= STRONG)
		return tn_handle_get(player->handles[root]);
	return pointer ? (struct item *)(pointer - root_offset(root, pointer)) : NULL;
}

static void set_root(struct player *player, size_t root, struct item *item)
{
	player->roots[root] = item ? item->twin : NULL;
	if (root % ROOT_KINDS >= STRONG)
		tn_handle_set(player->handles[root], item);
	else
		*root_slot(player, root) = item ? (char *)item + root_offset(root, item) : NULL;
}

static struct item **edge_slot(struct item *item, size_t edge)
{
	size_t index = (edge - OWN_EDGES) * item->twin->stride;

	if (edge < OWN_EDGES)
		return &item->edges[edge];
	if (item->twin->inline_entries)
		return &TN_AT(item->more, struct entry, index).item;
	return &TN_AT(item->more, struct item *, index);
}

static struct tn_string *name_of(const struct twin *twin)
{
	char text[32];

	snprintf(text, sizeof(text), "ïtem %zu", twin->bytes % 50);
	return twin->bytes % 2 ? tn_intern(tn_string(text)) : tn_string(text);
}

static void *echoed(const struct item *item, size_t index)
{
	/* An integer whose bits point into the heap must not be followed. */
	if (index % 3 == 1)
		return tn_integer((int64_t)(item->twin->first_address >> 1));
	return index % 3 ? tn_integer(-(int64_t)index) : (void *)item;
}

static void add_echo(struct item *item)
{
	item->twin->first_address = (uintptr_t)item;
	TN_WRITE(item->echo, tn_new_with_tail(&echo_type, item->twin->bytes / 20));
	CHECK(item->echo);
	TN_WRITE(item->echo->name, item->name);
	for (size_t i = 0; i < item->echo->length; i++)
		TN_WRITE(item->echo->entries[i].item, echoed(item, i));
}

static struct item *make_item(struct player *player)
{
	struct twin *twin = &player->twins[player->made++];
	struct item *item;

	twin->finalizable = !roll(player, 10);
	twin->inline_entries = roll(player, 2);
	twin->stride = roll(player, 60) ? 1 : 1 + roll(player, 5000);
	twin->bytes = roll(player, roll(player, 40) ? 200 : 120000);
	item = tn_new(twin->finalizable ? &resource_type : &item_type);
	CHECK(item);
	item->twin = twin;
	twin->weak = roll(player, 4) ? NULL : tn_handle_new(item, TN_WEAK);
	TN_WRITE(item->more, tn_new_array(twin->inline_entries ? &entry_type : &item_type,
					  (EDGES - OWN_EDGES) * twin->stride));
	TN_WRITE(item->bytes, tn_new_array(&tn_byte_type, twin->bytes));
	TN_WRITE(item->name, name_of(twin));
	TN_WRITE(item->self, tn_weak_new(item));
	CHECK(item->more && item->bytes && item->name && item->self);
	memset(item->bytes->elements, (int)twin->bytes, twin->bytes);
	TN_WRITE(item->number, tn_integer(0));
	add_echo(item);
	return item;
}

/* A random walk from a root, which checks each step. */
static struct item *pick(struct player *player)
{
	size_t root = roll(player, ROOTS);
	struct item *item = get_root(player, root);

	CHECK((item ? item->twin : NULL) == player->roots[root]);
	for (size_t steps = roll(player, 12); item && steps; steps--) {
		size_t edge = roll(player, EDGES);
		struct item *next = *edge_slot(item, edge);

		CHECK((next ? next->twin : NULL) == item->twin->edges[edge]);
		item = next ? next : item;
	}
	return item;
}

static void link_to(struct player *player, struct item *target)
{
	struct item *item = pick(player);
	size_t edge = roll(player, EDGES);

	if (!item) {
		set_root(player, roll(player, ROOTS), target);
		return;
	}
	if (roll(player, 2))
		TN_WRITE(*edge_slot(item, edge), target);
	else
		CHECK(TN_COMPARE_SWAP(*edge_slot(item, edge), *edge_slot(item, edge), target));
	item->twin->edges[edge] = target ? target->twin : NULL;
}

/* The stamp shows an object that was copied twice: a change through one path misses the other. */
static void stamp_and_shift(struct item *item)
{
	struct twin *twin = item->twin;

	item->stamp = ++twin->stamp;
	CHECK(!TN_COMPARE_SWAP(item->number, tn_integer(twin->stamp), item));
	CHECK(TN_COMPARE_SWAP(item->number, tn_integer(twin->stamp - 1), tn_integer(twin->stamp)));
	twin->hash = twin->hash ? twin->hash : tn_hash(item);
	tn_copy(item->more, twin->stride, item->more, 0, item->more->length - twin->stride);
	memmove(&twin->edges[OWN_EDGES + 1], &twin->edges[OWN_EDGES],
		(EDGES - OWN_EDGES - 1) * sizeof(*twin->edges));
}

static size_t rank_of(const struct twin *twin)
{
	return twin ? 1 + twin->bytes % 4 : 0;
}

/* It allocates, so under stress the items move while they are being sorted. */
static int compare_items(const void *a, const void *b, void *unused)
{
	CHECK(new_node(0, NULL));
	return (int)rank_of(a ? ((const struct item *)a)->twin : NULL) -
	       (int)rank_of(b ? ((const struct item *)b)->twin : NULL);
}

static void sort_edges(struct item *item)
{
	struct twin **edges = item->twin->edges;

	if (item->twin->inline_entries || item->twin->stride > 1)
		return;
	CHECK(!tn_sort(item->more, 0, item->more->length, compare_items, NULL));
	for (size_t i = OWN_EDGES + 1; i < EDGES; i++) {
		for (size_t j = i; j > OWN_EDGES && rank_of(edges[j - 1]) > rank_of(edges[j]);
		     j--) {
			struct twin *lower = edges[j];

			edges[j] = edges[j - 1];
			edges[j - 1] = lower;
		}
	}
}

/* The place is in an old object, so a swap without the barrier would lose the node. */
static void add_to_tally(struct player *player)
{
	struct node *last, *next = new_node(0, NULL);

	CHECK(next);
	do {
		last = __atomic_load_n(&run.tally->next, __ATOMIC_ACQUIRE);
		next->value = last ? last->value + 1 : 1;
	} while (!TN_COMPARE_SWAP(run.tally->next, last, next));
	player->tallied++;
}

static void swap_mail(struct player *player)
{
	size_t box = roll(player, MAILBOXES);
	struct node *list = tn_get(run.mailboxes, box);

	for (const struct node *node = list; node; node = node->next)
		CHECK(node->value == (node->next ? node->next->value + 1 : 0));
	if (list && list->value > 30)
		list = NULL;
	tn_set(run.mailboxes, box, new_node(list ? list->value + 1 : 0, list));
}

static void check_item(const struct item *item, const struct twin *twin)
{
	const unsigned char *bytes = item->bytes->elements;

	CHECK(item->twin == twin && item->stamp == twin->stamp);
	CHECK(!__atomic_load_n(&twin->finalized, __ATOMIC_RELAXED));
	CHECK(tn_weak_get(item->self) == item &&
	      (!twin->weak || tn_handle_get(twin->weak) == item));
	CHECK(item->bytes->length == twin->bytes && item->name->text[0] == 0xef);
	CHECK(!twin->bytes ||
	      (bytes[0] == twin->bytes % 256 && !memcmp(bytes, bytes + 1, twin->bytes - 1)));
	CHECK(tn_is_interned(item->name) == twin->bytes % 2);
	CHECK(tn_integer_value(item->number) == twin->stamp);
	CHECK(!twin->hash || tn_hash(item) == twin->hash);
	CHECK(item->echo->name == item->name && item->echo->length == twin->bytes / 20);
	for (size_t i = 0; i < item->echo->length; i++)
		CHECK(item->echo->entries[i].item == echoed(item, i));
}

/* The list of items still to check is in the heap too, since they may move meanwhile. */
static void check_all(struct player *player)
{
	struct tn_array *queue = tn_new_array(&item_type, player->made + ROOTS);
	size_t count = 0;

	CHECK(queue);
	player->checks++;
	for (size_t root = 0; root < ROOTS; root++)
		if (player->roots[root])
			tn_set(queue, count++, get_root(player, root));
	for (size_t i = 0; i < count; i++) {
		struct item *item = tn_get(queue, i);

		check_item(item, item->twin);
		for (size_t edge = 0; edge < EDGES; edge++) {
			struct item *next = *edge_slot(item, edge);
			struct twin *twin = item->twin->edges[edge];

			CHECK(twin ? next && next->twin == twin && next->stamp == twin->stamp
				   : !next);
			if (twin && twin->visited != player->checks) {
				twin->visited = player->checks;
				tn_set(queue, count++, next);
			}
		}
	}
}

static void step(struct player *player)
{
	size_t choice = roll(player, 1000);
	struct item *item = pick(player);

	if (choice < 400)
		link_to(player, make_item(player));
	else if (choice < 650)
		link_to(player, item);
	else if (choice < 680)
		link_to(player, NULL);
	else if (choice < 720)
		set_root(player, roll(player, ROOTS), choice < 700 ? item : make_item(player));
	else if (choice < 820 && item)
		stamp_and_shift(item);
	else if (choice < 860 && item)
		sort_edges(item);
	else if (choice < 900)
		add_to_tally(player);
	else if (choice < 985)
		swap_mail(player);
	else if (roll(player,
		      1 + run.steps / 2000)) /* a long run does the costly steps no more often */
		return;
	else if (choice < 990)
		allocate_old(roll(player, 4) * MIB);
	else if (choice < 995)
		CHECK(!collect_as_if_due(true));
	else if (choice < 999)
		check_all(player);
	else
		CHECK(!tn_collect(roll(player, 3)));
}

static __attribute__((noinline)) void play(struct player *player)
{
	char *stack[ROOTS] = { 0 };

	player->stack = stack;
	for (size_t root = 0; root < ROOTS; root++)
		player->handles[root] =
			tn_handle_new(NULL, root % ROOT_KINDS == PINNED ? TN_PINNED : TN_STRONG);
	for (size_t i = 1; i <= run.steps; i++) {
		step(player);
		if (i % EPOCH && i < run.steps)
			continue;
		check_all(player);
		for (size_t root = 0; root < ROOTS; root++)
			set_root(player, root, NULL);
	}
	for (size_t root = 0; root < ROOTS; root++)
		tn_handle_free(player->handles[root]);
	player->stack = NULL;
}

static void *player_main(void *player)
{
	play(player);
	wipe_stack();
	return NULL;
}

/* With every root gone, nothing may be left. */
static void check_collected(struct player *player)
{
	for (struct twin *twin = player->twins; twin < player->twins + player->made; twin++) {
		CHECK(twin->finalized == twin->finalizable);
		CHECK(!tn_handle_get(twin->weak));
		tn_handle_free(twin->weak);
	}
	free(player->twins);
}

static void make_mailboxes(void)
{
	run.mailboxes = tn_new_array(&node_type, MAILBOXES);
	run.tally = new_node(0, NULL);
}

static void check_tally(void)
{
	long sum = 0;

	for (size_t i = 0; i < THREADS; i++)
		sum += run.players[i].tallied;
	CHECK(sum == (run.tally->next ? run.tally->next->value : 0));
}

static void play_round(unsigned int seed, size_t steps, struct tn_config config)
{
	pthread_t threads[THREADS];

	run.seed = seed;
	run.steps = steps;
	config.promotion_age = 1 + seed % 4;
	CHECK(!tn_set_config(&config));
	share_work(3, seed % 3);
	tn_set_sample_interval((size_t)2048 << seed % 3 * 4);
	run_and_forget(make_mailboxes);
	for (size_t i = 0; i < THREADS; i++) {
		run.players[i] = (struct player){ .dice = seed * THREADS + i,
						  .twins = calloc(steps, sizeof(struct twin)) };
		CHECK(!pthread_create(&threads[i], NULL, player_main, &run.players[i]));
	}
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	run_and_forget(check_tally);
	/* Until then, what is in the ready queue holds on to what it reaches. */
	tn_wait_for_finalizers();
	tn_collect(2);
	tn_wait_for_finalizers();
	for (size_t i = 0; i < THREADS; i++)
		check_collected(&run.players[i]);
}

static void play_under_stress(unsigned int seed)
{
	play_round(seed, 100, (struct tn_config){ .stress = 1, .verify = true });
	play_round(seed, 2000, (struct tn_config){ .stress = 53, .verify = seed % 2 });
}

static void play_at_speed(unsigned int seed)
{
	play_round(seed, 30000, (struct tn_config){ .heap_limit = seed % 2 ? 48 * MIB : 0 });
}

static void test_random_programs_under_stress(void **state)
{
	for (unsigned int seed = 1; seed <= 4; seed++)
		play_under_stress(seed);
	assert_true(tn_get_stats().compactions > 100 && tn_get_stats().finalizers_run > 100);
}

static void test_random_programs_at_full_speed(void **state)
{
	uint64_t before = tn_get_stats().minor_collections;

	for (unsigned int seed = 1; seed <= 4; seed++)
		play_at_speed(seed);
	assert_true(tn_get_stats().minor_collections > before);
}

static void soak(long seconds, unsigned int first_seed)
{
	time_t end = time(NULL) + seconds;
	unsigned int seed = first_seed;
	struct tn_stats stats;

	for (; time(NULL) < end; seed++) {
		play_under_stress(seed);
		play_at_speed(seed);
	}
	stats = tn_get_stats();
	printf("seeds %u to %u passed: %lu minor and %lu major collections, %lu MiB allocated\n",
	       first_seed, seed - 1, stats.minor_collections, stats.major_collections,
	       stats.allocated_bytes / MIB);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_random_programs_under_stress),
		cmocka_unit_test(test_random_programs_at_full_speed),
	};

	if (argc == 1)
		return cmocka_run_group_tests(tests, NULL, NULL);
	soak(strtol(argv[1], NULL, 10),
	     argc > 2 ? strtol(argv[2], NULL, 10) : time(NULL) % 1000000);
	return 0;
}
