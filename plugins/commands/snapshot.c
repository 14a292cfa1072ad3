#include "formats/snapshot.h"

#include <sys/stat.h>
#include <unistd.h>

#include "inspector/cli/request.h"
#include "inspector/code/listing.h"
#include "plugins/commands/snapshot_replace.h"

/* A dump holds every secret of the process. */
#define SNAPSHOT_MODE 0600

/* Such as the program's PDBs. They become the target's companions, which a snapshot includes. */
static void find_companions(struct session *session)
{
	struct error ignored;
	struct heap *heap;

	if (session_heap(session, &heap, &ignored))
		return;
	for_each_runtime(runtime, heap)
		if (runtime->ops->code && runtime->ops->code->find_files)
			runtime->ops->code->find_files(heap);
}

static int save(struct request *request, int fd, const char *path, struct error *err)
{
	char *what = path ? xasprintf("'%s'", path) : xstrdup("to standard output");
	struct target *target;
	struct sink sink;
	int ret = sink_open(&sink, fd, path, what, err);

	if (!ret)
		ret = session_target(request->session, &target, err);
	if (!ret) {
		find_companions(request->session);
		ret = snapshot_write(target, &sink, err);
	}
	sink_close(&sink);
	free(what);
	return ret;
}

/* Create the file first, so that the process is not stopped if that fails. */
static int save_to_file(struct request *request, struct doc *doc, const char *path,
			struct error *err)
{
	struct new_file file;
	struct stat st = {};
	bool force = option_given(request, "force"), existed = !access(path, F_OK);
	int ret = force ? 0 : check_replaceable(request->session, path, err);

	if (!ret)
		ret = new_file_open(&file, path, SNAPSHOT_MODE, err);
	if (ret)
		return ret;
	ret = save(request, file.fd, path, err);
	/* Some file systems report a full disk only on sync, so sync before replacing a file. */
	if (!ret && ((file.path && fdatasync(file.fd)) || fstat(file.fd, &st)))
		ret = error_errno(err, "cannot write '%s'", path);
	/* Writing can take minutes, in which someone else may take the name. */
	if (!ret && !force && !existed)
		ret = check_replaceable(request->session, path, err);
	if (!ret)
		ret = new_file_commit(&file, err);
	if (!ret) {
		doc_field(doc, "file", "File", doc_text(path));
		doc_field(doc, "bytes", "Size", doc_if(file.path, doc_bytes(st.st_size)));
		doc_field(doc, "disk_bytes", "On disk",
			  doc_if(file.path, doc_bytes(st.st_blocks * S_BLKSIZE)));
	}
	new_file_close(&file);
	return ret;
}

static int save_to_output(struct request *request, struct doc *doc, struct error *err)
{
	if (isatty(fileno(doc->out)) || option_given(request, "json"))
		return error_set(
			err, -EUSAGE,
			"'-o -' writes the core to standard output, so redirect that and leave out --json");
	request->output_taken = true;
	return save(request, fileno(doc->out), NULL, err);
}

static int heap_unreadable(struct error *err)
{
	error_prefix(err, "the snapshot was saved, but only its stacks can be read");
	return -EPARTIAL;
}

/* The file is kept all the same, since the process may be gone before another can be taken. */
static int check_heap(struct session *session, struct error *err)
{
	struct heap *heap;
	u64 missing = 0;
	int ret = session_heap(session, &heap, err);

	/* A process with no known runtime has no heap to lose. */
	if (ret == -ENOENT)
		return 0;
	if (ret)
		return heap_unreadable(err);
	if (heap->moving)
		return error_set(
			err, -EPARTIAL,
			"the snapshot was taken while the GC was moving objects; take another");
	if (heap_regions(heap, err))
		return heap_unreadable(err);
	vec_for_each(region, &heap->objects.regions)
		missing += region->end - region->start -
			   target_dumped_bytes(heap->target, region->start, region->end);
	if (!missing)
		return 0;
	return error_set(
		err, -EPARTIAL,
		"the snapshot lacks %s of the heap, which could not be read from the process",
		format_bytes(missing).text);
}

static int snapshot_run(struct request *request, struct doc *doc, struct error *err)
{
	const char *path = option_text(request, "output");
	struct session *session = request->session;
	int ret;

	if (!path)
		return error_set(err, -EUSAGE, "'snapshot' needs -o FILE");
	if (session->spec.path)
		return error_set(err, -EUSAGE, "'snapshot' needs a live process");
	ret = strcmp(path, "-") ? save_to_file(request, doc, path, err)
				: save_to_output(request, doc, err);
	return ret ? ret : check_heap(session, err);
}

static const struct option_spec snapshot_options[] = {
	{ "force", OPTION_FLAG, NULL, "overwrite FILE, whatever it contains" },
	{},
};

static const struct command_ops snapshot_command = {
	.name = "snapshot",
	.summary = "Save a process as an ELF core",
	.help = "Pauses the process while it copies its memory, then writes the copy to -o FILE.\n"
		"gdb and dotnet-dump can open the file, and heapscope needs no other files to\n"
		"read it. An extension of .zst, .lz4, .xz or .gz compresses it; '-o -' writes to\n"
		"standard output. The file contains all of the process's data, including secrets.\n"
		"An existing file is replaced only if it is a snapshot of the same program.",
	.flags = COMMAND_WHOLE_PROCESS | COMMAND_LIVE_ONLY | COMMAND_OWN_OUTPUT,
	.options = snapshot_options,
	.run = snapshot_run,
};
REGISTER_COMMAND(snapshot_command);
