/*
 * guard.h - the policy, applied to the tree. Private.
 *
 * A node takes the strictest route of the paths that it has in the session and on the host, so
 * that renaming it, or a directory above it, neither reveals nor unprotects it.
 */
#pragma once

#include "overlay/tree/tree.h"
#include "policy/route/route.h"

/* A directory's two paths, worked out once for many names. Either is empty if it has none. */
struct place {
	struct buffer session, host;
	const struct node *dir;
};

int place_init(const struct overlay *overlay, const struct node *dir, struct place *place);
void place_free(struct place *place);
#define scoped_place scoped(place_free) struct place

enum sight {
	SIGHT_CLEAR,
	SIGHT_SCREENED, /* settings, which are presented if the host's file holds a credential */
	SIGHT_WITHHELD, /* the host's file, if there is one; the session may make its own */
	SIGHT_HIDDEN,
};

/* What the session may see of a name. `entry` is its entry, if any, with its child loaded. */
enum sight guard_sight(const struct overlay *overlay, struct place *place, const char *name,
		       const struct entry *entry);

/* Whether that is nothing. */
bool guard_hides(const struct overlay *overlay, struct place *place, const char *name,
		 const struct entry *entry);

/* Yields. Tells the hooks of an attempt on such a name. */
void guard_tell_of_lookup(struct overlay *overlay, struct place *place, const char *name);

/*
 * 0; the syntax of a file of settings, for guard_screen(); or -EACCES for a node that a change of
 * policy has hidden since it was found.
 */
int guard_read(const struct overlay *overlay, const char *host_path);

/*
 * -EACCES if the open file is settings that hold a credential, which they may have gained since
 * they were looked up. Ask both before and after reading. Needs no lock, and moves the offset.
 */
int guard_screen(const struct overlay *overlay, enum home_kind syntax, int fd);

enum content_change {
	CONTENT_KEPT,
	CONTENT_WRITTEN,
	CONTENT_CUT,
};

/*
 * Where a change to a name, or to a node, leads: ROUTE_LAYER, ROUTE_HOST or a negative errno. They
 * yield to ask the user. `child` is what the name holds, or NULL. What has changes in the layer
 * stays there under a grant, and so does all in a directory that is not in its place on the host.
 */
int guard_name(struct overlay *overlay, struct node *dir, const char *name,
	       const struct node *child);
int guard_node(struct overlay *overlay, struct node *node);

/* guard_node(), for a change to the content from the offset `from` on. */
int guard_content(struct overlay *overlay, struct node *node, enum content_change change,
		  uint64_t from);

/* Whether the name is a login's that may now be written to the host. It asks nobody. */
bool guard_passes_login(struct overlay *overlay, const struct node *dir, const char *name);

/* Whether a new name in `dir` that no rule singles out goes to the layer. It asks nobody. */
bool guard_layers_new_names(const struct overlay *overlay, const struct node *dir);
