/* All merges are worked out before the first is applied, so that a conflict changes nothing. */
#include "git/base/merge.h"
#include "base/io.h"
#include "base/path.h"
#include "base/relative.h"
#include "git/ignore/attributes.h"
#include "overlay/host/copyup.h"
#include "overlay/host/follow.h"

/* `git merge-file` counts conflicts up to the first, and gives the second for a binary file. */
#define STATUS_CONFLICTS_MAX 127
#define STATUS_BINARY 255

/* Of the times that a merge waits for a program to finish reading or writing a file. */
#define WAITS_MAX 1000

/* A name, and what the session, its base and the host have there. Each may have nothing. */
struct merge_spot {
	struct node *dir;
	const char *name;
	struct node *own, *base;
	struct host_file host;
	int host_fd;   /* O_PATH */
	bool uncovers; /* its base has another type than the host's file, and does not count */
};

struct merging {
	struct git_base *base;
	const struct merge_request *request;
	struct error *err;

	struct base_merges result;

	struct ignore_rules *rules;
	struct buffer path;
	struct buffer text;
	const char **committed; /* sorted, and relative to the tree; in `text` */
	size_t committed_count, committed_capacity;
	struct scratch scratch;
	struct base_merge *merges;
	size_t count, capacity;

	/* In a directory that was removed and made again: one has the bases, one the files. */
	struct node *removed, *made;
	bool is_aside;	 /* within a directory of the host's that goes beside the session's file */
	size_t returned; /* counts the host's files that come back where the session removed them */
};

static void merging_free(struct merging *merging)
{
	for (size_t i = 0; i < merging->count; i++) {
		free(merging->merges[i].name);
		free(merging->merges[i].beside);
		body_close(merging->merges[i].base);
		body_close(merging->merges[i].content);
	}
	free(merging->merges);
	base_merges_free(&merging->result);
	free(merging->committed);
	ignore_rules_free(merging->rules);
	buffer_free(&merging->path);
	buffer_free(&merging->text);
	scratch_close(&merging->scratch);
}
#define scoped_merging scoped(merging_free) struct merging

void base_merges_free(struct base_merges *merges)
{
	string_list_free(&merges->merged);
	string_list_free(&merges->marked);
	string_list_free(&merges->unmerged);
	string_list_free(&merges->conflicts);
}

/* ---- Walking the session's work ---- */

static int walk(struct merging *merging, edit_visitor *visit)
{
	struct git_base *base = merging->base;
	struct node *top;

	merging->rules = ignore_rules_new(base->tree);
	if (!merging->rules || buffer_add_string(&merging->path, base->tree) < 0)
		return -ENOMEM;

	int r = edit_resolve(base->overlay, base->tree, &top);
	return r == 0 && top && top->record ? edit_visit(base->overlay, top, visit, merging) : r;
}

static int step_into(struct merging *merging, struct entry *entry, edit_visitor *visit)
{
	const size_t length = merging->path.size;

	if (entry->presented || strcmp(entry->name, ".git") == 0 || length > PATH_MAX)
		return 0;
	int r = path_append(&merging->path, entry->name) ?: visit(entry, merging);
	buffer_truncate(&merging->path, length);
	return r;
}

static bool is_ignored(struct merging *merging, const struct node *node)
{
	return node && ignore_rules_ignore(merging->rules, merging->path.data, node_type(node));
}

static bool is_written(const struct entry *entry)
{
	return !entry_is_in_place(entry) ||
	       (!entry->child->directory && !base_is_content(entry->child));
}

static int stop_at_work(struct entry *entry, void *merging);

static int stop_if_work(struct entry *entry, void *context)
{
	struct merging *merging = context;
	struct node *node = entry->child;

	if (!node)
		(void)load_covered(merging->base->overlay, entry, &node);
	if (is_ignored(merging, node))
		return 0;
	if (is_written(entry) ||
	    (!entry->child->directory && node_has(entry->child, NODE_OWNS_MODE)))
		return 1;
	return entry->child->directory
		       ? edit_visit(merging->base->overlay, entry->child, stop_at_work, merging)
		       : 0;
}

