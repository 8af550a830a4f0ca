/*
 * On a local filesystem the tree stays locked from the change until it has been taken in, so that
 * the watcher cannot see half of it. A remote one has no watcher, and must not be waited for.
 */
#include <string.h>

#include "base/io.h"
#include "base/path.h"
#include "overlay/host/copyup.h"
#include "overlay/host/follow.h"
#include "overlay/ops/through.h"
#include "overlay/tree/descriptors.h"
#include "overlay/tree/guard.h"
#include "overlay/tree/record.h"
#include "overlay/tree/stat.h"
#include "policy/secrets/rotation.h"

/* The policy hides names like this one from every session. */
#define STAGED_NAME_FORMAT ".scratchfs-stage-%d-%ju"

/* A site's directory, opened on the host. */
struct host_site {
	struct buffer path; /* of the name */
	int dir_fd;
};
#define scoped_host_site(name) scoped(host_site_close) struct host_site name = { .dir_fd = -1 }

static void host_site_close(struct host_site *at)
{
	buffer_free(&at->path);
	close_fd_at(&at->dir_fd);
}

/* `result` is a system call's. */
static int end_change(const struct site *site, const struct yield *yield, int result)
{
	int r = result < 0 ? negative_errno() : 0;

	if (yield->overlay)
		tree_resume(*yield);
	site->overlay->host_changes++;
	site->dir->verified = false;
	site->dir->written_through = true;
	return r;
}

/* Makes one system call that changes the site's directory, and gives 0 or a negative errno. */
#define change_host(site, call)                               \
	({                                                    \
		struct yield yield_ = { 0 };                  \
		if ((site)->dir->mount_kind != MOUNT_LOCAL)   \
			yield_ = tree_yield((site)->overlay); \
		end_change(site, &yield_, call);              \
	})

static int host_site_open(const struct site *site, struct host_site *at)
{
	int r = node_host_path(site->overlay, site->dir, &at->path);
	if (r < 0)
		return r;

	const struct yield yield = tree_yield(site->overlay);
	r = host_open_dir(at->path.data);
	tree_resume(yield);
	if (r < 0)
		return r;
	at->dir_fd = r;
	return path_append(&at->path, site->name);
}

/* A symlink there would change which file a stricter rule means. */
static int check_symlink(const struct site *site, const struct host_site *at, mode_t mode)
{
	const struct policy *policy = site->overlay->config.policy;

	return S_ISLNK(mode) && policy_guards_beneath(policy, at->path.data) ? -EACCES : 0;
}

/* The name gets an entry first: a listed directory without one counts as known not to have it. */
static int look_again(const struct site *site, struct node **ret)
{
	if (!entry_find(site->overlay, site->dir, site->name) &&
	    !entry_new(site->overlay, site->dir, site->name))
		return -ENOMEM;

	int r = follow_names(site->overlay, site->dir, &site->name, 1, ABSORB_NODE);
	const struct entry *entry = entry_find(site->overlay, site->dir, site->name);

	*ret = entry ? entry->child : NULL;
	return r == 0 && !*ret ? -ESTALE : r;
}

static int make_at(int dir_fd, const char *name, mode_t mode, const char *target)
{
	if (S_ISLNK(mode))
		return symlinkat(target, dir_fd, name);
	return S_ISDIR(mode) ? mkdirat(dir_fd, name, mode & ALLPERMS)
			     : mknodat(dir_fd, name, mode, 0);
}

int through_make(const struct site *site, mode_t mode, const char *target, uid_t uid, gid_t gid,
		 struct node **ret)
{
	scoped_host_site(at);

	int r = host_site_open(site, &at);
	if (r == 0)
		r = check_symlink(site, &at, mode);
	if (r == 0)
		r = change_host(site, make_at(at.dir_fd, site->name, mode, target));
	if (r == 0 && site->overlay->config.owners == OWNERS_REAL && (uid != 0 || gid != 0))
		r = change_host(site,
				fchownat(at.dir_fd, site->name, uid, gid, AT_SYMLINK_NOFOLLOW));
	return r < 0 ? r : look_again(site, ret);
}

/* Gives the name this child, which has no row, in place of whatever the host had there. */
static int place_node(const struct site *site, struct node *node)
{
	struct overlay *overlay = site->overlay;
	struct entry *entry = entry_find(overlay, site->dir, site->name);

	if (entry && entry->recorded)
		return -ESTALE;
	if (!entry && !(entry = entry_new(overlay, site->dir, site->name)))
		return -ENOMEM;

	struct node *old = entry->child;
	entry_link(overlay, entry, node);
	if (old && old->origin == entry)
		node_set_origin(overlay, old, old->names);
	if (old)
		old->verified = false;
	if (node) {
		node_set_origin(overlay, node, entry);
		node->verified = false;
	} else {
		entry_remove(entry);
	}
	return 0;
}

