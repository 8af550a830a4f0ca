#include "git/ignore/session_rules.h"

#include <string.h>

#include "base/text.h"
#include "git/ignore/worktree.h"
#include "journal/changes/content.h"

/* The nearest record above a path. */
static const struct change *find_above(const struct change_list *list, char *path)
{
	const struct change *found = NULL;

	for (char *slash; !found && (slash = strrchr(path, '/'));) {
		*slash = '\0';
		found = changes_find(list, path);
	}
	return found;
}

static int read_in_session(void *list, const char *path, struct buffer *text)
{
	const struct change *file = changes_find(list, path);
	scoped_buffer origin = { 0 };

	if (file && !S_ISREG(file->after.mode))
		return 0;
	if (file && file->after.stored)
		return content_read(list, &file->after, BASE_KEPT_BYTES_MAX, text);
	if (file)
		return worktree_read_gitignore(file->after.origin, text);
	if (!ends_with(path, "/.gitignore"))
		return 0;

	scoped_free char *above = strdup(path);
	if (!above)
		return -ENOMEM;

	/* A renamed directory has brought the host's rules along. */
	const struct change *dir = find_above(list, above);
	if (dir && !dir->after.origin)
		return 0;
	if (buffer_printf(&origin, "%s%s", dir ? dir->after.origin : "", path + strlen(above)) < 0)
		return -ENOMEM;
	return worktree_read_gitignore(origin.data, text);
}

struct ignore_rules *session_rules_new(const struct change_list *list)
{
	struct ignore_rules *rules = ignore_rules_new(list->source.workspace);

	if (rules)
		ignore_rules_read_with(rules, read_in_session, (void *)list);
	return rules;
}
