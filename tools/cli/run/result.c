#include "tools/cli/run/result.h"

#include <fcntl.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/io.h"
#include "tools/cli/output.h"
#include "tools/cli/policy/advice.h"

json_t *result_new(const struct session *session)
{
	json_t *result = cli_json_about(session ? session->name : NULL);

	json_object_set_new(result, "id", cli_json_text(session ? session->id : NULL));
	return result;
}

void result_set_outcome(json_t *result, const struct run_result *outcome)
{
	const struct command_result *command = &outcome->command;
	json_auto_t *left = json_array();
	json_t *limits = json_array();

	for (enum run_limit limit = 0; limit < LIMIT_COUNT; limit++)
		if (outcome->hit[limit])
			json_array_append_new(limits, json_string(run_limit_name(limit)));

	json_object_set_new(result, "started", json_boolean(command->started));
	json_object_set_new(result, "exit", json_integer(command->status));
	json_object_set_new(result, "signal",
			    command->signal ? json_integer(command->signal) : json_null());
	json_object_set(result, "limit",
			json_array_size(limits) ? json_array_get(limits, 0) : json_null());
	json_object_set_new(result, "limits", limits);
	for (size_t i = 0; i < outcome->left.count; i++)
		json_array_append_new(left, cli_json_text(outcome->left.items[i]));
	if (outcome->left.count > 0)
		json_object_set(result, "killed", left);
}

int result_open(const char *path, int *ret_fd, struct error *err)
{
	if (!path)
		return 0;
	*ret_fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY | O_CLOEXEC, 0666);
	return *ret_fd < 0 ? error_set(err, errno, "write the result to '%s': %m", path) : 0;
}

int result_write(int fd, const json_t *result, struct error *err)
{
	if (fd < 0)
		return 0;

	scoped_free char *text = json_dumps(result, JSON_ENSURE_ASCII);
	if (!text || dprintf(fd, "%s\n", text) < 0)
		return error_set(err, errno, "write the result: %m");
	return 0;
}

struct cell result_age(int64_t since_ns)
{
	static const struct {
		char letter;
		long long seconds;
	} units[] = { { 'd', 86400 }, { 'h', 3600 }, { 'm', 60 }, { 's', 1 } };
	long long seconds =
		MAX(0, clock_ns(CLOCK_REALTIME) / NS_PER_SECOND - since_ns / NS_PER_SECOND);
	struct cell cell;
	size_t i = 0;

	while (units[i].seconds > MAX(seconds, 1))
		i++;
	(void)snprintf(cell.text, sizeof(cell.text), "%lld%c", seconds / units[i].seconds,
		       units[i].letter);
	return cell;
}

int result_print_content(maybe_unused void *context, const char *data, size_t size,
			 struct error *err)
{
	scoped_buffer escaped = { 0 };

	if (cli_is_terminal(stdout)) {
		if (escape_content(&escaped, data, size) < 0)
			return error_no_memory(err);
		data = escaped.data;
		size = escaped.size;
	}

	int r = io_write(STDOUT_FILENO, data, size);
	return r < 0 ? error_set(err, r, "write the output: %m") : 0;
}

void result_say_summary(const struct session *session, const struct policy *policy,
			const struct change_counts *counts, const char *line)
{
	/* In direct mode, "no changes" would seem to speak of the workspace. */
	if (counts_total(counts) > 0 ||
	    (policy_terms(policy)->mode != MODE_DIRECT && !cli_tell_host_writes(session, NULL)))
		cli_say("%s: %s", session->name, line);
}
