/*
 * loading.h - the steps of changes_load(), private to journal/.
 *
 * pairing.c walks the session's tree and the base tree together, and makes a record for each name.
 * It knows nothing of renames: whatever moved is deleted in one place and added in another.
 * renames.c then joins those two, and works out what needs what.
 */
#pragma once

#include "journal/changes/changes.h"

/* What the list owns besides its public fields. */
struct change_memory {
	struct change_block *blocks; /* of records and paths, the latest first */
	size_t path_bytes;
	size_t record_capacity, prerequisite_capacity;
};

/* Keeps "dir/name" for as long as the list lives. -E2BIG past CHANGES_PATH_BYTES_MAX. */
int loading_keep_path(struct change_list *list, const char *dir, const char *name,
		      const char **ret);

extern const struct change_side loading_no_side;

/* Appends a copy of `record` and of its `before`, and sets its index. `ret` may be NULL. */
int loading_add_record(struct change_list *list, const struct change *record, struct change **ret);
int loading_add_prerequisite(struct change_list *list, struct change *change,
			     struct change *needed);

/* Makes each a prerequisite of the other. */
int loading_tie(struct change_list *list, struct change *a, struct change *b);

int loading_pair_trees(struct change_list *list, struct error *err);
int loading_join_renames(struct change_list *list, struct error *err);

/* Makes the addition `new` a rename from the deletion `old`, which then has to be dropped. */
int loading_make_rename(const struct change_list *list, const struct change *old,
			struct change *new);

/* `renames` has, by the index of each deletion that is to go, the rename that it became. */
void loading_drop_joined(struct change_list *list, struct change *const *renames);

/* Takes the place of those two where the source has a `since`. */
int loading_compare_revisions(struct change_list *list, struct error *err);

/* Words a negative errno from the work on a path. */
int loading_explain(struct error *err, int code, const char *path);

/* Fills in the sides of a record that has only their entries and nodes. */
int loading_read_sides(struct change_list *list, struct change *change);

/* Sets `kind` and `differs` from the sides. */
int loading_classify(const struct change_list *list, struct change *change);

/* Makes a change, which will conflict, of a file that would be lost for being none. */
int loading_keep_last_copies(struct change_list *list);
