#include "overlay/store/files/files.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/error.h"
#include "base/fault.h"
#include "base/path.h"

static const char *const prefixes[] = {
	[FILE_PACK] = "pack-",
	[FILE_LARGE] = "file-",
	[FILE_MARKER] = "overwriting-",
	[FILE_INTENTS] = "intents-",
};

struct stored_name file_name(struct file_id id)
{
	struct stored_name name;

	(void)snprintf(name.text, sizeof(name.text), "%s%" PRIu64, prefixes[id.kind], id.number);
	return name;
}

static bool parse_name(const char *name, struct file_id *ret)
{
	for (size_t kind = 0; kind < ARRAY_SIZE(prefixes); kind++) {
		size_t length = strlen(prefixes[kind]);

		if (strncmp(name, prefixes[kind], length) != 0)
			continue;
		*ret = (struct file_id){ (enum file_kind)kind, strtoull(name + length, NULL, 10) };
		return ret->number != 0 && strcmp(file_name(*ret).text, name) == 0;
	}
	return false;
}

void files_init(struct files *files, int dir_fd, int open_flags)
{
	files->dir_fd = dir_fd;
	files->open_flags = open_flags;
	pthread_mutex_init(&files->lock, NULL);
	for (size_t i = 0; i < FILES_OPEN_MAX; i++)
		files->slots[i].fd = -1;
}

void files_free(struct files *files)
{
	for (size_t i = 0; i < FILES_OPEN_MAX; i++)
		close_fd_at(&files->slots[i].fd);
	pthread_mutex_destroy(&files->lock);
}

static struct file_slot *find_slot(struct files *files, struct file_id id)
{
	for (struct file_slot *slot = files->slots; slot < files->slots + FILES_OPEN_MAX; slot++)
		if (slot->id.number == id.number && slot->id.kind == id.kind)
			return slot;
	return NULL;
}

static struct file_slot *find_idlest_slot(struct files *files)
{
	struct file_slot *idlest = NULL;

	for (struct file_slot *slot = files->slots; slot < files->slots + FILES_OPEN_MAX; slot++)
		if (slot->users == 0 && (!idlest || slot->last_use < idlest->last_use))
			idlest = slot;
	return idlest;
}

/* If the file is not cached and *fd is open, caches that, and gives back the one it displaces. */
static bool lend(struct files *files, struct file_id id, int *fd, struct lent_file *ret)
{
	scoped_lock(&files->lock);
	struct file_slot *slot = find_slot(files, id);

	if (!slot) {
		slot = *fd >= 0 ? find_idlest_slot(files) : NULL;
		if (!slot)
			return false;

		int displaced = slot->fd;
		*slot = (struct file_slot){ .id = id, .fd = *fd };
		*fd = displaced;
	}
	slot->users++;
	slot->last_use = ++files->clock;
	*ret = (struct lent_file){ files, slot, slot->fd };
	return true;
}

int file_acquire(struct files *files, struct file_id id, int flags, struct lent_file *ret)
{
	scoped_fd fd = -1;

	if (lend(files, id, &fd, ret))
		return 0;
	if ((flags & O_CREAT) && fault_point("store.create") < 0)
		return negative_errno();

	fd = path_open(files->dir_fd, file_name(id).text, files->open_flags | flags,
		       flags & O_CREAT ? 0600 : 0);
	if (fd < 0)
		return fd;
	if (flags & O_CREAT)
		files->has_new_names = true;
	return lend(files, id, &fd, ret) ? 0 : -EMFILE;
}

void file_release(struct lent_file *file)
{
	scoped_fd last = -1; /* closed once the lock is released: freeing a file can be slow */

	if (!file->slot)
		return;

	scoped_lock(&file->files->lock);
	struct file_slot *slot = take_ptr(file->slot);
	if (--slot->users == 0 && slot->id.number == 0)
		last = take_fd(&slot->fd);
}

static int sync_fd(struct files *files, int fd, int (*sync)(int fd))
{
	if (files->lost_writes)
		return -EIO;
	if (fault_point("store.sync") == 0 && sync(fd) == 0)
		return 0;
	if (errno == EIO)
		files->lost_writes = true;
	return negative_errno();
}

bool file_exists(const struct files *files, struct file_id id)
{
	return faccessat(files->dir_fd, file_name(id).text, F_OK, 0) == 0;
}

int file_create_durably(struct files *files, struct file_id id)
{
	if (fault_point("store.create") < 0)
		return negative_errno();

	scoped_fd fd = path_open(files->dir_fd, file_name(id).text, O_WRONLY | O_CREAT, 0600);
	return fd < 0 ? fd : sync_fd(files, files->dir_fd, fsync);
}

int file_sync(struct files *files, struct file_id id)
{
	scoped_lent_file file = { 0 };
	int r = file_acquire(files, id, 0, &file);

	return r < 0 ? r : sync_fd(files, file.fd, fdatasync);
}

int files_sync_names(struct files *files)
{
	if (!atomic_exchange(&files->has_new_names, false))
		return 0;

	int r = sync_fd(files, files->dir_fd, fsync);
	if (r < 0)
		files->has_new_names = true;
	return r;
}

void file_remove(struct files *files, struct file_id id)
{
	scoped_lent_file file = { 0 };
	int no_fd = -1;

	if (files->are_disturbed)
		return;
	if (fault_point("store.remove") < 0 || unlinkat(files->dir_fd, file_name(id).text, 0) < 0) {
		if (errno != ENOENT)
			files->has_orphans = true;
	}
	if (lend(files, id, &no_fd, &file)) {
		scoped_lock(&files->lock);
		file.slot->id.number = 0;
		file.slot->last_use = 0;
	}
}

int files_list(struct files *files, int (*visit)(struct file_id id, uint64_t length, void *context),
	       void *context)
{
	scoped_fd fd = path_open(files->dir_fd, ".", O_RDONLY | O_DIRECTORY, 0);
	if (fd < 0)
		return fd;

	scoped_dir *dir = take_fd_as_dir(&fd);
	if (!dir)
		return negative_errno();

	for (;;) {
		struct file_id id;
		struct stat st;

		errno = 0;
		const struct dirent *entry = readdir(dir);
		if (!entry)
			return -errno;
		if (!parse_name(entry->d_name, &id) ||
		    fstatat(files->dir_fd, entry->d_name, &st, AT_SYMLINK_NOFOLLOW) < 0)
			continue;

		int r = visit(id, (uint64_t)st.st_size, context);
		if (r != 0)
			return r;
	}
}
