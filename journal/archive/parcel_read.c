#include <archive.h>
#include <archive_entry.h>
#include <inttypes.h>
#include <jansson.h>
#include <string.h>
#include <sys/param.h>

#include "base/path.h"
#include "journal/archive/graft.h"
#include "journal/archive/member.h"
#include "policy/secrets/real.h"

#define PARCEL_PIECE_BYTES ((size_t)256 << 10)

struct parcel {
	struct archive *tar;
	uint64_t file_bytes; /* 0 for a stream */
	char *session;

	/* The member at hand, and the checksum of all before it and with it */
	struct member member;
	json_t *facts;
	SHA2_CTX sum_before, sum;

	const struct parcel_target *target;
	char piece[PARCEL_PIECE_BYTES];
};

static int damaged(struct error *err, const char *how)
{
	error_because(err, "import_damaged");
	return error_set(err, EINVAL, "it is damaged, or no session file: %s", how);
}

static int unreadable(const struct parcel *parcel, struct error *err)
{
	return damaged(err, archive_error_string(parcel->tar) ?: "it is cut short");
}

/* ---- Members ---- */

/* P5, before `more` bytes are unpacked. A stream's size is what has come of it so far. */
static int check_size(const struct parcel *parcel, uint64_t more, struct error *err)
{
	const uint64_t packed =
		parcel->file_bytes ?: (uint64_t)archive_filter_bytes(parcel->tar, -1);
	const uint64_t limit = MAX(PARCEL_BYTES_ALWAYS_ALLOWED, packed * PARCEL_RATIO_MAX);
	const uint64_t used = (uint64_t)archive_filter_bytes(parcel->tar, 0);

	if (used <= limit && more <= limit - used)
		return 0;
	error_because(err, "import_compressed");
	return error_set(err, EFBIG, "it unpacks to more than %d times its size", PARCEL_RATIO_MAX);
}

static int copy_header(struct archive_entry *entry, struct member *member)
{
	const char *name = archive_entry_pathname(entry) ?: "";
	size_t size = strlen(name);
	const void *value;

	member->size = (uint64_t)archive_entry_size(entry);
	int r = buffer_add(&member->name, name, size - (size > 0 && name[size - 1] == '/'));
	(void)archive_entry_xattr_reset(entry);
	while (r == 0 && archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK) {
		if (size > 0 && strcmp(name, ATTRIBUTE_FACTS) == 0)
			r = buffer_add(&member->facts, value, size);
		else if (size > 0 && strcmp(name, ATTRIBUTE_XATTRS) == 0)
			r = buffer_add(&member->xattrs, value, size);
	}
	return r;
}

static int next_member(struct parcel *parcel, struct error *err)
{
	struct member *member = &parcel->member;
	struct archive_entry *entry;

	member_free(member);
	json_decref(take_ptr(parcel->facts));
	if (archive_read_next_header(parcel->tar, &entry) != ARCHIVE_OK)
		return unreadable(parcel, err);
	if (archive_entry_sparse_count(entry) > 0)
		return damaged(err, "a member is sparse");
	if (copy_header(entry, member) < 0)
		return error_no_memory(err);
	parcel->sum_before = parcel->sum;
	member_sum(member, &parcel->sum);
	parcel->facts = json_loadb(member->facts.data ?: "", member->facts.size, 0, NULL);
	if (!parcel->facts)
		return damaged(err, "a member is not described");
	return check_size(parcel, parcel->file_bytes ? member->size : 0, err);
}

static bool is_zeros(const char *data, size_t size)
{
	return data[0] == '\0' && memcmp(data, data + 1, size - 1) == 0;
}

/* Whole pieces of zeros become holes. */
static int read_content(struct parcel *parcel, struct graft_side *side, struct error *err)
{
	const uint64_t total = parcel->member.size;
	int r = total > 0 ? body_create(parcel->target->store, &side->body) : 0;

	for (uint64_t offset = 0; r == 0 && offset < total; offset += PARCEL_PIECE_BYTES) {
		const size_t size = MIN(PARCEL_PIECE_BYTES, total - offset);

		if (check_size(parcel, size, err) < 0)
			return error_result(err);
		if (archive_read_data(parcel->tar, parcel->piece, size) != (la_ssize_t)size)
			return unreadable(parcel, err);
		if (S_ISLNK(side->mode) && memchr(parcel->piece, '\0', size))
			return damaged(err, "a symlink has no proper target");
		SHA256Update(&parcel->sum, (const uint8_t *)parcel->piece, size);
		r = is_zeros(parcel->piece, size)
			    ? body_truncate(side->body, offset + size)
			    : body_write(side->body, parcel->piece, size, offset);
	}
	return r < 0 ? store_fail(err, r, "store a file") : 0;
}

