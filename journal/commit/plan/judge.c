/* The three-way decision for one path: its base, what the session has, and what the host has. */
#include <string.h>

#include "journal/changes/text/merge.h"
#include "journal/commit/plan/checker.h"
#include "journal/commit/plan/sides.h"

#define DIFFERS_ATTRS (DIFFERS_MODE | DIFFERS_OWNER | DIFFERS_XATTRS)

/* Kept bytes decide, whatever the times say. Without them, any trace of a change counts. */
static int still_has_base(const struct checker *checker, const struct change_side *side,
			  const char *path, const struct fingerprint *found)
{
	if (side->stored && S_ISREG(side->mode))
		return side_matches_host(checker->changes, side, path, found);
	if (fingerprint_equal(found, &side->base) ||
	    (found->ino == side->base.ino && found->size == side->base.size &&
	     journal_git.is_named_by_content(path)))
		return 1;
	return side->stored ? side_matches_host(checker->changes, side, path, found) : 0;
}

static bool is_unseen(const struct change *change)
{
	return (change->before->flags | change->after.flags) & NODE_BASE_UNSEEN;
}

bool parent_is_new(const struct checker *checker, const struct change *change)
{
	const struct step *parent = plan_step_of(checker->plan, change->parent);

	return parent && parent->fate == FATE_APPLY && !S_ISDIR(parent->detail->host.mode) &&
	       (parent->change->kind == CHANGE_ADDED || parent->change->kind == CHANGE_TYPE);
}

/* Finds the step's `host`. Gives -ENOENT, -ENOTDIR or -ELOOP if the way to it is gone. */
static int look_at_target(struct checker *checker, struct step *step)
{
	const struct change *change = step->change;

	if (change->kind != CHANGE_DELETED && parent_is_new(checker, change))
		return 0;

	struct fingerprint found;
	int r = cursor_seek(&checker->host, change->host_path)
			?: look_at(checker->host.dir_fd, checker->host.name, &found);
	if (r < 0 || found.mode == 0)
		return r;
	if (change->kind == CHANGE_DELETED || !path_map_find(&checker->vacated, change->host_path))
		step->detail->host = found;
	return 0;
}

static int set_parent_conflict(struct step *step, int reason)
{
	scoped_buffer parent = { 0 };

	if (reason != -ENOENT && parent_of(step->change->host_path, &parent) < 0)
		return -ENOMEM;

	/* A file in the way decides, since the session's side cannot be chosen then. */
	if (parent.data && step->conflict != CONFLICT_OFF_LIMITS) {
		step->conflict = CONFLICT_NONE;
		free(take_ptr(step->detail->conflict_path));
	}
	return set_conflict(step, CONFLICT_PARENT, parent.data);
}

/* What the session deleted, or replaced with another type, must be what it saw. */
static int judge_removal(struct checker *checker, struct step *step)
{
	const struct change *change = step->change;

	if (step->detail->host.mode == 0)
		return 0;
	if (S_ISDIR(step->detail->host.mode)) {
		int r = S_ISDIR(change->before->mode)
				? 0
				: set_conflict(step, CONFLICT_HOST_EDITED, NULL);
		return r < 0 ? r : judge_emptied(checker, step);
	}

	int r = still_has_base(checker, change->before, change->host_path, &step->detail->host);
	if (r < 0)
		return r;
	step->host_edited = r == 0;
	if (step->host_edited)
		return set_conflict(step, CONFLICT_HOST_EDITED, NULL);
	return is_unseen(change) ? set_conflict(step, CONFLICT_UNSEEN, NULL) : 0;
}

static int judge_attrs(struct checker *checker, struct step *step, const char *path,
		       const struct fingerprint *found)
{
	int r = attrs_clash(checker->changes, step->change, path, found);

	step->attrs_clash = r > 0;
	return r > 0 ? set_conflict(step, CONFLICT_BOTH_EDITED, NULL) : r;
}

/* A host file that gets a new name must be the one that the session renamed or linked. */
static int judge_source(struct checker *checker, struct step *step)
{
	const struct change *change = step->change;
	const char *path = source_path(change);

	int r = cursor_look(&checker->host, path, &step->detail->source);
	if (r < 0)
		return r;
	if (step->detail->source.mode != 0 && is_off_limits(checker->changes, path))
		return set_conflict(step, CONFLICT_OFF_LIMITS, path);
	if (!same_type(step->detail->source.mode, change->after.mode))
		return set_conflict(step, CONFLICT_HOST_DELETED, path);
	if (S_ISDIR(step->detail->source.mode))
		return judge_moved(checker, step);

	/* The old name's own step judges its content, if it has changed too. */
	if (change->kind != CHANGE_RENAMED)
		return change->after.stored || fingerprint_same_content(&step->detail->source,
									&change->after.base)
			       ? 0
			       : set_conflict(step, CONFLICT_HOST_EDITED, path);

	r = still_has_base(checker, change->before, path, &step->detail->source);
	if (r == 0)
		r = set_conflict(step, CONFLICT_HOST_EDITED, path);
	else if (r > 0)
		r = is_unseen(change) ? set_conflict(step, CONFLICT_UNSEEN, NULL) : 0;
	if (r == 0 && (change->differs & DIFFERS_CONTENT))
		r = judge_replacement(checker, step, &step->detail->source);
	return r < 0 ? r : judge_attrs(checker, step, path, &step->detail->source);
}

