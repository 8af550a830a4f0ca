/*
 * A committed file must be newer than anything that the host built from its earlier version, and
 * the session's own products must stay newer than their sources. So times move up to the present, a
 * nanosecond apart, in the order that they had. Merged files are the newest.
 *
 * The exception is a product that may have been built from another version of a source than the
 * host will have. It is dated before that source, or before all if the host will have none.
 */
#include "journal/commit/publish/times.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "journal/commit/host/cursor.h"

/* Products that the session built before `until_ns` must be dated before `source_ns`. */
struct staleness {
	const struct plan *plan;
	int64_t until_ns, source_ns;
	int64_t last_edit_ns;
	bool lacks_source;
};

static bool is_projects_own(const struct change_list *changes, const struct change *change)
{
	return change->place == PLACE_WORKSPACE && change->ignored_length == 0 &&
	       !(change->after.flags & NODE_BUILT) &&
	       changes_git_length(changes, change->path) == 0;
}

bool times_is_source(const struct change_list *changes, const struct change *change)
{
	return S_ISREG(change->before->mode) && is_projects_own(changes, change);
}

static const char *const build_files[] = { "Makefile",	  "makefile",	    "GNUmakefile",
					   "Makefile.in", "Makefile.am",    "build.ninja",
					   "meson.build", "CMakeLists.txt", "Cargo.toml" };

bool times_is_build_file(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(build_files); i++)
		if (strcmp(name, build_files[i]) == 0)
			return true;
	return false;
}

static bool has_build_file(const char *workspace)
{
	scoped_fd fd = path_open(AT_FDCWD, workspace, O_PATH | O_DIRECTORY, 0);

	for (size_t i = 0; fd >= 0 && i < ARRAY_SIZE(build_files); i++)
		if (faccessat(fd, build_files[i], F_OK, 0) == 0)
			return true;
	return false;
}

/* Nothing on the host was built from a new file, so where builds happen it may be a product. */
static bool may_be_product(const struct plan *plan, const struct arrival *arrival, bool builds)
{
	const struct change *change = arrival->step ? arrival->step->change : NULL;

	if (!change || !S_ISREG(arrival->type) || arrival->way != ARRIVES_STAGED ||
	    changes_git_length(plan->changes, change->path) > 0)
		return false;
	return change->ignored_length > 0 || (change->after.flags & NODE_BUILT) ||
	       (builds && change->kind == CHANGE_ADDED);
}

/* Whether a build may have used it, while no file of the host's could be newer in its place. */
static bool is_new_source(const struct change_list *changes, const struct change *change)
{
	if (change->kind == CHANGE_NONE || change->kind == CHANGE_METADATA ||
	    change->held == HELD_RISKY || !is_projects_own(changes, change))
		return false;
	if (S_ISDIR(change->after.mode))
		return change->kind == CHANGE_RENAMED;
	return change->kind == CHANGE_RENAMED || !S_ISREG(change->before->mode);
}

/* A change that does not reach the host, or one that was discarded, which left a new time. */
static int note_other_version(struct staleness *staleness, const struct change *change,
			      struct cursor *host)
{
	const struct step *step = plan_step_of(staleness->plan, change);
	const bool is_left = !step || step->fate == FATE_KEEP || step->fate == FATE_DROP;
	const bool is_touched =
		change->kind == CHANGE_NONE && (change->after.flags & NODE_OWNS_TIMES);
	struct fingerprint found;

	staleness->lacks_source |= is_left && is_new_source(staleness->plan->changes, change);
	if (!times_is_source(staleness->plan->changes, change) || change->kind == CHANGE_METADATA ||
	    (change->kind == CHANGE_NONE ? !is_touched : !is_left))
		return 0;

	int r = cursor_look(host, change->from ?: change->host_path, &found);
	if (r < 0 || found.mode == 0)
		return r == -EACCES ? 0 : r;
	staleness->until_ns =
		MAX(staleness->until_ns, is_touched ? change->after.mtime_ns : INT64_MAX);
	staleness->source_ns = MIN(staleness->source_ns, found.mtime_ns);
	return 0;
}

