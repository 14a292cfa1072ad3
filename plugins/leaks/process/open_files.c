/*
 * Leaks of open files and sockets. The kernel's list gives their number; without it, their managed
 * handles are counted. A server may have thousands of connections, so sockets count only with
 * evidence that they were forgotten.
 */
#include "inspector/graph/instances.h"
#include "inspector/target/accounting.h"
#include "plugins/leaks/process/holders.h"
#include "plugins/leaks/process/likely_sites.h"

#define MANY_FILES 500
/* It takes this many if they may all be in use. */
#define CROWD_FILES   1000
#define CROWD_SOCKETS 2000
/* A database keeps its files open, so it takes this many if a library holds them. */
#define LIBRARY_FILES	10000
#define MANY_CLOSE_WAIT 250
#define MAX_HANDLES	(1u << 22)
/* At this share of the limit on open files, any kind of descriptor is reported. */
#define LIMIT_PERCENT 80

#define JAVA_FILES   "java.nio.file.Files"
#define SAFE_HANDLES "Microsoft.Win32.SafeHandles."
/* In SafeHandle._state. */
#define HANDLE_CLOSED 1

enum sort {
	FILES,
	SOCKETS,
	PIPES,
	OTHERS,
	NR_SORTS,
};

static const struct {
	const char *noun;
	struct adder openers[MAX_ADDERS]; /* of those that no object stands for */
} sorts[] = {
	[FILES] = { "files",
		    { { JAVA_FILES, "list" },
		      { JAVA_FILES, "walk" },
		      { JAVA_FILES, "newDirectoryStream" } } },
	[SOCKETS] = { "sockets", { { "java.nio.channels.SocketChannel", "open" } } },
	[PIPES] = { "pipes" },
	[OTHERS] = { "epoll, inotify or similar descriptors",
		     { { "java.nio.channels.Selector", "open" }, { NULL, "newWatchService" } } },
};

/* An object that stands for a descriptor. Java's has a FileDescriptor in its field "fd". */
static const struct handle_type {
	const char *name;
	enum sort sort;
	struct adder openers[2 * MAX_ADDERS];
} handle_types[] = {
	{ SAFE_HANDLES "SafeFileHandle",
	  FILES,
	  { { "System.IO.File", "Open*" },
	    { "System.IO.File", "Create*" },
	    { "System.IO.File", "AppendText" },
	    { "System.IO.FileStream" },
	    { "System.IO.StreamWriter" },
	    { "System.IO.StreamReader" } } },
	{ "System.Net.Sockets.SafeSocketHandle",
	  SOCKETS,
	  { { "System.Net.Sockets.Socket" },
	    { "System.Net.Sockets.TcpClient" },
	    { "System.Net.Sockets.UdpClient" },
	    { "System.Net.Http.HttpClient" },
	    { NULL, "AcceptTcpClient*" } } },
	{ SAFE_HANDLES "SafePipeHandle", PIPES, { { "System.Diagnostics.Process", "Start" } } },
	{ "java.io.FileInputStream",
	  FILES,
	  { { "java.io.FileInputStream" }, { "java.io.FileReader" } } },
	{ "java.io.FileOutputStream",
	  FILES,
	  { { "java.io.FileOutputStream" }, { "java.io.FileWriter" }, { "java.io.PrintWriter" } } },
	{ "java.io.RandomAccessFile",
	  FILES,
	  { { "java.io.RandomAccessFile" },
	    { "java.util.zip.ZipFile" },
	    { "java.util.jar.JarFile" } } },
	{ "sun.nio.ch.FileChannelImpl",
	  FILES,
	  { { JAVA_FILES, "lines" },
	    { JAVA_FILES, "new*" },
	    { "java.nio.channels.FileChannel", "open" } } },
	{ "sun.nio.ch.NioSocketImpl",
	  SOCKETS,
	  { { "java.net.Socket" }, { "java.net.ServerSocket", "accept" } } },
	{ "sun.nio.ch.SocketChannelImpl",
	  SOCKETS,
	  { { "java.nio.channels.SocketChannel", "open" },
	    { "java.nio.channels.ServerSocketChannel", "accept" } } },
	{ "sun.nio.ch.DatagramChannelImpl",
	  SOCKETS,
	  { { "java.net.DatagramSocket" }, { "java.nio.channels.DatagramChannel", "open" } } },
};

