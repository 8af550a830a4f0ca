/*
 * What the session's processes have open, mapped, watched and locked. The kernel sends no request
 * for any of these, so they are read from the session's /proc. Other filesystems' numbers may be
 * among those found, which costs no more than some needless work.
 */
#include <string.h>

#include "base/kernel.h"
#include "fs/server.h"

#define INOTIFY_LINK "anon_inode:inotify"

struct survey {
	enum usage usage;
	struct ino_set *found;
	char *line;
	size_t line_capacity;
};

/* The number in a line, or 0. */
typedef uint64_t line_parser(const char *line);

static uint64_t ino_of_mapping(const char *line)
{
	for (int field = 0; line && field < 4; field++)
		line = strchr(line + 1, ' ');
	return line ? strtoull(line, NULL, 10) : 0;
}

static uint64_t ino_of_descriptor(const char *line)
{
	return strncmp(line, "ino:", 4) == 0 ? strtoull(line + 4, NULL, 10) : 0;
}

static uint64_t ino_of_watch(const char *line)
{
	const char *at = strstr(line, " ino:");

	return at ? strtoull(at + 5, NULL, 16) : 0;
}

/* It follows the last colon, in MAJOR:MINOR:INO. */
static uint64_t ino_of_lock(const char *line)
{
	const char *at = strrchr(line, ':');

	return at ? strtoull(at + 1, NULL, 10) : 0;
}

static void read_numbers(struct survey *survey, int dir_fd, const char *path, line_parser *parse)
{
	scoped_fd fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
	scoped_file *file = fd < 0 ? NULL : fdopen(fd, "r");

	if (!file)
		return;
	take_fd(&fd);
	while (getline(&survey->line, &survey->line_capacity, file) > 0) {
		const uint64_t ino = parse(survey->line);

		if (ino != 0)
			(void)ino_set_add(survey->found, ino);
	}
}

static void survey_descriptor(struct survey *survey, int fds_fd, const char *number)
{
	char target[sizeof(INOTIFY_LINK)] = "", info[sizeof("../fdinfo/") + NAME_MAX];

	/* A path that is too long to be given is still a path. */
	if (readlinkat(fds_fd, number, target, sizeof(target) - 1) < 0 && errno == ENAMETOOLONG)
		target[0] = '/';
	(void)snprintf(info, sizeof(info), "../fdinfo/%s", number);
	if (survey->usage == USAGE_OPEN && target[0] == '/')
		read_numbers(survey, fds_fd, info, ino_of_descriptor);
	else if (survey->usage == USAGE_WATCHED && strcmp(target, INOTIFY_LINK) == 0)
		read_numbers(survey, fds_fd, info, ino_of_watch);
}

static void survey_process(struct survey *survey, int proc_fd, const char *pid)
{
	scoped_fd process_fd = openat(proc_fd, pid, O_PATH | O_DIRECTORY | O_CLOEXEC);
	scoped_dir *fds = kernel_list(process_fd, "fd");

	if (survey->usage == USAGE_OPEN)
		read_numbers(survey, process_fd, "maps", ino_of_mapping);
	for (const char *number; (number = kernel_next_number(fds));)
		survey_descriptor(survey, dirfd(fds), number);
}

size_t usage_find(const struct fs *fs, enum usage usage, struct ino_set *found)
{
	struct survey survey = { usage, found };
	scoped_dir *processes = kernel_list(fs->proc_fd, ".");
	size_t count = 0;

	for (const char *pid; (pid = kernel_next_number(processes));) {
		if (strcmp(pid, "1") == 0)
			continue;
		survey_process(&survey, fs->proc_fd, pid);
		count++;
	}
	free(survey.line);
	ino_set_sort(found);
	return count;
}

void fs_find_watched(const struct fs *fs, struct ino_set *watched)
{
	(void)usage_find(fs, USAGE_WATCHED, watched);
}

bool usage_is_locked(const struct fs *fs, uint64_t ino)
{
	scoped_ino_set locked = { 0 };
	struct survey survey = { .found = &locked };

	read_numbers(&survey, fs->proc_fd, "locks", ino_of_lock);
	free(survey.line);
	ino_set_sort(&locked);
	return ino_set_has(&locked, ino);
}
