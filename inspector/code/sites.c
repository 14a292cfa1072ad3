#include "inspector/code/sites.h"

#include "inspector/heap/type_names.h"
#include "inspector/target/frame.h"

/* Of one role. */
#define MAX_SITES      200
#define MAX_CALL_DEPTH 16

static enum start start_within(struct listing *listing, u32 index, u32 depth)
{
	struct member *member = &listing->members.items[index];
	enum start start = START_UNKNOWN;

	if (member->start)
		return member->start;
	if (member_is_named(listing, index, CONSTRUCTOR_NAME))
		return member->start = START_OF_OBJECT;
	if (member_is_named(listing, index, INITIALISER_NAME))
		return member->start = START_OF_CLASS;
	/* This also stops recursion in a cycle of calls. */
	member->start = START_NEVER;
	if ((member->flags & MEMBER_VISIBLE) || depth == MAX_CALL_DEPTH)
		return START_NEVER;
	for_each_mention(at, listing, index) {
		u32 caller = listing_method_at(listing, *at);
		enum start callers;

		if (listing->ops.items[*at].kind == OP_BIND)
			return START_NEVER;
		if (caller == index)
			continue;
		callers = start_within(listing, caller, depth + 1);
		start = start ? MIN(start, callers) : callers;
	}
	return member->start = start ?: START_NEVER;
}

enum start member_start(struct listing *listing, u32 member)
{
	return start_within(listing, member, 0);
}

static const char *class_title(struct listing *listing, u32 class)
{
	struct strbuf name = {};

	if (!class)
		return NULL;
	add_short_name(&name, listing->classes.items[class].name);
	return strbuf_keep(&name, &listing->arena);
}

static const char *callee_of(struct listing *listing, const struct op *op)
{
	if (op->kind == OP_NEW)
		return class_title(listing, op->operand);
	if (op->kind < OP_CALL || op->kind > OP_BIND || !op->operand)
		return NULL;
	if (member_is_named(listing, op->operand, CONSTRUCTOR_NAME))
		return class_title(listing, listing->members.items[op->operand].class);
	return listing->members.items[op->operand].name;
}

/* Recognised by compiler-generated names. For an async lambda, its state machine has the name. */
static bool is_lambda(const struct listing *listing, u32 member)
{
	const char *name = listing->members.items[member].name;

	return starts_with(name, "lambda$") || strstr(name, ">b__") ||
	       strstr(member_class(listing, member)->name, ">b__");
}

static struct site site_of(struct listing *listing, const struct finding *finding)
{
	const struct body *body = &listing->bodies.items[listing_body_at(listing, finding->at)];
	const struct op *op = &listing->ops.items[finding->at];
	struct place place = {};

	listing->reader->locate(listing->heap, body->handle, op->offset, &place);
	return (struct site){
		.role = finding->role,
		.method = place.function ?: listing->members.items[body->member].name,
		.file = place.line ? place.file : NULL,
		.line = place.file ? place.line : 0,
		.callee = callee_of(listing, op),
		.at_start = finding->at_start,
		.nested = finding->nested,
		.in_lambda = is_lambda(listing, body->member),
		.op = finding->at + 1,
	};
}

void uses_add(struct uses *uses, const struct site *site)
{
	vec_for_each(other, &uses->sites)
		if (other->role == site->role && other->line == site->line &&
		    !strcmp(other->method, site->method) &&
		    !strcmp(other->callee ?: "", site->callee ?: ""))
			return;
	vec_push(&uses->sites, *site);
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return COMPARE(a->role, b->role)	 ?:
	       COMPARE(a->at_start, b->at_start) ?:
	       COMPARE(a->nested, b->nested)	 ?:
						   COMPARE(a->at, b->at);
}

void findings_to_uses(struct listing *listing, struct finding_vec *findings, struct uses *uses)
{
	size_t nr_located = 0;

	vec_sort(findings, compare_findings);
	vec_for_each(finding, findings) {
		struct site site;

		if (finding > findings->items && finding->role != finding[-1].role)
			nr_located = 0;
		if ((nr_located && !compare_findings(finding, finding - 1)) ||
		    ++nr_located > MAX_SITES)
			continue;
		site = site_of(listing, finding);
		uses_add(uses, &site);
	}
	vec_free(findings);
}

static bool is_wanted(const struct listing *listing, u32 index, const char *type_pattern,
		      const char *method)
{
	const struct member *member = &listing->members.items[index];

	return member->nr_arguments != A_FIELD &&
	       (method ? name_matches(member->name, method)
		       : member_is_named(listing, index, CONSTRUCTOR_NAME)) &&
	       (!type_pattern || name_matches(member_class(listing, index)->name, type_pattern));
}

void code_calls_of(struct heap *heap, const char *type_pattern, const char *method,
		   struct uses *uses)
{
	struct listing *listing = heap_listing(heap);
	struct finding_vec findings = {};

	*uses = (struct uses){ .whole = listing->whole };
	for (u32 member = 1; member + 1 < listing->members.len; member++) {
		if (!is_wanted(listing, member, type_pattern, method))
			continue;
		for_each_mention(at, listing, member) {
			u32 caller = listing_method_at(listing, *at);
			bool at_start = listing->ops.items[*at].kind != OP_BIND &&
					member_start(listing, caller) != START_NEVER;

			vec_push(&findings, (struct finding){ USE_CALLS, *at, at_start });
		}
	}
	findings_to_uses(listing, &findings, uses);
}

bool sites_share_body(struct heap *heap, const struct site *a, const struct site *b)
{
	const struct listing *listing = heap_listing(heap);

	return a->op && b->op &&
	       listing_body_at(listing, a->op - 1) == listing_body_at(listing, b->op - 1);
}