/* The open descriptors of one sort. */
struct tally {
	u64 listed, close_wait, same_path; /* by the kernel */
	u64 dead;			   /* handles that nothing reaches */
	struct piece_vec live;
	u64 by_type[ARRAY_SIZE(handle_types)];
};

struct count_of_files {
	struct suspect *suspect;
	struct heap *heap;
	const struct accounting *kernel; /* NULL if the dump has no list */
	struct hashmap sort_of;		 /* by descriptor: 1 + its sort, until a handle is found */
	struct tally tallies[NR_SORTS];
};

static void count_listed(struct count_of_files *c)
{
	static const enum sort of_kind[NR_FILE_KINDS] = {
		[FILE_OTHER] = OTHERS,	 [FILE_REGULAR] = FILES,      [FILE_PIPE] = PIPES,
		[FILE_SOCKET] = SOCKETS, [FILE_CLOSE_WAIT] = SOCKETS,
	};
	struct strmap paths = {};

	vec_for_each(file, &c->kernel->files) {
		struct tally *tally = &c->tallies[of_kind[file->kind]];
		u64 times =
			file->kind == FILE_REGULAR ? ++strmap_add(&paths, file->path)->value : 0;

		/* A file has no path if there were too many to examine them all. */
		if (!*file->path)
			continue;
		tally->listed++;
		tally->close_wait += file->kind == FILE_CLOSE_WAIT;
		*hashmap_slot(&c->sort_of, file->fd) = 1 + of_kind[file->kind];
		tally->same_path = MAX(tally->same_path, times);
	}
	strmap_free(&paths);
}

/* False if it is closed. */
static bool descriptor_of(struct heap *heap, const struct object *handle, s64 *fd)
{
	struct object descriptor;
	s64 state, owns;

	if (object_get_object(heap, handle, "fd", &descriptor))
		return object_get_number(heap, &descriptor, "fd", fd) && *fd >= 0;
	return object_get_number(heap, handle, "_state", &state) && !(state & HANDLE_CLOSED) &&
	       object_get_number(heap, handle, "_ownsHandle", &owns) && owns &&
	       object_get_number(heap, handle, "handle", fd) && *fd >= 0 && *fd <= INT32_MAX;
}

static const struct handle_type *handle_type_of(struct heap *heap, struct type *type)
{
	const char *name = type_name(heap, type);

	for (size_t i = 0; i < ARRAY_SIZE(handle_types); i++)
		if (!strcmp(name, handle_types[i].name))
			return &handle_types[i];
	return NULL;
}

/* Several objects may stand for one descriptor, and the first is taken. */
static void count_handle(struct count_of_files *c, const struct object *handle, bool is_live)
{
	const struct handle_type *known = handle_type_of(c->heap, handle->type);
	struct tally *tally;
	u64 *sort;
	s64 fd;

	if (!descriptor_of(c->heap, handle, &fd))
		return;
	sort = hashmap_slot(&c->sort_of, fd);
	if (*sort > NR_SORTS || (c->kernel && !*sort))
		return;
	tally = &c->tallies[c->kernel ? *sort - 1 : known->sort];
	*sort = NR_SORTS + 1;
	tally->by_type[known - handle_types]++;
	if (is_live)
		vec_push(&tally->live, (struct piece){ handle->pos, fd + 1 });
	else
		tally->dead++;
}

