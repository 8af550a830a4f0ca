/*
 * Holding changes nothing in the tree. It stands between the tree and the host, and where the host
 * has something other than what is held, it gives the tree a substitute, or nothing. So it costs
 * what differs, and only once that is looked at.
 *
 * What is held is an index of git's, whose entries say what each file was on the host. Over that
 * lies a tree of copies, for what git cannot give back. A copy has the host's modification time,
 * and in place of an access time, the host's time of change.
 */
#include "base/path.h"
#include "base/relative.h"
#include "base/text.h"
#include "base/tree.h"
#include "git/base/internal.h"
#include "overlay/host/follow.h"
#include "overlay/tree/record.h"
#include "policy/route/route.h"

/* Of the names in a new directory of the host's that are searched for an ignored one. */
#define SEARCHED_MAX 10000

#define FOLLOWING_FLAGS (INDEX_SKIP_WORKTREE | INDEX_ASSUME_VALID)

/* ---- What is held ---- */

static enum base_file_kind kind_of_copy(const struct node *copy)
{
	if (node_type(copy) == COPY_FOLLOWS)
		return BASE_IS_HOSTS;
	if (node_type(copy) == COPY_ABSENT)
		return BASE_IS_ABSENT;
	return copy->directory ? BASE_IS_DIRECTORY : BASE_IS_FILE;
}

/* Leaves BASE_IS_UNLISTED where the copies say nothing. */
static int find_copy(struct git_base *base, const char *path, struct base_file *ret)
{
	struct node *node = base->files.copies;
	char name[NAME_MAX + 1];

	for (; *path && node->directory; path += *path == '/') {
		const size_t length = strcspn(path, "/");

		(void)snprintf(name, sizeof(name), "%.*s", (int)length, path);
		path += length;
		int r = edit_find(base->overlay, node, name, &node);
		if (r < 0 || !node)
			return r;
	}
	ret->kind =
		*path && kind_of_copy(node) == BASE_IS_FILE ? BASE_IS_ABSENT : kind_of_copy(node);
	ret->copy = node;
	return 0;
}

/* The entries beneath a directory, which is "" for the top. */
struct index_span {
	size_t first, end, prefix_length;
};

static struct index_span find_span(const struct index *index, const char *dir)
{
	char bound[PATH_MAX];

	const size_t length = (size_t)snprintf(bound, sizeof(bound), "%s/", dir);
	if (!dir[0] || length >= sizeof(bound))
		return (struct index_span){ .end = dir[0] ? 0 : index->count };

	const size_t first = index_seek(index, bound);
	bound[length - 1] = '/' + 1;
	return (struct index_span){ first, index_seek(index, bound), length };
}

static bool is_in_submodule(const struct index *index, const char *path)
{
	char above[PATH_MAX];

	(void)snprintf(above, sizeof(above), "%s", path);
	for (char *slash; (slash = strrchr(above, '/'));) {
		*slash = '\0';

		const struct index_entry *entry = index_find(index, above);
		if (entry)
			return entry->mode == INDEX_MODE_SUBMODULE;
	}
	return false;
}

static enum base_file_kind kind_of_entry(const struct base_files *files,
					 const struct index_entry *entry)
{
	if (files->is_sparse && (entry->flags & INDEX_SKIP_WORKTREE))
		return BASE_IS_UNLISTED;
	if (entry->flags & FOLLOWING_FLAGS)
		return BASE_IS_HOSTS;
	return entry->mode == INDEX_MODE_SUBMODULE ? BASE_IS_DIRECTORY : BASE_IS_FILE;
}

