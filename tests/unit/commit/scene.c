#include "tests/unit/commit/scene.h"

#include <linux/capability.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/io.h"
#include "base/tree.h"
#include "journal/changes/content.h"
#include "journal/commit/commit.h"
#include "journal/commit/host/cursor.h"
#include "journal/commit/publish/commit_lock.h"
#include "journal/commit/publish/journal.h"
#include "journal/history/undo.h"
#include "overlay/amend/message.h"

#define TOP "/tmp" /* covered by a tmpfs that only this process sees */
#define HOST TOP "/host"
#define USER_ID 1000

#define must(condition) ((condition) ? (void)0 : (perror(#condition), abort()))

/* A path, and a file's text; NULL for a directory, ">PATH" for a symlink, "=PATH" for a link. */
struct file {
	const char *path, *text;
	mode_t mode;
};

static const struct file before[] = {
	{ "a", NULL, 0755 },	     { "a/in-a", "1", 0644 },	    { "b", NULL, 0755 },
	{ "edited", "old", 0644 },   { "far/edited", "old", 0600 }, { "far/gone", "bye", 0644 },
	{ "gone", NULL, 0750 },	     { "gone/file", "bye", 0644 },  { "locked", NULL, 0555 },
	{ "locked/old", "x", 0444 }, { "script", "sh", 0644 },	    { "typed", "file", 0644 },
	{ "gone/twin", "=a/in-a" },
};

static const struct file after[] = {
	{ "a", NULL, 0755 },	       { "b", NULL, 0755 },	      { "b/in-a", "1", 0644 },
	{ "edited", "new", 0644 },     { "far/edited", "new", 0600 }, { "link", "=script", 0755 },
	{ "locked", NULL, 0555 },      { "script", "sh", 0755 },      { "typed", NULL, 0555 },
	{ "typed/inner", ">nowhere" },
};

/* The directories a and b trade names. */
static const struct planned {
	enum change_kind kind;
	const char *path, *from;
} planned[] = {
	{ CHANGE_RENAMED, HOST "/a", HOST "/b" },
	{ CHANGE_RENAMED, HOST "/b", HOST "/a" },
	{ CHANGE_MODIFIED, HOST "/edited" },
	{ CHANGE_MODIFIED, HOST "/far/edited" },
	{ CHANGE_DELETED, HOST "/far/gone" },
	{ CHANGE_DELETED, HOST "/gone" },
	{ CHANGE_DELETED, HOST "/gone/file" },
	{ CHANGE_DELETED, HOST "/gone/twin" },
	{ CHANGE_ADDED, HOST "/link", HOST "/script" },
	{ CHANGE_NONE, HOST "/locked" },
	{ CHANGE_DELETED, HOST "/locked/old" },
	{ CHANGE_METADATA, HOST "/script" },
	{ CHANGE_TYPE, HOST "/typed" },
	{ CHANGE_ADDED, HOST "/typed/inner" },
};

static struct change records[ARRAY_SIZE(planned)], *record_pointers[ARRAY_SIZE(planned)];
static char session_paths[ARRAY_SIZE(planned)][64];
static struct change_side befores[ARRAY_SIZE(planned)];
static struct change_list changes = { .source = { .revision = 1, .workspace = HOST },
				      .records = record_pointers,
				      .count = ARRAY_SIZE(planned) };
static uint64_t digests[2];
static enum scene_tree *layer; /* shared with children */
static struct commit_session session = { .id = "id", .name = "s", .workspace = HOST };

void scene_write(const char *path, const char *text)
{
	scoped_fd fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

	must(fd >= 0 && io_write(fd, text, strlen(text)) == 0);
}

bool scene_file_has(const char *path, const char *text)
{
	scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
	scoped_buffer content = { 0 };

	return fd >= 0 && io_read_all(fd, SIZE_MAX, &content) == 0 &&
	       strcmp(content.data, text) == 0;
}

static void make_tree(const char *top, const struct file *files, size_t count)
{
	must(chdir(top) == 0);
	for (const struct file *file = files; file < files + count; file++) {
		if (!file->text)
			must(mkdir(file->path, S_IRWXU) == 0);
		else if (file->text[0] == '>')
			must(symlink(file->text + 1, file->path) == 0);
		else if (file->text[0] != '=')
			scene_write(file->path, file->text);
	}
	for (const struct file *file = files; file < files + count; file++) {
		if (file->text && file->text[0] == '=')
			must(link(file->text + 1, file->path) == 0);
		must(!file->mode || chmod(file->path, file->mode) == 0);
	}
	must(chdir(TOP) == 0);
}

