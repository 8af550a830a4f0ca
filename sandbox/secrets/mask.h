/*
 * mask.h - taking secrets out of what a server sends. Pure.
 *
 * Each is overwritten with as many asterisks, so no length changes. It is found as it is, in
 * base64, and escaped for a URL or for JSON.
 */
#pragma once

#include "base/buffer.h"
#include "base/string_list.h"
#include "sandbox/net/secrets.h"

/* A zeroed struct masks nothing. */
struct mask {
	struct string_list forms; /* the longest first */
};

/* 0 or -ENOMEM. A value shorter than SECRET_DISTINCT_BYTES is left out. */
int mask_add(struct mask *mask, const char *value);
void mask_free(struct mask *mask);

void mask_apply(const struct mask *mask, char *data, size_t size);

/*
 * For a stream: masks `pending`, and gives the count of bytes at its start that can be sent. The
 * rest may begin a secret. That count depends on no more than the first few bytes of one, since a
 * client can see it and could otherwise guess the secret byte by byte.
 */
size_t mask_release(const struct mask *mask, struct buffer *pending);

/* Removes the bytes that were sent. */
void mask_drop(struct buffer *pending, size_t count);