static enum base_file_kind kind_in_index(const struct base_files *files, const char *path,
					 const struct index_entry *entry)
{
	bool follows = false;

	if (entry)
		return kind_of_entry(files, entry);

	const struct index_span span = find_span(&files->index, path);
	for (size_t i = span.first; i < span.end; i++) {
		const enum base_file_kind kind = kind_of_entry(files, &files->index.entries[i]);

		if (kind == BASE_IS_FILE || kind == BASE_IS_DIRECTORY)
			return BASE_IS_DIRECTORY;
		follows |= kind == BASE_IS_HOSTS;
	}
	return follows || is_in_submodule(&files->index, path) ? BASE_IS_HOSTS : BASE_IS_UNLISTED;
}

int base_files_find(struct git_base *base, const char *path, struct base_file *ret)
{
	const struct index *index = &base->files.index;

	*ret = (struct base_file){ BASE_IS_HOSTS };
	if (starts_with(path, ".git/"))
		return 0;

	ret->kind = BASE_IS_UNLISTED;
	int r = find_copy(base, path, ret);
	if (r < 0 || ret->kind != BASE_IS_UNLISTED)
		return r;
	ret->entry = index_find(index, path);
	ret->kind = strcmp(path, ".git") == 0 ? BASE_IS_HOSTS
					      : kind_in_index(&base->files, path, ret->entry);
	return 0;
}

int base_files_add_copy(struct git_base *base, struct node *copies, const char *path,
			const struct fingerprint *version, struct body *body)
{
	struct node *dir, *copy;
	const char *name;

	int r = edit_make_parents(base->overlay, copies, path, EDIT_SESSION, &dir, &name)
			?: edit_make(base->overlay, dir, name, version->mode, body, EDIT_SESSION,
				     &copy);
	if (r < 0)
		return r;
	copy->record->mtime_ns = version->mtime_ns;
	copy->record->atime_ns = version->ctime_ns;
	return 0;
}

static bool host_has_held_file(const struct base_file *held, const struct fingerprint *host)
{
	if (!held->copy) {
		const struct fingerprint then = index_version(held->entry);

		return (then.mode & S_IFMT) == (host->mode & S_IFMT) &&
		       then.ino == (uint32_t)host->ino && then.size == (uint32_t)host->size &&
		       then.mtime_ns == host->mtime_ns && then.ctime_ns == host->ctime_ns;
	}

	const struct record *copy = held->copy->record;
	return copy->mode == host->mode && body_size(copy->body) == host->size &&
	       copy->mtime_ns == host->mtime_ns && copy->atime_ns == host->ctime_ns;
}

/* ---- What is not ---- */

static bool is_ignored(struct git_base *base, const char *path, uint32_t mode)
{
	return ignore_rules_match(base->files.host_rules, path, mode) > 0 ||
	       ignore_rules_match(base->files.held_rules, path, mode) > 0;
}

struct file_search {
	struct git_base *base;
	size_t count;
};

static int stop_at_ignored(const struct tree_entry *entry, void *context)
{
	struct file_search *search = context;

	if (is_ignored(search->base, entry->path, entry->st.st_mode))
		return -EEXIST;
	return ++search->count < SEARCHED_MAX ? 0 : -E2BIG;
}

/* Git lists no directory, nor a socket or the like. An old one was there, and was not listed. */
static bool shows_unlisted(struct git_base *base, const char *path, const struct fingerprint *host)
{
	if (base->record.untracked_follow || is_ignored(base, path, host->mode))
		return true;
	if (!S_ISDIR(host->mode))
		return !S_ISREG(host->mode) && !S_ISLNK(host->mode);
	return host->ctime_ns <= base->record.captured_ns ||
	       tree_walk(AT_FDCWD, path, stop_at_ignored, &(struct file_search){ base }) == -EEXIST;
}

/* What the session writes straight to the host, it has to see there. */
static int find_whole(struct git_base *base, const char *path, struct base_file *ret)
{
	const struct policy *policy = base->overlay->config.policy;

	int r = base_files_find(base, path_beneath(path, base->tree), ret);
	if (r == 0 && ret->kind != BASE_IS_HOSTS && policy &&
	    (policy_route(policy, path) == ROUTE_HOST || policy_route(policy, path) == ROUTE_ASK))
		ret->kind = BASE_IS_HOSTS;
	return r;
}

