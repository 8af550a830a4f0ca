/* The text of one file's part of a patch. libgit2 knows no modes, so the headers are made here. */
#include <git2.h>
#include <string.h>
#include <sys/param.h>

#include "base/escape.h"
#include "base/path.h"
#include "base/relative.h"
#include "journal/changes/content.h"
#include "journal/changes/text/hunks.h"
#include "journal/changes/text/library.h"
#include "journal/changes/text/patch.h"

#define SHORT_ID_LENGTH 7
#define BINARY_HEADING "GIT binary patch\n"

/* A zeroed struct is no file. */
struct file_version {
	const char *path;
	uint32_t mode; /* as git has it */
	struct buffer content;
	int unread; /* -EFBIG or -EACCES, if the content is not there */
};

/* One "diff --git" and what follows it. */
struct section {
	const struct file_version *old, *new;
	bool same_content;
	const char *root;
	unsigned flags;
	struct buffer *out; /* NULL to count only */
	struct patch_stat *stat;
};

static void version_free(struct file_version *version)
{
	buffer_free(&version->content);
}
#define scoped_version scoped(version_free) struct file_version

/* ---- Reading ---- */

static uint32_t git_mode(uint32_t mode)
{
	if (!S_ISREG(mode))
		return S_ISLNK(mode) ? GIT_FILEMODE_LINK : 0;
	return mode & S_IXUSR ? GIT_FILEMODE_BLOB_EXECUTABLE : GIT_FILEMODE_BLOB;
}

static int read_stand_in(const struct change_list *list, const char *origin, size_t limit,
			 struct file_version *version)
{
	struct stat st;

	scoped_fd fd = path_open_stat(AT_FDCWD, origin, &st);
	if (fd < 0 || (st.st_mode & S_IFMT) != (version->mode & S_IFMT)) {
		version->mode = 0;
		return 0;
	}

	struct change_side side = content_of_host(origin, &st);
	return content_read(list, &side, limit, &version->content);
}

static int read_version(const struct change_list *list, const struct change_side *side,
			size_t limit, struct file_version *version, struct patch_stat *stat,
			struct error *err)
{
	int r = content_read(list, side, limit, &version->content);

	if (r == -ESTALE) {
		stat->stale = true;
		r = read_stand_in(list, side->origin, limit, version);
	}
	if (r == -EFBIG || r == -EACCES)
		version->unread = r;
	else if (r < 0)
		return error_set(err, r, "read '%s': %m", version->path);
	return 0;
}

/* ---- Headers ---- */

static int add_name(const struct section *section, const char *prefix, const char *path)
{
	scoped_buffer name = { 0 };

	if (buffer_printf(&name, "%s%s", prefix, path_beneath(path, section->root)) < 0)
		return -ENOMEM;
	return escape_name_ascii(section->out, name.data);
}

static int add_name_line(const struct section *section, const char *words, const char *path)
{
	if (buffer_add_string(section->out, words) < 0 || add_name(section, "", path) < 0)
		return -ENOMEM;
	return buffer_add_string(section->out, "\n");
}

static int add_label(const struct section *section, const char *prefix,
		     const struct file_version *version)
{
	return version->mode ? add_name(section, prefix, version->path)
			     : buffer_add_string(section->out, "/dev/null");
}

/* A tab marks the end of a name that has a space in it. */
static int add_label_line(const struct section *section, const char *marks, const char *prefix,
			  const struct file_version *version)
{
	bool has_space = version->mode && strchr(path_beneath(version->path, section->root), ' ');

	if (buffer_add_string(section->out, marks) < 0 || add_label(section, prefix, version) < 0)
		return -ENOMEM;
	return buffer_add_string(section->out, has_space ? "\t\n" : "\n");
}

static int add_modes(const struct section *section)
{
	uint32_t old = section->old->mode, new = section->new->mode;

	if (!old)
		return buffer_printf(section->out, "new file mode %o\n", new);
	if (!new)
		return buffer_printf(section->out, "deleted file mode %o\n", old);
	return old == new ? 0 : buffer_printf(section->out, "old mode %o\nnew mode %o\n", old, new);
}