static int stop_at_work(struct entry *entry, void *merging)
{
	return step_into(merging, entry, stop_if_work);
}

int merge_has_work(struct git_base *base)
{
	scoped_merging merging = { base };

	return walk(&merging, stop_at_work);
}

/* ---- What the host has committed ---- */

static int compare_paths(const void *a, const void *b)
{
	return changes_compare_paths(*(const char *const *)a, *(const char *const *)b);
}

/* With a base that the host has pruned, or none, that is all that it has. */
static int list_committed(struct merging *merging)
{
	const struct git git = { merging->base->tree };
	const struct git_io io = { .output = &merging->text };
	const char *from = merging->base->record.head.commit.text,
		   *to = merging->request->host->commit.text;
	char *rest = NULL;

	if (!to[0] || strcmp(from, to) == 0)
		return 0;
	int r = from[0] ? git_run(&git, &io, &(struct error){ 0 }, "diff-tree", "-r", "-z",
				  "--name-only", "--no-renames", from, to)
			: -EPROTO;
	if (r < 0)
		r = git_run(&git, &io, merging->err, "ls-tree", "-r", "-z", "--name-only", to);

	for (const char *path; r == 0 && (path = git_next_field(&merging->text, &rest, '\0'));) {
		r = array_reserve(merging->committed, merging->committed_capacity,
				  merging->committed_count + 1);
		if (r == 0)
			merging->committed[merging->committed_count++] = path;
	}
	if (merging->committed_count > 1)
		qsort(merging->committed, merging->committed_count, sizeof(char *), compare_paths);
	return r;
}

static int compare_within(const void *dir, const void *item)
{
	const char *path = *(const char *const *)item;

	return path_is_within(path, dir) ? 0 : changes_compare_paths(dir, path);
}

struct committed_span {
	const char **first, **end;
};

/* Those that are the path at hand, or lie beneath it. */
static struct committed_span find_committed(const struct merging *merging)
{
	const char *path = path_beneath(merging->path.data, merging->base->tree);
	const char **all = merging->committed;
	const size_t count = merging->committed_count;
	const char **found = count ? bsearch(path, all, count, sizeof(*all), compare_within) : NULL;
	struct committed_span span = { found, found };

	while (found && span.first > all && path_is_within(span.first[-1], path))
		span.first--;
	while (found && span.end < all + count && path_is_within(*span.end, path))
		span.end++;
	return span;
}

static bool is_committed(const struct merging *merging)
{
	return find_committed(merging).first;
}

/* Whether the host has done more there than to remove. */
static bool has_committed_file(const struct merging *merging)
{
	const struct committed_span span = find_committed(merging);
	scoped_fd top_fd = path_open(AT_FDCWD, merging->base->tree, O_PATH | O_DIRECTORY, 0);
	struct fingerprint host;

	for (const char **path = span.first; path != span.end; path++)
		if (git_host_stat(top_fd, *path, &host) == 0 && host.mode)
			return true;
	return false;
}

/* ---- Planning ---- */

static int note(struct merging *merging, struct string_list *list)
{
	if (list->count > 0 && strcmp(list->items[list->count - 1], merging->path.data) == 0)
		return 0;
	return string_list_add(list, merging->path.data) ? 0 : -ENOMEM;
}

static int note_conflict(struct merging *merging)
{
	return note(merging, &merging->result.conflicts);
}

static bool leaves_conflicts(const struct merging *merging)
{
	return merging->request->scope == MERGE_ALL_WITH_MARKERS;
}

static int note_unmerged(struct merging *merging)
{
	return note(merging, leaves_conflicts(merging) ? &merging->result.unmerged
						       : &merging->result.conflicts);
}

/* Whether the session has the base under another name. */
static bool is_moved(const struct merge_spot *spot)
{
	return spot->base && spot->base->record->names > (spot->own == spot->base);
}

static bool is_made_directory(const struct node *node)
{
	return node && node->directory && !node_is_host(node);
}