/* ---- Sides ---- */

static bool side_is_sound(const struct graft_side *side, uint64_t size)
{
	if (side->mode & ~(uint32_t)(S_IFMT | ALLPERMS))
		return false;
	if (!side->has_content)
		return size == 0 && (side->mode & S_IFMT);
	return S_ISREG(side->mode) || (S_ISLNK(side->mode) && size > 0 && size < PATH_MAX);
}

static int read_side(struct parcel *parcel, struct graft_side *side, struct error *err)
{
	int mode = 0, has_content = 0;

	int r = json_unpack(parcel->facts, "{si sb}", "mode", &mode, "content", &has_content);
	side->mode = (uint32_t)mode;
	side->has_content = has_content;
	if (r < 0 || !side_is_sound(side, parcel->member.size))
		return damaged(err, "a file is not properly described");

	r = member_keep_portable(&parcel->member.xattrs, &side->xattrs);
	if (r == -ENOMEM)
		return error_no_memory(err);
	if (r < 0 || side->xattrs.size != parcel->member.xattrs.size)
		return damaged(err, "a file has improper extended attributes");
	return read_content(parcel, side, err);
}

static bool can_be_made(uint32_t mode)
{
	return S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode) || S_ISFIFO(mode);
}

static int read_before(struct parcel *parcel, struct graft_path *path, bool *ret_deleted,
		       struct error *err)
{
	const char *digest = "";
	json_int_t size = 0;
	int unseen = 0, deleted = 0;

	if (json_unpack(parcel->facts, "{sI ss sb sb}", "size", &size, "sha256", &digest, "unseen",
			&unseen, "deleted", &deleted) < 0 ||
	    size < 0)
		return damaged(err, "a base is not properly described");
	(void)snprintf(path->base_digest.text, sizeof(path->base_digest.text), "%s", digest);
	path->base_size = (uint64_t)size;
	path->base_unseen = unseen;
	*ret_deleted = deleted;

	int r = read_side(parcel, &path->before, err);
	if (r == 0 && path->before.has_content && path->base_size != parcel->member.size)
		return damaged(err, "a base has another size than it should");
	if (r == 0 && !can_be_made(path->before.mode) && !S_ISSOCK(path->before.mode))
		return damaged(err, "it removes a device");
	return r;
}

static int read_after(struct parcel *parcel, struct graft_path *path, struct error *err)
{
	json_int_t link = 0;

	if (json_unpack(parcel->facts, "{sI}", "link", &link) < 0 || link < 0 ||
	    link > PARCEL_PATHS_MAX)
		return damaged(err, "a file is not properly described");
	path->first_name = (size_t)link;

	int r = read_side(parcel, &path->after, err);
	if (r == 0 && (!can_be_made(path->after.mode) || (link && S_ISDIR(path->after.mode))))
		return damaged(err, "it makes a device, a socket or a link to a directory");
	return r;
}

/* ---- Paths ---- */

/* What follows a first component, with its slash; NULL if the name starts otherwise. */
static const char *beneath(const char *name, const char *component)
{
	const size_t length = strlen(component);

	if (strncmp(name, component, length) != 0 || (name[length] && name[length] != '/'))
		return NULL;
	return name + length;
}

/* Fills an empty buffer from "/AREA/PATH". graft_add() refuses a name such as "..". */
static int place_path(const struct parcel_target *target, const char *name, struct buffer *path,
		      struct error *err)
{
	const char *top = target->workspace, *rest = beneath(name, "/" AREA_WORKSPACE);
	const bool outside = !rest;

	if (!rest && (rest = beneath(name, "/" AREA_HOME)))
		top = target->home;
	else if (!rest && (rest = beneath(name, "/" AREA_ROOT)))
		top = "/";
	if (!rest)
		return damaged(err, "a path has no place");
	if (!top)
		return error_set(err, ENOENT, "it changes the home directory, and $HOME is none");
	if (buffer_printf(path, "%s%s", top[1] || !rest[0] ? top : "", rest) < 0)
		return error_no_memory(err);
	if (!outside || target->outside)
		return 0;
	error_because(err, "import_outside");
	return error_set(err, EPERM, "it changes '%.500s', outside the workspace", path->data);
}

/* P2 */
static int check_path(const struct parcel_target *target, const struct graft_path *path,
		      struct error *err)
{
	const char *text = path->path.data;

	if (path_is_within(target->workspace, text) &&
	    !(S_ISDIR(path->before.mode) && S_ISDIR(path->after.mode)))
		return error_set(err, EPERM, "it replaces '%s', and so the workspace", text);
	if (!target->policy || !policy_bars_import(target->policy, text))
		return 0;
	error_because(err, "import_off_limits");
	return error_set(err, EPERM, "it changes '%.500s', which is hidden or protected here",
			 text);
}

