#include "git/transfer/deliver.h"

#include "base/io.h"
#include "base/number.h"
#include "base/path.h"
#include "base/relative.h"
#include "git/ignore/rules.h"
#include "git/transfer/project.h"
#include "journal/archive/flat.h"
#include "journal/changes/content.h"

struct delivering {
	struct project project;
	const struct git_delivery *delivery;
	struct oid_text base, own_tip, tip;
	bool has_ignored;

	/* The host's git, so that the user's filters and name apply. It writes only to the replica.
	 */
	struct git git;
	const char *tree, *tree_option; /* holds just the changed files */
	struct buffer paths, ref;
	size_t nested;
};

static void delivering_free(struct delivering *delivering)
{
	project_close(&delivering->project);
	buffer_free(&delivering->paths);
	buffer_free(&delivering->ref);
}

#define run_in_tree(delivering, io, ...)                                          \
	git_run(&(delivering)->git, io, (delivering)->project.transfer.err, "-c", \
		"core.splitIndex=false", "-c", "core.sparseCheckout=false",       \
		(delivering)->tree_option, __VA_ARGS__)

/* A session that follows may not have run since the host moved on. */
static int find_ends(struct delivering *delivering)
{
	const struct project *project = &delivering->project;
	const struct change_source *source = &project->repository.list->source;
	const struct refs *refs = &project->transfer.refs;
	struct base_record record;

	oid_text_set(&delivering->base, refs_resolve(refs, project->checkout->head, VERSION_BASE));
	int r = repository_is_pinned(&project->repository)
			? 0
			: base_record_read(source->store, source->revision, project->tree, &record);
	if (r > 0)
		delivering->base = record.head.commit;
	delivering->tip = delivering->base;
	if (repository_has_changes(&project->repository, CHANGES_SELECTED))
		oid_text_set(&delivering->tip,
			     refs_resolve(refs, project->checkout->head, VERSION_SESSION));
	return MIN(r, 0);
}

/* ---- The last commit ---- */

static int take_back_unreviewed(struct delivering *delivering)
{
	struct transfer *transfer = &delivering->project.transfer;
	scoped(tree_changes_free) struct tree_changes changes = { 0 };
	scoped_buffer lines = { 0 };

	int r = audit_difference(transfer, delivering->git.dir, delivering->base.text,
				 delivering->tip.text, &changes);
	for (size_t i = 0; r == 0 && i < changes.count; i++) {
		const struct entry_change *change = &changes.items[i];

		if (change->is_unreviewed)
			r = buffer_printf(&lines, "%o %s\t%s%c", change->old_mode,
					  oid_format(&change->old_oid).text, change->path, 0);
	}
	return r
		       ?: run_in_tree(delivering, &(struct git_io){ &lines }, "update-index", "-z",
				      "--index-info");
}

static bool is_in_other_repository(const struct change_list *list, const char *path)
{
	char marker[PATH_MAX + sizeof("/.git")];

	(void)snprintf(marker, PATH_MAX, "%s", path);
	for (char *end; (end = strrchr(marker, '/')) > marker + strlen(list->source.workspace);
	     *end = '\0') {
		strcpy(end, "/.git");
		if (changes_find(list, marker) || access(marker, F_OK) == 0)
			return true;
	}
	return false;
}

static int write_file(const struct change_list *list, const struct flat_path *file,
		      const struct step *step, int dir_fd, const char *path)
{
	scoped_buffer target = { 0 };

	if (S_ISLNK(file->after.mode)) {
		int r = scratch_make_parents(dir_fd, path)
				?: content_read(list, &file->after, PATH_MAX, &target);

		return r == 0 && symlinkat(target.data, dir_fd, path) < 0 ? negative_errno() : r;
	}

	scoped_fd fd = scratch_create(dir_fd, path);
	if (fd < 0 || fchmod(fd, (file->after.mode & S_IXUSR) | S_IRUSR) < 0)
		return fd < 0 ? fd : negative_errno();
	if (step && step->content_kind != CONTENT_SESSION)
		return io_write(fd, step->detail->content.data, step->detail->content.size);
	return content_copy_to_file(list, &file->after, fd);
}

static bool is_blob(uint32_t mode)
{
	return S_ISREG(mode) || S_ISLNK(mode);
}

