#include <stdio.h>

#include "formats/core_notes.h"
#include "formats/snapshot.h"
#include "inspector/base/progress.h"
#include "inspector/base/text.h"
#include "inspector/diagnosis/program.h"
#include "inspector/target/module.h"

/* An unmodified file mapping above this size is left out, unless it is an ELF or PE file. */
#define MAX_DATA_FILE_BYTES (64 * MiB)
#define MAX_EMBEDDED_BYTES  GiB
#define STEP_BYTES	    (16 * MiB)

/* Bytes that follow the notes. */
struct part {
	u64 offset, size;
	const u8 *data; /* NULL for zeros */
};

struct writer {
	struct target *target;
	struct strbuf notes;
	VEC(Elf64_Phdr) headers;
	VEC(struct part) parts;
	u64 size; /* of the file so far */
};

static void pad_notes(struct strbuf *notes)
{
	strbuf_add(notes, "\0\0\0", -notes->len % 4);
}

static void add_note(struct writer *w, const char *name, u32 type, const void *data, size_t size)
{
	Elf64_Nhdr header = { strlen(name) + 1, size, type };

	strbuf_add(&w->notes, &header, sizeof(header));
	strbuf_add(&w->notes, name, header.n_namesz);
	pad_notes(&w->notes);
	strbuf_add(&w->notes, data, size);
	pad_notes(&w->notes);
}

static void add_process_notes(struct writer *w)
{
	const struct target *target = w->target;
	char info[PRPSINFO_SIZE] = { [PRPSINFO_STATE] = 'R' };

	memcpy(info + PRPSINFO_PID, &target->pid, sizeof(u32));
	snprintf(info + PRPSINFO_NAME, PRPSINFO_NAME_SIZE, "%s", target->program);
	snprintf(info + PRPSINFO_ARGUMENTS, PRPSINFO_SIZE - PRPSINFO_ARGUMENTS, "%s",
		 target->program);
	add_note(w, "CORE", NT_PRPSINFO, info, sizeof(info));
	if (target->auxv.len)
		add_note(w, "CORE", NT_AUXV, target->auxv.data, target->auxv.len);
}

static void add_mappings_note(struct writer *w)
{
	u64 header[] = { w->target->mappings.len, w->target->page_size };
	struct strbuf note = {};

	strbuf_add(&note, header, sizeof(header));
	vec_for_each(mapping, &w->target->mappings) {
		u64 range[] = { mapping->start, mapping->end,
				mapping->offset / w->target->page_size };

		strbuf_add(&note, range, sizeof(range));
	}
	vec_for_each(mapping, &w->target->mappings) {
		strbuf_puts(&note, mapping->module->path);
		strbuf_puts(&note, mapping->module->deleted ? DELETED_MARK : "");
		strbuf_add(&note, "", 1);
	}
	add_note(w, "CORE", NT_FILE, note.items, note.len);
	strbuf_free(&note);
}

static void add_thread_notes(struct writer *w, const struct thread *thread)
{
	const struct cursor *general = &thread->general_set, *vector = &thread->vector_set;
	u32 size = prstatus_size(w->target->arch);
	u8 *status = xcalloc(1, size);

	memcpy(status + PRSTATUS_TID, &thread->tid, sizeof(u32));
	memcpy(status + PRSTATUS_REGS, general->data, general->len);
	status[PRSTATUS_REGS + general->len] = true; /* the vector registers follow */
	add_note(w, "CORE", NT_PRSTATUS, status, size);
	add_note(w, "CORE", NT_FPREGSET, vector->data, vector->len);
	for (enum extra_set i = 0; i < NR_EXTRA_SETS; i++)
		if (thread->extra_sets[i].len)
			add_note(w, "LINUX", w->target->arch->regsets.extras[i].type,
				 thread->extra_sets[i].data, thread->extra_sets[i].len);
	free(status);
}

static u64 add_part(struct writer *w, const u8 *data, u64 size)
{
	u64 offset = ALIGN(w->size, w->target->page_size);

	vec_push(&w->parts, (struct part){ offset, size, data });
	w->size = offset + size;
	return offset;
}

static bool file_begins_with(struct target *target, struct module *module, const char *magic)
{
	const struct mapped_file *file =
		module->exact_path ? module_try_file(target, module) : NULL;

	return file && cursor_starts_with(cursor_make(file->data, file->size), magic);
}

static bool is_left_out(struct target *target, const struct segment *segment)
{
	struct module *module = module_at(target, segment->start);

	if (!segment->data)
		return true;
	return (segment->flags & SEGMENT_DISPENSABLE) && !(segment->flags & SEGMENT_WRITE) &&
	       segment->end - segment->start > MAX_DATA_FILE_BYTES && module &&
	       !file_begins_with(target, module, ELFMAG) && !file_begins_with(target, module, "MZ");
}

static void add_load(struct writer *w, const struct segment *segment)
{
	Elf64_Phdr load = { .p_type = PT_LOAD,
			    .p_flags = segment->flags & (PF_R | PF_W | PF_X),
			    .p_vaddr = segment->start,
			    .p_memsz = segment->end - segment->start,
			    .p_align = w->target->page_size };

	load.p_filesz = is_left_out(w->target, segment) ? 0 : load.p_memsz;
	load.p_offset = add_part(w, segment->flags & SEGMENT_UNTOUCHED ? NULL : segment->data,
				 load.p_filesz);
	vec_push(&w->headers, load);
}

