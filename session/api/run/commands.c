#include "session/api/run/commands.h"

#include "base/array.h"
#include "session/control/spare.h"
#include "session/state/detached.h"

/* Leaves the reply empty if the session is not running. */
static int call_if_running(struct session *session, const char *name, struct message *request,
			   struct message *reply, struct error *err)
{
	int r = session_try_attach(session, SESSION_READ, err);
	if (r < 0)
		return r == -EBUSY ? 0 : r;
	if (session_is_running(session))
		r = session_call(session, name, request, reply, err);
	session_detach(session);
	return r;
}

static uint64_t next_number(const struct fields *fields, const char *key, struct field *field)
{
	return fields_next(fields, key, field) ? strtoull(field->value, NULL, 10) : 0;
}

int api_ps(struct session *session, struct ps_result *result, struct error *err)
{
	const struct fields *reply = &result->reply.fields;

	if (call_if_running(session, "commands", NULL, &result->reply, err) < 0)
		return error_result(err);

	for (struct field field = { 0 }; fields_next(reply, "line", &field);) {
		if (array_reserve(result->items, result->capacity, result->count + 1) < 0)
			return error_no_memory(err);

		struct ps_command *command = &result->items[result->count++];
		command->line = field.value;
		command->number = (unsigned)next_number(reply, "number", &field);
		command->detached = next_number(reply, "detached", &field);
		command->started_ns = (int64_t)next_number(reply, "started", &field);
	}
	return 0;
}

void ps_result_free(struct ps_result *result)
{
	free(result->items);
	message_free(&result->reply);
}

int api_kill(struct session *session, const struct kill_request *request,
	     struct kill_result *result, struct error *err)
{
	scoped_message message = { 0 }, reply = { 0 };
	scoped_detached ended = NO_DETACHED;

	fields_add_decimal(&message.fields, "number", request->number);
	fields_add_decimal(&message.fields, "force", request->force);
	if (call_if_running(session, "kill", &message, &reply, err) < 0)
		return error_result(err);

	result->was_running = fields_number(&reply.fields, "running");
	if (result->was_running ||
	    detached_open(session, request->number, &ended, &(struct error){ 0 }) == 0)
		return 0;
	error_because(err, "no_such_command");
	return error_set(err, ENOENT, "session '%s' has no command %u", session->name,
			 request->number);
}

int api_stop(struct session *session, const struct stop_request *request,
	     struct kill_result *result, struct error *err)
{
	return session_stop(session, request->manner, &result->was_running, err);
}

void api_stop_spares(void)
{
	scoped_fd home_fd = -1;

	if (session_open_home(&home_fd, &(struct error){ 0 }) == 0 && home_fd >= 0)
		spares_dismiss(home_fd);
}
