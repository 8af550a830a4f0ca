#include "git/transfer/export.h"

#include "base/path.h"
#include "git/transfer/transfer.h"

/* The pointer to a file of Git LFS is a blob of less than this. */
#define POINTER_BYTES_MAX 1024

struct exporting {
	const struct git_options *options;
	struct git_export *export;
};

/* ---- What the work refers to ---- */

static int exclude_base(const struct transfer *transfer, struct buffer *lines)
{
	struct oid oid;

	for (const struct ref *ref = transfer->refs.first; ref; ref = ref->next)
		if (ref_oid(ref, VERSION_BASE, &oid) &&
		    buffer_printf(lines, "^%s\n", ref->value[VERSION_BASE]) < 0)
			return -ENOMEM;
	return 0;
}

/* Adds what lines of `git rev-list --stdin` lead to, and with a checkout, its reflogs and index. */
static int list_reachable(struct transfer *transfer, enum version version,
			  const struct checkout *checkout, const struct buffer *lines,
			  struct string_list *names)
{
	scoped_buffer output = { 0 };
	char *rest = NULL;
	struct git git;

	int r = replica_enter(&transfer->replicas[version], checkout ? checkout->prefix : "", &git);
	if (r < 0)
		return r;
	r = git_run(&git, (&(struct git_io){ lines, .output = &output }), transfer->err, "rev-list",
		    "--objects", "--no-object-names", "--ignore-missing", "--missing=allow-any",
		    checkout ? "--reflog" : NULL, checkout ? "--indexed-objects" : NULL, "--stdin");
	for (const char *name; r == 0 && (name = git_next_field(&output, &rest, '\n'));)
		r = string_list_add(names, name) ? 0 : -ENOMEM;
	return r;
}

/* What only the host's own reflogs or indexes keep is no part of the session's work. */
static int list_work(struct transfer *transfer, struct string_list *work)
{
	scoped_string_list before = { 0 }, after = { 0 };
	scoped_buffer lines = { 0 };

	int r = exclude_base(transfer, &lines);
	for (size_t i = 0; r == 0 && i < transfer->checkout_count; i++)
		r = list_reachable(transfer, VERSION_BASE, &transfer->checkouts[i], &lines, &before)
			    ?: list_reachable(transfer, VERSION_SESSION, &transfer->checkouts[i],
					      &lines, &after);
	r = r ?: objects_list_tips(transfer, &lines) ?: list_reachable(transfer, VERSION_HOST, NULL, &lines, work);
	if (r < 0)
		return r;

	string_list_sort_unique(&before);
	for (size_t i = 0; i < after.count; i++)
		if (!string_list_has_sorted(&before, after.items[i]) &&
		    !string_list_add(work, after.items[i]))
			return -ENOMEM;
	string_list_sort_unique(work);
	return 0;
}

/* Each has a line for an object. */
struct sorted_objects {
	struct buffer all, commits, small_blobs;
};

static void sorted_objects_free(struct sorted_objects *objects)
{
	buffer_free(&objects->all);
	buffer_free(&objects->commits);
	buffer_free(&objects->small_blobs);
}

static int sort_objects(struct transfer *transfer, struct sorted_objects *objects)
{
	scoped_string_list work = { 0 };
	scoped_buffer names = { 0 }, lines = { 0 };
	char *rest = NULL;

	int r = list_work(transfer, &work);
	for (size_t i = 0; r == 0 && i < work.count; i++)
		r = buffer_printf(&names, "%s\n", work.items[i]);
	r = r
		    ?: git_run(transfer_git(transfer),
			       (&(struct git_io){ &names, .output = &lines }), transfer->err,
			       "cat-file", "--batch-check");

	for (char *line; r == 0 && (line = git_next_field(&lines, &rest, '\n'));) {
		const char *name = strsep(&line, " "), *type = strsep(&line, " ");

		if (!line)
			continue; /* it is missing */
		r = buffer_printf(&objects->all, "%s\n", name);
		if (r == 0 && strcmp(type, "commit") == 0)
			r = buffer_printf(&objects->commits, "%s\n", name);
		if (r == 0 && strcmp(type, "blob") == 0 &&
		    strtoull(line, NULL, 10) < POINTER_BYTES_MAX)
			r = buffer_printf(&objects->small_blobs, "%s\n", name);
	}
	return r;
}

/* ---- The files ---- */

static bool holds_objects(const struct repository *repository, const struct change *record)
{
	const enum git_role role = repository_role(repository, record);

	return role == GIT_OBJECT || role == GIT_OBJECT_CACHE ||
	       (role == GIT_TRANSIENT &&
		starts_with(repository_path(repository, record), "objects/"));
}