static void add_companions(struct writer *w, struct strbuf *note)
{
	vec_for_each(file, &w->target->companions) {
		u64 record[] = { add_part(w, file->bytes.data, file->bytes.len), file->bytes.len };

		snapshot_begin_record(note, SNAPSHOT_COMPANION,
				      sizeof(record) + strlen(file->path) + 1);
		strbuf_add(note, record, sizeof(record));
		strbuf_add(note, file->path, strlen(file->path) + 1);
	}
}

/* Symbols and debug information are not mapped into memory, so whole ELF files are embedded. */
static void add_own_note(struct writer *w)
{
	const char *program = program_of_target(w->target, &w->target->arena);
	struct strbuf note = {};

	if (program) {
		snapshot_begin_record(&note, SNAPSHOT_PROGRAM, strlen(program) + 1);
		strbuf_add(&note, program, strlen(program) + 1);
	}
	vec_for_each(thread, &w->target->threads) {
		const char *name = thread->name ? thread->name : "";

		snapshot_begin_record(&note, SNAPSHOT_THREAD,
				      sizeof(thread->tid) + strlen(name) + 1 + sizeof(u64));
		strbuf_add(&note, &thread->tid, sizeof(thread->tid));
		strbuf_add(&note, name, strlen(name) + 1);
		strbuf_add(&note, &thread->asleep_ms, sizeof(u64));
	}
	vec_for_each(module, &w->target->modules) {
		const struct mapped_file *file = &(*module)->file;
		u64 record[3] = { (*module)->start };

		if ((*module)->first_offset || !file_begins_with(w->target, *module, ELFMAG) ||
		    file->size > MAX_EMBEDDED_BYTES)
			continue;
		record[1] = add_part(w, file->data, file->size);
		record[2] = file->size;
		snapshot_begin_record(&note, SNAPSHOT_FILE, sizeof(record));
		strbuf_add(&note, record, sizeof(record));
	}
	add_companions(w, &note);
	snapshot_add_usage(w->target, &note);
	add_note(w, SNAPSHOT_NOTE_NAME, SNAPSHOT_NOTE_TYPE, strbuf_text(&note), note.len);
	strbuf_free(&note);
}

/* A count of headers that does not fit its field goes into a section header. */
static u64 notes_offset(u64 nr_headers)
{
	return sizeof(Elf64_Ehdr) + nr_headers * sizeof(Elf64_Phdr) +
	       (nr_headers >= PN_XNUM ? sizeof(Elf64_Shdr) : 0);
}

/* Decide what goes where, with the first part at @first_part. Returns where the notes end. */
static u64 plan(struct writer *w, u64 first_part)
{
	Elf64_Phdr notes = { .p_type = PT_NOTE, .p_align = 4 };
	Elf64_Phdr files = { .p_type = PT_SNAPSHOT_FILES, .p_align = 1 };

	w->notes.len = w->headers.len = w->parts.len = 0;
	w->size = first_part;
	vec_push(&w->headers, notes);
	vec_for_each(segment, &w->target->segments)
		add_load(w, segment);
	add_process_notes(w);
	add_mappings_note(w);
	vec_for_each(thread, &w->target->threads)
		if (thread->has_regs)
			add_thread_notes(w, thread);
	files.p_offset = w->size;
	add_own_note(w);
	files.p_filesz = w->size - files.p_offset;
	vec_push(&w->headers, files);
	notes.p_offset = notes_offset(w->headers.len);
	notes.p_filesz = w->notes.len;
	w->headers.items[0] = notes;
	return notes.p_offset + notes.p_filesz;
}

static int write_headers(const struct writer *w, struct sink *sink, struct error *err)
{
	u64 table_size = w->headers.len * sizeof(Elf64_Phdr);
	Elf64_Shdr section = { .sh_size = 1, .sh_info = w->headers.len };
	Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_CORE,
		.e_machine = w->target->arch->machine,
		.e_version = EV_CURRENT,
		.e_phoff = sizeof(header),
		.e_ehsize = sizeof(header),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = MIN(w->headers.len, PN_XNUM),
	};
	int ret;

	if (header.e_phnum == PN_XNUM) {
		header.e_shoff = sizeof(header) + table_size;
		header.e_shentsize = sizeof(section);
		header.e_shnum = 1;
	}
	ret = sink_write(sink, &header, sizeof(header), err);
	if (!ret)
		ret = sink_write(sink, w->headers.items, table_size, err);
	if (!ret && header.e_shnum)
		ret = sink_write(sink, &section, sizeof(section), err);
	return ret ? ret : sink_write(sink, w->notes.items, w->notes.len, err);
}

static int write_part(const struct part *part, struct sink *sink, struct progress *progress,
		      struct error *err)
{
	int ret = sink_pad(sink, part->offset, err);

	for (u64 done = 0; !ret && done < part->size; done += STEP_BYTES) {
		u64 size = MIN(part->size - done, STEP_BYTES);

		if (!progress_step(progress, size))
			return -EINTR;
		ret = part->data ? sink_write(sink, part->data + done, size, err)
				 : sink_pad(sink, sink->size + size, err);
	}
	return ret;
}

int snapshot_write(struct target *target, struct sink *sink, struct error *err)
{
	struct writer w = { target };
	struct progress progress;
	int ret;

	/* Plan twice, because the notes contain offsets that depend on the size of the notes. */
	plan(&w, plan(&w, 0));
	progress_begin(&progress, "Writing the snapshot", w.size);
	ret = write_headers(&w, sink, err);
	for (size_t i = 0; !ret && i < w.parts.len; i++)
		ret = write_part(&w.parts.items[i], sink, &progress, err);
	ret = progress_end(&progress, err) ?: ret;
	strbuf_free(&w.notes);
	vec_free(&w.headers);
	vec_free(&w.parts);
	return ret ?: sink_finish(sink, err);
}
