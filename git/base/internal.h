/* internal.h - the parts of git/base/. Each call needs the tree locked, most in an atomic step. */
#pragma once

#include <sys/param.h>

#include "git/base/base.h"
#include "git/format/index.h"
#include "git/ignore/rules.h"
#include "git/pin/pin.h"
#include "git/run/pipe.h"
#include "git/state/record.h"
#include "git/state/replica.h"
#include "overlay/amend/amend.h"

/* What a session holds. Zeroed while it follows. */
struct base_files {
	struct index index;
	struct node *copies;	 /* the directory "files" of record.h */
	struct node_list loaded; /* that, and every directory in it */
	struct ignore_rules *host_rules, *held_rules;
	bool has_diverged; /* the session has been shown something other than the host has */

	struct git_pipe blobs, attributes;
	int converts_lines; /* by the settings: 1 if git does, -1 if not, 0 until it is known */
};

struct git_base {
	struct overlay *overlay;
	const char *workspace;
	int dir_fd;
	char *dir_path;
	enum base_access access;

	bool has_record;
	bool has_looked; /* for a repository, since the command began */
	bool is_catching_up;
	uint64_t given_up_stamp; /* of a HEAD that could be neither followed nor held against */
	struct base_record record;
	struct base_files files;
	struct buffer discards;	  /* of the amendment that is being applied */
	struct node_list watched; /* the directories in which HEAD moves */
};

static inline struct git_base *base_of(const struct overlay *overlay)
{
	return overlay->git->base;
}

static inline bool base_holds(const struct git_base *base)
{
	return base && base->has_record && base->record.holds;
}

/* ---- edit.c: changing the layer without being the session. None of these yields. ---- */

/* The recorded child of that name, or NULL. */
int edit_find(struct overlay *overlay, struct node *dir, const char *name, struct node **ret);

/* What the session has at a canonical path, or NULL. It looks at the host, so it may yield. */
int edit_resolve(struct overlay *overlay, const char *path, struct node **ret);

enum edit_side {
	EDIT_SESSION, /* it is a change */
	EDIT_BASE,    /* it is as if the host had had it */
};

/* Gives a name a new node, which shares `body`. Whatever was there goes. */
int edit_make(struct overlay *overlay, struct node *dir, const char *name, mode_t mode,
	      struct body *body, enum edit_side side, struct node **ret);

/* The directory that holds a relative path, made if need be. *ret_name is the rest. */
int edit_make_parents(struct overlay *overlay, struct node *top, const char *path,
		      enum edit_side side, struct node **ret, const char **ret_name);

/* Gives a relative path the content of `fd`, or with a negative one, removes it. */
int edit_put(struct overlay *overlay, struct node *top, const char *path, int fd,
	     enum edit_side side);

/* Takes both sides from a name, with all that they hold. They must own their content. */
int edit_forget(struct overlay *overlay, struct node *dir, const char *name);

/* What the session made, where it covers nothing, stands for the host's from now on. */
void edit_join(struct overlay *overlay, struct entry *entry);

/* The visitor may remove entries. Each is recorded, with its child loaded. */
typedef int edit_visitor(struct entry *entry, void *context);
int edit_visit(struct overlay *overlay, struct node *dir, edit_visitor *visit, void *context);

/* ---- saved.c: the files of record.h ---- */

/* Makes the base what the layer says. */
int saved_load(struct git_base *base);

int saved_set_record(struct git_base *base, const struct base_record *record);

/* Starts a hold with an index and no copies, or with NULL, drops one. Set the record next. */
int saved_set_index(struct git_base *base, struct body *index, struct node **ret_copies);

/* Adds `base->discards`, and empties that. */
int saved_add_discards(struct git_base *base);

/* Makes the state of the pinned repository what it was at a revision, on both sides. */
int saved_restore_state(struct git_base *base, struct node *root, uint64_t revision);

/* Makes them what they were at a revision. */
int saved_restore(struct git_base *base, uint64_t revision);

/* ---- files.c: the host's files as a session that holds sees them ---- */

/* In the tree of copies, these stand for a name that is absent and for one that follows the host.
 */
#define COPY_ABSENT S_IFIFO
#define COPY_FOLLOWS S_IFSOCK

