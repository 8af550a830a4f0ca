#include "overlay/tree/guard.h"

#include <string.h>

#include "base/path.h"

/* The strictest of the paths considered so far. */
struct ruling {
	const struct policy *policy;
	enum route route, approved;
	struct buffer path; /* the first, unless a later one was stricter */
	int error;
};
#define scoped_ruling(name, overlay) \
	scoped(ruling_free) struct ruling name = { .policy = (overlay)->config.policy }

static void ruling_free(struct ruling *ruling)
{
	buffer_free(&ruling->path);
}

static void consider(struct ruling *ruling, const char *path)
{
	struct verdict verdict = { .route = ROUTE_LAYER };

	if (ruling->policy)
		verdict = policy_judge(ruling->policy, path);

	enum route approved = verdict.route == ROUTE_ASK ? verdict.approved : verdict.route;
	if (approved > ruling->approved)
		ruling->approved = approved;
	if (verdict.route > ruling->route || ruling->path.size == 0) {
		ruling->route = verdict.route > ruling->route ? verdict.route : ruling->route;
		buffer_truncate(&ruling->path, 0);
		if (buffer_add_string(&ruling->path, path) < 0)
			ruling->error = -ENOMEM;
	}
}

static void consider_under(struct ruling *ruling, struct buffer *dir_path, const char *name)
{
	size_t size = dir_path->size;

	if (path_append(dir_path, name) < 0) {
		ruling->error = -ENOMEM;
		return;
	}
	consider(ruling, dir_path->data);
	buffer_truncate(dir_path, size);
}

static void keep_in_layer(struct ruling *ruling)
{
	if (ruling->route == ROUTE_HOST)
		ruling->route = ROUTE_LAYER;
	if (ruling->approved == ROUTE_HOST)
		ruling->approved = ROUTE_LAYER;
}

static void consider_place(struct ruling *ruling, struct place *place, const char *name)
{
	if (place->session.size > 0)
		consider_under(ruling, &place->session, name);
	if (place->session.size > 0 && place->host.size > 0 &&
	    strcmp(place->session.data, place->host.data) == 0)
		return;
	keep_in_layer(ruling);
	if (place->host.size > 0)
		consider_under(ruling, &place->host, name);
}

/* An origin that is still one of the node's names is considered as such. */
static void consider_origin(struct ruling *ruling, const struct overlay *overlay,
			    const struct node *node)
{
	scoped_buffer path = { 0 };

	if (!node || !node->origin || entry_is_in_place(node->origin))
		return;

	int r = node_host_path(overlay, node, &path);
	if (r == 0)
		consider(ruling, path.data);
	else if (r != -ESTALE)
		ruling->error = r;
}

int place_init(const struct overlay *overlay, const struct node *dir, struct place *place)
{
	int r = node_session_path(overlay, dir, &place->session);

	if (r != -ENOMEM && node_is_host(dir))
		r = node_host_path(overlay, dir, &place->host);
	return r == -ENOMEM ? r : 0;
}

void place_free(struct place *place)
{
	buffer_free(&place->session);
	buffer_free(&place->host);
}

static void tell_refusal(const struct overlay *overlay, enum overlay_access access,
			 const char *path)
{
	if (overlay->hooks.refused && path)
		overlay->hooks.refused(overlay->hooks.context, access, path);
}

static bool hides(struct ruling *ruling, const struct overlay *overlay, struct place *place,
		  const char *name, const struct entry *entry)
{
	if (entry && entry->presented)
		return false;
	consider_place(ruling, place, name);
	consider_origin(ruling, overlay, entry ? entry->child : NULL);
	return ruling->route == ROUTE_HIDDEN || ruling->error < 0;
}

bool guard_hides(const struct overlay *overlay, struct place *place, const char *name,
		 const struct entry *entry)
{
	scoped_ruling(ruling, overlay);

	return hides(&ruling, overlay, place, name, entry);
}

bool guard_hides_from_lookup(const struct overlay *overlay, struct place *place, const char *name,
			     const struct entry *entry)
{
	scoped_ruling(ruling, overlay);

	if (!hides(&ruling, overlay, place, name, entry))
		return false;
	tell_refusal(overlay, OVERLAY_READ, ruling.path.data);
	return true;
}

int guard_read(const struct overlay *overlay, const char *host_path)
{
	const struct policy *policy = overlay->config.policy;

	if (!policy || policy_route(policy, host_path) != ROUTE_HIDDEN)
		return 0;
	tell_refusal(overlay, OVERLAY_READ, host_path);
	return -EACCES;
}

