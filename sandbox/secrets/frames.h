/* frames.h - masking the messages that a WebSocket server sends (RFC 6455). Pure. */
#pragma once

#include "sandbox/secrets/mask.h"

#define FRAME_BYTES_MAX ((uint64_t)256 << 20)

/* A zeroed struct stands before the first frame. */
struct frames {
	struct buffer input;   /* a frame that is not whole yet */
	struct buffer pending; /* of a message in fragments: see mask_release() */
};

/* Adds each frame that is now whole to `output`. 0, -EBADMSG, -EMSGSIZE or -ENOMEM. */
int frames_mask(struct frames *frames, const struct mask *mask, const char *data, size_t size,
		struct buffer *output);
void frames_free(struct frames *frames);
