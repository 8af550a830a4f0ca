/* Files that a host process is using, and databases whose files would no longer go together. */
#include <string.h>

#include "journal/changes/databases.h"
#include "journal/commit/plan/checker.h"
#include "journal/commit/plan/sides.h"

/* The outermost record above the change whose path has at least `length` bytes. */
static const struct change *unit_of(const struct change *change, size_t length)
{
	while (change->parent && strlen(change->parent->host_path) >= length)
		change = change->parent;
	return change;
}

int judge_use(struct checker *checker, struct step *step, const char *path)
{
	struct file_user user;

	int r = step->detail->user ? 0 : use_find(&checker->uses, path, &user);
	if (r <= 0)
		return r;

	scoped_free char *used = strndup(path, user.length);
	step->detail->user = malloc(sizeof(user));
	if (!used || !step->detail->user)
		return -ENOMEM;
	*step->detail->user = user;
	if (path == step->change->host_path)
		step->detail->unit = unit_of(step->change, user.length);
	return set_conflict(step, CONFLICT_IN_USE,
			    strcmp(used, conflict_subject(step)->host_path) == 0 ? NULL : used);
}

static bool changes_bytes(const struct step *step)
{
	return step && step->fate == FATE_APPLY && step->change->kind != CHANGE_NONE &&
	       !step->keeps_content && !step->detail->redirect;
}

/* A file of the step's database that the commit leaves as it is must be the one the session saw. */
static int judge_sibling(struct checker *checker, struct step *step, size_t length,
			 const char *suffix)
{
	const struct change *change = step->change;
	const int cut = (int)(strlen(change->host_path) - length);
	scoped_buffer host_path = { 0 };
	scoped_buffer path = { 0 };
	struct fingerprint found;

	if (buffer_printf(&host_path, "%.*s%s", (int)length, change->host_path, suffix) < 0 ||
	    buffer_printf(&path, "%.*s%s", (int)strlen(change->path) - cut, change->path, suffix) <
		    0)
		return -ENOMEM;
	if (changes_bytes(plan_step_of(checker->plan, changes_find(checker->changes, path.data))))
		return 0;

	int r = cursor_look(&checker->host, host_path.data, &found);
	if (r < 0 || !S_ISREG(found.mode) || found.size == 0 ||
	    !is_host_work(checker, found.ino, found.mtime_ns, checker->plan->session_began_ns))
		return r == -ENAMETOOLONG ? 0 : r;

	const struct change_side side = side_of_host(host_path.data, &found);
	if (!suffix[0] && !database_is(checker->changes, &side))
		return 0;
	note_host_work(step, found.ctime_ns);
	step->mixes_trees = true;
	return set_conflict(step, CONFLICT_BOTH_EDITED, host_path.data);
}

static int judge_database(struct checker *checker, struct step *step)
{
	const struct change *change = step->change;
	const size_t length = database_length(change->host_path);
	const char *suffix = change->host_path + length;

	if (!S_ISREG(change->after.mode) || change->after.size == 0 ||
	    strcmp(suffix, database_suffixes[DATABASE_SHM]) == 0)
		return 0;
	if (suffix[0])
		return judge_sibling(checker, step, length, "");
	if (!S_ISREG(step->detail->host.mode) || !database_is(checker->changes, &change->after))
		return 0;
	return judge_sibling(checker, step, length, database_suffixes[DATABASE_WAL])
		       ?: judge_sibling(checker, step, length, database_suffixes[DATABASE_JOURNAL]);
}

static int judge_live_step(struct checker *checker, struct step *step)
{
	const struct change *change = step->change;
	const struct step *parent = plan_step_of(checker->plan, change->parent);

	if (!changes_bytes(step) || (changes_git_length(checker->changes, change->path) > 0))
		return 0;

	int r = change->from ? judge_use(checker, step, change->from) : 0;
	if (r < 0)
		return r;
	if (!parent_is_new(checker, change))
		return judge_use(checker, step, change->host_path) ?: judge_database(checker, step);
	if (parent->conflict != CONFLICT_IN_USE)
		return 0;
	step->detail->unit = conflict_subject(parent);
	return set_conflict(step, CONFLICT_IN_USE, NULL);
}

/* Neither side can be chosen for a part of an ignored tree. Returns the step after its last. */
static struct step *stop_tree(const struct plan *plan, struct step *busy)
{
	const struct change *root = change_ignored_root(busy->change);
	struct step *step = busy;

	while (step > plan->steps && path_is_within(step[-1].change->path, root->path))
		step--;
	for (; step < plan->steps + plan->step_count &&
	       path_is_within(step->change->path, root->path);
	     step++) {
		if (step->fate != FATE_APPLY ||
		    (step->change->kind == CHANGE_NONE && !step->conflict))
			continue;
		step->detail->unit = root;
		(void)set_conflict(step, CONFLICT_IN_USE, NULL);
	}
	return step;
}

int judge_live_files(struct checker *checker)
{
	const struct plan *plan = checker->plan;
	struct step *const end = plan->steps + plan->step_count;

	for (struct step *step = plan->steps; step < end; step++) {
		int r = judge_live_step(checker, step);
		if (r < 0)
			return error_set(checker->err, r, "find who uses '%s': %m",
					 step->change->path);
	}
	for (struct step *step = plan->steps; step < end;)
		step = step->detail->user && step->change->ignored_length > 0
			       ? stop_tree(plan, step)
			       : step + 1;
	return 0;
}
