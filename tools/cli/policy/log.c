#include "session/api/policy/log.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/inotify.h>

#include "base/path.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/pager.h"
#include "tools/cli/policy/advice.h"
#include "tools/cli/policy/commands.h"
#include "tools/cli/select.h"

/* How soon --follow notices the session's end, and new events if inotify is not to be had. */
#define LOG_FOLLOW_INTERVAL_MS 500

struct log_options {
	bool follow, denied;
};

static int print_json(void *session, const struct log_entry *entry, struct error *err)
{
	const struct audit_event *event = entry->event;
	json_t *object = cli_json_new();

	json_object_set_new(object, "time", cli_json_time(entry->time_ns));
	json_object_set_new(object, "event", cli_json_text(audit_kind_name(event->kind)));
	if (*event->target)
		cli_json_set_path(object, "target", event->target);
	if (*event->detail)
		json_object_set_new(object, "detail", cli_json_text(event->detail));
	if (*event->rule)
		json_object_set_new(object, "rule", cli_json_text(event->rule));
	if (event->id)
		json_object_set_new(object, "id", json_sprintf("%" PRIu64, event->id));
	if (event->kind == AUDIT_REQUEST)
		json_object_set_new(object, "deletes", json_boolean(event->deletes));
	cli_json_set_step(object, event->step, event->command);

	int r = entry->remedy ? cli_json_set_remedy(object, session, entry->remedy) : 0;
	cli_json_print(object);
	return r < 0 ? error_no_memory(err) : 0;
}

static int print_text(maybe_unused void *session, const struct log_entry *entry,
		      maybe_unused struct error *err)
{
	const struct audit_event *event = entry->event;

	cli_print(stdout, "%s  %-8s", cli_local_time(entry->time_ns).text,
		  audit_kind_name(event->kind));
	if (event->id)
		printf("  %" PRIu64, event->id);
	if (*event->target)
		cli_print(stdout, "  %s", event->target);
	if (*event->detail)
		cli_print(stdout, *event->target ? "  (%s)" : "  %s",
			  event->deletes ? "delete" : event->detail);
	if (*event->rule)
		cli_print(stdout, "  by: %s", event->rule);
	cli_print_step(event->step, event->command);
	putchar('\n');
	return 0;
}

static bool still_exists(const struct session *session)
{
	scoped_session *again = NULL;
	struct error gone = { 0 };

	return session_open(session->id, &again, &gone) == 0;
}

/* Ends when the session is discarded, or nobody reads any more. */
static int follow(const struct session *session, const struct log_request *request,
		  struct error *err)
{
	scoped_fd notify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	struct pollfd fds[] = { { STDOUT_FILENO, 0 }, { notify_fd, POLLIN } };
	uint64_t offset = 0;
	char events[4096];

	(void)inotify_add_watch(notify_fd, path_of_fd(session->dir_fd).text, IN_MODIFY);
	for (bool exists = true;; exists = still_exists(session)) {
		if (api_log(session, request, &offset, err) < 0)
			return error_result(err);
		if (fflush(stdout) != 0 || !exists || fds[0].revents)
			return STATUS_DONE;
		if (poll(fds, 2, LOG_FOLLOW_INTERVAL_MS) > 0 && fds[1].revents &&
		    read(notify_fd, events, sizeof(events)) < 0 && errno != EAGAIN)
			return error_set(err, errno, "watch the audit log: %m");
	}
}

static int log_run(const struct cli_args *args, struct error *err)
{
	const struct log_options *options = args->options;
	scoped_session *session = NULL;
	uint64_t offset = 0;

	if (cli_open_session(args, SESSION_READ, &session, err) < 0)
		return error_result(err);

	const struct log_request request = { options->denied ? LOG_DENIED : LOG_ALL,
					     args->json ? print_json : print_text, session };
	if (options->follow)
		return follow(session, &request, err);
	if (!args->json)
		cli_pager_start();
	return api_log(session, &request, &offset, err);
}

const struct cli_command cmd_log = {
	.name = "log",
	.summary = "Show a session's audit log",
	.description = "With --json it prints one object on each line.\n",
	.examples = "scratchfs log --denied\nscratchfs log --follow --json\n",
	.flags =
		(const struct cli_flag[]){
			{ "follow", 'f', CLI_BOOL, offsetof(struct log_options, follow), NULL,
			  "Go on printing events as they come" },
			{ "denied", 0, CLI_BOOL, offsetof(struct log_options, denied), NULL,
			  "Only what was refused", CLI_PAGE_MAY },
			{ 0 },
		},
	.options_size = sizeof(struct log_options),
	.traits = CLI_PAGE_READS,
	.run = log_run,
};