static int add_file(struct delivering *delivering, const struct flat_path *file, int dir_fd)
{
	const struct plan *plan = delivering->project.transfer.plan;
	const struct change_list *list = plan->changes;
	const struct step *step = plan_step_of(plan, changes_find(list, file->path));

	if (!(is_blob(file->before.mode) || is_blob(file->after.mode)) ||
	    !path_is_within(file->path, list->source.workspace) ||
	    changes_git_length(list, file->path) > 0 || (step && step->fate == FATE_KEEP) ||
	    ignore_rules_ignore(list->ignore_rules, file->path, S_IFREG))
		return 0;
	if (is_in_other_repository(list, file->path)) {
		delivering->nested++;
		return 0;
	}

	const char *path = path_beneath(file->path, list->source.workspace);
	int r = is_blob(file->after.mode) ? write_file(list, file, step, dir_fd, path) : 0;
	return r ?: buffer_add(&delivering->paths, path, strlen(path) + 1);
}

/* A .gitignore that the session has changed is among the files, and counts as for `git add`. */
static int add_files(struct delivering *delivering)
{
	const struct transfer *transfer = &delivering->project.transfer;
	scoped_fd dir_fd = path_open(AT_FDCWD, delivering->tree, O_PATH | O_DIRECTORY, 0);
	scoped_buffer ignored = { 0 };
	scoped_flat_list flat = { 0 };
	char *rest = NULL;

	int r = dir_fd < 0 ? dir_fd
			   : flat_load(transfer->plan->changes,
				       &(struct flat_options){ delivering->delivery->selection },
				       &flat, transfer->err);
	for (size_t i = 0; r == 0 && i < flat.count; i++)
		r = add_file(delivering, &flat.paths[i], dir_fd);
	r = r
		    ?: run_in_tree(delivering, &(struct git_io){ .output = &ignored }, "ls-files",
				   "-z", "--others", "--ignored", "--exclude-standard");
	for (const char *path; r == 0 && (path = git_next_field(&ignored, &rest, '\0'));)
		r = unlinkat(dir_fd, path, 0) < 0 ? negative_errno() : 0;
	return r
		       ?: run_in_tree(delivering, &(struct git_io){ &delivering->paths },
				      "update-index", "--add", "--remove", "--replace", "-z",
				      "--stdin");
}

static int write_tree(struct delivering *delivering, struct buffer *tree)
{
	int r = run_in_tree(delivering, &(struct git_io){ .output = tree }, "write-tree",
			    "--missing-ok");

	return git_end_line(tree, r);
}

static int commit_the_rest(struct delivering *delivering)
{
	struct transfer *transfer = &delivering->project.transfer;
	const char *tip = delivering->tip.text[0] ? delivering->tip.text : NULL;
	scoped_buffer before = { 0 }, after = { 0 }, message = { 0 }, commit = { 0 };

	delivering->own_tip = delivering->tip;
	int r = run_in_tree(delivering, NULL, "read-tree", tip ?: "--empty")
			?: write_tree(delivering, &before);
	if (r == 0 && tip)
		r = take_back_unreviewed(delivering);
	r = r ?: add_files(delivering) ?: write_tree(delivering, &after);
	if (r < 0 || buffer_equal(&before, &after))
		return r;

	r = delivering->delivery->message
		    ? buffer_printf(&message, "%s\n", delivering->delivery->message)
		    : buffer_printf(&message, "Add the uncommitted work of session %s\n",
				    transfer->options->session);
	r = r
		    ?: run_in_tree(delivering, (&(struct git_io){ &message, .output = &commit }),
				   "commit-tree", after.data, tip ? "-p" : NULL, tip);
	if (r == 0)
		oid_text_set(&delivering->tip, commit.data);
	return r;
}

static int prepare_tree(struct delivering *delivering)
{
	struct transfer *transfer = &delivering->project.transfer;
	struct scratch *scratch = &transfer->shop.scratch;
	scoped_buffer option = { 0 };

	delivering->git = (struct git){ transfer->plan->changes->source.workspace,
					.index = scratch_path(scratch, "last-index"),
					.objects = scratch_path(scratch, "host/objects") };
	delivering->tree = scratch_path(scratch, "last-tree");
	if (!delivering->git.index || !delivering->git.objects || !delivering->tree ||
	    buffer_printf(&option, "--work-tree=%s", delivering->tree) < 0)
		return -ENOMEM;
	delivering->tree_option = string_list_add(&scratch->paths, option.data);
	return delivering->tree_option ? scratch_make_parents(scratch->fd, "last-tree/") : -ENOMEM;
}

static int make_commits(struct delivering *delivering)
{
	struct transfer *transfer = &delivering->project.transfer;

	int r = project_open(&delivering->project)
		?: objects_verify(transfer)
		?: find_ends(delivering)
		?: prepare_tree(delivering)
		?: commit_the_rest(delivering);
	if (r < 0)
		return r;
	if (strcmp(delivering->tip.text, delivering->base.text) == 0)
		return error_set(transfer->err, ENODATA,
				 "the session has no commit, and no change that git would track");

	return 0;
}

