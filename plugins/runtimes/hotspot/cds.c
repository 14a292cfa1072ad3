/*
 * The CDS archive holds the names and methods of the JDK's classes. A core that leaves out mapped
 * files has only the archive's modified pages. The archive has no build id, so a file on disk is
 * identified by comparing it with those pages.
 */
#include "inspector/target/module.h"
#include "plugins/runtimes/hotspot/jvm.h"

#define MAX_ARCHIVES 16
/* How much of one mapping is compared. */
#define MAX_MAPPING_BYTES (4 * MiB)
/* Counts of non-zero words: the fewest that prove a match, and when to stop comparing. */
#define MIN_WORDS    10000
#define ENOUGH_WORDS (MAX_MAPPING_BYTES / WORD)

struct agreement {
	u64 words, equal;
};

static void compare_mapping(const struct target *target, const struct mapping *mapping,
			    const struct mapped_file *file, struct agreement *agreement)
{
	u64 size = MIN(mapping->end - mapping->start, MAX_MAPPING_BYTES);
	struct cursor dumped = target_dumped(target, mapping->start, size);
	struct cursor stored = cursor_make(file->data, file->size);
	u64 ours, theirs;

	cursor_seek(&stored, mapping->offset);
	while (cursor_read(&stored, &ours, sizeof(ours)) &&
	       cursor_read(&dumped, &theirs, sizeof(theirs))) {
		agreement->words += ours != 0;
		agreement->equal += ours && ours == theirs;
	}
}

/*
 * The JVM changes few words in those pages, whereas a different archive differs in most pointers.
 */
static bool agrees(struct target *target, const char *path, const struct mapped_file *file)
{
	struct agreement agreement = {};

	vec_for_each(mapping, &target->mappings)
		if (agreement.words < ENOUGH_WORDS && !strcmp(mapping->module->path, path))
			compare_mapping(target, mapping, file, &agreement);
	return agreement.words >= MIN_WORDS && agreement.equal >= agreement.words / 10 * 9;
}

static bool is_fully_dumped(const struct target *target, const struct module *module)
{
	vec_for_each(mapping, &target->mappings)
		if (mapping->module == module &&
		    target_dumped_bytes(target, mapping->start, mapping->end) <
			    mapping->end - mapping->start)
			return false;
	return true;
}

void jvm_accept_archives(struct target *target)
{
	u32 tries = 0;

	vec_for_each(module, &target->modules) {
		const struct mapped_file *file;

		if (!ends_with((*module)->path, ".jsa") || tries++ >= MAX_ARCHIVES ||
		    is_fully_dumped(target, *module))
			continue;
		file = module_candidate(target, *module);
		if (file && agrees(target, (*module)->path, file))
			module_accept(*module);
	}
}
