/* Trees that git ignores: half of one `npm install` and half of another is neither. */
#include <sys/param.h>

#include "base/tree.h"
#include "journal/commit/plan/checker.h"
#include "journal/commit/plan/sides.h"

enum host_work {
	WORK_NONE,
	WORK_REPLACEABLE, /* the session has its own side of all of it */
	WORK_LASTING,	  /* nobody has what the host changed or deleted */
};

/* The records of a tree follow each other. */
struct ignored_tree {
	struct checker *checker;
	const struct change *root;
	size_t end;

	int64_t since_ns; /* when the session began to change it */
	struct path_map recorded;
	struct path_map shared; /* directories in which both sides changed one name */
	enum host_work work;
	int64_t work_ns; /* the latest that was met */
};

static struct step *step_at(const struct ignored_tree *tree, size_t index)
{
	return tree->checker->plan->by_record[index];
}

static const struct change *record_at(const struct ignored_tree *tree, const char *host_path)
{
	return path_map_get(&tree->recorded, host_path, struct change, host_path);
}

static bool changes_host(const struct step *step)
{
	return step && step->fate == FATE_APPLY && step->change->kind != CHANGE_NONE;
}

static bool met_host_work(const struct step *step)
{
	return step && (step->content_kind == CONTENT_MERGED ||
			(step->conflict && step->conflict < CONFLICT_IGNORED_TREE));
}

/* Whether the commit takes a directory that the session made, which holds none of the host's. */
static bool is_made(const struct ignored_tree *tree, const struct change *change)
{
	return plan_step_of(tree->checker->plan, change) && S_ISDIR(change->after.mode) &&
	       (change->kind == CHANGE_ADDED || change->kind == CHANGE_TYPE ||
		change_is_remade(change));
}

/* ---- What the records say ---- */

static int move_since_back(struct ignored_tree *tree, const struct change *change)
{
	const int64_t earliest_ns =
		MAX(tree->root->before->base.mtime_ns, tree->checker->plan->session_began_ns);
	struct node_row node;

	int r = checker_read_node(tree->checker, change->after.node ?: change->parent->after.node,
				  &node);
	if (r < 0 || !(node.flags & (NODE_OWNS_TIMES | NODE_OWNS_CONTENT)))
		return r == -ENOENT ? 0 : r;

	/* An undo renews ctime, and archives date mtime back. */
	tree->since_ns = MIN(tree->since_ns, node.ctime_ns);
	if (node.mtime_ns >= earliest_ns)
		tree->since_ns = MIN(tree->since_ns, node.mtime_ns);
	return 0;
}

/* A name that was made again as it was is no change, so no step would bring it back. */
static bool is_lost(const struct ignored_tree *tree, const struct step *step)
{
	const struct change *change = step->change;

	return step->conflict == CONFLICT_MOVED_TREE ||
	       (change->kind == CHANGE_NONE && step->detail->host.mode == 0 &&
		is_made(tree, change->parent));
}

static int note_record(struct ignored_tree *tree, const struct change *change)
{
	const struct step *step = step_at(tree, change->index);

	if (step && is_lost(tree, step))
		tree->work = WORK_LASTING;

	int r = path_map_add(&tree->recorded, &change->host_path);
	if (r == 0 && step && (met_host_work(step) || step->fate == FATE_AGREE))
		r = path_map_add(&tree->shared, &change->parent->host_path);
	return r < 0 || change->kind == CHANGE_NONE ? r : move_since_back(tree, change);
}

/* ---- What the host has ---- */

static bool is_later(const struct ignored_tree *tree, uint64_t ino, int64_t time_ns)
{
	return is_host_work(tree->checker, ino, time_ns, tree->since_ns);
}

/* A deletion leaves no trace but its directory's time. */
static bool names_changed(const struct ignored_tree *tree, const struct change *directory,
			  const struct fingerprint *found)
{
	return !is_made(tree, directory) && !path_map_find(&tree->shared, directory->host_path) &&
	       is_later(tree, found->ino, found->mtime_ns);
}

static int judge_stranger(const struct ignored_tree *tree, const char *path,
			  const struct fingerprint *found)
{
	scoped_buffer dir = { 0 };

	if (parent_of(path, &dir) < 0)
		return -ENOMEM;
	if (is_made(tree, record_at(tree, dir.data)))
		return WORK_REPLACEABLE;
	return is_later(tree, found->ino, found->ctime_ns) ? WORK_LASTING : WORK_NONE;
}

/* Gives an enum host_work, for a path that no step changes or that is a directory. */
static int judge_path(const struct ignored_tree *tree, const struct change *change,
		      const char *path, const struct fingerprint *found)
{
	if (!change)
		return judge_stranger(tree, path, found);
	if (S_ISDIR(found->mode) && S_ISDIR(change_mode(change)))
		return names_changed(tree, change, found) ? WORK_LASTING : WORK_NONE;
	if (!is_later(tree, found->ino, found->ctime_ns))
		return WORK_NONE;

	int r = side_matches_host(tree->checker->changes, &change->after, path, found);
	return r < 0 ? r : r ? WORK_NONE : WORK_LASTING;
}

