/* digest.h - the SHA-256 that identifies a file's content from one machine to the next. */
#pragma once

#include <sha2.h>

#include "journal/changes/changes.h"

/* In hexadecimal. Empty where it is not known. */
struct digest {
	char text[SHA256_DIGEST_STRING_LENGTH];
};

/* Fails as content_stream() does, leaving *ret as it was. */
int digest_of_side(const struct change_list *list, const struct change_side *side,
		   struct digest *ret);
