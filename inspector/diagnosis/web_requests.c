#include "inspector/diagnosis/web_requests.h"

#include "inspector/graph/instances.h"

/* An age of more than a year comes from a damaged field, or from a clock that was set. */
#define MAX_AGE_MS (366 * 24 * 3600 * UINT64_C(1000))

bool read_path_object(struct heap *heap, const struct object *from, const char *path,
		      struct object *found)
{
	s64 address;

	return read_path(heap, from, path, &address) && object_at(heap, address, found);
}

const char *read_path_text(struct heap *heap, const struct object *from, const char *path)
{
	struct strbuf text = {};
	struct object string;

	if (read_path_object(heap, from, path, &string) &&
	    object_add_text(heap, &string, MAX_URL, &text))
		return strbuf_keep(&text, &heap->arena);
	strbuf_free(&text);
	return NULL;
}

static int add_requests(struct heap *heap, const struct server_ops *server,
			struct web_requests *requests, struct error *err)
{
	bool *selected = types_that_are(heap, server->type);
	struct instances handlers = {};
	int ret = selected ? heap_instances(heap, selected, ALL_OBJECTS, UINT64_MAX, &handlers, err)
			   : 0;

	for (u64 i = 0; !ret && i < handlers.nr_largest; i++) {
		struct web_request request = { .server = server->name };
		struct object handler;

		object_load(heap, handlers.largest[i], &handler);
		request.address = handler.address;
		if (server->read(heap, &handler, &request))
			vec_push(requests, request);
	}
	instances_free(&handlers);
	free(selected);
	return ret;
}

static int compare_requests(const void *left, const void *right)
{
	const struct web_request *a = left, *b = right;

	return COMPARE(b->age_ms, a->age_ms) ?: COMPARE(a->address, b->address);
}

static void set_ages(const struct target *target, struct web_requests *requests)
{
	u64 now = target->taken_ms;

	vec_for_each(request, requests)
		now = MAX(now, MAX(request->begun_ms, request->seen_ms));
	vec_for_each(request, requests) {
		u64 age = now - request->begun_ms;

		request->age_ms = request->begun_ms && age <= MAX_AGE_MS ? (s64)age : -1;
	}
}

int list_web_requests(struct heap *heap, struct web_requests *requests, struct error *err)
{
	registry_for_each(server, server_ops) {
		int ret = add_requests(heap, server, requests, err);

		if (ret)
			return ret;
	}
	set_ages(heap->target, requests);
	vec_sort(requests, compare_requests);
	return 0;
}
