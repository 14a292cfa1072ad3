/* The requests of Tomcat and Jetty. */
#include "inspector/diagnosis/web_requests.h"

/* In Tomcat's RequestInfo.stage and MessageBytes.type. */
#define STAGE_SERVICE 3
#define MESSAGE_BYTES 2

/* True also if the name cannot be read. */
static bool enum_may_be(struct heap *heap, const struct object *from, const char *name_path,
			const char *name)
{
	const char *found = read_path_text(heap, from, name_path);

	return !found || !strcmp(found, name);
}

/* A MessageBytes has a string, or else a range of the buffer into which the request was read. */
static const char *message_text(struct heap *heap, const struct object *processor, const char *path)
{
	struct object message, buffer;
	struct strbuf text = {};
	s64 type, start, end;
	u64 byte;

	if (!read_path_object(heap, processor, path, &message) ||
	    !read_path(heap, &message, "type", &type))
		return NULL;
	if (type != MESSAGE_BYTES)
		return read_path_text(heap, &message, "strValue");
	if (!read_path_object(heap, &message, "byteC.buff", &buffer) ||
	    !read_path(heap, &message, "byteC.start", &start) ||
	    !read_path(heap, &message, "byteC.end", &end) || start < 0 || end > buffer.length)
		return NULL;
	for (s64 i = start;
	     i < end && text.len < MAX_URL &&
	     object_read(heap, &buffer, element_offset(buffer.type, i), FIELD_U8, &byte);
	     i++)
		vec_push(&text, byte);
	return strbuf_keep(&text, &heap->arena);
}

/* Older versions time a request by another clock, but note when its socket was last read. */
static u64 tomcat_begun_ms(struct heap *heap, const struct object *processor)
{
	s64 seconds, nanos, ms;

	if (read_path(heap, processor, "request.startInstant.seconds", &seconds) &&
	    read_path(heap, processor, "request.startInstant.nanos", &nanos))
		return (u64)seconds * 1000 + nanos / 1000000;
	return read_path(heap, processor, "socketWrapper.lastRead", &ms) ? MAX(ms, 0) : 0;
}

/* The poller looks for timeouts about once a second, and notes when it is to do so next. */
static u64 tomcat_seen_ms(struct heap *heap, const struct object *processor)
{
	s64 next, interval;

	if (!read_path(heap, processor, "socketWrapper.poller.nextExpiration", &next) ||
	    !read_path(heap, processor, "socketWrapper.endpoint.socketProperties.timeoutInterval",
		       &interval))
		return 0;
	return interval >= 0 && next > interval ? next - interval : 0;
}

static bool read_tomcat(struct heap *heap, const struct object *processor,
			struct web_request *request)
{
	s64 stage;

	/* An asynchronous request has left that stage. */
	if (!read_path(heap, processor, "request.reqProcessorMX.stage", &stage) ||
	    (stage != STAGE_SERVICE &&
	     enum_may_be(heap, processor, "asyncStateMachine.state.name", "DISPATCHED")))
		return false;
	request->method = message_text(heap, processor, "request.methodMB");
	request->url = message_text(heap, processor, "request.uriMB");
	request->begun_ms = tomcat_begun_ms(heap, processor);
	request->seen_ms = tomcat_seen_ms(heap, processor);
	return true;
}

static const struct server_ops tomcat_server = {
	.name = "Tomcat",
	.type = "org.apache.coyote.AbstractProcessor",
	.read = read_tomcat,
};
REGISTER_SERVER(tomcat_server);

static bool read_jetty(struct heap *heap, const struct object *channel, struct web_request *request)
{
	s64 ms, seconds;

	if (enum_may_be(heap, channel, "_state._state.name", "IDLE") ||
	    enum_may_be(heap, channel, "_state._state.name", "UPGRADED"))
		return false;
	request->method = read_path_text(heap, channel, "_request._metaData._method");
	request->url = read_path_text(heap, channel, "_request._metaData._uri._path");
	if (read_path(heap, channel, "_request._timeStamp", &ms))
		request->begun_ms = MAX(ms, 0);
	/* The Date header, which is renewed only when a request needs it. */
	if (read_path(heap, channel, "_connector._server._dateField._seconds", &seconds))
		request->seen_ms = (u64)MAX(seconds, 0) * 1000;
	return true;
}

static const struct server_ops jetty_server = {
	.name = "Jetty",
	.type = "org.eclipse.jetty.server.HttpChannel",
	.read = read_jetty,
};
REGISTER_SERVER(jetty_server);
