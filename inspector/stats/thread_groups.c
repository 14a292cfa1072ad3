#include "inspector/stats/thread_groups.h"

#include "inspector/base/hashmap.h"

u64 hash_places(const struct place *places, u32 count)
{
	u64 hash = 0;

	for (u32 i = 0; i < count; i++) {
		const char *name = places[i].function ?: "";

		hash = hash_u64(hash + hash_text(name) + places[i].line);
	}
	return hash;
}

u64 frame_signature(struct target *target, const struct frame *frame)
{
	struct place places[MAX_PLACES];

	/* One pc of an interpreter stands for any method, and one method has several compilations. */
	if (frame->flags & FRAME_RUNTIME)
		return hash_places(places, frame_places(target, frame, places));
	return hash_u64(frame_pc(frame));
}

static int compare_members(const void *left, const void *right)
{
	const struct group_member *a = left, *b = right;

	return COMPARE(a->signature, b->signature) ?: COMPARE(a->thread, b->thread);
}

static int compare_groups(const void *left, const void *right)
{
	const struct thread_group *a = left, *b = right;

	return COMPARE(b->crashed, a->crashed) ?:
		       COMPARE(b->count, a->count) ?: COMPARE(a->order, b->order);
}

u64 stack_signature(struct target *target, const struct thread *thread)
{
	const struct stack *stack = thread_stack(target, thread);
	u64 hash = stack->end * 2 + thread_has_crashed(target, thread);

	vec_for_each(frame, &stack->frames)
		hash = hash_u64(hash + frame_signature(target, frame));
	return hash;
}

static void order_members(struct thread_groups *found)
{
	typeof(found->members) ordered = {};

	vec_for_each(group, &found->groups) {
		for (u32 i = 0; i < group->count; i++) {
			vec_push(&ordered, found->members.items[group->first + i]);
			vec_last(&ordered).group = group - found->groups.items;
		}
		group->first = ordered.len - group->count;
	}
	vec_free(&found->members);
	found->members = ordered;
}

void thread_groups_init(struct thread_groups *found, struct target *target)
{
	*found = (struct thread_groups){ target };
	vec_for_each(thread, &target->threads)
		vec_push(&found->members,
			 (struct group_member){ stack_signature(target, thread), thread });
	thread_groups_form(found);
}

void thread_groups_form(struct thread_groups *found)
{
	struct target *target = found->target;

	vec_sort(&found->members, compare_members);
	for (u32 i = 0; i < found->members.len; i++) {
		const struct group_member *member = &found->members.items[i];

		if (!i || member->signature != member[-1].signature)
			vec_push(&found->groups,
				 (struct thread_group){ i, 0,
							thread_has_crashed(target, member->thread),
							member->thread - target->threads.items });
		vec_last(&found->groups).count++;
	}
	vec_sort(&found->groups, compare_groups);
	order_members(found);
}

void thread_groups_deinit(struct thread_groups *found)
{
	vec_free(&found->members);
	vec_free(&found->groups);
}

void list_calls(struct target *target, const struct stack *stack, struct call_vec *calls)
{
	vec_for_each(frame, &stack->frames) {
		struct place places[MAX_PLACES];
		u32 count = frame_places(target, frame, places);

		for (u32 i = 0; i < count; i++)
			vec_push(calls, (struct call){ frame, places[i], i + 1 < count });
	}
}
