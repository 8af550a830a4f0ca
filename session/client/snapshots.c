#include "session/client/snapshots.h"

#include <string.h>

#include "base/array.h"
#include "session/steps/timeline.h"

static int add_snapshot(const struct snapshot *snapshot, void *context)
{
	struct snapshot_list *list = context;

	if (snapshot->name[0] == '.')
		return 0;
	if (array_reserve(list->items, list->capacity, list->count + 1) < 0)
		return -ENOMEM;
	list->items[list->count++] = *snapshot;
	return 0;
}

static int oldest_first(const void *left, const void *right)
{
	const struct snapshot *a = left, *b = right;

	if (a->revision != b->revision)
		return a->revision < b->revision ? -1 : 1;
	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

int snapshots_of(const struct layer *layer, struct snapshot_list *list, struct error *err)
{
	int r = store_list_snapshots(layer->store, add_snapshot, list);

	if (r < 0)
		return store_fail(err, r, "list the snapshots");
	if (list->count > 1)
		qsort(list->items, list->count, sizeof(*list->items), oldest_first);
	return 0;
}

void snapshot_list_free(struct snapshot_list *list)
{
	free(list->items);
	*list = (struct snapshot_list){ 0 };
}

const char *snapshot_kind(const struct snapshot *snapshot)
{
	if (snapshot_name_is_numbered(snapshot->name, RUN_SNAPSHOT_PREFIX))
		return "run";
	return snapshot_name_is_numbered(snapshot->name, RESTORE_SNAPSHOT_PREFIX) ? "restore"
										  : "manual";
}

/* A snapshot of the user's own that is called like a step comes first. */
int snapshots_resolve(const struct layer *layer, const char *name, struct snapshot_name *ret_stored,
		      uint64_t *ret_revision, struct error *err)
{
	const struct session *session = layer->session;
	struct step_snapshot step;

	int r = name[0] == '.' ? -ENOENT : store_get_snapshot(layer->store, name, ret_revision);
	(void)snprintf(ret_stored->text, sizeof(ret_stored->text), "%s", name);
	if (r == -ENOENT && (r = timeline_find_snapshot(session->dir_fd, name, &step)) == 0) {
		(void)snprintf(ret_stored->text, sizeof(ret_stored->text), "%s", step.name);
		r = store_get_snapshot(layer->store, step.name, ret_revision);
	}
	if (r != -ENOENT)
		return r < 0 ? store_fail(err, r, "find the snapshot") : 0;
	error_because(err, "no_such_snapshot");
	return error_set(err, r, "session '%s' has no snapshot '%s'", session->name, name);
}

int snapshots_find(const struct layer *layer, const char *name, uint64_t *ret_revision,
		   struct error *err)
{
	return snapshots_resolve(layer, name, &(struct snapshot_name){ 0 }, ret_revision, err);
}
