#include "tools/cli/hunks/edit.h"

#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "base/io.h"
#include "journal/exchange/patch.h"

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

struct sides {
	struct buffer old, new;
	size_t lead, trail; /* bytes of context before the first change and after the last */
	bool changed;
};

static void sides_free(struct sides *sides)
{
	buffer_free(&sides->old);
	buffer_free(&sides->new);
}

static int add_line(struct sides *sides, char mark, const char *line, size_t size)
{
	if (mark != ' ' && mark != '-' && mark != '+')
		return mark == '#' || mark == '@' || mark == '\\' ? 0 : -EBADMSG;
	if ((mark != '+' && buffer_add(&sides->old, line, size) < 0) ||
	    (mark != '-' && buffer_add(&sides->new, line, size) < 0))
		return -ENOMEM;

	sides->changed |= mark != ' ';
	sides->trail = mark == ' ' ? sides->trail + size : 0;
	if (!sides->changed)
		sides->lead += size;
	return 0;
}

static int parse_hunk(const struct buffer *text, struct sides *sides)
{
	int r = buffer_add_string(&sides->old, "") ?: buffer_add_string(&sides->new, "");

	for (const char *line = text->data ?: "", *next; r == 0 && *line; line = next) {
		const char *end = strchrnul(line, '\n');

		next = *end ? end + 1 : end;
		if (*next != '\\') /* "\ No newline at end of file" */
			end = next;

		/* Editors strip the blank from an empty line of context. */
		if (*line == '\n')
			r = add_line(sides, ' ', line, 1);
		else
			r = add_line(sides, *line, line + 1, (size_t)(end - line) - 1);
	}
	return r;
}

static int run_editor(const char *path, struct error *err)
{
	const char *editor = getenv("GIT_EDITOR") ?: getenv("VISUAL") ?: getenv("EDITOR") ?: "vi";
	scoped_buffer script = { 0 };
	pid_t pid;
	int status;

	if (buffer_printf(&script, "%s \"$1\"", editor) < 0)
		return error_no_memory(err);

	const char *arguments[] = { "sh", "-c", script.data, "sh", path, NULL };
	int r = posix_spawn(&pid, "/bin/sh", NULL, NULL, (char *const *)arguments, environ);
	if (r != 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return error_set(err, r ?: errno, "run the editor '%s': %m", editor);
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

/* Whether it starts from the same lines, and ends with the same context. */
static bool still_applies(const struct sides *original, const struct sides *edited)
{
	const struct buffer *old = &original->old, *new = &edited->new;
	size_t trail = original->trail;

	return strcmp(old->data, edited->old.data) == 0 &&
	       new->size >= original->lead + trail &&memcmp(old->data, new->data, original->lead) ==
		       0 &&
	       memcmp(old->data + old->size - trail, new->data + new->size - trail, trail) == 0;
}

int edit_hunk(const struct hunks *hunks, size_t first, size_t end, struct buffer *replacement,
	      struct error *err)
{
	scoped(sides_free) struct sides original = { 0 };
	scoped(sides_free) struct sides edited = { 0 };
	scoped_buffer hunk = { 0 };
	scoped_buffer text = { 0 };

	if (hunks_format(hunks, first, end, &hunk) < 0 || parse_hunk(&hunk, &original) < 0)
		return error_no_memory(err);
	int r = edit_text(&hunk, &text, err);
	if (r < 0)
		return r;

	r = parse_hunk(&text, &edited);
	if (r == -EBADMSG || (r == 0 && !still_applies(&original, &edited))) {
		err->hint = "change only the lines marked '+', and the marks of those marked '-'";
		return error_set(err, EBADMSG, "the edited hunk does not apply");
	}
	if (r < 0 || buffer_add(replacement, edited.new.data + original.lead,
				edited.new.size - original.lead - original.trail) < 0)
		return error_no_memory(err);
	return 0;
}
