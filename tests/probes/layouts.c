/*
 * Linked into a heapscope for tests/cli/test_dotnet_layouts.py, in place of members.o. It sees each
 * layout just before its first use, and does as $LAYOUT_PROBE says:
 *
 *	list		print the offsets that this layout has, and exit
 *	compare		print the members in which it differs from the built-in one, and exit
 *	PLACE AMOUNT	add AMOUNT to the member at PLACE, and go on
 */
#include "plugins/runtimes/coreclr/layout/members.c" /* NOLINT(bugprone-suspicious-include) */
#include "plugins/runtimes/coreclr/vm/clr.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names. */
bool __real_clr_list_threads(struct clr *clr);
bool __wrap_clr_list_threads(struct clr *clr);

static u32 *member_at(struct clr_layout *layout, size_t place)
{
	return (u32 *)((u8 *)layout + place);
}

static void print_members(struct clr_layout *layout, struct clr_layout *unlike,
			  const struct member *members, size_t count)
{
	for (const struct member *member = members; member < members + count; member++) {
		u32 value = *member_at(layout, member->place);

		if (member->size != sizeof(u32) ||
		    member->place - offsetof(struct clr_layout, gc) < sizeof(layout->gc))
			continue;
		if (!unlike || value != *member_at(unlike, member->place))
			printf("%u %u %s\n", member->place, value, member->names ?: "-");
	}
}

static void print_layout(struct clr_layout *layout, struct clr_layout *unlike)
{
	print_members(layout, unlike, runtime_members, ARRAY_SIZE(runtime_members));
	print_members(layout, unlike, collector_members, ARRAY_SIZE(collector_members));
}

static u8 frame_kind(const struct clr_layout *layout, u32 number)
{
	return number < layout->stack.frame.nr_kinds ? layout->stack.frame.kinds[number]
						     : TRANSITION_UNKNOWN;
}

static void compare(struct clr *clr)
{
	struct clr_layout *layout = &clr->own_layout,
			  copy = clr_layout_on(&clr_layouts[layout->major - clr_layouts->major],
					       clr->target->arch);
	struct reader r = clr_reader(clr);
	const u64 globals[][2] = {
		{ layout->global.thread_store, copy.slot.thread_store },
		{ layout->global.finalizer_thread, copy.slot.finalizer_thread },
		{ layout->global.suspending_thread, copy.slot.suspending_thread },
		{ layout->global.domain, copy.slot.domain },
		{ layout->global.range_map, 0 },
	};

	copy.handles = clr_handle_layout(read_u8(&r, clr->gc_globals + 1));
	print_layout(layout, &copy);
	for (u32 number = 0; number < MAX_FRAME_KINDS; number++)
		if (frame_kind(layout, number) != frame_kind(&copy, number))
			printf("frame %u\n", number);
	for (size_t i = 0; i < ARRAY_SIZE(globals); i++)
		if (globals[i][0] != clr_global(clr, globals[i][1]))
			printf("slot %" PRIu64 "\n", globals[i][1]);
}

bool __wrap_clr_list_threads(struct clr *clr)
{
	const char *order = getenv("LAYOUT_PROBE") ?: "0 0";
	char *rest;
	size_t place = strtoul(order, &rest, 10);

	if (rest != order) {
		*member_at(&clr->own_layout, place) += strtol(rest, NULL, 10);
		return __real_clr_list_threads(clr);
	}
	if (!strcmp(order, "compare"))
		compare(clr);
	else if (__real_clr_list_threads(clr) && clr->threads_whole)
		print_layout(&clr->own_layout, NULL);
	else
		return false;
	exit(0);
}
/* NOLINTEND(bugprone-reserved-identifier) */
