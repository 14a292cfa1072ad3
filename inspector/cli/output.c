#include "inspector/cli/output.h"

#include "inspector/base/fit.h"

#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct writer_ops *writer_named(const char *name)
{
	registry_for_each(writer, writer_ops)
		if (!strcmp(writer->name, name))
			return writer;
	return NULL;
}

/* Plain text with one of these extensions would look like a corrupt file of that format. */
static bool promises_other_form(const char *extension)
{
	static const char *const others[] = { ".tsv", ".xml",  ".yaml", ".yml",	 ".htm", ".svg",
					      ".png", ".pdf",  ".gz",	".zst",	 ".xz",	 ".lz4",
					      ".zip", ".core", ".dmp",	".hprof" };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (!strcasecmp(extension, others[i]))
			return true;
	return false;
}

static int choose_writer(struct output *output, const struct request *request, struct error *err)
{
	const char *extension = output->path ? strrchr(output->path, '.') : NULL;
	const struct writer_ops *plain =
		writer_named(option_given(request, "json") ? "json" : "text");
	const struct writer_ops *chosen = plain;

	registry_for_each(writer, writer_ops)
		if (extension && writer->extension && !strcasecmp(extension, writer->extension))
			chosen = writer;
	if (chosen == plain && extension && promises_other_form(extension))
		return error_set(err, -EUSAGE,
				 "'%s' cannot write a %s file; use .txt, .json, .csv or .html",
				 request->command->name, extension);
	if (chosen != plain && option_given(request, "json"))
		return error_set(err, -EUSAGE, "--json conflicts with the extension of '%s'",
				 output->path);
	if (chosen->only_for && strcmp(chosen->only_for, request->command->name) != 0)
		return error_set(err, -EUSAGE, "only '%s' can write a %s file", chosen->only_for,
				 extension);
	output->doc.writer = chosen;
	return 0;
}

static bool is_same_file(const struct stat *file, const char *path)
{
	struct stat other;

	return path && !(strcmp(path, "-") ? stat(path, &other) : fstat(STDIN_FILENO, &other)) &&
	       other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

static bool is_an_input(const struct request *request, const char *path)
{
	struct stat file;

	if (stat(path, &file) || !S_ISREG(file.st_mode))
		return false;
	vec_for_each(argument, &request->arguments)
		if ((request->command->flags & COMMAND_OWN_TARGETS) &&
		    is_same_file(&file, *argument))
			return true;
	return is_same_file(&file, request->session->spec.path);
}

/* Our own output never has a zero byte, and every dump, even compressed, has one near its start. */
static int check_is_text(const char *path, struct error *err)
{
	u8 start[16 * KiB];
	struct stat st;
	ssize_t size;
	int fd;

	if (stat(path, &st) || !S_ISREG(st.st_mode) || !st.st_size)
		return 0;
	fd = open(path, O_RDONLY | O_CLOEXEC);
	size = fd < 0 ? -1 : read(fd, start, sizeof(start));
	if (size < 0)
		size = error_errno(err, "cannot tell whether -o would destroy a dump in '%s'",
				   path);
	else if (memchr(start, 0, size))
		size = error_set(err, -EUSAGE,
				 "'%s' is a dump or another binary file; -o would destroy it",
				 path);
	if (fd >= 0)
		close(fd);
	return MIN(size, 0);
}

int output_open(struct output *output, const struct request *request, FILE *stream,
		struct error *err)
{
	const char *path = option_text(request, "output");
	int ret;

	*output = (struct output){
		.doc = { .out = stream,
			 .command = request->command->name,
			 .limit = option_number(request, "limit", 0) },
	};
	if ((path && !strcmp(path, "-")) || (request->command->flags & COMMAND_OWN_OUTPUT))
		path = NULL;
	output->path = path;
	ret = choose_writer(output, request, err);
	if (ret || !path)
		return ret;
	if (is_an_input(request, path))
		return error_set(err, -EUSAGE, "'%s' is an input; -o would destroy it", path);
	ret = check_is_text(path, err) ?: new_file_open(&output->file, path, 0666, err);
	if (ret)
		return ret;
	output->doc.out = fdopen(dup(output->file.fd), "w");
	if (output->doc.out)
		return 0;
	ret = error_errno(err, "cannot write '%s'", path);
	new_file_close(&output->file);
	return ret;
}

int output_close(struct output *output, bool keep, struct error *err)
{
	FILE *stream = output->doc.out;
	int ret = 0;

	/* A write that failed earlier has lost its errno, so it is made to fail again. */
	if (ferror(stream))
		fputc('\n', stream);
	if ((fflush(stream) || ferror(stream)) && errno != EPIPE && keep)
		ret = error_errno(err, "cannot write to %s",
				  output->path ? output->path : "standard output");
	clearerr(stream);
	warnings_free(&output->doc.warnings);
	if (!output->path)
		return ret;
	if (fclose(stream) && keep && !ret)
		ret = error_errno(err, "cannot write to %s", output->path);
	if (keep && !ret)
		ret = new_file_commit(&output->file, err);
	new_file_close(&output->file);
	return ret;
}

void tell_user(const char *label, const char *text)
{
	struct strbuf clean = {};
	u32 width = terminal_width(fileno(stderr));

	strbuf_printf(&clean, "heapscope: %s", label);
	strbuf_add_clean(&clean, text, true);
	for (text = strbuf_text(&clean); *text; text += *text == ' ') {
		size_t length = text_line(text, width ?: SIZE_MAX, SIZE_MAX);

		fprintf(stderr, "%.*s\n", (int)length, text);
		text += length;
	}
	strbuf_free(&clean);
}