static void count_handles(struct count_of_files *c)
{
	struct heap *heap = c->heap;
	struct instances found = {};
	struct u32_vec ids = {};
	struct error ignored;
	struct object handle;
	u64 objects = 0;
	bool *selected;

	for_each_type(type, heap) {
		if (type->count >= MANY_FILES / 4 && handle_type_of(heap, type)) {
			vec_push(&ids, type->id);
			objects += type->count;
		}
	}
	/* Naming a type may add others. */
	selected = xcalloc(heap->types.list.len + 1, sizeof(*selected));
	vec_for_each(id, &ids)
		selected[*id] = true;
	vec_free(&ids);
	if (objects >= MANY_FILES &&
	    heap_instances(heap, selected, ALL_OBJECTS, MAX_HANDLES, &found, &ignored))
		found.nr_largest = 0;
	for (int live = 1; live >= 0; live--) {
		for (u64 i = 0; i < found.nr_largest; i++) {
			object_load(heap, found.largest[i], &handle);
			if (object_is_live(heap, &handle) == live)
				count_handle(c, &handle, live);
		}
	}
	instances_free(&found);
	free(selected);
}

static u64 count_open(const struct tally *tally)
{
	return MAX(tally->listed, tally->live.len + tally->dead);
}

static const struct handle_type *usual_type(const struct tally *tally)
{
	size_t most = 0;

	for (size_t i = 0; i < ARRAY_SIZE(handle_types); i++)
		most = tally->by_type[i] > tally->by_type[most] ? i : most;
	return tally->by_type[most] > count_open(tally) / 4 ? &handle_types[most] : NULL;
}

static void add_openers(struct count_of_files *c, enum sort sort, const struct holder *holder)
{
	const struct handle_type *type = usual_type(&c->tallies[sort]);
	bool is_own = holder->exists == YES && type_is_programs(c->heap, holder->member);
	struct uses calls = {};

	find_calls(c->heap, type ? type->openers : sorts[sort].openers, &calls);
	if (type)
		find_calls(c->heap, type->openers + MAX_ADDERS, &calls);
	suspect_add_likeliest(c->suspect, &calls, holder->name,
			      is_own ? type_name(c->heap, holder->member) : NULL);
	uses_free(&calls);
}

static bool is_near_limit(const struct count_of_files *c)
{
	return c->kernel && c->kernel->max_files &&
	       c->kernel->files.len >= c->kernel->max_files / 100 * LIMIT_PERCENT;
}

static enum confidence judge_held(struct count_of_files *c, enum sort sort,
				  const struct holder *holder)
{
	struct suspect *suspect = c->suspect;

	suspect->what = suspect_text(
		suspect, "%s, and %s holds %s through %s", suspect->what, holder->name,
		holder->count == suspect->count
			? "them"
			: suspect_text(suspect, "%s of them", format_count(holder->count).text),
		type_name(c->heap, holder->member));
	suspect->fix = suspect_text(
		suspect,
		"Close each when it is no longer needed, and remove it from %s; or limit how many stay open.",
		holder->name);
	if (holder->never_shrinks)
		suspect_add_evidence(suspect,
				     "The program adds to it, and nothing removes from it.");
	if (holder->only_grows && (sort != SOCKETS || holder->count >= CROWD_FILES))
		return LIKELY;
	if (holder->never_shrinks && sort != SOCKETS)
		return UNDECIDED;
	return suspect->count >= (sort == FILES ? CROWD_FILES : CROWD_SOCKETS) ? UNDECIDED
									       : UNJUDGED;
}

static enum confidence judge_dropped(struct count_of_files *c, const struct tally *tally)
{
	struct suspect *suspect = c->suspect;

	suspect->what = suspect_text(
		suspect, "%s, and %s were dropped without being closed", suspect->what,
		tally->dead == suspect->count ? "all" : format_count(tally->dead).text);
	suspect_add_evidence(
		suspect,
		suspect_text(
			suspect,
			"Nothing reaches their %s, so at best a garbage collection closes them.",
			suspect->type));
	return LIKELY;
}

