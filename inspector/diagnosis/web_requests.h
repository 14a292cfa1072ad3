/*
 * The requests that a web server has begun and not finished.
 *
 * To add a server: REGISTER_SERVER() its table in a file under plugins/libraries/.
 */
#ifndef DIAGNOSIS_WEB_REQUESTS_H
#define DIAGNOSIS_WEB_REQUESTS_H

#include "inspector/diagnosis/predicates.h"

struct web_request {
	u64 address;
	const char *server;
	const char *method, *url; /* the heap's contents; either may be NULL */
	/*
	 * Most dumps have no clock. These are in ms since 1970, and 0 if unknown: a time by which the
	 * request had begun, and the latest time that the server is known to have seen.
	 */
	u64 begun_ms, seen_ms;
	s64 age_ms; /* a lower bound, or -1; set by list_web_requests() */
};

struct web_requests VEC_OF(struct web_request);

struct server_ops {
	const char *name;
	const char *type; /* of the objects that each handle a request, as type_is() takes it */
	/* Fill in @request, or return false if @handler has none in flight. */
	bool (*read)(struct heap *heap, const struct object *handler, struct web_request *request);
};

DECLARE_REGISTRY(server_ops);
#define REGISTER_SERVER(ops) REGISTER(server_ops, ops)

/* The oldest first. Needs heap_walk(). */
int list_web_requests(struct heap *heap, struct web_requests *requests, struct error *err);

/* For read(). Each takes a path as read_path() does. */

#define MAX_URL 200

bool read_path_object(struct heap *heap, const struct object *from, const char *path,
		      struct object *found);
/* At most MAX_URL characters of a string, kept in the heap's arena; or NULL. */
const char *read_path_text(struct heap *heap, const struct object *from, const char *path);

#endif
