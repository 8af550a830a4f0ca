#include "session/api/policy/policy.h"

#include <fcntl.h>
#include <string.h>

#include "base/io.h"
#include "journal/changes/changes.h"
#include "policy/audit/audit.h"
#include "policy/quote.h"
#include "session/api/sandbox/ports.h"
#include "session/client/layer.h"
#include "session/daemon/guard.h"

#define POLICY_BYTES_MAX ((size_t)256 << 20)

void covered_count(struct session *session, struct covered *covered)
{
	scoped_layer *layer = NULL;
	scoped_changes *list = NULL;
	struct error unread = { 0 };

	if (layer_open(session, SESSION_READ, &layer, &unread) < 0 ||
	    layer_load_changes(layer, &list, &unread) < 0)
		return;
	for (size_t i = 0; i < list->count; i++) {
		const struct change *change = list->records[i];
		const struct verdict verdict = policy_judge(layer->policy, change->path);

		if (change->kind == CHANGE_NONE || verdict.route != ROUTE_HOST ||
		    verdict.passage != PASSAGE_ALL)
			continue;
		if (covered->count++ == 0)
			(void)buffer_add_string(&covered->first, change->path);
	}
}

static int read_inside(struct policy **ret, struct error *err)
{
	scoped_fd fd = open(POLICY_INSIDE_PATH, O_RDONLY | O_CLOEXEC);
	scoped_buffer text = { 0 };

	int r = fd < 0 ? negative_errno() : io_read_all(fd, POLICY_BYTES_MAX, &text);
	if (r < 0)
		return error_set(err, r, "read " POLICY_INSIDE_PATH ": %m");
	return policy_import(text.data, text.size, ret, err);
}

static int add_option(struct buffer *line, const char *name, const char *value)
{
	return buffer_printf(line, "%s--%s", line->size ? " " : "", name)
		       ?: (value ? quote_word(line, value) : 0);
}

static int audit_query(const struct session *session, const struct policy_query *query,
		       struct error *err)
{
	const struct policy_option *options = query->options.options;
	scoped_buffer line = { 0 };

	for (size_t i = 0; i < query->options.option_count; i++)
		if (add_option(&line, options[i].name, options[i].value) < 0)
			return error_no_memory(err);
	if (query->unpublish && add_option(&line, "unpublish", query->unpublish) < 0)
		return error_no_memory(err);
	return audit_note(session->dir_fd, &(struct audit_event){ AUDIT_POLICY, line.data }, err);
}

/* A free port that was taken is in the policy as 0. */
static int unpublish(struct session *session, const struct policy *policy, const char *text,
		     struct policy_edit *edit, struct error *err)
{
	const struct net_policy *net = &policy_terms(policy)->net;
	struct net_publication named;
	struct ports_result ports;
	char written[sizeof("0:65535")];

	if (net_publication_parse(text, &named, err) < 0 || api_ports(session, &ports, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < ports.count && i < net->publication_count; i++) {
		if (net->publications[i].host != 0 || ports.items[i].host != named.host ||
		    (strchr(text, ':') && ports.items[i].inner != named.inner))
			continue;
		(void)snprintf(written, sizeof(written), "0:%u", ports.items[i].inner);
		return policy_edit_unpublish(policy, written, edit, err);
	}
	return policy_edit_unpublish(policy, text, edit, err);
}

static int change(struct session *session, const struct policy_query *query, struct error *err)
{
	struct policy_request request = query->options;
	scoped_policy_edit edit = { 0 };
	scoped_policy *before = NULL;

	request.workspace = session->workspace;
	if (session_load_policy(session, &before, err) < 0)
		return error_result(err);
	if (policy_edit_from_options(before, &request, &edit, err) < 0 ||
	    (query->unpublish && unpublish(session, before, query->unpublish, &edit, err) < 0) ||
	    session_edit_policy(session, &edit, GUARD_PATIENT, err) < 0)
		return error_result(err);
	return audit_query(session, query, err);
}

int api_policy(struct session *session, const struct policy_query *query,
	       struct policy_result *result, struct error *err)
{
	const bool changes = query->options.option_count > 0 || query->unpublish;

	if (!session && session_is_inside())
		return changes ? session_require_outside(err) : read_inside(&result->policy, err);
	if (!session && query->unpublish)
		return error_set(err, ENOENT, "there is no session, so no port is published");
	if (!session)
		return policy_create(&query->options, &result->policy, err);
	if (changes) {
		if (change(session, query, err) < 0)
			return error_result(err);
		covered_count(session, &result->covered);
	}
	return session_load_policy(session, &result->policy, err);
}

void policy_result_free(struct policy_result *result)
{
	policy_free(result->policy);
	buffer_free(&result->covered.first);
}
