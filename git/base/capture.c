/* The host's git says what the working tree is, in a private copy of its index. */
#include "base/io.h"
#include "base/path.h"
#include "base/relative.h"
#include "git/base/internal.h"
#include "git/config/config.h"
#include "overlay/tree/guard.h"

/* Of all the copies that a hold makes unasked. Past it, files follow the host. */
#define COPIED_BYTES_MAX ((uint64_t)256 << 20)

struct capturing {
	struct git_base *base;
	enum base_capture kind;
	struct error *err;

	struct workshop shop;
	struct buffer repository, git_dir;
	struct git git;
	struct git_settings settings;
	struct buffer listed; /* by `git status` */
	struct node *root, *copies;
	uint64_t copied_bytes;
};

static void capturing_free(struct capturing *capturing)
{
	workshop_close(&capturing->shop);
	buffer_free(&capturing->repository);
	buffer_free(&capturing->git_dir);
	git_settings_free(&capturing->settings);
	buffer_free(&capturing->listed);
}

int capture_find_repository(struct git_base *base, struct node **ret)
{
	scoped_buffer found = { 0 };
	struct node *root;

	*ret = NULL;
	int r = base_holds(base) ? 1 : git_workspace_repository(base->tree, &found);
	if (r <= 0)
		return r;
	r = edit_resolve(base->overlay, found.data ?: base->record.repository, &root);
	if (r < 0 || !root || !root->directory || !node_is_host(root) || !root->origin ||
	    !entry_is_in_place(root->origin))
		return r;
	base->root_id = root->id;
	*ret = root;
	return 0;
}

static int prepare(struct capturing *capturing)
{
	struct git_base *base = capturing->base;

	int r = capture_find_repository(base, &capturing->root);
	if (r < 0 || !capturing->root ||
	    git_workspace_repository(base->tree, &capturing->repository) <= 0 ||
	    git_workspace_git_dir(base->tree, &capturing->git_dir) <= 0 ||
	    !path_is_within(capturing->git_dir.data, capturing->repository.data))
		return r ?: -ENOENT;

	r = workshop_open(base->all->dir_fd, capturing->repository.data, &capturing->shop,
			  capturing->err);
	if (r < 0)
		return r;
	capturing->git = (struct git){ base->tree,
				       .index = scratch_path(&capturing->shop.scratch, "index") };
	return capturing->git.index
		       ? git_settings_load(base->tree, &capturing->settings, capturing->err)
		       : -ENOMEM;
}

/* A path of the repository, for a name in the directory of the tree's own HEAD. */
static int locate_own(const struct capturing *capturing, const char *name, struct buffer *path)
{
	const char *dir = path_beneath(capturing->git_dir.data, capturing->repository.data);

	return buffer_printf(path, "%s%s%s", dir, dir[0] ? "/" : "", name);
}

/* ---- The index ---- */

static int copy_host_index(const struct capturing *capturing)
{
	scoped_fd dir_fd = path_open(AT_FDCWD, capturing->git_dir.data, O_PATH | O_DIRECTORY, 0);

	int r = dir_fd < 0 ? dir_fd
			   : scratch_copy(dir_fd, "index", capturing->shop.scratch.fd, "index");
	return r == -ENOENT ? 0 : r;
}

static int copy_pinned_index(struct capturing *capturing)
{
	struct overlay *overlay = capturing->base->overlay;
	struct node *dir, *index = NULL;

	int r = edit_resolve(overlay, capturing->git_dir.data, &dir);
	if (r == 0 && dir)
		r = load_entries(overlay, dir);

	struct entry *entry = r == 0 && dir ? entry_find(overlay, dir, "index") : NULL;
	if (entry)
		r = load_covered(overlay, entry, &index);
	if (r < 0 || !index || !node_has(index, NODE_BASE_KEPT))
		return r;

	scoped_fd fd = scratch_create(capturing->shop.scratch.fd, "index");
	return fd < 0 ? fd : body_copy_to_file(index->record->base.body, fd);
}

static bool lists_untracked(const struct capturing *capturing)
{
	const char *value = git_settings_get(&capturing->settings, "status.showuntrackedfiles");

	return capturing->kind == CAPTURE_FROZEN || !value || git_value_is_true(value);
}

static bool is_whole(struct capturing *capturing)
{
	const struct git_reader reader = { git_host_read_in, &capturing->shop.scratch.fd };
	scoped_index index = { 0 };

	return index_load(&reader, "index", &index) == 0 && !index.split && !index.sparse;
}

static bool is_sparse(const struct capturing *capturing)
{
	return git_value_is_true(git_settings_get(&capturing->settings, "core.sparsecheckout"));
}

