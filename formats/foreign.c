/* Files that are often mistaken for supported dumps. The error says what each one is. */
#include "inspector/target/source.h"

#define TAKE_ON_LINUX                                                   \
	"only Linux on " ARCH_NAMES                                     \
	" is supported, so run the program there and take a dump with " \
	"'heapscope snapshot -p PID -o FILE' (for Java, an hprof file works from anywhere)"
#define TAKE_A_CORE                                                             \
	"take a dump with 'heapscope snapshot -p PID -o FILE' or 'dotnet-dump " \
	"collect -p PID'"

static const struct foreign {
	u32 offset;
	const char *magic, *what, *way_out;
} foreigners[] = {
	{ 0, "MDMP", "a Windows minidump", TAKE_ON_LINUX },
	{ 0, "PAGEDU64", "a Windows kernel dump", TAKE_ON_LINUX },
	{ 0, "\xcf\xfa\xed\xfe", "a Mach-O core or program from macOS", TAKE_ON_LINUX },
	{ 0, "\xce\xfa\xed\xfe", "a Mach-O core or program from macOS", TAKE_ON_LINUX },
	{ 4, "!FastSerialization.1",
	  "a .gcdump file, which has neither the objects' contents nor their fields", TAKE_A_CORE },
	{ 0, "Nettrace", "a .nettrace file of events, not a dump", TAKE_A_CORE },
	{ 2, "portable heap dump", "a portable heap dump (.phd) from OpenJ9",
	  "only HotSpot is supported, so run the program there and take a dump, or open this one in Eclipse MAT with IBM's DTFJ" },
};

static const struct foreign *recognise(struct cursor file)
{
	for (size_t i = 0; i < ARRAY_SIZE(foreigners); i++) {
		const struct foreign *foreign = &foreigners[i];
		struct cursor at = file;

		cursor_seek(&at, foreign->offset);
		if (cursor_starts_with(at, foreign->magic))
			return foreign;
	}
	return NULL;
}

static bool foreign_probe(struct cursor file)
{
	return recognise(file);
}

static int foreign_load(struct target *target, struct error *err)
{
	const struct foreign *foreign =
		recognise(cursor_make(target->file.data, target->file.size));

	return error_set(err, -ENOTSUP, "'%s' is %s; %s", target->name, foreign->what,
			 foreign->way_out);
}

static const struct source_ops foreign_source = {
	.name = "foreign file",
	.probe = foreign_probe,
	.load = foreign_load,
};
REGISTER_SOURCE(foreign_source);
