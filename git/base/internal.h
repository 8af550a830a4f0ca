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

/* So that an index is one whole file, which names every path. */
#define WHOLE_INDEX \
	"-c", "core.splitIndex=false", "-c", "index.sparse=false", "-c", "core.untrackedCache=false"

/* What a session holds. Zeroed while it follows. */
struct base_files {
	struct index index;
	struct node *copies;	 /* the directory "files" of record.h */
	struct node_list loaded; /* that, and every directory in it */
	struct ignore_rules *host_rules, *held_rules;
	bool is_sparse; /* so a file that git skips is absent, and no setting of the user's own */
	bool has_diverged; /* the session has been shown something other than the host has */

	struct string_list checked; /* large substitutes that were found intact */
	struct git_pipe blobs, attributes;
	int converts_lines; /* by the settings: 1 if git does, -1 if not, 0 until it is known */
};

enum base_capture {
	CAPTURE_PINNED,	  /* the host's files as they are, for a repository that was just pinned */
	CAPTURE_FROZEN,	  /* the same, however large they are */
	CAPTURE_STRANDED, /* the files of the pinned index, which the host may have left behind */
	CAPTURE_LEFT,	  /* those of a commit, with the host's untracked files */
	CAPTURE_CLEAN,	  /* those of a commit alone */
};

static inline bool capture_is_of_commit(enum base_capture kind)
{
	return kind == CAPTURE_LEFT || kind == CAPTURE_CLEAN;
}

/* That of one working tree. It lasts as long as the overlay. */
struct git_base {
	struct overlay *overlay;
	struct git_bases *all;
	struct git_base *next;
	struct git_base *family; /* the outermost of those that hold together with it */

	bool has_record;
	bool has_looked;	   /* for its HEAD, since the command began */
	bool knows_nested;	   /* the trees in what it holds have bases too */
	enum base_capture capture; /* how its hold began, if in this process */
	uint64_t given_up_stamp;   /* of a HEAD that could be neither followed nor held against */
	uint64_t root_id;	   /* of its repository's directory */
	struct base_record record;
	struct base_files files;
	struct buffer discards;	  /* of the amendment that is being applied */
	struct node_list watched; /* the directories in which HEAD moves */
	char tree[];		  /* canonical */
};

#define WRITTEN_DIRS_MAX 256

struct git_bases {
	struct overlay *overlay;
	const char *workspace;
	int dir_fd;
	char *dir_path;
	enum base_access access;

	struct git_base *first; /* each before those within it */
	bool is_catching_up;

	/* Since the command began */
	uint64_t written_dirs[WRITTEN_DIRS_MAX]; /* the ids of some whose trees have bases */
	struct ignore_rules *rules;		 /* or NULL */
};

#define bases_each(base, all) for (struct git_base *base = (all)->first; base; base = base->next)

static inline bool base_holds(const struct git_base *base)
{
	return base && base->has_record && base->record.holds;
}

/* ---- trees.c: the working trees of the workspace ---- */

/* NULL if the tree has none yet. */
struct git_base *trees_find(const struct git_bases *all, const char *tree);

/* Finds or makes it. Those of the trees around it must have been made. NULL for no memory. */
struct git_base *trees_add(struct git_bases *all, const char *tree);

/* Adds the submodules and other repositories among what a base holds. */
int trees_add_nested(struct git_base *base);

/* Adds the tree of the repository that a directory lies in, and those around it. */
int trees_add_for_repository(struct git_bases *all, const struct node *dir);

/* Has the trees around a directory follow the host, unless they have a record. It may yield. */
int trees_note_write(struct git_bases *all, const struct node *dir);

/* Forgets what has been found out about the host. */
void trees_look_afresh(struct git_bases *all);
void trees_free(struct git_bases *all);

/* The innermost base that holds the names in a directory, or the path itself. Or NULL. */
bool trees_are_held(const struct overlay *overlay);
struct git_base *trees_holder_in(const struct overlay *overlay, const char *dir);
struct git_base *trees_holder_of(const struct overlay *overlay, const char *path);

