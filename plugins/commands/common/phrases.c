#include "plugins/commands/common/phrases.h"

void say_unreachable(struct doc *doc, const struct heap *heap)
{
	if (heap_knows_garbage(heap))
		doc_say(doc, DOC_PLAIN,
			"Unreachable: no root leads here. It is garbage that the GC has not freed yet.");
	else
		doc_say(doc, DOC_PLAIN,
			"No known root leads here, but part of the heap is missing, so it may be live.");
}

void say_path_notation(struct doc *doc, const char *more)
{
	doc_say(doc, DOC_FAINT,
		"Each step is a type and the field that holds the next; [] is an array's element, and %s.",
		more);
}
