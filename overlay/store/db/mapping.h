/* mapping.h - letting go of the pages that have been read from a mapped file. */
#pragma once

/*
 * Stops the read-only, shared mapping that holds `inside` from counting as the process's memory.
 * Pointers into it stay good. Any other kind of memory is left alone. The caller keeps the mapping
 * from moving meanwhile.
 */
void mapping_release_pages(const void *inside);
