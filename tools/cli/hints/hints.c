#include "tools/cli/hints/hints.h"

#include <string.h>

#include "base/array.h"

const struct cli_hint *cli_hint_of(const struct error *err)
{
	static const struct cli_hint *const tables[] = {
		commit_hints, doctor_hints,  git_hints,	    history_hints,
		policy_hints, sandbox_hints, session_hints, store_hints,
	};

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct cli_hint *hint = tables[i]; hint->cause; hint++)
			if (strcmp(hint->cause, err->cause) == 0)
				return hint;
	return NULL;
}

const char *cli_error_hint(const struct error *err)
{
	const struct cli_hint *hint = cli_hint_of(err);

	if (hint)
		return hint->text;
	if (err->code == EBADMSG)
		return "stored data is damaged; 'scratchfs fsck' says what, and --repair saves the "
		       "rest";
	return NULL;
}
