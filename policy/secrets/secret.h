/* secret.h - recognising credentials by their looks, to keep them out of sessions and logs. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* Whether a variable, option or key with this name is likely to hold a secret. */
bool secret_is_name(const char *name, size_t length);

/* Both add `text` to the buffer, and return 0 or -ENOMEM. */

/* Without the user and password of any URL in it, or of a proxy's address. */
int secret_strip_urls(struct buffer *out, const char *text);

/*
 * With "***" for what follows a secret's name, for tokens of well-known forms, and for the values
 * of this process's secret variables; and without the credentials of URLs.
 */
int secret_redact(struct buffer *out, const char *text);
