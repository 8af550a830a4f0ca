#include "git/state/replica.h"

#include <string.h>

#include "base/io.h"
#include "base/path.h"
#include "base/tree.h"

#define WORDS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

struct replica_file {
	char *path;
	struct fingerprint version;
};

static bool is_word(const char *text)
{
	return text[strspn(text, WORDS)] == '\0';
}

/* Git judges the extensions, and so refuses a format that it does not know. */
static int take_setting(struct workshop *shop, const struct git_setting *setting)
{
	const char *name = strrchr(setting->key, '.') + 1;

	if (git_key_matches(setting, "extensions.partialclone") ||
	    (git_key_matches(setting, "remote.*.promisor") && git_value_is_true(setting->value))) {
		shop->is_partial = true;
		return buffer_add_string(&shop->config, "[remote \"host\"]\npromisor\n");
	}
	if (git_key_matches(setting, "core.bare") && git_value_is_true(setting->value))
		return buffer_add_string(&shop->config, "[core]\nlogAllRefUpdates = false\n");
	if (git_key_matches(setting, "extensions.refstorage"))
		shop->is_reftable = strcmp(setting->value, "reftable") == 0;
	if (!git_key_matches(setting, "extensions.*") &&
	    !git_key_matches(setting, "core.repositoryformatversion") &&
	    !git_key_matches(setting, "core.logallrefupdates"))
		return 0;
	return buffer_printf(&shop->config, "[%.*s]\n%s = %s\n", (int)(name - 1 - setting->key),
			     setting->key, name,
			     is_word(setting->value) ? setting->value : "unknown");
}

int workshop_open_with(int parent_fd, const struct git_settings *settings, struct workshop *shop,
		       struct error *err)
{
	if (buffer_add_string(&shop->config,
			      "[user]\nname = scratchfs\nemail = scratchfs@localhost\n"
			      "[pack]\nwriteReverseIndex = false\n") < 0)
		return error_no_memory(err);
	for (size_t i = 0; i < settings->count; i++)
		if (take_setting(shop, &settings->items[i]) < 0)
			return error_no_memory(err);
	return scratch_open(parent_fd, &shop->scratch, err);
}

int workshop_open(int parent_fd, const char *repository, struct workshop *shop, struct error *err)
{
	scoped_git_settings settings = { 0 };
	scoped_buffer path = { 0 };

	shop->repository = repository;
	if (buffer_printf(&path, "%s/config", repository) < 0)
		return error_no_memory(err);
	if (access(path.data, F_OK) == 0 && git_settings_read(path.data, &settings, err) < 0)
		return error_result(err);
	return workshop_open_with(parent_fd, &settings, shop, err);
}

void workshop_close(struct workshop *shop)
{
	scratch_close(&shop->scratch);
	buffer_free(&shop->config);
}

int replica_create(struct workshop *shop, const char *name, enum replica_trust trust,
		   struct replica *replica)
{
	const char *path = scratch_path(&shop->scratch, "%s", name);
	const char *tree = scratch_path(&shop->scratch, "%s-tree", name);

	if (!path || !tree || mkdir(path, 0700) < 0 || mkdir(tree, 0700) < 0)
		return negative_errno();

	const int fd = path_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
	if (fd < 0)
		return fd;
	*replica = (struct replica){
		shop, { tree, path, .confined = trust == REPLICA_UNTRUSTED, .writable = path }, fd
	};
	return scratch_make_parents(fd, "refs/")
		?: scratch_make_parents(fd, "objects/pack/")
		?: scratch_write(fd, "config", shop->config.data, shop->config.size);
}

void replica_close(struct replica *replica)
{
	if (replica->shop)
		close_fd_at(&replica->fd);
	for (size_t i = 0; i < replica->file_count; i++)
		free(replica->files[i].path);
	free(replica->files);
	*replica = (struct replica){ 0 };
}

bool replica_takes(enum git_role role)
{
	return git_role_is_state(role) && role != GIT_OPERATION && role != GIT_WORKTREE;
}

static int copy_host_file(const struct git_host_file *file, void *context)
{
	const struct replica *replica = context;

	int r = replica_takes(file->role)
			? scratch_copy(file->dir_fd, file->name, replica->fd, file->path)
			: 0;
	return r == -ENOENT ? 0 : r;
}