static int merge_edits(struct checker *checker, struct step *step)
{
	const struct change_side host = side_of_host(step->change->host_path, &step->detail->host);
	scoped_texts texts = { 0 };
	scoped_buffer merged = { 0 };

	int r = step->change->before->stored
			? texts_read(checker->changes, step, &host, WITH_BASE, &texts, checker->err)
			: 0;
	if (r <= 0)
		return r ?: set_conflict(step, CONFLICT_BOTH_EDITED, NULL);
	r = merge_text(&texts.base, &texts.host, &texts.session, &merged, checker->err);
	if (r != MERGE_CLEAN)
		return r < 0 ? r : set_conflict(step, CONFLICT_BOTH_EDITED, NULL);
	step_take_merge(step, &texts, &merged);
	return 0;
}

static int host_has_session_bytes(const struct checker *checker, const struct step *step)
{
	const struct change *change = step->change;

	if (step->content_kind != CONTENT_SESSION)
		return 0;
	return side_matches_host(checker->changes, &change->after, change->host_path,
				 &step->detail->host);
}

/* The session put something where its base has nothing of that type. */
static int judge_arrival(struct checker *checker, struct step *step)
{
	const struct change *change = step->change;

	if (step->detail->host.mode == 0)
		return 0;

	int r = change->kind == CHANGE_RENAMED ? 0 : host_has_session_bytes(checker, step);
	if (r < 0)
		return r;
	step->attrs_clash = r > 0 && S_ISREG(step->detail->host.mode) &&
			    step->detail->host.mode != change->after.mode;
	if (step->attrs_clash)
		return set_conflict(step, CONFLICT_BOTH_ADDED, NULL);
	if (r > 0 && !step->conflict) {
		step->fate = FATE_AGREE;
		return 0;
	}
	if (change->kind == CHANGE_TYPE)
		return judge_removal(checker, step);

	step->host_edited = true;
	r = set_conflict(step, CONFLICT_BOTH_ADDED, NULL);
	return r == 0 && S_ISDIR(step->detail->host.mode) ? judge_emptied(checker, step) : r;
}

static int judge_content(struct checker *checker, struct step *step)
{
	const struct change *change = step->change;

	int r = still_has_base(checker, change->before, change->host_path, &step->detail->host);
	if (r < 0)
		return r;
	step->host_edited = r == 0;

	if (step->host_edited || is_unseen(change)) {
		r = host_has_session_bytes(checker, step);
		if (r > 0 && !(change->differs & DIFFERS_ATTRS))
			step->fate = FATE_AGREE;
		step->keeps_content = r > 0;
		if (r != 0)
			return r < 0 ? r : 0;
		r = is_unseen(change) ? set_conflict(step, CONFLICT_UNSEEN, NULL)
				      : merge_edits(checker, step);
	}
	return r < 0 ? r : judge_replacement(checker, step, &step->detail->host);
}

/* Both sides of the change have one type. */
static int judge_edit(struct checker *checker, struct step *step)
{
	const struct change *change = step->change;
	int r = 0;

	if (!same_type(step->detail->host.mode, change->after.mode)) {
		r = set_conflict(step, CONFLICT_HOST_DELETED, NULL);
		return r == 0 && S_ISDIR(step->detail->host.mode) ? judge_emptied(checker, step)
								  : r;
	}
	if (change->differs & (DIFFERS_CONTENT | DIFFERS_LINKS)) {
		r = judge_content(checker, step);
	} else {
		step->keeps_content = true;
		step->host_edited =
			!S_ISDIR(step->detail->host.mode) &&
			!fingerprint_same_content(&step->detail->host, &change->before->base);
	}
	return r < 0 ? r : judge_attrs(checker, step, change->host_path, &step->detail->host);
}

/* Whether the host has renamed the same file to the same name, and changed it no differently. */
static int renamed_alike(const struct checker *checker, const struct step *step)
{
	const struct change *change = step->change;

	if (change->kind == CHANGE_NONE || !comes_from_elsewhere(change) ||
	    step->detail->source.mode != 0)
		return 0;
	if (change->kind == CHANGE_RENAMED && change->differs == 0 &&
	    step->detail->host.ino == change->before->base.ino &&
	    same_type(step->detail->host.mode, change->after.mode))
		return 1;
	if (!S_ISREG(change->after.mode) || step->detail->host.mode != change->after.mode ||
	    !change->after.stored || change->after.names > 1 ||
	    (change->after.flags & (NODE_OWNS_OWNER | NODE_OWNS_XATTRS)))
		return 0;
	return host_has_session_bytes(checker, step);
}

static int judge_kind(struct checker *checker, struct step *step)
{
	const struct change *change = step->change;

	switch (change->kind) {
	case CHANGE_NONE:
		return 0;
	case CHANGE_DELETED:
		if (step->detail->host.mode == 0)
			step->fate = FATE_AGREE;
		return judge_removal(checker, step);
	case CHANGE_MODIFIED:
	case CHANGE_METADATA:
		return judge_edit(checker, step);
	default:
		return judge_arrival(checker, step);
	}
}

int judge_step(struct checker *checker, struct step *step)
{
	const struct change *change = step->change;
	const bool no_change = change->kind == CHANGE_NONE;

	int reached = look_at_target(checker, step);
	if (reached < 0 && !path_leads_nowhere(reached))
		return no_change && reached == -EACCES ? 0 : reached;

	int r = !no_change && comes_from_elsewhere(change) ? judge_source(checker, step) : 0;
	if (r == 0)
		r = renamed_alike(checker, step);
	if (r < 0)
		return r;
	if (r > 0) {
		step->conflict = CONFLICT_NONE;
		step->fate = FATE_AGREE;
		return 0;
	}
	if (reached < 0 && !no_change && (change->kind != CHANGE_DELETED || reached != -ENOENT))
		return set_parent_conflict(step, reached);

	r = judge_kind(checker, step);
	if (r == 0 && change_is_remade(change) && change->kind != CHANGE_RENAMED &&
	    S_ISDIR(step->detail->host.mode))
		r = judge_emptied(checker, step);
	return r;
}
