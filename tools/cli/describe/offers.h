/*
 * offers.h - the words that completion offers, one on a line, with a tab before each description.
 *
 * Only those that start with `typed` are printed. A word never needs quoting in a shell, and a
 * description has its control characters escaped. Nothing here waits for a busy session, changes
 * one, or reports a failure: there are then fewer offers.
 */
#pragma once

#include "session/state/session.h"
#include "tools/cli/cli.h"

/* Returns whether the word was printed. */
bool offer(const char *typed, const char *word, const char *description);

void offer_commands(const char *typed);
void offer_flags(const char *typed, const struct cli_command *command);
void offer_profiles(const char *typed);

/* Those of the workspace that `args` means; if none of them fits, those of any. */
void offer_sessions(const char *typed, const struct cli_args *args, enum session_shelf shelf);

/* Those of the session that `args` means. */
void offer_snapshots(const char *typed, const struct cli_args *args);

/* The next name on the way to each path that this session has changed. A directory ends in /. */
void offer_changes(const char *typed, const struct cli_args *args);