static bool ask_user(struct overlay *overlay, const char *path)
{
	if (!overlay->hooks.ask)
		return false;

	const struct yield yield = tree_yield(overlay);
	bool approved = overlay->hooks.ask(overlay->hooks.context, path);
	tree_resume(yield);
	return approved;
}

static int decide(struct overlay *overlay, const struct ruling *ruling)
{
	enum route route = ruling->route;

	if (ruling->error < 0)
		return ruling->error;
	if (route == ROUTE_ASK && ask_user(overlay, ruling->path.data))
		route = ruling->approved;
	if (route > ROUTE_LAYER) {
		tell_refusal(overlay, OVERLAY_WRITE, ruling->path.data);
		return route == ROUTE_READ_ONLY ? -EROFS : -EACCES;
	}
	if (route == ROUTE_LAYER)
		overlay->touched = true;
	else
		tree_note_routed(overlay);
	return (int)route;
}

static void tell_write(const struct overlay *overlay, const struct ruling *ruling)
{
	if (overlay->hooks.wrote && ruling->path.size > 0)
		overlay->hooks.wrote(overlay->hooks.context, ruling->path.data);
}

static void consider_name(struct ruling *ruling, const struct overlay *overlay,
			  const struct node *dir, const char *name)
{
	scoped_place place = { 0 };

	if (place_init(overlay, dir, &place) < 0)
		ruling->error = -ENOMEM;
	consider_place(ruling, &place, name);
	if (dir->missing || !node_follows_host(dir))
		keep_in_layer(ruling);
}

int guard_name(struct overlay *overlay, struct node *dir, const char *name,
	       const struct node *child)
{
	const struct entry *entry = entry_find(overlay, dir, name);
	scoped_ruling(ruling, overlay);

	consider_name(&ruling, overlay, dir, name);
	consider_origin(&ruling, overlay, child);
	if (entry && entry->recorded)
		keep_in_layer(&ruling);

	int route = decide(overlay, &ruling);
	if (route >= 0)
		tell_write(overlay, &ruling);
	return route;
}

bool guard_layers_new_names(const struct overlay *overlay, const struct node *dir)
{
	scoped_ruling(ruling, overlay);

	consider_name(&ruling, overlay, dir, "#");
	return ruling.route == ROUTE_LAYER && ruling.error == 0;
}

int guard_node(struct overlay *overlay, struct node *node)
{
	scoped_ruling(ruling, overlay);

	if (node == overlay->root)
		consider(&ruling, "/");
	for (const struct entry *name = node->names; name; name = name->next_name)
		consider_name(&ruling, overlay, name->dir, name->name);
	if (node->names)
		consider_origin(&ruling, overlay, node);
	if (!node->names || (node->record && !node->directory) || !node_is_host(node))
		keep_in_layer(&ruling);
	if (ruling.route == ROUTE_ASK && node->approved)
		ruling.route = ruling.approved;

	int route = decide(overlay, &ruling);
	if (route >= 0 && !node->write_told) {
		node->write_told = true;
		tell_write(overlay, &ruling);
	}
	return route;
}

int overlay_begin_writing(struct overlay *overlay, struct node *node)
{
	scoped_tree(overlay);

	node->approved = false;

	int route = guard_node(overlay, node);
	node->approved = route >= 0;
	return route < 0 ? route : 0;
}

void overlay_end_writing(struct overlay *overlay, struct node *node)
{
	scoped_tree(overlay);

	node->approved = false;
}

void overlay_set_hooks(struct overlay *overlay, const struct overlay_hooks *hooks)
{
	scoped_tree(overlay);

	overlay->hooks = *hooks;
}

/* A hidden name is never cached as absent, so only listings need telling of one that is shown. */
static void reroute_directory(struct overlay *overlay, struct node *dir, maybe_unused void *context)
{
	scoped_place place = { 0 };

	if (!dir->directory)
		return;

	bool known = place_init(overlay, dir, &place) == 0;
	for (size_t slot = 0; slot < dir->directory->slot_count; slot++) {
		const struct entry *entry = entry_in_slot(dir->directory, slot);

		if (entry && entry->child && !entry->pinned &&
		    (!known || guard_hides(overlay, &place, entry->name, entry)))
			notice_name(overlay, dir, entry->name);
	}
	notice_content(overlay, dir);
}

void overlay_reroute(struct overlay *overlay)
{
	scoped_tree(overlay);

	nodes_visit(overlay, reroute_directory, NULL);
	tree_await_routed(overlay);
}