static int add_heading(const struct section *section)
{
	const char *old = (section->old->mode ? section->old : section->new)->path;
	const char *new = (section->new->mode ? section->new : section->old)->path;
	struct buffer *out = section->out;

	if (buffer_add_string(out, "diff --git ") < 0 || add_name(section, "a/", old) < 0 ||
	    buffer_add_string(out, " ") < 0 || add_name(section, "b/", new) < 0 ||
	    buffer_add_string(out, "\n") < 0 || add_modes(section) < 0)
		return -ENOMEM;
	if (strcmp(old, new) == 0)
		return 0;
	if (buffer_printf(out, "similarity index %u%%\n", section->stat->similarity) < 0 ||
	    add_name_line(section, "rename from ", old) < 0)
		return -ENOMEM;
	return add_name_line(section, "rename to ", new);
}

static int hash_version(const struct file_version *version, char ret[GIT_OID_HEXSZ + 1])
{
	git_oid id = { 0 };

	if (version->mode && git_odb_hash(&id, version->content.data ?: "", version->content.size,
					  GIT_OBJECT_BLOB) < 0)
		return -EIO;
	(void)git_oid_tostr(ret, GIT_OID_HEXSZ + 1, &id);
	return 0;
}

static int add_index_line(const struct section *section, int length, struct error *err)
{
	char old[GIT_OID_HEXSZ + 1], new[GIT_OID_HEXSZ + 1];
	int r = library_start(err);

	if (r < 0)
		return r;
	if (hash_version(section->old, old) < 0 || hash_version(section->new, new) < 0)
		return library_error(err, "hash");
	if (buffer_printf(section->out, "index %.*s..%.*s", length, old, length, new) < 0 ||
	    (section->old->mode ==
	     section->new->mode &&buffer_printf(section->out, " %o", section->new->mode) < 0) ||
	    buffer_add_string(section->out, "\n") < 0)
		return error_no_memory(err);
	return 0;
}

/* ---- Bodies ---- */

static int add_binary_notice(const struct section *section)
{
	if (buffer_add_string(section->out, "Binary files ") < 0 ||
	    add_label(section, "a/", section->old) < 0 ||
	    buffer_add_string(section->out, " and ") < 0 ||
	    add_label(section, "b/", section->new) < 0)
		return -ENOMEM;
	return buffer_add_string(section->out, " differ\n");
}

static int add_binary_body(const struct section *section, struct error *err)
{
	const git_diff_options options = {
		.version = GIT_DIFF_OPTIONS_VERSION,
		.flags = GIT_DIFF_SHOW_BINARY | GIT_DIFF_FORCE_BINARY,
	};
	const struct buffer *old = &section->old->content, *new = &section->new->content;
	scoped(git_buf_dispose) git_buf text = { 0 };
	git_patch *patch = NULL;
	int r = git_patch_from_buffers(&patch, old->data ?: "", old->size, NULL, new->data ?: "",
				       new->size, NULL, &options);

	if (r == 0)
		r = git_patch_to_buf(&text, patch);
	git_patch_free(patch);

	const char *body = r < 0 ? NULL : strstr(text.ptr, BINARY_HEADING);
	if (!body)
		return library_error(err, "encode a binary file");
	return buffer_add_string(section->out, body) < 0 ? error_no_memory(err) : 0;
}

static int refuse_unread(const struct file_version *version, struct error *err)
{
	error_because(err, "not_for_a_patch");
	if (version->unread == -EFBIG)
		return error_set(err, EFBIG,
				 "'%s' is larger than the %zu MiB that a patch can hold",
				 version->path, PATCH_FILE_BYTES_MAX >> 20);
	return error_set(err, version->unread, "read '%s': %m", version->path);
}

static int add_binary(const struct section *section, struct error *err)
{
	const struct file_version *unread = section->old->unread   ? section->old
					    : section->new->unread ? section->new
								   : NULL;
	bool whole = section->flags & PATCH_BINARY;

	if (unread && whole)
		return refuse_unread(unread, err);
	if (add_heading(section) < 0)
		return error_no_memory(err);

	int r = unread ? 0 : add_index_line(section, whole ? GIT_OID_HEXSZ : SHORT_ID_LENGTH, err);
	if (r < 0)
		return r;
	if (whole)
		return add_binary_body(section, err);
	return add_binary_notice(section) < 0 ? error_no_memory(err) : 0;
}