/* `host` and `content` may be NULL. */
static int add_merge(struct merging *merging, const struct merge_spot *spot,
		     enum merge_action action, const struct buffer *host,
		     const struct buffer *content)
{
	struct store *store = merging->base->overlay->config.store;

	if (array_reserve(merging->merges, merging->capacity, merging->count + 1) < 0)
		return -ENOMEM;

	struct base_merge *merge = &merging->merges[merging->count++];
	*merge = (struct base_merge){ spot->dir,
				      strdup(spot->name),
				      NULL,
				      action,
				      spot->host,
				      .uncovers = spot->uncovers,
				      .has_content = content != NULL };
	int r = merge->name ? 0 : -ENOMEM;
	if (r == 0 && host && host->size)
		r = body_from_bytes(store, host->data, host->size, &merge->base);
	if (r == 0 && content && content->size)
		r = body_from_bytes(store, content->data, content->size, &merge->content);
	return r;
}

static int add_action(struct merging *merging, const struct merge_spot *spot,
		      enum merge_action action)
{
	return add_merge(merging, spot, action, NULL, NULL);
}

/* What the session has of the base is to be its own. */
static int plan_uncovering(struct merging *merging, struct merge_spot *spot)
{
	const int r = uncover_prepare(merging->base->overlay, spot->base);

	spot->uncovers = true;
	return r == -EMLINK || r == -EACCES || r == -ESTALE ? note_conflict(merging) : r;
}

/* 1 if a name beside the path at hand is the session's, the host's, or about to be given. */
static int is_taken(struct merging *merging, const struct merge_spot *spot, const char *name)
{
	const int dir_length = (int)(strrchr(merging->path.data, '/') - merging->path.data);
	scoped_buffer path = { 0 };
	struct node *own;
	struct stat st;

	for (size_t i = 0; i < merging->count; i++)
		if (merging->merges[i].dir == spot->dir && merging->merges[i].beside &&
		    strcmp(merging->merges[i].beside, name) == 0)
			return 1;
	return buffer_printf(&path, "%.*s/%s", dir_length, merging->path.data, name)
		?: follow_child(merging->base->overlay, spot->dir, name, &own)
		?: own || lstat(path.data, &st) == 0;
}

/* As git does, it counts from "_0". A long name is cut short. */
static int name_beside(struct merging *merging, const struct merge_spot *spot, char **ret)
{
	char suffix[sizeof(BASE_BESIDE_SUFFIX "_4294967295")] = BASE_BESIDE_SUFFIX;
	char name[NAME_MAX + sizeof(suffix)];

	for (unsigned number = 0;; number++) {
		(void)snprintf(name, sizeof(name), "%.*s%s", (int)(NAME_MAX - strlen(suffix)),
			       spot->name, suffix);

		const int r = is_taken(merging, spot, name);
		if (r <= 0)
			return r ?: (*ret = strdup(name)) ? 0 : -ENOMEM;
		(void)snprintf(suffix, sizeof(suffix), BASE_BESIDE_SUFFIX "_%u", number);
	}
}

/* For what is not text on both sides, and so can get no markers. */
static int plan_beside(struct merging *merging, const struct merge_spot *spot,
		       enum merge_action action)
{
	struct overlay *overlay = merging->base->overlay;
	const struct fingerprint *host = &spot->host.version;

	merging->returned += !spot->own;
	if (!spot->own && merging->is_aside && !is_moved(spot))
		return add_action(merging, spot, MERGE_FORGET);
	if (!leaves_conflicts(merging))
		return note_conflict(merging);

	int r = add_action(merging, spot, action);
	if (r < 0)
		return r;

	struct base_merge *merge = &merging->merges[merging->count - 1];
	r = name_beside(merging, spot, &merge->beside);
	if (r == 0 && !S_ISDIR(host->mode))
		r = edit_read_body(overlay, spot->host_fd, host, &merge->base);
	return r == -EACCES ? note_conflict(merging) : r ?: note_unmerged(merging);
}

static int plan_unmerged(struct merging *merging, struct merge_spot *spot)
{
	const int r =
		is_moved(spot) && leaves_conflicts(merging) ? plan_uncovering(merging, spot) : 0;

	return r ?: plan_beside(merging, spot, MERGE_APART);
}

