#include "overlay/tree/guard.h"

#include <string.h>

#include "base/path.h"
#include "policy/secrets/real.h"

/* The strictest of the paths considered so far. */
struct ruling {
	const struct overlay *overlay;
	enum route route, approved;
	bool withheld; /* the host's file is; the routes are those of one that the session made */
	bool screened;
	bool foreign; /* a transcript that is withheld, though it may have been seen before */
	enum passage passage;
	enum overlay_access access;
	struct buffer path; /* the first, unless a later one was stricter */
	int error;
};
#define scoped_ruling(name, overlay) \
	scoped(ruling_free) struct ruling name = { overlay, .access = OVERLAY_WRITE }

static void ruling_free(struct ruling *ruling)
{
	buffer_free(&ruling->path);
}

enum path_use {
	AS_NAME,
	AS_HOST_FILE, /* it is also where the host has the file in question */
};

static void keep_in_layer(struct ruling *ruling)
{
	if (ruling->route == ROUTE_HOST)
		ruling->route = ROUTE_LAYER;
	if (ruling->approved == ROUTE_HOST)
		ruling->approved = ROUTE_LAYER;
}

static enum transcript_use use_of(const struct overlay *overlay, const struct verdict *verdict,
				  const char *path)
{
	const struct overlay_hooks *hooks = &overlay->hooks;

	if (verdict->transcripts_length == 0 || !path[verdict->transcripts_length])
		return TRANSCRIPT_OWN;
	if (hooks->transcript)
		return hooks->transcript(hooks->context, path, verdict->transcripts_length);
	return real_is_others_transcript(overlay->config.policy, verdict, path) ? TRANSCRIPT_FOREIGN
										: TRANSCRIPT_OWN;
}

