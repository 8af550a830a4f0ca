#include "policy/compose/derive.h"

#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/glob.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/compose/homes.h"
#include "policy/load/resolve.h"
#include "policy/policy.h"
#include "policy/route/alias.h"

/* A directory with more entries than this is no set of linked dotfiles. */
#define LINKS_SCANNED_MAX 1024

struct derivation {
	struct settings *list;
	const struct setting *from;
	struct error *err;
};

static int derive(const struct derivation *job, enum setting_key key, const char *path,
		  const char *glob)
{
	const struct setting *from = job->from;
	scoped_buffer origin = { 0 };

	if (resolve_is_kernel_path(path))
		return 0;
	if (buffer_printf(&origin, "from %s", from->text) < 0)
		return error_no_memory(job->err);

	struct setting draft = { key, from->source, path, glob, origin.data, .derived = true };
	const struct setting *known = settings_find(job->list, &draft);
	return known && known->source >= draft.source ? 0
						      : settings_add(job->list, &draft, job->err);
}

static int follow_inner_link(const struct derivation *job, const char *dir, const char *name)
{
	scoped_buffer link = { 0 }, target = { 0 };

	if (buffer_printf(&link, "%s/%s", dir, name) < 0)
		return error_no_memory(job->err);

	int r = resolve_path(link.data, RESOLVE_ALL, &target);
	if (r < 0)
		return r == -ELOOP ? 0 : error_no_memory(job->err);
	return path_is_within(target.data, dir) ? 0 : derive(job, KEY_KEEP, target.data, NULL);
}

/* Dotfile managers link each file of a directory such as that of profiles to a copy elsewhere. */
static int follow_inner_links(const struct derivation *job, const char *dir)
{
	scoped_dir *stream = opendir(dir);
	const struct dirent *entry;

	for (int n = 0; stream && n < LINKS_SCANNED_MAX && (entry = readdir(stream)); n++)
		if ((entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN) &&
		    follow_inner_link(job, dir, entry->d_name) < 0)
			return error_result(job->err);
	return 0;
}

static int follow_links(const struct derivation *job)
{
	const struct setting *from = job->from;
	scoped_buffer target = { 0 };

	int r = resolve_path(from->value, RESOLVE_ALL, &target);
	if (r == -ELOOP) /* it leads nowhere */
		return 0;
	if (r < 0)
		return error_no_memory(job->err);
	if (strcmp(target.data, from->value) != 0 &&
	    derive(job, from->key, target.data, from->glob) < 0)
		return error_result(job->err);
	if (from->key == KEY_KEEP)
		return follow_inner_links(job, target.data);
	return 0;
}

/* The mount at `alias` starts `inner` names into the rule's glob: derive what is left of it. */
static int derive_rest_of_glob(const struct derivation *job, const char *alias, const char *inner)
{
	const struct setting *from = job->from;
	scoped_free struct glob *glob = glob_new(from->glob, GLOB_EXACT);
	scoped_free char *names = strdup(inner);

	if (!glob || !names)
		return error_no_memory(job->err);

	uint64_t state = glob_start(glob);
	for (char *rest = names; rest && !glob_matched(glob, state);)
		state = glob_step(glob, state, strsep(&rest, "/"));
	if (glob_matched(glob, state))
		return derive(job, from->key, alias, NULL);

	for (unsigned i = 0; i < glob->count; i++) {
		const char *rest = from->glob + (glob->segments[i] - glob->segments[0]);

		if ((state >> i & 1) && derive(job, from->key, alias, rest) < 0)
			return error_result(job->err);
	}
	return 0;
}

static int derive_part_of_home(const struct derivation *job, const char *alias, const char *inner)
{
	const struct setting *from = job->from;
	scoped_buffer role = { 0 };

	if (buffer_add_string(&role, from->role) < 0 || (*inner && path_append(&role, inner) < 0))
		return error_no_memory(job->err);

	const struct setting home = { KEY_HOME,		SOURCE_DEFAULT,	 alias,
				      from->glob,	"another mount", .derived = true,
				      .role = role.data };
	if (resolve_is_kernel_path(alias) || settings_find(job->list, &home))
		return 0;
	return settings_add(job->list, &home, job->err);
}

static int derive_alias(void *context, const char *alias, const char *inner)
{
	const struct derivation *job = context;
	const struct setting *from = job->from;

	if (from->key == KEY_WORKSPACE)
		return *inner ? 0 : derive(job, KEY_KEEP, alias, NULL);
	if (from->glob && *inner)
		return derive_rest_of_glob(job, alias, inner);
	if (from->key == KEY_HOME)
		return derive_part_of_home(job, alias, inner);
	return derive(job, from->key, alias, from->glob);
}

