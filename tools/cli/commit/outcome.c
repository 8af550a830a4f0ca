#include "tools/cli/commit/outcome.h"

#include <inttypes.h>

#include "base/number.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"

void audit_changes(const struct session *session, enum audit_kind kind, uint64_t count)
{
	char detail[sizeof("18446744073709551615 changes")];
	const struct audit_event event = { kind, session->workspace, detail };
	struct error warning = { 0 };

	(void)snprintf(detail, sizeof(detail), "%" PRIu64 " change%s", count, plural(count));
	if (audit_note(session->dir_fd, &event, &warning) < 0)
		print_warning(&warning);
}

json_t *session_json(const struct session *session)
{
	json_t *report = cli_json_about(session->name);

	cli_json_set_path(report, "workspace", session->workspace);
	return report;
}

void print_warning(const struct error *warning)
{
	if (warning->code)
		cli_warn("%s%s%s", warning->message, warning->hint ? "; " : "",
			 warning->hint ? warning->hint : "");
}