static int report_commits(struct delivering *delivering)
{
	struct transfer *transfer = &delivering->project.transfer;
	struct git_delivered *delivered = &transfer->report->delivered;
	scoped_buffer tip = { 0 };

	int r = audit_history(transfer, delivering->git.dir, delivering->base.text,
			      delivering->tip.text);
	delivering->has_ignored = r > 0;
	if (r < 0 || buffer_printf(&tip, "%s\n%s%s\n", delivering->tip.text,
				   delivering->base.text[0] ? "^" : "", delivering->base.text) < 0)
		return r < 0 ? r : -ENOMEM;

	delivered->commit = strdup(delivering->tip.text);
	delivered->branch = strdup(ref_short_name(delivering->ref.data));
	if (!delivered->commit || !delivered->branch)
		return -ENOMEM;
	r = audit_list_commits(transfer, &tip, NULL);
	if (r == 0 && delivering->nested > 0)
		r = transfer_note(transfer,
				  "left out: %zu change%s in submodules or other repositories",
				  delivering->nested, plural(delivering->nested));
	return r ?: news_add(transfer, "");
}

/* ---- A branch ---- */

/* Returns 1 if this session delivered the branch's tip, whose last commit it does not have. */
static int was_delivered(struct delivering *delivering, const char *reason)
{
	struct transfer *transfer = &delivering->project.transfer;
	scoped_buffer last = { 0 };

	int r = git_ask(transfer_git(transfer), &last, transfer->err, "log", "--walk-reflogs", "-1",
			"--format=%gs", delivering->ref.data, "--");
	return r < 0 ? r : strcmp(last.data, reason) == 0;
}

/* One more commit leads from there to the session's files, so that the branch only moves forward.
 */
static int continue_from(struct delivering *delivering, const char *delivered)
{
	struct transfer *transfer = &delivering->project.transfer;
	scoped_buffer tree = { 0 }, commit = { 0 };

	const int has_own = git_contains(transfer_git(transfer), delivered,
					 delivering->own_tip.text, transfer->err);
	int r = MIN(has_own, 0) ?: buffer_printf(&tree, "%s^{tree}", delivering->tip.text);
	r = r
		    ?: run_in_tree(delivering, &(struct git_io){ .output = &commit }, "commit-tree",
				   tree.data, "-m",
				   delivering->delivery->message ?: "Add the session's later work",
				   "-p", delivered, has_own ? NULL : "-p",
				   has_own ? NULL : delivering->own_tip.text);
	if (r == 0)
		oid_text_set(&delivering->tip, commit.data);
	return r;
}

static int check_branch(struct delivering *delivering, const char *reason)
{
	struct transfer *transfer = &delivering->project.transfer;
	const char *name = delivering->ref.data;
	const struct ref *ref = refs_find(&transfer->refs, name);

	for (const struct ref *head = transfer->refs.first; head; head = head->next)
		if (ref_is_head(head) && ref_values_equal(ref_symbolic(head, VERSION_HOST), name))
			return transfer_refuse(transfer, "branch_taken", "%s is checked out",
					       ref_short_name(name));
	if (refs_obstruct(&transfer->refs, name))
		return transfer_refuse(transfer, "branch_taken",
				       "another branch is in the way of %s", ref_short_name(name));
	if (!ref || !ref->value[VERSION_HOST])
		return 0;

	int r = git_contains(transfer_git(transfer), delivering->tip.text, ref->value[VERSION_HOST],
			     transfer->err);
	if (r != 0)
		return MIN(r, 0);
	r = was_delivered(delivering, reason);
	if (r != 0)
		return r < 0 ? r : continue_from(delivering, ref->value[VERSION_HOST]);
	return transfer_refuse(transfer, "branch_taken", "%s has commits that the session lacks",
			       ref_short_name(name));
}

static int publish_branch(struct delivering *delivering)
{
	struct transfer *transfer = &delivering->project.transfer;
	struct plan *plan = transfer->plan;

	scoped_buffer reason = { 0 };

	int r = buffer_printf(&reason, "scratchfs: deliver %s", transfer->options->session) ?: publish_register(transfer)
		?: make_commits(delivering)
		?: check_branch(delivering, reason.data) ?: report_commits(delivering)
		?: git_run(transfer_git(transfer), NULL, transfer->err, "update-ref", "--no-deref", "-m",
			   reason.data, delivering->ref.data, delivering->tip.text);
	if (r == 0 && delivering->has_ignored)
		r = transfer_note(
			transfer,
			"its commits hold files that the host ignores; look before you push it");
	for (size_t i = 0; i < plan->step_count; i++)
		plan->steps[i].fate = FATE_KEEP;
	if (r == 0 &&
	    asprintf(&plan->label, "branch %s", ref_short_name(delivering->ref.data)) < 0) {
		plan->label = NULL;
		return -ENOMEM;
	}
	return r ?: publish_replica(transfer, PUBLISH_AS_FILES) ?: publish_large_files(transfer);
}

