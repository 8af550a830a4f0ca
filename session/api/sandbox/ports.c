#include "session/api/sandbox/ports.h"

#include "session/client/client.h"

int api_ports(struct session *session, struct ports_result *result, struct error *err)
{
	struct field host = { 0 }, inner = { 0 };
	const bool entered = session->attachments > 0;
	scoped_message reply = { 0 };

	result->count = 0;
	if (session_attach(session, SESSION_READ, err) < 0)
		return error_result(err);

	int r = entered || session_is_running(session)
			? session_call(session, "ports", NULL, &reply, err)
			: 0;
	session_detach(session);
	if (r < 0)
		return r;

	while (result->count < NET_PORTS_MAX && fields_next(&reply.fields, "host", &host) &&
	       fields_next(&reply.fields, "inner", &inner))
		result->items[result->count++] =
			(struct net_publication){ (uint16_t)strtoul(host.value, NULL, 10),
						  (uint16_t)strtoul(inner.value, NULL, 10) };
	return 0;
}