static int digest_entry(const struct tree_entry *entry, void *sum)
{
	scoped_buffer line = { 0 };

	must(buffer_printf(&line, "%s %o %d ", strchr(entry->path, '/'), entry->st.st_mode,
			   S_ISREG(entry->st.st_mode) ? (int)entry->st.st_nlink : 0) == 0);
	if (S_ISREG(entry->st.st_mode)) {
		scoped_fd fd = path_open(entry->dir_fd, entry->name, O_RDONLY, 0);
		must(fd >= 0 && io_read_all(fd, SIZE_MAX, &line) == 0);
	}
	*(uint64_t *)sum += XXH3_64bits(line.data, line.size);
	return 0;
}

static uint64_t digest(const char *top)
{
	uint64_t sum = 0;

	must(tree_walk(AT_FDCWD, top, digest_entry, &sum) == 0);
	return sum;
}

enum scene_tree scene_tree(void)
{
	const uint64_t found = digest("host");

	return found == digests[TREE_BEFORE]  ? TREE_BEFORE
	       : found == digests[TREE_AFTER] ? TREE_AFTER
					      : TREE_MIXED;
}

enum scene_tree scene_layer(void)
{
	return *layer;
}

/* Takes the amendment for a commit's if it starts as one, and has a system call that can fail. */
static int amend(void *context maybe_unused, const struct buffer *amendment,
		 struct buffer *findings maybe_unused, struct error *err)
{
	struct amend_head head;
	struct item first;
	size_t position = 0;

	if (utimensat(session.dir_fd, ".", NULL, 0) < 0 || syncfs(session.dir_fd) < 0)
		return error_set(err, errno, "amend: %m");
	must(message_read_head(amendment, &position, &head) == 0 &&
	     message_read_item(amendment, &position, &first) == 0);
	*layer = head.way == AMEND_FORWARD && first.action != AMEND_EXCUSE ? TREE_AFTER
									   : TREE_BEFORE;
	return 0;
}

static int set_snapshot(void *context maybe_unused, const char *name maybe_unused,
			uint64_t revision maybe_unused, struct error *err)
{
	struct stat st;

	return fstat(session.dir_fd, &st) < 0 ? error_set(err, errno, "snapshot: %m") : 0;
}

static void become_ordinary_user(void)
{
	char uid_map[32], gid_map[32];
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[2] = { 0 };

	(void)snprintf(uid_map, sizeof(uid_map), "%d %u 1", USER_ID, geteuid());
	(void)snprintf(gid_map, sizeof(gid_map), "%d %u 1", USER_ID, getegid());
	must(unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0);
	scene_write("/proc/self/setgroups", "deny");
	scene_write("/proc/self/uid_map", uid_map);
	scene_write("/proc/self/gid_map", gid_map);
	must(mount("tmpfs", TOP, "tmpfs", 0, NULL) == 0 && chdir(TOP) == 0);
	must(mkdir("host", S_IRWXU) == 0 && mkdir("host/far", S_IRWXU) == 0);
	must(mount("tmpfs", "host/far", "tmpfs", 0, "mode=755") == 0);
	must(syscall(SYS_capset, &header, none) == 0);
}