/* Finds the host's edits of files that the session has read. */
static int note_host_edit(const struct tree_entry *entry, void *context)
{
	struct staleness *staleness = context;
	const struct change_list *changes = staleness->plan->changes;
	const int64_t mtime_ns = timespec_to_ns(entry->st.st_mtim);
	struct fingerprint read;

	if (S_ISDIR(entry->st.st_mode)) {
		const struct change *change = changes_find(changes, entry->path);

		if (strcmp(entry->name, ".git") == 0 || (change && change->ignored_length > 0))
			return TREE_SKIP;
		return tree_skip_unreadable(entry);
	}
	if (store_get_read(changes->source.store, entry->path, &read) < 0)
		return 0;
	staleness->last_edit_ns = MAX(staleness->last_edit_ns, mtime_ns);

	/* A session that holds its base goes on building from what it read, however late. */
	const struct change *change = changes_find(changes, entry->path);
	if (read.mtime_ns != mtime_ns && (!change || change->kind == CHANGE_NONE)) {
		staleness->until_ns = INT64_MAX;
		staleness->source_ns = MIN(staleness->source_ns, mtime_ns);
	}
	return 0;
}

static int find_staleness(struct staleness *staleness)
{
	const struct change_list *changes = staleness->plan->changes;
	scoped_cursor host = HOST_CURSOR;

	for (size_t i = 0; i < changes->count; i++) {
		int r = note_other_version(staleness, changes->records[i], &host);
		if (r < 0)
			return r;
	}

	int r = tree_walk(AT_FDCWD, changes->source.workspace, note_host_edit, staleness);
	return path_leads_nowhere(r) ? 0 : r;
}

/* Dates a stale product, and says whether it is one. */
static bool hold_back(const struct staleness *staleness, struct arrival *product)
{
	if ((product->step->change->after.flags & NODE_BUILT) &&
	    (staleness->lacks_source || product->mtime_ns == STALE_PRODUCT_NS)) {
		product->mtime_ns = STALE_PRODUCT_NS;
		return true;
	}
	if (product->mtime_ns > staleness->until_ns)
		return product->mtime_ns < staleness->last_edit_ns;

	/* A whole second, since a filesystem may keep no less. */
	product->mtime_ns = MIN(product->mtime_ns, staleness->source_ns - NS_PER_SECOND);
	return true;
}

/* Dated back on purpose, as by tar, and with no earlier version that anything was built from. */
static bool keeps_time(const struct plan *plan, const struct arrival *arrival)
{
	return !arrival->content && !arrival->replaces &&
	       arrival->mtime_ns < plan->session_began_ns;
}

static int compare_times(const void *a, const void *b)
{
	const int64_t x = (*(struct arrival *const *)a)->mtime_ns;
	const int64_t y = (*(struct arrival *const *)b)->mtime_ns;

	return (x > y) - (x < y);
}

int times_assign(const struct layout *layout)
{
	const struct plan *plan = layout->plan;
	const size_t count = layout->arrivals.count;
	const bool builds = has_build_file(plan->changes->source.workspace);
	const int64_t now_ns = clock_ns(CLOCK_REALTIME);
	scoped_free struct arrival **by_time = calloc(count + 1, sizeof(struct arrival *));
	struct staleness staleness = { plan, INT64_MIN, INT64_MAX, INT64_MIN };
	bool has_products = false;

	if (!by_time)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		struct arrival *arrival = by_time[i] = layout->arrivals.items[i];

		if (arrival->content)
			arrival->mtime_ns = now_ns;
		has_products |= may_be_product(plan, arrival, builds);
	}

	int r = has_products ? find_staleness(&staleness) : 0;
	if (r < 0)
		return r;
	qsort(by_time, count, sizeof(struct arrival *), compare_times);

	int64_t previous_ns = INT64_MIN, next_ns = now_ns;
	for (size_t i = 0; i < count; i++) {
		if ((may_be_product(plan, by_time[i], builds) &&
		     hold_back(&staleness, by_time[i])) ||
		    keeps_time(plan, by_time[i]))
			continue;
		next_ns += by_time[i]->mtime_ns != previous_ns;
		previous_ns = by_time[i]->mtime_ns;
		by_time[i]->mtime_ns = MAX(previous_ns, next_ns);
	}
	return 0;
}
