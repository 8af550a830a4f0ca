#include "git/ignore/ignore.h"

#include <string.h>

#include "base/path.h"
#include "git/ignore/gitignore.h"
#include "git/ignore/worktree.h"
#include "journal/changes/content.h"

#define SESSION_RULES_BYTES_MAX ((size_t)64 << 10)

/* What holds for a record and, if it is a directory, for what it holds. */
struct scope {
	struct worktree *worktree; /* NULL where no rules hold */
	const struct gitignore *host_rules, *session_rules;
	size_t ignored_length, disowned_length; /* by the rules alone, whatever is tracked */
};

struct holdings {
	struct worktree *worktree;
	struct gitignore *excludes, *host_rules, *session_rules;
};

/* Both arrays have an item for each record. */
struct marking {
	struct change_list *list;
	struct scope *scopes;
	struct holdings *holdings;
};

static void marking_free(struct marking *marking)
{
	for (size_t i = 0; marking->holdings && i < marking->list->count; i++) {
		worktree_close(marking->holdings[i].worktree);
		gitignore_free(marking->holdings[i].excludes);
		gitignore_free(marking->holdings[i].host_rules);
		gitignore_free(marking->holdings[i].session_rules);
	}
	free(marking->holdings);
	free(marking->scopes);
}

/* Puts the rules in `text`, if there are any, in front of `*chain`. */
static int push_rules(struct buffer *text, const struct change *dir, const struct gitignore **chain,
		      struct gitignore **ret)
{
	if (text->size == 0)
		return 0;
	if (gitignore_parse(text, strlen(dir->path), *chain, ret) < 0)
		return -ENOMEM;
	*chain = *ret;
	return 0;
}

static int start_worktree(const struct change *dir, struct scope *scope, struct holdings *holdings,
			  struct error *err)
{
	scoped_buffer text = { 0 };
	int r = worktree_open(dir->path, &holdings->worktree, err);

	if (r < 0)
		return r;
	*scope = (struct scope){ holdings->worktree };
	if (worktree_read_excludes(scope->worktree, &text) < 0 ||
	    push_rules(&text, dir, &scope->host_rules, &holdings->excludes) < 0)
		return error_no_memory(err);
	return 0;
}

/* A workspace that lies in no repository, or in an ignored part of one, is a project of its own. */
static int enter_host_directory(const struct marking *marking, const struct change *dir,
				struct error *err)
{
	struct scope *scope = &marking->scopes[dir->index];
	struct holdings *holdings = &marking->holdings[dir->index];
	bool is_workspace = strcmp(dir->path, marking->list->source.workspace) == 0;
	scoped_buffer text = { 0 };

	if (scope->ignored_length > 0 && !is_workspace)
		return 0;
	if ((is_workspace && (!scope->worktree || scope->ignored_length > 0)) ||
	    worktree_is_top(dir->path)) {
		int r = start_worktree(dir, scope, holdings, err);
		if (r < 0)
			return r;
	}
	if (scope->worktree &&
	    (worktree_read_gitignore(dir->path, &text) < 0 ||
	     push_rules(&text, dir, &scope->host_rules, &holdings->host_rules) < 0))
		return error_no_memory(err);
	return 0;
}

static int read_session_rules(const struct marking *marking, const struct change *dir)
{
	scoped_buffer path = { 0 };
	scoped_buffer text = { 0 };

	if (buffer_add_string(&path, dir->path) < 0 || path_append(&path, ".gitignore") < 0)
		return -ENOMEM;

	const struct change *file = changes_find(marking->list, path.data);
	if (!file || file->kind == CHANGE_NONE || !S_ISREG(file->after.mode) ||
	    content_read(marking->list, &file->after, SESSION_RULES_BYTES_MAX, &text) < 0)
		return 0;
	return push_rules(&text, dir, &marking->scopes[dir->index].session_rules,
			  &marking->holdings[dir->index].session_rules);
}

static bool matches(const struct gitignore *rules, const char *path, uint32_t mode)
{
	return mode &&
	       gitignore_matches(rules, path, S_ISDIR(mode) ? GITIGNORE_DIRECTORY : GITIGNORE_FILE);
}

