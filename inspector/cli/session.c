#include "inspector/cli/session.h"

#include "inspector/target/source.h"

int session_target(struct session *session, struct target **target, struct error *err)
{
	int ret = session->target ? 0 : target_open(&session->spec, &session->target, err);

	*target = session->target;
	return ret;
}

int session_heap(struct session *session, struct heap **heap, struct error *err)
{
	struct target *target;
	int ret = session_target(session, &target, err);

	if (!ret && !session->heap)
		ret = heap_open(target, &session->heap, err);
	*heap = session->heap;
	return ret;
}

void session_close(struct session *session)
{
	heap_close(session->heap);
	target_destroy(session->target);
	session->heap = NULL;
	session->target = NULL;
}
