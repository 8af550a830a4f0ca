/* dial.h - connecting to the first of several addresses that answers. */
#pragma once

#include "sandbox/net/lookup.h"

struct dial {
	const struct address_list *addresses;
	uint16_t port;
	int cancel_fd;

	/* Gives a non-blocking socket or a negative errno. NULL is the daemon's own namespace. */
	int (*open_socket)(void *context);
	void *context;
};

/*
 * Starts on the next address when one fails or has been silent for a moment, as in RFC 8305.
 * Returns the socket and sets *ret_index to its address, or returns the last negative errno.
 */
int dial_any(const struct dial *dial, size_t *ret_index);
