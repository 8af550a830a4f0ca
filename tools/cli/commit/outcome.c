#include "tools/cli/commit/outcome.h"

#include "tools/cli/hints/hints.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"

json_t *session_json(const struct session *session)
{
	json_t *report = cli_json_about(session->name);

	cli_json_set_path(report, "workspace", session->workspace);
	return report;
}

void print_warning(const struct error *warning)
{
	const struct cli_hint *hint = cli_hint_of(warning);

	if (warning->code)
		cli_warn("%s%s%s", warning->message, hint ? "; " : "", hint ? hint->text : "");
}