/* ---- Files ---- */

struct merge_texts {
	struct buffer session, base, host, merged;
};

static void texts_free(struct merge_texts *texts)
{
	buffer_free(&texts->session);
	buffer_free(&texts->base);
	buffer_free(&texts->host);
	buffer_free(&texts->merged);
}

static int merge_texts(struct merging *merging, struct merge_texts *texts)
{
	const struct git_io io = { .output = &texts->merged, .status_max = STATUS_BINARY };
	struct scratch *scratch = &merging->scratch;

	if (!attributes_allow_merge(merging->path.data))
		return STATUS_BINARY;
	int r = scratch->path ? 0 : scratch_open(merging->base->all->dir_fd, scratch, merging->err);
	return r
	       ?: scratch_write(scratch->fd, "session", texts->session.data, texts->session.size)
	       ?: scratch_write(scratch->fd, "base", texts->base.data, texts->base.size)
	       ?: scratch_write(scratch->fd, "host", texts->host.data, texts->host.size)
	       ?: git_run((&(struct git){ scratch->path, "/dev/null" }), &io, merging->err, "merge-file",
			  "--stdout", "session", "base", "host");
}

static int plan_text(struct merging *merging, struct merge_spot *spot, struct merge_texts *texts)
{
	int status = merge_texts(merging, texts);

	if (status < 0)
		return status;
	if (status > STATUS_CONFLICTS_MAX)
		return plan_unmerged(merging, spot);
	if (status > 0 && !leaves_conflicts(merging))
		return note_conflict(merging);
	return note(merging, status > 0 ? &merging->result.marked : &merging->result.merged)
		       ?: add_merge(merging, spot, MERGE_REBASE, &texts->host, &texts->merged);
}

static int read_host(const struct merge_spot *spot, struct buffer *content)
{
	if (S_ISLNK(spot->host.version.mode))
		return host_read_link(spot->host_fd, content);

	scoped_fd readable = open(path_of_fd(spot->host_fd).text, O_RDONLY | O_CLOEXEC);
	return readable < 0 ? negative_errno()
			    : io_read_all(readable, BASE_KEPT_BYTES_MAX, content);
}

/*
 * 1 with a base's content, or 0. The layer keeps none of a file that was only removed, but the hold
 * may have it, or the commit. That is never newer than the base, so it cannot hide a host's edit.
 */
static int read_base(struct merging *merging, const struct node *node, struct buffer *content)
{
	const struct base *kept = &node->record->base;
	struct git_base *base = merging->base;
	scoped_buffer name = { 0 };
	struct base_file held;

	if (kept->version.size > BASE_KEPT_BYTES_MAX || node->directory)
		return 0;
	if (node_has(node, NODE_BASE_KEPT))
		return body_read_all(kept->body, BASE_KEPT_BYTES_MAX, content) ?: 1;
	if (base_holds(base) &&
	    base_files_compare(base, merging->path.data, &kept->version, &held) == 0 &&
	    held.kind == BASE_IS_FILE && held.copy)
		return body_read_all(held.copy->record->body, BASE_KEPT_BYTES_MAX, content) ?: 1;

	if (!base->record.head.commit.text[0])
		return 0;
	if (buffer_printf(&name, "%s:%s", base->record.head.commit.text,
			  path_beneath(merging->path.data, base->tree)) < 0)
		return -ENOMEM;
	return git_run(&(struct git){ base->tree }, &(struct git_io){ .output = content },
		       &(struct error){ 0 }, "cat-file", "--filters", name.data) == 0 &&
	       content->size == kept->version.size;
}

/* A file that has another name, or came from one, is more than its content. */
static bool is_plain(const struct node *own, const struct node *base, mode_t type)
{
	if (!own)
		return true;
	if (node_type(own) != type || own->record->names > 1)
		return false;
	return own == base || (!node_is_host(own) && !(base && base->record->names > 0));
}

