#include "policy/compose/ssh.h"

#include "base/array.h"
#include "policy/compose/statement.h"

int ssh_show_public_files(struct settings *list, struct error *err)
{
	static const char *const files[] = {
		"~/.ssh/*.pub",	 "~/.ssh/known_hosts*", "~/.ssh/allowed_signers",
		"~/.ssh/config", "~/.ssh/config.d",	"~/.ssh/conf.d",
	};
	const struct setting *agent = settings_get(list, KEY_SSH_AGENT);

	for (size_t i = 0; agent && agent->number && i < ARRAY_SIZE(files); i++) {
		const struct statement show = { KEY_SHOW, files[i], SOURCE_PROFILE, agent->text };

		if (statement_interpret(&show, list, err) < 0)
			return error_result(err);
	}
	return 0;
}
