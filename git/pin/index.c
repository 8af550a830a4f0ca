/*
 * Git writes index.lock and renames it to index, whether it has staged something or only refreshed
 * what it remembers of the working files. The entries tell which.
 *
 * A refreshed index takes the place of the host's as an unchanged copy, so it is no change, and the
 * next `git status` is fast. The host's git cannot see the session's lock, so what the host had
 * when it was taken is kept open: an index made from an outdated one must not be installed as is.
 */
#include <string.h>

#include "base/io.h"
#include "base/path.h"
#include "base/relative.h"
#include "base/text.h"
#include "git/format/host.h"
#include "git/format/index.h"
#include "git/pin/pin.h"
#include "overlay/host/copyup.h"
#include "overlay/host/follow.h"
#include "overlay/tree/descriptors.h"
#include "overlay/tree/record.h"
#include "policy/route/route.h"

/* Where an index is read from: a base, a node or a descriptor. A shared one lies beside it. */
struct source {
	struct overlay *overlay;
	struct node *dir, *node;
	struct body *base;
	int fd;
};

static void forget(struct index_lock *lock)
{
	if (lock->node_id != 0)
		close_fd_at(&lock->fd);
	lock->node_id = 0;
}

static struct index_lock *find_lock(struct overlay *overlay, const struct node *node)
{
	for (size_t i = 0; i < INDEX_LOCKS_MAX; i++)
		if (overlay->git->slots[i].node_id == node->id)
			return &overlay->git->slots[i];
	return NULL;
}

void pin_forget_index_lock(struct overlay *overlay, const struct node *lock)
{
	struct index_lock *slot = find_lock(overlay, lock);

	if (slot)
		forget(slot);
}

/* Where the session writes straight to the host, the two have one lock. */
bool pin_hides_lock(const struct overlay *overlay, const char *dir_path, const char *name)
{
	const struct policy *policy = overlay->config.policy;
	scoped_buffer path = { 0 };

	if (!dir_path || strcmp(name, "index" GIT_LOCK_SUFFIX) != 0 ||
	    buffer_printf(&path, "%s/%s", dir_path, name) < 0 ||
	    (policy && policy_route(policy, path.data) != ROUTE_LAYER))
		return false;
	if (git_host_is_repository(dir_path))
		return true;
	path_go_up(&path);
	path_go_up(&path);
	if (!ends_with(path.data, "/worktrees"))
		return false;
	path_go_up(&path);
	return git_host_is_repository(path.data);
}

int pin_open(struct overlay *overlay)
{
	overlay->git = calloc(1, sizeof(*overlay->git));
	return overlay->git ? 0 : -ENOMEM;
}

void pin_close(struct overlay *overlay)
{
	if (!overlay->git)
		return;
	for (size_t i = 0; i < INDEX_LOCKS_MAX; i++)
		forget(&overlay->git->slots[i]);
	buffer_free(&overlay->git->kept);
	free(overlay->git);
}

/* The version of the host's that the node stands for. -ESTALE if that has been replaced. */
static int open_host_version(struct overlay *overlay, const struct node *node)
{
	scoped_probe(probe);

	return descriptor_open(overlay, node, HOST_OPEN_CONTENT, &probe);
}

/* Git is about to map it, and with a descriptor in the cache it outlasts the host's next one. */
static int open_index(struct overlay *overlay, struct node *dir)
{
	const char *name = "index";
	scoped_loan(loan, overlay);
	struct node *index;

	const int r = follow_names(overlay, dir, &name, 1, ABSORB_NODE)
			      ?: follow_child(overlay, dir, name, &index);
	if (r < 0 || !index)
		return r ?: -ENOENT;

	scoped_hold(held, overlay, index);
	if (node_follows_host(index))
		(void)descriptor_borrow(overlay, index, DESCRIPTOR_READ, &loan);
	return open_host_version(overlay, index);
}

void pin_note_index_lock(struct overlay *overlay, struct node *dir, const struct node *lock)
{
	struct git_state *locks = overlay->git;
	const uint64_t id = lock->id;
	int fd = -ESTALE;

	for (unsigned attempt = 0; fd == -ESTALE && attempt < INDEX_ATTEMPTS_MAX; attempt++)
		fd = open_index(overlay, dir);

	struct index_lock *slot = &locks->slots[locks->next++ % INDEX_LOCKS_MAX];
	forget(slot);
	*slot = (struct index_lock){ id, fd };
}

static int read_descriptor(int fd, struct buffer *content)
{
	if (fd < 0)
		return fd;
	return lseek(fd, 0, SEEK_SET) < 0 ? negative_errno()
					  : io_read_all(fd, GIT_FILE_BYTES_MAX, content);
}

