#include <stdio.h>

#include "overlay/host/copyup.h"
#include "overlay/ops/names.h"
#include "overlay/ops/through.h"
#include "overlay/tree/git_hooks.h"
#include "overlay/tree/guard.h"
#include "overlay/tree/record.h"

/* The host filesystem that a commit would put a directory's names on. */
static uint32_t device_under(const struct node *dir)
{
	while (!node_is_host(dir) && dir->names)
		dir = dir->names->dir;
	return dir->seen.device;
}

/* As on the host, a directory crosses filesystems only file by file. */
static int check_movable(const struct site *from, const struct site *to)
{
	const struct node *node = from->child;

	if (node->is_mount_point)
		return -EBUSY;
	if (!node->directory || !node_is_host(node))
		return 0;

	uint32_t here = device_under(from->dir), there = device_under(to->dir);
	return here && there && here != there ? -EXDEV : 0;
}

static int check_replaceable(const struct site *from, const struct site *to)
{
	if (to->child->is_mount_point)
		return -EBUSY;
	if (!from->child->directory)
		return to->child->directory ? -EISDIR : 0;
	return site_check_empty(to);
}

static int check_rename(const struct site *from, const struct site *to, unsigned flags)
{
	if (!from->child || (flags & RENAME_EXCHANGE && !to->child))
		return -ENOENT;
	if (flags & RENAME_NOREPLACE && to->child)
		return -EEXIST;
	if (from->child == to->child)
		return 0;

	int r = check_movable(from, to);
	if (r < 0 || !to->child)
		return r;
	return flags & RENAME_EXCHANGE ? check_movable(to, from) : check_replaceable(from, to);
}

/* A host file is copied, so that it stays what it was. A host directory remembers when it left. */
static int prepare_to_move(struct overlay *overlay, struct node *node)
{
	struct base *base = &node->record->base;

	if (node->directory && node_is_host(node) && !base->moved_ns)
		base->moved_ns = clock_ns(CLOCK_REALTIME);
	return copy_up_later(overlay, node);
}

static void arrive(struct overlay *overlay, struct entry *entry, struct node *node)
{
	name_assign(overlay, entry, node);
	if (node->directory && entry_is_in_place(entry))
		node->record->base.moved_ns = 0;
}

static int rename_in_layer(const struct site *from, const struct site *to, unsigned flags)
{
	struct overlay *overlay = from->overlay;
	struct entry *source, *target;

	if (!from->child->directory)
		site_keep_base(to);

	int r = site_record(from, &source);
	if (r == 0)
		r = site_record(to, &target);
	if (r < 0)
		return r;

	r = prepare_to_move(overlay, from->child);
	if (r == 0 && flags & RENAME_EXCHANGE)
		r = prepare_to_move(overlay, to->child);
	if (r < 0) {
		record_tidy(overlay, target);
		return r;
	}

	/* Each gains its new name before it loses the old, so that neither seems removed. */
	if (flags & RENAME_EXCHANGE)
		to->child->record->names++;
	arrive(overlay, target, from->child);
	if (flags & RENAME_EXCHANGE) {
		to->child->record->names--;
		arrive(overlay, source, to->child);
	} else {
		name_assign(overlay, source, NULL);
	}
	return 0;
}

static void add_move(struct moves *moves, const struct site *from, const struct site *to)
{
	moves->items[moves->count++] =
		(struct move){ from->child, from->child->directory && from->dir != to->dir };
}

int overlay_rename(struct overlay *overlay, struct node *from_dir, const char *from_name,
		   struct node *to_dir, const char *to_name, unsigned flags, struct moves *ret)
{
	scoped_tree(overlay);
	scoped_site(from, overlay, from_dir, from_name);
	scoped_site(to, overlay, to_dir, to_name);

	ret->count = 0;
	if (flags & ~(unsigned)(RENAME_NOREPLACE | RENAME_EXCHANGE))
		return -EINVAL;

	to.is_target = flags == 0;

	int r = site_open(&from);
	if (r < 0)
		return r;
	r = site_open(&to);
	if (r < 0)
		return r;
	r = check_rename(&from, &to, flags);
	if (r < 0 || from.child == to.child)
		return r;

	add_move(ret, &from, &to);
	if (flags & RENAME_EXCHANGE)
		add_move(ret, &to, &from);
	if (from.route == ROUTE_HOST || to.route == ROUTE_HOST)
		return through_rename(&from, &to, flags);
	r = overlay_git.around_rename(&from, &to, flags, rename_in_layer);
	if (r == 0)
		through_login(overlay, from.child);
	return r;
}
