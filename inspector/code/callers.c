/* Guessing from its callers whether a line runs repeatedly or only at startup. */
#include <strings.h>

#include "inspector/code/code.h"
#include "inspector/code/listing.h"
#include "inspector/heap/type_names.h"
#include "inspector/target/frame.h"

/* No more methods than this are looked at for one site. */
#define MAX_VISITS 200
/* A class with this many objects is constructed again and again. */
#define MANY_INSTANCES 10

struct ascent {
	struct listing *listing;
	u32 flags;
	struct hashmap seen; /* members */
};

static bool begins_with_any(const char *name, const char *const *verbs)
{
	for (; *verbs; verbs++)
		if (!strncasecmp(name, *verbs, strlen(*verbs)))
			return true;
	return false;
}

/* A method that loads data. Its lambdas count as running once too. */
static bool loads(const char *method)
{
	static const char *const verbs[] = { "load", "preload", "init",	 "warm",      "populate",
					     "seed", "fill",	"prime", "bootstrap", NULL };

	return begins_with_any(method, verbs);
}

/* A startup method. Its lambdas may be handlers that run repeatedly. */
static bool starts(const char *method)
{
	static const char *const verbs[] = { "start",	      "setup",
					     "configure",     "afterProperties",
					     "postConstruct", "contextInitialized",
					     "onStart",	      INITIALISER_NAME,
					     ".cctor",	      NULL };

	return begins_with_any(method, verbs);
}

/* The method that the programmer wrote, which for a lambda or a state machine is the one around it. */
static void add_written_name(struct strbuf *out, const struct listing *listing, u32 member)
{
	const struct member *method = &listing->members.items[member];
	struct place place = {};
	const char *dot;

	if (method->body)
		listing->reader->locate(listing->heap, listing->bodies.items[method->body].handle,
					0, &place);
	dot = place.function && !member_is_named(listing, member, INITIALISER_NAME)
		      ? strrchr(place.function, '.')
		      : NULL;
	strbuf_puts(out, dot ? dot + 1 : method->name);
}

static bool has_many_instances(struct heap *heap, const char *class)
{
	for_each_type(type, heap)
		if (type->count >= MANY_INSTANCES && name_matches(type_name(heap, type), class))
			return true;
	return false;
}

static bool waits(const struct listing *listing, const struct op *op)
{
	static const char *const verbs[] = { "sleep",	      "delay",	      "take",	 "poll",
					     "wait",	      "accept",	      "receive", "consume",
					     "MoveNextAsync", "GetConsuming", NULL };

	return op->kind == OP_CALL &&
	       begins_with_any(listing->members.items[op->operand].name, verbs);
}

/* Is the operation in a loop, in a method that waits for nothing? One that waits may never end. */
static bool is_in_bulk_loop(const struct listing *listing, u32 at)
{
	const struct body *body = &listing->bodies.items[listing_body_at(listing, at)];
	const struct op *ops = listing->ops.items;
	bool in_loop = false;

	for (u64 i = body->first_op; i < body->first_op + body->nr_ops; i++) {
		if (waits(listing, &ops[i]))
			return false;
		in_loop |= i > at && ops[i].kind >= OP_BRANCH && ops[i].kind <= OP_LEAVE &&
			   ops[i].operand <= ops[at].offset;
	}
	return in_loop;
}

static bool runs_once(struct ascent *ascent, u32 member);

static bool op_runs_once(struct ascent *ascent, u32 at)
{
	const struct listing *listing = ascent->listing;

	return ((ascent->flags & ONCE_IN_LOOP) && is_in_bulk_loop(listing, at)) ||
	       runs_once(ascent, listing_method_at(listing, at));
}

static bool all_run_once(struct ascent *ascent, const struct u32_vec *calls)
{
	vec_for_each(at, calls)
		if (!op_runs_once(ascent, *at))
			return false;
	return true;
}

/* An async method's MoveNext() is called through the method of that name in the outer class. */
static void add_async_calls(const struct listing *listing, u32 member, const char *name,
			    struct u32_vec *calls)
{
	const char *class = member_class(listing, member)->name;

	for (u32 other = 1; other + 1 < listing->members.len; other++)
		if (member_is_named(listing, other, name) &&
		    starts_with(class, member_class(listing, other)->name))
			listing_callers(listing, other, calls);
}

static bool judge(struct ascent *ascent, u32 member, const char *name, struct u32_vec *calls)
{
	const struct listing *listing = ascent->listing;
	const struct code_class *class = member_class(listing, member);

	if (loads(name))
		return true;
	listing_callers(listing, member, calls);
	vec_for_each(at, calls)
		if (listing->ops.items[*at].kind == OP_BIND)
			return false;
	/* The state machine of an async lambda; top-level statements have one with a like name. */
	if (strstr(class->name, "+<<") && !strstr(class->name, "+<<Main>$>d"))
		return false;
	if (starts(name))
		return true;
	if (!strcasecmp(name, "main") || !strcmp(name, "<Main>$"))
		return ascent->flags & ONCE_IN_MAIN;
	if (class->generated && member_is_named(listing, member, "MoveNext"))
		add_async_calls(listing, member, name, calls);
	if (calls->len)
		return all_run_once(ascent, calls);
	/* A framework calls it. */
	return member_is_named(listing, member, CONSTRUCTOR_NAME) &&
	       !has_many_instances(listing->heap, class->name);
}

static bool runs_once(struct ascent *ascent, u32 member)
{
	struct u32_vec calls = {};
	struct strbuf name = {};
	bool once;

	if ((*hashmap_slot(&ascent->seen, member))++)
		return true;
	if (ascent->seen.len > MAX_VISITS)
		return false;
	add_written_name(&name, ascent->listing, member);
	once = judge(ascent, member, strbuf_text(&name), &calls);
	strbuf_free(&name);
	vec_free(&calls);
	return once;
}

bool site_runs_once(struct heap *heap, const struct site *site, u32 flags)
{
	struct ascent ascent = { heap_listing(heap), flags };
	bool once = site->op && op_runs_once(&ascent, site->op - 1);

	hashmap_free(&ascent.seen);
	return once;
}
