#include <jansson.h>
#include <string.h>

#include "base/path.h"
#include "journal/archive/member.h"
#include "journal/archive/parcel.h"
#include "journal/archive/tar.h"
#include "journal/changes/content.h"
#include "journal/changes/git_hooks.h"
#include "journal/changes/text/hunks.h"

struct parcel_writer {
	const struct flat_list *flat;
	struct archive *tar;
	SHA2_CTX sum;
	struct error *err;
};

static int add_text(const char *text, size_t size, void *buffer)
{
	return buffer_add(buffer, text, size) < 0 ? -1 : 0;
}

/* Takes `facts`. A symlink is written as a file, so that plain tar can unpack nothing harmful. */
static int write_header(struct parcel_writer *writer, struct member *member, uint32_t mode,
			json_t *facts)
{
	scoped_tar_entry *entry = archive_entry_new();
	json_auto_t *taken = facts;

	if (!entry || json_dump_callback(taken, add_text, &member->facts, JSON_COMPACT) < 0)
		return error_no_memory(writer->err);
	archive_entry_copy_pathname(entry, member->name.data);
	archive_entry_set_mode(entry, S_ISDIR(mode) ? S_IFDIR | 0755 : S_IFREG | 0644);
	archive_entry_set_size(entry, (la_int64_t)member->size);
	archive_entry_xattr_add_entry(entry, ATTRIBUTE_FACTS, member->facts.data,
				      member->facts.size);
	if (member->xattrs.size > 0)
		archive_entry_xattr_add_entry(entry, ATTRIBUTE_XATTRS, member->xattrs.data,
					      member->xattrs.size);
	member_sum(member, &writer->sum);
	return tar_add_header(writer->tar, entry, writer->err);
}

/* 1 for a failure that has been worded. */
static int write_piece(const char *data, size_t size, void *context)
{
	struct parcel_writer *writer = context;

	SHA256Update(&writer->sum, (const uint8_t *)data, size);
	return tar_add_data(writer->tar, data, size, writer->err) < 0;
}

static int write_note(struct parcel_writer *writer, const char *name, json_t *facts)
{
	scoped_member member = { 0 };

	if (buffer_add_string(&member.name, name) == 0)
		return write_header(writer, &member, S_IFREG, facts);
	json_decref(facts);
	return error_no_memory(writer->err);
}

static int add_name(struct buffer *name, const struct change_list *changes, const char *side,
		    const char *path)
{
	const char *area = AREA_ROOT, *top = "/";

	if (path_is_within(path, changes->source.workspace)) {
		area = AREA_WORKSPACE;
		top = changes->source.workspace;
	} else if (changes->home && path_is_within(path, changes->home)) {
		area = AREA_HOME;
		top = changes->home;
	}
	return buffer_printf(name, "%s/%s%s", side, area, top[1] ? path + strlen(top) : path);
}

static int add_xattrs(struct member *member, const struct flat_list *flat,
		      const struct change_side *side)
{
	scoped_buffer set = { 0 };

	return flat_read_xattrs(flat, side, &set) ?: member_keep_portable(&set, &member->xattrs);
}

/* A base that can no longer be read is unknown, which makes its change a conflict everywhere. */
static int unless_gone(int result)
{
	return result == -ESTALE || result == -EACCES ? 0 : result;
}

/* Gives 1 and its bytes if a merge could need the base: for edited text, and for git's state. */
static int read_base(const struct change_list *changes, const struct flat_path *path,
		     struct buffer *base)
{
	const bool edited = S_ISREG(path->after.mode) && !path->keeps_content;

	if (!S_ISREG(path->before.mode) || !(edited || path->is_git_state))
		return 0;

	int r = content_read(changes, &path->before,
			     path->is_git_state ? GIT_FILE_BYTES_MAX : BASE_KEPT_BYTES_MAX, base);
	if (r < 0)
		return r == -EFBIG ? 0 : unless_gone(r);
	return path->is_git_state || !text_is_binary(base);
}

