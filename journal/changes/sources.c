#include "journal/changes/sources.h"

#include <fnmatch.h>
#include <string.h>

#include "base/array.h"
#include "base/io.h"
#include "base/path.h"
#include "base/tree.h"
#include "journal/changes/content.h"
#include "journal/changes/private.h"

/* Chromium has 400,000 files, and its ninja log about 10 MiB. */
#define PROJECT_FILES_MAX 500000
#define BUILD_FILE_BYTES_MAX ((size_t)32 << 20)

/* Of files with one stem and size, so that thousands of "index.html" cost no more than a few. */
#define COPIES_COMPARED_MAX 16

#define WORD_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.+%-"

struct project_file {
	char *path;
	const char *name; /* within `path` */
	uint64_t size;
};

static const char *const *const makefiles =
	NAMES("[Mm]akefile", "GNUmakefile", "Makefile.*", "*.mk", "Kbuild", "[Jj]ustfile");
static const char *const *const other_build_files = NAMES(
	"CMakeLists.txt", "*.cmake", "meson.build", "configure.ac", "build.*", "SConstruct",
	"package.json", "*.config.*[jt]s", "go.mod", "Cargo.toml", "pom.xml", "settings.gradle*",
	"pyproject.toml", "setup.py", "setup.cfg", "*.cabal", "*.gemspec");

bool name_is_one_of(const char *name, const char *const *globs)
{
	for (; *globs; globs++)
		if (fnmatch(*globs, name, 0) == 0)
			return true;
	return false;
}

/* ---- Reading ---- */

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

/* What stands before a rule's colon, and what a recipe removes. */
static int add_targets(struct sources *sources, char *text)
{
	for (const char *line; (line = strsep(&text, "\n"));) {
		const char *end = line + strcspn(line, ":=#");

		if (line[0] == '\t' &&
		    (strstr(line, "rm -") || strstr(line, "\trm ") || strstr(line, "$(RM)")))
			end = strchr(line, '\0');
		else if (line[0] == '\t' || end[0] != ':' || end[1] == '=')
			continue;
		if (add_words(&sources->targets, line, end) < 0)
			return -ENOMEM;
	}
	return 0;
}

static bool read_build_file(int dir_fd, const char *path, struct buffer *text)
{
	scoped_fd fd = path_open(dir_fd, path, O_RDONLY | O_NONBLOCK, 0);

	return fd >= 0 && io_read_all(fd, BUILD_FILE_BYTES_MAX, text) >= 0 && text->size > 0;
}

static int add_build_file(struct sources *sources, const struct tree_entry *entry)
{
	const bool is_makefile = name_is_one_of(entry->name, makefiles);
	scoped_buffer text = { 0 };

	if (!(is_makefile || name_is_one_of(entry->name, other_build_files)) ||
	    !read_build_file(entry->dir_fd, entry->name, &text))
		return 0;
	if (add_words(&sources->words, text.data, text.data + text.size) < 0)
		return -ENOMEM;
	return is_makefile ? add_targets(sources, text.data) : 0;
}

static int add_build_log(struct sources *sources, const char *dir)
{
	scoped_fd dir_fd = path_open(AT_FDCWD, dir, O_PATH | O_DIRECTORY, 0);
	scoped_buffer text = { 0 };

	if (dir_fd < 0 || !read_build_file(dir_fd, ".ninja_log", &text))
		return 0;
	return add_words(&sources->targets, text.data, text.data + text.size);
}

static int visit(const struct tree_entry *entry, void *context)
{
	struct sources *sources = context;

	if (strcmp(entry->name, ".git") == 0 ||
	    private_is_ignored(sources->list, entry->path, entry->st.st_mode))
		return TREE_SKIP;
	if (S_ISDIR(entry->st.st_mode)) {
		if (fnmatch("*/cmd/*", entry->path, 0) == 0 &&
		    !string_list_add(&sources->words, entry->name))
			return -ENOMEM;
		return faccessat(entry->dir_fd, entry->name, R_OK | X_OK, AT_EACCESS) < 0
			       ? TREE_SKIP
			       : 0;
	}
	if (!S_ISREG(entry->st.st_mode))
		return 0;
	if (sources->count == PROJECT_FILES_MAX ||
	    array_reserve(sources->files, sources->capacity, sources->count + 1) < 0)
		return -ENOMEM;

	char *path = strdup(entry->path);
	if (!path)
		return -ENOMEM;
	sources->files[sources->count++] =
		(struct project_file){ path, strrchr(path, '/') + 1, (uint64_t)entry->st.st_size };
	return add_build_file(sources, entry);
}

