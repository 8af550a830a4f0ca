#include "journal/commit/layout/layout.h"

#include <string.h>

#include "base/array.h"
#include "journal/commit/host/cursor.h"

/* Makes room for one more item, so that list_add() need only enter it in the map. */
#define list_reserve(list) \
	array_grow((void **)&(list).items, &(list).capacity, (list).count + 1, sizeof(void *))

/* The list owns the item even if this fails. */
#define list_add(list, item, key) \
	((list).items[(list).count++] = (item), path_map_add(&(list).map, &(item)->key))

/* Copies `text` to *room, which moves past it. */
static const char *keep_string(char **room, const char *text)
{
	char *kept = *room;

	*room = stpcpy(kept, text) + 1;
	return kept;
}

int layout_add_departure(struct layout *layout, const char *host_path,
			 const struct fingerprint *version, int order, struct departure **ret)
{
	*ret = layout_departure(layout, host_path);
	if (*ret)
		return 0;
	if (list_reserve(layout->departures) < 0)
		return -ENOMEM;

	struct departure *departure = calloc(1, sizeof(*departure) + strlen(host_path) + 1);
	if (!departure)
		return -ENOMEM;

	char *room = departure->text;
	departure->host_path = keep_string(&room, host_path);
	departure->version = *version;
	departure->order = order;
	*ret = departure;
	return list_add(layout->departures, departure, host_path);
}

static int add_arrival(struct layout *layout, const char *path, const char *host_path,
		       const char *host_dir, struct arrival **ret)
{
	const struct change *change = changes_find(layout->plan->changes, path);
	const size_t size = (change ? 0 : strlen(path)) +
			    (host_path ? strlen(host_path) + strlen(host_dir) : 0);

	if (list_reserve(layout->arrivals) < 0)
		return -ENOMEM;

	struct arrival *arrival = calloc(1, sizeof(*arrival) + size + 3);
	if (!arrival)
		return -ENOMEM;

	char *room = arrival->text;
	arrival->path = change ? change->path : keep_string(&room, path);
	arrival->host_path = host_path ? keep_string(&room, host_path) : NULL;
	arrival->host_dir = host_path ? keep_string(&room, host_dir) : host_dir;
	*ret = arrival;
	return list_add(layout->arrivals, arrival, path);
}

int layout_add_arrival(struct layout *layout, const char *path, const char *host_path,
		       struct arrival **ret)
{
	scoped_buffer dir = { 0 };

	if (parent_of(path, &dir) < 0)
		return -ENOMEM;

	struct arrival *parent = layout_arrival(layout, dir.data);
	if (!parent || parent->way != ARRIVES_STAGED)
		return parent_of(host_path, &dir) < 0
			       ? -ENOMEM
			       : add_arrival(layout, path, host_path, dir.data, ret);

	int r = add_arrival(layout, path, NULL, parent->host_dir, ret);
	if (r == 0)
		(*ret)->carrier = parent->carrier ? parent->carrier : parent;
	return r;
}

static int read_retouch(struct retouch *retouch)
{
	struct stat st;

	scoped_fd fd = path_open_stat(AT_FDCWD, retouch->host_path, &st);
	if (fd < 0)
		return fd;
	retouch->version = fingerprint_of(&st);

	int r = attrs_read(fd, &retouch->before);
	return r < 0 ? r : attrs_copy(&retouch->before, &retouch->after);
}

int layout_retouch(struct layout *layout, const char *host_path, struct retouch **ret)
{
	*ret = path_map_get(&layout->retouches.map, host_path, struct retouch, host_path);
	if (*ret)
		return 0;
	if (list_reserve(layout->retouches) < 0)
		return -ENOMEM;

	struct retouch *retouch = calloc(1, sizeof(*retouch) + strlen(host_path) + 1);
	if (!retouch)
		return -ENOMEM;

	char *room = retouch->text;
	retouch->host_path = keep_string(&room, host_path);

	int r = list_add(layout->retouches, retouch, host_path);
	if (r < 0)
		return r;
	*ret = retouch;
	return read_retouch(retouch);
}

struct departure *layout_departure_above(const struct layout *layout, struct buffer *host_path)
{
	while (host_path->size > 0) {
		struct departure *departure = layout_departure(layout, host_path->data);
		if (departure)
			return departure;

		const char *slash = memrchr(host_path->data, '/', host_path->size);
		buffer_truncate(host_path, slash ? (size_t)(slash - host_path->data) : 0);
	}
	return NULL;
}

int layout_final_path(const struct layout *layout, const char *host_path, struct buffer *path)
{
	buffer_truncate(path, 0);
	if (buffer_add_string(path, host_path) < 0)
		return -ENOMEM;

	const struct departure *departure = layout_departure_above(layout, path);
	const char *rest = host_path + path->size;
	if (departure && !departure->becomes)
		return 0;

	buffer_truncate(path, 0);
	if (buffer_printf(path, "%s%s", departure ? departure->becomes->path : "", rest) < 0)
		return -ENOMEM;
	return 1;
}

void layout_release_arrival(struct layout *layout, size_t index)
{
	struct arrival *arrival = take_ptr(layout->arrivals.items[index]);

	path_map_free(&layout->arrivals.map);
	if (arrival)
		attrs_free(&arrival->attrs);
	free(arrival);
}

void layout_free(struct layout *layout)
{
	path_map_free(&layout->departures.map);
	path_map_free(&layout->arrivals.map);
	path_map_free(&layout->retouches.map);
	for (size_t i = 0; i < layout->departures.count; i++)
		free(layout->departures.items[i]);
	for (size_t i = 0; i < layout->arrivals.count; i++)
		layout_release_arrival(layout, i);
	for (size_t i = 0; i < layout->retouches.count; i++) {
		attrs_free(&layout->retouches.items[i]->before);
		attrs_free(&layout->retouches.items[i]->after);
		free(layout->retouches.items[i]);
	}
	free(layout->departures.items);
	free(layout->arrivals.items);
	free(layout->retouches.items);
	*layout = (struct layout){ 0 };
}
