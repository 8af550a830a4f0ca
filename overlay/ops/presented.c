/* What is put into the tree from outside: places to mount on, and files in place of the host's. */
#include <string.h>

#include "base/io.h"
#include "base/path.h"
#include "overlay/host/follow.h"
#include "overlay/ops/guarded.h"
#include "overlay/tree/git_hooks.h"
#include "overlay/tree/record.h"
#include "policy/secrets/real.h"
#include "policy/secrets/screen.h"

/* Steps `at` down to its child, or fails with -ENOENT. */
static int descend(struct hold *at, const char *name)
{
	struct node *child;

	int r = follow_child(at->overlay, at->node, name, &child);
	if (r < 0 || !child)
		return r < 0 ? r : -ENOENT;
	node_release(at->overlay, at->node);
	at->node = node_hold(child);
	return 0;
}

int overlay_pin_mount_point(struct overlay *overlay, const char *path, struct error *err)
{
	scoped_free char *copy = strdup(path);
	char *rest = NULL;

	if (!copy)
		return error_no_memory(err);

	scoped_tree(overlay);
	scoped_hold(at, overlay, overlay->root);
	for (char *name = strtok_r(copy, "/", &rest); name; name = strtok_r(NULL, "/", &rest)) {
		struct node *dir = at.node;

		int r = descend(&at, name);
		if (r < 0) {
			error_because(err, "mount_point_gone");
			return error_set(err, r, "find '%s' in the session: %m", path);
		}

		struct entry *entry = entry_find(overlay, dir, name);
		if (!entry->pinned)
			node_hold(at.node);
		entry->pinned = true;
	}
	return 0;
}

struct presentation {
	mode_t mode;
	const void *content;
	size_t size;
};

static bool has_content(const struct node *node, const struct presentation *what)
{
	scoped_buffer content = { 0 };

	return node->record->mode == what->mode &&
	       body_read_all(node->record->body, what->size, &content) == 0 &&
	       content.size == what->size &&
	       (what->size == 0 || memcmp(content.data, what->content, what->size) == 0);
}

static int set_content(struct overlay *overlay, struct node *node, const struct presentation *what)
{
	struct body *body = NULL;

	int r = what->size > 0
			? body_from_bytes(overlay->config.store, what->content, what->size, &body)
			: 0;
	if (r < 0)
		return r;
	body_close(node->record->body);
	node->record->body = body;
	node->record->mode = what->mode;
	record_touch_content(overlay, node);
	notice_content(overlay, node);
	return 0;
}

/* In a pinned repository, a file that could not be copied has a row all the same. */
static bool is_only_pinned(const struct entry *entry)
{
	return !node_follows_host(entry->dir) && entry_is_in_place(entry) &&
	       entry->child->record->names == 1 &&
	       !node_has(entry->child, NODE_OWNS_ANYTHING & ~NODE_OWNS_TIMES);
}

/* One that was presented before is used again, with what the session has put in it. */
static int present_in(struct overlay *overlay, struct node *dir, const char *name,
		      const struct presentation *what)
{
	struct entry *entry;
	struct node *old;

	int r = follow_child(overlay, dir, name, &old);
	if (r == 0)
		r = record_entry(overlay, dir, name, &entry);
	if (r < 0)
		return r;
	if (entry->presented && old && !node_is_host(old) &&
	    node_type(old) == (what->mode & S_IFMT))
		return old->directory || has_content(old, what) ? 0
								: set_content(overlay, old, what);

	/* What the session has made of the name itself is its own, and stays. */
	if (!entry->presented && old && record_matters(old) && !old->directory &&
	    !is_only_pinned(entry))
		return 0;
	if (old && old->directory && (!node_is_host(old) || old->directory->recorded_count > 0))
		return 0;

	struct node *node =
		record_make(overlay, what->mode, overlay->config.uid, overlay->config.gid);
	r = node ? set_content(overlay, node, what) : -ENOMEM;
	if (r == 0) {
		record_set_child(overlay, entry, node);
		entry->presented = true;
		notice_name(overlay, dir, name);
		notice_content(overlay, dir);
	}
	record_tidy(overlay, entry);
	return r;
}

static int present(struct overlay *overlay, char *path, const struct presentation *what)
{
	const struct presentation parent = { .mode = S_IFDIR | 0755 };
	scoped_hold(at, overlay, overlay->root);
	char *rest = NULL, *name = strtok_r(path, "/", &rest);

	for (char *next; name && (next = strtok_r(NULL, "/", &rest)); name = next) {
		int r = descend(&at, name);

		if (r == -ENOENT && (r = present_in(overlay, at.node, name, &parent)) == 0)
			r = descend(&at, name);
		if (r < 0)
			return r;
	}
	return name ? present_in(overlay, at.node, name, what) : -EINVAL;
}

int overlay_present(struct overlay *overlay, const char *path, mode_t mode, const void *content,
		    size_t size, struct error *err)
{
	const struct presentation what = { mode, content, size };
	scoped_free char *copy = strdup(path);
	scoped_tree(overlay);

	store_waive_limits(overlay->config.store);
	int r = copy ? present(overlay, copy, &what) : -ENOMEM;
	store_restore_limits(overlay->config.store);
	return r < 0 ? error_set(err, r, "present '%s' in the session: %m", path) : 0;
}

