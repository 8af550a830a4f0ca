/* Taking back what was done to a node: its content, mode, owner and xattrs, each on its own. */
#include <string.h>

#include "base/array.h"
#include "overlay/amend/reversal.h"
#include "overlay/host/copyup.h"
#include "overlay/tree/descriptors.h"
#include "overlay/tree/git_hooks.h"
#include "overlay/tree/record.h"

#define COMPARED_BYTES 16384

static const uint32_t attribute_parts[] = { NODE_OWNS_MODE, NODE_OWNS_OWNER, NODE_OWNS_XATTRS };

static int add_plan(struct reversal *reversal, struct node_plan *plan)
{
	if (array_reserve(reversal->plans, reversal->plan_capacity, reversal->plan_count + 1) < 0)
		return -ENOMEM;
	reversal->plans[reversal->plan_count++] = *plan;
	plan->body = NULL;
	return amending_disturb(reversal->amending, plan->node);
}

static void node_plan_free(struct node_plan *plan)
{
	body_close(plan->body);
}

/* ---- Comparing ---- */

static bool attribute_equal(uint32_t part, const struct past_state *a, const struct past_state *b)
{
	if (!((a->flags | b->flags) & part))
		return true;
	if (part == NODE_OWNS_MODE)
		return a->mode == b->mode;
	if (part == NODE_OWNS_OWNER)
		return a->uid == b->uid && a->gid == b->gid;
	return a->xattrs == b->xattrs;
}

static bool attributes_equal(const struct past_state *a, const struct past_state *b)
{
	for (size_t i = 0; i < ARRAY_SIZE(attribute_parts); i++)
		if (!attribute_equal(attribute_parts[i], a, b))
			return false;
	return true;
}

/* The host's xattrs are not read: they are taken to be those that were left. */
static struct past_state present_attributes(const struct node *node, const struct past_state *left)
{
	const struct record *record = node->record;
	const struct fingerprint *host = &node->seen.version;
	const bool owns_owner = node_has(node, NODE_OWNS_OWNER);

	return (struct past_state){
		.flags = record ? record->flags : NODE_HOST,
		.mode = node_has(node, NODE_OWNS_MODE) ? record->mode : host->mode,
		.uid = owns_owner ? record->uid : host->uid,
		.gid = owns_owner ? record->gid : host->gid,
		.xattrs = node_has(node, NODE_OWNS_XATTRS) ? body_id(record->xattrs) : left->xattrs,
	};
}

static int bodies_equal(struct body *a, struct body *b)
{
	char first[COMPARED_BYTES], second[COMPARED_BYTES];

	if (a == b || body_size(a) != body_size(b))
		return a == b;
	for (uint64_t offset = 0; offset < body_size(a); offset += COMPARED_BYTES) {
		const ssize_t count = body_read(a, first, sizeof(first), offset);
		const ssize_t other = body_read(b, second, sizeof(second), offset);

		if (count < 0 || other < 0)
			return (int)(count < 0 ? count : other);
		if (count != other || memcmp(first, second, (size_t)count) != 0)
			return 0;
	}
	return 1;
}

/* A file that follows the host is copied, and gives the copy up again unless it is changed. */
static int own_content(struct amending *amending, struct node *file)
{
	if (!node_follows_host(file))
		return 0;
	return amending_disturb(amending, file)
		       ?: node_list_add(&amending->to_follow, file)
		       ?: copy_up(amending->overlay, file, KEEP_ALL);
}

static const struct buffer *rewritten_content(const struct past_node *past)
{
	return past->item && past->item->action == AMEND_REWRITE ? &past->item->content : NULL;
}

static int read_after(const struct reversal *reversal, const struct past_node *past,
		      struct past_state *ret)
{
	int r = past_read_state(&reversal->past, past, AFTER, ret);

	ret->is_edited |= rewritten_content(past) != NULL;
	return r;
}

static int open_after(const struct reversal *reversal, const struct past_node *past,
		      const struct past_state *state, struct body **ret)
{
	struct store *store = reversal->overlay->config.store;
	const struct buffer *content = rewritten_content(past);

	return content ? body_from_bytes(store, content->data, content->size, ret)
		       : body_open(store, state->body, ret);
}

static int holds_body(struct reversal *reversal, struct node *node, struct body *body)
{
	if (node_follows_host(node) && node->seen.version.size != body_size(body))
		return 0;

	int r = own_content(reversal->amending, node);
	if (r == -ESTALE || r == -EACCES)
		return 0;
	return r ?: bodies_equal(node->record->body, body);
}

