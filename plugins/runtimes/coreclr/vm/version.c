/* The runtime's version, from the most reliable source in the dump. */
#include <ctype.h>
#include <stdio.h>

#include "plugins/runtimes/coreclr/vm/clr.h"

#define STAMP		 "@(#)Version "
#define MAX_VERSION	 64
#define FRAMEWORK_FOLDER "/Microsoft.NETCore.App/"

/* Such as "10.0.12" or "11.0.0-rc.1", up to whatever follows it in @text. */
static const char *take_version(struct clr *clr, const char *text)
{
	size_t len = strspn(text, "0123456789.-abcdefghijklmnopqrstuvwxyz");
	const char *label = text + strcspn(text, "-+/");

	/* These labels mark releases, whose users know them by the number alone. */
	if (starts_with(label, "-rtm") || starts_with(label, "-servicing"))
		len = MIN(len, (size_t)(label - text));
	if (!isdigit((u8)*text) || len > MAX_VERSION)
		return NULL;
	return arena_printf(&clr->heap->arena, "%.*s", (int)len, text);
}

static const char *from_assembly(struct clr *clr, struct clr_module *corelib)
{
	const struct metadata *md = corelib ? clr_dumped_metadata(clr, corelib) : NULL;
	const char *version = NULL;
	struct strbuf text = {};

	if (md && metadata_assembly_attribute(md, "AssemblyInformationalVersionAttribute", &text))
		version = take_version(clr, strbuf_text(&text));
	strbuf_free(&text);
	return version;
}

/* With no layout there is no list of assemblies, but the dump's list of files shows CoreLib. */
static const char *from_mapped_corelib(struct clr *clr)
{
	vec_for_each(file, &clr->target->modules) {
		if (strcmp((*file)->name, CORELIB_NAME) != 0)
			continue;
		for (int flat = 0; flat <= 1; flat++) {
			struct clr_module corelib = { .base = (*file)->start, .flat = flat };
			const char *version = from_assembly(clr, &corelib);

			if (version)
				return version;
		}
	}
	return NULL;
}

/* The library's own stamp, "10.0.1225.61507", has the patch and then the year in its third part. */
static const char *from_stamp(struct clr *clr)
{
	struct range rest = clr->data;
	struct cursor stamp;

	while ((stamp = target_search(clr->target, &rest, STAMP, strlen(STAMP))).len) {
		const char *text = cursor_string(&stamp);
		unsigned int major, minor, build;

		if (text && sscanf(text, STAMP "%3u.%3u.%5u.", &major, &minor, &build) == 3 &&
		    !minor)
			return arena_printf(&clr->heap->arena, "%u.0.%u", major, build / 100);
	}
	return NULL;
}

static const char *from_path(struct clr *clr)
{
	const char *folder = clr->library ? strstr(clr->library->path, FRAMEWORK_FOLDER) : NULL;

	return folder ? take_version(clr, folder + strlen(FRAMEWORK_FOLDER)) : NULL;
}

const char *clr_stated_version(struct clr *clr, const char *described)
{
	const char *version = NULL;

	if (clr->layout)
		version = from_assembly(clr, clr_table_module(clr, clr->string_table));
	if (!version)
		version = from_mapped_corelib(clr);
	if (!version)
		version = take_version(clr, described);
	if (!version)
		version = from_stamp(clr);
	/* Anyone can rename a folder, so it never overrules a layout that fits. */
	if (!version && !clr->layout)
		version = from_path(clr);
	return version;
}
