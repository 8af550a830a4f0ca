/*
 * inside.h - how a command inside a session asks its daemon about that session.
 *
 * The client sends its directory and then its arguments, each with a NUL after it, and shuts its
 * side down. The reply is a control message: "status", "stdout" and "stderr".
 *
 * The daemon believes none of it. It runs INSIDE_COMMAND on the host, with the session's id and
 * then those words, and that command admits only what cannot harm or reveal anything.
 */
#pragma once

#define INSIDE_COMMAND "from-inside"

#define INSIDE_REQUEST_BYTES_MAX ((size_t)64 << 10)
#define INSIDE_OUTPUT_BYTES_MAX ((size_t)4 << 20)
#define INSIDE_SECONDS_MAX 30

/* A session with so many snapshots that somebody named takes no more of itself. */
#define INSIDE_SNAPSHOTS_MAX 100
