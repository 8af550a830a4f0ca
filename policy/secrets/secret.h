/* secret.h - recognising credentials by their looks, to keep them out of sessions and logs. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* Whether a variable, option or key with this name is likely to hold a secret. */
bool secret_is_name(const char *name, size_t length);

/* Whether a word has the form of a well-known service's tokens. */
bool secret_is_token(const char *word, size_t length);

/* Whether a text has a long run of letters and digits together, as no word or version has. */
bool secret_looks_random(const char *text, size_t length);

/* These add `text` to the buffer, and return 0 or -ENOMEM. */

/* Without the user and password of any URL in it, or of a proxy's address. ssh's user stays. */
int secret_strip_urls(struct buffer *out, const char *text);

/* As secret_strip_urls(), and with "withheld" for a token in a URL's path or query. */
int secret_screen_urls(struct buffer *out, const char *text);

/* With "***" for what follows a secret's name, and for tokens of well-known forms. */
int secret_mask_words(struct buffer *out, const char *text);

/* Both of those, and with "***" for the values of this process's secret variables. */
int secret_redact(struct buffer *out, const char *text);

/* In place: "***" for the value of "NAME=VALUE", if that is a secret. 0 or -ENOMEM. */
int secret_mask_variable(struct buffer *text, const char *variable);
