/*
 * What waits under --ask. Each thread that asks sleeps on a request, which several share if they
 * ask the same. An answer makes the request's descriptor readable; the last to leave frees it.
 */
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <utlist.h>

#include "base/clock.h"
#include "fs/fs.h"
#include "policy/audit/audit.h"
#include "session/daemon/guard_state.h"

/* Each holds a thread of the daemon's. More are denied at once, so that the rest keeps working. */
#define WAITERS_MAX 32

/* The kernel interrupts a request for harmless signals too, and only once, so this is polled. */
#define KILLED_POLL_NS (100 * NS_PER_MS)

enum request_access {
	ASKED_WRITE,
	ASKED_CONNECT
};
enum request_state {
	REQUEST_WAITING,
	REQUEST_APPROVED,
	REQUEST_DENIED
};

struct guard_request {
	uint64_t id;
	enum request_access access;
	enum request_state state;
	int64_t since_ns, deadline_ns;
	size_t waiter_count;
	int answered_fd;
	bool deletes;
	uint64_t step;
	struct buffer command;
	struct guard_request *next;
	char target[];
};

static const char *access_name(const struct guard_request *request)
{
	return request->access == ASKED_WRITE ? "write" : "connect";
}

static bool is_allowed(const struct policy *policy, const struct guard_request *request)
{
	struct error ignored = { 0 };
	struct net_target target;

	if (request->access == ASKED_WRITE)
		return policy_judge_own(policy, request->target).route <= ROUTE_LAYER;
	return net_target_parse(request->target, &target, &ignored) == 0 &&
	       net_policy_check(&policy_terms(policy)->net, &target).allowed;
}

/* ---- With request_lock held ---- */

static void settle(struct guard *guard, struct guard_request *request, enum request_state state,
		   const char *how)
{
	enum audit_kind kind = state == REQUEST_APPROVED ? AUDIT_APPROVE : AUDIT_DENY;

	if (request->state != REQUEST_WAITING)
		return;
	request->state = state;
	audit_record(guard->daemon->audit,
		     &(struct audit_event){ kind, request->target, how, .id = request->id });
	(void)eventfd_write(request->answered_fd, 1);
}

/* Takes the draft's command. */
static struct guard_request *request_new(struct guard *guard, struct guard_request *draft,
					 const char *target)
{
	uint64_t timeout_ms = policy_terms(guard->daemon->policy)->ask_timeout_ms;
	scoped_fd answered_fd = eventfd(0, EFD_CLOEXEC);
	size_t size = strlen(target) + 1;
	struct guard_request *request = answered_fd < 0 ? NULL : malloc(sizeof(*request) + size);

	if (!request)
		return NULL;
	*request = (struct guard_request){
		.id = ++guard->last_request_id,
		.access = draft->access,
		.deletes = draft->deletes,
		.step = draft->step,
		.command = draft->command,
		.since_ns = clock_ns(CLOCK_REALTIME),
		.deadline_ns = timeout_ms
				       ? clock_ns(CLOCK_MONOTONIC) + (int64_t)timeout_ms * NS_PER_MS
				       : INT64_MAX,
		.answered_fd = take_fd(&answered_fd),
	};
	draft->command = (struct buffer){ 0 };
	memcpy(request->target, target, size);
	LL_APPEND(guard->requests, request);
	audit_record(guard->daemon->audit,
		     &(struct audit_event){ AUDIT_REQUEST, target, access_name(request), NULL,
					    request->id, request->deletes, request->step,
					    request->command.data });
	return request;
}

/* To approve a write is not to approve a deletion. */
static struct guard_request *find_same(const struct guard *guard, const struct guard_request *draft,
				       const char *target)
{
	struct guard_request *request;

	LL_FOREACH(guard->requests, request)
		if (request->state == REQUEST_WAITING && request->deletes == draft->deletes &&
		    strcmp(request->target, target) == 0)
			break;
	return request;
}

static struct guard_request *find_by_id(const struct guard *guard, uint64_t id)
{
	struct guard_request *request;

	LL_FOREACH(guard->requests, request)
		if (request->state == REQUEST_WAITING && request->id == id)
			break;
	return request;
}

/* ---- Waiting ---- */

static struct guard_request *join(struct guard *guard, struct guard_request *draft,
				  const char *target)
{
	scoped_lock(&guard->request_lock);

	if (guard->waiter_count == WAITERS_MAX)
		return NULL;

	struct guard_request *request =
		find_same(guard, draft, target) ?: request_new(guard, draft, target);
	if (request) {
		request->waiter_count++;
		guard->waiter_count++;
	}
	return request;
}