static bool host_will_do(struct git_base *base, const char *path, const struct base_file *held,
			 const struct fingerprint *host)
{
	switch (held->kind) {
	case BASE_IS_HOSTS:
		return true;
	case BASE_IS_UNLISTED:
		return !host->mode || shows_unlisted(base, path, host);
	case BASE_IS_ABSENT:
		return !host->mode || is_ignored(base, path, host->mode);
	case BASE_IS_DIRECTORY:
		return S_ISDIR(host->mode);
	default:
		return host_has_held_file(held, host);
	}
}

bool base_files_follow(struct git_base *base, const char *path, uint32_t mode)
{
	struct base_file held;

	return base_files_find(base, path_beneath(path, base->tree), &held) == 0 &&
	       (held.kind == BASE_IS_HOSTS ||
		(held.kind == BASE_IS_UNLISTED && is_ignored(base, path, mode)));
}

int base_files_compare(struct git_base *base, const char *path, const struct fingerprint *host,
		       struct base_file *ret)
{
	return find_whole(base, path, ret) ?: !host_will_do(base, path, ret, host);
}

/* ---- The hooks ---- */

static void find_nothing(const struct node *dir, struct probe *probe)
{
	probe_close(probe);
	*probe = (struct probe){ .dir_fd = -1, .mount_kind = dir->mount_kind };
}

int base_files_adjust_probe(struct overlay *overlay, const struct node *dir, const char *dir_path,
			    const char *name, struct probe *probe)
{
	struct git_base *base = trees_holder_in(overlay, dir_path);
	scoped_buffer path = { 0 }, substitute = { 0 };
	struct base_file held;

	if (probe->file.version.mode && pin_hides_lock(overlay, dir_path, name)) {
		find_nothing(dir, probe);
		return 0;
	}
	if (!base)
		return 0;
	if (buffer_add_string(&path, dir_path) < 0 || path_append(&path, name) < 0)
		return -ENOMEM;
	int r = base_files_compare(base, path.data, &probe->file.version, &held);
	if (r <= 0)
		return r;

	base->files.has_diverged = true;
	find_nothing(dir, probe);
	if (held.kind != BASE_IS_FILE && held.kind != BASE_IS_DIRECTORY)
		return 0;

	/* It may be a program's current directory. */
	const struct entry *entry = entry_find(overlay, dir, name);
	if (held.kind == BASE_IS_DIRECTORY && entry && entry_is_in_place(entry) && entry->child &&
	    entry->child->directory) {
		probe->file = entry->child->seen;
		return 0;
	}

	r = blobs_provide(base, path_beneath(path.data, base->tree), &held, &substitute);
	scoped_fd fd = r < 0 ? r : path_open(AT_FDCWD, substitute.data, O_PATH, 0);
	return fd < 0 ? fd : host_probe(overlay->host, fd, "", PROBE_CACHED, probe);
}

struct listing {
	struct git_base *base;
	struct buffer path, names;
	size_t dir_length;
};

static void listing_free(struct listing *listing)
{
	buffer_free(&listing->path);
	buffer_free(&listing->names);
}

enum name_source {
	NAMED_BY_HOST,
	NAMED_BY_HOLD,
};

static int list_name(struct listing *listing, const char *name, size_t length,
		     enum name_source source)
{
	struct buffer *path = &listing->path;
	struct stat st = { 0 };
	struct base_file held;

	buffer_truncate(path, listing->dir_length);
	int r = buffer_printf(path, "/%.*s", (int)length, name)
			?: find_whole(listing->base, path->data, &held);
	if (r < 0 || (held.kind == BASE_IS_FILE || held.kind == BASE_IS_DIRECTORY) !=
			     (source == NAMED_BY_HOLD))
		return r;