static bool needs_aliases(const struct setting *setting, enum policy_mode mode)
{
	if (setting->key == KEY_WORKSPACE)
		return mode == MODE_SCRATCH;
	if (setting->glob && strcmp(setting->value, "/") == 0 &&
	    strncmp(setting->glob, "**/", 3) == 0)
		return false; /* it matches under every mount as it is */
	return setting_tightens(setting->key) || setting->key == KEY_HOME;
}

static int follow_mounts(struct settings *list, enum policy_mode mode, struct error *err)
{
	scoped_mountinfo mounts = { 0 };
	int r = mountinfo_load(&mounts);

	if (r < 0) {
		error_because(err, "no_mount_list");
		return error_set(err, r, "read the list of mounts: %m");
	}

	for (size_t i = 0, count = list->count; i < count; i++) {
		struct derivation job = { list, list->items[i], err };
		if (!needs_aliases(job.from, mode))
			continue;

		r = alias_visit(&mounts, job.from->value, derive_alias, &job);
		if (r < 0)
			return r == -ENOMEM ? error_no_memory(err) : r;
	}
	return 0;
}

/*
 * In direct mode the directory around a granted file is read-only. The names under which programs
 * write a file before renaming it into place go to the layer instead.
 */
static int allow_siblings(const struct derivation *job)
{
	static const char *const usual[] = { "sed??????", ".tmp??????", "tmp????????" };
	const char *path = job->from->value, *name = strrchr(path, '/') + 1;
	scoped_buffer glob = { 0 };
	struct stat st;

	if (job->from->glob || job->from->makes_dir || glob_has_wildcard(name) ||
	    (lstat(path, &st) == 0 && S_ISDIR(st.st_mode)))
		return 0;

	scoped_free char *dir = strndup(path, (size_t)(name - 1 - path) ?: 1);
	if (!dir || buffer_printf(&glob, "*%s[.~_-]*", name) < 0)
		return error_no_memory(job->err);
	for (size_t i = 0; i < ARRAY_SIZE(usual); i++)
		if (derive(job, KEY_SIBLING, dir, usual[i]) < 0)
			return error_result(job->err);
	return derive(job, KEY_SIBLING, dir, glob.data);
}

static int allow_lfs_of_workspace(const struct derivation *job)
{
	static const char pointer[] = "gitdir: ";
	scoped_buffer path = { 0 }, text = { 0 };

	if (buffer_printf(&path, "%s/.git", job->from->value) < 0)
		return error_no_memory(job->err);

	/* A file leads to a repository of any name, for a linked worktree two levels too deep. */
	scoped_fd fd = path_open(AT_FDCWD, path.data, O_RDONLY | O_NONBLOCK, 0);
	if (fd >= 0 && io_read_all(fd, PATH_MAX, &text) == 0 && text.size > 0 &&
	    starts_with(text.data, pointer)) {
		const char *dir = text.data + strlen(pointer);

		buffer_truncate(&text, strcspn(text.data, "\r\n"));
		buffer_truncate(&path, dir[0] == '/' ? 0 : path.size - strlen(".git"));
		if (buffer_printf(&path, "%s%s", dir, strstr(dir, "/worktrees/") ? "/../.." : "") <
		    0)
			return error_no_memory(job->err);
	}
	if (path_append(&path, "lfs") < 0)
		return error_no_memory(job->err);

	scoped_free char *lfs = realpath(path.data, NULL);
	return lfs ? derive(job, KEY_SIBLING, lfs, NULL) : 0;
}

/*
 * What programs cannot read without writing. Git LFS stores a file in order to compare it, even for
 * `git status`, and Chromium trusts no authority from a database that it cannot open for writing.
 */
static int allow_writes_of_readers(const struct derivation *job)
{
	static const char *const places[] = { "**/.git/lfs", "**/.git/modules/**/lfs",
					      "**/.pki/nssdb", "**/.local/share/pki/nssdb" };

	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (derive(job, KEY_SIBLING, "/", places[i]) < 0)
			return error_result(job->err);
	return allow_lfs_of_workspace(job);
}

int derive_settings(struct settings *list, struct error *err)
{
	const struct setting *setting = settings_get(list, KEY_MODE);
	enum policy_mode mode = setting ? (enum policy_mode)setting->number : MODE_SCRATCH;

	for (size_t i = 0, count = list->count; i < count; i++) {
		struct derivation job = { list, list->items[i], err };

		if (setting_tightens(job.from->key) && follow_links(&job) < 0)
			return error_result(err);
		if (job.from->key == KEY_WORKSPACE && mode != MODE_SCRATCH &&
		    allow_writes_of_readers(&job) < 0)
			return error_result(err);
		if (job.from->key == KEY_WRITE && mode == MODE_DIRECT && allow_siblings(&job) < 0)
			return error_result(err);
	}

	/* This goes on over those that it adds, as where ~/.config is a link and holds more. */
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i]->key == KEY_HOME &&
		    homes_follow_links(list, list->items[i], err) < 0)
			return error_result(err);
	return follow_mounts(list, mode, err);
}
