/*
 * route.h - the one question that everything asks of a policy: where does this path lead?
 *
 * Answers are pure: they touch no file, take no lock and do not allocate. Any thread may ask, also
 * while another calls policy_replace(). Paths are canonical and absolute, of any length.
 *
 * Invariants
 *   PR1  All that lies beneath a hidden path is hidden. So a directory that leads through a hidden
 *        tree to something visible is itself visible, though never routed to the host.
 *   PR2  The store is hidden, and no rule shows it.
 *   PR3  Nothing routes scratchfs's configuration to the host.
 *   PR4  What the lists withhold is ROUTE_HIDDEN to whoever does not ask for more. Only a file that
 *        the session made itself can be there, and it is never routed to the host.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "policy/lists/lists.h"
#include "policy/load/setting.h"

/* A commit stages files in directories whose names start with this. They are hidden too. */
#define POLICY_STAGE_PREFIX ".scratchfs-stage-"

/* Layers in memory are DIR/PREFIX-DEVICE-INODE-ID, and are hidden under any other mount of DIR. */
#define POLICY_MEMORY_DIR "/dev/shm"
#define POLICY_MEMORY_PREFIX "scratchfs-"

struct policy;

/* From the most open to the strictest. */
enum route {
	ROUTE_HOST,
	ROUTE_LAYER,
	ROUTE_ASK,
	ROUTE_READ_ONLY,
	ROUTE_HIDDEN,
};

struct verdict {
	enum route route;
	enum route approved;	    /* where a write leads once ROUTE_ASK has been approved */
	const struct setting *rule; /* that decided; never NULL, and valid as long as the policy */

	/* Of the start of the path whose host file is withheld, or 0. See policy_judge_own(). */
	size_t withheld_length;

	enum home_kind kind;	   /* why it is withheld; or, for settings, their syntax */
	enum passage passage;	   /* of the grant that covers the path, whatever its route */
	size_t transcripts_length; /* of the directory in which only the workspace's own are seen */
	bool screened; /* settings that are presented without the credentials that they hold */
};

enum route policy_route(const struct policy *policy, const char *path);
struct verdict policy_judge(const struct policy *policy, const char *path);

/* The rule that decided, in words. They last as long as `room` and the policy. */
const char *verdict_rule(const struct verdict *verdict, const char *path, struct buffer *room);

/* PR4: the verdict on a file of the session's own at that path. */
struct verdict policy_judge_own(const struct policy *policy, const char *path);

/*
 * Whether no stricter rule can lie beneath a path. A directory may be renamed on the host only if
 * this holds at both ends: otherwise the rename would carry files out from under their rules.
 */
bool policy_is_uniform(const struct policy *policy, const char *path);

/* The same, but that home.list may name secrets beneath it: then *ret_entry is its entry there. */
bool policy_is_uniform_but_for(const struct policy *policy, const char *path,
			       const struct list_entry **ret_entry);

/*
 * Whether a rule names this path or one beneath it. No symlink may be made, moved or removed on the
 * host there: it would change which file that name means to the next session.
 */
bool policy_guards_beneath(const struct policy *policy, const char *path);

/* Whether any path is read-only or asks, so that writes must be refused at open(). */
bool policy_checks_opens(const struct policy *policy);

/* "host", "layer", "ask", "read-only" or "hidden". */
const char *route_name(enum route route);
