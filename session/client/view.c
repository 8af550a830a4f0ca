/*
 * Attaching costs too much to do for each question, and staying attached would keep commands from
 * starting or a daemon from ending. So a view takes a short lease, which its own thread ends.
 */
#include "session/client/view.h"

#include <string.h>

#include "base/clock.h"
#include "overlay/hooks.h"
#include "policy/audit/audit.h"
#include "policy/load/resolve.h"
#include "policy/policy.h"
#include "session/daemon/assembly.h"
#include "session/daemon/view_answer.h"

/* Less than session_try_attach() waits. */
#define LEASE_NS (120 * NS_PER_MS)

/* After holding the lock: longer than anyone who waits for it sleeps between tries. */
#define YIELD_NS (60 * NS_PER_MS)

#define PATIENCE_NS (5 * NS_PER_SECOND)

struct view {
	struct session *session;
	enum view_patience patience;
	struct audit *audit;
	pthread_t keeper;

	pthread_mutex_t lock; /* guards the rest, and the session */
	pthread_cond_t changed;
	int64_t lease_end_ns; /* by CLOCK_MONOTONIC; 0 while there is no lease */
	int64_t yield_end_ns;
	bool closing;

	/* During a lease with no daemon */
	struct policy *policy;
	int layer_fd;
	struct store *store;
	struct overlay *overlay;
};

/* ---- Leases ---- */

static void note_refusal(void *context, maybe_unused enum overlay_access access, const char *path)
{
	const struct view *view = context;

	audit_record(view->audit,
		     &(struct audit_event){ AUDIT_REFUSAL, path, "read",
					    policy_judge(view->policy, path).rule->text });
}

static int open_overlay(struct view *view, struct error *err)
{
	if (session_load_policy(view->session, &view->policy, err) < 0 ||
	    session_open_layer_dir(view->session, &view->layer_fd, err) < 0)
		return error_result(err);
	if (store_open(view->layer_fd, STORE_WRITE, &view->store, err) < 0 ||
	    assembly_open_overlay(view->store, view->policy, &view->overlay, err) < 0)
		return error_wrap(err, "open session '%s'", view->session->name);
	overlay_set_hooks(view->overlay,
			  &(struct overlay_hooks){ .refused = note_refusal, .context = view });
	return 0;
}

static void end_lease(struct view *view)
{
	const bool had_lock = view->overlay != NULL;

	overlay_close(take_ptr(view->overlay));
	store_close(take_ptr(view->store));
	close_fd_at(&view->layer_fd);
	policy_free(take_ptr(view->policy));
	session_detach(view->session);
	view->lease_end_ns = 0;
	if (had_lock)
		view->yield_end_ns = clock_ns(CLOCK_MONOTONIC) + YIELD_NS;
}

static int attach(const struct view *view, struct error *err)
{
	const int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS;
	int r;

	if (view->patience == VIEW_WAITS)
		return session_attach(view->session, SESSION_WRITE, err);
	do
		r = session_try_attach(view->session, SESSION_WRITE, err);
	while (r == -EBUSY && clock_ns(CLOCK_MONOTONIC) < end_ns);
	return r;
}

static int renew_lease(struct view *view, struct error *err)
{
	if (clock_ns(CLOCK_MONOTONIC) < view->lease_end_ns)
		return 0;
	end_lease(view);

	const struct timespec yield_end = timespec_from_ns(view->yield_end_ns);
	(void)clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &yield_end, NULL);

	int r = attach(view, err);
	if (r == 0 && !session_has_daemon(view->session))
		r = open_overlay(view, err);
	if (r < 0) {
		end_lease(view);
		return r;
	}
	view->lease_end_ns = clock_ns(CLOCK_MONOTONIC) + LEASE_NS;
	pthread_cond_signal(&view->changed);
	return 0;
}

/* V3 */
static void *keep_leases(void *context)
{
	struct view *view = context;
	scoped_lock(&view->lock);

	while (!view->closing) {
		const struct timespec end = timespec_from_ns(view->lease_end_ns);

		if (view->lease_end_ns == 0)
			pthread_cond_wait(&view->changed, &view->lock);
		else if (clock_ns(CLOCK_MONOTONIC) < view->lease_end_ns)
			pthread_cond_clockwait(&view->changed, &view->lock, CLOCK_MONOTONIC, &end);
		else
			end_lease(view);
	}
	end_lease(view);
	return NULL;
}

int view_open(struct session *session, enum view_patience patience, struct view **ret,
	      struct error *err)
{
	scoped_free struct view *view = malloc(sizeof(*view));