static void consider(struct ruling *ruling, const char *path, enum path_use use)
{
	const struct policy *policy = ruling->overlay->config.policy;
	struct verdict verdict =
		policy ? policy_judge(policy, path) : (struct verdict){ ROUTE_LAYER };
	const enum transcript_use transcript = use_of(ruling->overlay, &verdict, path);

	if (transcript >= TRANSCRIPT_BORROWED)
		keep_in_layer(ruling);
	if (transcript != TRANSCRIPT_MADE && verdict.passage > ruling->passage)
		ruling->passage = verdict.passage;
	if (use == AS_HOST_FILE) {
		ruling->withheld |= verdict.withheld_length > 0;
		ruling->foreign |= transcript == TRANSCRIPT_FOREIGN;
		ruling->screened |= verdict.screened;
	}
	if (verdict.withheld_length > 0)
		verdict = policy_judge_own(policy, path);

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

static void consider_under(struct ruling *ruling, struct buffer *dir_path, const char *name,
			   enum path_use use)
{
	size_t size = dir_path->size;

	if (path_append(dir_path, name) < 0) {
		ruling->error = -ENOMEM;
		return;
	}
	consider(ruling, dir_path->data, use);
	buffer_truncate(dir_path, size);
}

/* `entry` is the name's, if it has one. */
static void consider_place(struct ruling *ruling, struct place *place, const char *name,
			   const struct entry *entry)
{
	const enum path_use use = !entry || entry_is_in_place(entry) ? AS_HOST_FILE : AS_NAME;
	const bool is_unmoved = place->session.size > 0 && place->host.size > 0 &&
				strcmp(place->session.data, place->host.data) == 0;

	if (!is_unmoved && place->session.size > 0)
		consider_under(ruling, &place->session, name, AS_NAME);
	if (place->host.size > 0)
		consider_under(ruling, &place->host, name, use);
	if (!is_unmoved)
		keep_in_layer(ruling);
}

/*
 * The layer may hold a copy of a withheld file, or changes in such a directory, from a time when it
 * was visible. That much is the session's own.
 */
static bool shows_host_content(const struct node *node)
{
	return !node || !node->record || (!node->directory && node_follows_host(node));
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
		consider(ruling, path.data, AS_HOST_FILE);
	else if (r != -ESTALE)
		ruling->error = r;
}

int place_init(const struct overlay *overlay, const struct node *dir, struct place *place)
{
	int r = node_session_path(overlay, dir, &place->session);

	place->dir = dir;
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

/* Only copies of settings and of withheld files are presented where the policy has a say. */
static enum sight sight_of_presented(const struct overlay *overlay, const struct place *place,
				     const struct entry *entry)
{
	scoped_buffer path = { 0 };

	if (!overlay->config.policy || place->host.size == 0)
		return SIGHT_CLEAR;
	if (buffer_add_string(&path, place->host.data) < 0 || path_append(&path, entry->name) < 0)
		return SIGHT_HIDDEN;

	const struct verdict verdict = policy_judge(overlay->config.policy, path.data);
	if (!entry->screened && !home_kind_is_settings(verdict.kind))
		return SIGHT_CLEAR;
	return verdict.route == ROUTE_HIDDEN && verdict.withheld_length == 0 ? SIGHT_HIDDEN
									     : SIGHT_SCREENED;
}

static enum sight look(struct ruling *ruling, const struct overlay *overlay, struct place *place,
		       const char *name, const struct entry *entry)
{
	const struct node *child = entry ? entry->child : NULL;

	if (entry && entry->presented)
		return sight_of_presented(overlay, place, entry);
	consider_place(ruling, place, name, entry);
	consider_origin(ruling, overlay, child);
	if (ruling->route == ROUTE_HIDDEN || ruling->error < 0)
		return SIGHT_HIDDEN;
	if ((ruling->withheld || ruling->foreign) && shows_host_content(child))
		return entry && entry->recorded ? SIGHT_HIDDEN : SIGHT_WITHHELD;
	return ruling->screened && shows_host_content(child) ? SIGHT_SCREENED : SIGHT_CLEAR;
}

enum sight guard_sight(const struct overlay *overlay, struct place *place, const char *name,
		       const struct entry *entry)
{
	scoped_ruling(ruling, overlay);

	return look(&ruling, overlay, place, name, entry);
}

bool guard_hides(const struct overlay *overlay, struct place *place, const char *name,
		 const struct entry *entry)
{
	return guard_sight(overlay, place, name, entry) >= SIGHT_WITHHELD;
}

void guard_tell_of_lookup(struct overlay *overlay, struct place *place, const char *name)
{
	scoped_ruling(ruling, overlay);

	(void)look(&ruling, overlay, place, name, entry_find(overlay, place->dir, name));
	if (!overlay->hooks.missed || !ruling.path.data) {
		tell_refusal(overlay, OVERLAY_READ, ruling.path.data);
		return;
	}

	const struct yield yield = tree_yield(overlay);
	overlay->hooks.missed(overlay->hooks.context, ruling.path.data);
	tree_resume(yield);
}

int guard_read(const struct overlay *overlay, const char *host_path)
{
	const struct policy *policy = overlay->config.policy;
	const struct verdict verdict =
		policy ? policy_judge(policy, host_path) : (struct verdict){ 0 };

	if (verdict.route != ROUTE_HIDDEN)
		return verdict.screened ? (int)verdict.kind : 0;
	tell_refusal(overlay, OVERLAY_READ, host_path);
	return -EACCES;
}

int guard_screen(const struct overlay *overlay, enum home_kind syntax, int fd)
{
	scoped_buffer text = { 0 };

	if (!home_kind_is_settings(syntax))
		return 0;

	int r = real_screen(overlay->config.policy, syntax, fd, &text);
	return r > 0 ? -EACCES : r;
}

static bool ask_user(struct overlay *overlay, const struct ruling *ruling)
{
	if (!overlay->hooks.ask)
		return false;

	const struct yield yield = tree_yield(overlay);
	bool approved =
		overlay->hooks.ask(overlay->hooks.context, ruling->access, ruling->path.data);
	tree_resume(yield);
	return approved;
}

static int decide(struct overlay *overlay, const struct ruling *ruling)
{
	enum route route = ruling->route;

	if (ruling->error < 0)
		return ruling->error;
	if (route == ROUTE_ASK && ask_user(overlay, ruling))
		route = ruling->approved;
	if (route > ROUTE_LAYER) {
		tell_refusal(overlay, OVERLAY_WRITE, ruling->path.data);
		return route == ROUTE_READ_ONLY ? -EROFS : -EACCES;
	}
	if (route == ROUTE_LAYER)
		overlay->touches++;
	else
		tree_note_routed(overlay);
	return (int)route;
}

static void tell_write(struct overlay *overlay, const struct ruling *ruling, int route)
{
	if (!overlay->hooks.wrote || ruling->path.size == 0)
		return;
	if (route == ROUTE_HOST)
		overlay->hooks.wrote(overlay->hooks.context, ruling->path.data, true);
	else
		tree_note_written(overlay, &ruling->path);
}

static void consider_name(struct ruling *ruling, const struct overlay *overlay,
			  const struct node *dir, const char *name)
{
	scoped_place place = { 0 };

	if (place_init(overlay, dir, &place) < 0)
		ruling->error = -ENOMEM;
	consider_place(ruling, &place, name, entry_find(overlay, dir, name));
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
	if (ruling.withheld && child && shows_host_content(child))
		ruling.route = ROUTE_HIDDEN;
	if (child)
		ruling.access = OVERLAY_DELETE;
	dir->has_login |= ruling.passage == PASSAGE_LOGIN;
	if (child && ruling.passage != PASSAGE_ALL)
		keep_in_layer(&ruling);

	int route = decide(overlay, &ruling);
	if (route >= 0)
		tell_write(overlay, &ruling, route);
	return route;
}

bool guard_passes_login(struct overlay *overlay, const struct node *dir, const char *name)
{
	scoped_ruling(ruling, overlay);

	consider_name(&ruling, overlay, dir, name);
	return ruling.passage == PASSAGE_LOGIN && ruling.route == ROUTE_HOST &&
	       decide(overlay, &ruling) == ROUTE_HOST;
}

bool guard_layers_new_names(const struct overlay *overlay, const struct node *dir)
{
	scoped_ruling(ruling, overlay);

	consider_name(&ruling, overlay, dir, "#");
	return ruling.route == ROUTE_LAYER && ruling.error == 0;
}

/* What the host already had is not lost. The layer holds a login until it is known to be one. */
static void consider_loss(struct ruling *ruling, const struct node *node,
			  enum content_change change, uint64_t from)
{
	const bool loses = from < node->seen.version.size;

	if (change == CONTENT_CUT && loses)
		ruling->access = OVERLAY_DELETE;
	if (change == CONTENT_KEPT || ruling->route != ROUTE_HOST)
		return;
	if (ruling->passage == PASSAGE_LOGIN || (ruling->passage == PASSAGE_TRANSCRIPTS && loses))
		keep_in_layer(ruling);
}

int guard_node(struct overlay *overlay, struct node *node)
{
	return guard_content(overlay, node, CONTENT_KEPT, 0);
}

int guard_content(struct overlay *overlay, struct node *node, enum content_change change,
		  uint64_t from)
{
	scoped_ruling(ruling, overlay);

	if (!node_is_host(node) && paths_is_layered(overlay, node)) {
		overlay->touches++;
		return ROUTE_LAYER;
	}
	if (node == overlay->root)
		consider(&ruling, "/", AS_NAME);
	for (const struct entry *name = node->names; name; name = name->next_name)
		consider_name(&ruling, overlay, name->dir, name->name);
	if (node->names) {
		consider_origin(&ruling, overlay, node);
		node->names->dir->has_login |= ruling.passage == PASSAGE_LOGIN;
	}
	if (!node->names || (node->record && !node->directory) || !node_is_host(node))
		keep_in_layer(&ruling);
	if (ruling.withheld && shows_host_content(node))
		ruling.route = ROUTE_HIDDEN;
	consider_loss(&ruling, node, change, from);
	if (ruling.route == ROUTE_LAYER && ruling.error == 0 && node->names)
		paths_note_layered(overlay, node);
	if (ruling.route == ROUTE_ASK && node->approved)
		ruling.route = ruling.approved;

	int route = decide(overlay, &ruling);
	if (route >= 0 && !node->write_told) {
		node->write_told = true;
		tell_write(overlay, &ruling, route);
	}
	return route;
}

int overlay_begin_writing(struct overlay *overlay, struct node *node)
{
	scoped_shard(overlay, node);

	node->approved = false;

	int route = guard_node(overlay, node);
	node->approved = route >= 0;
	return route < 0 ? route : 0;
}

void overlay_end_writing(struct overlay *overlay, struct node *node)
{
	scoped_shard(overlay, node);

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
		    (!known || guard_sight(overlay, &place, entry->name, entry) != SIGHT_CLEAR))
			notice_name(overlay, dir, entry->name);
	}
	notice_content(overlay, dir);
}

void overlay_reroute(struct overlay *overlay)
{
	scoped_tree(overlay);

	paths_changed(overlay);
	nodes_visit(overlay, reroute_directory, NULL);
	tree_await_routed(overlay);
}