int through_link(const struct site *site, struct node *node)
{
	struct overlay *overlay = site->overlay;
	scoped_host_site(at);
	scoped_host_site(from);
	char name[NAME_MAX + 1];

	if (!node->origin)
		return -ESTALE;

	scoped_hold(dir, overlay, node->origin->dir);
	const struct site source = { overlay, dir.node, strcpy(name, node->origin->name) };
	int r = host_site_open(&source, &from);
	if (r == 0)
		r = host_site_open(site, &at);
	if (r == 0)
		r = check_symlink(site, &at, node_type(node));
	if (r == 0)
		r = change_host(site, linkat(from.dir_fd, name, at.dir_fd, site->name, 0));
	if (r == 0)
		r = node->record ? -ESTALE : place_node(site, node);
	return r < 0 ? r : follow_node(overlay, node);
}

/* A file that may still be open can be read only through a descriptor once its name is gone. */
static void keep_readable(const struct site *site)
{
	scoped_loan(loan, site->overlay);

	if (site->child && S_ISREG(node_type(site->child)))
		(void)descriptor_borrow(site->overlay, site->child, DESCRIPTOR_READ, &loan);
}

int through_remove(const struct site *site)
{
	const int flags = site->child->directory ? AT_REMOVEDIR : 0;
	scoped_host_site(at);

	keep_readable(site);

	int r = host_site_open(site, &at);
	if (r == 0)
		r = check_symlink(site, &at, node_type(site->child));
	if (r == 0)
		r = change_host(site, unlinkat(at.dir_fd, site->name, flags));
	return r < 0 ? r : place_node(site, NULL);
}

/* A directory must not carry files out from under their rules, or in under others. */
static int check_move(const struct site *site, const struct host_site *from,
		      const struct host_site *to)
{
	const struct policy *policy = site->overlay->config.policy;

	if (!site->child)
		return 0;
	if (site->child->directory)
		return policy_is_uniform(policy, from->path.data) &&
				       policy_is_uniform(policy, to->path.data)
			       ? 0
			       : -EXDEV;

	int r = check_symlink(site, from, node_type(site->child));
	return r < 0 ? r : check_symlink(site, to, node_type(site->child));
}

static int rename_on_host(const struct site *from, const struct site *to, unsigned flags)
{
	scoped_host_site(source);
	scoped_host_site(target);

	keep_readable(to);

	int r = host_site_open(from, &source);
	if (r == 0)
		r = host_site_open(to, &target);
	if (r == 0)
		r = check_move(from, &source, &target);
	if (r == 0)
		r = check_move(to, &target, &source);
	if (r == 0)
		r = change_host(
			to, renameat2(source.dir_fd, from->name, target.dir_fd, to->name, flags));
	if (r < 0)
		return r;

	from->dir->verified = false;
	if (from->child->record || (to->child && to->child->record))
		return -ESTALE;
	r = place_node(to, from->child);
	return r < 0 ? r : place_node(from, flags & RENAME_EXCHANGE ? to->child : NULL);
}

static int finish_staged(int fd, const struct stat *st)
{
	const struct timespec times[] = { st->st_atim, st->st_mtim };

	if ((geteuid() == 0 && fchown(fd, st->st_uid, st->st_gid) < 0) ||
	    fchmod(fd, st->st_mode & ALLPERMS) < 0 || futimens(fd, times) < 0 || fsync(fd) < 0)
		return negative_errno();
	return 0;
}

/* Writes a file beside its target, whole and synced, so that a rename can put it in place. */
static int stage_file(int dir_fd, const char *name, struct body *body, const struct stat *st)
{
	scoped_fd fd = path_open(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);

	return fd < 0 ? fd : body_copy_to_file(body, fd) ?: finish_staged(fd, st);
}

static int stage_text(int dir_fd, const char *name, const struct buffer *text,
		      const struct stat *st)
{
	scoped_fd fd = path_open(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);

	return fd < 0 ? fd : io_write(fd, text->data, text->size) ?: finish_staged(fd, st);
}

/* The file that the session made has become the host's. */
static int hand_over(const struct site *from, const struct site *to, const struct probe *probe)
{
	struct node *node = from->child;
	struct entry *source;

	int r = site_record(from, &source);
	if (r < 0)
		return r;

	name_assign(from->overlay, source, NULL);
	record_destroy(take_ptr(node->record));
	node->seen = probe->file;
	node->mount_kind = probe->mount_kind;
	return place_node(to, node);
}

/* How programs save a granted file: they write a sibling, which is in the layer, and rename it. */
static int rename_to_host(const struct site *from, const struct site *to, unsigned flags)
{
	struct overlay *overlay = from->overlay;
	struct node *node = from->child;
	scoped_content_lock(overlay, node);
	scoped_host_site(target);
	scoped_probe(probe);
	char staged[NAME_MAX + 1];
	struct stat st;

	keep_readable(to);

	int r = host_site_open(to, &target);
	if (r == 0 && to->child)
		r = check_symlink(to, &target, node_type(to->child));
	if (r < 0)
		return r;
	if (node_is_host(node) || node->record->names != 1)
		return -EXDEV;

	scoped_body *body = body_ref(node->record->body);
	(void)snprintf(staged, sizeof(staged), STAGED_NAME_FORMAT, getpid(), (uintmax_t)node->id);
	node_stat(overlay, node, &st);
	const struct yield yield = tree_yield(overlay);
	r = stage_file(target.dir_fd, staged, body, &st);
	if (r == 0)
		r = host_probe(overlay->host, target.dir_fd, staged, PROBE_FRESH, &probe);
	tree_resume(yield);

	if (r == 0)
		r = change_host(to,
				renameat2(target.dir_fd, staged, target.dir_fd, to->name, flags));
	if (r < 0)
		(void)change_host(to, unlinkat(target.dir_fd, staged, 0));
	return r < 0 ? r : hand_over(from, to, &probe);
}