/* A file must not drop out of sight by becoming a directory, nor the other way round. */
static void apply_rules(const struct change *change, struct scope *scope)
{
	if (matches(scope->host_rules, change->path, change_mode(change)) &&
	    (change->kind != CHANGE_TYPE ||
	     matches(scope->host_rules, change->path, change->before.mode)))
		scope->ignored_length = strlen(change->path);
	else if (scope->disowned_length == 0 && change->kind == CHANGE_ADDED &&
		 S_ISDIR(change->after.mode) &&
		 matches(scope->session_rules, change->path, S_IFDIR))
		scope->disowned_length = strlen(change->path);
}

static bool is_host_directory(const struct change *change)
{
	return S_ISDIR(change->before.mode) && change->before.origin &&
	       strcmp(change->before.origin, change->path) == 0;
}

static int find_scope(const struct marking *marking, const struct change *change, struct error *err)
{
	const char *workspace = marking->list->source.workspace;
	struct scope *scope = &marking->scopes[change->index];

	if (!path_is_within(change->path, workspace) && !path_is_within(workspace, change->path))
		return 0;
	if (change->parent)
		*scope = marking->scopes[change->parent->index];
	if (scope->ignored_length == 0 && changes_git_length(marking->list, change->path) > 0) {
		*scope = (struct scope){ 0 };
		return 0;
	}
	if (scope->worktree && scope->ignored_length == 0)
		apply_rules(change, scope);

	if (is_host_directory(change)) {
		int r = enter_host_directory(marking, change, err);
		if (r < 0)
			return r;
	}
	if (S_ISDIR(change->after.mode) && scope->worktree && scope->ignored_length == 0 &&
	    scope->disowned_length == 0 && read_session_rules(marking, change) < 0)
		return error_no_memory(err);
	return 0;
}

static const struct change *find_directory_of(const struct change_list *list, const char *path)
{
	scoped_free char *parent = strndup(path, (size_t)(strrchr(path, '/') - path));

	return parent ? changes_find(list, parent) : NULL;
}

/* Whether what the host has at `path` is ignored, judged by the directory that holds it. */
static bool host_ignores(const struct marking *marking, const char *path, uint32_t mode)
{
	const struct change *dir = find_directory_of(marking->list, path);
	const struct scope *scope = dir ? &marking->scopes[dir->index] : NULL;

	return scope && scope->worktree && path_is_within(path, marking->list->source.workspace) &&
	       (scope->ignored_length > 0 || matches(scope->host_rules, path, mode)) &&
	       !worktree_tracks(scope->worktree, path);
}

/* What came from elsewhere is ignored only if it was ignored there. */
static bool was_in_sight(const struct marking *marking, const struct change *change)
{
	const struct change *parent = change->parent;

	if (change->from)
		return !host_ignores(marking, change->from, change->before.mode);
	if (change->host_path != change->path)
		return parent->ignored_length == 0 &&
		       marking->scopes[parent->index].ignored_length > 0;
	return change->kind != CHANGE_NONE && change->before.mode &&
	       worktree_tracks(marking->scopes[change->index].worktree, change->path);
}

/* The rules of a directory that was renamed away have not been read, so nothing there counts. */
static bool comes_from_source(const struct marking *marking, const struct change *change)
{
	const struct change_list *list = marking->list;
	const struct change *dir = change->from ? find_directory_of(list, change->from) : NULL;

	return dir && is_host_directory(dir) &&
	       path_is_within(change->from, list->source.workspace) &&
	       changes_git_length(list, change->from) == 0 &&
	       !host_ignores(marking, change->from, change->before.mode);
}

static void mark(const struct marking *marking, struct change *change)
{
	const struct scope *scope = &marking->scopes[change->index];

	if (!path_is_within(change->path, marking->list->source.workspace))
		return;
	if (scope->ignored_length > 0 && !was_in_sight(marking, change))
		change->ignored_length = scope->ignored_length;
	change->from_source = comes_from_source(marking, change);
	if (change->kind == CHANGE_ADDED && change->host_path == change->path)
		change->disowned_length = scope->disowned_length;
}

int ignore_mark(struct change_list *list, struct error *err)
{
	scoped(marking_free) struct marking marking = {
		.list = list,
		.scopes = calloc(list->count + 1, sizeof(struct scope)),
		.holdings = calloc(list->count + 1, sizeof(struct holdings)),
	};

	if (!marking.scopes || !marking.holdings)
		return error_no_memory(err);
	for (size_t i = 0; i < list->count; i++)
		if (find_scope(&marking, list->records[i], err) < 0)
			return error_wrap(err, "read git's ignore rules");
	for (size_t i = 0; i < list->count; i++)
		mark(&marking, list->records[i]);
	return 0;
}
