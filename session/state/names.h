/* names.h - what sessions are called. */
#pragma once

#include "session/state/session.h"

/* Whether `text` has the form of an id, which no name has. */
bool name_is_id(const char *text);

/* Gives the session a random id. With 64 bits, none comes twice. */
int name_choose_id(struct session *session, struct error *err);

/* Gives it a name such as "brisk-otter". After several attempts, a number is added. */
int name_choose_memorable(struct session *session, unsigned attempt, struct error *err);

/* Refuses a name that is long, or unsafe in a path or a shell command. `of` is what it names. */
int name_check(const char *name, const char *of, struct error *err);
