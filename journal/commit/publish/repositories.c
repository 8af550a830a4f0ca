#include "journal/commit/publish/repositories.h"

#include <string.h>

#include "base/io.h"
#include "base/path.h"

#define STAMP_BYTES sizeof(struct git_stamp)

static int check_stamp(git_stamp_taker *take, const char *path, const void *expected,
		       struct error *err)
{
	struct git_stamp stamp;

	int r = take(path, &stamp, err);
	if (r < 0 || memcmp(&stamp, expected, STAMP_BYTES) == 0)
		return r;
	return error_set(err, ESTALE, "the git repository '%s' has been worked in meanwhile", path);
}

int repositories_check_planned(const struct plan *plan, struct error *err)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < plan->repository_count; i++)
		r = check_stamp(journal_git.take_stamp, plan->repositories[i].path,
				&plan->repositories[i].stamp, err);
	if (r == -ESTALE)
		error_because(err, "repository_just_changed");
	return r;
}

int repositories_save(int dir_fd, const struct plan *plan, struct error *err)
{
	scoped_buffer bytes = { 0 };

	for (size_t i = 0; i < plan->repository_count; i++) {
		const char *path = plan->repositories[i].path;
		struct git_stamp stamp;

		int r = journal_git.take_stamp(path, &stamp, err);
		if (r < 0)
			return r;
		if (buffer_add(&bytes, &stamp, STAMP_BYTES) < 0 ||
		    buffer_add(&bytes, path, strlen(path) + 1) < 0)
			return error_no_memory(err);
	}

	scoped_fd fd = path_open(dir_fd, REPOSITORIES_FILE, O_WRONLY | O_CREAT | O_EXCL, 0600);
	int r = fd < 0 ? fd : io_write(fd, bytes.data, bytes.size);
	return r < 0 ? error_set(err, r, "note the commit's repositories: %m") : 0;
}

/* Steps from *position, which starts at 0. The path follows the stamp that is returned. */
static const char *next_stamp(const struct buffer *saved, size_t *position)
{
	if (*position + STAMP_BYTES >= saved->size)
		return NULL;

	const char *stamp = saved->data + *position;
	*position += STAMP_BYTES + strlen(stamp + STAMP_BYTES) + 1;
	return stamp;
}

int repositories_load(int dir_fd, struct buffer *saved, struct error *err)
{
	scoped_fd fd = path_open(dir_fd, REPOSITORIES_FILE, O_RDONLY, 0);
	size_t position = 0;

	int r = fd < 0 ? fd : io_read_all(fd, SIZE_MAX, saved);
	while (r == 0 && position != saved->size)
		if (!next_stamp(saved, &position))
			r = -EBADMSG;
	return r < 0 ? error_set(err, r, "read the last commit's repositories: %m") : 0;
}

int repositories_check_saved(const struct buffer *saved, bool is_first_format, struct error *err)
{
	git_stamp_taker *take =
		is_first_format ? journal_git.take_first_format_stamp : journal_git.take_stamp;
	const char *stamp;
	int r = 0;

	for (size_t position = 0; r == 0 && (stamp = next_stamp(saved, &position));)
		r = check_stamp(take, stamp + STAMP_BYTES, stamp, err);
	if (r == -ESTALE)
		error_because(err, "repository_worked_in");
	return r;
}

bool repositories_hold(const struct buffer *saved, const char *path)
{
	const char *stamp;

	for (size_t position = 0; (stamp = next_stamp(saved, &position));)
		if (path_is_within(path, stamp + STAMP_BYTES))
			return true;
	return false;
}

bool repositories_have_index(const struct buffer *saved, const char *path)
{
	return strcmp(strrchr(path, '/'), "/index") == 0 && repositories_hold(saved, path);
}
