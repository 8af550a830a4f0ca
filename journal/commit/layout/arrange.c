/* From steps to a layout: what each change takes off the host, and what it puts there. */
#include <string.h>

#include "base/tree.h"
#include "journal/commit/host/cursor.h"
#include "journal/commit/layout/layout.h"
#include "journal/commit/layout/origins.h"
#include "journal/commit/plan/sides.h"

#define NEW_FILE_MODE 0666
#define NEW_DIRECTORY_MODE 0777

struct arranger {
	struct layout *layout;
	const struct plan *plan;
	struct cursor host;
	mode_t umask;
	struct origins origins;
};

static bool is_applied(const struct step *step)
{
	return step->fate == FATE_APPLY && step->change->kind != CHANGE_NONE;
}

/* ---- Departures ---- */

static int add_departures(struct arranger *arranger, const struct step *step)
{
	const struct change *change = step->change;
	struct departure *departure;
	int r = 0;

	if (!is_applied(step) || step->keeps_content)
		return 0;
	if (change->kind == CHANGE_RENAMED && step->detail->source.mode != 0 &&
	    !step->detail->redirect)
		r = layout_add_departure(arranger->layout, change->from, &step->detail->source,
					 step->order, &departure);
	if (r == 0 && step->detail->host.mode != 0)
		r = layout_add_departure(arranger->layout,
					 step->detail->redirect ? step->detail->redirect
								: change->host_path,
					 &step->detail->host, step->order, &departure);
	return r;
}

struct clearing {
	struct layout *layout;
	const struct change *remade; /* whose own records decide about their names */
};

static int clear_entry(const struct tree_entry *entry, void *context)
{
	const struct clearing *clearing = context;
	const struct fingerprint version = fingerprint_of(&entry->st);
	struct departure *departure = layout_departure(clearing->layout, entry->path);
	scoped_buffer path = { 0 };

	if (departure)
		return TREE_SKIP;
	if (clearing->remade) {
		const char *rest = entry->path + strlen(clearing->remade->host_path);

		if (buffer_printf(&path, "%s%s", clearing->remade->path, rest) < 0)
			return -ENOMEM;
		if (changes_find(clearing->layout->plan->changes, path.data) ||
		    path_map_find(&clearing->layout->plan->staying, entry->path))
			return TREE_SKIP;
	}
	return layout_add_departure(clearing->layout, entry->path, &version, 0, &departure);
}

/* The session's side of a directory was chosen, so what the host has added to it goes. */
static int clear_directory(struct arranger *arranger, const struct step *step)
{
	const struct change *change = step->change;
	struct clearing clearing = { arranger->layout };

	if (step->fate != FATE_APPLY || !step->overrides || !S_ISDIR(step->detail->host.mode))
		return 0;
	if (!layout_departure(arranger->layout, change->host_path)) {
		if (!change_is_remade(change))
			return 0;
		clearing.remade = change;
	}
	return tree_walk(AT_FDCWD, change->host_path, clear_entry, &clearing);
}

/* ---- Arrivals ---- */

static int place(struct arranger *arranger, const char *path, const char *host_path, uint32_t type,
		 struct arrival **ret)
{
	int r = layout_add_arrival(arranger->layout, path, host_path, ret);
	if (r < 0)
		return r;

	struct arrival *arrival = *ret;
	arrival->type = type & S_IFMT;
	arrival->replaces =
		arrival->host_path ? layout_departure(arranger->layout, host_path) : NULL;
	if (arrival->replaces)
		arrival->replaces->successor = arrival;
	return 0;
}

/* Whether there will be no directory at the final `path`, which the host calls `host_path`. */
static int is_missing(struct arranger *arranger, const char *path, const char *host_path)
{
	struct fingerprint found;

	if (layout_arrival(arranger->layout, path))
		return 0;

	int r = cursor_look(&arranger->host, host_path, &found);
	if (r < 0)
		return r;
	if (found.mode == 0 || layout_departure(arranger->layout, host_path))
		return 1;
	return S_ISDIR(found.mode) ? 0 : -ENOTDIR;
}

/* Adds the directories above a path that the host lacks. The two paths end in the same names. */
static int place_parents(struct arranger *arranger, const char *path, const char *host_path,
			 int order)
{
	scoped_free char *dir = strdup(path);
	scoped_free char *host_dir = strdup(host_path);
	size_t missing = 0;
	int r = 1;

	if (!dir || !host_dir)
		return -ENOMEM;
	for (; r > 0; missing += r > 0) {
		*strrchr(dir, '/') = *strrchr(host_dir, '/') = '\0';
		r = dir[0] && host_dir[0] ? is_missing(arranger, dir, host_dir) : 0;
	}
	for (; r == 0 && missing > 0; missing--) {
		struct arrival *arrival;

		dir[strlen(dir)] = host_dir[strlen(host_dir)] = '/';
		r = place(arranger, dir, host_dir, S_IFDIR, &arrival);
		if (r < 0)
			break;
		arrival->attrs = attrs_of_mode(NEW_DIRECTORY_MODE & ~arranger->umask);
		arrival->order = order;
	}
	return r;
}

