/* Conflicts that no single path shows: they lie in what the host has beneath a directory. */
#include <string.h>
#include <sys/param.h>

#include "base/tree.h"
#include "journal/commit/plan/checker.h"

struct host_scan {
	struct checker *checker;
	struct step *step;
	int64_t since_ns;
};

static int run_scan(struct host_scan *scan, const char *path,
		    int (*visit)(const struct tree_entry *entry, void *context))
{
	int r = tree_walk(AT_FDCWD, path, visit, scan);

	return path_leads_nowhere(r) ? 0 : r;
}

static bool has_record(const struct host_scan *scan, const struct tree_entry *entry)
{
	const struct change *directory = scan->step->change;
	scoped_buffer path = { 0 };

	if (!change_is_remade(directory))
		return false;
	if (path_map_find(&scan->checker->plan->staying, entry->path))
		return true;
	return buffer_add_string(&path, directory->path) == 0 &&
	       path_append(&path, entry->name) == 0 &&
	       changes_find(scan->checker->changes, path.data);
}

/* It goes on into a stranger: the user may choose to remove that, but never a hidden file in it. */
static int visit_emptied(const struct tree_entry *entry, void *context)
{
	struct host_scan *scan = context;
	const size_t top_length = strlen(scan->step->change->host_path);
	const bool direct = !strchr(entry->path + top_length + 1, '/');

	if (path_map_find(&scan->checker->vacated, entry->path) ||
	    (direct && has_record(scan, entry)))
		return TREE_SKIP;

	const bool hidden = is_off_limits(scan->checker->changes, entry->path);
	int r = set_conflict(scan->step, hidden ? CONFLICT_OFF_LIMITS : CONFLICT_HOST_ADDED,
			     entry->path);
	note_host_work(scan->step, timespec_to_ns(entry->st.st_ctim));
	if (r == 0 && !hidden)
		r = judge_use(scan->checker, scan->step, entry->path);
	if (r < 0)
		return r;
	return hidden ? SCAN_DONE : tree_skip_unreadable(entry);
}

int judge_emptied(struct checker *checker, struct step *step)
{
	struct host_scan scan = { .checker = checker, .step = step };

	return MIN(run_scan(&scan, step->change->host_path, visit_emptied), 0);
}

static int visit_moved(const struct tree_entry *entry, void *context)
{
	struct host_scan *scan = context;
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
	if (S_ISREG(entry->st.st_mode) && journal_git.is_named_by_content(entry->path))
		return 0; /* a new one shows in its directory's time */
	note_host_work(scan->step, timespec_to_ns(entry->st.st_ctim));
	if (is_host_work(scan->checker, entry->st.st_ino, timespec_to_ns(entry->st.st_ctim),
			 scan->since_ns))
		r = set_conflict(scan->step, CONFLICT_MOVED_TREE, entry->path);
	return r < 0 ? r : tree_skip_unreadable(entry);
}

int judge_moved(struct checker *checker, struct step *step)
{
	const char *from = step->change->from;
	struct node_row node;

	int r = checker_read_node(checker, step->change->after.node, &node);
	if (r < 0)
		return r;

	struct host_scan scan = { .checker = checker, .step = step, .since_ns = node.moved_ns };
	r = run_scan(&scan, from, visit_moved);
	if (r < 0 && r != -EACCES)
		return r;
	return is_host_work(checker, step->detail->source.ino, step->detail->source.ctime_ns,
			    node.moved_ns)
		       ? set_conflict(step, CONFLICT_MOVED_TREE, from)
		       : 0;
}
