/*
 * space.h - the quota, and the room that is held back for checkpoints (STORE6).
 *
 * Writes are refused while the disk still has some room for the host, and for what is owed: bytes
 * that were accepted but are only in memory. Since others can fill the disk too, a reserve file
 * takes some real blocks, and gives them up to a checkpoint that would otherwise fail.
 *
 * Threads: any call from any thread.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/statvfs.h>

#define SPACE_RESERVE_NAME "reserve"

struct space {
	int dir_fd; /* borrowed */
	_Atomic uint64_t quota;
	_Atomic uint64_t file_bytes, pack_bytes, row_bytes; /* on the disk */
	_Atomic uint64_t draft_bytes, new_row_bytes;	    /* owed */
	_Atomic uint64_t quota_hits;
	atomic_uint waivers;
	atomic_uint refused;	  /* how many more checkpoints should free all that they can */
	atomic_bool refused_copy; /* of a borrowed chunk, since the last checkpoint */

	pthread_mutex_t lock; /* for the rest */
	uint64_t allowance;   /* what may be taken before asking the disk again */
	bool has_reserve;
};

void space_init(struct space *space, int dir_fd);
void space_free(struct space *space);

/* 0 if `bytes` more may be taken, else -ENOSPC. The caller then counts what it took. */
int space_admit(struct space *space, uint64_t bytes);

uint64_t space_used(const struct space *space);

/* `bytes`, or one part in `parts` of the disk if that is less. */
uint64_t space_share(const struct space *space, uint64_t bytes, unsigned parts);

/* Says whether there was a reserve to give up. */
bool space_release_reserve(struct space *space);

int space_statfs(struct space *space, struct statvfs *ret);
