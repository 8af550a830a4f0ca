#include "journal/archive/oci.h"

#include <string.h>

#include "base/path.h"
#include "journal/archive/tar.h"
#include "journal/changes/content.h"
#include "overlay/tree/xattrs.h"

#define WHITEOUT_PREFIX ".wh."

struct layer_writer {
	const struct flat_list *flat;
	struct oci_owner owner;
	struct archive *tar;
	struct error *err;
};

static int write_whiteout(const struct layer_writer *writer, const char *path)
{
	const char *name = strrchr(path, '/') + 1;
	scoped_tar_entry *entry = archive_entry_new();
	scoped_buffer whiteout = { 0 };

	if (!entry || buffer_printf(&whiteout, "%.*s" WHITEOUT_PREFIX "%s", (int)(name - path) - 1,
				    path + 1, name) < 0)
		return error_no_memory(writer->err);
	archive_entry_copy_pathname(entry, whiteout.data);
	archive_entry_set_mode(entry, S_IFREG | 0644);
	archive_entry_set_size(entry, 0);
	return tar_add_header(writer->tar, entry, writer->err);
}

static void set_owner(struct archive_entry *entry, const struct change_side *side,
		      struct oci_owner owner)
{
	const bool known = side->flags & (NODE_HOST | NODE_OWNS_OWNER);

	archive_entry_set_uid(entry, known && side->uid != geteuid() ? side->uid : owner.uid);
	archive_entry_set_gid(entry, known && side->gid != getegid() ? side->gid : owner.gid);
}

static int describe(const struct layer_writer *writer, const struct flat_path *path,
		    struct archive_entry *entry)
{
	const struct flat_list *flat = writer->flat;
	const struct flat_path *first =
		path->first_name ? &flat->paths[path->first_name - 1] : path;
	const struct change_side *side = &path->after;
	scoped_buffer xattrs = { 0 };
	scoped_buffer target = { 0 };
	struct xattr xattr;

	int r = flat_read_xattrs(flat, side, &xattrs);
	if (r == 0 && S_ISLNK(side->mode))
		r = content_read(flat->changes, side, PATH_MAX, &target);
	if (r < 0)
		return r;

	archive_entry_copy_pathname(entry, path->path + 1);
	archive_entry_set_mode(entry, side->mode);
	archive_entry_set_mtime(entry, timespec_from_ns(side->mtime_ns).tv_sec, 0);
	archive_entry_set_size(entry,
			       S_ISREG(side->mode) && first == path ? (la_int64_t)side->size : 0);
	set_owner(entry, side, writer->owner);
	if (first != path)
		archive_entry_copy_hardlink(entry, first->path + 1);
	else if (S_ISLNK(side->mode))
		archive_entry_copy_symlink(entry, target.data);
	for (size_t at = 0; xattrs_next(&xattrs, &at, &xattr);)
		archive_entry_xattr_add_entry(entry, xattr.name, xattr.value, xattr.size);
	return 0;
}

/* 1 for a failure that has been worded. */
static int write_piece(const char *data, size_t size, void *context)
{
	const struct layer_writer *writer = context;

	return tar_add_data(writer->tar, data, size, writer->err) < 0;
}

static int write_file(struct layer_writer *writer, const struct flat_path *path)
{
	scoped_tar_entry *entry = archive_entry_new();
	struct error *err = writer->err;

	int r = entry ? describe(writer, path, entry) : -ENOMEM;
	if (r < 0)
		return flat_read_failed(path, r, err);
	if (tar_add_header(writer->tar, entry, err) < 0)
		return error_wrap(err, "export '%s'", path->path);
	if (archive_entry_size(entry) > 0)
		r = content_stream(writer->flat->changes, &path->after, write_piece, writer);
	if (r < 0)
		return flat_read_failed(path, r, err);
	return r ? error_result(err) : 0;
}

/* Engines would make the missing ones with an owner and a mode of their own. */
static int write_parents(struct layer_writer *writer, const char *path, const char *previous)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		scoped_free char *dir = strndup(path, (size_t)(slash - path));
		struct flat_path parent = { dir, .after.mode = S_IFDIR | 0755 };

		if (!dir)
			return error_no_memory(writer->err);
		if (path_is_within(previous, dir))
			continue;

		const struct change *record = changes_find(writer->flat->changes, dir);
		if (record && S_ISDIR(record->after.mode))
			parent.after = record->after;
		parent.after.stored = true; /* its attributes may be gone from the host */
		parent.after.xattrs_stored |= !parent.after.origin;
		if (write_file(writer, &parent) < 0)
			return error_result(writer->err);
	}
	return 0;
}

/* An engine would take such a file for the deletion of another. */
static int refuse_reserved_names(const struct flat_list *flat, struct error *err)
{
	for (size_t i = 0; i < flat->count; i++) {
		if (!strstr(flat->paths[i].path, "/" WHITEOUT_PREFIX))
			continue;
		error_because(err, "export_reserved_name");
		return error_set(err, EINVAL,
				 "an OCI layer cannot hold '%s': names that start with "
				 "'" WHITEOUT_PREFIX "' mean deletions",
				 flat->paths[i].path);
	}
	return 0;
}

int oci_write(const struct flat_list *flat, struct oci_owner owner, int fd, struct error *err)
{
	scoped_tar *tar = NULL;
	const char *gone = NULL; /* the last directory that went, with all beneath it */

	if (refuse_reserved_names(flat, err) < 0 || tar_start(fd, TAR_PLAIN, &tar, err) < 0)
		return error_result(err);

	struct layer_writer writer = { flat, owner, tar, err };
	const char *previous = "/";
	for (size_t i = 0; i < flat->count; i++) {
		const struct flat_path *path = &flat->paths[i];

		if (gone && path_is_within(path->path, gone))
			continue;
		if (S_ISDIR(path->before.mode) && !S_ISDIR(path->after.mode))
			gone = path->path;

		if (write_parents(&writer, path->path, previous) < 0)
			return error_result(err);
		previous = path->path;

		int r = path->after.mode ? write_file(&writer, path)
					 : write_whiteout(&writer, path->path);
		if (r < 0)
			return r;
	}
	return tar_finish(tar, err);
}
