/* Conflicts that no single path shows: they lie in what the host has beneath a directory. */
#include <string.h>
#include <sys/param.h>

#include "base/tree.h"
#include "journal/commit/checker.h"

#define SCAN_DONE 2

struct scan {
	struct checker *checker;
	struct step *step;
	int64_t since_ns;
	struct path_map recorded; /* host paths that have a record, and so a check of their own */
};

static int run_scan(struct scan *scan, const char *path,
		    int (*visit)(const struct tree_entry *entry, void *context))
{
	int r = tree_walk(AT_FDCWD, path, visit, scan);

	path_map_free(&scan->recorded);
	return leads_nowhere(r) ? 0 : r;
}

static bool has_record(const struct scan *scan, const char *name)
{
	const struct change *directory = scan->step->change;
	scoped_buffer path = { 0 };

	return change_is_remade(directory) && buffer_add_string(&path, directory->path) == 0 &&
	       path_append(&path, name) == 0 && changes_find(scan->checker->changes, path.data);
}

/* It goes on into a stranger: the user may choose to remove that, but never a hidden file in it. */
static int visit_emptied(const struct tree_entry *entry, void *context)
{
	struct scan *scan = context;
	const size_t top_length = strlen(scan->step->change->host_path);
	const bool direct = !strchr(entry->path + top_length + 1, '/');

	if (path_map_find(&scan->checker->vacated, entry->path) ||
	    (direct && has_record(scan, entry->name)))
		return TREE_SKIP;

	const bool hidden = is_off_limits(scan->checker->changes, entry->path);
	int r = set_conflict(scan->step, hidden ? CONFLICT_OFF_LIMITS : CONFLICT_HOST_ADDED,
			     entry->path);
	if (r < 0)
		return r;
	return hidden ? SCAN_DONE : descend_if_readable(entry);
}

int judge_emptied(struct checker *checker, struct step *step)
{
	struct scan scan = { .checker = checker, .step = step };

	return MIN(run_scan(&scan, step->change->host_path, visit_emptied), 0);
}

static int visit_moved(const struct tree_entry *entry, void *context)
{
	struct scan *scan = context;
	const struct change *change = scan->step->change;
	scoped_buffer new_path = { 0 };

	int r = buffer_printf(&new_path, "%s%s", change->path, entry->path + strlen(change->from));
	if (r < 0)
		return r;
	if (is_off_limits(scan->checker->changes, entry->path) ||
	    is_off_limits(scan->checker->changes, new_path.data)) {
		r = set_conflict(scan->step, CONFLICT_OFF_LIMITS, entry->path);
		return r < 0 ? r : SCAN_DONE;
	}
	if (timespec_to_ns(entry->st.st_ctim) > scan->since_ns)
		r = set_conflict(scan->step, CONFLICT_MOVED_TREE, entry->path);
	return r < 0 ? r : descend_if_readable(entry);
}

static int read_node(const struct checker *checker, uint64_t id, struct node_row *ret)
{
	const struct change_source *source = &checker->changes->source;

	return store_get_node(source->store, source->revision, id, ret);
}

int judge_moved(struct checker *checker, struct step *step)
{
	const char *from = step->change->from;
	struct node_row node;

	int r = read_node(checker, step->change->after.node, &node);
	if (r < 0)
		return r;

	struct scan scan = { .checker = checker, .step = step, .since_ns = node.moved_ns };
	r = run_scan(&scan, from, visit_moved);
	if (r < 0 && r != -EACCES)
		return r;
	return step->source.ctime_ns > node.moved_ns ? set_conflict(step, CONFLICT_MOVED_TREE, from)
						     : 0;
}

/* ---- Ignored trees: half of one `npm install` and half of another is neither ---- */

/* The records of a tree, which follow each other. */
struct ignored_tree {
	const struct change *root;
	size_t end;
};

static struct step *step_at(const struct checker *checker, size_t index)
{
	return checker->plan->by_record[index];
}

static bool changes_host(const struct step *step)
{
	return step && step->fate == FATE_APPLY && step->change->kind != CHANGE_NONE;
}

static int visit_ignored(const struct tree_entry *entry, void *context)
{
	const struct scan *scan = context;

	if (!path_map_find(&scan->recorded, entry->path) &&
	    timespec_to_ns(entry->st.st_ctim) > scan->since_ns)
		return SCAN_DONE;
	return descend_if_readable(entry);
}

