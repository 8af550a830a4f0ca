#include "base/kernel.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/io.h"
#include "base/text.h"

#define PAGE_BYTES 4096

int kernel_read(int dir_fd, const char *path, char *text, size_t size)
{
	scoped_fd fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
	ssize_t n = fd < 0 ? negative_errno() : io_read(fd, text, size - 1);

	text[n < 0 ? 0 : n] = '\0';
	return n < 0 ? (int)n : 0;
}

int64_t kernel_number(int dir_fd, const char *path, int64_t fallback)
{
	return kernel_field(dir_fd, path, "", fallback);
}

int64_t kernel_field(int dir_fd, const char *path, const char *key, int64_t fallback)
{
	char text[PAGE_BYTES];

	if (kernel_read(dir_fd, path, text, sizeof(text)) < 0)
		return fallback;
	for (char *rest = text; rest;) {
		const char *line = strsep(&rest, "\n");

		if (starts_with(line, key))
			return strtoll(line + strlen(key), NULL, 10);
	}
	return fallback;
}

int kernel_write(int dir_fd, const char *path, const char *fmt, ...)
{
	char text[PAGE_BYTES];
	va_list args;

	va_start(args, fmt);
	int length = vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	if (length < 0 || (size_t)length >= sizeof(text))
		return -E2BIG;

	scoped_fd fd = openat(dir_fd, path, O_WRONLY | O_CLOEXEC);
	return fd < 0 ? negative_errno() : io_write(fd, text, (size_t)length);
}

DIR *kernel_list(int dir_fd, const char *path)
{
	scoped_fd fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return take_fd_as_dir(&fd);
}

const char *kernel_next_number(DIR *dir)
{
	for (const struct dirent *entry; dir && (entry = readdir(dir));)
		if (entry->d_name[strspn(entry->d_name, "0123456789")] == '\0')
			return entry->d_name;
	return NULL;
}

int make_parents(int dir_fd, const char *path, mode_t mode)
{
	scoped_free char *copy = strdup(path);

	if (!copy)
		return -ENOMEM;
	for (char *slash = copy + strspn(copy, "/"); (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		if (mkdirat(dir_fd, copy, mode) < 0 && errno != EEXIST)
			return negative_errno();
	}
	return 0;
}

void close_other_fds(unsigned first, const int *kept, size_t count)
{
	for (;;) {
		unsigned next_kept = UINT_MAX;

		for (size_t i = 0; i < count; i++)
			if (kept[i] >= 0 && (unsigned)kept[i] >= first &&
			    (unsigned)kept[i] < next_kept)
				next_kept = (unsigned)kept[i];
		if (next_kept > first)
			(void)close_range(first, next_kept - 1, 0);
		if (next_kept == UINT_MAX)
			return;
		first = next_kept + 1;
	}
}
