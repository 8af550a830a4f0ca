#include "session/client/layer.h"

#include <sys/file.h>

#include "policy/policy.h"
#include "session/state/files.h"

static int open_through_daemon(struct layer *layer, struct error *err)
{
	scoped_message reply = { 0 };

	int r = session_call(layer->session, "freeze", NULL, &reply, err);
	if (r < 0)
		return r;
	layer->revision = fields_number(&reply.fields, "revision");
	layer->commands_running = fields_number(&reply.fields, "busy");
	return store_open(layer->dir_fd, STORE_READ, &layer->store, err);
}

static int open_for_reading(struct layer *layer, struct error *err)
{
	/* Attaching has tried to recover it, and met damage. */
	if (store_needs_recovery(layer->dir_fd))
		return store_fail(err, -EBADMSG, "recover the layer");

	int r = store_open(layer->dir_fd, STORE_READ, &layer->store, err);
	if (r == 0)
		layer->revision = store_revision(layer->store);
	return r;
}

int layer_open(struct session *session, enum session_access access, struct layer **ret,
	       struct error *err)
{
	int r = access == SESSION_READ ? session_attach(session, access, err)
				       : session_attach_daemon(session, DAEMON_WRITES, err);
	if (r < 0)
		return r;

	scoped_layer *layer = malloc(sizeof(*layer));
	if (!layer) {
		session_detach(session);
		return error_no_memory(err);
	}
	*layer = (struct layer){ .session = session, .dir_fd = -1 };

	if (session_load_policy(session, &layer->policy, err) < 0 ||
	    session_open_layer_dir(session, &layer->dir_fd, err) < 0)
		return error_result(err);

	r = session_has_daemon(session) ? open_through_daemon(layer, err)
					: open_for_reading(layer, err);
	if (r < 0)
		return error_wrap(err, "open session '%s'", session->name);
	*ret = take_ptr(layer);
	return 0;
}

void layer_close(struct layer *layer)
{
	if (!layer)
		return;
	store_close(layer->store);
	policy_free(layer->policy);
	close_fd_at(&layer->dir_fd);
	session_detach(layer->session);
	free(layer);
}

static int amend_for_commit(void *context, const struct buffer *amendment, struct buffer *findings,
			    struct error *err)
{
	struct layer *layer = context;
	scoped_message request = { .payload = amendment }, reply = { 0 };
	struct field field = { 0 };

	/* Whatever amends a layer can be taken back, which needs the session. */
	int r = session_is_kept(layer->session) ? 0 : session_keep(layer->session, err);
	if (r < 0)
		return r;

	r = session_call(layer->session, "amend", &request, &reply, err);
	if (r < 0 || !fields_next(&reply.fields, "findings", &field))
		return r;
	return buffer_add(findings, field.value, field.size) < 0 ? error_no_memory(err) : 0;
}

int layer_set_snapshot(struct layer *layer, const char *name, uint64_t revision, struct error *err)
{
	scoped_message request = { 0 };

	fields_add_string(&request.fields, "name", name);
	fields_add_decimal(&request.fields, "revision", revision);
	return session_call(layer->session, "snapshot", &request, NULL, err);
}

static int set_snapshot_for_commit(void *layer, const char *name, uint64_t revision,
				   struct error *err)
{
	return layer_set_snapshot(layer, name, revision, err);
}

static int pause_host(void *context, struct error *err)
{
	const struct layer *layer = context;

	return session_call(layer->session, "pause", NULL, NULL, err);
}

/* If this fails, the connection is lost, which ends the pause too. */
static void resume_host(void *context)
{
	const struct layer *layer = context;

	(void)session_call(layer->session, "resume", NULL, NULL, &(struct error){ 0 });
}

struct commit_session layer_commit_session(struct layer *layer)
{
	return (struct commit_session){
		.home_fd = layer->session->home_fd,
		.dir_fd = layer->session->dir_fd,
		.id = layer->session->id,
		.name = layer->session->name,
		.workspace = layer->session->workspace,
		.store = layer->store,
		.amend = amend_for_commit,
		.set_snapshot = set_snapshot_for_commit,
		.pause_host = pause_host,
		.resume_host = resume_host,
		.context = layer,
		.policy = layer->policy,
	};
}

int layer_load_changes(const struct layer *layer, struct change_list **ret, struct error *err)
{
	const struct change_source source = {
		.store = layer->store,
		.revision = layer->revision,
		.workspace = layer->session->workspace,
		.policy = layer->policy,
	};

	return changes_load(&source, ret, err);
}

int layer_drop_session(struct layer *layer, struct error *err)
{
	struct session *session = layer->session;

	if (session->named || session_is_kept(session))
		return 0;
	if (session_has_daemon(session))
		return session_call(session, "drop", NULL, NULL, err);

	/* No writer can have come between: only another reader, who then keeps the session. */
	if (flock(session->lock_fd, LOCK_EX | LOCK_NB) < 0)
		return 0;

	int r = session_withdraw(session, err);
	return r < 0 ? r : session_delete(session, err);
}
