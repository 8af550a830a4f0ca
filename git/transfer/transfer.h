/*
 * transfer.h - joining the session's work with a repository that the host has too. Private to this
 * folder.
 *
 * Git's files are not copied over the host's one by one. Git reads them for what they mean, in a
 * replica each of the base, the session and the host, and changes the host's replica to mean what
 * both sides did:
 *
 *	open      makes the replicas, reads their refs, and fetches the session's objects
 *	decide    gives each ref and checkout a fate
 *	apply     has git carry that out in the host's replica
 *	publish   adds the files that changed there to the plan; the session's own are dropped
 *
 * A function here gives a negative errno, and fills `err` if it has more to say. It refuses the
 * commit with transfer_refuse(), as does any failure of git's.
 */
#pragma once

#include <sys/param.h>

#include "git/state/record.h"
#include "git/state/replica.h"
#include "git/transfer/git.h"
#include "git/transfer/refs.h"

/* Of publishing. At no moment does something name what is not there yet. */
enum order {
	ORDER_OBJECTS = -3,
	ORDER_PACK_INDEXES = -2,
	ORDER_TABLES = -1,
	ORDER_LOGS = 1,
	ORDER_PACKED_REFS,
	ORDER_REFS,
	ORDER_HEAD,
	ORDER_INDEX,
};

/* A path of a working tree, as a commit or an index has it. */
struct entry_change {
	const char *path;
	uint32_t mode; /* 0: it is deleted */
	struct oid oid;
	uint32_t old_mode; /* these two only between commits */
	struct oid old_oid;
	bool is_unreviewed;
};

/* A HEAD with its index: the repository's own, or a linked worktree's. */
struct checkout {
	char *prefix; /* of its files: "" or "worktrees/NAME/" */
	char *tree;   /* the canonical path of its working tree on the host, or NULL */
	struct ref *head;
	bool staged;	    /* the session changed the index */
	bool stays;	    /* as the host has it, whatever the session did */
	bool is_unreviewed; /* which is why it stays */
	bool is_decided;    /* by a sync, so that checkouts_decide() passes it over */
	bool index_written; /* in the host's replica */

	struct index indexes[VERSION_COUNT];
	struct entry_change *changes; /* what the session staged that the host has not */
	size_t change_count, change_capacity;
};

enum publishing {
	PUBLISH_BY_STEPS, /* in place of the session's own */
	PUBLISH_AS_FILES, /* and the session keeps its own */
};

/* Set the first five, and zero the rest. */
struct transfer {
	const struct repository *repository;
	const struct git_options *options;
	struct plan *plan; /* NULL if it is not for a commit */
	struct git_report *report;
	struct error *err;

	const char *own_prefix; /* of a checkout that is read even if the session left it alone */
	struct workshop shop;
	struct replica replicas[VERSION_COUNT];
	struct refs refs;
	struct checkout *checkouts;
	size_t checkout_count, checkout_capacity;
	struct git_news news;
	enum publishing publishing;
};

static inline const struct git *transfer_git(const struct transfer *transfer)
{
	return &transfer->replicas[VERSION_HOST].git;
}

/* ---- transfer.c ---- */

int transfer_open(struct transfer *transfer);

/* For a repository that the session has made: only its own replica, with all its objects. */
int transfer_open_made(struct transfer *transfer);
void transfer_close(struct transfer *transfer);
#define scoped_transfer scoped(transfer_close) struct transfer

/* Fills `err`, unless the failure has. */
int transfer_explain(const struct transfer *transfer, int code);

#define transfer_refuse(transfer, cause, ...) \
	(error_because((transfer)->err, cause), error_set((transfer)->err, ECANCELED, __VA_ARGS__))

/* A refusal for a file of the session's that git would not accept. */
int transfer_refuse_damaged(struct transfer *transfer, const char *path);

/* Turns a failure of git's, on what the session wrote, into a refusal. Passes all else on. */
int transfer_blame_session(struct transfer *transfer, int result);

/* Whether the record lies in the directory of a worktree that the session added or removed. */
bool transfer_is_passing_worktree(const struct transfer *transfer, const struct change *record);

int transfer_note(struct transfer *transfer, const char *fmt, ...)
	__attribute__((format(printf, 2, 3)));

/* ---- objects.c ---- */

/* Brings the session's objects into the host's replica, which git then trusts. */
int objects_fetch(struct transfer *transfer);

/* GIT3, for every ref and index that the session has changed. */
int objects_verify(struct transfer *transfer);

/* Adds a line for each object that those name. */
int objects_list_tips(const struct transfer *transfer, struct buffer *tips);

/* ---- shallow.c ---- */

/* Before the objects: history ends wherever either side says. Lists what only one says. */
int shallow_widen(struct transfer *transfer, struct string_list *doubtful);

/* After them: it goes on past each of those whose ancestors are there. */
int shallow_narrow(struct transfer *transfer, const struct string_list *doubtful);

/* ---- branches.c, for refs of every kind ---- */

int branches_read(struct transfer *transfer);
int branches_relate(struct transfer *transfer); /* fills `commits` and `descends` */
void branches_decide(struct transfer *transfer);

/* ---- checkouts.c ---- */

int checkouts_gather(struct transfer *transfer);

