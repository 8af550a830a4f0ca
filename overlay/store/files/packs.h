/*
 * packs.h - the files to which small bodies are appended. Nothing in a pack is ever rewritten, and
 * a pack's number is never used again, so a place stays true for as long as its file can be opened.
 *
 * Threads: reading needs no lock. The rest is under the content lock of bodies.h, except where it
 * says otherwise.
 */
#pragma once

#include "overlay/store/db/schema.h"
#include "overlay/store/files/files.h"
#include "overlay/store/files/space.h"

struct packs {
	struct files *files;
	struct space *space;
	uint32_t current;
	uint64_t length; /* of the current pack, once it has been measured */
	bool measured;
	uint32_t first_unsynced;	/* or 0 */
	_Atomic uint64_t garbage_bytes; /* an estimate, which compaction corrects */
};

/* The packs that a checkpoint has to sync; none if `first` is 0. */
struct pack_range {
	uint32_t first, last;
};

/* Appends bodies that already have their checksums. */
int packs_append(struct packs *packs, const void *data, size_t size, struct pack_place *ret);

/* Nothing more is added to the packs that exist now. */
void packs_rotate(struct packs *packs);

/* Reads packed_bytes(size), unchecked. -ENOENT if the pack is gone. */
int packs_read(struct packs *packs, struct pack_place place, uint64_t size, void *data);

/* Takes over the duty to sync, and hands it back after a failure. */
struct pack_range packs_take_unsynced(struct packs *packs);
void packs_return_unsynced(struct packs *packs, struct pack_range range);

/* Needs no lock. */
int packs_sync(struct packs *packs, struct pack_range range);
