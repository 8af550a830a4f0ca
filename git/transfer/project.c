#include "git/transfer/project.h"

#include "base/path.h"
#include "base/relative.h"

int project_find(struct project *project, const struct change_list *list, const char *tree)
{
	struct error *err = project->transfer.err;
	scoped_buffer own = { 0 };

	if (git_workspace_repository(tree, &project->path) <= 0 ||
	    git_workspace_git_dir(tree, &own) <= 0 || !path_is_within(own.data, project->path.data))
		return error_set(err, ENOENT, "'%s' is not the top of a git repository", tree);

	const char *prefix = path_beneath(own.data, project->path.data);
	if (buffer_printf(&project->prefix, "%s%s", prefix, prefix[0] ? "/" : "") < 0)
		return error_no_memory(err);
	project->tree = tree;
	project->transfer.repository = &project->repository;
	project->transfer.own_prefix = project->prefix.data;

	int r = repository_at(list, project->path.data, &project->repository);
	if (r == -ESTALE)
		return error_set(err, ENOENT, "the session has deleted or replaced '%s'",
				 project->path.data);
	return transfer_explain(&project->transfer, r);
}

int project_open(struct project *project)
{
	struct transfer *transfer = &project->transfer;

	int r = transfer_open(transfer);
	if (r < 0)
		return r;
	project->checkout = checkouts_find(transfer, project->prefix.data);
	return project->checkout ? 0 : transfer_refuse_damaged(transfer, "HEAD");
}

void project_close(struct project *project)
{
	transfer_close(&project->transfer);
	if (project->repository.list)
		close_fd_at(&project->repository.host_fd);
	buffer_free(&project->path);
	buffer_free(&project->prefix);
}
