#include "tools/cli/run/result.h"

#include <fcntl.h>

json_t *result_new(const struct session *session)
{
	json_t *result = cli_json_about(session ? session->name : NULL);

	json_object_set_new(result, "id", cli_json_text(session ? session->id : NULL));
	return result;
}

void result_set_outcome(json_t *result, const struct job_outcome *outcome)
{
	const struct command_result *command = &outcome->command;
	json_t *limits = json_array();

	for (enum job_limit limit = 0; limit < LIMIT_COUNT; limit++)
		if (outcome->hit[limit])
			json_array_append_new(limits, json_string(job_limit_name(limit)));

	json_object_set_new(result, "started", json_boolean(command->started));
	json_object_set_new(result, "exit", json_integer(command->status));
	json_object_set_new(result, "signal",
			    command->signal ? json_integer(command->signal) : json_null());
	json_object_set(result, "limit",
			json_array_size(limits) ? json_array_get(limits, 0) : json_null());
	json_object_set_new(result, "limits", limits);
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
