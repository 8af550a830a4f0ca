/*
 * layout.h - a checked plan in the host's terms: what leaves, what arrives, what is retouched.
 *
 * A host path is a name as the host has it now. A final path is a name as it will be, which differs
 * under a renamed directory. Making a layout reads the host and changes nothing.
 */
#pragma once

#include "journal/commit/host/attrs.h"
#include "journal/commit/host/path_map.h"
#include "journal/commit/plan/plan.h"

struct arrival;

struct departure {
	const char *host_path;
	struct fingerprint version;
	int order;
	struct arrival *becomes;   /* if it is moved rather than removed */
	struct arrival *successor; /* what takes its name */
	bool early;		   /* it has to leave before anything arrives */
	uint32_t stash, slot;
	char text[];
};

enum arrival_way {
	ARRIVES_STAGED,
	ARRIVES_MOVED,	/* the host's file at `origin` leaves that name */
	ARRIVES_LINKED, /* it keeps that name */
};

struct arrival {
	const char *path;      /* final */
	const char *host_path; /* of the same name; NULL in a staged directory */
	const char *host_dir;  /* the nearest directory above it that the host has */
	enum arrival_way way;
	int order;
	struct departure *replaces;

	const struct step *step;      /* NULL for what is no change of the session's */
	const struct buffer *content; /* of a regular file, where it is not the step's `after` */
	const char *origin;
	uint32_t type;
	struct attrs attrs;
	int64_t mtime_ns;

	struct arrival *carrier;     /* the outermost staged directory that it is in */
	struct arrival *linked_with; /* an earlier staged name of the same file */
	struct fingerprint version;  /* as staged, or as the host has it */
	uint32_t stash, slot;
	uint64_t sum, text_offset; /* of a staged file; see undo_data.h */
	bool is_summed, is_text_kept;
	char text[];
};

/* A file or directory that stays, or is moved, and gets other attributes. */
struct retouch {
	const char *host_path;
	struct fingerprint version;
	struct attrs before, after;
	bool unlocks; /* a read-only directory, which is opened up for the time of the commit */
	char text[];
};

#define LIST_OF(type)                   \
	struct {                        \
		type **items;           \
		size_t count, capacity; \
		struct path_map map;    \
	}

struct layout {
	const struct plan *plan;
	LIST_OF(struct departure) departures; /* by host path */
	LIST_OF(struct arrival) arrivals;     /* by final path; a directory before what it holds */
	LIST_OF(struct retouch) retouches;    /* by host path */
};

/*
 * Fills a zeroed layout from a plan with no conflict, which it borrows. It refuses what the user
 * may not write.
 */
int layout_make(struct layout *layout, const struct plan *plan, struct error *err);
void layout_free(struct layout *layout);
#define scoped_layout scoped(layout_free) struct layout

static inline struct departure *layout_departure(const struct layout *layout, const char *host_path)
{
	return path_map_get(&layout->departures.map, host_path, struct departure, host_path);
}

static inline struct arrival *layout_arrival(const struct layout *layout, const char *path)
{
	return path_map_get(&layout->arrivals.map, path, struct arrival, path);
}

/* Frees one, which leaves NULL in the list. From then on, none can be found by its path. */
void layout_release_arrival(struct layout *layout, size_t index);

/* The nearest departure at or above a host path, or NULL. It shortens `host_path` to search. */
struct departure *layout_departure_above(const struct layout *layout, struct buffer *host_path);

/* Sets `path` to the final path of a host path. Gives 1, or 0 if it is removed, or -ENOMEM. */
int layout_final_path(const struct layout *layout, const char *host_path, struct buffer *path);

/* Finds or adds the retouch of a host path, which starts as no change. */
int layout_retouch(struct layout *layout, const char *host_path, struct retouch **ret);

/* For layout_make(). Each returns 0 or a negative errno. */
int layout_add_departure(struct layout *layout, const char *host_path,
			 const struct fingerprint *version, int order, struct departure **ret);
int layout_add_arrival(struct layout *layout, const char *path, const char *host_path,
		       struct arrival **ret);
int layout_check_access(struct layout *layout, struct error *err);
