/* tar.h - writing a tar stream with libarchive, whose names may be any bytes. */
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "base/error.h"
#include "base/scope.h"

enum tar_compression {
	TAR_PLAIN,
	TAR_GZIP,
};

/* Borrows `fd`. Free the stream even after a failure. */
int tar_start(int fd, enum tar_compression compression, struct archive **ret, struct error *err);
int tar_add_header(struct archive *tar, struct archive_entry *entry, struct error *err);
int tar_add_data(struct archive *tar, const void *data, size_t size, struct error *err);
int tar_finish(struct archive *tar, struct error *err);

static inline void tar_free_at(struct archive **tar)
{
	(void)archive_write_free(*tar);
}
#define scoped_tar scoped(tar_free_at) struct archive

static inline void tar_entry_free_at(struct archive_entry **entry)
{
	archive_entry_free(*entry);
}
#define scoped_tar_entry scoped(tar_entry_free_at) struct archive_entry
