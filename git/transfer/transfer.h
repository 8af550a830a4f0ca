/*
 * transfer.h - bringing the session's work into a repository that the host has too. Private to this
 * folder.
 *
 * Git's files are not copied over the host's one by one. They are read for what they mean, in three
 * versions, and the host's are changed to mean what both sides did. Each part of the repository has
 * a file here, and adjust.c calls them in this sequence:
 *
 *	gather    names the objects that the session's side refers to, as tips
 *	inspect   has a confined child look at those
 *	decide    gives each ref and checkout a fate
 *	publish   turns that into steps; all others were dropped at the start
 *
 * A function here fails with -ECANCELED to refuse the commit: see transfer_refuse().
 */
#pragma once

#include "git/transfer/git.h"
#include "git/transfer/inspect.h"
#include "git/transfer/refs.h"

/* Of publishing. At no moment does something name what is not there yet. */
enum order {
	ORDER_OBJECTS = -3,
	ORDER_PACK_INDEXES = -2,
	ORDER_OPAQUE = -1,
	ORDER_LOGS = 1,
	ORDER_PACKED_REFS,
	ORDER_REFS,
	ORDER_HEAD,
	ORDER_INDEX,
};

/* A HEAD with its index: the repository's own, or a linked worktree's. */
struct checkout {
	char *prefix; /* of its files: "" or "worktrees/NAME/" */
	struct ref *head;
	bool staged;	     /* the session changed the index */
	bool stays;	     /* as the host has it, whatever the session did */
	struct buffer index; /* for the host; empty if the host's own will do */
};

struct transfer {
	const struct repository *repository;
	const struct git_options *options;
	struct plan *plan;
	struct git_report *report;
	struct error *err;

	struct refs refs;
	struct checkout *checkouts;
	size_t checkout_count, checkout_capacity;
	struct tip *tips;
	size_t tip_count, tip_capacity;

	/* Both are true until the objects have been verified. */
	bool logs_complete, has_new_objects;
};

/* ---- transfer.c ---- */

#define transfer_refuse(transfer, advice, ...) \
	((transfer)->err->hint = (advice), error_set((transfer)->err, ECANCELED, __VA_ARGS__))

/* A refusal for a file of the session's that git would not accept. */
int transfer_refuse_damaged(struct transfer *transfer, const char *path);

/* The record's step, if it has this role and is ours to decide; otherwise NULL. */
struct step *transfer_step(const struct transfer *transfer, const struct change *record,
			   enum git_role role);

/* Whether the record lies in the directory of a worktree that the session added or removed. */
bool transfer_is_passing_worktree(const struct transfer *transfer, const struct change *record);

/* Whether the host has neither changed, made nor removed the record's file. 1, 0 or an errno. */
int transfer_host_has_base(const struct transfer *transfer, const struct change *record);

/* Whether the host has the record's directory or, from now on, is going to. 1, 0 or an errno. */
int transfer_provide_directory(struct transfer *transfer, const struct change *record, int order);

/* These take paths in the repository, and go over whatever the host has there now. */
int transfer_write(struct transfer *transfer, const char *path, const struct buffer *content,
		   int order);
int transfer_remove(struct transfer *transfer, const char *path, int order);
int transfer_lock(struct transfer *transfer, const char *prefix, const char *name);

/* Applies the step as it is. */
int transfer_apply(struct transfer *transfer, struct step *step, int order);

/* Fills an empty buffer with the canonical form of a path in the repository. */
int transfer_locate(const struct transfer *transfer, const char *path, struct buffer *whole);

int transfer_add_tip(struct transfer *transfer, const struct tip *tip);
int transfer_note(struct transfer *transfer, const char *fmt, ...)
	__attribute__((format(printf, 2, 3)));

/* ---- objects.c ---- */

int objects_inspect(struct transfer *transfer);
int objects_publish(struct transfer *transfer);

/* ---- branches.c, for refs of every kind ---- */

int branches_gather(struct transfer *transfer); /* before any other tips */
void branches_take_findings(struct transfer *transfer, const struct findings *findings);
void branches_decide(struct transfer *transfer);
int branches_publish(struct transfer *transfer);

/* ---- checkouts.c ---- */

int checkouts_gather(struct transfer *transfer);
int checkouts_decide(struct transfer *transfer); /* may change the fate of a ref */
int checkouts_publish(struct transfer *transfer);

/* Whether the checkout that holds this path stays as the host has it. */
bool checkouts_stays(const struct transfer *transfer, const char *path);

/* ---- logs.c ---- */

int logs_gather(struct transfer *transfer);
int logs_gather_text(struct transfer *transfer, const struct buffer *text,
		     size_t from);	     /* of one */
int logs_publish(struct transfer *transfer); /* after the branches */

/* ---- news.c ---- */

/* Adds the summary and the advice to the report. */
int news_report(struct transfer *transfer);

/* The same for a repository that is committed as plain files, if the host loses its own. */
int news_report_whole(struct transfer *transfer);
