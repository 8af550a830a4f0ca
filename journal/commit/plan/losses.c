/* A commit replaces a file with a new inode, where the session may have written to the old one. */
#include "journal/commit/plan/checker.h"
#include "journal/commit/plan/sides.h"

/* If not, the commit fails for that plainer reason. */
static bool directory_is_writable(struct checker *checker, const char *path)
{
	return cursor_seek(&checker->host, path) == 0 &&
	       faccessat(checker->host.dir_fd, ".", W_OK, AT_EACCESS) == 0;
}

static int has_unseen_links(const struct checker *checker, const struct change *change,
			    const struct fingerprint *file)
{
	struct node_row node;

	if (file->nlink < 2 || change->before->node != change->after.node)
		return 0;

	int r = checker_read_node(checker, change->before->node, &node);
	return r < 0 ? r : file->nlink > node.covers;
}

int judge_replacement(struct checker *checker, struct step *step,
		      const struct fingerprint *replaced)
{
	const struct change *change = step->change;

	if (S_ISREG(replaced->mode) && !can_keep_owner(replaced) &&
	    directory_is_writable(checker, change->from ? change->from : change->host_path))
		return set_conflict(step, CONFLICT_OWNER, NULL);

	int r = has_unseen_links(checker, change, replaced);
	return r > 0 ? set_conflict(step, CONFLICT_HARD_LINK, NULL) : r;
}