static int add_text(const struct section *section, const struct hunks *hunks, struct error *err)
{
	if (add_heading(section) < 0)
		return error_no_memory(err);

	int r = add_index_line(section, SHORT_ID_LENGTH, err);
	if (r < 0 || hunks->edit_count == 0)
		return r;
	if (add_label_line(section, "--- ", "a/", section->old) < 0 ||
	    add_label_line(section, "+++ ", "b/", section->new) < 0)
		return error_no_memory(err);
	for (size_t first = 0; first < hunks->edit_count; first = hunks_end(hunks, first))
		if (hunks_format(hunks, first, hunks_end(hunks, first), section->out) < 0)
			return error_no_memory(err);
	return 0;
}

static void count_lines(const struct hunks *hunks, struct patch_stat *stat)
{
	size_t kept = hunks->old.count;

	for (size_t i = 0; i < hunks->edit_count; i++) {
		stat->additions += hunks->edits[i].new_count;
		stat->deletions += hunks->edits[i].old_count;
		kept -= hunks->edits[i].old_count;
	}
	stat->kept = kept;
	stat->similarity = (unsigned)(100 * kept / MAX(MAX(hunks->old.count, hunks->new.count), 1));
}

/* For a rename or a change of mode. A stand-in may leave not even that. */
static int add_bare_heading(const struct section *section, struct error *err)
{
	const struct file_version *old = section->old, *new = section->new;

	section->stat->similarity = 100;
	if (!section->out || (old->mode == new->mode &&strcmp(old->path, new->path) == 0))
		return 0;
	return add_heading(section) < 0 ? error_no_memory(err) : 0;
}

static bool have_same_bytes(const struct file_version *old, const struct file_version *new)
{
	return old->mode && new->mode && !old->unread &&
	       !new->unread &&buffer_equal(&old->content, &new->content);
}

static int add_section(const struct section *section, struct error *err)
{
	const struct file_version *old = section->old, *new = section->new;
	scoped_hunks hunks = { 0 };

	if (!old->mode && !new->mode)
		return 0;
	if (section->same_content || have_same_bytes(old, new))
		return add_bare_heading(section, err);
	if (old->unread || new->unread || text_is_binary(&old->content) ||
	    text_is_binary(&new->content)) {
		section->stat->binary = true;
		return section->out ? add_binary(section, err) : 0;
	}

	int r = hunks_compute(&old->content, &new->content, &hunks, err);
	if (r < 0)
		return r;
	count_lines(&hunks, section->stat);
	return section->out ? add_text(section, &hunks, err) : 0;
}

/* `section` says how. A change of type is a deletion and then a new file. */
static int add_file(const struct change_list *list, const struct patch_file *file, size_t limit,
		    struct section section, struct error *err)
{
	scoped_version old = { file->old_path, git_mode(file->old.mode) };
	scoped_version new = { file->new_path, git_mode(file->new.mode) };
	const struct file_version none = { 0 };

	*section.stat = (struct patch_stat){ 0 };
	section.same_content = file->same_content;
	if (!file->same_content &&
	    (read_version(list, &file->old, limit, &old, section.stat, err) < 0 ||
	     read_version(list, &file->new, limit, &new, section.stat, err) < 0))
		return error_result(err);

	section.old = &old;
	if (patch_changes_type(file)) {
		section.new = &none;

		int r = add_section(&section, err);
		if (r < 0)
			return r;
		section.old = &none;
	}
	section.new = &new;
	return add_section(&section, err);
}

int patch_format(const struct patch *patch, const struct patch_file *file, unsigned flags,
		 struct buffer *out, struct patch_stat *ret, struct error *err)
{
	struct section section = { .root = patch->root, .flags = flags, .out = out, .stat = ret };

	return add_file(patch->list, file, PATCH_FILE_BYTES_MAX, section, err);
}

int patch_measure(const struct change_list *list, const struct patch_file *file, size_t limit,
		  struct patch_stat *ret, struct error *err)
{
	return add_file(list, file, limit, (struct section){ .stat = ret }, err);
}
