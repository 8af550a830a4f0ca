#include "session/api/steps/former_names.h"

#include <string.h>

#include "base/array.h"
#include "base/path.h"

struct past_rename {
	char *from, *to;
	uint64_t step;
	bool is_of_temporary;
};

struct past_renames {
	struct past_rename *items; /* the oldest first */
	size_t count, capacity;
};

static void past_renames_free(struct past_renames *renames)
{
	for (size_t i = 0; i < renames->count; i++) {
		free(renames->items[i].from);
		free(renames->items[i].to);
	}
	free(renames->items);
}

static int compare_with_path(const void *path, const void *item)
{
	return strcmp(path, ((const struct step_path *)item)->path);
}

static bool was_there_before(const struct timeline_step *step, const char *path)
{
	const struct step_path *found =
		bsearch(path, step->paths, step->path_count, sizeof(*found), compare_with_path);

	return found && found->effect != STEP_ADDED;
}

static int gather_renames(const struct timeline_step *step, void *context)
{
	struct past_renames *renames = context;

	if (array_reserve(renames->items, renames->capacity, renames->count + step->rename_count) <
	    0)
		return -ENOMEM;
	for (size_t i = 0; i < step->rename_count; i++) {
		const struct step_rename *rename = &step->renames[i];
		struct past_rename *added = &renames->items[renames->count++];

		*added =
			(struct past_rename){ strdup(rename->from), strdup(rename->to),
					      step->number, !was_there_before(step, rename->from) };
		if (!added->from || !added->to)
			return -ENOMEM;
	}
	return 0;
}

/* Adds what `path` was called before the rename, unless that is known. */
static int follow(const struct past_rename *rename, const char *path, struct former_names *names)
{
	scoped_free char *former = NULL;

	if (!path_is_within(path, rename->to))
		return 0;
	if (asprintf(&former, "%s%s", rename->from, path + strlen(rename->to)) < 0) {
		former = NULL;
		return -ENOMEM;
	}
	for (size_t i = 0; i < names->count; i++)
		if (strcmp(names->items[i].path, former) == 0) {
			names->items[i].is_temporary &= rename->is_of_temporary;
			return 0;
		}
	if (array_reserve(names->items, names->capacity, names->count + 1) < 0)
		return -ENOMEM;
	names->items[names->count++] =
		(struct former_name){ take_ptr(former), rename->step, rename->is_of_temporary };
	return 0;
}

static void forget_temporaries(struct former_names *names)
{
	size_t kept = 0;

	for (size_t i = 0; i < names->count; i++)
		if (names->items[i].is_temporary)
			free(names->items[i].path);
		else
			names->items[kept++] = names->items[i];
	names->count = kept;
}

/* Goes back from the latest rename. A temporary name matters only within its own step. */
int former_names_find(int dir_fd, const char *path, struct former_names *names, struct error *err)
{
	scoped(past_renames_free) struct past_renames renames = { 0 };

	if (timeline_read(dir_fd, 0, gather_renames, &renames, err) < 0)
		return error_result(err);
	for (size_t i = renames.count; i-- > 0;) {
		const struct past_rename *rename = &renames.items[i];
		const size_t known = names->count;

		int r = follow(rename, path, names);
		for (size_t j = 0; r == 0 && j < known; j++)
			r = follow(rename, names->items[j].path, names);
		if (r < 0)
			return error_no_memory(err);
		if (i == 0 || renames.items[i - 1].step != rename->step)
			forget_temporaries(names);
	}
	return 0;
}

void former_names_free(struct former_names *names)
{
	for (size_t i = 0; i < names->count; i++)
		free(names->items[i].path);
	free(names->items);
}
