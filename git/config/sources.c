/*
 * What a shell command runs cannot be known without running it. So every word of one is taken for
 * a path, from each directory that it could be meant from.
 */
#include "git/config/sources.h"

#include <string.h>

#include "base/io.h"
#include "base/path.h"
#include "base/tree.h"
#include "git/config/config.h"
#include "git/format/host.h"
#include "policy/load/resolve.h"

/* Far more than any configuration includes or runs. */
#define SOURCES_MAX 10000

/* A larger file is a program of its own, and not a hook's script. */
#define SCRIPT_BYTES_MAX ((size_t)64 << 10)

#define WORD_ENDS " \t\r\n\"'`=;|&<>(){}!,"

struct search {
	struct git_sources *sources;
	const struct change_list *list;
	struct git_settings active;
	enum git_source_kind kind; /* of the path that is being resolved */
};

static int add_canonical(struct git_sources *sources, enum git_source_kind kind, const char *path,
			 bool is_link)
{
	for (size_t i = 0; i < sources->count; i++)
		if (sources->items[i].kind == kind && strcmp(sources->items[i].path, path) == 0)
			return 0;
	if (sources->count == SOURCES_MAX)
		return 0;
	if (array_reserve(sources->items, sources->capacity, sources->count + 1) < 0)
		return -ENOMEM;

	char *copy = strdup(path);
	if (!copy)
		return -ENOMEM;
	sources->items[sources->count++] = (struct git_source){ kind, copy, is_link };
	return 0;
}

static int note_link(void *context, const char *path, struct buffer *target)
{
	const struct search *search = context;

	int r = resolve_read_host_link(NULL, path, target);
	return r < 0 || target->size == 0
		       ? r
		       : add_canonical(search->sources, search->kind, path, true);
}

static bool is_file_on_either_side(const struct change_list *list, const char *path)
{
	const struct change *record = changes_find(list, path);
	struct stat st;

	return (record && !S_ISDIR(change_mode(record))) ||
	       (lstat(path, &st) == 0 && S_ISREG(st.st_mode));
}

/* `path` is absolute, under "~/", or relative to `directory`. Either may be NULL. */
static int add(struct search *search, enum git_source_kind kind, const char *directory,
	       const char *path)
{
	const struct link_reader links = { note_link, search };
	scoped_buffer written = { 0 }, canonical = { 0 };

	if (path && strncmp(path, "~/", 2) == 0) {
		directory = getenv("HOME");
		path += 2;
	} else if (path && path[0] == '/') {
		directory = "/";
	}
	if (!path || !directory)
		return 0;

	search->kind = kind;
	int r = buffer_printf(&written, "%s/%s", directory, path)
			?: resolve_with(&links, written.data, &canonical);
	if (r < 0)
		return r == -ENOMEM ? r : 0;
	if (kind == GIT_SOURCE_PROGRAM && !is_file_on_either_side(search->list, canonical.data))
		return 0;
	return add_canonical(search->sources, kind, canonical.data, false);
}

/* A word such as "$top/tools/check" counts from its first slash. */
static int add_word(struct search *search, const char *directory, const char *word)
{
	const char *workspace = search->list->source.workspace;
	const char *rest =
		strchr("$/", word[0]) && strchr(word, '/') ? strchr(word, '/') + 1 : word;
	scoped_buffer installed = { 0 };

	/* Where npx, and the hooks that npm installs, look for a command. */
	if (buffer_printf(&installed, "node_modules/.bin/%s", word) < 0)
		return -ENOMEM;

	const char *const places[][2] = {
		{ NULL, word },
		{ workspace, rest },
		{ directory, rest },
		{ word[0] == '$' ? getenv("HOME") : NULL, rest },
		{ workspace, installed.data },
	};
	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (add(search, GIT_SOURCE_PROGRAM, places[i][0], places[i][1]) < 0)
			return -ENOMEM;
	return 0;
}

static int add_words(struct search *search, const char *directory, const char *command)
{
	scoped_free char *copy = strdup(command);
	char *rest = NULL;

	if (!copy)
		return -ENOMEM;
	for (char *word = strtok_r(copy, WORD_ENDS, &rest); word;
	     word = strtok_r(NULL, WORD_ENDS, &rest))
		if (add_word(search, directory, word) < 0)
			return -ENOMEM;
	return 0;
}

static char *directory_of(const char *path)
{
	return strndup(path, (size_t)(strrchr(path, '/') - path));
}

/* Where a file is a symlink, git looks for its includes beside the link. */
static int follow_setting(struct search *search, const struct git_setting *setting)
{
	const char *workspace = search->list->source.workspace;
	scoped_buffer file = { 0 };

	if (git_key_matches(setting, "core.hookspath"))
		return add(search, GIT_SOURCE_HOOKS, workspace, setting->value);
	if (git_setting_is_inert(setting) || git_key_matches(setting, "core.excludesfile"))
		return 0;
	if (!git_key_matches(setting, "include*.path"))
		return add_words(search, NULL, setting->value)
			       ?: add(search, GIT_SOURCE_PROGRAM, workspace, setting->value);
	if (!setting->file)
		return add(search, GIT_SOURCE_CONFIG, NULL, setting->value);

	if (buffer_printf(&file, "%s/%s", setting->file[0] == '/' ? "" : workspace, setting->file) <
	    0)
		return -ENOMEM;
	*strrchr(file.data, '/') = '\0';
	return add(search, GIT_SOURCE_CONFIG, file.data, setting->value);
}

