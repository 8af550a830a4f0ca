#include "tools/cli/hunks/edit.h"

#include <fcntl.h>
#include <string.h>

#include "base/child.h"
#include "base/io.h"

#define SUFFIX ".diff"

/* Five lines at each end, which is as far as vim looks for settings in a file. */
static const char header[] = "# Change this hunk into what the host is to get.\n"
			     "#\n"
			     "# To keep a line marked '-', mark it ' ' instead.\n"
			     "# To leave out a line marked '+', delete it.\n"
			     "#\n";
static const char footer[] = "#\n"
			     "# Leave the lines around the change as they are.\n"
			     "# The session keeps its own version of the file.\n"
			     "# Lines that start with '#' are ignored.\n"
			     "#\n";

static int run_editor(const char *path, struct error *err)
{
	const char *editor = getenv("GIT_EDITOR") ?: getenv("VISUAL") ?: getenv("EDITOR") ?: "vi";
	scoped_buffer script = { 0 };

	if (buffer_printf(&script, "%s \"$1\"", editor) < 0)
		return error_no_memory(err);

	const char *arguments[] = { "sh", "-c", script.data, "sh", path, NULL };
	const int status = child_run(&(struct child_program){ arguments, "/bin/sh" });
	if (status < 0)
		return error_set(err, status, "run the editor '%s': %m", editor);
	return status == 0 ? 0 : error_set(err, ECANCELED, "the editor '%s' failed", editor);
}

static int edit_file(int fd, const char *path, const struct buffer *hunk, struct buffer *edited,
		     struct error *err)
{
	int r = io_write(fd, header, strlen(header)) ?: io_write(fd, hunk->data, hunk->size) ?: io_write(fd, footer, strlen(footer));
	if (r < 0)
		return error_set(err, r, "write '%s': %m", path);
	r = run_editor(path, err);
	if (r < 0)
		return r;

	/* By name, for the editor may have replaced the file. */
	scoped_fd edited_fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	r = edited_fd < 0 ? negative_errno()
			  : io_read_all(edited_fd, 4 * PATCH_FILE_BYTES_MAX, edited);
	return r < 0 ? error_set(err, r, "read '%s': %m", path) : 0;
}

static int edit_text(const struct buffer *hunk, struct buffer *edited, struct error *err)
{
	scoped_buffer path = { 0 };

	if (buffer_printf(&path, "%s/scratchfs-hunk-XXXXXX" SUFFIX, getenv("TMPDIR") ?: "/tmp") < 0)
		return error_no_memory(err);
	scoped_fd fd = mkostemps(path.data, strlen(SUFFIX), O_CLOEXEC);
	if (fd < 0)
		return error_set(err, errno, "create '%s': %m", path.data);

	int r = edit_file(fd, path.data, hunk, edited, err);
	(void)unlink(path.data);
	return r;
}

int edit_hunk(const struct hunks *hunks, size_t first, size_t end, struct buffer *replacement,
	      struct error *err)
{
	scoped_buffer hunk = { 0 };
	scoped_buffer text = { 0 };

	if (hunks_format(hunks, first, end, &hunk) < 0)
		return error_no_memory(err);
	if (edit_text(&hunk, &text, err) < 0)
		return error_result(err);

	int r = hunk_read_edited(hunks, first, end, &text, replacement);
	if (r != -EBADMSG)
		return r < 0 ? error_no_memory(err) : 0;
	error_because(err, "hunk_edited_badly");
	return error_set(err, EBADMSG, "the edited hunk does not apply");
}