static int visit_host(const struct tree_entry *entry, void *context)
{
	struct ignored_tree *tree = context;
	const struct fingerprint found = fingerprint_of(&entry->st);
	const struct change *change = record_at(tree, entry->path);
	const struct step *step = plan_step_of(tree->checker->plan, change);

	/* These have had a check of their own. */
	if (path_map_find(&tree->checker->vacated, entry->path) ||
	    (step && change->kind != CHANGE_NONE &&
	     !(S_ISDIR(found.mode) && S_ISDIR(change->after.mode))))
		return TREE_SKIP;

	int work = judge_path(tree, change, entry->path, &found);
	if (work < 0)
		return work;
	tree->work = MAX(tree->work, (enum host_work)work);
	if (work == WORK_NONE)
		return tree_skip_unreadable(entry);
	tree->work_ns = MAX(tree->work_ns, found.ctime_ns);
	return work == WORK_LASTING ? SCAN_DONE : TREE_SKIP;
}

static int scan_host(struct ignored_tree *tree)
{
	const struct change *root = tree->root;
	struct fingerprint found;

	int r = cursor_look(&tree->checker->host, root->host_path, &found);
	if (r < 0 || !S_ISDIR(found.mode))
		return r;
	for (size_t i = root->index; r == 0 && i < tree->end; i++)
		r = note_record(tree, tree->checker->changes->records[i]);
	if (r == 0 && names_changed(tree, root, &found))
		tree->work = WORK_LASTING;
	if (r == 0 && tree->work != WORK_LASTING)
		r = tree_walk(AT_FDCWD, root->host_path, visit_host, tree);

	path_map_free(&tree->recorded);
	path_map_free(&tree->shared);
	return path_leads_nowhere(r) ? 0 : MIN(r, 0);
}

/* ---- The verdict ---- */

/* Leaves `work` as WORK_NONE unless both sides changed the tree. */
static int find_host_work(struct ignored_tree *tree)
{
	const struct change *root = tree->root;
	const struct step *root_step = step_at(tree, root->index);
	bool session = false, host = false;

	for (size_t i = root->index; i < tree->end; i++) {
		session |= changes_host(step_at(tree, i));
		host |= met_host_work(step_at(tree, i));
	}
	if (session && host)
		tree->work = WORK_REPLACEABLE;
	if (!session || !S_ISDIR(root->after.mode) || root->kind == CHANGE_RENAMED)
		return 0;
	if (!root_step || S_ISDIR(root_step->detail->host.mode))
		return scan_host(tree);
	if (host && root->kind != CHANGE_ADDED && root->kind != CHANGE_TYPE)
		tree->work = WORK_LASTING; /* the host has removed it all */
	return 0;
}

/* Steps that agreed are taken back in, so that either side can be chosen for the whole tree. */
static int join_conflict(struct checker *checker, struct step *step, const struct change *root)
{
	const struct change *change = step->change;
	int r = 0;

	if (step->fate == FATE_AGREE && change->kind == CHANGE_ADDED) {
		step->fate = FATE_APPLY;
		if (S_ISDIR(step->detail->host.mode))
			r = judge_emptied(checker, step);
	}
	if (step->fate != FATE_APPLY || (change->kind == CHANGE_NONE && !step->conflict) ||
	    step->conflict >= CONFLICT_IN_USE ||
	    (step->conflict == CONFLICT_PARENT && step->detail->conflict_path))
		return r;
	step->conflict = CONFLICT_NONE;
	step->detail->unit = root;
	return r < 0 ? r : set_conflict(step, CONFLICT_IGNORED_TREE, NULL);
}

static int judge_ignored_tree(struct ignored_tree *tree)
{
	int r = find_host_work(tree);

	for (size_t i = tree->root->index; r == 0 && tree->work && i < tree->end; i++) {
		struct step *step = step_at(tree, i);

		if (!step)
			continue;
		note_host_work(step, tree->work_ns);
		step->mixes_trees = tree->work == WORK_LASTING;
		r = join_conflict(tree->checker, step, tree->root);
	}
	return r;
}

int judge_ignored_trees(struct checker *checker)
{
	const struct change_list *changes = checker->changes;
	int r = 0;

	for (size_t i = 0; r == 0 && i < changes->count;) {
		struct ignored_tree tree = { checker, changes->records[i], i + 1,
					     .since_ns = INT64_MAX };

		if (tree.root->ignored_length > 0 && S_ISDIR(change_mode(tree.root))) {
			while (tree.end < changes->count &&
			       path_is_within(changes->records[tree.end]->path, tree.root->path))
				tree.end++;
			r = judge_ignored_tree(&tree);
		}
		i = tree.end;
	}
	return r;
}
