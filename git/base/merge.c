/* All merges are worked out before the first is applied, so that a conflict changes nothing. */
#include "base/io.h"
#include "base/path.h"
#include "base/relative.h"
#include "git/base/internal.h"
#include "git/ignore/attributes.h"
#include "overlay/host/absorb.h"
#include "overlay/host/copyup.h"
#include "overlay/host/follow.h"
#include "overlay/tree/descriptors.h"
#include "overlay/tree/record.h"

/* Of `git merge-file`, which counts the conflicts up to the first, and gives the second for binary.
 */
#define STATUS_CONFLICTS_MAX 127
#define STATUS_BINARY 255

/* Of the times that a merge waits for a program to finish reading or writing a file. */
#define WAITS_MAX 1000

struct base_merge {
	struct entry *entry;
	struct host_file host; /* the new base; with mode 0, none */
	struct body *base, *content;
	bool has_content;
	bool is_unmerged; /* the session's version stays, and the host's is put beside it */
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
};

static void merging_free(struct merging *merging)
{
	for (size_t i = 0; i < merging->count; i++) {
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

static bool is_ignored(struct merging *merging, const struct entry *entry)
{
	struct node *node = entry->child;

	if (!node)
		(void)load_covered(merging->base->overlay, (struct entry *)entry, &node);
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

	if (is_ignored(merging, entry))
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

/* Whether that is the path at hand, or anything beneath it. */
static bool is_committed(const struct merging *merging)
{
	return merging->committed_count > 0 &&
	       bsearch(path_beneath(merging->path.data, merging->base->tree), merging->committed,
		       merging->committed_count, sizeof(char *), compare_within);
}

/* ---- Planning ---- */

static int note(struct merging *merging, struct string_list *list)
{
	return string_list_add(list, merging->path.data) ? 0 : -ENOMEM;
}

static int note_conflict(struct merging *merging)
{
	return note(merging, &merging->result.conflicts);
}

/* `host` and `content` may be NULL. */
static int add_merge(struct merging *merging, struct entry *entry, const struct probe *probe,
		     const struct buffer *host, const struct buffer *content)
{
	struct store *store = merging->base->overlay->config.store;

	if (array_reserve(merging->merges, merging->capacity, merging->count + 1) < 0)
		return -ENOMEM;

	struct base_merge *merge = &merging->merges[merging->count++];
	*merge = (struct base_merge){ entry, probe->file, .has_content = content != NULL };
	int r = host && host->size ? body_from_bytes(store, host->data, host->size, &merge->base)
				   : 0;
	if (r == 0 && content && content->size)
		r = body_from_bytes(store, content->data, content->size, &merge->content);
	return r;
}

/* For what is not text on both sides, and so can get no markers. */
static int plan_unmerged(struct merging *merging, struct entry *entry, int fd,
			 const struct probe *probe)
{
	struct overlay *overlay = merging->base->overlay;
	const struct fingerprint *host = &probe->file.version;
	scoped_buffer beside = { 0 };
	struct node *taken = NULL;

	if (merging->request->scope != MERGE_ALL_WITH_MARKERS)
		return note_conflict(merging);
	int r = buffer_printf(&beside, "%s" BASE_BESIDE_SUFFIX, entry->name);
	if (r == 0 && host->mode && beside.size <= NAME_MAX)
		r = follow_child(overlay, entry->dir, beside.data, &taken);
	if (r < 0 || taken || beside.size > NAME_MAX)
		return r ?: note_conflict(merging);

	r = add_merge(merging, entry, probe, NULL, NULL);
	if (r < 0)
		return r;
	struct base_merge *merge = &merging->merges[merging->count - 1];
	merge->is_unmerged = true;
	r = host->mode ? edit_read_body(overlay, fd, host, &merge->base) : 0;
	return r == -EACCES ? note_conflict(merging) : r ?: note(merging, &merging->result.unmerged);
}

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

static int plan_text(struct merging *merging, struct entry *entry, int fd,
		     const struct probe *probe, struct merge_texts *texts)
{
	int status = merge_texts(merging, texts);

	if (status < 0)
		return status;
	if (status > STATUS_CONFLICTS_MAX)
		return plan_unmerged(merging, entry, fd, probe);
	if (status > 0 && merging->request->scope != MERGE_ALL_WITH_MARKERS)
		return note_conflict(merging);
	return note(merging, status > 0 ? &merging->result.marked : &merging->result.merged)
		       ?: add_merge(merging, entry, probe, &texts->host, &texts->merged);
}

static int read_host(int fd, const struct probe *probe, struct buffer *content)
{
	if (S_ISLNK(probe->file.version.mode))
		return host_read_link(fd, content);

	scoped_fd readable = open(path_of_fd(fd).text, O_RDONLY | O_CLOEXEC);
	return readable < 0 ? negative_errno()
			    : io_read_all(readable, BASE_KEPT_BYTES_MAX, content);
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

static int plan_edited(struct merging *merging, struct entry *entry, const struct node *own, int fd,
		       const struct probe *probe, struct merge_texts *texts, bool lacks_base)
{
	if (own->writer || own->readers)
		return -EAGAIN;

	int r = body_read_all(own->record->body, BASE_KEPT_BYTES_MAX, &texts->session);
	if (r < 0 && r != -EFBIG)
		return r;
	if (r == 0 && buffer_equal(&texts->session, &texts->host))
		return add_merge(merging, entry, probe, &texts->host, NULL);
	if (r < 0 || lacks_base || !S_ISREG(node_type(own)))
		return plan_unmerged(merging, entry, fd, probe);
	return plan_text(merging, entry, fd, probe, texts);
}

/* The host has a file other than the base, which is NULL if the session added the name. */
static int plan_file(struct merging *merging, struct entry *entry, const struct node *base, int fd,
		     const struct probe *probe)
{
	const mode_t type = probe->file.version.mode & S_IFMT;
	const bool has_base = base && node_has(base, NODE_BASE_KEPT);
	const struct node *own = entry->child ?: base && base->record->names > 0 ? base : NULL;
	scoped(texts_free) struct merge_texts texts = { 0 };

	if (!(S_ISREG(type) || S_ISLNK(type)) || (base && node_type(base) != type))
		return note_conflict(merging);

	int r = read_host(fd, probe, &texts.host);
	if (r == 0 && has_base)
		r = body_read_all(base->record->base.body, BASE_KEPT_BYTES_MAX, &texts.base);
	if (r < 0 && r != -EFBIG)
		return r == -EACCES ? note_conflict(merging) : r;

	/* A file that the session has only moved takes the host's edit along. */
	const bool is_only_moved = own && own == base && !entry->child && base_is_content(base);
	if (r == 0 && (is_only_moved || (has_base && buffer_equal(&texts.base, &texts.host))))
		return (is_only_moved ? note(merging, &merging->result.merged) : 0)
			       ?: add_merge(merging, entry, probe, &texts.host, NULL);
	if (!is_plain(own, base, type) || is_only_moved)
		return note_conflict(merging);
	if (r < 0 || !own)
		return plan_unmerged(merging, entry, fd, probe);
	return plan_edited(merging, entry, own, fd, probe, &texts, base && !has_base);
}

static int plan_entry(struct entry *entry, void *merging);

/* The host has nothing here. */
static int plan_absent(struct merging *merging, struct entry *entry, const struct node *base,
		       const struct probe *probe)
{
	const struct node *own = entry->child;

	if (!base)
		return 0;
	if (base->record->names > (own == base))
		return note_conflict(merging);
	if (!own)
		return add_merge(merging, entry, probe, NULL, NULL);
	return base->directory ? 0 : plan_unmerged(merging, entry, -1, probe);
}

/*
 * The host has committed beneath a directory that the session took away. As in git's own merge, one
 * that was removed comes back for the host's files. One that was renamed takes them along.
 */
static int plan_taken_directory(struct merging *merging, struct entry *entry, struct node *base,
				const struct probe *probe)
{
	if (merging->request->scope == MERGE_COMMITTED || (entry->child && !base->record->names))
		return note_conflict(merging);
	return add_merge(merging, entry, probe, NULL, NULL)
		       ?: edit_visit(merging->base->overlay, base, plan_entry, merging);
}

/* The session has taken a directory away, or made one, where the host has one. */
static int plan_directory(struct merging *merging, struct entry *entry, struct node *base,
			  const struct probe *probe)
{
	struct node *own = entry->child;

	if (base && base->directory)
		return is_committed(merging) ? plan_taken_directory(merging, entry, base, probe)
					     : 0;
	if (base || !own->directory || node_is_host(own))
		return note_conflict(merging);
	return add_merge(merging, entry, probe, NULL, NULL)
		       ?: edit_visit(merging->base->overlay, own, plan_entry, merging);
}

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

static int plan_within(struct merging *merging, struct node *dir)
{
	struct git_base *nested = trees_find(merging->base->all, merging->path.data);

	if (nested && nested->has_record)
		return plan_nested(merging, nested);
	return edit_visit(merging->base->overlay, dir, plan_entry, merging);
}

static int plan_path(struct entry *entry, void *context)
{
	struct merging *merging = context;
	struct overlay *overlay = merging->base->overlay;
	scoped_probe(probe);
	struct node *base;

	if (!is_committed(merging) &&
	    (merging->request->scope == MERGE_COMMITTED || is_ignored(merging, entry)))
		return 0;
	if (!is_written(entry) && entry->child->directory)
		return plan_within(merging, entry->child);
	if (!is_written(entry) && node_follows_host(entry->child))
		return 0;

	scoped_fd fd = path_open(AT_FDCWD, merging->path.data, O_PATH, 0);
	int r = fd < 0 ? fd : host_probe(overlay->host, fd, "", PROBE_FRESH, &probe);
	r = (path_leads_nowhere(r) ? 0 : r) ?: load_covered(overlay, entry, &base);
	if (r < 0)
		return r;

	const struct fingerprint *host = &probe.file.version;
	if (!host->mode && !is_written(entry))
		return add_merge(merging, entry, &probe, NULL, NULL);
	if (!host->mode)
		return plan_absent(merging, entry, base, &probe);
	if (S_ISDIR(host->mode))
		return plan_directory(merging, entry, base, &probe);
	if (base && fingerprint_equal(host, &base->record->base.version))
		return 0;
	if (base && !node_has(base, NODE_BASE_KEPT) &&
	    fingerprint_same_content(host, &base->record->base.version))
		return 0;
	return plan_file(merging, entry, base, fd, &probe);
}

static int plan_entry(struct entry *entry, void *merging)
{
	return step_into(merging, entry, plan_path);
}

/* ---- Applying ---- */

static void take_content(struct overlay *overlay, struct node *own, struct base_merge *merge)
{
	body_close(own->record->body);
	own->record->body = take_ptr(merge->content);
	record_touch_content(overlay, own);
	own->outdated = true;
	notice_content(overlay, own);
}

/* The host has removed the file. What the session has in its place is now its own. */
static int uncover(struct overlay *overlay, struct entry *entry)
{
	struct node *own = entry->child;

	record_set_covered(overlay, entry, NULL);
	if (node_is_host(own))
		record_adopt(overlay, own);
	return 0;
}

static int put_beside(struct overlay *overlay, const struct base_merge *merge)
{
	char name[NAME_MAX + sizeof(BASE_BESIDE_SUFFIX)];

	(void)snprintf(name, sizeof(name), "%s" BASE_BESIDE_SUFFIX, merge->entry->name);
	return edit_make(overlay, merge->entry->dir, name, merge->host.version.mode, merge->base,
			 EDIT_SESSION, NULL);
}

static void rebase_directory(struct overlay *overlay, struct entry *entry, struct node *dir)
{
	if (dir == entry->child)
		return;
	if (dir->record->names > 0) {
		dir->record->base.moved_ns = clock_ns(CLOCK_REALTIME);
	} else {
		record_set_child(overlay, entry, dir);
		record_touch_status(overlay, dir);
		notice_name(overlay, entry->dir, entry->name);
		notice_content(overlay, entry->dir);
	}
	dir->directory->listed = false;
	notice_content(overlay, dir);
	absorb_later(overlay, dir);
}

static int apply(struct overlay *overlay, struct base_merge *merge)
{
	struct entry *entry = merge->entry;
	struct node *own = entry->child, *base;

	if (!merge->host.version.mode)
		return merge->is_unmerged ? uncover(overlay, entry)
					  : edit_forget(overlay, entry->dir, entry->name);
	if (!entry->covered_id)
		edit_join(overlay, entry);
	int r = load_covered(overlay, entry, &base);
	if (r == 0 && merge->is_unmerged)
		r = put_beside(overlay, merge);
	if (r < 0)
		return r;

	struct record *record = base->record;
	if (own && own != base && own->record->mode == record->base.version.mode) {
		own->record->mode = merge->host.version.mode;
		record_changed(overlay, own);
	}
	descriptor_drop(overlay, base);
	base->seen = merge->host;
	base->verified = false;
	record->base.version = merge->host.version;
	record_changed(overlay, base);
	notice_attributes(overlay, own ?: base);
	if (!own && !base->directory && node_follows_host(base)) {
		base->outdated = true;
		notice_content(overlay, base);
	}
	if (base->directory) {
		rebase_directory(overlay, entry, base);
		return 0;
	}

	/* An unchanged copy stays one. */
	if (!node_follows_host(base) && base_is_content(base) && !merge->has_content) {
		body_close(record->body);
		record->body = body_ref(merge->base);
		base->outdated = true;
		notice_content(overlay, base);
	}
	body_close(record->base.body);
	record->base.body = take_ptr(merge->base);
	record->flags = (record->flags | NODE_BASE_KEPT) & ~(uint32_t)NODE_BASE_UNSEEN;
	if (merge->has_content)
		take_content(overlay, own ?: base, merge);
	return 0;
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
		r = apply(base->overlay, &merging.merges[i]);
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
