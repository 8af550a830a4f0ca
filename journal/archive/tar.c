#include "journal/archive/tar.h"

static int write_failed(struct archive *tar, struct error *err)
{
	if (archive_errno(tar) > 0)
		return error_set(err, archive_errno(tar), "write the archive: %m");
	return error_set(err, EIO, "write the archive: %s",
			 archive_error_string(tar) ?: "libarchive failed");
}

int tar_start(int fd, enum tar_compression compression, struct archive **ret, struct error *err)
{
	struct archive *tar = *ret = archive_write_new();

	if (!tar)
		return error_no_memory(err);
	if (archive_write_set_format_pax_restricted(tar) ||
	    archive_write_set_options(tar, "hdrcharset=BINARY,xattrheader=SCHILY") ||
	    archive_write_set_bytes_in_last_block(tar, 1))
		return write_failed(tar, err);
	if (compression == TAR_GZIP &&
	    (archive_write_add_filter_gzip(tar) ||
	     archive_write_set_filter_option(tar, "gzip", "timestamp", NULL)))
		return write_failed(tar, err);
	return archive_write_open_fd(tar, fd) ? write_failed(tar, err) : 0;
}

int tar_add_header(struct archive *tar, struct archive_entry *entry, struct error *err)
{
	return archive_write_header(tar, entry) ? write_failed(tar, err) : 0;
}

int tar_add_data(struct archive *tar, const void *data, size_t size, struct error *err)
{
	if (size > 0 && archive_write_data(tar, data, size) != (la_ssize_t)size)
		return write_failed(tar, err);
	return 0;
}

int tar_finish(struct archive *tar, struct error *err)
{
	return archive_write_close(tar) ? write_failed(tar, err) : 0;
}