static bool is_large_file(const struct repository *repository, const struct change *record)
{
	return record->selected && S_ISREG(change_mode(record)) &&
	       starts_with(repository_path(repository, record), "lfs/objects/");
}

static int unselect_objects(struct transfer *transfer, const struct sorted_objects *objects)
{
	const struct repository *repository = transfer->repository;
	scoped_buffer pointers = { 0 };

	for (size_t i = 0; i < repository->count; i++) {
		struct change *record = repository->records[i];
		const char *name = strrchr(record->path, '/') + 1;

		record->selected &= !holds_objects(repository, record);
		if (!is_large_file(repository, record))
			continue;

		int r = pointers.data ? 0
				      : git_run(transfer_git(transfer),
						(&(struct git_io){ &objects->small_blobs,
								   .output = &pointers }),
						transfer->err, "cat-file", "--batch");
		if (r < 0)
			return r;
		record->selected = record->after.mode &&
				   memmem(pointers.data, pointers.size, name, strlen(name));
	}
	return 0;
}

/* Some of its objects may then lack what they refer to. */
static bool has_promised(const struct repository *repository)
{
	for (size_t i = 0; i < repository->count; i++)
		if (repository->records[i]->kind == CHANGE_ADDED &&
		    ends_with(repository->records[i]->path, ".promisor"))
			return true;
	return false;
}

static int add_file(const struct repository *repository, const char *name, const char *suffix,
		    struct git_export *export)
{
	scoped_buffer path = { 0 };
	const char *source = scratch_path(&export->scratch, "pack-%s.%s", name, suffix);

	if (!source ||
	    buffer_printf(&path, "%s/objects/pack%s", repository->path, strrchr(source, '/')) < 0 ||
	    !string_list_add(&export->paths, path.data) ||
	    !string_list_add(&export->sources, source))
		return -ENOMEM;

	scoped_fd fd = path_open(AT_FDCWD, source, O_RDONLY | O_CREAT, 0444);
	return MIN(fd, 0);
}

static int write_pack(struct transfer *transfer, const struct buffer *names,
		      struct git_export *export)
{
	const struct repository *repository = transfer->repository;
	scoped_buffer name = { 0 };

	if (!export->scratch.path &&
	    scratch_open(transfer->options->scratch_fd, &export->scratch, transfer->err) < 0)
		return error_result(transfer->err);

	const char *prefix = scratch_path(&export->scratch, "pack");
	int r = prefix ? git_run(transfer_git(transfer),
				 (&(struct git_io){ names, .output = &name }), transfer->err,
				 "pack-objects", "-q", "--delta-base-offset", prefix)
		       : -ENOMEM;
	if (git_end_line(&name, r) < 0)
		return r;
	r = add_file(repository, name.data, "pack", export)
		    ?: add_file(repository, name.data, "idx", export);
	return r == 0 && has_promised(repository)
		       ? add_file(repository, name.data, "promisor", export)
		       : r;
}

static int export_objects(struct transfer *transfer, struct git_export *export)
{
	scoped(sorted_objects_free) struct sorted_objects objects = { 0 };

	int r = transfer_open(transfer) ?: sort_objects(transfer, &objects);
	r = r ?: audit_finds_ignored(transfer, &objects.commits);
	if (r > 0)
		return transfer_refuse(
			transfer, "commits_ignored",
			"what the session gave git in '%s' holds files that the host ignores",
			transfer->repository->path);
	r = r ?: unselect_objects(transfer, &objects);
	return r == 0 && objects.all.size > 0 ? write_pack(transfer, &objects.all, export) : r;
}

static int export_repository(const struct repository *repository, void *context, struct error *err)
{
	const struct exporting *exporting = context;
	scoped_transfer transfer = { repository, exporting->options, .err = err };

	if (repository->host_fd < 0)
		return 0;
	if (repository_has_changes(repository, CHANGES_SELECTED))
		return transfer_explain(&transfer, export_objects(&transfer, exporting->export));

	for (size_t i = 0; i < repository->count; i++) {
		struct change *record = repository->records[i];

		record->selected &=
			!holds_objects(repository, record) && !is_large_file(repository, record);
	}
	return 0;
}

int git_pack_for_export(const struct change_list *list, const struct git_options *options,
			struct git_export *export, struct error *err)
{
	return repositories_visit(list, export_repository, &(struct exporting){ options, export },
				  err);
}

void git_export_free(struct git_export *export)
{
	scratch_close(&export->scratch);
	string_list_free(&export->paths);
	string_list_free(&export->sources);
}