static int plan_edited(struct merging *merging, struct merge_spot *spot, const struct node *own,
		       struct merge_texts *texts, bool has_base)
{
	if (own->writer || own->readers)
		return -EAGAIN;

	int r = body_read_all(own->record->body, BASE_KEPT_BYTES_MAX, &texts->session);
	if (r < 0)
		return r == -EFBIG ? plan_unmerged(merging, spot) : r;
	if (buffer_equal(&texts->session, &texts->host))
		return add_merge(merging, spot, MERGE_REBASE, &texts->host, NULL);
	if (has_base && buffer_equal(&texts->session, &texts->base))
		return note(merging, &merging->result.merged)
			       ?: add_merge(merging, spot, MERGE_REBASE, &texts->host,
					    &texts->host);
	if ((spot->base && !has_base) || !S_ISREG(node_type(own)))
		return plan_unmerged(merging, spot);
	return plan_text(merging, spot, texts);
}

/* The host has a file other than the base, which is of its type or else NULL. */
static int plan_file(struct merging *merging, struct merge_spot *spot)
{
	const mode_t type = spot->host.version.mode & S_IFMT;
	const struct node *base = spot->base, *own = spot->own ?: is_moved(spot) ? base : NULL;
	scoped(texts_free) struct merge_texts texts = { 0 };

	if (!S_ISREG(type) && !S_ISLNK(type))
		return note_conflict(merging);

	const int has_base = base ? read_base(merging, base, &texts.base) : 0;
	const int r = has_base < 0 ? has_base : read_host(spot, &texts.host);
	if (r < 0 && r != -EFBIG)
		return r == -EACCES ? note_conflict(merging) : r;

	/* A file that the session has only moved takes the host's edit along. */
	const bool is_only_moved = own && !spot->own && base_is_content(base);
	const bool is_base =
		has_base ? buffer_equal(&texts.base, &texts.host)
			 : base && fingerprint_same_content(&spot->host.version,
							    &base->record->base.version);
	if (r == 0 && (is_only_moved || is_base))
		return (is_only_moved ? note(merging, &merging->result.merged) : 0)
			       ?: add_merge(merging, spot, MERGE_REBASE, &texts.host, NULL);
	if (r < 0 || !own || !is_plain(own, base, type))
		return plan_unmerged(merging, spot);
	return plan_edited(merging, spot, own, &texts, has_base);
}

/* ---- Directories ---- */

static int plan_entry(struct entry *entry, void *merging);

/* `removed` is the directory that `dir` was made in place of, or NULL. */
static int plan_beneath(struct merging *merging, struct node *dir, struct node *removed)
{
	struct overlay *overlay = merging->base->overlay;
	struct node *outer_removed = merging->removed, *outer_made = merging->made;

	merging->removed = removed;
	merging->made = dir;
	int r = (removed ? load_entries(overlay, removed) : 0)
			?: edit_visit(overlay, dir, plan_entry, merging);
	if (r == 0 && removed)
		r = edit_visit(overlay, removed, plan_entry, merging);
	merging->removed = outer_removed;
	merging->made = outer_made;
	return r;
}

/* If the host has worked in it, it becomes one with the host's, whose files it has replaced. */
static int plan_remade(struct merging *merging, const struct merge_spot *spot)
{
	const size_t first = merging->count;

	int r = add_action(merging, spot, MERGE_REJOIN)
			?: plan_beneath(merging, spot->own, spot->base);
	if (r == 0 && merging->count == first + 1 && !is_committed(merging) &&
	    fingerprint_equal(&spot->host.version, &spot->base->record->base.version))
		free(merging->merges[--merging->count].name);
	return r;
}

/* As in git's own merge, it comes back for the host's files: beside what has taken its name. */
static int plan_removed(struct merging *merging, const struct merge_spot *spot)
{
	const bool was_aside = merging->is_aside;
	const size_t returned = merging->returned;

	merging->is_aside |= spot->own != NULL;
	int r = plan_beneath(merging, spot->base, NULL);
	merging->is_aside = was_aside;
	if (r < 0 || (merging->returned == returned && !has_committed_file(merging)))
		return r;
	return spot->own ? plan_beside(merging, spot, MERGE_APART)
			 : add_action(merging, spot, MERGE_REBASE);
}

