/* base64.h - bytes as text, in the padded form of RFC 4648. */
#pragma once

#include "base/buffer.h"

/* Adds the text to the buffer. 0 or -ENOMEM. */
int base64_encode(struct buffer *text, const void *data, size_t size);

/* Adds the bytes to the buffer. 0, -ENOMEM, or -EINVAL if the text is not of that form. */
int base64_decode(struct buffer *data, const char *text);
