#include <string.h>

#include "base/path.h"
#include "policy/load/resolve.h"
#include "policy/secrets/real.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/policy/commands.h"
#include "tools/cli/policy/view.h"

struct answer {
	bool allowed;
	const char *target, *route, *rule;
};

static int report(const struct cli_args *args, const struct policy_view *view,
		  const struct answer *answer)
{
	if (args->json) {
		json_t *object = cli_json_about(view->name);

		json_object_set_new(object, "access", cli_json_text(args->operands[0]));
		cli_json_set_path(object, "target", answer->target);
		json_object_set_new(object, "allowed", json_boolean(answer->allowed));
		json_object_set_new(object, "route", cli_json_text(answer->route));
		json_object_set_new(object, "rule", cli_json_text(answer->rule));
		cli_json_print(object);
	} else if (!args->quiet) {
		cli_print(stdout, "%s: %s %s\n", answer->allowed ? "allowed" : "denied",
			  args->operands[0], answer->target);
		cli_print(stdout, "  route: %s\n", answer->route);
		cli_print(stdout, "  rule:  %s\n", answer->rule);
	}
	return answer->allowed ? STATUS_DONE : STATUS_FAILED;
}

static int check_path(const struct cli_args *args, const struct policy_view *view,
		      struct error *err)
{
	bool writes = strcmp(args->operands[0], "write") == 0;
	scoped_buffer absolute = { 0 }, path = { 0 };

	if (resolve_absolute(args->operands[1], NULL, &absolute, err) < 0)
		return error_result(err);

	int r = real_resolve(view->policy, absolute.data, &path);
	if (r < 0)
		return error_set(err, r, "resolve '%s': %m", absolute.data);
	if (resolve_is_kernel_path(path.data))
		return report(args, view,
			      &(struct answer){ !writes || !path_is_within(path.data, "/sys"),
						path.data, "private",
						"a session has its own /proc, /dev and /sys" });

	struct verdict verdict =
		(writes ? policy_judge_own : policy_judge)(view->policy, path.data);
	if (verdict.screened && !writes)
		return report(args, view,
			      &(struct answer){ true, path.data, "presented",
						"settings, without any credentials (default)" });

	if (real_is_others_transcript(view->policy, &verdict, path.data))
		return report(args, view,
			      &(struct answer){ false, path.data, "hidden", verdict.rule->text });
	if (verdict.withheld_length)
		buffer_truncate(&path, verdict.withheld_length);

	scoped_buffer rule = { 0 };
	bool allowed = writes ? verdict.route <= ROUTE_LAYER : verdict.route != ROUTE_HIDDEN;
	return report(args, view,
		      &(struct answer){ allowed, path.data, route_name(verdict.route),
					verdict_rule(&verdict, path.data, &rule) });
}

/* Inside, loopback is the session's own: only a host port leads from it to the host's. */
static struct net_verdict check_loopback(const struct net_policy *net, uint16_t port)
{
	if (net_policy_has_host_port(net, port))
		return (struct net_verdict){ true, { "--host-port" } };
	return (struct net_verdict){ false,
				     { "loopback is the session's own, but for --host-port" } };
}

static int check_connect(const struct cli_args *args, const struct policy_view *view,
			 struct error *err)
{
	const struct policy_terms *terms = policy_terms(view->policy);
	struct net_target target;

	if (net_target_parse(args->operands[1], &target, err) < 0)
		return cli_fail(err, STATUS_USAGE, "usage");

	struct net_rule rule = net_target_rule(&target);
	struct net_rule_text text = net_rule_format(&rule);
	bool is_own = terms->net.mode != NET_HOST && net_rule_is_loopback(&rule);
	struct net_verdict verdict = is_own ? check_loopback(&terms->net, target.port)
					    : net_policy_check(&terms->net, &target);
	const char *refused = terms->ask && !is_own ? "ask" : "refused";
	return report(args, view,
		      &(struct answer){ verdict.allowed, text.text,
					verdict.allowed ? "host" : refused, verdict.reason.text });
}

static int check_run(const struct cli_args *args, struct error *err)
{
	const char *access = args->operands[0];
	bool connects = strcmp(access, "connect") == 0;
	scoped_policy_view view = { 0 };

	if (!connects && strcmp(access, "read") != 0 && strcmp(access, "write") != 0)
		return cli_usage_error(err, "'%s' is not read, write or connect", access);
	if (policy_view_open(args, &view, err) < 0)
		return error_result(err);
	return connects ? check_connect(args, &view, err) : check_path(args, &view, err);
}

const struct cli_command cmd_check = {
	.name = "check",
	.operands = "read|write|connect TARGET",
	.operands_min = 2,
	.operands_max = 2,
	.summary = "Say whether the policy allows something, and by which rule",
	.description = "Exits 0 if it does and 1 if not. It also works inside a session.\n",
	.examples = "scratchfs check read ~/.ssh/id_ed25519\n"
		    "scratchfs check connect registry.npmjs.org:443\n",
	.run = check_run,
};
