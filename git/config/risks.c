/* Whatever cannot be read or understood here is taken to run a command. */
#include "git/config/risks.h"

#include <fnmatch.h>
#include <string.h>

#include "base/path.h"
#include "git/config/config.h"
#include "git/config/sources.h"
#include "git/format/host.h"
#include "journal/changes/content.h"
#include "journal/changes/risks.h"

/* Of the files that are read. A configuration with ten thousand branches has about 1 MiB. */
#define TEXT_BYTES_MAX ((size_t)4 << 20)

#define HOOKS_PATH_KEY "core.hookspath"

/* The settings of one file that run commands. */
struct commands {
	struct buffer
		settings; /* each as a NUL, the key, a newline and the value; and a last NUL */
	struct buffer hooks_path;
};

static const char *name_of(const struct change *record)
{
	return strrchr(record->path, '/') + 1;
}

static bool is_named(const struct change *record, const char *name)
{
	return record && strcmp(name_of(record), name) == 0;
}

static bool matches(const char *pattern, const char *text)
{
	return fnmatch(pattern, text, 0) == 0;
}

/* Whether either side has the name in this directory. */
static bool holds(const struct change_list *list, const struct change *directory, const char *name)
{
	scoped_buffer path = { 0 };
	struct fingerprint host;

	if (buffer_printf(&path, "%s/%s", directory->path, name) < 0 ||
	    changes_find(list, path.data))
		return true;
	buffer_truncate(&path, 0);
	if (buffer_printf(&path, "%s/%s", directory->from ?: directory->host_path, name) < 0)
		return true;
	return git_host_stat(AT_FDCWD, path.data, &host) == 0 && host.mode != 0;
}

static bool is_git_directory(const struct change_list *list, const struct change *directory)
{
	if (!directory)
		return false;

	/* By name too, or one could be put together over several commits. */
	const char *module = strstr(directory->path, "/.git/modules/");
	if (is_named(directory, ".git") || (module && !matches("*/refs/*", module)))
		return true;
	return holds(list, directory, "HEAD") &&
	       (holds(list, directory, "objects") || holds(list, directory, "commondir"));
}

/* It brings what the list has no records of. */
static bool leads_elsewhere(const struct change *record)
{
	return S_ISLNK(record->after.mode) ||
	       (S_ISDIR(record->after.mode) && record->kind == CHANGE_RENAMED);
}

static bool read_text(const struct change_list *list, const struct change_side *side,
		      struct buffer *text)
{
	return buffer_add_string(text, "") == 0 &&
	       content_read(list, side, TEXT_BYTES_MAX, text) == 0;
}

static void commands_free(struct commands *commands)
{
	buffer_free(&commands->settings);
	buffer_free(&commands->hooks_path);
}

static int add_command(const char *key, const char *value, void *context)
{
	struct commands *commands = context;

	if (strcmp(key, HOOKS_PATH_KEY) == 0) {
		buffer_truncate(&commands->hooks_path, 0);
		if (buffer_printf(&commands->hooks_path, "=%s", value) < 0)
			return -ENOMEM;
	}
	if (!git_config_runs_command(key, value))
		return 0;
	return buffer_printf(&commands->settings, "%c%s\n%s", 0, key, value);
}

static bool load_commands(const struct change_list *list, const struct change_side *side,
			  struct commands *commands)
{
	scoped_buffer text = { 0 };

	return buffer_add_string(&commands->hooks_path, "") == 0 && read_text(list, side, &text) &&
	       git_config_parse(&text, add_command, commands) == 0 &&
	       buffer_add(&commands->settings, "", 1) == 0;
}

static bool adds_command(const struct commands *old, const struct commands *new)
{
	for (size_t at = 0, length; at + 1 < new->settings.size; at += length + 1) {
		const char *setting = new->settings.data + at;

		length = strlen(setting + 1);
		if (!memmem(old->settings.data, old->settings.size, setting, length + 2))
			return true;
	}
	/* Taking it away wakes the hooks in the repository. */
	return strcmp(old->hooks_path.data, new->hooks_path.data) != 0;
}

static unsigned assess_config(const struct change_list *list, const struct change *record)
{
	static const struct change_side nothing;
	scoped(commands_free) struct commands old = { 0 };
	scoped(commands_free) struct commands new = { 0 };
	/* An imported base that the host does not have has no inode, and may say anything. */
	const bool is_new = record->kind == CHANGE_RENAMED || record->before.base.ino == 0;

	if (record->kind == CHANGE_DELETED && record->parent->kind == CHANGE_DELETED &&
	    is_git_directory(list, record->parent))
		return RISK_GIT_CONFIG; /* its hooks go with it */
	if (leads_elsewhere(record) || !load_commands(list, &record->after, &new) ||
	    !load_commands(list, is_new ? &nothing : &record->before, &old))
		return RISK_GIT_COMMAND;
	return adds_command(&old, &new) ? RISK_GIT_COMMAND : RISK_GIT_CONFIG;
}