/* Git marks what a sparse checkout omits only as it updates a tree, so it gets an empty one. */
static int read_commit(struct capturing *capturing, const struct git_head *head)
{
	struct scratch *scratch = &capturing->shop.scratch;
	const char *commit = head->commit.text;

	int r = git_run(&capturing->git, NULL, capturing->err, WHOLE_INDEX, "read-tree",
			commit[0] ? "--reset" : NULL, commit[0] ? commit : "--empty");
	if (r < 0 || !commit[0] || !is_sparse(capturing))
		return r;

	const char *tree = scratch_option(scratch, "--work-tree", "tree");
	r = tree ? scratch_make_parents(scratch->fd, "tree/") : -ENOMEM;
	return r
		       ?: git_run(&capturing->git, NULL, capturing->err, tree, WHOLE_INDEX,
				  "sparse-checkout", "reapply");
}

/* `git status` also brings up to date what the entries say of the host's files. */
static int make_index(struct capturing *capturing, const struct git_head *head)
{
	const bool wants_untracked = capturing->kind != CAPTURE_CLEAN && lists_untracked(capturing);
	const struct git *git = &capturing->git;
	struct error *err = capturing->err;

	int r = copy_host_index(capturing)
			?: git_run(git, &(struct git_io){ .output = &capturing->listed }, err,
				   WHOLE_INDEX, "status", "--porcelain", "-z", "--no-renames",
				   "--ignore-submodules=all", wants_untracked ? "-uall" : "-uno");
	if (r == 0 && capturing->kind == CAPTURE_STRANDED)
		r = copy_pinned_index(capturing);
	if (r == 0 && capture_is_of_commit(capturing->kind))
		return read_commit(capturing, head);
	if (r == 0 && !is_whole(capturing))
		r = git_run(git, NULL, err, WHOLE_INDEX, "update-index", "--force-write-index");
	return r;
}

/* ---- The copies ---- */

/* An absent file must not bring its absent directories back. */
static int mark_absent(struct capturing *capturing, int top_fd, char *path)
{
	struct fingerprint above = { 0 };

	for (char *slash; (slash = strrchr(path, '/'));) {
		*slash = '\0';
		if (git_host_stat(top_fd, path, &above) == 0 && S_ISDIR(above.mode)) {
			*slash = '/';
			break;
		}
		if (above.mode != 0)
			return 0; /* a file has taken its place, and is listed itself */
	}
	return base_files_add_copy(capturing->base, capturing->copies, path,
				   &(struct fingerprint){ .mode = COPY_ABSENT }, NULL);
}

static int read_body(const struct capturing *capturing, int top_fd, const char *path,
		     const struct fingerprint *version, struct body **ret)
{
	scoped_fd fd = path_open(top_fd, path, O_PATH, 0);

	return fd < 0 ? fd : edit_read_body(capturing->base->overlay, fd, version, ret);
}

static bool may_copy(struct capturing *capturing, const char *path,
		     const struct fingerprint *version)
{
	scoped_buffer whole = { 0 };

	if (!(S_ISREG(version->mode) || S_ISLNK(version->mode)) ||
	    (capturing->kind != CAPTURE_FROZEN &&
	     version->size > COPIED_BYTES_MAX - capturing->copied_bytes))
		return false;
	return buffer_printf(&whole, "%s/%s", capturing->base->tree, path) == 0 &&
	       guard_read(capturing->base->overlay, whole.data) >= 0;
}

/* Git lists a repository within the tree with a slash. That is left to a base of its own. */
static int copy_path(struct capturing *capturing, int top_fd, char *path)
{
	const size_t length = strlen(path);
	const bool is_repository = path[length - 1] == '/';
	scoped_body *body = NULL;
	struct fingerprint version;

	path[length - is_repository] = '\0';
	int r = git_host_stat(top_fd, path, &version);
	if (r == -ELOOP || (r == 0 && version.mode == 0))
		return mark_absent(capturing, top_fd, path);
	if (r == 0 && S_ISDIR(version.mode) && !is_repository)
		return edit_make_parents(capturing->base->overlay, capturing->copies,
					 strcat(path, "/"), EDIT_SESSION, &(struct node *){ NULL },
					 &(const char *){ NULL });
	if (r == 0)
		r = may_copy(capturing, path, &version)
			    ? read_body(capturing, top_fd, path, &version, &body)
			    : -EACCES;
	if (r == -EACCES || path_leads_nowhere(r))
		version = (struct fingerprint){ .mode = COPY_FOLLOWS };
	else if (r < 0)
		return r;
	capturing->copied_bytes += version.size;
	return base_files_add_copy(capturing->base, capturing->copies, path, &version, body);
}

