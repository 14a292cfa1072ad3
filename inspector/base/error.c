#include "inspector/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>

static void format_with_cause(struct error *err, const char *cause, const char *fmt, va_list ap)
{
	struct error out;
	size_t len;

	vsnprintf(out.text, sizeof(out.text), fmt, ap);
	len = strlen(out.text);
	if (cause)
		snprintf(out.text + len, sizeof(out.text) - len, ": %.*s",
			 (int)(sizeof(out.text) - len), cause);
	if (err)
		*err = out;
}

void error_format(struct error *err, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	format_with_cause(err, NULL, fmt, ap);
	va_end(ap);
}

const char *out_of_memory(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_AS, &limit) && limit.rlim_cur != RLIM_INFINITY)
		return "out of address space; raise the limit with 'ulimit -v'";
	return "out of memory";
}

int error_errno(struct error *err, const char *fmt, ...)
{
	int code = errno ? errno : EIO;
	va_list ap;

	va_start(ap, fmt);
	format_with_cause(err, code == ENOMEM ? out_of_memory() : strerror(code), fmt, ap);
	va_end(ap);
	return -code;
}

void error_prefix(struct error *err, const char *fmt, ...)
{
	va_list ap;

	if (!err)
		return;
	va_start(ap, fmt);
	format_with_cause(err, err->text, fmt, ap);
	va_end(ap);
}
