#include "tools/cli/commit/common.h"

#include <inttypes.h>

#include "base/number.h"
#include "journal/commit/turn.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/select.h"

int hold_take(struct hold *hold, struct session *session, struct error *err)
{
	for (bool recovered = false;; recovered = true) {
		int r = session_attach(session, SESSION_WRITE, err);
		if (r < 0)
			return r;
		hold->session = session;

		r = hold_regain_turn(hold, err);
		if (r != -EAGAIN || recovered)
			return r;
		hold_release(hold);
		*err = (struct error){ 0 };
		r = cli_recover(err);
		if (r < 0)
			return r;
	}
}

void hold_yield_turn(struct hold *hold)
{
	close_fd_at(&hold->turn_fd);
}

int hold_regain_turn(struct hold *hold, struct error *err)
{
	return turn_take_clean(hold->session->home_fd, &hold->turn_fd, err);
}

void hold_release(struct hold *hold)
{
	hold_yield_turn(hold);
	if (hold->session)
		session_detach(take_ptr(hold->session));
}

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
