/* pick.h - the questions of `commit -p`, with the keys of `git add -p`. */
#pragma once

#include "session/api/changes/pick.h"

/* Shows the question on stdout and reads lines from stdin, which need not be a terminal. */
pick_fn pick_ask;