static void graft_path_free(struct graft_path *path)
{
	buffer_free(&path->path);
	body_close(path->before.body);
	body_close(path->after.body);
	buffer_free(&path->before.xattrs);
	buffer_free(&path->after.xattrs);
}

/* From the member at hand, and the next if the path has both sides. */
static int read_path(struct parcel *parcel, struct graft_path *path, struct error *err)
{
	const char *before = beneath(parcel->member.name.data, SIDE_BEFORE);
	scoped_free char *name =
		strdup(before ?: beneath(parcel->member.name.data, SIDE_AFTER) ?: "");
	bool deleted = false;

	if (!name)
		return error_no_memory(err);
	if (place_path(parcel->target, name, &path->path, err) < 0 ||
	    (before && read_before(parcel, path, &deleted, err) < 0))
		return error_result(err);
	if (deleted)
		return 0;
	if (before && next_member(parcel, err) < 0)
		return error_result(err);
	if (strcmp(beneath(parcel->member.name.data, SIDE_AFTER) ?: "", name) != 0)
		return damaged(err, "a base lacks its change");
	return read_after(parcel, path, err);
}

/* P4 */
static int check_end(struct parcel *parcel, struct error *err)
{
	const char *expected = json_string_value(json_object_get(parcel->facts, "sha256"));
	struct digest checksum;

	(void)SHA256End(&parcel->sum_before, checksum.text);
	if (!expected || strcmp(expected, checksum.text) != 0)
		return damaged(err, "its checksum is wrong");
	return 0;
}

int parcel_unpack(struct parcel *parcel, const struct parcel_target *target, struct error *err)
{
	scoped_graft *graft = NULL;

	parcel->target = target;
	if (graft_new(target, &graft, err) < 0)
		return error_result(err);
	for (;;) {
		scoped(graft_path_free) struct graft_path path = { 0 };

		if (next_member(parcel, err) < 0)
			return error_result(err);
		if (strcmp(parcel->member.name.data, MEMBER_END) == 0)
			return check_end(parcel, err) ?: graft_finish(graft, err);
		if (read_path(parcel, &path, err) < 0 || check_path(target, &path, err) < 0 ||
		    graft_add(graft, &path, err) < 0)
			return error_result(err);
	}
}

/* ---- The file ---- */

static int read_heading(struct parcel *parcel, struct error *err)
{
	const char *session = NULL;
	json_int_t format = 0;

	if (next_member(parcel, err) < 0)
		return error_result(err);
	if (strcmp(parcel->member.name.data, MEMBER_HEADING) != 0 ||
	    json_unpack(parcel->facts, "{sI}", "format", &format) < 0 || format < 1)
		return damaged(err, "it has no heading");
	if (format > PARCEL_FORMAT) {
		error_because(err, "import_newer");
		return error_set(err, EPROTONOSUPPORT,
				 "it has format %lld, and this version reads %d", format,
				 PARCEL_FORMAT);
	}
	if (json_unpack(parcel->facts, "{ss}", "session", &session) < 0 || parcel->member.size > 0)
		return damaged(err, "it has no heading");
	parcel->session = strdup(session);
	return parcel->session ? 0 : error_no_memory(err);
}

int parcel_open(int fd, struct parcel **ret, struct error *err)
{
	scoped_parcel *parcel = calloc(1, sizeof(*parcel));
	struct stat st;

	if (!parcel || !(parcel->tar = archive_read_new()))
		return error_no_memory(err);
	if (fstat(fd, &st) < 0 ||
	    !(S_ISREG(st.st_mode) || S_ISFIFO(st.st_mode) || S_ISSOCK(st.st_mode)))
		return error_set(err, EINVAL, "it is neither a file nor a pipe");
	parcel->file_bytes = S_ISREG(st.st_mode) ? (uint64_t)st.st_size : 0;
	SHA256Init(&parcel->sum);

	if (archive_read_support_format_tar(parcel->tar) ||
	    archive_read_support_filter_gzip(parcel->tar) ||
	    archive_read_open_fd(parcel->tar, fd, PARCEL_PIECE_BYTES))
		return unreadable(parcel, err);
	if (archive_filter_count(parcel->tar) > 2) /* gzip, and the file itself */
		return damaged(err, "it is compressed twice");
	if (read_heading(parcel, err) < 0)
		return error_result(err);
	*ret = take_ptr(parcel);
	return 0;
}

const char *parcel_session_name(const struct parcel *parcel)
{
	return parcel->session;
}

void parcel_close(struct parcel *parcel)
{
	if (!parcel)
		return;
	(void)archive_read_free(parcel->tar);
	member_free(&parcel->member);
	json_decref(parcel->facts);
	free(parcel->session);
	free(parcel);
}