/* Notes a record, and moves since_ns back to when the session last changed its node. */
static int note_record(struct scan *scan, const struct change *root, const struct change *change)
{
	struct node_row node;

	int r = path_map_add(&scan->recorded, change->from ? &change->from : &change->host_path);
	if (r < 0 || change->kind == CHANGE_NONE)
		return r;

	r = read_node(scan->checker,
		      change->after.node ? change->after.node : change->parent->after.node, &node);
	if (r < 0 || !(node.flags & (NODE_OWNS_TIMES | NODE_OWNS_CONTENT)))
		return r == -ENOENT ? 0 : r;

	/* An undo renews ctime. Archives date mtime back, to before anything happened in the tree.
	 */
	scan->since_ns = MIN(scan->since_ns, node.ctime_ns);
	if (node.mtime_ns >= root->before.base.mtime_ns)
		scan->since_ns = MIN(scan->since_ns, node.mtime_ns);
	return 0;
}

/* Whether the host has changed the tree at paths that the session has not. */
static int host_changed_elsewhere(struct checker *checker, const struct ignored_tree *tree)
{
	struct scan scan = { .checker = checker, .since_ns = INT64_MAX };
	int r = 0;

	for (size_t i = tree->root->index; r == 0 && i < tree->end; i++)
		r = note_record(&scan, tree->root, checker->changes->records[i]);
	if (r < 0) {
		path_map_free(&scan.recorded);
		return r;
	}
	if (tree->root->kind == CHANGE_ADDED)
		scan.since_ns = INT64_MIN;
	return run_scan(&scan, tree->root->host_path, visit_ignored);
}

static int both_changed(struct checker *checker, const struct ignored_tree *tree)
{
	const struct step *root = step_at(checker, tree->root->index);
	bool session = false, host = false;

	for (size_t i = tree->root->index; i < tree->end; i++) {
		const struct step *step = step_at(checker, i);

		session |= changes_host(step);
		host |= step && (step->content_kind == CONTENT_MERGED ||
				 (step->conflict && step->conflict < CONFLICT_IGNORED_TREE));
	}
	if (!session || host)
		return session;
	if (!S_ISDIR(tree->root->after.mode) || tree->root->kind == CHANGE_RENAMED ||
	    (root && !S_ISDIR(root->host.mode)))
		return 0;
	return host_changed_elsewhere(checker, tree);
}

/* Steps that agreed are taken back in, so that either side can be chosen for the whole tree. */
static int join_conflict(struct checker *checker, struct step *step)
{
	const struct change *change = step->change;
	int r = 0;

	if (step->fate == FATE_AGREE && change->kind == CHANGE_ADDED) {
		step->fate = FATE_APPLY;
		if (S_ISDIR(step->host.mode))
			r = judge_emptied(checker, step);
	}
	if (step->fate != FATE_APPLY || (change->kind == CHANGE_NONE && !step->conflict) ||
	    step->conflict == CONFLICT_OFF_LIMITS ||
	    (step->conflict == CONFLICT_PARENT && step->conflict_path))
		return r;
	step->conflict = CONFLICT_NONE;
	return r < 0 ? r : set_conflict(step, CONFLICT_IGNORED_TREE, NULL);
}

static int judge_ignored_tree(struct checker *checker, const struct ignored_tree *tree)
{
	int r = both_changed(checker, tree);

	if (r <= 0)
		return r;
	r = 0;
	for (size_t i = tree->root->index; r == 0 && i < tree->end; i++)
		if (step_at(checker, i))
			r = join_conflict(checker, step_at(checker, i));
	return r;
}

int judge_ignored_trees(struct checker *checker)
{
	const struct change_list *changes = checker->changes;
	int r = 0;

	for (size_t i = 0; r == 0 && i < changes->count;) {
		struct ignored_tree tree = { changes->records[i], i + 1 };

		if (tree.root->ignored_length > 0 && S_ISDIR(change_mode(tree.root))) {
			while (tree.end < changes->count &&
			       path_is_within(changes->records[tree.end]->path, tree.root->path))
				tree.end++;
			r = judge_ignored_tree(checker, &tree);
		}
		i = tree.end;
	}
	return r;
}
