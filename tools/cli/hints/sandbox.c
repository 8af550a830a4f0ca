/* Hints for the causes that come from sandbox/. */
#include "tools/cli/hints/hints.h"

const struct cli_hint sandbox_hints[] = {
	{ "bind_held", "end those processes, or add --force to end the session's commands" },
	{ "command_needs_shell",
	  "no shell reads the command; for one, use: scratchfs run -- sh -c '...'" },
	{ "no_network_namespace",
	  "check user.max_net_namespaces, or share the host's with '--net host'" },
	{ "no_routing_rules", "the kernel needs CONFIG_IP_MULTIPLE_TABLES; or use --net host" },
	{ "no_veth", "load the kernel's veth module ('sudo modprobe veth'), or use --net host" },
	{ "ports_loop",
	  "with both --host-port and --publish, one leads to the other: keep only one" },
	{ "published_port_taken",
	  "stop what listens on that port of the host, or take a free one with --publish 0:PORT" },
	{ "rule_for_everything", "--net public allows every public address" },
	{ "secret_not_for_header",
	  "a secret goes into an HTTP header; --env NAME passes any other value as it is" },
	{ "secret_on_host_network",
	  "use --allow in place of --net host, or pass the real value with --env NAME" },
	{ "ssh_keys_damaged", "remove that directory; 'scratchfs ssh-config' makes new keys" },
	{ "unusable_proxy",
	  "set it to http://[USER:PASSWORD@]HOST:PORT, unset it to connect directly, "
	  "or use --net host" },
	{ "view_in_the_way", "remove that mount with 'scratchfs unmount'" },
	{ 0 },
};