/* Lines are "XY PATH", where Y compares the file with the index. */
static int copy_listed(struct capturing *capturing, int top_fd)
{
	char *rest = NULL, path[PATH_MAX + 1];
	int r = 0;

	for (const char *line;
	     r == 0 && (line = git_next_field(&capturing->listed, &rest, '\0'));) {
		if (strlen(line) <= strlen("XY ") || line[1] == ' ' ||
		    (capturing->kind == CAPTURE_LEFT && line[1] != '?'))
			continue;
		(void)snprintf(path, sizeof(path) - 1, "%s", line + strlen("XY "));
		r = copy_path(capturing, top_fd, path);
	}
	return r;
}

/* A filter may keep things out of the blob, as one for notebooks does. Git LFS never does. */
static int list_filtered(struct capturing *capturing)
{
	scoped_buffer paths = { 0 };
	bool has_filter = false;
	char *rest = NULL;

	for (size_t i = 0; i < capturing->settings.count; i++)
		has_filter |= git_key_matches(&capturing->settings.items[i], "filter.*") &&
			      !git_key_matches(&capturing->settings.items[i], "filter.lfs.*");
	if (!has_filter || (capturing->kind != CAPTURE_PINNED && capturing->kind != CAPTURE_FROZEN))
		return 0;

	int r = git_run(&capturing->git, &(struct git_io){ .output = &paths }, capturing->err,
			"--no-literal-pathspecs", "ls-files", "-z", "--", ".",
			":(exclude,attr:!filter)", ":(exclude,attr:filter=lfs)");
	for (const char *path; r == 0 && (path = git_next_field(&paths, &rest, '\0'));)
		r = buffer_printf(&capturing->listed, " M %s%c", path, 0);
	return r;
}

/* The host may remove a submodule's tree, and keep its repository. */
static int copy_git_file(struct capturing *capturing, int top_fd)
{
	char path[] = ".git";
	struct fingerprint version;

	int r = git_host_stat(top_fd, path, &version);
	return r == 0 && S_ISREG(version.mode) ? copy_path(capturing, top_fd, path) : r;
}

static int save_files(struct capturing *capturing)
{
	struct git_base *base = capturing->base;
	scoped_fd top_fd = path_open(AT_FDCWD, base->tree, O_PATH | O_DIRECTORY, 0);
	scoped_body *index = NULL;
	struct fingerprint version;

	int r = top_fd < 0 ? top_fd : git_host_stat(capturing->shop.scratch.fd, "index", &version);
	if (r == 0 && version.mode)
		r = read_body(capturing, capturing->shop.scratch.fd, "index", &version, &index);
	r = r ?: saved_start_hold(base, index, &capturing->copies);
	if (r == 0 && is_sparse(capturing))
		r = saved_mark_sparse(base);
	if (r == 0 && strcmp(base->tree, base->all->workspace) != 0)
		r = copy_git_file(capturing, top_fd);
	if (r < 0 || capturing->kind == CAPTURE_CLEAN)
		return r;
	return list_filtered(capturing) ?: copy_listed(capturing, top_fd);
}

/* ---- A repository as it would be at another commit ---- */

static int put_as_base(const char *path, int fd, void *context)
{
	const struct capturing *capturing = context;

	return edit_put(capturing->base->overlay, capturing->root, path, fd, EDIT_BASE);
}

static int move_head(struct capturing *capturing, const struct git *git,
		     const struct git_head *head)
{
	const char *commit = head->commit.text;

	if (!head->branch[0])
		return git_run(git, NULL, capturing->err, "update-ref", "--no-deref", "HEAD",
			       commit);
	return git_run(git, NULL, capturing->err, "update-ref", commit[0] ? NULL : "-d",
		       head->branch, commit[0] ? commit : NULL)
		       ?: git_run(git, NULL, capturing->err, "symbolic-ref", "HEAD", head->branch);
}

/* The host may be in the middle of something that the session has no part in. */
static int forget_operations(struct entry *entry, void *overlay)
{
	if (git_role_of(entry->name) != GIT_OPERATION)
		return 0;
	return edit_forget(overlay, entry->dir, entry->name);
}

/*
 * Git trusts an entry's times once the index is newer than they are. The session may have changed a
 * file within the second that its entry names, so it gets an index that remembers no times.
 */
static int open_sessions_index(struct capturing *capturing, const struct git_head *head)
{
	struct scratch *scratch = &capturing->shop.scratch;
	struct git git = capturing->git;
	int r;

	if (!head->commit.text[0] || (!is_sparse(capturing) && capturing->kind != CAPTURE_LEFT))
		return path_open(scratch->fd, "index", O_RDONLY, 0);

	git.index = scratch_path(scratch, "own-index");
	if (!git.index)
		return -ENOMEM;

	/* A sparse checkout's index has marks that a tree lacks, and git folds it if it may. */
	if (is_sparse(capturing))
		r = scratch_copy(scratch->fd, "index", scratch->fd, "own-index")
			    ?: git_run(&git, NULL, capturing->err, "-c", "core.splitIndex=false",
				       "update-index", "--force-write-index");
	else
		r = git_run(&git, NULL, capturing->err, WHOLE_INDEX, "read-tree",
			    head->commit.text);
	return r < 0 ? r : path_open(scratch->fd, "own-index", O_RDONLY, 0);
}

