#include "tools/cli/policy/flags.h"

#include "session/state/session.h"

#define SETTING(name, value, help)                   \
	{                                            \
		name, 0, CLI_SETTING, 0, value, help \
	}

const struct cli_flag policy_flags[] = {
	SETTING("mode", "MODE", "scratch (default), direct, read-only or off"),
	SETTING("profile", "NAME", "Add a profile, such as install or claude"),
	SETTING("ask", NULL, "Wait for approval where a write or connection would be refused"),
	SETTING("ask-timeout", "DURATION", "Deny what is not answered in time (default 2m)"),
	SETTING("root", NULL, "Be root inside, with no more rights on the host"),
	{ "write", 'w', CLI_SETTING, 0, "PATH", "Let writes there through to the host" },
	SETTING("layer", "PATH", "Send writes there to the layer, in any mode"),
	SETTING("protect", "PATH", "Make a path or glob read-only"),
	SETTING("hide", "PATH", "Make a path or glob absent"),
	{ "show", 0, CLI_SETTING, 0, "PATH", "Lift a hide", CLI_PAGE_MAY },
	SETTING("socket", "PATH", "Let commands connect to a socket of the host's"),
	SETTING("ssh-agent", NULL, "Sign and log in with your ssh agent; private keys stay hidden"),
	SETTING("device", "PATH", "Let commands use a device, such as /dev/kvm or /dev/dri"),
	SETTING("net", "MODE", "none (default), public or host"),
	SETTING("allow", "HOST[:PORT]", "Allow connections to a name, address or range"),
	SETTING("host-port", "PORT", "Reach a service on the host's loopback"),
	SETTING("publish", "[HOST:]PORT",
		"Let the host reach a server inside; HOST 0 picks a port"),
	SETTING("secret", "NAME@HOST[:PORT]",
		"Use $NAME in requests to a host, without showing it"),
	SETTING("env", "NAME[=VALUE]", "Pass a variable in, or set one for this command"),
	SETTING("memory", "SIZE", "Limit memory, as in 2G"),
	SETTING("pids", "N", "Limit processes and threads"),
	SETTING("cpus", "N", "Limit processor time, as in 1.5"),
	SETTING("disk", "SIZE", "Limit the size of the layer"),
	SETTING("timeout", "DURATION", "End a command and all that it started, as in 10m"),
	{ 0 },
};

int cli_policy_request(const struct cli_args *args, const char *workspace,
		       struct policy_request *request, struct error *err)
{
	scoped_free struct policy_option *options =
		calloc(args->setting_count + 1, sizeof(*options));
	char *store;

	if (!options)
		return error_no_memory(err);
	if (session_home_path(&store, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < args->setting_count; i++)
		options[i] =
			(struct policy_option){ args->settings[i].name, args->settings[i].value };
	*request =
		(struct policy_request){ workspace, store, take_ptr(options), args->setting_count };
	return 0;
}

void cli_policy_request_free(struct policy_request *request)
{
	free((char *)request->store);
	free((struct policy_option *)request->options);
}