static bool stands_on(const struct node *node, const struct fingerprint *base)
{
	const struct fingerprint *own =
		node_follows_host(node) ? &node->seen.version : &node->record->base.version;

	if (!node_is_host(node))
		return false;
	return node->directory ? own->ino == base->ino : fingerprint_same_content(own, base);
}

/* Only in the strict way is an edit by the host later work. Otherwise a commit will meet it. */
static int holds_content(struct reversal *reversal, struct node *node, const struct past_node *past,
			 const struct past_state *state)
{
	scoped_body *body = NULL;

	if (node->writer)
		return 0;
	if (node->directory)
		return 1;
	if (!state->is_edited && base_is_content(node) &&
	    (!reversal_heeds_host(reversal) || stands_on(node, &state->base)))
		return 1;
	if (!state->has_body)
		return 0;
	return open_after(reversal, past, state, &body) ?: holds_body(reversal, node, body);
}

int node_is_as_left(struct reversal *reversal, const struct past_node *past, struct node *node)
{
	struct past_state left;

	int r = read_after(reversal, past, &left);
	if (r < 0)
		return r;

	const struct past_state now = present_attributes(node, &left);
	return attributes_equal(&now, &left) ? holds_content(reversal, node, past, &left) : 0;
}

static bool has_copy(const struct past_state *state)
{
	return state->flags & NODE_OWNS_CONTENT;
}

static bool base_was_changed(const struct past_state *before, const struct past_state *after)
{
	return (before->flags & after->flags & NODE_HOST) && has_copy(before) && has_copy(after) &&
	       !fingerprint_same_content(&before->base, &after->base);
}

static bool content_was_changed(const struct past_node *past, const struct past_state *before,
				const struct past_state *after)
{
	if (S_ISDIR(past->type))
		return (before->flags & after->flags & NODE_HOST) &&
		       has_copy(before) != has_copy(after);
	if (has_copy(before) && has_copy(after))
		return rewritten_content(past) || before->body != after->body;
	return has_copy(before) || after->is_edited;
}

int past_node_was_changed(const struct reversal *reversal, const struct past_node *past)
{
	struct past_state before, after;

	int r = past_read_state(&reversal->past, past, BEFORE, &before)
			?: read_after(reversal, past, &after);
	if (r < 0)
		return r;
	return !attributes_equal(&before, &after) || content_was_changed(past, &before, &after) ||
	       (!S_ISDIR(past->type) && base_was_changed(&before, &after));
}

bool past_node_was_only_copied(const struct reversal *reversal, const struct past_node *past)
{
	struct past_state before, after;

	return past_read_state(&reversal->past, past, BEFORE, &before) == 0 &&
	       read_after(reversal, past, &after) == 0 && !before.is_edited && !after.is_edited &&
	       attributes_equal(&before, &after);
}

/* ---- Reversing ---- */

/* The three states of one decision. */
struct versions {
	const struct past_node *left; /* what the work left, which `after` describes */
	const struct past_name *name;
	struct past_state before, after;
	bool has_same_base; /* the node still stands on the host file that `before` did */
};

static const struct item *find_merged(const struct reversal *reversal, const char *path,
				      const struct buffer *present)
{
	const struct amending *amending = reversal->amending;

	for (size_t i = 0; i < amending->item_count && !amending->items[i].then.dir; i++) {
		const struct item *item = &amending->items[i];

		if (item->action == AMEND_MERGED && strcmp(item->path, path) == 0 &&
		    buffer_equal(&item->expected, present))
			return item;
	}
	return NULL;
}

/* Text is merged by whoever sent the amendment, which then sends it again with the result. */
static int plan_merge(struct reversal *reversal, const struct versions *versions,
		      struct body *before, struct node_plan *plan)
{
	scoped_buffer path = { 0 }, first = { 0 }, second = { 0 }, present = { 0 };
	scoped_body *after = NULL;

	int r = own_content(reversal->amending, plan->node)
			?: open_after(reversal, versions->left, &versions->after, &after)
			?: body_read_all(before, BASE_KEPT_BYTES_MAX, &first)
			?: body_read_all(after, BASE_KEPT_BYTES_MAX, &second)
			?: body_read_all(plan->node->record->body, BASE_KEPT_BYTES_MAX, &present)
			?: past_path(versions->name, AFTER, &path);
	if (r == -EFBIG || r == -ESTALE || r == -EACCES)
		return reversal_meet_later_work(reversal, versions->name);
	if (r < 0)
		return r;