/* How editors make a backup of a granted file. */
static int rename_to_layer(const struct site *from, const struct site *to)
{
	struct overlay *overlay = from->overlay;
	struct node *node = from->child;
	scoped_content_lock(overlay, node);
	scoped_host_site(at);
	struct entry *source, *target;

	if (node->seen.version.nlink != 1 || from->dir->mount_kind != MOUNT_LOCAL)
		return -EXDEV;

	int r = host_site_open(from, &at);
	if (r == 0)
		r = copy_up(overlay, node, KEEP_ALL);
	if (r == 0)
		r = site_record(from, &source);
	if (r == 0)
		r = site_record(to, &target);
	if (r < 0)
		return r;

	r = change_host(from, unlinkat(at.dir_fd, from->name, 0));
	if (r < 0) {
		record_tidy(overlay, target);
		return r;
	}
	name_assign(overlay, target, node);
	record_set_covered(overlay, source, NULL);
	name_assign(overlay, source, NULL);
	record_adopt(overlay, node);
	return 0;
}

int through_rename(const struct site *from, const struct site *to, unsigned flags)
{
	if (from->route == to->route)
		return rename_on_host(from, to, flags);
	if (flags & RENAME_EXCHANGE || !S_ISREG(node_type(from->child)))
		return -EXDEV;
	return to->route == ROUTE_HOST ? rename_to_host(from, to, flags)
				       : rename_to_layer(from, to);
}

static bool renews_login(int dir_fd, const char *name, const struct buffer *written,
			 struct buffer *renewed)
{
	scoped_fd fd = path_open(dir_fd, name, O_RDONLY | O_NONBLOCK, 0);
	scoped_buffer old = { 0 };

	if (fd != -ENOENT && (fd < 0 || io_read_all(fd, LOGIN_BYTES_MAX, &old) < 0))
		return false;
	return rotation_find(&old, written, renewed) > 0;
}

/* The host has what the layer has, so the name can follow the host again. */
static void release_login(const struct site *site, const struct probe *probe)
{
	struct overlay *overlay = site->overlay;
	struct entry *entry;
	struct node *covered;

	if (site_record(site, &entry) < 0 || load_covered(overlay, entry, &covered) < 0 ||
	    site->child->record->names != 1)
		return;
	if (covered != site->child &&
	    (node_is_host(site->child) || (covered && covered->record->names > 0)))
		return;
	record_set_covered(overlay, entry, NULL);
	if (covered == site->child)
		record_adopt(overlay, covered);
	(void)hand_over(site, site, probe);
}

static void pass_login(struct overlay *overlay, struct node *node)
{
	scoped_hold(dir, overlay, node->names->dir);
	scoped_buffer written = { 0 }, renewed = { 0 };
	scoped_host_site(at);
	scoped_probe(probe);
	char name[NAME_MAX + 1], staged[NAME_MAX + 1];
	struct stat st;
	const struct site site = { overlay, dir.node, strcpy(name, node->names->name), node };

	if (!guard_passes_login(overlay, site.dir, name))
		return;

	scoped_content_lock(overlay, node);
	if (host_site_open(&site, &at) < 0 || !node_has(node, NODE_OWNS_CONTENT) ||
	    body_read_all(node->record->body, LOGIN_BYTES_MAX, &written) < 0)
		return;

	(void)snprintf(staged, sizeof(staged), STAGED_NAME_FORMAT, getpid(), (uintmax_t)node->id);
	node_stat(overlay, node, &st);

	const struct yield yield = tree_yield(overlay);
	const bool is_ready =
		renews_login(at.dir_fd, name, &written, &renewed) &&
		stage_text(at.dir_fd, staged, &renewed, &st) == 0 &&
		host_probe(overlay->host, at.dir_fd, staged, PROBE_FRESH, &probe) == 0;
	tree_resume(yield);
	if (!is_ready || change_host(&site, renameat(at.dir_fd, staged, at.dir_fd, name)) < 0) {
		(void)change_host(&site, unlinkat(at.dir_fd, staged, 0));
		return;
	}
	if (overlay->hooks.wrote)
		overlay->hooks.wrote(overlay->hooks.context, at.path.data, true);
	if (node->record && strcmp(renewed.data, written.data) == 0)
		release_login(&site, &probe);
}

static bool may_be_login(const struct node *node)
{
	return node->names && node->names->dir->has_login && S_ISREG(node_type(node));
}

void through_login(struct overlay *overlay, struct node *node)
{
	if (may_be_login(node))
		tree_widen(overlay);
	if (may_be_login(node))
		pass_login(overlay, node);
}
