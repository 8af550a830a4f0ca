/*
 * changes.h - the change list: how a layer differs from its base, at one revision.
 *
 * Use: changes_load(); whatever annotates it (ignore rules, risks, conflicts); selection.h to
 * choose from it; content.h to read either side of a change; changes_free().
 *
 * Invariants
 *   C1  Every entry of the layer, but for presented ones, is a side of a record. So is an edited
 *       copy of settings, as an added file. A record whose sides do not differ is CHANGE_NONE: a
 *       directory above a change, a file touched or rewritten with the same bytes, a directory
 *       removed and made again. So is a temp directory that was missing, and is empty.
 *   C2  Everything under an added or deleted directory has a record of its own. Under a renamed
 *       directory, only what the session touched has one.
 *   C3  Records are in tree order: a directory, then what it holds, by name.
 *   C4  A path has one record, except at and under a directory that was renamed onto something
 *       else. There the deletion of what was replaced comes first.
 *   C5  A file is CHANGE_RENAMED only if its old name is left empty and its new one was. Otherwise
 *       each name has its own change, and `after.origin` tells where the file came from. A changed
 *       file with several names is a change at each, with the same `after.node`.
 *       similar.h makes more renames, whose `after` is a new file.
 *   C6  The cost follows the layer's size, never the host's.
 */
#pragma once

#include "base/scope.h"
#include "overlay/store/store.h"

struct policy;
struct substitutes;

/* Paths are kept whole, so a chain of directories costs the square of its depth. */
#define CHANGES_PATH_BYTES_MAX ((size_t)1 << 30)

/* Stored in records of what was shown: never renumber. */
enum change_kind {
	CHANGE_NONE,
	CHANGE_ADDED,
	CHANGE_MODIFIED, /* the content, and perhaps metadata too */
	CHANGE_DELETED,
	CHANGE_RENAMED, /* `differs` says what else changed */
	CHANGE_TYPE,
	CHANGE_METADATA,
};

enum change_difference {
	DIFFERS_CONTENT = 1 << 0, /* also where the base's content is gone, and nobody can tell */
	DIFFERS_MODE = 1 << 1,
	DIFFERS_OWNER = 1 << 2,
	DIFFERS_XATTRS = 1 << 3,
	DIFFERS_LINKS = 1 << 4, /* the name became a hard link to another file */
};

enum change_place {
	PLACE_WORKSPACE,
	PLACE_OUTSIDE,
	PLACE_TEMP, /* in a temp directory, and in neither the workspace nor a home there */
};

/* Why a plain commit leaves a change in the session: see held.h. */
enum held_reason {
	HELD_NOT,
	HELD_IGNORED,
	HELD_RISKY,
	HELD_SYMLINK,
	HELD_HIDDEN,
	HELD_DEPENDENT,
};

/* What one name held (`before`) or holds (`after`). All zero where there is nothing. */
struct change_side {
	uint64_t dir; /* with `name`, the entry, as amend.h wants it */
	const char *name;

	uint64_t node;
	uint64_t revision;     /* of the node's row */
	uint32_t flags, names; /* of the node's row */
	uint32_t mode;	       /* with the type */
	uint32_t uid, gid;     /* `after`: meaningless without NODE_OWNS_OWNER or NODE_HOST */
	bool stored;	       /* the content is `body`; otherwise it is the host's, at `origin` */
	bool xattrs_stored;    /* the same for `xattrs` */
	bool is_foreign;       /* those are in the source's `since_store` */
	uint64_t body, xattrs;
	uint64_t size;
	int64_t mtime_ns;

	/* NODE_HOST only, which `before` always is */
	const char *origin; /* a path on the host */
	struct fingerprint base;
};

/* Paths are canonical and absolute, of any length. There may be millions of these. */
struct change {
	const char *path;      /* as the session sees it */
	const char *host_path; /* of that name on the host now: differs under a renamed directory */
	const char *from;      /* CHANGE_RENAMED: where it is on the host now. Otherwise NULL */

	/* Their entries differ in a rename, and under a directory that was made again. */
	const struct change_side *before; /* never NULL. New files share one that is all zero */
	struct change_side after;