	const struct item *merged = find_merged(reversal, path.data, &present);
	if (!merged) {
		reversal->is_refused = true;
		return message_add_finding(reversal->findings,
					   &(struct amend_finding){ FINDING_TO_MERGE, path.data,
								    first, second, present });
	}
	plan->take |= NODE_OWNS_CONTENT;
	plan->is_merged = plan->touch = true;
	return body_from_bytes(reversal->overlay->config.store, merged->content.data,
			       merged->content.size, &plan->body);
}

/* Whether the session had edited the file back to its base's bytes: 1, 0 or a negative errno. */
static int was_edited_back(const struct reversal *reversal, const struct past_node *past,
			   struct body *content)
{
	scoped_body *base = NULL;
	struct node_row row;

	int r = past_read_row(&reversal->past, past, BEFORE, &row);
	if (r < 0 || !(row.flags & NODE_BASE_KEPT))
		return r;
	return body_open(reversal->overlay->config.store, row.base_body, &base)
		       ?: bodies_equal(content, base);
}

static int plan_edited_since(struct reversal *reversal, const struct versions *versions,
			     struct node_plan *plan)
{
	scoped_body *before = NULL;

	if (!versions->before.has_body || plan->node->writer)
		return reversal_meet_later_work(reversal, versions->name);

	int r = body_open(reversal->overlay->config.store, versions->before.body, &before)
			?: holds_body(reversal, plan->node, before);
	if (r == 0 && reversal_is_from_host(reversal))
		r = was_edited_back(reversal, plan->from, before);
	if (r != 0)
		return r < 0 ? r : 0;
	if (!reversal_is_strict(reversal) || !versions->after.has_body ||
	    !S_ISREG(node_type(plan->node)))
		return reversal_meet_later_work(reversal, versions->name);
	return plan_merge(reversal, versions, before, plan);
}

static int plan_content(struct reversal *reversal, const struct versions *versions,
			struct node_plan *plan)
{
	const struct past_state *before = &versions->before, *after = &versions->after;
	struct node *node = plan->node;

	if (node->directory) {
		if (node_is_host(node) && has_copy(before) == node_follows_host(node))
			*(has_copy(before) ? &plan->take : &plan->disown) |= NODE_OWNS_CONTENT;
		return 0;
	}

	int r = holds_content(reversal, node, versions->left, after)
			?: overlay_git.was_only_refreshed(reversal->overlay, node, after->body);
	if (r < 0 || (r == 0 && !before->is_edited && !after->is_edited))
		return r;
	if (r == 0)
		return plan_edited_since(reversal, versions, plan);

	plan->touch = before->is_edited || after->is_edited;
	if (!has_copy(before) && versions->has_same_base) {
		plan->disown |= NODE_OWNS_CONTENT;
		return 0;
	}
	if (!before->has_body)
		return reversal_meet_later_work(reversal, versions->name);

	/* A change that had been dropped comes back with its base, and meets the host's edits. */
	plan->take |= NODE_OWNS_CONTENT;
	plan->takes_base |= !after->is_edited && (before->flags & NODE_HOST) && node_is_host(node);
	return plan->takes_base ? 0 : own_content(reversal->amending, node);
}

static int plan_attribute(struct reversal *reversal, const struct versions *versions, uint32_t part,
			  struct node_plan *plan)
{
	const struct past_state now = present_attributes(plan->node, &versions->after);

	if (attribute_equal(part, &versions->before, &versions->after))
		return 0;
	if (!attribute_equal(part, &now, &versions->after))
		return attribute_equal(part, &now, &versions->before)
			       ? 0
			       : reversal_meet_later_work(reversal, versions->name);
	if (!(versions->before.flags & part) && node_is_host(plan->node) &&
	    (part == NODE_OWNS_MODE ? plan->node->seen.version.mode == versions->before.mode
				    : versions->has_same_base))
		plan->disown |= part;
	else
		plan->take |= part;
	return 0;
}

int node_plan_reverse(struct reversal *reversal, const struct past_node *before,
		      const struct past_node *after, struct node *node,
		      const struct past_name *name)
{
	scoped(node_plan_free) struct node_plan plan = { node, before };
	struct versions versions = { after, name };

	int r = past_read_state(&reversal->past, before, BEFORE, &versions.before)
			?: read_after(reversal, after, &versions.after);
	if (r < 0)
		return r;
	versions.has_same_base = before == after && stands_on(node, &versions.after.base);
	plan.takes_base = versions.has_same_base && !node->directory &&
			  base_was_changed(&versions.before, &versions.after);

	if (before != after || content_was_changed(after, &versions.before, &versions.after))
		r = plan_content(reversal, &versions, &plan);
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(attribute_parts); i++)
		r = plan_attribute(reversal, &versions, attribute_parts[i], &plan);
	return r ?: add_plan(reversal, &plan);
}