static int read_node(struct overlay *overlay, struct node *node, struct buffer *content)
{
	if (!node || !S_ISREG(node_type(node)))
		return -ENOENT;

	scoped_hold(held, overlay, node);
	scoped_content_lock(overlay, node);
	if (!node_follows_host(node))
		return body_read_all(node->record->body, GIT_FILE_BYTES_MAX, content);

	scoped_fd fd = open_host_version(overlay, node);
	return read_descriptor(fd, content);
}

static int read_source(void *context, const char *name, struct buffer *content)
{
	const struct source *source = context;
	struct node *shared;

	if (strcmp(name, "index") != 0)
		return follow_child(source->overlay, source->dir, name, &shared)
			       ?: read_node(source->overlay, shared, content);
	if (source->base)
		return body_read_all(source->base, GIT_FILE_BYTES_MAX, content);
	return source->node ? read_node(source->overlay, source->node, content)
			    : read_descriptor(source->fd, content);
}

static int load_source(struct source source, struct index *index)
{
	return index_load(&(struct git_reader){ read_source, &source }, "index", index);
}

/* False if either cannot be read. */
static bool same_entries(struct source a, struct source b)
{
	scoped_index first = { 0 };
	scoped_index second = { 0 };

	return load_source(a, &first) == 0 && load_source(b, &second) == 0 &&
	       index_same(&first, &second);
}

/* The host's index as the entry covers it, or NULL. */
static struct node *find_base(const struct site *site)
{
	struct entry *entry = entry_find(site->overlay, site->dir, site->name);
	struct node *covered = NULL;

	return entry && load_covered(site->overlay, entry, &covered) == 0 ? covered : NULL;
}

static struct source source_of_base(const struct site *site, struct node *base)
{
	if (base && node_has(base, NODE_BASE_KEPT) && base->record->base.body)
		return (struct source){ site->overlay, site->dir, .base = base->record->base.body };
	return (struct source){ site->overlay, site->dir,
				base && node_follows_host(base) ? base : NULL, .fd = -ENOENT };
}

/* Whether the host has staged or committed since the session's git took the lock. */
static bool is_overtaken(const struct site *from, const struct site *to)
{
	const struct index_lock *lock = find_lock(from->overlay, from->child);
	struct node *base = find_base(to);
	struct stat st;

	if (!lock)
		return false;
	if (base && lock->fd >= 0 && fstat(lock->fd, &st) == 0 &&
	    st.st_ino == base->seen.version.ino)
		return false;
	return !same_entries((struct source){ to->overlay, to->dir, .fd = lock->fd },
			     source_of_base(to, base));
}

static void overtaken_free(struct overtaken_index *indexes)
{
	index_free(&indexes->then);
	index_free(&indexes->own);
	index_free(&indexes->host);
}

/* It gets the time of the host's, by which git tells which of those entries it cannot trust. */
static int rewrite_lock(const struct site *from, const struct site *to, pin_restager *restage)
{
	struct overlay *overlay = to->overlay;
	struct node *lock = from->child, *base = find_base(to);
	scoped(overtaken_free) struct overtaken_index indexes = { 0 };
	scoped_buffer result = { 0 };
	scoped_body *body = NULL;

	if (!base ||
	    load_source((struct source){ overlay, to->dir, .fd = find_lock(overlay, lock)->fd },
			&indexes.then) < 0 ||
	    load_source((struct source){ overlay, to->dir, lock }, &indexes.own) < 0 ||
	    load_source(source_of_base(to, base), &indexes.host) < 0)
		return -EBUSY;
	const int r =
		restage(overlay, to->dir, &indexes, &result)
			?: body_from_bytes(overlay->config.store, result.data, result.size, &body);
	if (r < 0)
		return r;

	scoped_content_lock(overlay, lock);
	body_close(lock->record->body);
	lock->record->body = take_ptr(body);
	record_touch_content(overlay, lock);
	lock->record->mtime_ns = base->seen.version.mtime_ns;
	lock->outdated = true;
	notice_content(overlay, lock);
	return 0;
}

/* Makes the file at the site an unchanged copy of the host's version that `base` stood for. */
static void take_as_refreshed(const struct site *site, struct node *base)
{
	struct overlay *overlay = site->overlay;
	struct entry *entry = entry_find(overlay, site->dir, site->name);
	struct node *index = entry->child;
	struct record *record = index->record;

	record_disown(overlay, index, NODE_OWNS_MODE | NODE_OWNS_OWNER | NODE_OWNS_XATTRS);
	record->flags |= NODE_HOST | NODE_BASE_KEPT;
	record->base = (struct base){ .version = base->record->base.version,
				      .body = body_ref(record->body) };
	index->seen = base->seen;
	index->verified = false;
	record_set_covered(overlay, entry, index);
	notice_attributes(overlay, index);
}

