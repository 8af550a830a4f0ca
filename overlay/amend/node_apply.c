/* Carrying out what node_plan.c has decided for a node. */
#include "overlay/amend/reversal.h"
#include "overlay/host/copyup.h"
#include "overlay/tree/descriptors.h"
#include "overlay/tree/git_hooks.h"
#include "overlay/tree/record.h"

static int replace_body(struct overlay *overlay, struct body **body, uint64_t id)
{
	struct body *opened;

	int r = body_open(overlay->config.store, id, &opened);
	if (r < 0)
		return r;
	body_close(*body);
	*body = opened;
	return 0;
}

/* The mode is 0 if nothing can be found there. */
static struct host_file look_at_origin(struct overlay *overlay, const struct node *node)
{
	scoped_buffer path = { 0 };
	scoped_probe(probe);

	if (!node->origin || node_host_path(overlay, node->origin->dir, &path) < 0)
		return (struct host_file){ 0 };

	scoped_fd dir_fd = host_open_dir(path.data);
	if (dir_fd < 0 ||
	    host_probe(overlay->host, dir_fd, node->origin->name, PROBE_FRESH, &probe) < 0)
		return (struct host_file){ 0 };
	return probe.file;
}

static int take_base(struct reversal *reversal, const struct node_plan *plan)
{
	const uint32_t base_flags = NODE_BASE_KEPT | NODE_BASE_UNSEEN;
	const struct item *item =
		plan->from->origin[BEFORE] ? plan->from->origin[BEFORE]->cover_item : NULL;
	struct overlay *overlay = reversal->overlay;
	struct node *node = plan->node;
	struct record *record = node->record;
	struct node_row row;

	int r = plan->from->base_id
			? amending_read_node(reversal->amending, plan->from->base_id, &row)
			: past_read_row(&reversal->past, plan->from, BEFORE, &row);
	if (r == 0)
		r = replace_body(overlay, &record->base.body, row.base_body);
	if (r == 0 && (row.flags & NODE_OWNS_XATTRS))
		r = replace_body(overlay, &record->base.xattrs, row.base_xattrs);
	if (r < 0)
		return r;

	/* A later chmod of a directory stays a change from the mode that the host still has. */
	if (node->directory && node_is_host(node) &&
	    (record->flags & ~plan->take & NODE_OWNS_MODE) &&
	    look_at_origin(overlay, node).version.mode == record->base.version.mode)
		row.base.mode = record->base.version.mode;
	if (node->directory && !node_is_host(node)) {
		record->link_delta -= 2; /* the host's count has those */
		record->flags &= ~(uint32_t)NODE_OWNS_CONTENT;
	}
	record->flags = (record->flags & ~base_flags) | (row.flags & base_flags) | NODE_HOST;
	record->base.version = row.base;
	record->base.moved_ns = row.moved_ns;
	if (item && item->has_host && (item->host.mode & S_IFMT) == node_type(node))
		base_excuse(node, &item->host);
	descriptor_drop(overlay, node);
	node->seen = host_file_from_version(overlay->host, &record->base.version);
	node->verified = node->missing = node->no_xattrs = false;
	return 0;
}

static int take_content(struct reversal *reversal, struct node_plan *plan,
			const struct past_state *before)
{
	struct node *node = plan->node;

	if (plan->is_merged) {
		body_close(node->record->body);
		node->record->body = take_ptr(plan->body);
		return 0;
	}
	if (!node->directory)
		return replace_body(reversal->overlay, &node->record->body, before->body);
	if (!node->origin || !(before->flags & NODE_HOST))
		return 0;

	int r = overlay_git.before_restoring(reversal->overlay, node);
	return r > 0 ? node_list_add(&reversal->amending->repositories, node) : r;
}

