/*
 * spans.h - when a session's own commits, undos and rollbacks changed which of the host's files.
 *
 * Such a file's time within its span is no sign of an edit by the user. The spans are a cache, the
 * file "commits/spans-3", of this machine's inode numbers. Losing one can only cause a conflict.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct span {
	int64_t began_ns;
	uint64_t *inodes;
	size_t count, capacity;
};

/* No file that is changed from now on gets an earlier time. */
struct span span_begin(void);

/* Both leave it out if they fail. */
void span_add(struct span *span, uint64_t ino);
void span_add_directory(struct span *span, int dir_fd, const char *name);

bool span_has(const struct span *span, uint64_t ino);

/* Saves it as lasting until now, if it can. `session_fd` is the session's directory. */
void span_end(struct span *span, int session_fd);
void span_free(struct span *span);

/* A zeroed struct has none. */
struct spans {
	const uint64_t *words;
	size_t count, mapped; /* words: those of intact spans, and all */
	bool is_damaged;
};

/* Fills a zeroed struct, which stays so if they cannot be read. */
void spans_load(int session_fd, struct spans *spans);
void spans_free(struct spans *spans);

/* 1 if they are damaged, 0 or a negative errno. */
int spans_check(int session_fd, bool removes);

bool spans_hold(const struct spans *spans, uint64_t ino, int64_t time_ns);
