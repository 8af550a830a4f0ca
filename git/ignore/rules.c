#include "git/ignore/rules.h"

#include <string.h>

#include "base/path.h"
#include "base/table.h"
#include "git/ignore/worktree.h"

/* What holds for the names in one directory. There is none beneath an ignored directory. */
struct scope {
	struct worktree *worktree; /* NULL where no rules hold */
	const struct gitignore *rules;
	bool is_ignored;

	struct worktree *own_worktree;
	struct gitignore *own_excludes, *own_rules;
	struct table_link link;
	size_t length;
	char path[]; /* "" for the root */
};

struct ignore_rules {
	const char *workspace;
	struct table scopes;
	ignore_locator *locate;
	ignore_reader *read;
	void *context;
};

static uint64_t hash_scope(const struct table_link *link)
{
	const struct scope *scope = container_of(link, const struct scope, link);

	return table_hash_bytes(scope->path, scope->length);
}

struct ignore_rules *ignore_rules_new(const char *workspace)
{
	scoped_free struct ignore_rules *rules = calloc(1, sizeof(*rules));

	if (!rules || table_init(&rules->scopes, hash_scope) < 0)
		return NULL;
	rules->workspace = workspace;
	return take_ptr(rules);
}

void ignore_rules_redirect(struct ignore_rules *rules, ignore_locator *locate, void *context)
{
	rules->locate = locate;
	rules->context = context;
}

void ignore_rules_read_with(struct ignore_rules *rules, ignore_reader *read, void *context)
{
	rules->read = read;
	rules->context = context;
}

static void scope_free(struct table_link *link)
{
	struct scope *scope = container_of(link, struct scope, link);

	worktree_close(scope->own_worktree);
	gitignore_free(scope->own_excludes);
	gitignore_free(scope->own_rules);
	free(scope);
}

void ignore_rules_free(struct ignore_rules *rules)
{
	if (rules)
		table_free_all(&rules->scopes, scope_free);
	free(rules);
}

static int start_worktree(const struct ignore_rules *rules, struct scope *scope, const char *top)
{
	scoped_buffer path = { 0 };
	scoped_buffer text = { 0 };

	scope->is_ignored = false;
	scope->worktree = scope->own_worktree = worktree_open(top);
	if (!scope->worktree || worktree_read_excludes(scope->worktree, &text) < 0)
		return -ENOMEM;
	if (rules->read && (buffer_printf(&path, "%s/.git/info/exclude", top) < 0 ||
			    rules->read(rules->context, path.data, &text) < 0))
		return -ENOMEM;
	if (gitignore_parse(&text, scope->length, NULL, &scope->own_excludes) < 0)
		return -ENOMEM;
	gitignore_set_case(scope->own_excludes, worktree_case(scope->worktree));
	scope->rules = scope->own_excludes;
	return 0;
}

static int read_gitignore(const struct ignore_rules *rules, const char *dir, struct buffer *text)
{
	scoped_buffer path = { 0 };

	if (buffer_add_string(&path, dir) < 0 || path_append(&path, ".gitignore") < 0 ||
	    (rules->locate && rules->locate(rules->context, &path) < 0))
		return -ENOMEM;
	return rules->read ? rules->read(rules->context, path.data, text)
			   : worktree_read_gitignore(path.data, text);
}

static int enter(const struct ignore_rules *rules, const struct scope *above, struct scope *scope)
{
	const char *path = scope->length ? scope->path : "/";
	const bool is_workspace = strcmp(path, rules->workspace) == 0;
	scoped_buffer text = { 0 };

	if (above) {
		scope->worktree = above->worktree;
		scope->rules = above->rules;
		scope->is_ignored = above->is_ignored ||
				    gitignore_matches(above->rules, path, GITIGNORE_DIRECTORY);
	}
	if (scope->is_ignored && !is_workspace)
		return 0;
	if (((is_workspace && (!scope->worktree || scope->is_ignored)) || worktree_is_top(path)) &&
	    start_worktree(rules, scope, path) < 0)
		return -ENOMEM;
	if (!scope->worktree)
		return 0;

	int r = read_gitignore(rules, path, &text);
	if (r < 0 || text.size == 0)
		return r;
	r = gitignore_parse(&text, scope->length, scope->rules, &scope->own_rules);
	scope->rules = scope->own_rules;
	return r;
}

static struct scope *add_scope(struct ignore_rules *rules, const struct scope *above,
			       const char *path, size_t length)
{
	struct scope *scope = calloc(1, sizeof(*scope) + length + 1);

	if (!scope)
		return NULL;
	scope->length = length;
	memcpy(scope->path, path, length);
	if (enter(rules, above, scope) != 0) {
		scope_free(&scope->link);
		return NULL;
	}
	table_add(&rules->scopes, &scope->link);
	return scope;
}

static struct scope *known_scope(const struct ignore_rules *rules, const char *path, size_t length)
{
	for (struct table_link *link = table_chain(&rules->scopes, table_hash_bytes(path, length));
	     link; link = link->next) {
		struct scope *scope = container_of(link, struct scope, link);

		if (scope->length == length && memcmp(scope->path, path, length) == 0)
			return scope;
	}
	return NULL;
}

static size_t parent_length(const char *path, size_t length)
{
	return (size_t)((const char *)memrchr(path, '/', length) - path);
}

/* That of the path's directory, or of the ignored one that it lies in. NULL if memory ran out. */
static const struct scope *find_scope(struct ignore_rules *rules, const char *path)
{
	const size_t wanted = parent_length(path, strlen(path));
	struct scope *scope;

	for (size_t length = wanted;; length = parent_length(path, length)) {
		scope = known_scope(rules, path, length);
		if (scope || length == 0)
			break;
	}
	scope = scope ?: add_scope(rules, NULL, path, 0);
	while (scope && scope->length < wanted &&
	       (!scope->is_ignored || scope->length < strlen(rules->workspace)))
		scope = add_scope(rules, scope, path,
				  (size_t)(strchr(path + scope->length + 1, '/') - path));
	return scope;
}

static bool is_beneath_workspace(const struct ignore_rules *rules, const char *path)
{
	return path_is_within(path, rules->workspace) && strcmp(path, rules->workspace) != 0;
}

ssize_t ignore_rules_match(struct ignore_rules *rules, const char *path, uint32_t mode)
{
	if (!is_beneath_workspace(rules, path))
		return 0;

	const struct scope *scope = find_scope(rules, path);
	if (!scope)
		return -ENOMEM;
	if (scope->is_ignored)
		return (ssize_t)scope->length;
	if (!gitignore_matches(scope->rules, path,
			       S_ISDIR(mode) ? GITIGNORE_DIRECTORY : GITIGNORE_FILE))
		return 0;
	return (ssize_t)strlen(path);
}

bool ignore_rules_track(struct ignore_rules *rules, const char *path)
{
	const struct scope *scope =
		is_beneath_workspace(rules, path) ? find_scope(rules, path) : NULL;

	return scope && scope->worktree && worktree_tracks(scope->worktree, path);
}

bool ignore_rules_ignore(struct ignore_rules *rules, const char *path, uint32_t mode)
{
	return ignore_rules_match(rules, path, mode) != 0 && !ignore_rules_track(rules, path);
}
