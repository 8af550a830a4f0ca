/* Whatever cannot be read or understood here is taken to run a command. */
#include "git/config/risks.h"

#include <fnmatch.h>
#include <string.h>

#include "base/path.h"
#include "base/relative.h"
#include "base/text.h"
#include "git/config/carried.h"
#include "git/config/config.h"
#include "git/config/sources.h"
#include "git/format/host.h"
#include "journal/changes/content.h"
#include "journal/changes/risks.h"

/* Of the files that are read. A configuration with ten thousand branches has about 1 MiB. */
#define TEXT_BYTES_MAX ((size_t)4 << 20)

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

/* Whether a submodule's core.worktree leads to a directory of the project that holds it. */
static bool is_submodule_tree(const struct change *config, const char *tree)
{
	const char *modules = strstr(config->path, "/.git/modules/");
	scoped_buffer path = { 0 };

	if (!modules || buffer_add_string(&path, config->parent->path) < 0)
		return false;
	for (; starts_with(tree, "../"); tree += strlen("../"))
		path_go_up(&path);
	if (path.size != (size_t)(modules - config->path) || strchr("./", tree[0]) ||
	    strstr(tree, "/.") || path_append(&path, tree) < 0)
		return false;

	scoped_free char *real = realpath(path.data, NULL);
	return !real || strcmp(real, path.data) == 0;
}

/* Some settings say what a new repository is, and would break one that exists. */
static bool is_inert_in(const struct change *config, const struct git_setting *setting)
{
	if (git_key_matches(setting, "core.worktree"))
		return is_submodule_tree(config, setting->value);
	if (git_key_matches(setting, "core.bare") ||
	    git_key_matches(setting, "extensions.objectformat") ||
	    git_key_matches(setting, "extensions.refstorage"))
		return config->kind == CHANGE_ADDED;
	return git_setting_is_inert(setting);
}

/* Lists, in order, the settings of one side that are not known to be inert. */
static bool list_unknown(const struct change_list *list, const struct change *config,
			 const struct change_side *side, struct buffer *unknown)
{
	scoped_git_settings settings = { 0 };
	scoped_buffer text = { 0 };

	if (!read_text(list, side, &text) ||
	    (text.size > 0 && git_settings_parse(&text, &settings, &(struct error){ 0 }) < 0))
		return false;
	for (size_t i = 0; i < settings.count; i++) {
		const struct git_setting *setting = &settings.items[i];

		if (!is_inert_in(config, setting) &&
		    buffer_printf(unknown, "%s\n%s%c", setting->key, setting->value, 0) < 0)
			return false;
	}
	return true;
}

/* What a repository holds goes with it, and can run no more. */
static bool goes_with_repository(const struct change_list *list, const struct change *record)
{
	for (; record->kind == CHANGE_DELETED; record = record->parent)
		if (S_ISDIR(record->before->mode) && is_git_directory(list, record))
			return true;
	return false;
}

/* Taking a setting away counts too: without core.hooksPath, the repository's own hooks wake. */
static unsigned assess_config(const struct change_list *list, const struct change *record)
{
	scoped_buffer old = { 0 }, new = { 0 };
	/* An imported base that the host does not have has no inode, and may say anything. */
	const bool has_base = record->kind != CHANGE_RENAMED && record->before->base.ino != 0;

	if (record->kind == CHANGE_ADDED && S_ISREG(record->after.mode) && record->after.size == 0)
		return 0;
	if (goes_with_repository(list, record) || git_carries_settings(list, record))
		return RISK_GIT_CONFIG;
	if (leads_elsewhere(record) || !list_unknown(list, record, &record->after, &new) ||
	    (has_base && !list_unknown(list, record, record->before, &old)))
		return RISK_GIT_COMMAND;
	return buffer_equal(&old, &new) ? RISK_GIT_CONFIG : RISK_GIT_COMMAND;
}

static unsigned assess_hook(const struct change_list *list, const struct change *record)
{
	if ((S_ISDIR(change_mode(record)) && !leads_elsewhere(record)) ||
	    git_is_sample_hook(name_of(record)) || goes_with_repository(list, record))
		return 0;
	return RISK_GIT_HOOK;
}

static bool is_in_hooks(const struct change_list *list, const struct change *record)
{
	for (; record->parent; record = record->parent)
		if (is_named(record, "hooks") && is_git_directory(list, record->parent))
			return true;
	return false;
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
		if (text.data[at] == 'x' || starts_with(text.data + at, "exec"))
			return RISK_GIT_COMMAND;
	}
	return 0;
}

/* To go on, git runs "git-merge-STRATEGY", which with a slash is a path in the working tree. */
static unsigned assess_strategy(const struct change_list *list, const struct change *record)
{
	scoped_buffer text = { 0 };

	if (!read_text(list, &record->after, &text) || leads_elsewhere(record))
		return RISK_GIT_COMMAND;
	return text.size > 0 && memchr(text.data, '/', text.size) ? RISK_GIT_COMMAND : 0;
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
	if (is_in_hooks(list, record))
		return assess_hook(list, record);
	if (is_named(record, "git-rebase-todo") && is_git_directory(list, parent->parent))
		return assess_todo(list, record);
	if ((matches("*/rebase-merge/strategy", record->path) ||
	     matches("*/sequencer/opts", record->path)) &&
	    is_git_directory(list, parent->parent))
		return assess_strategy(list, record);
	if (is_named(record, "alternates") && matches("*/objects/info/alternates", record->path))
		return record->after.size > 0 || leads_elsewhere(record) ? RISK_GIT_COMMAND : 0;
	return leads_elsewhere(record) && matches("*/.git/modules*", record->path)
		       ? RISK_GIT_COMMAND
		       : 0;
}

/* What a review shows line by line needs no more. */
static bool is_out_of_sight(const struct change_list *list, const struct change *record)
{
	return record->ignored_length > 0 || record->disowned_length > 0 ||
	       record->place != PLACE_WORKSPACE || changes_git_length(list, record->path) > 0;
}

/* Where core.hooksPath is the project itself, its sub-folders are not hooks. */
static bool holds_as_hook(const struct change_list *list, const char *hooks,
			  const struct change *record)
{
	if (path_is_within(list->source.workspace, hooks))
		return strcmp(record->parent->path, hooks) == 0;
	return path_is_within(record->path, hooks);
}

static unsigned assess_by_source(const struct change_list *list, const struct change *record,
				 const struct git_source *source)
{
	const bool is_source = strcmp(source->path, record->path) == 0;

	if (source->kind == GIT_SOURCE_PROGRAM && !is_out_of_sight(list, record))
		return 0;
	if ((is_source && source->is_link && record->after.mode) ||
	    (leads_elsewhere(record) && path_is_within(source->path, record->path)))
		return source->kind == GIT_SOURCE_CONFIG ? RISK_GIT_COMMAND : RISK_GIT_HOOK;
	if (source->is_link)
		return 0;
	if (source->kind == GIT_SOURCE_HOOKS)
		return holds_as_hook(list, source->path, record) ? assess_hook(list, record) : 0;
	if (!is_source)
		return 0;
	if (source->kind == GIT_SOURCE_CONFIG)
		return assess_config(list, record);
	return record->after.mode ? RISK_GIT_HOOK : 0;
}

int git_risks_assess(struct change_list *list, struct error *err)
{
	scoped(git_sources_free) struct git_sources sources = { 0 };

	if (list->count > 0 && git_sources_find(list, &sources) < 0)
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
