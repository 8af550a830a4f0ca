#include "session/client/view.h"

#include <string.h>

#include "base/clock.h"
#include "policy/load/resolve.h"

/* Once a daemon has retired: longer than the one who waits for the lock sleeps between tries. */
#define YIELD_US 60000

#define PATIENCE_NS (5 * NS_PER_SECOND)

struct view {
	pthread_mutex_t lock; /* guards the session */
	struct session *session;
	enum view_patience patience;
	enum daemon_role role; /* the least that can answer */
};

int view_open(struct session *session, enum view_patience patience, struct view **ret,
	      struct error *err)
{
	struct view *view = malloc(sizeof(*view));

	if (!view)
		return error_no_memory(err);
	*view = (struct view){ PTHREAD_MUTEX_INITIALIZER, session, patience, DAEMON_READS };
	*ret = view;
	return 0;
}

void view_close(struct view *view)
{
	if (!view)
		return;
	session_detach(view->session);
	free(view);
}

static int attach(const struct view *view, struct error *err)
{
	const int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS;
	int r;

	if (view->patience == VIEW_WAITS)
		return session_attach_daemon(view->session, view->role, err);
	do
		r = session_try_attach_daemon(view->session, view->role, err);
	while (r == -EBUSY && clock_ns(CLOCK_MONOTONIC) < end_ns);
	return r;
}

/* -ECONNRESET if the daemon has gone since the last question. */
static int ask_once(const struct view *view, struct message *question, struct message *reply,
		    struct error *err)
{
	struct session *session = view->session;

	/* VIEW3. The question goes first: "watch" may be the end of the daemon. */
	const bool fresh = session->attachments == 0;
	if (fresh && attach(view, err) < 0)
		return error_result(err);

	int r = session_call(session, "view", question, reply, err);
	if (r == -ECONNRESET || r == -ETIMEDOUT || r == -EROFS)
		session_detach(session);
	else if (fresh)
		(void)session_call(session, "watch", NULL, NULL, &(struct error){ 0 });
	return r;
}

static int ask(struct view *view, const char *kind, const char *path, struct message *question,
	       struct message *reply, struct error *err)
{
	scoped_lock(&view->lock);

	fields_add_string(&question->fields, "question", kind);
	fields_add_string(&question->fields, "path", path);

	int r = ask_once(view, question, reply, err);
	if (r != -ECONNRESET && r != -EROFS)
		return r;

	if (r == -EROFS)
		view->role = DAEMON_WRITES; /* VIEW2 */
	else
		(void)usleep(YIELD_US);
	message_free(reply);
	r = ask_once(view, question, reply, err);
	view->role = DAEMON_READS;
	return r;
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

int view_substitutes(struct view *view, struct substitutes *substitutes, struct error *err)
{
	scoped_message question = { 0 };
	scoped_message reply = { 0 };
	struct field field = { 0 };

	int r = ask(view, "substitutes", "/", &question, &reply, err);
	if (r < 0 || !fields_next(&reply.fields, "substitutes", &field))
		return r;
	return substitutes_parse(field.value, field.size, substitutes) < 0 ? error_no_memory(err)
									   : 0;
}

struct view_lookup {
	struct view *view;
	struct error failure;
};

static int read_link(void *context, const char *path, struct buffer *target)
{
	struct view_lookup *resolution = context;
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
	struct view_lookup resolution = { view };

	int r = resolve_with(&(struct link_reader){ read_link, &resolution }, path, resolved);
	if (r == 0)
		return 0;
	if (!resolution.failure.code)
		return error_set(err, r, "resolve '%s' in the session: %m", path);
	*err = resolution.failure;
	return r;
}
