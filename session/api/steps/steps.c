#include "session/api/steps/steps.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "base/path.h"
#include "journal/commit/publish/history.h"
#include "session/api/steps/former_names.h"
#include "session/client/layer.h"

/* Has a daemon write out the step that is under way. */
static int bring_up_to_date(struct session *session, bool *ret_under_way, struct error *err)
{
	scoped_message reply = { 0 };

	int r = session_attach(session, SESSION_READ, err);
	if (r < 0)
		return r;
	if (session_is_running(session))
		r = session_call(session, "steps", NULL, &reply, err);
	session_detach(session);
	*ret_under_way = fields_number(&reply.fields, "under-way");
	return r;
}

/* ---- Listing ---- */

struct step_listing {
	const struct session *session;
	const char *path;
	struct former_names former;
	struct history history;
	struct steps_result *result;
	uint64_t *reached; /* for each entry of the history, the steps' revision by then */
};

static void step_listing_free(struct step_listing *listing)
{
	former_names_free(&listing->former);
	history_free(&listing->history);
	free(listing->reached);
}

static bool touches(const struct step_path *touched, const char *path)
{
	return path_is_within(touched->path, path) ||
	       (touched->with_contents && path_is_within(path, touched->path));
}

static bool concerns(const struct step_listing *listing, uint64_t step,
		     const struct step_path *touched)
{
	for (size_t i = 0; i < listing->former.count; i++)
		if (step < listing->former.items[i].until &&
		    touches(touched, listing->former.items[i].path))
			return true;
	return !listing->path || touches(touched, listing->path);
}

/* An agent's command line is the same for all of its edits, so those go by their file. */
static char *label(const struct timeline_step *step, const char *workspace)
{
	char *text;

	if (*step->command || step->path_count == 0)
		return strdup(step->command);

	const char *path = step->paths[step->path_count - 1].path;
	const size_t length = strlen(workspace);
	if (path_is_within(path, workspace) && path[length] == '/')
		path += length + 1;
	return asprintf(&text, "(edit) %s", path) < 0 ? NULL : text;
}

static int summarise(const struct timeline_step *step, void *context)
{
	struct step_listing *listing = context;
	struct steps_result *result = listing->result;
	struct step_summary summary = { step->number, step->time_ns, step->before,
					.under_way = !step->after };

	for (size_t i = 0; i < listing->history.count; i++)
		if (step->time_ns < listing->history.entries[i].time_ns)
			listing->reached[i] = step->after ?: step->before;
	for (size_t i = 0; i < step->path_count; i++)
		summary.counts[step->paths[i].effect] +=
			concerns(listing, step->number, &step->paths[i]);
	if (result->count > 0)
		result->items[result->count - 1].under_way = false;
	if (listing->path && step_changes(&summary) == 0)
		return 0;

	if (array_reserve(result->items, result->capacity, result->count + 1) < 0 ||
	    !(summary.command = label(step, listing->session->workspace)))
		return -ENOMEM;
	result->items[result->count++] = summary;
	return 0;
}

/* Whether no restore has gone back past what was done just after that revision. */
static bool still_stands(const struct step_listing *listing, uint64_t revision)
{
	const struct history_entry work = { .session_id = (char *)listing->session->id,
					    .before = revision };

	return history_leads_through(&listing->history, &work);
}

/* The entry of a revert has the revision before its step as `after`. */
static bool is_reverted(const struct step_listing *listing, uint64_t before)
{
	for (size_t i = 0; i < listing->history.count; i++) {
		const struct history_entry *entry = &listing->history.entries[i];

		if (entry->action == HISTORY_REVERT && entry->after == before &&
		    strcmp(entry->session_id, listing->session->id) == 0 &&
		    still_stands(listing, listing->reached[i]))
			return true;
	}
	return !still_stands(listing, before);
}

int api_steps(struct session *session, const struct steps_request *request,
	      struct steps_result *result, struct error *err)
{
	scoped(step_listing_free) struct step_listing listing = { session, request->path,
								  .result = result };
	bool under_way;

	if (bring_up_to_date(session, &under_way, err) < 0 ||
	    history_load(session->home_fd, &listing.history, err) < 0 ||
	    (request->path &&
	     former_names_find(session->dir_fd, request->path, &listing.former, err) < 0))
		return error_result(err);

	listing.reached = calloc(listing.history.count + 1, sizeof(uint64_t));
	if (!listing.reached)
		return error_no_memory(err);
	if (timeline_read(session->dir_fd, request->first, summarise, &listing, err) < 0)
		return error_result(err);

	for (size_t i = 0; i < result->count; i++)
		result->items[i].is_reverted = is_reverted(&listing, result->items[i].before);
	if (result->count > 0)
		result->items[result->count - 1].under_way &= under_way;
	return 0;
}

void steps_result_free(struct steps_result *result)
{
	for (size_t i = 0; i < result->count; i++)
		free(result->items[i].command);
	free(result->items);
	*result = (struct steps_result){ 0 };
}

/* ---- One step ---- */

struct step_search {
	uint64_t number;
	struct step_extent *extent;
	bool found, ended, has_successor;
};

static int take_extent(const struct timeline_step *step, void *context)
{
	struct step_search *search = context;
	struct step_extent *extent = search->extent;

	if (step->number != search->number) {
		/* A step that a crash cut short lasts until the next one. */
		extent->after = extent->after ?: step->before;
		search->has_successor = true;
		return 1;
	}
	search->found = true;
	search->ended = step->ended;
	extent->before = step->before;
	extent->after = step->after;
	for (size_t i = 0; i < step->path_count; i++)
		if (!string_list_add(&extent->paths, step->paths[i].path))
			return -ENOMEM;
	return 0;
}

static bool is_kept(const struct layer *layer, uint64_t revision)
{
	uint64_t held;

	return store_get_snapshot(layer->store, step_snapshot(revision).name, &held) == 0;
}

int step_find(struct session *session, uint64_t number, struct step_extent *extent,
	      struct error *err)
{
	struct step_search search = { number, extent };
	scoped_layer *layer = NULL;
	bool under_way;

	if (bring_up_to_date(session, &under_way, err) < 0 ||
	    timeline_read(session->dir_fd, number, take_extent, &search, err) < 0 ||
	    layer_open(session, SESSION_READ, &layer, err) < 0)
		return error_result(err);
	if (!search.found) {
		error_because(err, "no_such_step");
		return error_set(err, ENOENT, "session '%s' has no step %" PRIu64, session->name,
				 number);
	}
	if (!is_kept(layer, extent->before) || (extent->after && !is_kept(layer, extent->after)))
		return error_set(err, ENOENT,
				 "the files of step %" PRIu64 " are no longer kept: old steps make "
				 "room for new ones",
				 number);
	if (!search.ended && (search.has_successor || !under_way))
		string_list_free(&extent->paths);
	return 0;
}

void step_extent_free(struct step_extent *extent)
{
	string_list_free(&extent->paths);
}
