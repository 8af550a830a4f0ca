/* `allow` and `disallow`. */
#include "tools/cli/net/commands.h"
#include "policy/net/net.h"
#include "tools/cli/output.h"
#include "tools/cli/policy/change.h"

static bool names_loopback(const char *text)
{
	struct error unused = { 0 };
	struct net_rule rule;

	return net_rule_parse(text, &rule, &unused) == 0 && net_rule_is_loopback(&rule);
}

static int allow_run(const struct cli_args *args, struct error *err)
{
	for (size_t i = 0; i < args->operand_count; i++)
		if (names_loopback(args->operands[i]))
			cli_warn("loopback is the session's own; to reach a port of the host's, "
				 "use 'scratchfs policy --host-port PORT'");
	return cli_change_access(args, AUDIT_ALLOW, err);
}

static int disallow_run(const struct cli_args *args, struct error *err)
{
	return cli_change_access(args, AUDIT_DISALLOW, err);
}

static const struct cli_flag rule_flags[] = {
	{ "always", 0, CLI_BOOL, offsetof(struct access_options, always), NULL,
	  "For all of the workspace's sessions, now and later", CLI_PAGE_MAY },
	{ 0 },
};

static const struct cli_command cmd_allow = {
	.name = "allow",
	.operands = "HOST[:PORT]...",
	.operands_min = 1,
	.operands_max = CLI_UNLIMITED,
	.summary = "Let a session connect to a host",
	.description =
		"HOST is a name, *.suffix, an address or a CIDR range. Without a port, it covers\n"
		"80 and 443. A name that leads to a private or loopback address also needs a\n"
		"rule for that address. A running session takes the rule at once.\n",
	.examples = "scratchfs allow registry.npmjs.org\n"
		    "scratchfs allow --always '*.example.org' git.example.org:22\n"
		    "scratchfs allow 10.0.4.0/24:5432\n",
	.flags = rule_flags,
	.options_size = sizeof(struct access_options),
	.traits = CLI_PAGE_ACTS,
	.run = allow_run,
};

static const struct cli_command cmd_disallow = {
	.name = "disallow",
	.operands = "HOST[:PORT]...",
	.operands_min = 1,
	.operands_max = CLI_UNLIMITED,
	.summary = "Take a network rule back, and cut its connections",
	.description =
		"Give the rule as 'scratchfs grants' shows it. Connections that no other rule\n"
		"allows are reset before this returns.\n",
	.examples = "scratchfs disallow registry.npmjs.org\n",
	.flags = rule_flags,
	.options_size = sizeof(struct access_options),
	.traits = CLI_PAGE_ACTS,
	.run = disallow_run,
};

const struct cli_command *const net_commands[] = {
	&cmd_allow, &cmd_disallow, &cmd_ports, &cmd_ssh_config, &cmd_ssh_connect, NULL,
};
