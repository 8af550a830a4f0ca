#include "session/api/policy/check.h"

#include "base/path.h"
#include "policy/load/resolve.h"
#include "policy/secrets/real.h"

static int conclude(struct check_result *result, bool allowed, const char *route, const char *rule,
		    struct error *err)
{
	result->allowed = allowed;
	result->route = route;
	return buffer_add_string(&result->rule, rule) < 0 ? error_no_memory(err) : 0;
}

static int check_path(const struct policy *policy, const struct check_request *request,
		      struct check_result *result, struct error *err)
{
	const bool writes = request->access == CHECK_WRITE;
	scoped_buffer absolute = { 0 }, room = { 0 };

	if (resolve_absolute(request->target, NULL, &absolute, err) < 0)
		return error_result(err);

	int r = real_resolve(policy, absolute.data, &result->target);
	if (r < 0)
		return error_set(err, r, "resolve '%s': %m", absolute.data);

	const char *path = result->target.data;
	if (resolve_is_kernel_path(path))
		return conclude(result, !writes || !path_is_within(path, "/sys"), "private",
				"a session has its own /proc, /dev and /sys", err);

	const struct verdict verdict = (writes ? policy_judge_own : policy_judge)(policy, path);
	const char *rule = verdict_rule(&verdict, path, &room);
	if (verdict.screened && !writes)
		return conclude(result, true, "presented",
				"settings, less any credentials (default)", err);
	if (real_is_others_transcript(policy, &verdict, path))
		return conclude(result, false, route_name(ROUTE_HIDDEN),
				"only the workspace's own transcripts are seen", err);
	if (verdict.withheld_length > 0)
		buffer_truncate(&result->target, verdict.withheld_length);
	return conclude(result,
			writes ? verdict.route <= ROUTE_LAYER : verdict.route != ROUTE_HIDDEN,
			route_name(verdict.route), rule, err);
}

static int check_connect(const struct policy_terms *terms, const char *text,
			 struct check_result *result, struct error *err)
{
	struct net_target target;

	if (net_target_parse(text, &target, err) < 0)
		return error_result(err);

	const struct net_rule rule = net_target_rule(&target);
	if (buffer_add_string(&result->target, net_rule_format(&rule).text) < 0)
		return error_no_memory(err);

	/* Inside, loopback is the session's own: only a host port leads from it to the host's. */
	if (terms->net.mode != NET_HOST && net_rule_is_loopback(&rule))
		return net_policy_has_host_port(&terms->net, target.port)
			       ? conclude(result, true, "host", "--host-port", err)
			       : conclude(result, false, "refused",
					  "loopback is the session's own, but for --host-port",
					  err);

	const struct net_verdict verdict = net_policy_check(&terms->net, &target);
	const char *refused = terms->ask ? "ask" : "refused";
	return conclude(result, verdict.allowed, verdict.allowed ? "host" : refused,
			verdict.reason.text, err);
}

int api_check(const struct policy *policy, const struct check_request *request,
	      struct check_result *result, struct error *err)
{
	if (request->access == CHECK_CONNECT)
		return check_connect(policy_terms(policy), request->target, result, err);
	return check_path(policy, request, result, err);
}

void check_result_free(struct check_result *result)
{
	buffer_free(&result->target);
	buffer_free(&result->rule);
}
