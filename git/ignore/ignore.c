#include "git/ignore/ignore.h"

#include <string.h>

#include "base/path.h"
#include "git/ignore/session_rules.h"

/* What holds for a record and, if it is a directory, for what it holds. */
struct ignore_verdict {
	size_t ignored_length, disowned_length; /* by the rules alone, whatever is tracked */
};

/* A file must not drop out of sight by becoming a directory, nor the other way round. */
static ssize_t match_host_rules(const struct change_list *list, const struct change *change)
{
	const ssize_t length =
		ignore_rules_match(list->ignore_rules, change->path, change_mode(change));

	if (length <= 0 || change->kind != CHANGE_TYPE)
		return length;
	return ignore_rules_match(list->ignore_rules, change->path, change->before->mode);
}

static int judge(const struct change_list *list, const struct change *change,
		 struct ignore_verdict *verdicts)
{
	struct ignore_verdict *verdict = &verdicts[change->index];

	if (change->parent)
		*verdict = verdicts[change->parent->index];
	if (verdict->ignored_length > 0)
		return 0;
	if (changes_git_length(list, change->path) > 0) {
		*verdict = (struct ignore_verdict){ 0 };
		return 0;
	}

	const ssize_t length = match_host_rules(list, change);
	if (length < 0)
		return (int)length;
	verdict->ignored_length = (size_t)length;
	if (length > 0 || verdict->disowned_length > 0 || !S_ISDIR(change->after.mode))
		return 0;
	if (change->kind == CHANGE_ADDED && change->host_path == change->path &&
	    ignore_rules_match(list->session_rules, change->path, S_IFDIR) > 0)
		verdict->disowned_length = strlen(change->path);
	return 0;
}

/* What came from elsewhere is ignored only if it was ignored there. */
static bool was_in_sight(const struct change_list *list, const struct change *change,
			 const struct ignore_verdict *verdicts)
{
	const struct change *parent = change->parent;

	if (change->from)
		return !ignore_rules_ignore(list->ignore_rules, change->from, change->before->mode);
	if (change->host_path != change->path)
		return parent->ignored_length == 0 && verdicts[parent->index].ignored_length > 0;
	return change->kind != CHANGE_NONE && change->before->mode &&
	       ignore_rules_track(list->ignore_rules, change->path);
}

static void mark(const struct change_list *list, struct change *change,
		 const struct ignore_verdict *verdicts)
{
	const struct ignore_verdict *verdict = &verdicts[change->index];

	if (verdict->ignored_length > 0 && !was_in_sight(list, change, verdicts))
		change->ignored_length = verdict->ignored_length;
	if (change->kind == CHANGE_ADDED && change->host_path == change->path)
		change->disowned_length = verdict->disowned_length;
}

int ignore_mark(struct change_list *list, struct error *err)
{
	scoped_free struct ignore_verdict *verdicts = calloc(list->count + 1, sizeof(*verdicts));
	int r = 0;

	list->ignore_rules = list->ignore_rules ?: ignore_rules_new(list->source.workspace);
	list->session_rules = list->session_rules ?: session_rules_new(list);
	if (!verdicts || !list->ignore_rules || !list->session_rules)
		return error_no_memory(err);
	for (size_t i = 0; r == 0 && i < list->count; i++) {
		if (!path_is_within(list->records[i]->path, list->source.workspace))
			continue;
		r = judge(list, list->records[i], verdicts);
		mark(list, list->records[i], verdicts);
	}
	return r < 0 ? error_no_memory(err) : 0;
}