static int withdraw(struct overlay *overlay, struct entry *entry)
{
	struct node *child = entry->child, *covered;

	int r = load_covered(overlay, entry, &covered);
	if (r == 0 && child && child->directory)
		r = load_entries(overlay, child);
	if (r < 0 || (child && child->directory && child->directory->recorded_count > 0))
		return r;

	notice_name(overlay, entry->dir, entry->name);
	notice_content(overlay, entry->dir);
	entry->dir->directory->listed = entry->presented = false;
	record_set_child(overlay, entry, covered);
	record_tidy(overlay, entry);
	if (covered)
		covered->verified = false; /* it was not followed meanwhile */
	record_prune(overlay, covered);
	return 0;
}

static int unpresent(struct overlay *overlay, char *path)
{
	scoped_hold(at, overlay, overlay->root);
	char *rest = NULL;

	for (char *name = strtok_r(path, "/", &rest), *next; name; name = next) {
		int r = load_entries(overlay, at.node);
		struct entry *entry = r < 0 ? NULL : entry_find(overlay, at.node, name);
		if (!entry || !entry->recorded || (r = load_child(overlay, entry)) < 0)
			return r;

		next = strtok_r(NULL, "/", &rest);
		if (!next)
			return entry->presented ? withdraw(overlay, entry) : 0;
		if (!entry->child || !entry->child->directory)
			break;
		node_release(overlay, at.node);
		at.node = node_hold(entry->child);
	}
	return 0;
}

int overlay_unpresent(struct overlay *overlay, const char *path, struct error *err)
{
	scoped_free char *copy = strdup(path);
	scoped_tree(overlay);

	int r = copy ? unpresent(overlay, copy) : -ENOMEM;
	return r < 0 ? error_set(err, r, "stop presenting '%s' in the session: %m", path) : 0;
}

/*
 * Returns 1 if the host's file is to be presented as `text`. To withhold what git has stored would
 * hide nothing, and make it look deleted. Its status is taken last, so that it vouches for the
 * text.
 */
static int read_to_present(const struct policy *policy, const char *path, struct stat *ret_st,
			   struct buffer *text)
{
	if (policy_judge(policy, path).withheld_length != strlen(path))
		return real_read_screened(policy, path, ret_st, text);

	scoped_fd found_fd = path_open_stat(AT_FDCWD, path, ret_st);
	if (found_fd < 0 || !S_ISREG(ret_st->st_mode) ||
	    !overlay_git.stores_file(policy, path, ret_st))
		return 0;

	const int64_t changed_ns = timespec_to_ns(ret_st->st_ctim);
	scoped_fd fd = open(path_of_fd(found_fd).text, O_RDONLY | O_CLOEXEC);
	return fd >= 0 && io_read_all(fd, SCREEN_BYTES_MAX, text) == 0 && fstat(fd, ret_st) == 0 &&
	       timespec_to_ns(ret_st->st_ctim) == changed_ns;
}

static bool holds_edited_copy(const struct entry *entry)
{
	const struct record *record = entry->child->record;

	return entry->presented && entry->screened &&
	       real_copy_is_edited(record->atime_ns, record->mtime_ns);
}

static int present_copy(struct overlay *overlay, struct node *dir, const char *name,
			const struct stat *real, const struct buffer *text)
{
	const struct presentation what = { real->st_mode, text->data, text->size };
	const int64_t changed_ns = timespec_to_ns(real->st_ctim);

	store_waive_limits(overlay->config.store);
	int r = present_in(overlay, dir, name, &what);
	store_restore_limits(overlay->config.store);

	struct entry *entry = entry_find(overlay, dir, name);
	if (r < 0 || !entry || !entry->presented || entry->child->record->mtime_ns == changed_ns)
		return r;
	entry->screened = true;
	entry->child->record->mtime_ns = changed_ns;
	entry->child->record->atime_ns = changed_ns + COPY_ATIME_LEAD_NS;
	record_changed(overlay, entry->child);
	return 0;
}

int present_screened(struct overlay *overlay, struct node *dir, const char *name)
{
	scoped_buffer path = { 0 }, text = { 0 };
	struct node *child;
	struct stat real;

	int r = follow_child(overlay, dir, name, &child);
	if (r < 0 || !child || !S_ISREG(node_type(child)) ||
	    holds_edited_copy(entry_find(overlay, dir, name)))
		return r;
	r = node_host_path(overlay, dir, &path) ?: path_append(&path, name);
	if (r < 0)
		return r == -ESTALE ? 0 : r;

	const struct yield yield = tree_yield(overlay);
	const int found = read_to_present(overlay->config.policy, path.data, &real, &text);
	tree_resume(yield);
	r = found < 0 ? found : follow_child(overlay, dir, name, &child);
	if (r < 0 || !child)
		return r;

	struct entry *entry = entry_find(overlay, dir, name);
	if (holds_edited_copy(entry))
		return 0;

	/* So that the covered node says which version of the host's a copy was made from. */
	if (entry->presented && (!found || child->record->mtime_ns != timespec_to_ns(real.st_ctim)))
		r = withdraw(overlay, entry);
	return r < 0 || !found ? r : present_copy(overlay, dir, name, &real, &text);
}