static int look_at_host(struct merging *merging, struct merge_spot *spot)
{
	scoped_probe(probe);

	spot->host_fd = path_open(AT_FDCWD, merging->path.data, O_PATH, 0);
	const int r = spot->host_fd < 0 ? spot->host_fd
					: host_probe(merging->base->overlay->host, spot->host_fd,
						     "", PROBE_FRESH, &probe);
	spot->host = probe.file;
	return path_leads_nowhere(r) ? 0 : r;
}

static void spot_close(struct merge_spot *spot)
{
	close_fd_at(&spot->host_fd);
}
#define scoped_spot scoped(spot_close) struct merge_spot

/* A file at the old path of a directory that was renamed may be an outdated copy of the host's. */
static int plan_left_behind(struct merging *merging)
{
	struct overlay *overlay = merging->base->overlay;
	scoped_free char *dir = strdup(merging->path.data);
	scoped_spot spot = { .host_fd = -EBADF };

	if (!dir)
		return -ENOMEM;
	spot.name = strrchr(merging->path.data, '/') + 1;
	*strrchr(dir, '/') = '\0';
	int r = edit_resolve(overlay, dir, &spot.dir)
		?: edit_resolve(overlay, merging->path.data, &spot.own)
		?: look_at_host(merging, &spot);
	if (r < 0 || !spot.own)
		return r;

	const mode_t mode = spot.host.version.mode;
	return S_ISREG(mode) || S_ISLNK(mode) ? plan_beside(merging, &spot, MERGE_BESIDE)
					      : note_unmerged(merging);
}

/* It takes the host's work along. */
static int plan_renamed(struct merging *merging, const struct merge_spot *spot)
{
	const struct committed_span span = find_committed(merging);
	const size_t length = merging->path.size;
	const size_t known = strlen(path_beneath(merging->path.data, merging->base->tree));

	if (!span.first)
		return 0;
	int r = add_action(merging, spot, MERGE_REBASE) ?: plan_beneath(merging, spot->base, NULL);
	for (const char **path = span.first; r == 0 && spot->own && path != span.end; path++) {
		r = buffer_add_string(&merging->path, *path + known) ?: plan_left_behind(merging);
		buffer_truncate(&merging->path, length);
	}
	return r;
}

/* The host has a directory, and so has the base, unless that is NULL. */
static int plan_directory(struct merging *merging, struct merge_spot *spot)
{
	if (spot->own == spot->base)
		return plan_beneath(merging, spot->own, NULL);
	if (!spot->base && is_made_directory(spot->own))
		return add_action(merging, spot, MERGE_REBASE)
			       ?: plan_beneath(merging, spot->own, NULL);
	if (!spot->base)
		return plan_beside(merging, spot, MERGE_APART);
	if (merging->request->scope == MERGE_COMMITTED)
		return note_conflict(merging);
	if (is_moved(spot))
		return plan_renamed(merging, spot);
	return is_made_directory(spot->own) ? plan_remade(merging, spot)
					    : plan_removed(merging, spot);
}

/* ---- Where the host has removed the base, or put something of another type in its place ---- */

/* Whether the merges from `first` on take all the names that the session has in a directory. */
static bool is_emptied(const struct merging *merging, const struct node *dir, size_t first)
{
	const struct overlay *overlay = merging->base->overlay;
	size_t names = 0;

	for (size_t slot = 0; slot < dir->directory->slot_count; slot++) {
		const struct entry *entry = entry_in_slot(dir->directory, slot);

		names += entry && entry->recorded && entry->child_id;
	}
	for (size_t i = first; i < merging->count; i++) {
		const struct base_merge *merge = &merging->merges[i];
		const struct entry *entry = merge->dir == dir && merge->action == MERGE_FORGET
						    ? entry_find(overlay, dir, merge->name)
						    : NULL;

		names -= entry && entry->recorded && entry->child_id;
	}
	return names == 0;
}

