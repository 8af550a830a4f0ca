/* announce.h - what `run` and `start` say of ports and keys, once they have entered a session. */
#pragma once

#include <jansson.h>

#include "session/api/run/enter.h"
#include "session/api/sandbox/ports.h"
#include "tools/cli/cli.h"

/* Names the ports that were chosen, and the keys that are missing. */
int cli_announce_reach(const struct cli_args *args, const struct enter_result *entered,
		       struct ports_result *ret_published, struct error *err);

/* Sets "published", if any port is. */
void cli_json_set_published(json_t *object, const struct ports_result *published);
