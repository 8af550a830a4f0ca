#include "tools/cli/policy/covered.h"

#include "base/number.h"
#include "journal/changes/changes.h"
#include "policy/policy.h"
#include "session/client/layer.h"
#include "tools/cli/output.h"

static int warn(struct session *session, size_t *ret_count, struct error *err)
{
	scoped_layer *layer = NULL;
	scoped_changes *list = NULL;
	const char *first = NULL;

	if (layer_open(session, SESSION_READ, &layer, err) < 0 ||
	    layer_load_changes(layer, &list, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < list->count; i++) {
		const struct change *change = list->records[i];

		if (change->kind == CHANGE_NONE ||
		    policy_route(layer->policy, change->path) != ROUTE_HOST)
			continue;
		first = first ?: change->path;
		++*ret_count;
	}
	if (first)
		cli_warn("session '%s' already has %zu change%s in its layer under a grant, such "
			 "as '%s'. "
			 "What is in the layer stays there until it is committed or discarded",
			 session->name, *ret_count, plural(*ret_count), first);
	return 0;
}

size_t cli_warn_of_covered_changes(struct session *session)
{
	struct error err = { 0 };
	size_t count = 0;

	if (warn(session, &count, &err) < 0)
		cli_warn("could not look for changes in the layer under the grants: %s",
			 err.message);
	return count;
}
