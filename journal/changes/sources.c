#include "journal/changes/sources.h"

#include <fnmatch.h>
#include <string.h>

#include "base/array.h"
#include "base/path.h"
#include "base/tree.h"
#include "journal/changes/content.h"
#include "journal/changes/private.h"

/* Chromium has 400,000 files. */
#define PROJECT_FILES_MAX 500000

/* Of files with one stem and size, so that thousands of "index.html" cost no more than a few. */
#define COPIES_COMPARED_MAX 16

struct project_file {
	char *path;
	const char *name; /* within `path` */
	uint64_t size;
};

static const char *const *const other_build_files = NAMES(
	"CMakeLists.txt", "*.cmake", "meson.build", "configure.ac", "build.*", "SConstruct",
	"package.json", "*.config.*[jt]s", "go.mod", "Cargo.toml", "pom.xml", "settings.gradle*",
	"pyproject.toml", "setup.py", "setup.cfg", "*.cabal", "*.gemspec");

/* ---- Reading ---- */

static int add_build_file(struct sources *sources, const struct tree_entry *entry)
{
	const bool is_makefile = makefile_is_named(entry->name);

	if (is_makefile && makefile_add_targets(entry, TARGETS_ALL, &sources->targets) < 0)
		return -ENOMEM;
	if (!is_makefile && !name_is_one_of(entry->name, other_build_files))
		return 0;
	return makefile_add_words(entry->dir_fd, entry->name, &sources->words);
}

static int add_build_log(struct sources *sources, const char *dir)
{
	scoped_fd dir_fd = path_open(AT_FDCWD, dir, O_PATH | O_DIRECTORY, 0);

	return dir_fd < 0 ? 0 : makefile_add_words(dir_fd, ".ninja_log", &sources->targets);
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

bool sources_mention(struct sources *sources, const char *word)
{
	load(sources);
	return string_list_has_sorted(&sources->words, word);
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
	if (string_list_has_sorted(&sources->targets, name))
		return true;
	(void)snprintf(pattern, sizeof(pattern), "%%%s", suffix ?: name);
	return string_list_has_sorted(&sources->targets, pattern) &&
	       sources_have_stem(sources, name, NAMES("*"));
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
