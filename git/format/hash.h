/* hash.h - uthash, for keys that a session chooses: seeded, and reporting that memory ran out. */
#pragma once

#include <string.h>
#include <sys/auxv.h>
#include <xxhash.h>

static inline unsigned hash_of_key(const void *key, size_t size)
{
	XXH64_hash_t seed;

	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's random bytes for this process */
	memcpy(&seed, (const void *)getauxval(AT_RANDOM), sizeof(seed));
	return (unsigned)XXH3_64bits_withSeed(key, size, seed);
}

#define HASH_FUNCTION(key, size, hash) ((hash) = hash_of_key(key, size))
#define HASH_NONFATAL_OOM 1 /* an item that was not added has no hh.tbl */
#include <uthash.h>