	if (!view)
		return error_no_memory(err);
	*view = (struct view){
		.session = session,
		.patience = patience,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.layer_fd = -1,
	};
	if (audit_open(session->dir_fd, &view->audit, err) < 0)
		return error_result(err);

	int r = pthread_create(&view->keeper, NULL, keep_leases, view);
	if (r != 0) {
		audit_close(view->audit);
		return error_set(err, r, "start a thread: %m");
	}
	*ret = take_ptr(view);
	return 0;
}

void view_close(struct view *view)
{
	if (!view)
		return;
	pthread_mutex_lock(&view->lock);
	view->closing = true;
	pthread_cond_signal(&view->changed);
	pthread_mutex_unlock(&view->lock);
	pthread_join(view->keeper, NULL);
	audit_close(view->audit);
	free(view);
}

/* ---- Questions ---- */

static int ask_once(struct view *view, struct message *question, struct message *reply,
		    struct error *err)
{
	int r = renew_lease(view, err);
	if (r < 0)
		return r;
	if (view->overlay)
		return view_answer(view->overlay, &question->fields, &reply->fields, err);
	return session_call(view->session, "view", question, reply, err);
}

static int ask(struct view *view, const char *kind, const char *path, struct message *question,
	       struct message *reply, struct error *err)
{
	scoped_lock(&view->lock);

	fields_add_string(&question->fields, "question", kind);
	fields_add_string(&question->fields, "path", path);

	int r = ask_once(view, question, reply, err);
	if (r != -ECONNRESET)
		return r;

	/* The daemon has gone during the lease. */
	end_lease(view);
	message_free(reply);
	return ask_once(view, question, reply, err);
}

static int malformed(struct error *err)
{
	return error_set(err, EPROTO, "the daemon's answer to 'view' is malformed");
}

int view_stat(struct view *view, const char *path, struct stat *ret, struct error *err)
{
	scoped_message question = { 0 };
	scoped_message reply = { 0 };

	int r = ask(view, "stat", path, &question, &reply, err);
	if (r < 0)
		return r;
	return view_next_stat(&reply.fields, &(struct field){ 0 }, ret) ? 0 : malformed(err);
}

int view_read(struct view *view, const char *path, const struct view_range *range,
	      struct buffer *data, struct error *err)
{
	scoped_message question = { 0 };
	scoped_message reply = { 0 };
	struct field field = { 0 };

	fields_add_decimal(&question.fields, "ino", range->ino);
	fields_add_decimal(&question.fields, "offset", range->offset);
	fields_add_decimal(&question.fields, "size", range->size);

	int r = ask(view, "read", path, &question, &reply, err);
	if (r < 0)
		return r;
	if (!fields_next(&reply.fields, "data", &field) || field.size > range->size)
		return malformed(err);
	return buffer_add(data, field.value, field.size) < 0 ? error_no_memory(err) : 0;
}

int view_list(struct view *view, const char *path,
	      int (*visit)(void *context, const char *name, const struct stat *st), void *context,
	      struct error *err)
{
	scoped_message question = { 0 };
	scoped_message reply = { 0 };

	int r = ask(view, "list", path, &question, &reply, err);
	if (r < 0)
		return r;

	for (struct field field = { 0 }; fields_next(&reply.fields, "name", &field);) {
		const char *name = field.value;
		struct stat st;

		if (!view_next_stat(&reply.fields, &field, &st))
			return malformed(err);
		r = visit(context, name, &st);
		if (r < 0)
			return error_set(err, r, "list '%s' in the session: %m", path);
	}
	return 0;
}

struct resolution {
	struct view *view;
	struct error failure;
};

static int read_link(void *context, const char *path, struct buffer *target)
{
	struct resolution *resolution = context;
	scoped_message question = { 0 };
	scoped_message reply = { 0 };
	struct error err = { 0 };

	int r = ask(resolution->view, "stat", path, &question, &reply, &err);
	if (r == -ENOENT || r == -ENOTDIR || r == -EACCES)
		return 0;
	if (r < 0) {
		resolution->failure = err;
		return r;
	}
	return buffer_add_string(target, fields_string(&reply.fields, "target") ?: "");
}

int view_resolve(struct view *view, const char *path, struct buffer *resolved, struct error *err)
{
	struct resolution resolution = { view };

	int r = resolve_with(&(struct link_reader){ read_link, &resolution }, path, resolved);
	if (r == 0)
		return 0;
	if (!resolution.failure.code)
		return error_set(err, r, "resolve '%s' in the session: %m", path);
	*err = resolution.failure;
	return r;
}
