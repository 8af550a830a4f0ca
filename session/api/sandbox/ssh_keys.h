/*
 * ssh_keys.h - the keys with which ssh enters sessions, in ssh/ in the store.
 *
 * One pair is the client's, and no session can see it. The other is every session's host key: it
 * proves nothing that the ProxyCommand has not, and spares the user a question.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define SSH_CLIENT_KEY "client"
#define SSH_HOST_KEY "host"
#define SSH_KNOWN_HOSTS "known_hosts"
#define SSH_HOST_ALIAS "scratchfs"

/* Makes the keys if there are none, and fills an empty buffer with their directory's path. */
int ssh_keys_find(struct buffer *directory, struct error *err);

/* Adds the content of one of the files. */
int ssh_keys_read(const char *directory, const char *name, struct buffer *text, struct error *err);
