#include "inspector/code/listing.h"

#include "inspector/heap/type_names.h"

/* About twice the size of the C# compiler. */
#define MAX_CODE_BYTES (12 * MiB)
#define MAX_OPS	       (4u << 20)
#define MAX_MEMBERS    (1u << 20)

/* The most classes visited in a search of ancestors, which may form a cycle in damaged code. */
#define MAX_ANCESTORS 64

static u64 class_key(const char *name)
{
	struct strbuf bare = {};
	u64 key;

	if (!strchr(name, '<'))
		return hash_text(name) >> 1;
	add_bare_name(&bare, name);
	key = hash_text(strbuf_text(&bare)) >> 1;
	strbuf_free(&bare);
	return key;
}

static u64 member_key(u32 class, const char *name, u32 nr_arguments)
{
	return (hash_text(name) ^ hash_u64((u64) class << 32 | nr_arguments)) >> 1;
}

u32 listing_class(struct listing *listing, const char *name)
{
	u64 *index = hashmap_slot(&listing->class_index, class_key(name));

	if (!*index) {
		*index = listing->classes.len;
		vec_push(&listing->classes,
			 (struct code_class){ arena_strdup(&listing->arena, name) });
	}
	return *index;
}

u32 listing_member(struct listing *listing, u32 class, const char *name, u32 nr_arguments)
{
	u64 *index;

	if (listing->members.len >= MAX_MEMBERS) {
		listing->whole = false;
		return 0;
	}
	index = hashmap_slot(&listing->member_index, member_key(class, name, nr_arguments));
	if (!*index) {
		*index = listing->members.len;
		vec_push(&listing->members, (struct member){ name, class, nr_arguments });
	}
	return *index;
}

void listing_define_class(struct listing *listing, u32 class, u32 parent)
{
	struct code_class *defined = &listing->classes.items[class];

	defined->own = class != 0;
	defined->parent = parent;
	defined->first_interface = listing->interfaces.len;
	defined->nr_interfaces = 0;
}

void listing_add_interface(struct listing *listing, u32 class, u32 interface)
{
	vec_push(&listing->interfaces, interface);
	listing->classes.items[class].nr_interfaces++;
}

static void join_namesakes(struct listing *listing, u32 index)
{
	struct member *members = listing->members.items, *member = &members[index];
	u64 *first = hashmap_slot(&listing->namesakes,
				  member_key(0, member->name, member->nr_arguments));

	if (!*first)
		*first = member->namesake = index;
	member->namesake = members[*first].namesake;
	members[*first].namesake = index;
}

void listing_define_member(struct listing *listing, u32 member, u32 flags)
{
	if (!member)
		return;
	if ((flags & MEMBER_VIRTUAL) && !listing->members.items[member].namesake)
		join_namesakes(listing, member);
	listing->members.items[member].flags |= flags | MEMBER_DEFINED;
}

bool listing_spend(struct listing *listing, u64 bytes)
{
	listing->code_bytes += bytes;
	return listing->code_bytes <= MAX_CODE_BYTES;
}

bool listing_begin_body(struct listing *listing, const struct body *body)
{
	struct member *member = &listing->members.items[body->member];

	if (!listing_spend(listing, 0) || listing->ops.len >= MAX_OPS ||
	    listing->bodies.len >= MAX_MEMBERS || !body->member) {
		listing->whole = false;
		return false;
	}
	vec_push(&listing->bodies, *body);
	vec_last(&listing->bodies).first_op = listing->ops.len;
	vec_last(&listing->bodies).next = member->body;
	member->body = listing->bodies.len - 1;
	return true;
}

void listing_end_body(struct listing *listing, bool sound)
{
	struct body *body = &vec_last(&listing->bodies);

	if (!sound) {
		listing->ops.len = body->first_op;
		listing->whole = false;
	}
	body->nr_ops = listing->ops.len - body->first_op;
}

u32 listing_find_class(const struct listing *listing, const char *name)
{
	const u64 *index = hashmap_find(&listing->class_index, class_key(name));

	return index ? *index : 0;
}

/* The first class from @class up that is a library's or that defines the member. */
static u32 declaring_class(const struct listing *listing, u32 class, const char *name,
			   u32 nr_arguments)
{
	for (u32 i = 0; i < MAX_ANCESTORS && listing->classes.items[class].own; i++) {
		const u64 *index =
			hashmap_find(&listing->member_index, member_key(class, name, nr_arguments));

		if (index && (listing->members.items[*index].flags & MEMBER_DEFINED))
			break;
		class = listing->classes.items[class].parent;
	}
	return class;
}

u32 listing_find_member(const struct listing *listing, u32 class, const char *name,
			u32 nr_arguments)
{
	const u64 *index =
		hashmap_find(&listing->member_index,
			     member_key(declaring_class(listing, class, name, nr_arguments), name,
					nr_arguments));

	return index ? *index : 0;
}

static bool derives_within(const struct listing *listing, u32 class, u32 ancestor, u32 *steps)
{
	const struct code_class *derived = &listing->classes.items[class];

	if (class == ancestor || !derived->own || ++*steps > MAX_ANCESTORS)
		return class == ancestor;
	for (u32 i = 0; i < MIN(derived->nr_interfaces, MAX_ANCESTORS); i++)
		if (derives_within(listing, listing->interfaces.items[derived->first_interface + i],
				   ancestor, steps))
			return true;
	return derives_within(listing, derived->parent, ancestor, steps);
}

