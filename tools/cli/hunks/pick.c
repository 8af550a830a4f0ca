#include "tools/cli/hunks/pick.h"

#include <string.h>

#include "base/number.h"
#include "base/path.h"
#include "base/relative.h"
#include "tools/cli/changes/render.h"
#include "tools/cli/hunks/menu.h"
#include "tools/cli/output.h"

static const char *show_path(const struct change_list *list, const char *path)
{
	const char *workspace = list->source.workspace;

	return path_is_within(path, workspace) && strcmp(path, workspace) != 0
		       ? path_beneath(path, workspace)
		       : path;
}

static void print_heading(const struct change_list *list, const struct change *change)
{
	(void)fputs(cli_colour(stdout, COLOUR_BOLD), stdout);
	cli_print(stdout, "%s %s: ", change_kind_name(change->kind),
		  change_type_name(change_mode(change)));
	if (change->from)
		cli_print(stdout, "%s -> ", show_path(list, change->from));
	cli_print(stdout, "%s", show_path(list, change->path));
	if (change->differs & DIFFERS_MODE)
		printf(" (mode %04o -> %04o)", change->before->mode & ALLPERMS,
		       change->after.mode & ALLPERMS);
	printf("%s\n", cli_colour(stdout, COLOUR_RESET));
}

static void print_tree(const struct pick_question *question)
{
	cli_print(stdout, "%s %s/: %s%s%zu change%s\n",
		  question->subject == PICK_REPOSITORY ? "git directory" : "ignored tree",
		  show_path(question->list, question->change->path), question->news,
		  *question->news ? ", " : "", question->count, plural(question->count));
}

int pick_ask(maybe_unused void *context, const struct pick_question *question,
	     struct pick_answer *ret, struct error *err)
{
	struct menu menu = { 0 };

	switch (question->subject) {
	case PICK_HUNKS:
		print_heading(question->list, question->change);
		if (menu_ask_hunks(&menu, question->hunks, question->chosen, err) < 0)
			return error_result(err);
		break;
	case PICK_CHANGE:
		print_heading(question->list, question->change);
		if (render_patch(question->patch->data, question->patch->size) < 0)
			return error_no_memory(err);
		ret->accepted = menu_ask_whole(&menu, "this change") == ANSWER_YES;
		break;
	default:
		print_tree(question);
		ret->accepted = menu_ask_whole(&menu, "all of it") == ANSWER_YES;
	}
	ret->is_last = menu.quit;
	return 0;
}