static int pin_at(struct capturing *capturing, const struct git_head *head)
{
	struct overlay *overlay = capturing->base->overlay;
	scoped_buffer prefix = { 0 }, index = { 0 };
	scoped_replica replica = { 0 };
	struct node *own;
	struct git git;

	int r = locate_own(capturing, "", &prefix)
		?: locate_own(capturing, "index", &index)
		?: replica_create(&capturing->shop, "base", REPLICA_TRUSTED, &replica)
		?: replica_copy_host(&replica)
		?: replica_borrow_objects(&replica)
		?: pin_repository(overlay, capturing->root)
		?: replica_remember(&replica)
		?: replica_enter(&replica, prefix.data, &git)
		?: move_head(capturing, &git, head)
		?: replica_visit_changes(&replica, put_as_base, capturing)
		?: edit_resolve(overlay, capturing->git_dir.data, &own);
	if (r < 0 || !own)
		return r ?: -ENOENT;

	scoped_fd fd = open_sessions_index(capturing, head);
	if (fd < 0 && fd != -ENOENT)
		return fd;
	return put_as_base(index.data, fd, capturing)
		       ?: edit_visit(overlay, own, forget_operations, overlay);
}

/* ---- Starting and ending ---- */

static int capture(struct capturing *capturing, const struct capture_request *request)
{
	struct git_base *base = capturing->base;
	const enum base_capture kind = request->kind;
	struct base_record record = {
		.head = *request->head,
		.holds = true,
		.keeps_pin =
			!request->is_joined && kind != CAPTURE_PINNED && kind != CAPTURE_STRANDED,
		.is_joined = request->is_joined,
		.captured_ns = kind == CAPTURE_CLEAN ? 0 : clock_ns(CLOCK_REALTIME),
	};

	int r = kind == CAPTURE_STRANDED ? 0 : objects_reveal(base->overlay, capturing->root);
	if (r < 0)
		return r;
	(void)snprintf(record.repository, sizeof(record.repository), "%s",
		       capturing->repository.data);
	record.untracked_follow = kind != CAPTURE_CLEAN && !lists_untracked(capturing);

	if (capture_is_of_commit(kind))
		r = make_index(capturing, request->head) ?: pin_at(capturing, request->head);
	else if (pin_is_set(capturing->root))
		r = make_index(capturing, request->head);
	else
		r = pin_repository(base->overlay, capturing->root)
			    ?: make_index(capturing, request->head);
	if (r < 0)
		return r;
	return save_files(capturing) ?: saved_set_record(base, &record) ?: saved_load(base);
}

static int explain(int code, struct error *err)
{
	if (err->code != -code)
		error_format(err, code, "%m");
	return error_wrap(err, "hold the session's base");
}

int capture_start(struct git_base *base, const struct capture_request *request, struct error *err)
{
	scoped(capturing_free) struct capturing capturing = { base, request->kind, err };

	int r = prepare(&capturing);
	if (r < 0)
		return explain(r, err);

	scoped_hold(root, base->overlay, capturing.root);
	const bool was_pinned = pin_is_set(root.node);
	r = capture(&capturing, request);
	if (r < 0) {
		(void)saved_drop_hold(base);
		if (!was_pinned)
			pin_release(base->overlay, root.node);
		return explain(r, err);
	}
	base->capture = request->kind;
	if (request->kind == CAPTURE_STRANDED || capture_is_of_commit(request->kind))
		base_files_refresh(base->overlay, base->tree);
	return 0;
}

int capture_repin(struct git_base *base, struct error *err)
{
	scoped(capturing_free) struct capturing capturing = { base, .err = err };
	const struct buffer *index = &base->files.index.file;

	int r = prepare(&capturing);
	if (r == 0 && index->size > 0)
		r = scratch_write(capturing.shop.scratch.fd, "index", index->data, index->size);
	r = r ?: pin_at(&capturing, &base->record.head);
	return r < 0 ? explain(r, err) : 0;
}

int capture_end(struct git_base *base, const struct git_head *head)
{
	int r = saved_set_record(base, &(struct base_record){ *head });

	if (r < 0)
		return r;
	base_files_close(base);
	r = saved_drop_hold(base);
	if (base->files.has_diverged)
		base_files_refresh(base->overlay, base->tree);
	base->files.has_diverged = false;
	blobs_remove(base);
	return r;
}
