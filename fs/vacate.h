/* vacate.h - keeping a connection, and what the kernel has cached of the host, for a new layer. */
#pragma once

#include "fs/fs.h"

/*
 * For when no process is left and nobody else uses the overlay. Takes the layer out of it, as
 * overlay/vacate.h says, and serves no request until fs_occupy(). It forgets the overlay's hooks
 * and the witness. After a failure, and meanwhile, it is good only for fs_stop().
 */
int fs_vacate(struct fs *fs);

/* Serves again, with an empty store. */
int fs_occupy(struct fs *fs, struct store *store, struct error *err);