/* Whether the work put something else at that name, or at one above it. */
static bool was_displaced(const struct past_name *name)
{
	while (name && !name->child[AFTER])
		name = name->dir->name[BEFORE];
	return name && name->child[AFTER] != name->child[BEFORE];
}

int node_plan_return(struct reversal *reversal, struct past_node *past, struct node *node,
		     bool is_covered)
{
	struct node_plan plan = { node, past };
	struct past_state before;

	if (past->is_planned || (node->names && !past->is_new))
		return 0;
	past->is_planned = true;

	int r = past_read_state(&reversal->past, past, BEFORE, &before);
	if (r < 0)
		return r;
	plan.take = before.flags & NODE_OWNS_ANYTHING;
	if (!is_covered) {
		if ((S_ISREG(past->type) || S_ISLNK(past->type)) && !before.has_body)
			return reversal_report(reversal, FINDING_CONFLICT, past->name[BEFORE]);
		plan.take |= NODE_OWNS_CONTENT | NODE_OWNS_MODE;
	}
	plan.disown = NODE_OWNS_ANYTHING & ~plan.take;
	plan.takes_base = is_covered && has_copy(&before);
	plan.touch = was_displaced(past->name[BEFORE]) || (before.flags & NODE_HOST);
	return add_plan(reversal, &plan);
}

int node_plan_return_to_host(struct reversal *reversal, struct past_node *past, struct node *node)
{
	struct node_plan plan = { node, past, .takes_base = true, .touch = true };
	struct past_state before;

	int r = past_read_state(&reversal->past, past, BEFORE, &before)
			?: node_is_as_left(reversal, past, node);
	if (r <= 0)
		return r ?: reversal_report(reversal, FINDING_CONFLICT, past->origin[BEFORE]);
	past->is_planned = true;
	plan.take = before.flags & NODE_OWNS_ANYTHING;
	plan.disown = NODE_OWNS_ANYTHING & ~plan.take;
	return add_plan(reversal, &plan);
}

/* What the node owns already is later than the commit, and stays. */
int node_plan_unsettle(struct reversal *reversal, struct past_node *past, struct node *node)
{
	struct node_plan plan = { node, past, .takes_base = past->origin[BEFORE] };
	struct past_state before;

	if (node == past->present && past->is_planned)
		return 0;
	past->is_planned |= node == past->present;

	int r = past_read_state(&reversal->past, past, BEFORE, &before);
	if (r < 0)
		return r;

	uint32_t later = node->record ? node->record->flags & NODE_OWNS_ANYTHING : 0;
	if (!node->directory && base_is_content(node))
		later &= ~(uint32_t)(NODE_OWNS_CONTENT | NODE_OWNS_TIMES);
	if (node->directory && past->origin[BEFORE] && !(before.flags & NODE_HOST))
		later |= NODE_OWNS_CONTENT | (before.xattrs ? 0 : NODE_OWNS_XATTRS);
	if (past->item || past->is_new)
		plan.take = before.flags & NODE_OWNS_ANYTHING & ~later;
	plan.touch = (plan.take & NODE_OWNS_CONTENT) && past->item &&
		     past->item->action == AMEND_SETTLE_MERGED;

	const struct item *cover = past->origin[BEFORE] ? past->origin[BEFORE]->cover_item : NULL;
	plan.stayed_on_host = !node->directory && !before.is_edited && past->item &&
			      past->name[BEFORE] && cover && cover->has_host &&
			      !cover->content.data;
	return add_plan(reversal, &plan);
}

int node_plan_keep_host_edit(struct reversal *reversal, const struct past_name *name,
			     struct node *committed, struct node *covered)
{
	const struct item *item = name->item;
	const bool is_unchanged = base_is_content(committed);
	scoped(node_plan_free) struct node_plan edit = { committed, name->child[AFTER],
							 .take = NODE_OWNS_CONTENT,
							 .is_merged = true };

	int r = body_from_bytes(reversal->overlay->config.store, item->content.data,
				item->content.size, &edit.body);
	if (r == 0)
		r = is_unchanged ? add_plan(reversal, &edit) ?: 1
				 : bodies_equal(committed->record->base.body, edit.body);
	if (r <= 0)
		return r;
	return add_plan(reversal,
			&(struct node_plan){ covered, name->covered[BEFORE], .host = &item->host });
}
