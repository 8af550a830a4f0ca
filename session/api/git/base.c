#include "session/api/git/base.h"

#include <string.h>

#include "base/text.h"
#include "git/config/config.h"
#include "git/format/host.h"

#define BRANCHES "refs/heads/"

/* In one go, and now: later a session would wait for each file, which git is not let fetch. */
static int fetch_missing(const struct git *git, const char *commit, struct error *err)
{
	const char *const env[] = { "GIT_ALLOW_PROTOCOL=file:git:http:https:ssh", NULL };
	scoped_git_settings settings = { 0 };
	bool is_partial = false;

	int r = git_settings_load(git->dir, &settings, err);
	for (size_t i = 0; i < settings.count; i++)
		is_partial |= git_key_matches(&settings.items[i], "remote.*.promisor");
	if (r < 0 || !is_partial)
		return r;
	return git_run(git, &(struct git_io){ .env = env }, err, "diff-tree", "-r", "--shortstat",
		       "HEAD", commit);
}

int api_choose_base(const char *workspace, const char *revision, struct base_choice *choice,
		    struct error *err)
{
	const struct git git = { workspace };
	scoped_buffer name = { 0 }, repository = { 0 };

	if (git_workspace_repository(workspace, &repository) <= 0)
		return error_set(err, ENOENT, "'%s' is not the top of a git repository", workspace);
	if (!revision)
		return git_run(&git, NULL, err, "rev-parse", "--git-dir");
	if (buffer_printf(&name, "%s^{commit}", revision) < 0)
		return error_no_memory(err);

	int r = git_ask(&git, &choice->commit, err, "rev-parse", "-q", "--verify",
			"--end-of-options", name.data);
	if (r > 0 || (r == 0 && choice->commit.data[0] == '^'))
		return error_set(err, ENOENT, "'%s' names no commit", revision);
	r = r
		    ?: git_ask(&git, &choice->branch, err, "rev-parse", "-q", "--verify",
			       "--symbolic-full-name", "--end-of-options", revision);
	if (r < 0)
		return r;
	if (!starts_with(choice->branch.data, BRANCHES))
		buffer_truncate(&choice->branch, 0);
	return fetch_missing(&git, choice->commit.data, err);
}

void base_choice_free(struct base_choice *choice)
{
	buffer_free(&choice->commit);
	buffer_free(&choice->branch);
}

int api_hold_base(struct session *session, const struct base_choice *choice, struct error *err)
{
	scoped_message request = { 0 };

	fields_add_string(&request.fields, "commit", choice->commit.data);
	fields_add_string(&request.fields, "branch", choice->branch.data);
	return session_call(session, "freeze-base", &request, NULL, err);
}