static int follow_settings(struct search *search, const struct git_settings *settings)
{
	for (size_t i = 0; i < settings->count; i++)
		if (follow_setting(search, &settings->items[i]) < 0)
			return -ENOMEM;
	return 0;
}

static bool is_active(const struct search *search, const struct stat *file)
{
	scoped_fd dir_fd = open(search->list->source.workspace, O_PATH | O_CLOEXEC);
	const char *last = "";
	struct stat st;

	for (size_t i = 0; i < search->active.count; i++) {
		const char *name = search->active.items[i].file;

		if (!name || strcmp(name, last) == 0)
			continue;
		if (fstatat(dir_fd, name, &st, 0) == 0 && st.st_ino == file->st_ino &&
		    st.st_dev == file->st_dev)
			return true;
		last = name;
	}
	return false;
}

/* For a file that git does not read here and now, but would on another branch or elsewhere. */
static int follow_config(struct search *search, const char *path)
{
	scoped_git_settings settings = { 0 };
	struct stat st;

	if (stat(path, &st) < 0 || !S_ISREG(st.st_mode) || st.st_size == 0 ||
	    is_active(search, &st))
		return 0;
	int r = git_settings_read(path, &settings, &(struct error){ 0 });
	if (r < 0)
		return r == -ENOMEM ? r : 0;
	return follow_settings(search, &settings);
}

static int add_hook(const struct tree_entry *entry, void *search)
{
	if (S_ISDIR(entry->st.st_mode) || git_is_sample_hook(entry->name))
		return TREE_SKIP;
	return add(search, GIT_SOURCE_HOOK, NULL, entry->path);
}

static int follow_hooks(struct search *search, const char *path)
{
	/* Husky keeps stubs in "_", and the project's hooks beside that. */
	if (strcmp(strrchr(path, '/'), "/_") == 0 && add(search, GIT_SOURCE_HOOKS, path, "..") < 0)
		return -ENOMEM;
	return tree_walk(AT_FDCWD, path, add_hook, search) == -ENOMEM ? -ENOMEM : 0;
}

static int follow_script(struct search *search, const struct git_source *source)
{
	scoped_free char *directory = directory_of(source->path);
	scoped_fd fd = path_open(AT_FDCWD, source->path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
	scoped_buffer text = { 0 };
	struct stat st;

	if (!directory)
		return -ENOMEM;
	if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) ||
	    io_read_all(fd, SCRIPT_BYTES_MAX, &text) < 0 || text.size == 0)
		return 0;
	if (source->kind == GIT_SOURCE_PROGRAM &&
	    (strncmp(text.data, "#!", 2) != 0 ||
	     changes_place_of(search->list, source->path) != PLACE_WORKSPACE))
		return 0;
	return add_words(search, directory, text.data);
}

static int follow_source(struct search *search, const struct git_source *source)
{
	if (source->is_link)
		return 0;
	if (source->kind == GIT_SOURCE_CONFIG)
		return follow_config(search, source->path);
	if (source->kind == GIT_SOURCE_HOOKS)
		return follow_hooks(search, source->path);
	return follow_script(search, source);
}

/* Git lists only the files that have settings, and these count while they are missing too. */
static int add_standard(struct search *search)
{
	scoped_buffer repository = { 0 };

	const int found = git_workspace_repository(search->list->source.workspace, &repository);
	if (found < 0)
		return found;

	const char *const files[][2] = {
		{ NULL, "/etc/gitconfig" },
		{ NULL, "~/.gitconfig" },
		{ NULL, "~/.config/git/config" },
		{ getenv("XDG_CONFIG_HOME"), "git/config" },
		{ NULL, getenv("GIT_CONFIG_SYSTEM") },
		{ NULL, getenv("GIT_CONFIG_GLOBAL") },
		{ found ? repository.data : NULL, "config" },
		{ found ? repository.data : NULL, "config.worktree" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		if (add(search, GIT_SOURCE_CONFIG, files[i][0], files[i][1]) < 0)
			return -ENOMEM;
	for (size_t i = 0; i < search->active.count; i++)
		if (add(search, GIT_SOURCE_CONFIG, search->list->source.workspace,
			search->active.items[i].file) < 0)
			return -ENOMEM;
	return found ? add(search, GIT_SOURCE_HOOKS, repository.data, "hooks") : 0;
}

int git_sources_find(const struct change_list *list, struct git_sources *sources)
{
	struct search search = { sources, list };

	int r = git_settings_load(list->source.workspace, &search.active, &(struct error){ 0 });
	if (r != -ENOMEM)
		r = add_standard(&search) ?: follow_settings(&search, &search.active);
	for (size_t i = 0; r == 0 && i < sources->count; i++) {
		const struct git_source source = sources->items[i];

		r = follow_source(&search, &source);
	}
	git_settings_free(&search.active);
	return r;
}

void git_sources_free(struct git_sources *sources)
{
	for (size_t i = 0; i < sources->count; i++)
		free(sources->items[i].path);
	free(sources->items);
	*sources = (struct git_sources){ 0 };
}