/* What only the kernel's list tells. */
static enum confidence weigh_list(struct count_of_files *c, enum sort sort,
				  enum confidence confidence)
{
	const struct tally *tally = &c->tallies[sort];
	struct suspect *suspect = c->suspect;

	/* A server may send one file to many clients at once. */
	if (sort == FILES && tally->same_path >= MANY_FILES &&
	    tally->same_path > 2 * c->tallies[SOCKETS].listed) {
		suspect_add_evidence(
			suspect,
			suspect_text(
				suspect,
				"One file is open %s times; 'heapscope native --values' shows which.",
				format_count(tally->same_path).text));
		confidence = LIKELY;
	}
	if (tally->close_wait >= MANY_CLOSE_WAIT) {
		suspect_add_evidence(
			suspect,
			suspect_text(
				suspect,
				"%s are in CLOSE_WAIT: the other side has closed them, and this one has not.",
				format_count(tally->close_wait).text));
		confidence = LIKELY;
	}
	if (is_near_limit(c)) {
		suspect_add_evidence(
			suspect,
			suspect_text(suspect,
				     "The process has %s descriptors open, and its limit is %s.",
				     format_count(c->kernel->files.len).text,
				     format_count(c->kernel->max_files).text));
		confidence = confidence ?: UNDECIDED;
	}
	return confidence;
}

static enum confidence judge(struct count_of_files *c, enum sort sort)
{
	const struct tally *tally = &c->tallies[sort];
	const struct handle_type *type = usual_type(tally);
	struct suspect *suspect = c->suspect;
	u64 count = count_open(tally);
	enum confidence confidence = UNJUDGED;
	struct holder holder = {};

	suspect->what =
		suspect_text(suspect, "%s %s are open", format_count(count).text, sorts[sort].noun);
	/* The search takes a pass over the heap, and a few hundred connections are normal. */
	if (tally->live.len > count / 2 &&
	    (sort != SOCKETS || count >= CROWD_FILES || tally->close_wait >= MANY_CLOSE_WAIT ||
	     is_near_limit(c)))
		holder = suspect_trace_holder(suspect, &tally->live, 0, count / 4);
	suspect->count = count;
	suspect->type = holder.member ? type_name(c->heap, holder.member)
			: type	      ? type->name
				      : NULL;
	if (holder.exists == YES) {
		confidence = judge_held(c, sort, &holder);
	} else if (type && tally->dead > count / 2 && heap_knows_garbage(c->heap)) {
		confidence = judge_dropped(c, tally);
	} else if (sort != SOCKETS && count >= (type ? LIBRARY_FILES : CROWD_FILES)) {
		confidence = UNDECIDED;
	}
	confidence = weigh_list(c, sort, confidence);
	if (confidence)
		add_openers(c, sort, &holder);
	return confidence;
}

static bool find_open_files(struct suspect *suspect)
{
	const struct accounting *kernel = accounting_with_files(suspect->heap->target);
	struct count_of_files c = { suspect, suspect->heap, kernel };

	if (kernel && kernel->files.len < MANY_FILES)
		return false;
	if (c.kernel)
		count_listed(&c);
	count_handles(&c);
	for (enum sort sort = 0; sort < NR_SORTS; sort++) {
		if (!suspect->confidence && count_open(&c.tallies[sort]) >= MANY_FILES) {
			suspect_start_over(suspect);
			suspect->confidence = judge(&c, sort);
		}
		vec_free(&c.tallies[sort].live);
	}
	hashmap_free(&c.sort_of);
	suspect->owner = suspect->owner ?: "open files";
	suspect->lead = "Many open files, but one dump cannot tell if they leak";
	if (!suspect->hops.len)
		suspect->command = c.kernel ? "native" : NULL;
	return suspect->confidence;
}

static const struct leak_ops open_files_leak = {
	.name = "open-files",
	.rank = RANK_CAUSE,
	.fix = "Close each when it is no longer needed, also after an exception: in a using or try-with-resources statement.",
	.find = find_open_files,
};
REGISTER_LEAK(open_files_leak);
