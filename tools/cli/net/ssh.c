#include "session/api/sandbox/ssh.h"

#include "tools/cli/json.h"
#include "tools/cli/net/commands.h"
#include "tools/cli/policy/advice.h"
#include "tools/cli/policy/news.h"
#include "tools/cli/select.h"

static int ssh_config_run(const struct cli_args *args, struct error *err)
{
	scoped(ssh_config_result_free) struct ssh_config_result result = { 0 };
	scoped_free char *self = realpath("/proc/self/exe", NULL);
	scoped_session *session = NULL;

	if (!self)
		return error_set(err, errno, "find scratchfs's own executable: %m");
	if (cli_open_session(args, SESSION_WRITE, &session, err) < 0)
		return error_result(err);

	const char *command[] = { self, cmd_ssh_connect.name, "-s", session->name, NULL };
	if (api_ssh_config(session, &(struct ssh_config_request){ command }, &result, err) < 0)
		return error_result(err);
	if (!args->json) {
		(void)fputs(result.entry.data, stdout);
		return STATUS_DONE;
	}

	json_t *object = cli_json_about(session->name);
	json_object_set_new(object, "host", cli_json_text(result.host.data));
	cli_json_set_path(object, "config", result.entry.data);
	cli_json_print(object);
	return STATUS_DONE;
}

const struct cli_command cmd_ssh_config = {
	.name = "ssh-config",
	.summary = "Print an entry with which ssh and editors enter a session",
	.description =
		"Put it in ~/.ssh/config, above any 'Host *'. The host is named "
		"scratchfs-SESSION.\n"
		"It opens no port, has keys of its own, and forwards no agent. OpenSSH's server\n"
		"must be installed, but need not be running.\n",
	.examples = "scratchfs ssh-config -s dev >~/.ssh/scratchfs-dev\n"
		    "ssh -F ~/.ssh/scratchfs-dev scratchfs-dev\n",
	.run = ssh_config_run,
};

static int ssh_connect_run(const struct cli_args *args, struct error *err)
{
	scoped(news_free) struct news news = { 0 };
	scoped_session *session = NULL;

	if (cli_open_session(args, SESSION_WRITE, &session, err) < 0)
		return error_result(err);

	const uint64_t mark = cli_refusals_mark(session);
	const int r = api_ssh_connect(session, news_open(&news, session, mark), err);
	json_auto_t *refusals = cli_refusals_since(session, mark);

	news_tell_rest(&news, refusals, 0); /* sshd's status is not the login's */
	return r;
}

const struct cli_command cmd_ssh_connect = {
	.name = "ssh-connect",
	.summary = "Serve one ssh connection to a session, on stdin and stdout",
	.examples = "scratchfs ssh-connect -s dev\n",
	.traits = CLI_INTERNAL,
	.run = ssh_connect_run,
};
