#include "session/api/sandbox/ssh_keys.h"

#include "base/child.h"
#include "base/io.h"
#include "base/path.h"
#include "base/replace.h"
#include "base/tree.h"
#include "session/state/session.h"

#define KEY_BYTES_MAX (16 << 10)

int ssh_keys_read(const char *directory, const char *name, struct buffer *text, struct error *err)
{
	scoped_fd dir_fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	scoped_fd fd = dir_fd < 0 ? negative_errno() : path_open(dir_fd, name, O_RDONLY, 0);

	int r = fd < 0 ? fd : io_read_all(fd, KEY_BYTES_MAX, text);
	if (r == 0)
		return 0;
	error_because(err, "ssh_keys_damaged");
	return error_set(err, r, "read '%s/%s': %m", directory, name);
}

static int make_pair(const char *directory, const char *name, struct error *err)
{
	scoped_buffer path = { 0 };

	if (buffer_printf(&path, "%s/%s", directory, name) < 0)
		return error_no_memory(err);

	const char *argv[] = { "ssh-keygen", "-q", "-t", "ed25519", "-N", "",
			       "-C",	     "",   "-f", path.data, NULL };
	const pid_t pid = child_start(&(struct child_program){ argv });
	if (pid < 0) {
		error_because(err, "no_ssh_client");
		return error_set(err, pid, "execute ssh-keygen: %m");
	}
	if (child_wait(pid) != 0)
		return error_set(err, EIO, "ssh-keygen could not make '%s'", path.data);
	return 0;
}

static int fill(const char *directory, struct error *err)
{
	scoped_buffer known = { 0 };

	if (buffer_add_string(&known, SSH_HOST_ALIAS " ") < 0)
		return error_no_memory(err);
	if (make_pair(directory, SSH_CLIENT_KEY, err) < 0 ||
	    make_pair(directory, SSH_HOST_KEY, err) < 0 ||
	    ssh_keys_read(directory, SSH_HOST_KEY ".pub", &known, err) < 0)
		return error_result(err);

	scoped_fd fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int r = fd < 0 ? negative_errno()
		       : replace_file(fd, SSH_KNOWN_HOSTS, known.data, known.size);
	return r < 0 ? error_set(err, r, "write to '%s': %m", directory) : 0;
}

/* They appear all at once. Of two processes that make them, the first one's stay. */
static int create(const char *directory, struct error *err)
{
	scoped_buffer draft = { 0 };

	if (buffer_printf(&draft, "%s.XXXXXX", directory) < 0)
		return error_no_memory(err);
	if (!mkdtemp(draft.data))
		return error_set(err, errno, "create '%s': %m", directory);

	int r = fill(draft.data, err);
	if (r == 0 && rename(draft.data, directory) < 0 && errno != ENOTEMPTY)
		r = error_set(err, errno, "create '%s': %m", directory);
	(void)tree_remove(AT_FDCWD, draft.data);
	return r;
}

int ssh_keys_find(struct buffer *directory, struct error *err)
{
	scoped_free char *store = NULL;

	if (session_home_path(&store, err) < 0)
		return error_result(err);
	if (buffer_printf(directory, "%s/ssh", store) < 0)
		return error_no_memory(err);
	return access(directory->data, F_OK) == 0 ? 0 : create(directory->data, err);
}
