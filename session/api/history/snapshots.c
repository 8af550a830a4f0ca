#include "session/api/history/snapshots.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "journal/commit/publish/commit_lock.h"
#include "journal/commit/publish/history.h"
#include "policy/audit/audit.h"
#include "session/api/changes/hold.h"
#include "session/client/launch.h"
#include "session/client/suspend.h"
#include "session/state/create.h"
#include "session/state/files.h"
#include "session/state/memory.h"
#include "session/state/names.h"

/* Followed by the revision. */
#define UNNAMED_SNAPSHOT_PREFIX "snapshot-"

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

/* ---- Taking and dropping ---- */

int snapshot_check_name(const char *name, struct error *err)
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

static int take(struct layer *layer, const char *name, struct snapshot_name *ret, struct error *err)
{
	uint64_t taken = layer->revision;

	*ret = numbered_name(UNNAMED_SNAPSHOT_PREFIX, layer->revision);
	if (name)
		(void)snprintf(ret->text, sizeof(ret->text), "%s", name);

	int r = store_get_snapshot(layer->store, ret->text, &taken);
	if (r < 0 && r != -ENOENT)
		return store_fail(err, r, "find the snapshot");
	if (taken != layer->revision) {
		error_because(err, "snapshot_exists");
		return error_set(err, EEXIST, "session '%s' has a snapshot '%s' already",
				 layer->session->name, ret->text);
	}

	if (session_keep(layer->session, err) < 0 ||
	    layer_set_snapshot(layer, ret->text, layer->revision, err) < 0)
		return error_result(err);
	audit(layer->session, AUDIT_SNAPSHOT, ret->text, "taken");
	return 0;
}

static int drop(struct layer *layer, const char *name, struct error *err)
{
	uint64_t revision;

	int r = name[0] == '.' ? -ENOENT : store_get_snapshot(layer->store, name, &revision);
	if (r == -ENOENT) {
		error_because(err, "no_such_snapshot");
		return error_set(err, r, "session '%s' has no snapshot '%s'", layer->session->name,
				 name);
	}
	if (r < 0)
		return store_fail(err, r, "find the snapshot");
	if (layer_set_snapshot(layer, name, 0, err) < 0)
		return error_result(err);
	audit(layer->session, AUDIT_SNAPSHOT, name, "deleted");
	return 0;
}

int api_snapshot(struct session *session, const struct snapshot_request *request,
		 struct snapshot_result *result, struct error *err)
{
	scoped_layer *layer = NULL;

	if (!request->is_deletion && request->name && snapshot_check_name(request->name, err) < 0)
		return error_result(err);
	if (layer_open(session, SESSION_WRITE, &layer, err) < 0)
		return error_result(err);
	result->revision = layer->revision;
	return request->is_deletion ? drop(layer, request->name, err)
				    : take(layer, request->name, &result->name, err);
}

int api_snapshots(struct session *session, struct snapshot_list *result, struct error *err)
{
	scoped_layer *layer = NULL;

	return layer_open(session, SESSION_READ, &layer, err) ?: snapshots_of(layer, result, err);
}

/* ---- Restoring ---- */

/* What a restore goes back to. */
struct restore_target {
	const char *name;
	struct snapshot_name stored;
	uint64_t revision;
	uint64_t noted_before; /* the revision that its entry leads back to */
};

static bool is_in_workspace(const struct change *change, maybe_unused const void *context)
{
	return change->kind != CHANGE_NONE && change->place == PLACE_WORKSPACE;
}

/* `before` is 0 for the layer as it is. An entry that is there already gives way to the new one. */
static int note_restore(struct session *session, struct restore_target *target, uint64_t before,
			struct restore_result *result, struct error *err)
{
	scoped_history_entry entry = { .action = HISTORY_RESTORE,
				       .label = strdup(target->name),
				       .after = target->revision };
	const uint64_t earlier = result->entry;
	scoped_session_hold hold = NO_HOLD;
	scoped_layer *layer = NULL;

	if (hold_take_layer(&hold, session, &layer, err) < 0)
		return error_result(err);
	entry.before = target->noted_before = before ?: layer->revision;

	const struct commit_session owner = layer_commit_session(layer);
	const struct change_source source = { layer->store, entry.after, session->workspace,
					      layer->policy, entry.before };

	/* The entry matters more than its list of paths. */
	scoped_changes *changes = NULL;
	if (changes_load(&source, &changes, &(struct error){ 0 }) == 0)
		(void)history_entry_describe(&entry, changes, is_in_workspace, NULL);
	if (history_note(&owner, &entry, NULL, err) < 0)
		return error_result(err);
	result->entry = entry.id;
	return earlier ? history_remove(session->home_fd, earlier, err) : 0;
}

static void forget_restore(const struct session *session, uint64_t id)
{
	struct error ignored = { 0 };
	scoped_fd lock_fd = -1;

	if (commit_lock_take(session->home_fd, &lock_fd, &ignored) == 0)
		(void)history_remove(session->home_fd, id, &ignored);
}

/* Takes the lock that the caller has. The daemon goes back before it opens the overlay. */
static int rewind_layer(struct session *session, struct restore_target *target,
			struct restore_result *result, struct error *err)
{
	const struct daemon_launch launch = { DAEMON_WRITES, .restore = target->stored.text };
	scoped_message reply = { 0 };

	int r = session_launch(session, &launch, err)
			?: session_call(session, "restored", NULL, &reply, err);
	if (r == 0) {
		const uint64_t before = fields_number(&reply.fields, "before");

		result->before = numbered_name(RESTORE_SNAPSHOT_PREFIX, before);
		audit(session, AUDIT_RESTORE, target->stored.text, result->before.text);

		/* A command has come and gone since the entry was made. */
		if (before != target->noted_before)
			(void)note_restore(session, target, before, result, &result->untidy);
	}
	session_detach(session);
	return r;
}

/* So that a mistyped name restarts nothing. */
static int find_target(struct session *session, struct restore_target *target, struct error *err)
{
	scoped_layer *layer = NULL;

	return layer_open(session, SESSION_READ, &layer, err)
		       ?: snapshots_resolve(layer, target->name, &target->stored, &target->revision,
					    err);
}

int api_restore(struct session *session, const char *snapshot, struct restore_result *result,
		struct error *err)
{
	struct restore_target target = { snapshot };
	struct suspension suspension = { 0 };
	struct error late = { 0 };

	/* All that takes it back is durable before the layer changes. */
	if (find_target(session, &target, err) < 0 ||
	    note_restore(session, &target, 0, result, err) < 0)
		return error_result(err);

	/* A daemon that died may have gone back first. */
	int r = session_suspend(session, &suspension, err);
	const bool has_begun = r == 0;
	if (has_begun)
		r = rewind_layer(session, &target, result, err);
	if (r < 0 && (!has_begun || hold_lacks_room(err)))
		forget_restore(session, result->entry);
	if (session_resume(session, &suspension, &late) == 0 || r < 0)
		return r;
	*err = late;
	return error_wrap(err, "'%s' is restored, but session '%s' did not start again", snapshot,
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

int api_fork(struct session *parent, const struct fork_request *request, struct session **ret,
	     struct error *err)
{
	const char *name = request->name, *from = request->from;
	scoped_layer *layer = NULL;
	scoped_session *draft = NULL;
	struct snapshot_name stored;
	uint64_t revision;

	if (layer_open(parent, SESSION_READ, &layer, err) < 0 ||
	    (from && snapshots_resolve(layer, from, &stored, &revision, err) < 0) ||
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