static int retouch_to(struct arranger *arranger, const char *host_path, const struct step *step)
{
	struct retouch *retouch;
	scoped_attrs wanted = { 0 };

	int r = merge_attrs(arranger->plan->changes, step, &wanted);
	if (r == 0)
		r = layout_retouch(arranger->layout, host_path, &retouch);
	if (r < 0)
		return r;
	attrs_free(&retouch->after);
	return attrs_copy(&wanted, &retouch->after);
}

static int add_arrival(struct arranger *arranger, const struct step *step)
{
	const struct change *change = step->change;
	const char *path = step->detail->redirect ? step->detail->redirect : change->path;
	const char *host_path = step->detail->redirect ? step->detail->redirect : change->host_path;
	struct arrival *arrival;

	if (!is_applied(step) || change->kind == CHANGE_DELETED)
		return 0;
	if (step->keeps_content)
		return retouch_to(arranger, host_path, step);

	int r = step->detail->redirect || step->overrides
			? place_parents(arranger, path, host_path, step->order)
			: 0;
	if (r == 0)
		r = place(arranger, path, host_path, change->after.mode, &arrival);
	if (r < 0)
		return r;
	arrival->step = step;
	arrival->order = step->order;
	arrival->mtime_ns = change->after.mtime_ns;
	arrival->content = step->content_kind != CONTENT_SESSION ? &step->detail->content : NULL;

	r = origins_choose(&arranger->origins, arrival);
	if (r < 0 || arrival->way == ARRIVES_STAGED)
		return r < 0 ? r : merge_attrs(arranger->plan->changes, step, &arrival->attrs);
	/* It is not staged with its new directory, which therefore cannot wait for its order. */
	if (arrival->carrier)
		take_ptr(arrival->carrier)->order = 0;
	return arrival->way == ARRIVES_MOVED ? retouch_to(arranger, arrival->origin, step) : 0;
}

static int add_file(struct arranger *arranger, const struct plan_file *file)
{
	struct departure *departure;
	struct arrival *arrival;
	int r = 0;

	if (file->host.mode != 0)
		r = layout_add_departure(arranger->layout, file->path, &file->host, file->order,
					 &departure);
	if (r < 0 || file->removed)
		return r;

	r = place_parents(arranger, file->path, file->path, file->order);
	if (r == 0)
		r = place(arranger, file->path, file->path, S_IFREG, &arrival);
	if (r < 0)
		return r;
	arrival->order = file->order;
	arrival->content = &file->content;
	arrival->attrs = attrs_of_mode(S_ISREG(file->host.mode) ? file->host.mode
								: NEW_FILE_MODE & ~arranger->umask);
	if (S_ISREG(file->host.mode) && geteuid() == 0) {
		arrival->attrs.uid = file->host.uid;
		arrival->attrs.gid = file->host.gid;
	}
	return 0;
}

static int for_each_step(struct arranger *arranger,
			 int (*arrange)(struct arranger *arranger, const struct step *step),
			 struct error *err)
{
	for (size_t i = 0; i < arranger->plan->step_count; i++) {
		const struct step *step = &arranger->plan->steps[i];
		int r = arrange(arranger, step);

		if (r < 0)
			return error_set(err, r, "plan '%s': %m", step->change->path);
	}
	return 0;
}

static int arrange_all(struct arranger *arranger, struct error *err)
{
	const struct plan *plan = arranger->plan;

	if (origins_init(&arranger->origins, arranger->layout) < 0)
		return error_no_memory(err);

	int r = for_each_step(arranger, add_departures, err);
	if (r == 0)
		r = for_each_step(arranger, clear_directory, err);
	if (r == 0)
		r = for_each_step(arranger, add_arrival, err);
	for (size_t i = 0; r == 0 && i < plan->file_count; i++) {
		r = add_file(arranger, &plan->files[i]);
		if (r < 0)
			return error_set(err, r, "plan '%s': %m", plan->files[i].path);
	}
	return r;
}

int layout_make(struct layout *layout, const struct plan *plan, struct error *err)
{
	struct arranger arranger = { layout, plan, HOST_CURSOR, umask(S_IRWXG | S_IRWXO) };

	(void)umask(arranger.umask);
	layout->plan = plan;

	int r = arrange_all(&arranger, err);
	cursor_free(&arranger.host);
	origins_free(&arranger.origins);
	return r < 0 ? r : layout_check_access(layout, err);
}
