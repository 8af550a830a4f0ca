#include "git/config/sources.h"

#include <fnmatch.h>
#include <string.h>

#include "base/array.h"
#include "base/path.h"
#include "git/config/config.h"
#include "git/format/host.h"
#include "policy/load/resolve.h"

/* Far more than any configuration includes. */
#define SOURCES_MAX 1000

struct search {
	struct git_sources *sources;
	const char *workspace;
	const char *directory; /* of the file being read */
};

static const char *const hook_names[] = {
	"applypatch-msg",
	"commit-msg",
	"fsmonitor-watchman",
	"p4-changelist",
	"p4-post-changelist",
	"p4-pre-submit",
	"p4-prepare-changelist",
	"post-applypatch",
	"post-checkout",
	"post-commit",
	"post-index-change",
	"post-merge",
	"post-receive",
	"post-rewrite",
	"post-update",
	"pre-applypatch",
	"pre-auto-gc",
	"pre-commit",
	"pre-merge-commit",
	"pre-push",
	"pre-rebase",
	"pre-receive",
	"prepare-commit-msg",
	"proc-receive",
	"push-to-checkout",
	"reference-transaction",
	"sendemail-validate",
	"update",
};

bool git_is_hook_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(hook_names); i++)
		if (strcmp(name, hook_names[i]) == 0)
			return true;
	return false;
}

static bool is_known(const struct git_sources *sources, enum git_source_kind kind, const char *path)
{
	for (size_t i = 0; i < sources->count; i++)
		if (sources->items[i].kind == kind && strcmp(sources->items[i].path, path) == 0)
			return true;
	return false;
}

static int add_canonical(struct git_sources *sources, enum git_source_kind kind, const char *path,
			 bool is_link)
{
	if (sources->count == SOURCES_MAX || is_known(sources, kind, path))
		return 0;
	if (array_reserve(sources->items, sources->capacity, sources->count + 1) < 0)
		return -ENOMEM;

	char *copy = strdup(path);
	if (!copy)
		return -ENOMEM;
	sources->items[sources->count++] = (struct git_source){ kind, copy, is_link };
	return 0;
}

struct way {
	struct git_sources *sources;
	enum git_source_kind kind;
};

static int note_link(void *context, const char *path, struct buffer *target)
{
	const struct way *way = context;

	int r = resolve_read_host_link(NULL, path, target);
	return r < 0 || target->size == 0 ? r : add_canonical(way->sources, way->kind, path, true);
}

/* `path` is absolute, under "~/", or relative to `directory`. Either may be NULL. */
static int add(struct git_sources *sources, enum git_source_kind kind, const char *directory,
	       const char *path)
{
	const struct link_reader links = { note_link, &(struct way){ sources, kind } };
	scoped_buffer written = { 0 }, canonical = { 0 };

	if (path && strncmp(path, "~/", 2) == 0) {
		directory = getenv("HOME");
		path += 2;
	} else if (path && path[0] == '/') {
		directory = "/";
	}
	if (!path || !directory)
		return 0;

	int r = buffer_printf(&written, "%s/%s", directory, path)
			?: resolve_with(&links, written.data, &canonical);
	if (r < 0)
		return r == -ELOOP ? 0 : r;
	return add_canonical(sources, kind, canonical.data, false);
}

static int add_setting(const char *key, const char *value, void *context)
{
	const struct search *search = context;

	if (strcmp(key, "include.path") == 0 || fnmatch("includeif.*.path", key, 0) == 0)
		return add(search->sources, GIT_SOURCE_CONFIG, search->directory, value);
	if (strcmp(key, "core.hookspath") == 0)
		return add(search->sources, GIT_SOURCE_HOOKS, search->workspace, value);
	return 0;
}

/* Where `path` is a symlink, git looks for its includes beside the link. */
static int follow_config(struct git_sources *sources, const char *workspace, const char *path)
{
	scoped_free char *directory = strndup(path, (size_t)(strrchr(path, '/') - path));
	scoped_buffer file = { 0 }, text = { 0 };

	int r = directory ? resolve_path(path, RESOLVE_ALL, &file) : -ENOMEM;
	if (r == 0)
		r = git_host_read(AT_FDCWD, file.data, &text);
	if (r == 0)
		r = git_config_parse(&text, add_setting,
				     &(struct search){ sources, workspace, directory });
	return r == -ENOMEM ? r : 0;
}

static int follow_hooks(struct git_sources *sources, const char *path)
{
	scoped_fd fd = path_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
	struct stat st;
	int r = 0;

	/* Husky keeps stubs in "_", and the project's hooks beside that. */
	if (strcmp(strrchr(path, '/'), "/_") == 0)
		r = add(sources, GIT_SOURCE_SCRIPTS, path, "..");
	for (size_t i = 0; r == 0 && fd >= 0 && i < ARRAY_SIZE(hook_names); i++)
		if (fstatat(fd, hook_names[i], &st, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISLNK(st.st_mode))
			r = add(sources, GIT_SOURCE_HOOK, path, hook_names[i]);
	return r;
}

static int add_standard(struct git_sources *sources, const char *workspace)
{
	const struct {
		const char *directory, *path;
	} files[] = {
		{ NULL, "/etc/gitconfig" },
		{ NULL, "~/.gitconfig" },
		{ NULL, "~/.config/git/config" },
		{ getenv("XDG_CONFIG_HOME"), "git/config" },
		{ NULL, getenv("GIT_CONFIG_SYSTEM") },
		{ NULL, getenv("GIT_CONFIG_GLOBAL") },
	};
	scoped_buffer repository = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		if (add(sources, GIT_SOURCE_CONFIG, files[i].directory, files[i].path) < 0)
			return -ENOMEM;

	int r = git_workspace_repository(workspace, &repository);
	if (r <= 0)
		return r;
	return add(sources, GIT_SOURCE_CONFIG, repository.data, "config")
		?: add(sources, GIT_SOURCE_CONFIG, repository.data, "config.worktree")
		?: add(sources, GIT_SOURCE_HOOKS, repository.data, "hooks");
}

int git_sources_find(const char *workspace, struct git_sources *sources)
{
	int r = add_standard(sources, workspace);

	for (size_t i = 0; r == 0 && i < sources->count; i++) {
		struct git_source source = sources->items[i];

		if (source.kind == GIT_SOURCE_CONFIG)
			r = follow_config(sources, workspace, source.path);
		else if (source.kind == GIT_SOURCE_HOOKS)
			r = follow_hooks(sources, source.path);
	}
	return r;
}

void git_sources_free(struct git_sources *sources)
{
	for (size_t i = 0; i < sources->count; i++)
		free(sources->items[i].path);
	free(sources->items);
	*sources = (struct git_sources){ 0 };
}
