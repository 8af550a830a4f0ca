#include "tools/cli/changes/choice.h"

#include <fcntl.h>
#include <string.h>

#include "base/number.h"
#include "base/path.h"
#include "tools/cli/changes/select_file.h"
#include "tools/cli/output.h"

int cli_selection_read(const struct cli_args *args, const char *file,
		       struct cli_selection *selection, struct error *err)
{
	selection->options.paths = (const char *const *)args->operands;
	selection->options.from_inside = args->inside_directory;
	selection->options.path_count = args->operand_count;
	if (!file)
		return 0;
	if (args->inside_directory)
		return cli_usage_error(err, "--select cannot be used inside a session");
	if (args->operand_count > 0)
		return cli_usage_error(err, "--select and paths cannot be used together");
	selection->options.choice = &selection->choice;
	return select_file_read(file, &selection->choice, err);
}

/* As in git, -C moves the start of relative paths, unless the user is in there already. */
int cli_selection_locate(const struct cli_args *args, const struct session *session,
			 struct cli_selection *selection, struct error *err)
{
	scoped_free char *current =
		args->inside_directory ? strdup(args->inside_directory) : realpath(".", NULL);

	if (current && (!args->workspace || path_is_within(current, session->workspace)))
		selection->directory = take_ptr(current);
	else
		selection->directory = strdup(session->workspace);
	selection->options.directory = selection->directory;
	return selection->directory ? 0 : error_no_memory(err);
}

void cli_selection_free(struct cli_selection *selection)
{
	choice_free(&selection->choice);
	free(selection->directory);
}

/* `diff NAME` is an easy slip for `diff -s NAME`, and its empty answer would mislead. */
static bool mention_session_operand(const struct cli_args *args)
{
	scoped_session *session = NULL;

	if (args->operand_count == 0 || args->json ||
	    session_open(args->operands[0], &session, &(struct error){ 0 }) < 0)
		return false;
	cli_note("'%s' is taken as a path; for the session, use -s %s", args->operands[0],
		 session->name);
	return true;
}

/* So would the empty answer for a mistyped path, or for `diff HEAD`. */
static void mention_missing_operands(const struct review *review, const struct cli_args *args)
{
	scoped_fd dir_fd = path_open(AT_FDCWD, review->directory, O_PATH | O_DIRECTORY, 0);
	struct stat st;

	for (size_t i = 0; dir_fd >= 0 && !args->json && i < args->operand_count; i++)
		if (!strpbrk(args->operands[i], "*?[") &&
		    fstatat(dir_fd, args->operands[i], &st, AT_SYMLINK_NOFOLLOW) < 0 &&
		    errno == ENOENT)
			cli_note("the host has no '%s', and no change there is shown",
				 args->operands[i]);
}

/* Scripts exclude what may be absent, so this is no failure. But a typo lets the path through. */
static void mention_idle_excludes(const struct review *review,
				  const struct selection_options *options)
{
	for (size_t i = 0; i < options->exclude_count; i++)
		if (!selection_exclude_matches(review->selection, review->list, i))
			cli_note("--exclude '%s' matches no change", options->excludes[i]);
}

void cli_selection_remark(const struct cli_args *args, const struct cli_selection *selection,
			  const struct review *review, int result)
{
	/* These would tell a session what the host has. */
	if (!review->selection || args->inside_directory)
		return;
	if (changes_count_chosen(review->list) > 0) {
		if (!args->json)
			mention_idle_excludes(review, &selection->options);
	} else if ((result == 0 || result == -ENOENT) && !mention_session_operand(args) &&
		   result == 0) {
		mention_missing_operands(review, args);
	}
	if (review->unforeseen.code)
		cli_warn("%s", review->unforeseen.message);
	if (review->unrecorded.code)
		cli_warn("%s", review->unrecorded.message);
}

int review_parse_revision(const char *text, uint64_t *ret, struct error *err)
{
	if (number_parse(text, INT64_MAX, ret) && *ret != 0)
		return 0;
	error_because(err, "not_a_revision");
	return cli_usage_error(err, "--expect takes a revision number, not '%s'", text);
}