/* Bundlers put a hash after a dot or a dash. */
static int compare_starts(const char *a, const char *b)
{
	const size_t a_length = strcspn(a, ".-"), b_length = strcspn(b, ".-");

	if (a_length != b_length)
		return a_length < b_length ? -1 : 1;
	return memcmp(a, b, a_length);
}

static int compare_sources(const void *left, const void *right)
{
	const struct project_file *a = left, *b = right;

	return compare_starts(a->name, b->name) ?: (a->size > b->size) - (a->size < b->size);
}

static void load(struct sources *sources)
{
	const char *workspace = sources->list->source.workspace;

	if (sources->is_loaded)
		return;
	sources->is_loaded = true;
	(void)string_list_add(&sources->words, strrchr(workspace, '/') + 1);
	(void)tree_walk(AT_FDCWD, workspace, visit, sources);
	for (size_t i = 0; i < sources->build_dirs.count; i++)
		(void)add_build_log(sources, sources->build_dirs.items[i]);

	string_list_sort_unique(&sources->words);
	string_list_sort_unique(&sources->targets);
	if (sources->count > 0)
		qsort(sources->files, sources->count, sizeof(struct project_file), compare_sources);
}

void sources_free(struct sources *sources)
{
	for (size_t i = 0; i < sources->count; i++)
		free(sources->files[i].path);
	free(sources->files);
	string_list_free(&sources->build_dirs);
	string_list_free(&sources->words);
	string_list_free(&sources->targets);
}

/* ---- Asking ---- */

static int compare_words(const void *word, const void *item)
{
	return strcmp(word, *(char *const *)item);
}

static bool has_word(const struct string_list *words, const char *word)
{
	return words->count > 0 &&
	       bsearch(word, words->items, words->count, sizeof(char *), compare_words);
}

bool sources_mention(struct sources *sources, const char *word)
{
	load(sources);
	return has_word(&sources->words, word);
}

/* The index of the first file that does not sort before this name and size. */
static size_t seek(struct sources *sources, const char *name, uint64_t size)
{
	const struct project_file key = { .name = name, .size = size };

	load(sources);

	size_t low = 0, high = sources->count;
	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (compare_sources(&sources->files[middle], &key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool sources_have_stem(struct sources *sources, const char *name, const char *const *globs)
{
	const size_t length = strcspn(name, ".");

	for (size_t i = seek(sources, name, 0);
	     i < sources->count && compare_starts(sources->files[i].name, name) == 0; i++) {
		const char *other = sources->files[i].name;

		if (strncmp(other, name, length) == 0 && other[length] == '.' &&
		    name_is_one_of(other, globs))
			return true;
	}
	return false;
}

bool sources_have_target(struct sources *sources, const char *name)
{
	const char *suffix = strrchr(name, '.');
	char pattern[NAME_MAX + 2];

	load(sources);
	if (has_word(&sources->targets, name))
		return true;
	(void)snprintf(pattern, sizeof(pattern), "%%%s", suffix ?: name);
	return has_word(&sources->targets, pattern) && sources_have_stem(sources, name, NAMES("*"));
}

bool sources_have_copy(struct sources *sources, const char *name, const struct change_side *side)
{
	const struct project_file key = { .name = name, .size = side->size };
	const size_t first = seek(sources, name, side->size);
	struct stat st;

	for (size_t i = first; i < sources->count && i < first + COPIES_COMPARED_MAX &&
			       compare_sources(&sources->files[i], &key) == 0;
	     i++) {
		if (lstat(sources->files[i].path, &st) < 0)
			continue;

		const struct change_side source = content_of_host(sources->files[i].path, &st);
		if (content_equal(sources->list, side, &source) > 0)
			return true;
	}
	return false;
}
