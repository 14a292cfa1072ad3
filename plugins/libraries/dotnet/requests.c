/* ASP.NET Core's requests. Only Kestrel's have a URL and an age. */
#include <time.h>

#include "inspector/diagnosis/web_requests.h"

#define TICKS_PER_MS   10000
#define MS_BEFORE_1970 UINT64_C(62135596800000)
/* The top bits of a DateTime say which time zone it is in. */
#define TICKS_MASK (BIT(62) - 1)

#define PROTOCOL "HttpContext._features.Collection."

/* A request has an Activity if logging, tracing or a diagnostic listener is on. */
static u64 begun_ms(struct heap *heap, const struct object *context)
{
	s64 date;
	u64 ms;

	if (!read_path(heap, context, "HttpActivityFeature.Activity.StartTimeUtc._dateData", &date))
		return 0;
	ms = (date & TICKS_MASK) / TICKS_PER_MS;
	return ms > MS_BEFORE_1970 ? ms - MS_BEFORE_1970 : 0;
}

/* Kestrel renews its Date header each second, on a thread of its own. */
static u64 seen_ms(struct heap *heap, const struct object *context)
{
	const char *date = read_path_text(
		heap, context,
		PROTOCOL "_context.ServiceContext.DateHeaderValueManager._dateValues.String");
	struct tm fields = {};

	if (!date || !strptime(date, "%a, %d %b %Y %T GMT", &fields))
		return 0;
	return MAX(timegm(&fields), 0) * UINT64_C(1000);
}

static bool read_context(struct heap *heap, const struct object *context,
			 struct web_request *request)
{
	s64 active;

	if (!read_path(heap, context, "HttpContext._active", &active) || !active)
		return false;
	request->method = read_path_text(heap, context, PROTOCOL "_methodText");
	request->url = read_path_text(heap, context, PROTOCOL "RawTarget");
	request->begun_ms = begun_ms(heap, context);
	request->seen_ms = seen_ms(heap, context);
	return true;
}

static const struct server_ops aspnet_server = {
	.name = "ASP.NET Core",
	.type = "Microsoft.AspNetCore.Hosting.HostingApplication+Context",
	.read = read_context,
};
REGISTER_SERVER(aspnet_server);