/* Returns whether the request was approved. */
static bool leave(struct guard *guard, struct guard_request *request)
{
	scoped_lock(&guard->request_lock);

	if (clock_ns(CLOCK_MONOTONIC) >= request->deadline_ns)
		settle(guard, request, REQUEST_DENIED, "no answer in time");

	bool approved = request->state == REQUEST_APPROVED;
	guard->waiter_count--;
	if (--request->waiter_count == 0) {
		LL_DELETE(guard->requests, request);
		close_fd_at(&request->answered_fd);
		buffer_free(&request->command);
		free(request);
	}
	return approved;
}

static bool is_abandoned(const struct guard_request *request)
{
	return request->access == ASKED_WRITE && fs_caller_is_killed();
}

static void wait_for_answer(const struct guard_request *request, int cancel_fd)
{
	struct pollfd fds[] = { { request->answered_fd, POLLIN }, { cancel_fd, POLLIN } };
	int64_t left_ns;

	while ((left_ns = request->deadline_ns - clock_ns(CLOCK_MONOTONIC)) > 0) {
		struct timespec left = timespec_from_ns(MIN(left_ns, KILLED_POLL_NS));
		int ready = ppoll(fds, 2, &left, NULL);

		if (ready > 0 || (ready < 0 && errno != EINTR) || is_abandoned(request))
			break;
	}
}

static bool ask(struct guard *guard, struct guard_request *draft, const char *target, int cancel_fd)
{
	draft->step = guard_name_step(guard, &draft->command);

	struct guard_request *request = join(guard, draft, target);
	buffer_free(&draft->command);
	if (!request)
		return false;
	wait_for_answer(request, cancel_fd);

	const bool abandoned = is_abandoned(request);
	return leave(guard, request) && !abandoned;
}

bool guard_ask_write(void *guard, enum overlay_access access, const char *path)
{
	struct guard_request draft = { .access = ASKED_WRITE, .deletes = access == OVERLAY_DELETE };

	return ask(guard, &draft, path, -1);
}

bool guard_ask_connect(struct daemon *daemon, const char *target, int cancel_fd)
{
	return ask(daemon->guard, &(struct guard_request){ .access = ASKED_CONNECT }, target,
		   cancel_fd);
}

/* ---- Answering ---- */

void guard_deny_all(void *state)
{
	struct guard *guard = state;
	struct guard_request *request;
	scoped_lock(&guard->request_lock);

	LL_FOREACH(guard->requests, request)
		settle(guard, request, REQUEST_DENIED, "its command was ended");
}

void guard_release_allowed(struct guard *guard)
{
	struct guard_request *request;
	scoped_lock(&guard->request_lock);

	LL_FOREACH(guard->requests, request)
		if (is_allowed(guard->daemon->policy, request))
			settle(guard, request, REQUEST_APPROVED, "for the session");
}

int guard_handle_requests(const struct daemon_call *call, maybe_unused struct error *err)
{
	struct guard *guard = call->state;
	struct fields *reply = &call->reply->fields;
	struct guard_request *request;
	scoped_lock(&guard->request_lock);

	LL_FOREACH(guard->requests, request) {
		if (request->state != REQUEST_WAITING)
			continue;
		fields_add_decimal(reply, "id", request->id);
		fields_add_string(reply, "access", access_name(request));
		fields_add_string(reply, "target", request->target);
		fields_add_decimal(reply, "since", (uint64_t)request->since_ns);
		fields_add_decimal(reply, "deletes", request->deletes);
		fields_add_decimal(reply, "step", request->step);
		fields_add_string(reply, "command", request->command.data ?: "");
	}
	return 0;
}

/* Settles the request, or fills `edit` with the rule that will. */
static int answer(struct guard *guard, uint64_t id, const char *word, struct policy_edit *edit,
		  struct error *err)
{
	scoped_lock(&guard->request_lock);
	struct guard_request *request = find_by_id(guard, id);

	if (!request) {
		error_because(err, "no_such_request");
		return error_set(err, ENOENT, "no request %ju is waiting", (uintmax_t)id);
	}
	if (strcmp(word, "session") == 0) {
		struct setting rule = { request->access == ASKED_WRITE ? KEY_APPROVED : KEY_ALLOW,
					SOURCE_FLAG, request->target,
					.origin = "scratchfs approve" };

		return settings_add(&edit->added, &rule, err);
	}
	if (strcmp(word, "once") == 0)
		settle(guard, request, REQUEST_APPROVED, "once");
	else
		settle(guard, request, REQUEST_DENIED, "by the user");
	return 0;
}

int guard_handle_answer(const struct daemon_call *call, struct error *err)
{
	const struct fields *request = &call->request->fields;
	scoped_policy_edit edit = { 0 };

	if (answer(call->state, fields_number(request, "id"),
		   fields_string(request, "answer") ?: "", &edit, err) < 0)
		return error_result(err);
	return edit.added.count ? guard_apply(call->state, &edit, GUARD_PATIENT, err) : 0;
}
