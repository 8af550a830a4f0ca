/* select.h - the workspace and the session that a command line means. */
#pragma once

#include "session/api/changes/hold.h"
#include "tools/cli/cli.h"

/* Only a hint: what keeps a session from the others is that it cannot see the store. */
bool cli_is_inside(void);

/* Fails inside a session. So do the calls below, which would find no session there. */
int cli_require_outside(struct error *err);

/* The canonical workspace, from -C or the current directory. The caller frees it. */
int cli_workspace(const struct cli_args *args, char **ret, struct error *err);

/*
 * Opens the session that -s names, or else the one that session_select() picks, saying so if it
 * had a choice. An interrupted commit is finished or rolled back first.
 */
int cli_open_session(const struct cli_args *args, enum session_access access, struct session **ret,
		     struct error *err);

/* The same, with no recovery. */
int cli_find_session(const struct cli_args *args, enum session_access access, struct session **ret,
		     struct error *err);

/*
 * For `stop` and `discard`, after cli_open_session() gave `result`: if -s means a session that is
 * gone already, reports that as a success and gives STATUS_DONE; otherwise `result`. That is any
 * id, but a name only while its session can be brought back, since another may be mistyped.
 */
int cli_accept_gone(const struct cli_args *args, int result);

/* For commands that cover only the layer: warns if the session writes to its workspace directly. */
void cli_mention_direct_mode(const struct cli_args *args, const struct session *session);

/* Only the recovery of cli_open_session(), in whichever session needs it. It says what it did. */
int cli_recover(struct error *err);

/* The same, but a full disk is only a warning. */
int cli_recover_if_room(struct error *err);
void cli_print_recovered(const struct recovered *recovered);

/* For commands on many sessions: what -s narrows them to, or NULL. The variable does not. */
const char *cli_session_filter(const struct cli_args *args);

/* Whether `filter` is its name or its id, or NULL. */
bool cli_session_matches(const struct session *session, const char *filter);