static bool derives(const struct listing *listing, u32 class, u32 ancestor)
{
	u32 steps = 0;

	return derives_within(listing, class, ancestor, &steps);
}

/* Code may name a member by a class that only inherits it. */
static u32 resolve(struct listing *listing, u32 index)
{
	struct member member = listing->members.items[index];
	u32 class;

	if ((member.flags & MEMBER_DEFINED) || !listing->classes.items[member.class].own)
		return index;
	class = declaring_class(listing, member.class, member.name, member.nr_arguments);
	if (listing->classes.items[class].own || member.nr_arguments == A_FIELD)
		return listing_member(listing, class, member.name, member.nr_arguments);
	/* It is that of an interface of the program's, or else of a library's class. */
	if (hashmap_find(&listing->namesakes, member_key(0, member.name, member.nr_arguments))) {
		join_namesakes(listing, index);
		for (u32 i = listing->members.items[index].namesake;
		     i != index && listing_spend(listing, 1);
		     i = listing->members.items[i].namesake)
			if (derives(listing, member.class, listing->members.items[i].class))
				return i;
	}
	return listing_member(listing, class, member.name, member.nr_arguments);
}

static bool names_member(const struct op *op)
{
	return op->kind >= OP_GET_FIELD && op->kind <= OP_BIND;
}

/* A counting sort. Each member's start moves down from its end as its mentions are placed. */
static void index_mentions(struct listing *listing)
{
	size_t nr_named = listing->members.len;
	u32 *resolved = xcalloc(nr_named, sizeof(*resolved)), total = 0;

	for (u32 i = 1; i < nr_named; i++)
		resolved[i] = resolve(listing, i);
	vec_push(&listing->members, (struct member){ "" });
	vec_for_each(op, &listing->ops) {
		if (names_member(op)) {
			op->operand = op->operand < nr_named ? resolved[op->operand] : 0;
			listing->members.items[op->operand].first_mention++;
		}
	}
	free(resolved);
	vec_for_each(member, &listing->members)
		member->first_mention = total += member->first_mention;
	listing->mentions = xcalloc(total + 1, sizeof(*listing->mentions));
	for (u32 at = listing->ops.len; at--;) {
		const struct op *op = &listing->ops.items[at];

		if (names_member(op))
			listing->mentions[--listing->members.items[op->operand].first_mention] = at;
	}
}

static void listing_free(struct heap *heap)
{
	struct listing *listing = heap->analysis.listing;

	vec_free(&listing->classes);
	vec_free(&listing->members);
	vec_free(&listing->bodies);
	vec_free(&listing->ops);
	vec_free(&listing->interfaces);
	free(listing->mentions);
	hashmap_free(&listing->class_index);
	hashmap_free(&listing->member_index);
	hashmap_free(&listing->namesakes);
	arena_free(&listing->arena);
	free(listing);
}

struct listing *heap_listing(struct heap *heap)
{
	struct listing *listing = heap->analysis.listing;

	if (listing)
		return listing;
	heap->analysis.listing = listing = xcalloc(1, sizeof(*listing));
	heap_on_close(heap, listing_free);
	listing->heap = heap;
	listing->reader = heap->runtime.ops->code;
	vec_push(&listing->classes, (struct code_class){ "" });
	vec_push(&listing->members, (struct member){ "" });
	vec_push(&listing->bodies, (struct body){ 0 });
	listing->whole = true;
	if (listing->reader)
		listing->reader->decode(heap, listing);
	listing->whole &= listing->ops.len > 0;
	index_mentions(listing);
	listing->whole &= listing_spend(listing, 0);
	return listing;
}

u32 listing_body_at(const struct listing *listing, u32 at)
{
	return vec_upper_bound(&listing->bodies, first_op, at) - 1;
}

static void add_bodies(const struct listing *listing, u32 member, struct u32_vec *bodies)
{
	for (u32 body = listing->members.items[member].body; body;
	     body = listing->bodies.items[body].next)
		vec_push(bodies, body);
}

u32 listing_callees(const struct listing *listing, u32 member, struct u32_vec *bodies)
{
	const struct member *members = listing->members.items;
	u32 count = 0;

	add_bodies(listing, member, bodies);
	for (u32 i = members[member].namesake; i && i != member; i = members[i].namesake, count++)
		if (derives(listing, members[i].class, members[member].class))
			add_bodies(listing, i, bodies);
	return count;
}

static void add_mentions(const struct listing *listing, u32 member, struct u32_vec *ops)
{
	for_each_mention(at, listing, member)
		vec_push(ops, *at);
}

u32 listing_callers(const struct listing *listing, u32 member, struct u32_vec *ops)
{
	const struct member *members = listing->members.items;
	u32 count = 0;

	add_mentions(listing, member, ops);
	for (u32 i = members[member].namesake; i && i != member; i = members[i].namesake, count++)
		if (derives(listing, members[member].class, members[i].class))
			add_mentions(listing, i, ops);
	return count;
}