/* Plans for what it holds. Returns 1 if that leaves the session nothing under the name. */
static int plan_lost_directory(struct merging *merging, const struct merge_spot *spot)
{
	const size_t first = merging->count;
	struct merge_spot as_it_was = *spot;

	if (is_moved(spot))
		return !spot->own;
	if (spot->own != spot->base && !is_made_directory(spot->own))
		return plan_beneath(merging, spot->base, NULL) ?: !spot->own;

	as_it_was.host = host_file_from_version(merging->base->overlay->host,
						&spot->base->record->base.version);
	const int r = spot->own == spot->base
			      ? plan_beneath(merging, spot->own, NULL)
			      : add_action(merging, &as_it_was, MERGE_REJOIN)
					?: plan_beneath(merging, spot->own, spot->base);
	return r ?: is_emptied(merging, spot->own, first);
}

/* Whether the session's file is the base, as git sees them: 1, 0 or an errno. */
static int is_unchanged(struct merging *merging, const struct merge_spot *spot)
{
	const struct node *own = spot->own, *base = spot->base;
	scoped(texts_free) struct merge_texts texts = { 0 };

	if (own == base && base_is_content(own))
		return !node_has(own, NODE_OWNS_MODE);
	if (node_is_host(own) || body_size(own->record->body) != base->record->base.version.size ||
	    ((own->record->mode ^ base->record->base.version.mode) & (S_IFMT | S_IXUSR)))
		return 0;
	if (own->writer || own->readers)
		return -EAGAIN;

	const int r = read_base(merging, base, &texts.base);
	if (r <= 0)
		return r;
	return body_read_all(own->record->body, BASE_KEPT_BYTES_MAX, &texts.session)
		       ?: buffer_equal(&texts.session, &texts.base);
}

static bool holds_a_tree(const struct merging *merging)
{
	bases_each(base, merging->base->all)
		if (base->has_record && path_is_within(base->tree, merging->path.data))
			return true;
	return false;
}

static int plan_lost(struct merging *merging, struct merge_spot *spot)
{
	const struct node *own = spot->own, *base = spot->base;
	const mode_t host = spot->host.version.mode;

	if (base->directory && own == base &&
	    (holds_a_tree(merging) || (!host && merging->request->scope == MERGE_COMMITTED)))
		return host ? note_conflict(merging) : plan_beneath(merging, spot->own, NULL);
	if (!base->directory && own == base && base_is_content(own) &&
	    !node_has(own, NODE_OWNS_MODE) && own->record->names == own->record->covers)
		return add_action(merging, spot, MERGE_FORGET);

	const int is_gone = base->directory ? plan_lost_directory(merging, spot)
			    : own	    ? is_unchanged(merging, spot)
					    : 1;
	int r = is_gone < 0 ? is_gone : is_moved(spot) ? note_unmerged(merging) : 0;
	if (r < 0 || (is_moved(spot) && !leaves_conflicts(merging)))
		return r;
	r = plan_uncovering(merging, spot);
	if (r < 0)
		return r;

	/* To git, a file and a symlink are versions of one thing, and a directory is another. */
	const bool host_has_version = host && !S_ISDIR(host) && !base->directory;
	if (is_gone && (own || !host_has_version))
		return add_action(merging, spot, MERGE_FORGET);
	if (!host)
		return add_action(merging, spot, MERGE_APART)
			       ?: (base->directory || own->directory ? 0 : note_unmerged(merging));
	spot->base = NULL;
	return S_ISDIR(host) ? plan_directory(merging, spot) : plan_file(merging, spot);
}

/* ---- Any name ---- */

/* The host may move a submodule only to where the session's work in it starts from. */
static int plan_nested(struct merging *merging, struct git_base *nested)
{
	scoped_buffer name = { 0 }, commit = { 0 };

	if (merging->request->scope != MERGE_COMMITTED || merge_has_work(nested) == 0)
		return 0;
	if (buffer_printf(&name, "%s:%s", merging->request->host->commit.text,
			  path_beneath(nested->tree, merging->base->tree)) < 0)
		return -ENOMEM;

	int r = git_ask(&(struct git){ merging->base->tree }, &commit, merging->err, "rev-parse",
			"-q", "--verify", name.data);
	if (r < 0)
		return r;
	return strcmp(commit.data, nested->record.head.commit.text) == 0 ? 0
									 : note_conflict(merging);
}

