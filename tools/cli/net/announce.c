#include "tools/cli/net/announce.h"

#include "tools/cli/output.h"

int cli_announce_reach(const struct cli_args *args, const struct enter_result *entered,
		       struct ports_result *ret_published, struct error *err)
{
	const struct net_policy *net = &policy_terms(entered->policy)->net;

	if (net->publication_count > 0 && api_ports(entered->session, ret_published, err) < 0)
		return error_result(err);
	if (args->json)
		return 0;

	for (size_t i = 0; i < ret_published->count && i < net->publication_count; i++)
		if (net->publications[i].host == 0)
			cli_note("localhost:%u leads to port %u in the session",
				 ret_published->items[i].host, ret_published->items[i].inner);
	for (size_t i = 0; i < entered->loan.unset.count; i++)
		cli_warn("$%s gives no key here, so the session has none to use",
			 entered->loan.unset.items[i]);
	return 0;
}

void cli_json_set_published(json_t *object, const struct ports_result *published)
{
	json_auto_t *list = json_array();

	for (size_t i = 0; i < published->count; i++)
		json_array_append_new(list, json_pack("{si si}", "host", published->items[i].host,
						      "inner", published->items[i].inner));
	if (published->count > 0)
		json_object_set(object, "published", list);
}
