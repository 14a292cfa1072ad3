#include "plugins/leaks/process/likely_sites.h"

#define MAX_SITES 3

/* The length of the outermost class in the name of a type, or of a method. */
static size_t class_length(const char *name, bool is_method)
{
	const char *dot = strstr(name, "..") ?: strrchr(name, '.');
	size_t length = is_method && dot ? (size_t)(dot - name) : strlen(name);

	return MIN(length, strcspn(name, "$+<"));
}

static bool share_class(const char *method, const char *name, bool is_method)
{
	size_t length = class_length(method, true);

	return name && class_length(name, is_method) == length && !strncmp(method, name, length);
}

/* Compilers name a lambda after the method that it is written in: "lambda$start$0", "<Start>b__0". */
static bool is_lambda_of(const char *function, const char *method)
{
	const char *name = strstr(method, "..") ?: strrchr(method, '.');
	char *java, *dotnet;
	bool is;

	if (!function || !name)
		return false;
	java = xasprintf("lambda$%s$", strcmp(name + 1, "<init>") ? name + 1 : "new");
	dotnet = xasprintf("<%s>", name + 1);
	is = strstr(function, java) || strstr(function, dotnet);
	free(java);
	free(dotnet);
	return is;
}

static u32 likelihood(struct heap *heap, const struct site *site, const char *near,
		      const char *class)
{
	bool is_near = share_class(site->method, near, true);

	if (ends_with(site->method, "cctor") || ends_with(site->method, "<clinit>"))
		return 0;
	return 1 + !site_runs_once(heap, site, ONCE_IN_MAIN) +
	       2 * (class && starts_with(site->method, class)) +
	       2 * share_class(site->method, class, false) + 4 * is_near +
	       8 * (is_near && is_lambda_of(near, site->method));
}

void suspect_add_likeliest(struct suspect *suspect, const struct uses *calls, const char *near,
			   const char *class)
{
	struct u32_vec scores = {};
	u32 best = 1, count = 0;

	vec_for_each(site, &calls->sites) {
		vec_push(&scores, likelihood(suspect->heap, site, near, class));
		best = MAX(best, vec_last(&scores));
	}
	for (size_t i = 0; i < scores.len; i++) {
		const struct site *site = &calls->sites.items[i];

		if (scores.items[i] != best ||
		    (count && !strcmp(site->method, vec_last(&suspect->sites).method)) ||
		    ++count > MAX_SITES)
			continue;
		vec_push(&suspect->sites, *site);
		vec_last(&suspect->sites).role = USE_CREATES;
	}
	vec_free(&scores);
	/* The verdict names a site only if there is no doubt which it is. */
	suspect->nr_makers = count > 1 ? count : 0;
}
