#include "journal/commit/layout/origins.h"

#include <fcntl.h>

#include "journal/commit/layout/volume.h"
#include "journal/commit/plan/sides.h"

/* A record whose `after` is a file with several names, or from another name. */
struct shared_name {
	const struct change *change;
	struct arrival *arrival;
};

static int compare_shared(const void *a, const void *b)
{
	const struct change *x = ((const struct shared_name *)a)->change;
	const struct change *y = ((const struct shared_name *)b)->change;

	if (x->after.node != y->after.node)
		return x->after.node < y->after.node ? -1 : 1;
	return (x->index > y->index) - (x->index < y->index);
}

int origins_init(struct origins *origins, struct layout *layout)
{
	const struct change_list *changes = layout->plan->changes;

	*origins = (struct origins){ layout, HOST_CURSOR };
	origins->shared = calloc(changes->count + 1, sizeof(*origins->shared));
	if (!origins->shared)
		return -ENOMEM;
	for (size_t i = 0; i < changes->count; i++)
		if (changes->records[i]->after.names > 1)
			origins->shared[origins->shared_count++].change = changes->records[i];
	qsort(origins->shared, origins->shared_count, sizeof(*origins->shared), compare_shared);
	return 0;
}

void origins_free(struct origins *origins)
{
	cursor_free(&origins->host);
	free(origins->shared);
}

/* Whether the host's file at this name is, and stays, the session's. */
static bool stays(const struct plan *plan, const struct change *change)
{
	const struct step *step = plan_step_of(plan, change);

	return change->kind == CHANGE_NONE || (step && step->keeps_content);
}

static bool same_replacement(const struct arrival *a, const struct arrival *b)
{
	return a->content && b->content ? buffer_equal(a->content, b->content)
					: a->content == b->content;
}

static int on_one_volume(const char *a, const char *b)
{
	scoped_fd a_fd = path_open(AT_FDCWD, a, O_PATH, 0);
	scoped_fd b_fd = path_open(AT_FDCWD, b, O_PATH, 0);
	struct volume a_volume = { 0 }, b_volume = { 0 };

	int r = a_fd < 0 ? a_fd : volume_of(a_fd, &a_volume);
	if (r == 0)
		r = b_fd < 0 ? b_fd : volume_of(b_fd, &b_volume);
	return r < 0 ? r : volume_equal(a_volume, b_volume);
}

/* Gives 1, or 0 if the file is on another filesystem. */
static int take_from_host(struct origins *origins, struct arrival *arrival, const char *origin)
{
	struct departure *departure = layout_departure(origins->layout, origin);
	scoped_buffer dir = { 0 };

	int r = parent_of(origin, &dir) < 0 ? -ENOMEM : on_one_volume(dir.data, arrival->host_dir);
	if (r <= 0)
		return r;

	arrival->origin = origin;
	arrival->way = departure && !departure->becomes ? ARRIVES_MOVED : ARRIVES_LINKED;
	if (arrival->way == ARRIVES_MOVED)
		departure->becomes = arrival;
	if (departure)
		arrival->version = departure->version;
	else
		r = cursor_look(&origins->host, origin, &arrival->version);
	return r < 0 ? r : 1;
}

/* Joins a new file to another of its names: one that the host keeps, or one staged before it. */
static int join_other_name(struct origins *origins, struct arrival *arrival)
{
	const struct change *change = arrival->step->change;
	const struct shared_name key = { change };
	struct shared_name *const first = origins->shared;
	struct shared_name *const end = first + origins->shared_count;
	struct shared_name *own =
		bsearch(&key, first, origins->shared_count, sizeof(key), compare_shared);

	if (!own)
		return 0;
	own->arrival = arrival;

	struct shared_name *name = own;
	while (name > first && name[-1].change->after.node == change->after.node)
		name--;
	for (; name < end && name->change->after.node == change->after.node; name++) {
		if (name == own)
			continue;
		if (name->arrival && name->arrival->way == ARRIVES_STAGED &&
		    same_replacement(name->arrival, arrival)) {
			arrival->linked_with = name->arrival;
			return 0;
		}
		if (arrival->content || !stays(origins->layout->plan, name->change))
			continue;

		struct fingerprint found;
		int r = cursor_look(&origins->host, name->change->host_path, &found);
		if (r == 0)
			r = change->after.stored
				    ? side_matches_host(origins->layout->plan->changes,
							&change->after, name->change->host_path,
							&found)
				    : same_type(found.mode, arrival->type);
		if (r > 0)
			r = take_from_host(origins, arrival, name->change->host_path);
		if (r != 0)
			return r < 0 ? r : 0;
	}
	return 0;
}

/* Moved over another file, it would keep its old time, and `make` would not see the change. */
static bool needs_new_time(const struct step *step)
{
	const struct change_side *after = &step->change->after;

	return step->change->kind == CHANGE_MODIFIED && S_ISREG(after->mode) && after->stored &&
	       after->size <= BASE_KEPT_BYTES_MAX && after->names == 1 &&
	       step->detail->source.nlink == 1 && can_keep_owner(&step->detail->source);
}

/*
 * Whether the host's own file can serve: the session renamed it, and no more. Where its old name
 * stays, that may stand for another file of the session's, with the same bytes.
 */
static int is_unedited_host_file(const struct origins *origins, const struct step *step)
{
	const struct change *change = step->change;

	if (!comes_from_elsewhere(change) || step->content_kind != CONTENT_SESSION ||
	    step->detail->redirect || needs_new_time(step) ||
	    !same_type(step->detail->source.mode, change->after.mode) ||
	    !layout_departure(origins->layout, source_path(change)))
		return 0;
	if (S_ISDIR(change->after.mode) || !change->after.stored)
		return 1;
	return side_matches_host(origins->layout->plan->changes, &change->after,
				 source_path(change), &step->detail->source);
}

int origins_choose(struct origins *origins, struct arrival *arrival)
{
	const struct change *change = arrival->step->change;

	int r = is_unedited_host_file(origins, arrival->step);
	if (r > 0)
		r = take_from_host(origins, arrival, source_path(change));
	if (r != 0)
		return r < 0 ? r : 0;
	if (S_ISDIR(arrival->type))
		return change->kind == CHANGE_RENAMED ? -EXDEV : 0;
	return join_other_name(origins, arrival);
}