void scene_enter(void)
{
	(void)umask(022);
	become_ordinary_user();
	layer = mmap(NULL, sizeof(*layer), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	must(mkdir("store", S_IRWXU) == 0 && mkdir("session", S_IRWXU) == 0);
	must(mkdir("session/far", 0755) == 0);
	make_tree("session", after, ARRAY_SIZE(after));
	digests[TREE_AFTER] = digest("session");

	must(mkdir("own", S_IRWXU) == 0);
	session.dir_fd = open("own", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	session.home_fd = open("store", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	scene_reset();
	digests[TREE_BEFORE] = digest("host");
}

static struct change_side side_at(const char *path, uint64_t node, const char *name)
{
	struct change_side side = { 0 };
	struct stat st;

	if (lstat(path, &st) == 0) {
		side = content_of_host(path, &st);
		side.node = node;
		side.dir = 1;
		side.name = name;
	}
	return side;
}

static void make_record(size_t i)
{
	const struct planned *row = &planned[i];
	const bool renamed = row->kind == CHANGE_RENAMED;
	const char *name = row->path + strlen(HOST "/");
	struct change *change = record_pointers[i] = &records[i];

	(void)snprintf(session_paths[i], sizeof(session_paths[i]), TOP "/session/%s", name);
	*change = (struct change){
		.kind = row->kind, .path = row->path, .host_path = row->path, .index = i
	};
	change->from = renamed ? row->from : NULL;
	change->differs = row->kind == CHANGE_METADATA ? DIFFERS_MODE : 0;
	change->before = &befores[i];
	befores[i] = side_at(renamed ? row->from : row->path, i + 2, name);
	change->after = side_at(row->from ? row->from : session_paths[i], i + 2, name);
	if (!row->from)
		change->after.flags = 0;
	if (row->kind == CHANGE_METADATA || (row->from && !renamed)) { /* the script and its link */
		change->after.node = UINT32_MAX;
		change->after.names = 2;
		befores[i].node = row->from ? 0 : change->after.node;
	}
}

static int remove_entry(const struct tree_entry *entry, void *context maybe_unused)
{
	if (strcmp(entry->path, "host/far") == 0)
		return 0;
	must(tree_remove(entry->dir_fd, entry->name) == 0);
	return TREE_SKIP;
}

void scene_reset(void)
{
	must(tree_walk(AT_FDCWD, "host", remove_entry, NULL) == 0);
	must(tree_walk(AT_FDCWD, "store", remove_entry, NULL) == 0);
	must(tree_walk(AT_FDCWD, "own", remove_entry, NULL) == 0);
	session.amend = amend;
	session.set_snapshot = set_snapshot;
	make_tree("host", before, ARRAY_SIZE(before));
	for (size_t i = 0; i < ARRAY_SIZE(planned); i++)
		make_record(i);
	*layer = TREE_BEFORE;
}

int scene_commit(void)
{
	struct error warning = { 0 }, err = { 0 };
	scoped_plan *plan = NULL;
	scoped_fd commit_lock_fd = -1;

	must(plan_new(&changes, PLAN_ALL, &plan, &err) == 0);
	plan->checked_ns = clock_ns(CLOCK_REALTIME);
	must(plan_add_lock(plan, HOST "/edited.lock") == 0);
	must(plan_add_lock(plan, HOST "/far/edited.lock") == 0);
	for (struct step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
		const struct change *change = step->change;

		plan_trust(step, change->from ? &(struct fingerprint){ 0 } : &change->before->base);
		step->host_edited = false;
		step->keeps_content = change->kind == CHANGE_METADATA;
	}

	int r = commit_lock_take_clean(session.home_fd, &commit_lock_fd, &err);
	return r < 0 ? r : commit_run(&session, plan, &(struct progress){ 0 }, &warning, &err);
}

int scene_undo(void)
{
	scoped(undo_report_free) struct undo_report report = { 0 };
	scoped_history history = { 0 };
	struct error err = { 0 };
	scoped_fd commit_lock_fd = -1;

	int r = commit_lock_take_clean(session.home_fd, &commit_lock_fd, &err)
			?: history_load(session.home_fd, &history, &err);
	if (r < 0 || history.count == 0)
		return r ?: -ENOENT;
	return undo_published(&session, &history, &history.entries[0], &(struct undo_options){ 0 },
			      &report, &err);
}

void scene_lose_layer(void)
{
	session.amend = NULL;
	session.set_snapshot = NULL;
}

static void write_first_format(const char *path, const struct script *script)
{
	scoped_fd fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct journal journal = { fd };
	struct error err = { 0 };

	must(journal_write(&journal, script, &err) == 0 &&
	     journal_enter(&journal, JOURNAL_SETTLED, &err) == 0);
}

void scene_downgrade(void)
{
	scoped_fd fd = open("store/history/1", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	scoped_script script = { 0 };

	must(journal_read(&(struct journal){ fd }, &script, &(struct error){ 0 }) == 0);
	script.is_first_format = true;
	for (size_t i = 0; i < script.op_count; i++)
		script.ops[i].flags &= ~(unsigned)(OP_SUMMED | OP_TEXT_KEPT | OP_OUT_IS_SOURCE);
	must(!tree_remove(fd, "entry") && !tree_remove(fd, "sums") && !tree_remove(fd, "texts"));
	(void)mkdir("own/commits", S_IRWXU);
	must(rename("store/history/1", "own/commits/last") == 0);
	write_first_format("own/commits/last", &script);

	must(mkdir("own/discards", S_IRWXU) == 0 && mkdir("own/discards/5", S_IRWXU) == 0);
	write_first_format("own/discards/5", &(struct script){ 1, 5, .is_first_format = true });
}

int scene_migrate(void)
{
	return history_migrate(&session, &(struct error){ 0 });
}

size_t scene_entry_count(void)
{
	scoped_history history = { 0 };

	must(history_load(session.home_fd, &history, &(struct error){ 0 }) == 0);
	return history.count;
}

bool scene_is_pending(void)
{
	char id[COMMIT_SESSION_ID_MAX + 1];

	return commit_find_interrupted(session.home_fd, id);
}

int scene_recover_reporting(struct recovery *ret, struct error *err)
{
	return commit_recover(&session, ret, err);
}

int scene_recover(void)
{
	struct error err = { 0 };
	struct recovery recovery;

	return scene_recover_reporting(&recovery, &err);
}
