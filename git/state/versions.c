#include "git/state/versions.h"

#include <string.h>

#include "base/string_list.h"
#include "git/run/run.h"

/* A session read the file hours ago, or days. */
#define COMMITS_MAX "--max-count=32"

/* Fills `blobs` with a line "SIZE OID" for each version, and another kind where there is none. */
static int list_blobs(const struct git *git, const char *name, struct buffer *blobs)
{
	scoped_buffer commits = { 0 }, questions = { 0 };
	struct error unused = { 0 };
	char *rest = NULL;

	int r = git_run(git, &(struct git_io){ .output = &commits }, &unused, "--literal-pathspecs",
			"rev-list", COMMITS_MAX, "--all", "--reflog", "--", name);
	if (r < 0)
		return r;
	for (const char *commit = ""; commit; commit = git_next_field(&commits, &rest, '\n'))
		if (buffer_printf(&questions, "%s:./%s\n", commit, name) < 0)
			return -ENOMEM;
	return git_run(git, (&(struct git_io){ &questions, .output = blobs }), &unused, "cat-file",
		       "--batch-check=%(objectsize) %(objectname)");
}

int git_visit_versions(const char *path, uint64_t size,
		       int (*visit)(const struct buffer *content, void *context), void *context)
{
	const char *name = strrchr(path, '/') + 1;
	scoped_free char *dir = strndup(path, (size_t)(name - path));
	const struct git git = { dir };
	scoped_buffer blobs = { 0 }, content = { 0 };
	scoped_string_list visited = { 0 };
	char *rest = NULL;

	if (!dir)
		return -ENOMEM;
	if (strchr(name, '\n') || list_blobs(&git, name, &blobs) < 0)
		return 0;
	for (char *line, *oid; (line = git_next_field(&blobs, &rest, '\n'));) {
		if (strtoull(line, &oid, 10) != size || *oid++ != ' ' ||
		    string_list_has(&visited, oid))
			continue;
		if (!string_list_add(&visited, oid))
			return -ENOMEM;
		if (git_run(&git, &(struct git_io){ .output = &content }, &(struct error){ 0 },
			    "cat-file", "blob", oid) < 0)
			continue;

		int r = visit(&content, context);
		if (r != 0)
			return r;
	}
	return 0;
}
