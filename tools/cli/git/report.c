#include "tools/cli/git/report.h"

#include <string.h>

#include "base/number.h"
#include "base/path.h"
#include "base/relative.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"

#define SHORT_DIGITS 10

/* Of the commits that are printed for one repository. */
#define PRINTED_MAX 20

static json_t *describe_base(const struct git_standing *base)
{
	if (!base->commit)
		return json_null();
	return json_pack("{ss so so sI sb}", "state", base->holds ? "holds" : "follows", "commit",
			 cli_json_text(base->commit[0] ? base->commit : NULL), "branch",
			 cli_json_text(base->branch), "host_commits",
			 (json_int_t)base->host_commits, "host_lacks_it", base->is_lacking);
}

static json_t *describe_news(const struct git_news *news)
{
	json_t *object = json_object(), *commits = json_array(), *unseen = json_array();

	for (size_t i = 0; i < news->commits.count; i++) {
		const char *line = news->commits.items[i], *space = strchrnul(line, ' ');

		json_array_append_new(commits,
				      json_pack("{ss% so}", "id", line, (size_t)(space - line),
						"subject", cli_json_text(space + (*space == ' '))));
	}
	for (size_t i = 0; i < news->unseen.count; i++) {
		json_t *path = json_object();

		cli_json_set_path(path, "path", news->unseen.items[i]);
		json_array_append_new(unseen, path);
	}
	cli_json_set_path(object, "path", news->repository);
	json_object_set_new(object, "summary", cli_json_text(news->summary));
	json_object_set_new(object, "commits", commits);
	json_object_set_new(object, "only_in_commits", unseen);
	return object;
}

json_t *git_report_json(const struct git_report *git)
{
	json_t *repositories = json_array(), *notes = json_array();

	for (size_t i = 0; i < git->news_count; i++)
		json_array_append_new(repositories, describe_news(&git->news[i]));
	for (size_t i = 0; i < git->note_count; i++)
		json_array_append_new(notes, cli_json_text(git->notes[i]));
	return json_pack("{so so so so}", "base", describe_base(&git->base), "repositories",
			 repositories, "notes", notes, "refusal",
			 cli_json_text(git->refusal.code ? git->refusal.message : NULL));
}

const char *git_report_path(const char *path, const char *workspace)
{
	return path_is_within(path, workspace) ? path_beneath(path, workspace) : path;
}

static void print_base(const struct git_standing *base)
{
	char moved[sizeof(
		"; the host has 18446744073709551615 other commits, and lacks that one")] = "";

	if (!base->commit)
		return;
	if (base->host_commits > 0 || base->is_lacking)
		(void)snprintf(moved, sizeof(moved),
			       base->is_lacking
				       ? "; the host has %zu other commit%s, and lacks that one"
				       : "; the host is %zu commit%s ahead",
			       base->host_commits, plural(base->host_commits));
	cli_print(stdout, "%s %s%s%.*s%s\n",
		  base->holds ? "holds its base," : "follows the host from", base->branch ?: "",
		  base->branch && base->commit[0] ? " at " : "", SHORT_DIGITS, base->commit, moved);
}

static void print_commits(FILE *stream, const struct git_news *news, const char *workspace)
{
	for (size_t i = 0; i < news->commits.count && i < PRINTED_MAX; i++)
		cli_print(stream, "  commit    %.*s%s\n", SHORT_DIGITS, news->commits.items[i],
			  strchrnul(news->commits.items[i], ' '));
	if (news->commits.count > PRINTED_MAX)
		cli_print(stream, "  and earlier ones: see 'scratchfs diff --commits'\n");
	for (size_t i = 0; i < news->unseen.count; i++)
		cli_print(stream, "  only in commits: %s\n",
			  git_report_path(news->unseen.items[i], workspace));
}

void git_report_print(const struct git_report *git, const char *workspace)
{
	for (size_t i = 0; i < git->news_count; i++)
		print_commits(stdout, &git->news[i], workspace);
	print_base(&git->base);
}

void git_report_advise(FILE *stream, const struct git_report *git, const char *session,
		       bool is_committed)
{
	if (git->could_sync)
		cli_print(stream,
			  "or, for one line of history: %sscratchfs sync -s %s, and commit then\n",
			  is_committed ? "scratchfs undo, " : "", session);
	for (size_t i = 0; i < git->left_trees.count; i++)
		cli_print(stream, "to finish: scratchfs commit -s %s %s%s\n", session,
			  git->has_moved_tree ? "--outside " : "", git->left_trees.items[i]);
}

void git_report_delivery(const struct cli_args *args, const struct session *session,
			 const struct git_report *git, bool dry_run)
{
	const struct git_delivered *delivered = &git->delivered;
	const size_t count = git->news[0].commits.count;

	if (args->json) {
		json_t *object = cli_json_about(session->name);

		json_object_set_new(object, "committed", json_boolean(!dry_run));
		json_object_set_new(object, "branch", cli_json_text(delivered->branch));
		json_object_set_new(object, "commit", cli_json_text(delivered->commit));
		json_object_set_new(object, "git", git_report_json(git));
		cli_json_print(object);
		return;
	}
	if (!args->quiet)
		print_commits(stderr, &git->news[0], session->workspace);
	for (size_t i = 0; i < git->note_count; i++)
		cli_warn("%s", git->notes[i]);
	cli_say("%s: %s %zu commit%s as branch %s; the session keeps its changes", session->name,
		dry_run ? "would deliver" : "delivered", count, plural(count), delivered->branch);
}
