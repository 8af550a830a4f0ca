#include "journal/changes/makefile.h"

#include <fnmatch.h>
#include <string.h>

#include "base/io.h"
#include "base/path.h"

/* Chromium's ninja log has about 10 MiB. */
#define BUILD_FILE_BYTES_MAX ((size_t)32 << 20)

#define WORD_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.+%-"

bool name_is_one_of(const char *name, const char *const *globs)
{
	for (; *globs; globs++)
		if (fnmatch(*globs, name, 0) == 0)
			return true;
	return false;
}

bool makefile_is_named(const char *name)
{
	return name_is_one_of(name, NAMES("[Mm]akefile", "GNUmakefile", "Makefile.*", "*.mk",
					  "Kbuild", "[Jj]ustfile"));
}

static int add_words(struct string_list *words, const char *text, const char *end)
{
	char word[NAME_MAX + 1];

	for (size_t length; text < end; text += length + 1) {
		length = strspn(text, WORD_BYTES);
		if (length == 0 || length >= sizeof(word))
			continue;
		*(char *)mempcpy(word, text, length) = '\0';
		if (!string_list_add(words, word))
			return -ENOMEM;
	}
	return 0;
}

static bool read_build_file(int dir_fd, const char *path, struct buffer *text)
{
	scoped_fd fd = path_open(dir_fd, path, O_RDONLY | O_NONBLOCK, 0);

	return fd >= 0 && io_read_all(fd, BUILD_FILE_BYTES_MAX, text) >= 0 && text->size > 0;
}

/* The end of the words that count, which is the line itself if none does. */
static const char *end_of_targets(const char *line, enum makefile_targets which)
{
	const char *colon = line + strcspn(line, ":=#");

	if (line[0] == '\t') {
		const bool removes =
			strstr(line, "rm -") || strstr(line, "\trm ") || strstr(line, "$(RM)");

		return removes && which == TARGETS_ALL ? strchr(line, '\0') : line;
	}
	if (colon[0] != ':' || colon[1] == '=')
		return line;
	return which == TARGETS_ALL || strpbrk(colon, "$*") ? colon : line;
}

int makefile_add_targets(const struct tree_entry *file, enum makefile_targets which,
			 struct string_list *targets)
{
	scoped_buffer text = { 0 };

	if (!read_build_file(file->dir_fd, file->name, &text))
		return 0;

	if (which == TARGETS_OF_LISTS && !strchr(text.data, '*'))
		return 0;

	char *rest = text.data;
	for (const char *line; (line = strsep(&rest, "\n"));)
		if (add_words(targets, line, end_of_targets(line, which)) < 0)
			return -ENOMEM;
	return 0;
}

int makefile_add_words(int dir_fd, const char *name, struct string_list *words)
{
	scoped_buffer text = { 0 };

	if (!read_build_file(dir_fd, name, &text))
		return 0;
	return add_words(words, text.data, text.data + text.size);
}
