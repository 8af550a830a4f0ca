#include "policy/secrets/transcripts.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "base/io.h"
#include "base/path.h"
#include "base/scope.h"

/* Agents name the directory in a conversation's first lines. */
#define HEAD_BYTES 16384

/* Claude Code cuts a longer name here, and adds a hash. */
#define SLUG_LENGTH_MAX 200

/* Reads the directory that follows `lead` in the file, up to one of `ends`. */
static enum transcript_home read_mark(const char *workspace, int dir_fd, const char *name,
				      const char *lead, const char *ends)
{
	scoped_fd fd = path_open(dir_fd, name, O_RDONLY | O_NONBLOCK, 0);
	char head[HEAD_BYTES];
	const ssize_t size = fd < 0 ? fd : io_read(fd, head, sizeof(head) - 1);

	head[size > 0 ? size : 0] = '\0';

	char *dir = strstr(head, lead);
	if (!dir || !(dir = strchr(dir + strlen(lead), '/')))
		return TRANSCRIPT_UNMARKED;
	dir[strcspn(dir, ends)] = '\0';
	return path_is_within(dir, workspace) ? TRANSCRIPT_HERE : TRANSCRIPT_ELSEWHERE;
}

static enum transcript_home read_conversation(const char *workspace, int dir_fd, const char *name)
{
	return read_mark(workspace, dir_fd, name, "\"cwd\":", "\"");
}

/*
 * Claude Code's folders are their directory's path, with a dash for each UTF-16 unit that is no
 * letter or digit. Gives what follows the workspace's in `name`, or NULL.
 */
static const char *skip_slug(const char *workspace, const char *name)
{
	const char *at = name;

	for (const unsigned char *from = (const unsigned char *)workspace; *from; from++) {
		const int units = *from >= 0xf0 ? 2 : *from < 0x80 || *from >= 0xc0;

		for (int i = 0; i < units && at - name < SLUG_LENGTH_MAX; i++)
			if (*at++ != (*from < 0x80 && isalnum(*from) ? (char)*from : '-'))
				return NULL;
	}
	return at;
}

/* "-a-b-c" is the folder of both /a/b/c and /a/b-c, so its conversations must tell. */
static enum transcript_home read_first_conversation(const char *workspace, int folder_fd)
{
	scoped_fd fd = path_open(folder_fd, ".", O_RDONLY | O_DIRECTORY, 0);
	scoped_dir *dir = fd < 0 ? NULL : take_fd_as_dir(&fd);
	enum transcript_home home = TRANSCRIPT_UNMARKED;

	for (const struct dirent *entry;
	     dir && home == TRANSCRIPT_UNMARKED && (entry = readdir(dir));)
		if (strstr(entry->d_name, ".jsonl"))
			home = read_conversation(workspace, folder_fd, entry->d_name);
	return home;
}

static enum transcript_home find_in_folder(const char *workspace, const char *path)
{
	const char *name = strrchr(path, '/') + 1;
	const char *rest = name[0] == '-' ? skip_slug(workspace, name) : "-";

	if (!rest || *rest != '-')
		return rest && !*rest ? TRANSCRIPT_HERE : TRANSCRIPT_ELSEWHERE;

	scoped_fd fd = path_open(AT_FDCWD, path, O_PATH, 0);
	if (fd == -ENOENT)
		return TRANSCRIPT_HERE;
	if (name[0] == '-')
		return read_first_conversation(workspace, fd);

	/* Gemini CLI's mark, and then Copilot CLI's. */
	const enum transcript_home home = read_mark(workspace, fd, ".project_root", "", "\n");
	return home != TRANSCRIPT_UNMARKED
		       ? home
		       : read_mark(workspace, fd, "workspace.yaml", "\ncwd:", "\"\n");
}

enum transcript_home transcript_find_home(const char *workspace, const char *path,
					  size_t dir_length, size_t *ret_length)
{
	const char *name = path + dir_length + 1;
	const size_t length = strcspn(name, "/");
	char folder[PATH_MAX];
	struct stat st;

	if (length == strlen("2030") && strspn(name, "0123456789") == length) {
		*ret_length = strlen(path);
		if (lstat(path, &st) < 0 || S_ISDIR(st.st_mode))
			return TRANSCRIPT_HERE;
		return read_conversation(workspace, AT_FDCWD, path);
	}
	*ret_length = dir_length + 1 + length;
	if (*ret_length >= sizeof(folder))
		return TRANSCRIPT_ELSEWHERE;
	*(char *)mempcpy(folder, path, *ret_length) = '\0';
	return find_in_folder(workspace, folder);
}