static int write_before(struct parcel_writer *writer, const struct flat_path *path)
{
	const struct change_list *changes = writer->flat->changes;
	const struct change_side *side = &path->before;
	scoped_member member = { 0 };
	scoped_buffer base = { 0 };
	struct digest digest = { 0 };

	const int carried = read_base(changes, path, &base);
	int r = carried < 0 ? carried : add_name(&member.name, changes, SIDE_BEFORE, path->path);
	if (r == 0 && path->after.mode)
		r = unless_gone(add_xattrs(&member, writer->flat, side));
	if (r == 0 && (carried || !path->keeps_content))
		r = unless_gone(digest_of_side(changes, side, &digest));
	if (r < 0)
		return flat_read_failed(path, r, writer->err);

	member.size = carried ? base.size : 0;
	r = write_header(writer, &member, side->mode,
			 json_pack("{si sb sI ss sb sb}", "mode", (int)side->mode, "content",
				   carried, "size", (json_int_t)(carried ? base.size : side->size),
				   "sha256", digest.text, "unseen",
				   (side->flags | path->after.flags) & NODE_BASE_UNSEEN, "deleted",
				   !path->after.mode));
	if (r < 0 || member.size == 0)
		return r;
	return write_piece(base.data, base.size, writer) ? error_result(writer->err) : 0;
}

static int write_after(struct parcel_writer *writer, const struct flat_path *path)
{
	const struct flat_list *flat = writer->flat;
	const struct change_side *side = &path->after;
	const bool is_first = !path->first_name || path == &flat->paths[path->first_name - 1];
	const bool carried =
		(S_ISREG(side->mode) || S_ISLNK(side->mode)) && !path->keeps_content && is_first;
	scoped_member member = { .size = carried ? side->size : 0 };

	int r = add_name(&member.name, flat->changes, SIDE_AFTER, path->path)
			?: add_xattrs(&member, flat, side);
	if (r < 0)
		return flat_read_failed(path, r, writer->err);
	r = write_header(writer, &member, side->mode,
			 json_pack("{si sb sI}", "mode", (int)side->mode, "content", carried,
				   "link", (json_int_t)path->first_name));
	if (r < 0 || !carried)
		return r;

	r = content_stream(flat->changes, side, write_piece, writer);
	if (r < 0)
		return flat_read_failed(path, r, writer->err);
	return r ? error_result(writer->err) : 0;
}

static int check_paths(const struct flat_list *flat, struct error *err)
{
	const struct change_list *changes = flat->changes;

	if (flat->count > PARCEL_PATHS_MAX) {
		error_because(err, "export_too_many");
		return error_set(err, E2BIG, "a session file holds at most %d paths",
				 PARCEL_PATHS_MAX);
	}
	for (size_t i = 0; changes->repository && i < flat->count; i++) {
		const char *path = flat->paths[i].path;

		if (path_is_within(path, changes->source.workspace) ||
		    !path_is_within(path, changes->repository))
			continue;
		error_because(err, "export_repository");
		return error_set(err, EXDEV,
				 "a session file cannot hold changes to '%s', a repository that "
				 "lies outside the workspace",
				 changes->repository);
	}
	return 0;
}

int parcel_write(const struct flat_list *flat, const char *session, int fd, struct error *err)
{
	scoped_tar *tar = NULL;
	struct digest checksum;

	if (check_paths(flat, err) < 0 || tar_start(fd, TAR_GZIP, &tar, err) < 0)
		return error_result(err);

	struct parcel_writer writer = { .flat = flat, .tar = tar, .err = err };
	SHA256Init(&writer.sum);

	int r = write_note(&writer, MEMBER_HEADING,
			   json_pack("{si ss}", "format", PARCEL_FORMAT, "session", session));
	for (size_t i = 0; r == 0 && i < flat->count; i++) {
		const struct flat_path *path = &flat->paths[i];

		if (path->before.mode)
			r = write_before(&writer, path);
		if (r == 0 && path->after.mode)
			r = write_after(&writer, path);
	}
	if (r < 0)
		return r;

	SHA2_CTX sum = writer.sum;
	(void)SHA256End(&sum, checksum.text);
	return write_note(&writer, MEMBER_END, json_pack("{ss}", "sha256", checksum.text))
		       ?: tar_finish(tar, err);
}
