#include "inspector/base/warnings.h"

#define MAX_WARNINGS 50

static void keep(struct warnings *warnings, const char *text)
{
	if (warnings->len > MAX_WARNINGS)
		return;
	vec_for_each(known, warnings)
		if (!strcmp(*known, text))
			return;
	if (warnings->len == MAX_WARNINGS)
		text = "further warnings were left out";
	vec_push(warnings, xstrdup(text));
}

void warnings_add(struct warnings *warnings, const char *fmt, ...)
{
	va_list ap;
	char *text;

	va_start(ap, fmt);
	text = xvasprintf(fmt, ap);
	va_end(ap);
#pragma omp critical(warnings)
	keep(warnings, text);
	free(text);
}

void warnings_free(struct warnings *warnings)
{
	vec_for_each(text, warnings)
		free(*text);
	vec_free(warnings);
}