	if (held.kind == BASE_IS_UNLISTED || held.kind == BASE_IS_ABSENT) {
		(void)lstat(path->data, &st);

		const struct fingerprint host = fingerprint_of(&st);
		if (!host_will_do(listing->base, path->data, &held, &host)) {
			listing->base->files.has_diverged = true;
			return 0;
		}
	}
	return buffer_printf(&listing->names, "%.*s%c", (int)length, name, 0);
}

static int list_copy(struct entry *entry, void *listing)
{
	return list_name(listing, entry->name, strlen(entry->name), NAMED_BY_HOLD);
}

static int list_indexed(struct listing *listing, const char *dir)
{
	const struct index *index = &listing->base->files.index;
	const struct index_span span = find_span(index, dir);
	const char *last = "";
	size_t last_length = 0;

	for (size_t i = span.first; i < span.end; i++) {
		const char *name = index_path(index, &index->entries[i]) + span.prefix_length;
		const size_t length = strcspn(name, "/");

		if (length == last_length && memcmp(name, last, length) == 0)
			continue;
		last = name;
		last_length = length;

		int r = list_name(listing, name, length, NAMED_BY_HOLD);
		if (r < 0)
			return r;
	}
	return 0;
}

int base_files_list(struct git_base *base, const char *dir, struct buffer *names)
{
	scoped(listing_free) struct listing listing = { base, .dir_length = strlen(dir) };
	const char *rest = path_beneath(dir, base->tree);
	struct base_file held;

	if (base_files_follow(base, dir, S_IFDIR))
		return 0;
	int r = buffer_add_string(&listing.path, dir) ?: base_files_find(base, rest, &held);
	for (size_t at = 0; r == 0 && at < names->size; at += strlen(names->data + at) + 1)
		r = list_name(&listing, names->data + at, strlen(names->data + at), NAMED_BY_HOST);
	r = r ?: list_indexed(&listing, rest);
	if (r == 0 && held.copy && held.copy->directory)
		r = edit_visit(base->overlay, held.copy, list_copy, &listing);

	const struct buffer hosts = *names;
	*names = listing.names;
	listing.names = hosts;
	return r;
}

static char *find_name(const struct buffer *names, const char *name)
{
	for (size_t at = 0; at < names->size; at += strlen(names->data + at) + 1)
		if (strcmp(names->data + at, name) == 0)
			return names->data + at;
	return NULL;
}

static void remove_name(struct buffer *names, char *name)
{
	const size_t size = strlen(name) + 1;

	memmove(name, name + size, names->size - size - (size_t)(name - names->data));
	buffer_truncate(names, names->size - size);
}

int base_files_adjust_listing(struct overlay *overlay, const struct node *node,
			      struct buffer *names)
{
	scoped_buffer path = { 0 };

	char *lock = find_name(names, "index" GIT_LOCK_SUFFIX);
	if ((!lock && !trees_are_held(overlay)) || node_host_path(overlay, node, &path) < 0)
		return 0;
	if (lock && pin_hides_lock(overlay, path.data, lock))
		remove_name(names, lock);

	struct git_base *base = trees_holder_in(overlay, path.data);
	return base ? base_files_list(base, path.data, names) : 0;
}

/* Returns 1 with the path of the substitute that a node shows, or 0. */
static int find_substitute(struct overlay *overlay, const struct node *node, const char *path,
			   struct buffer *substitute)
{
	struct git_base *base = trees_holder_of(overlay, path);
	struct base_file held;
	struct stat st;

	if (!base || !base->files.has_diverged)
		return 0;
	int r = find_whole(base, path, &held);
	if (r < 0 || held.kind != (node->directory ? BASE_IS_DIRECTORY : BASE_IS_FILE))
		return r;
	if (node->directory ? lstat(path, &st) == 0 && S_ISDIR(st.st_mode)
			    : host_has_held_file(&held, &node->seen.version))
		return 0;

	r = blobs_provide(base, path_beneath(path, base->tree), &held, substitute);
	return r ?: lstat(substitute->data, &st) == 0 && st.st_ino == node->seen.version.ino;
}