static int start(struct delivering *delivering)
{
	const struct transfer *transfer = &delivering->project.transfer;

	if (buffer_printf(&delivering->ref, REF_BRANCHES "%s", delivering->delivery->branch) < 0)
		return error_no_memory(transfer->err);
	return project_find(&delivering->project, transfer->plan->changes,
			    transfer->plan->changes->source.workspace);
}

static int conclude(const struct delivering *delivering, int result)
{
	return result == -ENODATA ? result
				  : transfer_explain(&delivering->project.transfer, result);
}

int git_deliver_branch(struct plan *plan, const struct git_delivery *delivery,
		       const struct git_options *options, struct git_report *report,
		       struct error *err)
{
	scoped(delivering_free) struct delivering delivering = {
		{ { NULL, options, plan, report, err } }, delivery
	};

	if (start(&delivering) < 0)
		return error_result(err);
	if (!git_ref_name_is_valid(delivering.ref.data) || delivery->branch[0] == '-' ||
	    strcmp(delivery->branch, "HEAD") == 0) {
		error_because(err, "branch_name");
		return error_set(err, EINVAL, "'%s' cannot be the name of a branch",
				 delivery->branch);
	}
	return conclude(&delivering, publish_branch(&delivering));
}

/* ---- A bundle ---- */

static int write_bundle(struct delivering *delivering, int fd)
{
	struct transfer *transfer = &delivering->project.transfer;
	const struct git *git = transfer_git(transfer);
	const char *base = delivering->base.text[0] ? delivering->base.text : NULL;

	int r = make_commits(delivering) ?: report_commits(delivering);
	if (r == 0 && delivering->has_ignored && !delivering->delivery->take_ignored)
		return transfer_refuse(transfer, "bundle_ignored",
				       "the session's commits hold files that the host ignores");
	return r
	       ?: git_run(git, NULL, transfer->err, "update-ref", "--no-deref", "HEAD", delivering->tip.text)
	       ?: git_run(git, NULL, transfer->err, "update-ref", delivering->ref.data, "HEAD")
	       ?: git_run(git, &(struct git_io){ .output_fd = fd }, transfer->err, "bundle", "create", "-q", "-",
			  "HEAD", delivering->ref.data, "--not", base);
}

int git_deliver_bundle(struct plan *plan, const struct git_delivery *delivery, int fd,
		       const struct git_options *options, struct git_report *report,
		       struct error *err)
{
	scoped(delivering_free) struct delivering delivering = {
		{ { NULL, options, plan, report, err } }, delivery
	};

	if (start(&delivering) < 0)
		return error_result(err);
	ref_name_mend(delivering.ref.data);
	return conclude(&delivering, write_bundle(&delivering, fd));
}

/* ---- Showing ---- */

struct showing {
	const struct git_options *options;
	enum git_detail detail;
	struct buffer *text;
};

static int show(struct transfer *transfer, const struct showing *showing)
{
	static const char *const details[] = { "--patch", "--stat", "--name-status" };
	scoped_buffer tips = { 0 }, log = { 0 };
	struct oid oid;

	int r = transfer_open(transfer);
	for (const struct ref *ref = transfer->refs.first; r == 0 && ref; ref = ref->next)
		if (ref_is_branch(ref) && ref_is_changed(ref) &&
		    ref_oid(ref, VERSION_SESSION, &oid))
			r = buffer_printf(&tips, "%s\n", ref->value[VERSION_SESSION]);
	if (r < 0 || tips.size == 0)
		return r;
	return git_run(transfer_git(transfer), (&(struct git_io){ &tips, .output = &log }),
		       transfer->err, "log", "--topo-order", "--reverse", "--cc", "--root",
		       "--no-decorate", "--no-notes", details[showing->detail], "--stdin", "--not",
		       "--all", "--")
		       ?: buffer_add(showing->text, log.data, log.size);
}

static int show_repository(const struct repository *repository, void *context, struct error *err)
{
	const struct showing *showing = context;
	scoped_transfer transfer = { repository, showing->options, .err = err };

	if (repository->host_fd < 0 || !repository_has_changes(repository, CHANGES_ANY))
		return 0;
	return transfer_explain(&transfer, show(&transfer, showing));
}

int git_show_commits(const struct change_list *list, enum git_detail detail,
		     const struct git_options *options, struct buffer *text, struct error *err)
{
	return repositories_visit(list, show_repository, &(struct showing){ options, detail, text },
				  err);
}