static int take_parts(struct reversal *reversal, struct node_plan *plan)
{
	struct record *record = plan->node->record;
	struct past_state before;
	struct node_row row;

	int r = past_read_state(&reversal->past, plan->from, BEFORE, &before)
			?: past_read_row(&reversal->past, plan->from, BEFORE, &row);
	if (r == 0 && (plan->take & NODE_OWNS_CONTENT))
		r = take_content(reversal, plan, &before);
	if (r == 0 && (plan->take & NODE_OWNS_XATTRS) && !(record->flags & NODE_OWNS_XATTRS))
		r = replace_body(reversal->overlay, &record->base.xattrs, row.base_xattrs);
	if (r == 0 && (plan->take & NODE_OWNS_XATTRS))
		r = replace_body(reversal->overlay, &record->xattrs, before.xattrs);
	if (r < 0)
		return r;

	if (plan->take & NODE_OWNS_MODE)
		record->mode = before.mode;
	if (plan->take & NODE_OWNS_OWNER) {
		record->uid = before.uid;
		record->gid = before.gid;
	}
	if (plan->take & NODE_OWNS_TIMES) {
		record->atime_ns = row.atime_ns;
		record->mtime_ns = row.mtime_ns;
	}
	if ((plan->take & NODE_OWNS_CONTENT) && !plan->is_merged)
		record->flags = (record->flags & ~(uint32_t)NODE_BUILT) | (row.flags & NODE_BUILT);
	record->flags |= plan->take;
	return 0;
}

static void take_host_as_base(struct overlay *overlay, struct node *node,
			      const struct fingerprint *host)
{
	scoped_buffer path = { 0 };

	/* A mere copy would otherwise become an edit. */
	if (node->record->names == 0)
		record_disown(overlay, node, NODE_OWNS_CONTENT);
	base_excuse(node, host);
	node->seen = host_file_from_version(overlay->host, host);
	if (node_host_path(overlay, node, &path) == 0)
		base_take_from_host(overlay, node, path.data);
}

/* The undo has changed the ctime, and the mode too if the commit had. */
static bool is_same_version(const struct fingerprint *a, const struct fingerprint *b,
			    const struct past_state *before)
{
	return fingerprint_same_content(a, b) &&
	       (a->mode == b->mode || (before->flags & NODE_OWNS_MODE));
}

/* If the session has seen a later version than it had committed, that stays the file's base. */
static int keep_later_base(struct reversal *reversal, struct node_plan *plan)
{
	struct overlay *overlay = reversal->overlay;
	struct node *node = plan->node;
	struct record *record = node->record;
	const struct host_file found = look_at_origin(overlay, node);
	const bool follows = node_follows_host(node) && record->names > 0;
	struct past_state before;

	int r = past_read_state(&reversal->past, plan->from, BEFORE, &before);
	if (r < 0 || !node_is_host(node) || (found.version.mode & S_IFMT) != node_type(node) ||
	    is_same_version(&before.base, &found.version, &before))
		return r;
	if ((before.base.nlink > 1 || record->names > 1) && before.base.ino != found.version.ino)
		return 0;
	if (!follows && !is_same_version(&record->base.version, &found.version, &before))
		return 0;

	plan->take &= ~(uint32_t)(NODE_OWNS_CONTENT | NODE_OWNS_TIMES);
	plan->takes_base = false;
	record->base.version = found.version;
	descriptor_drop(overlay, node);
	node->seen = found;
	node->verified = node->missing = node->no_xattrs = false;
	record_changed(overlay, node);
	return follows && (before.flags & NODE_OWNS_CONTENT) ? copy_up_later(overlay, node) : 0;
}

int node_plan_apply(struct reversal *reversal, struct node_plan *plan)
{
	struct overlay *overlay = reversal->overlay;
	struct node *node = plan->node;

	int r = record_node(overlay, node);
	if (r == 0 && plan->stayed_on_host)
		r = keep_later_base(reversal, plan);
	if (r < 0)
		return r;

	/* The host's product shows again, with the time at which it was built. */
	if ((plan->disown & NODE_OWNS_CONTENT) && node_has(node, NODE_BUILT)) {
		plan->disown |= NODE_BUILT | NODE_OWNS_TIMES;
		plan->touch = false;
	}
	record_disown(overlay, node, plan->disown);
	r = take_parts(reversal, plan);
	if (r == 0 && plan->takes_base && node->record->covers > 0)
		r = take_base(reversal, plan);
	if (r == 0 && plan->host)
		take_host_as_base(overlay, node, plan->host);
	if (node->directory)
		node->directory->listed = false;
	node->record->ctime_ns = clock_ns(CLOCK_REALTIME);
	notice_content(overlay, node);
	return r == 0 && plan->touch ? node_list_add(&reversal->amending->to_touch, node) : r;
}