int base_files_locate(struct overlay *overlay, const struct node *node, struct buffer *path)
{
	scoped_buffer substitute = { 0 };

	const struct git_base *holder = trees_holder_of(overlay, path->data);
	if (holder && holder->files.has_diverged)
		tree_widen(overlay);

	int r = find_substitute(overlay, node, path->data, &substitute);
	if (r <= 0)
		return r;
	buffer_truncate(path, 0);
	return buffer_add_string(path, substitute.data);
}

bool base_files_is_substitute(struct overlay *overlay, const struct node *node)
{
	scoped_buffer path = { 0 }, substitute = { 0 };

	return node_follows_host(node) && trees_are_held(overlay) &&
	       node_host_path(overlay, node, &path) == 0 &&
	       find_substitute(overlay, node, path.data, &substitute) > 0;
}

/* ---- Opening ---- */

static int read_index(void *body, const char *name, struct buffer *content)
{
	return body && strcmp(name, "index") == 0 ? body_read_all(body, GIT_FILE_BYTES_MAX, content)
						  : -ENOENT;
}

static int load_directory(struct entry *entry, void *context)
{
	struct node_list *loaded = context;

	return entry->child->directory ? node_list_add(loaded, entry->child) : 0;
}

/* For `held_rules`. */
static int locate_rules(void *context, struct buffer *path)
{
	struct git_base *base = context;
	const char *rest = path_is_within(path->data, base->tree)
				   ? path_beneath(path->data, base->tree)
				   : NULL;
	scoped_buffer substitute = { 0 };
	struct stat st = { 0 };
	struct base_file held;

	if (!rest || base_files_find(base, rest, &held) < 0 || held.kind != BASE_IS_FILE)
		return 0;
	(void)lstat(path->data, &st);

	const struct fingerprint host = fingerprint_of(&st);
	if (host_has_held_file(&held, &host) || blobs_provide(base, rest, &held, &substitute) < 0)
		return 0;
	buffer_truncate(path, 0);
	return buffer_add_string(path, substitute.data);
}

int base_files_open(struct git_base *base, struct body *index, struct node *copies)
{
	struct base_files *files = &base->files;

	files->copies = copies;
	files->loaded.overlay = base->overlay;
	files->host_rules = ignore_rules_new(base->tree);
	files->held_rules = ignore_rules_new(base->tree);
	if (!files->host_rules || !files->held_rules)
		return -ENOMEM;
	ignore_rules_redirect(files->held_rules, locate_rules, base);

	int r = index_load(&(struct git_reader){ read_index, index }, "index", &files->index)
			?: node_list_add(&files->loaded, copies);
	for (size_t i = 0; r == 0 && i < files->loaded.count; i++)
		r = edit_visit(base->overlay, files->loaded.nodes[i], load_directory,
			       &files->loaded);
	return r;
}

void base_files_close(struct git_base *base)
{
	struct base_files *files = &base->files;

	git_pipe_close(&files->blobs);
	git_pipe_close(&files->attributes);
	ignore_rules_free(files->host_rules);
	ignore_rules_free(files->held_rules);
	if (files->loaded.overlay)
		node_list_free(&files->loaded);
	index_free(&files->index);
	string_list_free(&files->checked);
	*files = (struct base_files){ .has_diverged = files->has_diverged };
}

static void rescan_if_within(struct overlay *overlay, struct node *node, void *top)
{
	const struct node *above = node;

	if (!node->directory || !node->directory->consulted)
		return;
	while (above && above != top)
		above = above->origin ? above->origin->dir : NULL;
	if (above)
		absorb_later(overlay, node);
}

void base_files_refresh(struct overlay *overlay, const char *dir)
{
	struct node *top;

	if (edit_resolve(overlay, dir, &top) < 0 || !top)
		return;
	nodes_visit(overlay, rescan_if_within, top);
	follow_rescans(overlay);
}
