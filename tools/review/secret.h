/* secret.h - random text that cannot be guessed. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define SECRET_BYTES 16

/* A zeroed struct is no secret, and matches nothing. */
struct secret {
	char text[2 * SECRET_BYTES + 1];
};

int secret_make(struct secret *ret, struct error *err);

/* Whether `text` starts with the secret and goes on with `rest`. Its time tells no part of it. */
bool secret_matches(const struct secret *secret, const char *text, const char *rest);