/* An index that the host replaced while it was being pinned has no link left. */
static bool is_refresh(const struct site *from, const struct site *to, struct node *base)
{
	const struct node *new = from->child;

	return base && S_ISREG(node_type(base)) && base->seen.version.nlink <= 1 &&
	       (!base->record || base->record->names == (base == to->child)) &&
	       S_ISREG(node_type(new)) && !node_is_host(new) && new->record->names == 1 &&
	       same_entries((struct source){ to->overlay, to->dir, from->child },
			    source_of_base(to, base));
}

/* Looks at the host's index as it is at this moment. */
static int refresh_site(struct site *site)
{
	int r = node_follows_host(site->dir)
			? follow_names(site->overlay, site->dir, &site->name, 1, ABSORB_NODE)
			: 0;

	return r ?: site_find_child(site);
}

/* A git that has pinned by moving a ref is too far along to be refused. */
static int pin_for_index(struct site *from, struct site *to, struct node *root,
			 pin_restager *restage)
{
	const bool was_set = pin_is_set(root);

	int r = was_set ? 0 : pin_repository(to->overlay, root) ?: site_find_child(to);
	if (r < 0 || !is_overtaken(from, to))
		return r;
	r = rewrite_lock(from, to, restage);
	if (r == -EAGAIN && !was_set)
		pin_release(to->overlay, root);
	return was_set && (r == -EBUSY || r == -EAGAIN) ? 0 : r;
}

static int install_index(struct site *from, struct site *to, struct node *root, site_mover *move,
			 pin_restager *restage)
{
	struct overlay *overlay = to->overlay;
	scoped_atomic_step(overlay);

	int r = refresh_site(to);
	if (r < 0)
		return r;

	bool refresh = is_refresh(from, to, find_base(to));
	if (!refresh) {
		const struct record *record = from->child->record;
		const uint64_t written = record ? body_id(record->body) : 0;

		r = pin_for_index(from, to, root, restage);
		refresh = r == 0 && record && body_id(record->body) != written &&
			  is_refresh(from, to, find_base(to));
	}

	scoped_hold(base, overlay, find_base(to));
	if (r == 0)
		r = move(from, to, 0);
	if (r < 0)
		return r; /* git removes its lock, and that ends the pin */

	pin_forget_index_lock(overlay, from->child);
	if (refresh && find_base(to) == base.node) {
		take_as_refreshed(to, base.node);
		pin_release_if_idle(overlay, root);
	}
	return 0;
}

int pin_around_rename(struct site *from, struct site *to, unsigned flags, site_mover *move,
		      pin_restager *restage)
{
	scoped_pin_place(place, to->overlay);

	if (to->is_target && strcmp(to->name, "index") == 0)
		pin_locate(to->dir, to->name, &place);
	if (!place.root.node || place.role != GIT_INDEX)
		return move(from, to, flags);
	return install_index(from, to, place.root.node, move, restage);
}

bool pin_was_only_refreshed(struct overlay *overlay, struct node *node, uint64_t body)
{
	scoped_body *then = NULL;

	return node->names && strcmp(node->names->name, "index") == 0 && pin_root_of(node->names) &&
	       body_open(overlay->config.store, body, &then) == 0 && then &&
	       same_entries((struct source){ overlay, node->names->dir, node },
			    (struct source){ overlay, node->names->dir, .base = then });
}

bool pin_is_index(const struct node *node)
{
	return !node->directory && node->origin && strcmp(node->origin->name, "index") == 0;
}

bool pin_is_refreshed_index(const struct node *node)
{
	return pin_is_index(node) && node_is_mere_copy(node) && node->record->names == 1 &&
	       node_follows_host(node->origin->dir);
}

/* The copy becomes an unlinked file, so that a git that has it open can finish reading it. */
bool pin_give_way(struct overlay *overlay, struct entry *entry, const struct probe *probe)
{
	struct node *index = entry->child;

	if (fingerprint_equal(&index->record->base.version, &probe->file.version)) {
		absorb_node(overlay, index, probe);
		return false;
	}
	notice_name(overlay, entry->dir, entry->name);
	notice_content(overlay, entry->dir);
	record_set_child(overlay, entry, NULL);
	record_set_covered(overlay, entry, NULL);
	record_adopt(overlay, index);
	record_tidy(overlay, entry);
	return true;
}
