/*
 * transcripts.h - telling from an agent's own files which workspace a conversation belongs to.
 *
 * Each agent has a directory of transcripts. What lies directly in it is a project's or a
 * conversation's folder, or else a year, beneath which each file speaks for itself.
 */
#pragma once

#include <stddef.h>

enum transcript_home {
	TRANSCRIPT_HERE,
	TRANSCRIPT_ELSEWHERE,
	TRANSCRIPT_UNMARKED, /* it exists, and does not say: nobody's but its maker's */
};

/*
 * Looks at the host. `path` lies beneath its first `dir_length` bytes. What does not exist is HERE,
 * unless its name is another workspace's. *ret_length is that of the start of the path that
 * decided.
 */
enum transcript_home transcript_find_home(const char *workspace, const char *path,
					  size_t dir_length, size_t *ret_length);
