/*
 * A submodule that the host has not checked out has no place for a branch. A delivery that went on
 * without its commits would look complete, and they would end with the session.
 */
#include "base/path.h"
#include "base/relative.h"
#include "git/transfer/delivering.h"
#include "journal/changes/content.h"

struct stranding {
	const struct transfer *outer;
	const char *top;
	bool is_moved; /* its gitlink is not the base's */
	struct buffer git_dir;
	struct buffer lines; /* for `git rev-list --stdin` */
};

static void stranding_free(struct stranding *stranding)
{
	buffer_free(&stranding->git_dir);
	buffer_free(&stranding->lines);
}

/* Leaves `git_dir` empty unless the session's ".git" is a file that points there. */
static int find_git_dir(struct stranding *stranding)
{
	const struct change_list *list = stranding->outer->plan->changes;
	scoped_buffer marker = { 0 }, text = { 0 };

	if (buffer_printf(&marker, "%s/.git", stranding->top) < 0)
		return -ENOMEM;

	const struct change *record = changes_find(list, marker.data);
	if (!record && access(marker.data, F_OK) == 0)
		return MIN(git_workspace_git_dir(stranding->top, &stranding->git_dir), 0);
	if (!record || !S_ISREG(record->after.mode) ||
	    content_read(list, &record->after, PATH_MAX, &text) < 0 ||
	    !starts_with(text.data ?: "", GITFILE_PREFIX))
		return 0;
	buffer_truncate(&text, strcspn(text.data, "\r\n"));
	return repository_resolve(stranding->top, text.data + strlen(GITFILE_PREFIX),
				  &stranding->git_dir);
}

/* A shallow clone has fetched the commit that it is at by name, and not with a branch. */
static int has_own_commit(struct transfer *transfer, const struct stranding *stranding,
			  bool is_there)
{
	scoped_buffer lines = { 0 }, first = { 0 };
	struct oid oid;

	int r = buffer_printf(&lines, "%s%s^FETCH_HEAD\n", stranding->lines.data,
			      is_there ? "HEAD\n" : "");
	for (const struct ref *ref = transfer->refs.first; r == 0 && ref; ref = ref->next)
		if (ref_oid(ref, VERSION_HOST, &oid))
			r = buffer_printf(&lines, "^%s\n", ref->value[VERSION_HOST]);
	return r
	       ?: git_run(&transfer->replicas[VERSION_SESSION].git,
			  (&(struct git_io){ &lines, .output = &first }), transfer->err, "rev-list",
			  "-1", "--ignore-missing", "--stdin", is_there ? "--branches" : NULL, "--not", "--remotes", "--")
	       ?: first.size > 0;
}

/* Its own submodules count too. After `git submodule deinit`, only the gitlink tells which. */
static int search_repository(const struct repository *repository, void *context, struct error *err)
{
	const struct stranding *stranding = context;
	const char *path = repository->path;
	const bool is_there =
		path_is_within(path, stranding->top) ||
		(stranding->git_dir.size && path_is_within(path, stranding->git_dir.data));
	const bool may_have_link =
		stranding->is_moved && !stranding->git_dir.size && strstr(path, "/modules/");
	scoped_transfer transfer = { repository, stranding->outer->options, .err = err };

	if (!(is_there || may_have_link) || !repository_has_changes(repository, CHANGES_ANY))
		return 0;

	const int r =
		repository->host_fd < 0 ? transfer_open_made(&transfer) : transfer_open(&transfer);
	return r ?: has_own_commit(&transfer, stranding, is_there);
}

int stranded_refuse(struct delivering *delivering, const char *path, const char *gitlink)
{
	struct transfer *transfer = &delivering->project.transfer;
	const struct change_list *list = transfer->plan->changes;
	scoped_buffer top = { 0 }, name = { 0 }, old = { 0 };

	int r = buffer_printf(&top, "%s/%s", delivering->top, path)
			?: buffer_printf(&name, "%s:%s", delivering->base.text, path);
	if (r == 0 && delivering->base.text[0])
		r = git_ask(transfer_git(transfer), &old, transfer->err, "rev-parse", "-q",
			    "--verify", name.data);
	if (r < 0)
		return r;

	scoped(stranding_free) struct stranding stranding = {
		transfer, top.data, strcmp(gitlink, old.data ?: "") != 0
	};
	r = buffer_printf(&stranding.lines, "%s\n", gitlink)
	    ?: (old.size ? buffer_printf(&stranding.lines, "^%s\n", old.data) : 0)
	    ?: find_git_dir(&stranding)
	    ?: repositories_visit(list, search_repository, &stranding, transfer->err);
	if (r <= 0)
		return r;
	return transfer_refuse(transfer, "submodule_stranded",
			       "the submodule %s has commits that only the session has, and the "
			       "host has no checkout there to take them",
			       path_beneath(top.data, list->source.workspace));
}