int replica_copy_host(const struct replica *replica)
{
	scoped_fd fd = path_open(AT_FDCWD, replica->shop->repository, O_PATH | O_DIRECTORY, 0);

	return fd < 0 ? fd : git_host_walk(fd, copy_host_file, (void *)replica);
}

/* By way of a symlink, since a path in the list of alternates cannot hold every character. */
int replica_borrow_objects(const struct replica *replica)
{
	static const char alternates[] = "../host-objects\n";
	scoped_buffer objects = { 0 };

	if (buffer_printf(&objects, "%s/objects", replica->shop->repository) < 0 ||
	    symlinkat(objects.data, replica->fd, "host-objects") < 0)
		return negative_errno();
	return scratch_write(replica->fd, "objects/info/alternates", alternates,
			     strlen(alternates));
}

int replica_enter(const struct replica *replica, const char *prefix, struct git *ret)
{
	static const char common[] = "../..\n";
	scoped_buffer link = { 0 };

	*ret = replica->git;
	if (!prefix[0])
		return 0;
	ret->git_dir = scratch_path(&replica->shop->scratch, "%s/%s",
				    strrchr(replica->git.git_dir, '/') + 1, prefix);
	if (!ret->git_dir || buffer_printf(&link, "%scommondir", prefix) < 0)
		return -ENOMEM;
	return scratch_write(replica->fd, link.data, common, strlen(common));
}

/* ---- Changes ---- */

static const char *path_to_compare(const struct tree_entry *entry)
{
	const char *path = entry->path + strlen("./");
	const enum git_role role = git_role_of(path);

	return S_ISREG(entry->st.st_mode) && (replica_takes(role) || role == GIT_OBJECT) ? path
											 : NULL;
}

static int compare_files(const void *a, const void *b)
{
	return strcmp(((const struct replica_file *)a)->path,
		      ((const struct replica_file *)b)->path);
}

static int remember_file(const struct tree_entry *entry, void *context)
{
	const char *path = path_to_compare(entry);
	struct replica *replica = context;

	if (!path)
		return 0;
	if (array_reserve(replica->files, replica->file_capacity, replica->file_count + 1) < 0)
		return -ENOMEM;

	char *copy = strdup(path);
	if (!copy)
		return -ENOMEM;
	replica->files[replica->file_count++] =
		(struct replica_file){ copy, fingerprint_of(&entry->st) };
	return 0;
}

int replica_remember(struct replica *replica)
{
	int r = tree_walk(replica->fd, ".", remember_file, replica);

	if (replica->file_count > 1)
		qsort(replica->files, replica->file_count, sizeof(*replica->files), compare_files);
	return r;
}

struct replica_comparison {
	const struct replica *replica;
	replica_visitor *visit;
	void *context;
};

static int compare_file(const struct tree_entry *entry, void *context)
{
	const struct replica_comparison *comparison = context;
	const struct replica *replica = comparison->replica;
	const struct replica_file now = { (char *)path_to_compare(entry),
					  fingerprint_of(&entry->st) };

	if (!now.path)
		return 0;

	const struct replica_file *then =
		bsearch(&now, replica->files, replica->file_count, sizeof(now), compare_files);
	if (then && fingerprint_same_content(&then->version, &now.version))
		return 0;

	scoped_fd fd = path_open(entry->dir_fd, entry->name, O_RDONLY, 0);
	return fd < 0 ? fd : comparison->visit(now.path, fd, comparison->context);
}

/* What is gone comes first, since a file may take the place of its directory. */
int replica_visit_changes(const struct replica *replica, replica_visitor *visit, void *context)
{
	for (size_t i = 0; i < replica->file_count; i++) {
		struct fingerprint now;

		int r = git_host_stat(replica->fd, replica->files[i].path, &now);
		if (r == 0 && !S_ISREG(now.mode))
			r = visit(replica->files[i].path, -1, context);
		if (r < 0)
			return r;
	}
	return tree_walk(replica->fd, ".", compare_file,
			 &(struct replica_comparison){ replica, visit, context });
}
