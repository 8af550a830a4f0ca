/*
 * Git writes index.lock and renames it to index, whether it has staged something or only refreshed
 * what it remembers of the working files. The entries tell which.
 *
 * A refreshed index takes the place of the host's as an unchanged copy, so it is no change, and the
 * next `git status` is fast. The host's git cannot see the session's lock, so what the host had
 * when it was taken is kept open: an index made from an outdated one must not be installed.
 */
#include <string.h>

#include "base/io.h"
#include "git/format/host.h"
#include "git/format/index.h"
#include "git/pin/pin.h"
#include "overlay/host/copyup.h"
#include "overlay/host/follow.h"
#include "overlay/tree/descriptors.h"
#include "overlay/tree/record.h"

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

void pin_note_index_lock(struct overlay *overlay, struct node *dir, const struct node *lock)
{
	struct git_state *locks = overlay->git;
	const uint64_t id = lock->id;
	struct node *index;

	int fd = follow_child(overlay, dir, "index", &index);
	if (fd == 0)
		fd = index ? open_host_version(overlay, index) : -ENOENT;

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

/* False if either cannot be read. */
static bool same_entries(struct source a, struct source b)
{
	scoped_index first = { 0 };
	scoped_index second = { 0 };

	return index_load(&(struct git_reader){ read_source, &a }, "index", &first) == 0 &&
	       index_load(&(struct git_reader){ read_source, &b }, "index", &second) == 0 &&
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

static bool is_refresh(const struct site *from, const struct site *to, struct node *base)
{
	const struct node *new = from->child;

	return base && S_ISREG(node_type(base)) && base->seen.version.nlink == 1 &&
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

static int install_index(struct site *from, struct site *to, struct node *root, site_mover *move)
{
	struct overlay *overlay = to->overlay;
	scoped_atomic_step(overlay);

	int r = refresh_site(to);
	if (r < 0)
		return r;

	scoped_hold(base, overlay, find_base(to));
	bool refresh = is_refresh(from, to, base.node);
	if (!refresh && !pin_is_set(root)) {
		r = pin_repository(overlay, root) ?: site_find_child(to);
		if (r == 0 && is_overtaken(from, to))
			r = -EBUSY;
	}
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

int pin_around_rename(struct site *from, struct site *to, unsigned flags, site_mover *move)
{
	scoped_pin_place(place, to->overlay);

	if (to->is_target && strcmp(to->name, "index") == 0)
		pin_locate(to->dir, to->name, &place);
	if (!place.root.node || place.role != GIT_INDEX)
		return move(from, to, flags);
	return install_index(from, to, place.root.node, move);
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