/* NULL unless the bases may move. */
static inline struct git_bases *active_bases(const struct overlay *overlay)
{
	struct git_bases *all = overlay->git->bases;

	return all && all->access == BASE_WRITABLE ? all : NULL;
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

/* Copies a file or symlink of the host's, open with O_PATH. An empty one leaves *ret alone. */
int edit_read_body(struct overlay *overlay, int path_fd, const struct fingerprint *version,
		   struct body **ret);

/* Gives a relative path the content of `fd`, or with a negative one, removes it. */
int edit_put(struct overlay *overlay, struct node *top, const char *path, int fd,
	     enum edit_side side);

/* Takes both sides from a name, with all that they hold. They must own their content. */
int edit_forget(struct overlay *overlay, struct node *dir, const char *name);

/* A node that was made stands from now on for the host's, at an entry that covers nothing. */
void edit_join(struct overlay *overlay, struct entry *entry, struct node *node);

/* The visitor may remove entries. Each is recorded, with its child loaded. */
typedef int edit_visitor(struct entry *entry, void *context);
int edit_visit(struct overlay *overlay, struct node *dir, edit_visitor *visit, void *context);

/* ---- saved.c: the files of record.h ---- */

/* Makes the base what the layer says. */
int saved_load(struct git_base *base);

int saved_set_record(struct git_base *base, const struct base_record *record);

/* A hold starts with an index and no copies. No call here changes the record. */
int saved_start_hold(struct git_base *base, struct body *index, struct node **ret_copies);
int saved_mark_sparse(struct git_base *base);
int saved_drop_hold(struct git_base *base);

/* Adds `base->discards`, and empties that. */
int saved_add_discards(struct git_base *base);

/* Makes the state of the pinned repository what it was at a revision, on both sides. */
int saved_restore_state(struct git_base *base, struct node *root, uint64_t revision);

/* Makes them what they were at a revision. */
int saved_restore(struct git_base *base, uint64_t revision);

/* ---- files.c: the host's files as a session that holds sees them ---- */

/* In the tree of copies, these stand for an absent name and for one that follows the host. */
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

/* For a path relative to the tree. */
int base_files_find(struct git_base *base, const char *path, struct base_file *ret);

/* Notes that a path is to be held as `body`, which the host has as `version`. */
int base_files_add_copy(struct git_base *base, struct node *copies, const char *path,
			const struct fingerprint *version, struct body *body);

int base_files_open(struct git_base *base, struct body *index, struct node *copies);
void base_files_close(struct git_base *base);

/* Whether the host's is shown at a canonical path, whatever that is. */
bool base_files_follow(struct git_base *base, const char *path, uint32_t mode);

/* For a canonical path. Returns 1 if `ret` is shown in place of what the host has, or else 0. */
int base_files_compare(struct git_base *base, const char *path, const struct fingerprint *host,
		       struct base_file *ret);

/* Turns the host's names in a directory, each ending in a NUL, into those that are shown. */
int base_files_list(struct git_base *base, const char *dir, struct buffer *names);

/* Compares all that is cached beneath a directory with what it should show now. */
void base_files_refresh(struct overlay *overlay, const char *dir);

/* Whether a node shows one of the files of blobs.c. */
bool base_files_is_substitute(struct overlay *overlay, const struct node *node);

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

/* The directory of the tree's repository, or NULL. It sets `root_id`. */
int capture_find_repository(struct git_base *base, struct node **ret);

struct capture_request {
	enum base_capture kind;
	const struct git_head *head; /* for a commit's files, that; otherwise the host's */
	bool is_joined;		     /* see record.h */
};

/* Pins the repository too. */
int capture_start(struct git_base *base, const struct capture_request *request, struct error *err);

/* Pins the repository as it would be with HEAD at the base, for files that are held already. */
int capture_repin(struct git_base *base, struct error *err);

/* Leaves the pin alone. */
int capture_end(struct git_base *base, const struct git_head *head);

/* ---- objects.c ---- */

/* Lets the session see every object that the host has in a repository. */
int objects_reveal(struct overlay *overlay, struct node *root);

/* For the hook before_touching(). It may yield. */
void objects_keep(struct overlay *overlay, struct node *node);

/* ---- restage.c ---- */

pin_restager restage;

/* ---- merge.c: the session's files ---- */

/* Whether it has changed any that git does not ignore. 1, 0 or an errno. */
int merge_has_work(struct git_base *base);

enum merge_scope {
	MERGE_COMMITTED, /* with what the host has committed since the base */
	MERGE_ALL,
	MERGE_ALL_WITH_MARKERS,
};

struct merge_request {
	const struct git_head *host;
	enum merge_scope scope;
	bool is_rehearsal;
};

/*
 * Gives them the host's present files as their bases, unless there is a conflict. Those of a tree
 * within are left to its own base. It adds to `merges`, and may yield.
 */
int merge_files(struct git_base *base, const struct merge_request *request,
		struct base_merges *merges, struct error *err);

/* ---- hold.c: when a tree follows, and when it holds ---- */

/* Has it follow the host from `head`, and lets go of a pin that is unchanged. */
int hold_follow(struct git_base *base, const struct git_head *head);
void hold_watch_head(struct git_base *base);

/* Has each tree hold if it is pinned, or its family holds; and else follow. */
int hold_match_pins(struct git_bases *all, enum base_capture kind, struct error *err);

/* Whether the HEAD of a tree that follows may have moved. The second takes that in. */
bool hold_is_behind(const struct git_bases *all);
int hold_catch_up(struct git_bases *all, struct error *err);

/* ---- base.c and amended.c ---- */

/* For the hooks */
void base_close(struct overlay *overlay);
int base_before_naming(const struct site *site);
int base_before_writing(struct overlay *overlay, struct node *node);
void base_after_removing(const struct site *site);
int base_around_rename(struct site *from, struct site *to, unsigned flags, site_mover *move);
void base_after_host_events(struct overlay *overlay);
int base_after_item(struct overlay *overlay, const struct amend_item *item, struct node *dir);
void base_after_amendment(struct overlay *overlay, const struct amend_head *head);
