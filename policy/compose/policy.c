#include "policy/policy.h"

#include "policy/compose/derive.h"
#include "policy/route/ruleset.h"

int policy_compile(struct settings *list, struct policy **ret, struct error *err)
{
	struct ruleset *rules;

	if (ruleset_compile(list, &rules, err) < 0)
		return error_result(err);

	struct policy *policy = malloc(sizeof(*policy));
	if (!policy) {
		ruleset_free(rules);
		return error_no_memory(err);
	}
	atomic_init(&policy->rules, rules);
	*ret = policy;
	return 0;
}

int policy_build(struct settings *list, struct policy **ret, struct error *err)
{
	return derive_settings(list, err) ?: policy_compile(list, ret, err);
}

void policy_free(struct policy *policy)
{
	if (!policy)
		return;
	ruleset_free(atomic_load(&policy->rules));
	free(policy);
}

void policy_replace(struct policy *policy, struct policy *next)
{
	struct ruleset *rules = atomic_load(&next->rules), *oldest = rules;

	while (oldest->replaced)
		oldest = oldest->replaced;
	oldest->replaced = atomic_load(&policy->rules);
	atomic_store_explicit(&policy->rules, rules, memory_order_release);
	free(next);
}
