/* unknown.h - answering a word that names no command, with what was probably meant. */
#pragma once

#include "tools/cli/dispatch.h"

/* Always a usage error. */
int refuse_unknown_command(const struct cli_group *groups, const char *word, struct error *err);