/* Before the branches are related: moves the session's work to a branch made from its base. */
int checkouts_follow_host(struct transfer *transfer);
int checkouts_decide(struct transfer *transfer); /* may change the fate of a ref */

/* "merge", "rebase" or the like, if the session is in the middle of one there; or NULL. */
const char *checkouts_unfinished(const struct transfer *transfer, const struct checkout *checkout);

/* Whether the host is in the middle of a rebase, in any worktree, that is to move the branch. */
bool checkouts_host_rebases(const struct transfer *transfer, const char *branch);

/* The one that holds a path of the repository, or NULL. */
struct checkout *checkouts_find(const struct transfer *transfer, const char *path);

/* ---- staged.c ---- */

int staged_load(struct transfer *transfer, struct checkout *checkout);

/* Whether the host has staged something else at one of the paths of `changes`. */
bool staged_clashes(const struct checkout *checkout, const char *path);

/* Stages the checkout's changes in the host's replica, but for the unreviewed. */
int staged_apply(struct transfer *transfer, struct checkout *checkout);

/* ---- audit.c: GIT6 ---- */

/* Fills an empty buffer with the new commits that only tags lead to, a line each. */
int audit_list_tagged(struct transfer *transfer, struct buffer *commits);

/* Lists the new commits in the news, and diverts the branches that gain ignored files. */
int audit_branches(struct transfer *transfer);

/* Adds to the news the commits that lines of `git log --stdin` give. `but` may be NULL. */
int audit_list_commits(struct transfer *transfer, const struct buffer *tips, const char *but);

/* Adds to the news the paths that only commits touch. Returns 1 if the host ignores any. */
int audit_history(struct transfer *transfer, const char *tree, const char *from, const char *to);

/* 1 if those commits, a line each, or the session's indexes have gained an ignored file; else 0. */
int audit_finds_ignored(struct transfer *transfer, const struct buffer *commits);

/* Set `is_unreviewed` in the checkout's changes, and the second in the checkout too. */
int audit_staged(struct transfer *transfer, struct checkout *checkout, const char *tree);
int audit_checkout(struct transfer *transfer, struct checkout *checkout);

/* For one that stays: diverts the branch that the session is on there, if that is unreviewed. */
int audit_other_branch(struct transfer *transfer, const struct checkout *checkout);

struct tree_changes {
	struct entry_change *items;
	size_t count, capacity;
	struct buffer text; /* holds the paths */
};

/* From one commit to another, where "" has no files. The second sets `is_unreviewed` too. */
int tree_changes_read(struct transfer *transfer, const char *from, const char *to,
		      struct tree_changes *changes);
int audit_difference(struct transfer *transfer, const char *tree, const char *from, const char *to,
		     struct tree_changes *changes);
void tree_changes_sort(struct tree_changes *changes);
const struct entry_change *tree_changes_find(const struct tree_changes *sorted, const char *path);
void tree_changes_free(struct tree_changes *changes);

/* ---- apply.c ---- */

int apply_decisions(struct transfer *transfer);

/* Fills an empty buffer with the name of a ref that keeps an object which `what` had. */
int apply_name_kept(const struct transfer *transfer, const char *oid, const char *what,
		    struct buffer *name);

/* ---- logs.c ---- */

/* Whether the session has changed the list of stashes, and whether the host has. */
int logs_compare_stashes(struct transfer *transfer);

/* Sets `name` to each value that the session's reflog of `ref` has, and the base's has not. */
int logs_replay(struct transfer *transfer, const struct ref *ref, const char *name);

/* Adds a line for each of the host's stashes that the session has dropped. */
int logs_list_dropped(struct transfer *transfer, struct buffer *names);

/* ---- publish.c ---- */

/* The record's step, if it has this role and is ours to decide; otherwise NULL. */
struct step *publish_step(const struct transfer *transfer, const struct change *record,
			  enum git_role role);

/* Whether the host has neither changed, made nor removed the record's file. 1, 0 or an errno. */
int publish_host_has_base(const struct transfer *transfer, const struct change *record);

/* Notes the host's state, which must still hold when the commit has taken its locks. */
int publish_register(struct transfer *transfer);

/* The files that git has changed in the host's replica. */
int publish_replica(struct transfer *transfer, enum publishing how);

/* The content that Git LFS has gained in the session. publish_records() includes that. */
int publish_large_files(struct transfer *transfer);

/* The session's own files, where git would not know what to do with them. */
int publish_records(struct transfer *transfer);

/* ---- news.c ---- */

/* Adds the summary and the advice to the report. */
int news_report(struct transfer *transfer);

/* The two parts of that, for what has no summary. */
int news_add(struct transfer *transfer, const char *summary);
int news_advise_on_refs(struct transfer *transfer);

/* The same for a repository that is committed as plain files, if the host loses its own. */
int news_report_whole(struct transfer *transfer);
void git_news_free(struct git_news *news);

/* ---- base.c: GIT7 ---- */

int base_report(const struct plan *plan, struct git_report *report, struct error *err);

/* For a failure of git's: -ECANCELED, with another error, if the host has pruned a base. */
int base_blame_pruning(const struct repository *repository, struct error *err);

/* ---- settings.c ---- */

/* Has each edited copy of a configuration with a credential change the real file, if it can. */
int settings_carry(struct plan *plan, const struct git_options *options, struct error *err);