enum base_file_kind {
	BASE_IS_HOSTS,
	BASE_IS_UNLISTED, /* it is absent, unless it is ignored */
	BASE_IS_ABSENT,
	BASE_IS_DIRECTORY,
	BASE_IS_FILE,
};

struct base_file {
	enum base_file_kind kind;
	const struct index_entry *entry; /* a file has one of these two */
	struct node *copy;		 /* and a directory may have this */
};

/* For a path relative to the workspace. */
int base_files_find(struct git_base *base, const char *path, struct base_file *ret);

/* Notes that a path is to be held as `body`, which the host has as `version`. */
int base_files_add_copy(struct git_base *base, struct node *copies, const char *path,
			const struct fingerprint *version, struct body *body);

int base_files_open(struct git_base *base, struct body *index, struct node *copies);
void base_files_close(struct git_base *base);

/* Compares all that is cached of the workspace with what it should show now. */
void base_files_refresh(struct git_base *base);

/* Whether a node shows one of the files of blobs.c. */
bool base_files_is_substitute(struct git_base *base, const struct node *node);

/* For the hooks of the same names */
int base_files_adjust_probe(struct overlay *overlay, const struct node *dir, const char *dir_path,
			    const char *name, struct probe *probe);
int base_files_adjust_listing(struct overlay *overlay, const struct node *node,
			      struct buffer *names);
int base_files_locate(struct overlay *overlay, const struct node *node, struct buffer *path);

/* ---- blobs.c: real files that stand in for what the host no longer has ---- */

/* Fills an empty buffer with the canonical path of one, which it makes if need be. */
int blobs_provide(struct git_base *base, const char *path, const struct base_file *held,
		  struct buffer *substitute);
void blobs_remove(struct git_base *base);

/* ---- capture.c: starting and ending a hold ---- */

enum base_capture {
	CAPTURE_PINNED,	  /* the host's files as they are, for a repository that was just pinned */
	CAPTURE_FROZEN,	  /* the same, however large they are */
	CAPTURE_STRANDED, /* the files of the pinned index, which the host may have left behind */
	CAPTURE_LEFT,	  /* those of a commit, with the host's untracked files */
	CAPTURE_CLEAN,	  /* those of a commit alone */
};

/* The directory of the workspace's repository, or NULL. */
int capture_find_repository(struct git_base *base, struct node **ret);

/* Pins the repository too. `head` is needed for a commit's files, and is the host's without. */
int capture_start(struct git_base *base, enum base_capture kind, const struct git_head *head,
		  struct error *err);

/* Pins the repository as it would be with HEAD at the base, for files that are held already. */
int capture_repin(struct git_base *base, struct error *err);

/* Leaves the pin alone. */
int capture_end(struct git_base *base);

/* ---- merge.c: the session's files ---- */

/* Whether it has changed any that git does not ignore. 1, 0 or an errno. */
int merge_has_work(struct git_base *base);

enum merge_scope {
	MERGE_COMMITTED, /* with what the host has committed since the base */
	MERGE_ALL,
	MERGE_ALL_WITH_MARKERS,
};

/* Gives them the host's present files as their bases, unless there is a conflict. It may yield. */
int merge_files(struct git_base *base, const struct git_head *host, enum merge_scope scope,
		struct base_merges *merges, struct error *err);

/* Takes back the bases that it gave files between two revisions, whose content has gone back. */
int merge_take_back(struct git_base *base, const struct amend_head *head);

/* ---- base.c ---- */

/* Has the session follow the host from `head`, and lets go of a pin that is unchanged. */
int base_follow(struct git_base *base, const struct git_head *head);

/* For the hooks */
void base_close(struct overlay *overlay);
int base_before_naming(const struct site *site);
int base_before_writing(struct overlay *overlay, struct node *node);
void base_after_removing(const struct site *site);
int base_around_rename(struct site *from, struct site *to, unsigned flags, site_mover *move);
void base_after_host_events(struct overlay *overlay);
int base_after_item(struct overlay *overlay, const struct amend_item *item, struct node *dir);
void base_after_amendment(struct overlay *overlay, const struct amend_head *head);
