#include "git/ignore/attributes.h"

#include <string.h>

#include "base/relative.h"
#include "git/run/run.h"

/* Where git has no answer, as outside a repository, there are no attributes. */
bool attributes_allow_merge(const char *path)
{
	scoped_buffer dir = { 0 }, answer = { 0 };
	char *rest = NULL, *value = NULL;

	if (buffer_add_string(&dir, path) < 0)
		return false;
	path_go_up(&dir);
	if (git_run(&(struct git){ dir.data }, &(struct git_io){ .output = &answer },
		    &(struct error){ 0 }, "check-attr", "-z", "merge", "--",
		    path_beneath(path, dir.data)) < 0)
		return true;
	for (char *field; (field = git_next_field(&answer, &rest, '\0'));)
		value = field;
	return !value || (strcmp(value, "unset") != 0 && strcmp(value, "binary") != 0);
}
