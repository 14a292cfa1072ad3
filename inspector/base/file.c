#include "inspector/base/file.h"

#include <fcntl.h>
#include <libgen.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "inspector/base/text.h"

#include "inspector/base/alloc.h"

#define UNMAP_BYTES (64 * MiB)

static int check_regular(const struct stat *st, const char *name, struct error *err)
{
	if (S_ISDIR(st->st_mode))
		return error_set(err, -EISDIR, "'%s' is a directory", name);
	if (!S_ISREG(st->st_mode))
		return error_set(err, -ESPIPE, "'%s' is not a regular file", name);
	if (!st->st_size)
		return error_set(err, -ENODATA, "'%s' is empty", name);
	return 0;
}

int mapped_file_adopt(struct mapped_file *file, int fd, const char *name, struct error *err)
{
	struct stat st;
	void *data;
	int ret;

	ret = fstat(fd, &st) ? error_errno(err, "cannot read '%s'", name)
			     : check_regular(&st, name, err);
	if (ret)
		goto err_close;
	data = mmap(NULL, st.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (data == MAP_FAILED) {
		ret = error_errno(err, "cannot map '%s'", name);
		goto err_close;
	}
	*file = (struct mapped_file){ .data = data, .size = st.st_size, .fd = fd };
	return 0;

err_close:
	close(fd);
	return ret;
}

int mapped_file_open(struct mapped_file *file, const char *path, struct error *err)
{
	struct stat st;
	int fd, ret;

	/* Merely opening a device can have effects. */
	if (stat(path, &st))
		return error_errno(err, "cannot open '%s'", path);
	ret = check_regular(&st, path, err);
	if (ret)
		return ret;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return error_errno(err, "cannot open '%s'", path);
	return mapped_file_adopt(file, fd, path, err);
}

void mapped_file_close(struct mapped_file *file)
{
	if (!file->data)
		return;
		/* Taking down the page tables is a fifth of a quick command's time, and munmap() is serial. */
#pragma omp parallel for schedule(dynamic) if (file->size > 4 * UNMAP_BYTES)
	for (u64 at = 0; at < ALIGN_DOWN(file->size, UNMAP_BYTES); at += UNMAP_BYTES)
		madvise((void *)(file->data + at), UNMAP_BYTES, MADV_DONTNEED);
	munmap((void *)file->data, file->size);
	close(file->fd);
	*file = (struct mapped_file){};
}

/* Create a file in @dir. It has no name if the file system can do that; else *@name is set. */
static int create_in(const char *dir, unsigned int mode, char **name)
{
	int fd = open(dir, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	mode_t mask;

	*name = NULL;
	if (fd >= 0 || (errno != EOPNOTSUPP && errno != EISDIR))
		return fd;
	*name = xasprintf("%s/.heapscope-XXXXXX", dir);
	fd = mkostemp(*name, O_CLOEXEC);
	if (fd < 0) {
		free(*name);
		*name = NULL;
		return fd;
	}
	mask = umask(0);
	umask(mask);
	fchmod(fd, mode & ~mask);
	return fd;
}

int scratch_file_open(struct error *err)
{
	const char *dirs[] = { getenv("TMPDIR"), "/var/tmp", "/tmp", "." };

	for (size_t i = 0; i < ARRAY_SIZE(dirs); i++) {
		struct statfs fs;
		char *name;
		int fd;

		if (!dirs[i] || statfs(dirs[i], &fs) || fs.f_type == TMPFS_MAGIC ||
		    fs.f_type == RAMFS_MAGIC)
			continue;
		fd = create_in(dirs[i], 0600, &name);
		if (name)
			unlink(name);
		free(name);
		if (fd >= 0)
			return fd;
	}
	return error_set(
		err, -ENOSPC,
		"found no folder on a disk for a temporary file; set TMPDIR to one that is writable and not a tmpfs");
}

/* It may lead to a log that the shell has opened, which is not ours to replace. */
static bool names_a_descriptor(const char *path)
{
	return starts_with(path, "/dev/std") || starts_with(path, "/dev/fd/") ||
	       starts_with(path, "/proc/");
}

int new_file_open(struct new_file *file, const char *path, unsigned int mode, struct error *err)
{
	struct stat st;
	int ret = 0;
	char *copy;

	*file = (struct new_file){};
	if (!stat(path, &st)) {
		if (!S_ISREG(st.st_mode) || names_a_descriptor(path)) {
			file->fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
			return file->fd < 0 ? error_errno(err, "cannot write '%s'", path) : 0;
		}
		/* A rename would pass over the older file's protection. */
		if (access(path, W_OK))
			return error_errno(err, "cannot write '%s'", path);
		mode &= st.st_mode;
	}
	/* Replace what a symbolic link leads to, not the link. */
	file->path = realpath(path, NULL);
	if (!file->path)
		file->path = xstrdup(path);
	copy = xstrdup(file->path);
	file->fd = create_in(dirname(copy), mode, &file->temporary);
	if (file->fd < 0) {
		ret = error_errno(err, "cannot write '%s'", path);
		new_file_close(file);
	}
	free(copy);
	return ret;
}

int new_file_commit(struct new_file *file, struct error *err)
{
	if (!file->path)
		return 0;
	if (!file->temporary) {
		char link[64];

		/* linkat() cannot replace a file, so an older one takes a detour through rename(). */
		snprintf(link, sizeof(link), "/proc/self/fd/%d", file->fd);
		if (!linkat(AT_FDCWD, link, AT_FDCWD, file->path, AT_SYMLINK_FOLLOW))
			return 0;
		file->temporary = xasprintf("%s.%d~", file->path, getpid());
		if (linkat(AT_FDCWD, link, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW)) {
			free(file->temporary);
			file->temporary = NULL;
			return error_errno(err, "cannot write '%s'", file->path);
		}
	}
	if (rename(file->temporary, file->path))
		return error_errno(err, "cannot write '%s'", file->path);
	free(file->temporary);
	file->temporary = NULL;
	return 0;
}

void new_file_close(struct new_file *file)
{
	if (file->temporary)
		unlink(file->temporary);
	if (file->fd >= 0)
		close(file->fd);
	free(file->temporary);
	free(file->path);
	*file = (struct new_file){ .fd = -1 };
}
