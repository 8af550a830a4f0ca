#include "session/client/history.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "policy/audit/audit.h"
#include "session/client/launch.h"
#include "session/client/suspend.h"
#include "session/state/create.h"
#include "session/state/files.h"
#include "session/state/memory.h"
#include "session/state/names.h"
#include "session/steps/timeline.h"

static void audit(const struct session *session, enum audit_kind kind, const char *target,
		  const char *detail)
{
	(void)audit_note(session->dir_fd, &(struct audit_event){ kind, target, detail },
			 &(struct error){ 0 });
}

static struct snapshot_name numbered_name(const char *prefix, uint64_t revision)
{
	struct snapshot_name name;

	(void)snprintf(name.text, sizeof(name.text), "%s%" PRIu64, prefix, revision);
	return name;
}

/* ---- Looking ---- */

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

int history_list(const struct layer *layer, struct snapshot_list *list, struct error *err)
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

const char *history_kind(const struct snapshot *snapshot)
{
	if (snapshot_name_is_numbered(snapshot->name, RUN_SNAPSHOT_PREFIX))
		return "run";
	return snapshot_name_is_numbered(snapshot->name, RESTORE_SNAPSHOT_PREFIX) ? "restore"
										  : "manual";
}

/* A snapshot of the user's own that is called like a step comes first. */
static int find(const struct layer *layer, const char *name, struct snapshot_name *ret_stored,
		uint64_t *ret_revision, struct error *err)
{
	const struct session *session = layer->session;
	struct step_snapshot step;

	int r = name[0] == '.' ? -ENOENT : store_get_snapshot(layer->store, name, ret_revision);
	(void)snprintf(ret_stored->text, sizeof(ret_stored->text), "%s", name);
	if (r == -ENOENT && timeline_find_snapshot(session->dir_fd, name, &step) == 0) {
		(void)snprintf(ret_stored->text, sizeof(ret_stored->text), "%s", step.name);
		r = store_get_snapshot(layer->store, step.name, ret_revision);
	}
	if (r != -ENOENT)
		return r < 0 ? store_fail(err, r, "find the snapshot") : 0;
	err->hint = "'scratchfs snapshots' lists them";
	return error_set(err, r, "session '%s' has no snapshot '%s'", session->name, name);
}

int history_find(const struct layer *layer, const char *name, uint64_t *ret_revision,
		 struct error *err)
{
	return find(layer, name, &(struct snapshot_name){ 0 }, ret_revision, err);
}

/* ---- Taking and dropping ---- */

int history_check_name(const char *name, struct error *err)
{
	static const char *const reserved[] = { RUN_SNAPSHOT_PREFIX, RESTORE_SNAPSHOT_PREFIX,
						UNNAMED_SNAPSHOT_PREFIX };

	if (name_check(name, "snapshot", err) < 0)
		return error_result(err);
	for (size_t i = 0; i < ARRAY_SIZE(reserved); i++)
		if (snapshot_name_is_numbered(name, reserved[i]))
			return error_set(err, EINVAL,
					 "'%s' cannot name a snapshot: scratchfs gives such names",
					 name);
	return 0;
}

int history_take(struct layer *layer, const char *name, struct snapshot_name *ret,
		 struct error *err)
{
	uint64_t taken = layer->revision;

	*ret = numbered_name(UNNAMED_SNAPSHOT_PREFIX, layer->revision);
	if (name)
		(void)snprintf(ret->text, sizeof(ret->text), "%s", name);

	int r = store_get_snapshot(layer->store, ret->text, &taken);
	if (r < 0 && r != -ENOENT)
		return store_fail(err, r, "find the snapshot");
	if (taken != layer->revision) {
		err->hint = "choose another name, or 'scratchfs snapshot --delete' that one";
		return error_set(err, EEXIST, "session '%s' has a snapshot '%s' already",
				 layer->session->name, ret->text);
	}

	if (session_keep(layer->session, err) < 0 ||
	    layer_set_snapshot(layer, ret->text, layer->revision, err) < 0)
		return error_result(err);
	audit(layer->session, AUDIT_SNAPSHOT, ret->text, "taken");
	return 0;
}

int history_drop(struct layer *layer, const char *name, struct error *err)
{
	uint64_t revision;

	if (history_find(layer, name, &revision, err) < 0 ||
	    layer_set_snapshot(layer, name, 0, err) < 0)
		return error_result(err);
	audit(layer->session, AUDIT_SNAPSHOT, name, "deleted");
	return 0;
}

/* ---- Restoring ---- */

/* Takes the lock that the caller has. The daemon goes back before it opens the overlay. */
static int rewind_layer(struct session *session, const char *name, struct snapshot_name *ret_before,
			struct error *err)
{
	scoped_message reply = { 0 };

	int r = session_launch(session, &(struct launch){ DAEMON_WRITES, .restore = name }, err);
	if (r == 0)
		r = session_call(session, "restored", NULL, &reply, err);
	session_detach(session);
	if (r < 0)
		return r;
	*ret_before =
		numbered_name(RESTORE_SNAPSHOT_PREFIX, fields_number(&reply.fields, "before"));
	audit(session, AUDIT_RESTORE, name, ret_before->text);
	return 0;
}

/* So that a mistyped name restarts nothing. */
static int check_exists(struct session *session, const char *name, struct snapshot_name *ret_stored,
			struct error *err)
{
	scoped_layer *layer = NULL;
	uint64_t revision;

	int r = layer_open(session, SESSION_READ, &layer, err);
	return r < 0 ? r : find(layer, name, ret_stored, &revision, err);
}

int history_restore(struct session *session, const char *name, struct snapshot_name *ret_before,
		    struct error *err)
{
	struct suspension suspension = { 0 };
	struct snapshot_name stored;
	struct error late = { 0 };

	int r = check_exists(session, name, &stored, err);
	if (r < 0)
		return r;

	r = session_suspend(session, &suspension, err);
	if (r == 0)
		r = rewind_layer(session, stored.text, ret_before, err);
	if (session_resume(session, &suspension, &late) == 0 || r < 0)
		return r;
	*err = late;
	return error_wrap(err, "'%s' is restored, but session '%s' did not start again", name,
			  session->name);
}

/* ---- Forking ---- */

static int fill_fork(const struct layer *layer, const char *from, struct session *draft,
		     struct error *err)
{
	scoped_fd dir_fd = -1;

	if (session_is_in_memory(layer->session) && memory_adopt(draft, err) < 0)
		return error_result(err);
	if (session_open_layer_dir(draft, &dir_fd, err) < 0 ||
	    store_fork(layer->store, layer->revision, from, dir_fd, err) < 0)
		return error_result(err);

	audit(draft, AUDIT_FORK, layer->session->name, "parent");
	return session_publish_durably(draft, err);
}

int history_fork(const struct layer *layer, const char *from, const char *name,
		 struct session **ret, struct error *err)
{
	scoped_session *draft = NULL;
	struct snapshot_name stored;
	uint64_t revision;

	if ((from && find(layer, from, &stored, &revision, err) < 0) ||
	    session_draft(name, layer->policy, &draft, err) < 0)
		return error_result(err);
	if (fill_fork(layer, from ? stored.text : NULL, draft, err) < 0) {
		(void)session_delete(draft, &(struct error){ 0 });
		return error_result(err);
	}

	audit(layer->session, AUDIT_FORK, name, "child");
	session_detach(draft);
	*ret = take_ptr(draft);
	return 0;
}
