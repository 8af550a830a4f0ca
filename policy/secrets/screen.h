/*
 * screen.h - a file of settings without its credentials. Pure.
 *
 * It goes by the names of keys and the looks of values. What is left means what it did before, less
 * the logins, and is still valid in its syntax.
 */
#pragma once

#include "base/buffer.h"
#include "policy/lists/lists.h"

/* Far above any real settings. A larger file is presented as empty. */
#define SCREEN_BYTES_MAX ((size_t)4 << 20)

struct policy;

/*
 * Returns 0 if the text holds no credential, and then `out` means nothing; 1 if it does, having
 * filled the empty `out` with the rest; or -ENOMEM. `policy` says which variables and placeholders
 * commands have, and may be NULL. What is not text is taken for one credential.
 */
int screen_text(const struct policy *policy, enum home_kind syntax, const struct buffer *text,
		struct buffer *out);

/* The part of that for HOME_SCRIPT: adds the text with each credential replaced. 0 or -ENOMEM. */
int screen_script(const char *text, struct buffer *out);
