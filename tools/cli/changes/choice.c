#include "tools/cli/changes/choice.h"

#include <fcntl.h>
#include <string.h>

#include "base/io.h"
#include "tools/cli/json.h"

/* Room for the JSON of a million changes. */
#define CHOICE_BYTES_MAX ((size_t)256 << 20)

static int load(const char *file, json_t **ret, struct error *err)
{
	scoped_fd fd = strcmp(file, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
					      : open(file, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	scoped_buffer text = { 0 };
	json_error_t problem;

	int r = fd < 0 ? negative_errno() : io_read_all(fd, CHOICE_BYTES_MAX, &text);
	if (r < 0)
		return error_set(err, r, "read '%s': %m", file);
	*ret = json_loadb(text.data ?: "", text.size, JSON_REJECT_DUPLICATES, &problem);
	return *ret ? 0 : cli_usage_error(err, "'%s' is not JSON: %s", file, problem.text);
}

static int add_change(struct choice *choice, const json_t *change, struct error *err)
{
	json_t *hunks = json_object_get(change, "hunks");
	scoped_buffer path = { 0 };

	int r = cli_json_get_path(change, "path", &path);
	if (r == -ENOMEM)
		return error_no_memory(err);
	if (r < 0 || path.data[0] != '/')
		return cli_usage_error(err, "change %zu of --select needs an absolute \"path\"",
				       choice->count + 1);
	if (hunks && json_array_size(hunks) == 0)
		return cli_usage_error(err, "\"hunks\" of '%s' must be a list of numbers",
				       path.data);
	if (hunks && json_object_set_nocheck(choice->hunks, path.data, hunks) < 0)
		return error_no_memory(err);
	choice->paths[choice->count++] = take_ptr(path.data);
	return 0;
}

static int compare_paths(const void *a, const void *b)
{
	return changes_compare_paths(*(char *const *)a, *(char *const *)b);
}

int choice_read(const struct cli_args *args, const char *file, struct choice *choice,
		struct selection_options *options, struct error *err)
{
	json_auto_t *document = NULL;

	if (!file)
		return 0;
	if (args->operand_count > 0)
		return cli_usage_error(err, "--select and paths cannot be used together");
	if (load(file, &document, err) < 0)
		return error_result(err);

	const json_t *changes = json_object_get(document, "changes");
	if (!json_is_array(changes))
		return cli_usage_error(err, "'%s' has no list of \"changes\"", file);
	choice->paths = calloc(json_array_size(changes) + 1, sizeof(char *));
	choice->hunks = json_object();
	if (!choice->paths || !choice->hunks)
		return error_no_memory(err);
	for (size_t i = 0; i < json_array_size(changes); i++)
		if (add_change(choice, json_array_get(changes, i), err) < 0)
			return error_result(err);

	qsort(choice->paths, choice->count, sizeof(char *), compare_paths);
	options->exact = choice->paths;
	options->exact_count = choice->count;
	return 0;
}

void choice_free(struct choice *choice)
{
	for (size_t i = 0; i < choice->count; i++)
		free(choice->paths[i]);
	free(choice->paths);
	json_decref(choice->hunks);
}

void choice_narrow_to_whole(struct choice *choice, struct selection_options *options)
{
	size_t kept = 0;

	for (size_t i = 0; i < choice->count; i++) {
		if (json_object_get(choice->hunks, choice->paths[i]))
			free(choice->paths[i]);
		else
			choice->paths[kept++] = choice->paths[i];
	}
	options->exact = choice->paths;
	options->exact_count = choice->count = kept;
}

int choice_check(const struct choice *choice, const struct change_list *list, struct error *err)
{
	for (size_t i = 0; i < choice->count; i++) {
		const struct change *change = changes_find(list, choice->paths[i]);

		if (!change || change->kind == CHANGE_NONE) {
			err->hint = "'scratchfs status --json' lists the changed paths";
			return error_set(err, ENOENT, "'%s' has no change", choice->paths[i]);
		}
	}
	return 0;
}
