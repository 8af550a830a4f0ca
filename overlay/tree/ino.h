/*
 * ino.h - the inode numbers that a session sees.
 *
 * Files on the workspace's filesystem keep the host's, because git's index holds them. Others are
 * tagged by device, and a number that a changed file still shows is set apart when the host gives
 * it to a new one. All stay under 2^53, which JavaScript can hold.
 */
#pragma once

#include <stdint.h>

#define INO_TAG_SHIFT 40
#define INO_TAGS 512
#define INO_TAG_MADE 1
#define INO_TAG_FIRST_DEVICE 2
#define INO_REUSE_SHIFT 49
#define INO_REUSES 16

/* The number of a node that the session makes. */
static inline uint64_t ino_for_made(uint64_t id)
{
	return (uint64_t)INO_TAG_MADE << INO_TAG_SHIFT ^ id;
}