	struct change *parent; /* the record of the directory that holds `path`; NULL for "/" */
	size_t index;	       /* in the list */

	enum change_kind kind : 8;
	unsigned differs : 8; /* enum change_difference, where both sides have the same type */
	enum change_place place : 8;

	/* Left empty by changes_load(), for those that annotate and select */
	enum held_reason held : 8;
	uint32_t ignored_length;  /* of the outermost part of `path` that git ignores; 0 if none */
	uint32_t disowned_length; /* the same, where only the session's own rules ignore it */
	unsigned risks : 24;	  /* enum risk, of risks.h */
	bool selected : 1;
	bool named : 1;	      /* an operand is this very path */
	const char *conflict; /* static text saying why it cannot be committed as it is, or NULL */
	const char *loss; /* "deleted" or "replaced", if the host's repository here is. Or NULL */
};

/*
 * `change` cannot reach the host without `needed`, and `needed` cannot be discarded without
 * `change`. What a directory holds needs it added, renamed or made again; a deleted directory
 * needs what it held gone. Changes that share an entry, a host file or a database need each other.
 */
struct prerequisite {
	struct change *change, *needed;
};

/* All borrowed, for as long as the list lives. */
struct change_source {
	struct store *store;
	uint64_t revision;
	const char *workspace;	     /* canonical */
	const struct policy *policy; /* says what is hidden, and what is temporary; may be NULL */

	/*
	 * If not 0, `before` is this revision and not the base. Such a list is only for showing: it
	 * has no prerequisites or renamed directories, and compares only type, content and mode.
	 */
	uint64_t since;
	struct store *since_store;		     /* if that is a revision of another layer */
	const struct substitutes *since_held, *held; /* with that, what each of the two holds */
};

struct change_list {
	struct change_source source;
	struct change **records;
	size_t count;
	struct prerequisite *prerequisites;
	size_t prerequisite_count;

	/* The workspace's git directory if that is elsewhere. It counts as its ".git". */
	char *repository;
	char *home;					   /* canonical, or NULL */
	struct ignore_rules *ignore_rules, *session_rules; /* set with `ignored_length` */
	struct change_memory *memory;
};

int changes_load(const struct change_source *source, struct change_list **ret, struct error *err);

/* Accepts NULL. */
void changes_free(struct change_list *list);

static inline void changes_free_at(struct change_list **list)
{
	changes_free(*list);
}
#define scoped_changes scoped(changes_free_at) struct change_list

/* The record of a path as the session sees it (the later, where C4 gives two), or NULL. */
struct change *changes_find(const struct change_list *list, const char *path);

enum change_place changes_place_of(const struct change_list *list, const char *path);

/* The mode, with its type, of what is there now; for a deletion, of what was. */
static inline uint32_t change_mode(const struct change *change)
{
	return change->after.mode ? change->after.mode : change->before->mode;
}

/* Whether it is selected, and a change. */
static inline bool change_is_chosen(const struct change *change)
{
	return change->selected && change->kind != CHANGE_NONE;
}

size_t changes_count_chosen(const struct change_list *list);

enum change_direction {
	TO_PREREQUISITES,
	TO_DEPENDENTS,
};

/* Extends `marks`, one for each record, to what they need or to what needs them. 0 or -ENOMEM. */
int changes_spread(const struct change_list *list, enum change_direction direction, bool *marks);

/* For an ignored change: the top of its ignored tree, which may be itself. */
const struct change *change_ignored_root(const struct change *change);

/* A directory that the session removed and made again. It shows none of the host's names. */
static inline bool change_is_remade(const struct change *change)
{
	return S_ISDIR(change->before->mode) && S_ISDIR(change->after.mode) &&
	       change->before->node != change->after.node;
}

/* If the path is or lies in a ".git", or `repository`, its length up to there. Otherwise 0. */
size_t changes_git_length(const struct change_list *list, const char *path);

/* strcmp() in tree order. */
int changes_compare_paths(const char *a, const char *b);

/* The words of the JSON output: "added", "modified"...; "file", "directory"... */
const char *change_kind_name(enum change_kind kind);
const char *change_type_name(uint32_t mode);