static int plan_spot(struct merging *merging, struct merge_spot *spot)
{
	struct git_base *nested = trees_find(merging->base->all, merging->path.data);
	const struct fingerprint *host = &spot->host.version;
	const struct node *base = spot->base;

	if (nested && nested->has_record && spot->own == base)
		return plan_nested(merging, nested);

	const int r = look_at_host(merging, spot);
	if (r < 0)
		return r;
	if (base && node_type(base) != (host->mode & S_IFMT))
		return plan_lost(merging, spot);
	if (S_ISDIR(host->mode))
		return plan_directory(merging, spot);
	if (!host->mode || (spot->own == base && node_follows_host(base)))
		return 0;
	if (base && fingerprint_equal(host, &base->record->base.version))
		return 0;
	if (base && ((host->mode ^ base->record->base.version.mode) & S_IXUSR) && !is_moved(spot) &&
	    !(spot->own && S_ISREG(node_type(spot->own))))
		return plan_unmerged(merging, spot);
	if (base && host->size > BASE_KEPT_BYTES_MAX &&
	    fingerprint_same_content(host, &base->record->base.version))
		return 0;
	return plan_file(merging, spot);
}

static int plan_path(struct entry *entry, void *context)
{
	struct merging *merging = context;
	struct overlay *overlay = merging->base->overlay;
	struct entry *cover = entry;
	scoped_spot spot = { entry->dir, entry->name, entry->child, .host_fd = -EBADF };

	if (entry->dir == merging->removed) {
		if (entry_find(overlay, merging->made, entry->name))
			return 0;
		spot.dir = merging->made;
	} else if (merging->removed) {
		cover = entry_find(overlay, merging->removed, entry->name);
	}

	const int r = cover && cover->recorded ? load_covered(overlay, cover, &spot.base) : 0;
	if (r < 0 || (!is_committed(merging) && (merging->request->scope == MERGE_COMMITTED ||
						 is_ignored(merging, spot.own ?: spot.base))))
		return r;
	return plan_spot(merging, &spot);
}

static int plan_entry(struct entry *entry, void *merging)
{
	return step_into(merging, entry, plan_path);
}

static int add_paths(struct string_list *list, const struct string_list *more)
{
	for (size_t i = 0; i < more->count; i++)
		if (!string_list_add(list, more->items[i]))
			return -ENOMEM;
	return 0;
}

static int try_merging(struct git_base *base, const struct merge_request *request,
		       struct base_merges *merges, struct error *err)
{
	scoped_merging merging = { base, request, err };
	const struct base_merges *result = &merging.result;

	int r = list_committed(&merging) ?: walk(&merging, plan_entry);
	if (r < 0)
		return r;
	if (add_paths(&merges->merged, &result->merged) < 0 ||
	    add_paths(&merges->marked, &result->marked) < 0 ||
	    add_paths(&merges->unmerged, &result->unmerged) < 0 ||
	    add_paths(&merges->conflicts, &result->conflicts) < 0)
		return -ENOMEM;
	if (request->is_rehearsal || result->conflicts.count > 0)
		return 0;
	for (size_t i = 0; r == 0 && i < merging.count; i++)
		r = merge_apply(base->overlay, &merging.merges[i]);
	return r;
}

int merge_files(struct git_base *base, const struct merge_request *request,
		struct base_merges *merges, struct error *err)
{
	int r = try_merging(base, request, merges, err);

	for (unsigned waits = 0; r == -EAGAIN && waits < WAITS_MAX; waits++) {
		tree_wait(base->overlay);
		r = try_merging(base, request, merges, err);
	}
	follow_rescans(base->overlay);
	return r < 0 && err->code != -r ? error_set(err, r, "merge the host's files: %m") : r;
}
