/*
 * pages.h - reading LMDB's data file without trusting it.
 *
 * LMDB follows whatever offsets its pages hold, so a damaged file crashes it or quietly hides rows.
 * This reads the file with pread() and checks every offset, so that LMDB is only given a sound one.
 * It knows LMDB's data format 1, and a file that holds a single unnamed database of short values.
 */
#pragma once

#include "overlay/store/db/encoding.h"

#define PAGES_FILE_BYTES_MAX ((uint64_t)1 << 40) /* some four billion rows */

/* A result other than 0 ends the walk and is returned. */
typedef int row_visitor(struct bytes key, struct bytes value, void *context);

/* What opening the file relies on. 0, -EBADMSG, or the failure to read. */
int pages_check_head(int fd);

/*
 * Checks every page of a transaction that the caller holds open, and visits its rows in order.
 * A commit that overtakes the call can make it fail with -EBADMSG.
 */
int pages_check(int fd, uint64_t transaction, row_visitor *visit, void *context);

/*
 * Visits every row that can still be found in a file that nobody writes. Where the list of free
 * pages is lost too, outdated copies are among them. The visitor must tell rows from rubbish.
 */
int pages_salvage(int fd, row_visitor *visit, void *context);