static bool is_executable(const struct change *record)
{
	return S_ISLNK(record->after.mode) ||
	       (S_ISREG(record->after.mode) && record->after.mode & 0111);
}

static unsigned assess_hook(const struct change *record)
{
	if (git_is_hook_name(name_of(record)) && is_executable(record))
		return RISK_GIT_HOOK;
	return matches("*.sample", name_of(record)) ? 0 : RISK_GIT_HOOK_INACTIVE;
}

/* A .git or commondir file: git takes configuration and hooks from where it points. */
static unsigned assess_pointer(const struct change_list *list, const struct change *record)
{
	scoped_buffer text = { 0 };

	if (record->kind == CHANGE_DELETED ||
	    (S_ISDIR(record->after.mode) && !leads_elsewhere(record)))
		return 0;
	if (!S_ISREG(record->after.mode) || !read_text(list, &record->after, &text))
		return RISK_GIT_COMMAND;
	if (is_named(record, "commondir"))
		return strcmp(text.data, "../..\n") == 0 &&
				       is_named(record->parent->parent, "worktrees")
			       ? 0
			       : RISK_GIT_COMMAND;

	const char *inner =
		strstr(text.data, ".git/modules/") ?: strstr(text.data, ".git/worktrees/");
	return inner && !strstr(inner, "..") ? RISK_GIT_CONFIG : RISK_GIT_COMMAND;
}

/* `git rebase --continue` runs the "exec" lines, for which "x" is short. */
static unsigned assess_todo(const struct change_list *list, const struct change *record)
{
	scoped_buffer text = { 0 };

	if (!read_text(list, &record->after, &text) || leads_elsewhere(record))
		return RISK_GIT_COMMAND;
	for (size_t at = 0; at < text.size; at += strcspn(text.data + at, "\n") + 1) {
		at += strspn(text.data + at, " \t\r");
		if (text.data[at] == 'x' || strncmp(text.data + at, "exec", strlen("exec")) == 0)
			return RISK_GIT_COMMAND;
	}
	return 0;
}

static unsigned assess_by_name(const struct change_list *list, const struct change *record)
{
	const struct change *parent = record->parent;

	if (is_named(record, ".git") ||
	    (is_named(record, "commondir") && is_git_directory(list, parent)))
		return assess_pointer(list, record);
	if (is_named(record, ".gitconfig") ||
	    ((is_named(record, "config") || is_named(record, "config.worktree")) &&
	     is_git_directory(list, parent)))
		return assess_config(list, record);
	if (is_named(record, "hooks") && is_git_directory(list, parent))
		return leads_elsewhere(record) ? RISK_GIT_HOOK : 0;
	if (is_named(parent, "hooks") && is_git_directory(list, parent->parent))
		return assess_hook(record);
	if (is_named(record, "git-rebase-todo") && is_git_directory(list, parent->parent))
		return assess_todo(list, record);
	if (is_named(record, "alternates") && matches("*/objects/info/alternates", record->path))
		return RISK_GIT_CONFIG;
	return leads_elsewhere(record) && matches("*/.git/modules*", record->path)
		       ? RISK_GIT_COMMAND
		       : 0;
}

static unsigned assess_by_source(const struct change_list *list, const struct change *record,
				 const struct git_source *source)
{
	const bool replaces_link =
		source->is_link && record->after.mode && strcmp(source->path, record->path) == 0;

	if (replaces_link ||
	    (leads_elsewhere(record) && path_is_within(source->path, record->path)))
		return source->kind == GIT_SOURCE_CONFIG ? RISK_GIT_COMMAND : RISK_GIT_HOOK;
	if (source->is_link)
		return 0;

	switch (source->kind) {
	case GIT_SOURCE_CONFIG:
		return strcmp(record->path, source->path) == 0 ? assess_config(list, record) : 0;
	case GIT_SOURCE_HOOKS:
		return strcmp(record->parent->path, source->path) == 0 ? assess_hook(record) : 0;
	case GIT_SOURCE_SCRIPTS:
		return strcmp(record->parent->path, source->path) == 0 && record->after.mode &&
				       git_is_hook_name(name_of(record))
			       ? RISK_GIT_HOOK
			       : 0;
	case GIT_SOURCE_HOOK:
		return strcmp(record->path, source->path) == 0 && is_executable(record)
			       ? RISK_GIT_HOOK
			       : 0;
	}
	return 0;
}

int git_risks_assess(struct change_list *list, struct error *err)
{
	scoped(git_sources_free) struct git_sources sources = { 0 };

	if (git_sources_find(list->source.workspace, &sources) < 0)
		return error_no_memory(err);

	for (size_t i = 0; i < list->count; i++) {
		struct change *record = list->records[i];

		if (record->kind == CHANGE_NONE || !record->parent)
			continue;
		record->risks |= assess_by_name(list, record);
		for (size_t j = 0; j < sources.count; j++)
			record->risks |= assess_by_source(list, record, &sources.items[j]);
	}
	return 0;
}
