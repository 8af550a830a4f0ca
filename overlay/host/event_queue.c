#include "overlay/host/event_queue.h"

#include <string.h>

#include "base/path.h"
#include "overlay/events.h"
#include "overlay/tree/guard.h"
#include "overlay/tree/ino.h"
#include "overlay/tree/stat.h"
#include "overlay/tree/watches.h"

/* A checkout of 50,000 files fits. Later ones are dropped, as inotify's own are. */
#define QUEUED_MAX ((uint64_t)1 << 18)

#define LOSSES_MAX 1024 /* one that is forgotten costs a watcher of that very file its events */

/* One that is forgotten, or comes later, is heard twice. One that never comes must not linger. */
#define ECHOES_MAX 256
#define ECHO_WAIT_MS 1000

struct queued {
	struct queued *next;
	struct host_event event;
};

struct event_queue {
	struct queued *first, *last;
	uint64_t added, taken;
	struct open_rename {
		struct queued *queued; /* or NULL */
		uint64_t position;
		uint32_t cookie;
	} rename; /* whose second event may be on its way, so that it cannot be taken yet */
	struct loss {
		uint64_t dir_id, node_id;
		char *name;
	} losses[LOSSES_MAX]; /* whose events are still to come, the oldest first */
	size_t loss_count;
	/* Allocated one by one, they would each keep a page of the lost nodes' memory resident. */
	char lost_names[LOSSES_MAX][NAME_MAX + 1];
	struct echo {
		uint32_t name_hash, since_ms, count;
	} echoes[ECHOES_MAX];
};

int event_queue_open(struct overlay *overlay)
{
	overlay->event_queue = calloc(1, sizeof(*overlay->event_queue));
	return overlay->event_queue ? 0 : -ENOMEM;
}

static void release_name(struct overlay *overlay, struct event_name *at)
{
	node_release(overlay, at->dir);
	node_release(overlay, at->lost);
	free(at->name);
}

static void release_event(struct overlay *overlay, struct host_event *event)
{
	release_name(overlay, &event->at);
	release_name(overlay, &event->to);
}

static struct host_event take_first(struct event_queue *queue)
{
	scoped_free struct queued *first = queue->first;

	queue->first = first->next;
	if (!queue->first)
		queue->last = NULL;
	queue->taken++;
	return first->event;
}

static void drop_loss(struct event_queue *queue, struct loss *loss)
{
	struct loss *end = queue->losses + --queue->loss_count;
	char *room = loss->name;

	memmove(loss, loss + 1, (size_t)(end - loss) * sizeof(*loss));
	end->name = room;
}

void event_queue_forget_losses(struct overlay *overlay)
{
	overlay->event_queue->loss_count = 0;
}

void event_queue_close(struct overlay *overlay)
{
	if (!overlay->event_queue)
		return;
	while (overlay->event_queue->first) {
		struct host_event event = take_first(overlay->event_queue);

		release_event(overlay, &event);
	}
	free(overlay->event_queue);
}

/* ---- Adding ---- */

struct name_state name_state_of(const struct entry *entry)
{
	const struct node *node = entry ? entry->child : NULL;

	if (!node)
		return (struct name_state){ .exists = entry_is_visible(entry) };
	return (struct name_state){ true, node->directory, node->id, node->seen.version.ctime_ns };
}

void event_queue_note_loss(struct overlay *overlay, const struct entry *entry)
{
	struct event_queue *queue = overlay->event_queue;
	const struct node *node = entry->child;

	if (!entry->dir->directory->watch || (node->lookups == 0 && !node->directory) ||
	    strlen(entry->name) > NAME_MAX)
		return;
	if (queue->loss_count == LOSSES_MAX)
		drop_loss(queue, queue->losses);

	struct loss *loss = &queue->losses[queue->loss_count];
	char *room = loss->name ?: queue->lost_names[queue->loss_count];

	memcpy(room, entry->name, strlen(entry->name) + 1);
	*loss = (struct loss){ entry->dir->id, node->id, room };
	queue->loss_count++;
}

/* The node that an event has left with no name, or NULL. */
static struct node *claim_lost(struct overlay *overlay, const struct node *dir, const char *name,
			       bool is_directory)
{
	struct event_queue *queue = overlay->event_queue;

	for (struct loss *loss = queue->losses + queue->loss_count; loss > queue->losses;) {
		if ((--loss)->dir_id != dir->id || strcmp(loss->name, name) != 0)
			continue;

		struct node *node = node_find(overlay, loss->node_id);
		if (node && is_directory != (node->directory != NULL))
			continue;
		drop_loss(queue, loss);
		return node && !node->names ? node : NULL;
	}
	return NULL;
}

/* Moves `id` to its parent. One that was found gone keeps its name until the event says so. */
static const char *step_up(const struct overlay *overlay, uint64_t *id)
{
	const struct event_queue *queue = overlay->event_queue;
	const struct node *dir = node_find(overlay, *id);

	if (dir && dir->names) {
		*id = dir->names->dir->id;
		return dir->names->name;
	}
	for (size_t i = queue->loss_count; i-- > 0;)
		if (queue->losses[i].node_id == *id) {
			*id = queue->losses[i].dir_id;
			return queue->losses[i].name;
		}
	return NULL;
}

/* Where a directory was at the time of the event in hand. -ESTALE if that is not known. */
static int place_at_event(const struct overlay *overlay, uint64_t id, struct place *place)
{
	char below[PATH_MAX], *start = below + sizeof(below) - 1;

	for (*start = '\0';; place_free(place)) {
		const struct node *dir = node_find(overlay, id);

		if (dir && place_init(overlay, dir, place) == 0 && place->session.size > 0)
			break;

		const char *name = step_up(overlay, &id);
		if (!name || strlen(name) >= (size_t)(start - below))
			return -ESTALE;
		start -= strlen(name) + 1;
		*start = '/';
		mempcpy(start + 1, name, strlen(name));
	}
	if (!*start)
		return 0;
	if (place->host.size > 0 && path_append(&place->host, start + 1) < 0)
		return -ENOMEM;
	return path_append(&place->session, start + 1);
}

static bool shows_the_host(const struct node *dir, const struct entry *entry)
{
	if (!entry)
		return node_follows_host(dir);
	return entry_is_in_place(entry) &&
	       (!entry->child || (node_follows_host(entry->child) && !entry->child->missing));
}

/* The policy cannot judge a directory with no path, so only what was seen in it is named. */
static bool is_hidden(const struct overlay *overlay, const struct node *dir, const char *name,
		      bool was_seen)
{
	scoped_place place = { 0 };

	if (place_at_event(overlay, dir->id, &place) < 0)
		return !was_seen;
	return guard_hides(overlay, &place, name, entry_find(overlay, dir, name));
}

void event_queue_expect_echo(struct overlay *overlay, const struct node *dir, const char *name)
{
	const uint32_t hash = entry_hash(overlay, dir, name);
	struct echo *echo = &overlay->event_queue->echoes[hash % ECHOES_MAX];

	if (echo->name_hash != hash || tree_now_ms() - echo->since_ms > ECHO_WAIT_MS)
		echo->count = 0;
	*echo = (struct echo){ hash, tree_now_ms(), echo->count + 1 };
}

static bool claim_echo(struct overlay *overlay, const struct node *dir, const char *name,
		       struct name_state before, uint32_t mask)
{
	const uint32_t hash = entry_hash(overlay, dir, name);
	struct echo *echo = &overlay->event_queue->echoes[hash % ECHOES_MAX];

	if (!(mask & NAME_EVENTS)) {
		const struct entry *entry = entry_find(overlay, dir, name);

		return entry && entry->child && entry->child->written_through &&
		       entry->child->seen.version.ctime_ns == before.ctime_ns;
	}
	if (echo->name_hash != hash || echo->count == 0 ||
	    tree_now_ms() - echo->since_ms > ECHO_WAIT_MS)
		return false;
	echo->count--;
	return true;
}

static bool repeats(const struct queued *last, enum host_event_kind kind, const struct node *dir,
		    const char *name)
{
	return last && last->event.kind == kind && kind != HOST_EVENT_RENAME &&
	       last->event.at.dir == dir && strcmp(last->event.at.name, name) == 0;
}

static struct queued *append(struct event_queue *queue, struct host_event event)
{
	struct queued *queued =
		queue->added - queue->taken < QUEUED_MAX ? malloc(sizeof(*queued)) : NULL;

	if (!queued)
		return NULL;
	*queued = (struct queued){ .event = event };
	*(queue->last ? &queue->last->next : &queue->first) = queued;
	queue->last = queued;
	queue->added++;
	return queued;
}

static enum host_event_kind kind_of(uint32_t mask)
{
	if (mask & IN_MOVE)
		return HOST_EVENT_RENAME;
	if (mask & IN_CREATE)
		return HOST_EVENT_MAKE;
	if (mask & IN_DELETE)
		return HOST_EVENT_REMOVE;
	if (mask & IN_MODIFY)
		return HOST_EVENT_WRITE;
	return mask & IN_CLOSE_WRITE ? HOST_EVENT_CLOSE : HOST_EVENT_ATTRIBUTES;
}

static bool concerns_session(const struct overlay *overlay, const struct node *dir,
			     const char *name, uint32_t mask)
{
	const struct entry *entry = entry_find(overlay, dir, name);

	if (!shows_the_host(dir, entry))
		return false;
	if (mask & NAME_EVENTS)
		return !entry || !entry->pinned;
	return !(mask & IN_CLOSE_WRITE) || !entry || !entry->child ||
	       S_ISREG(node_type(entry->child));
}

void event_queue_add(struct overlay *overlay, struct node *dir, const char *name,
		     struct name_state before, uint32_t mask, uint32_t cookie)
{
	struct event_queue *queue = overlay->event_queue;
	const struct host_event event = { kind_of(mask), mask & IN_ISDIR };
	struct node *lost = mask & (IN_DELETE | IN_MOVE)
				    ? claim_lost(overlay, dir, name, event.is_directory)
				    : NULL;

	if (!overlay->observer.events_waiting || claim_echo(overlay, dir, name, before, mask) ||
	    repeats(queue->last, event.kind, dir, name) ||
	    !concerns_session(overlay, dir, name, mask) || is_hidden(overlay, dir, name, lost))
		return;

	scoped_free char *copy = strdup(name);
	if (!copy)
		return;

	const bool is_paired =
		mask & IN_MOVED_TO && queue->rename.queued && queue->rename.cookie == cookie;
	struct queued *queued = is_paired ? take_ptr(queue->rename.queued) : append(queue, event);
	if (!queued)
		return;
	if (mask & IN_MOVED_FROM)
		queue->rename = (struct open_rename){ queued, queue->added - 1, cookie };
	*(mask & IN_MOVED_TO ? &queued->event.to : &queued->event.at) =
		(struct event_name){ node_hold(dir), node_hold(lost), take_ptr(copy) };
}

const struct node *event_queue_open_rename(const struct overlay *overlay)
{
	const struct queued *queued = overlay->event_queue->rename.queued;

	return queued ? queued->event.at.dir : NULL;
}

void event_queue_end_rename(struct overlay *overlay)
{
	if (take_ptr(overlay->event_queue->rename.queued))
		event_queue_announce(overlay);
}

void event_queue_add_difference(struct overlay *overlay, struct node *dir, const char *name,
				struct name_state before)
{
	const struct name_state now = name_state_of(entry_find(overlay, dir, name));
	const bool is_replaced = before.node_id != 0 && now.node_id != before.node_id;
	const uint32_t type = before.is_directory ? IN_ISDIR : 0;

	/* A directory that is gone may only have been moved, which takes nothing out of it. */
	if (node_links(overlay, dir) == 0)
		return;
	if (before.exists && (!now.exists || is_replaced))
		event_queue_add(overlay, dir, name, before, IN_DELETE | type, 0);
	if (now.exists && (!before.exists || is_replaced))
		event_queue_add(overlay, dir, name, before,
				IN_CREATE | (now.is_directory ? IN_ISDIR : 0), 0);
	else if (before.node_id != 0 && now.exists && !type && now.ctime_ns != before.ctime_ns)
		event_queue_add(overlay, dir, name, before, IN_MODIFY, 0);
}

void event_queue_add_own(struct overlay *overlay, struct host_event event)
{
	event.at.name = strdup(event.at.name);
	if (!event.at.name || !append(overlay->event_queue, event)) {
		free(event.at.name);
		return;
	}
	node_hold(event.at.dir);
	node_hold(event.at.lost);
}

void event_queue_announce(struct overlay *overlay)
{
	if (overlay->event_queue->first && overlay->observer.events_waiting)
		overlay->observer.events_waiting(overlay->observer.context);
}

/* ---- Taking ---- */

bool overlay_has_events(struct overlay *overlay)
{
	scoped_tree(overlay);

	return overlay->event_queue->first;
}

uint64_t overlay_count_events(struct overlay *overlay)
{
	const struct event_queue *queue = overlay->event_queue;
	scoped_tree(overlay);

	return queue->rename.queued ? queue->rename.position : queue->added;
}

static bool is_watched(const struct overlay *overlay, const struct event_name *at,
		       const struct ino_set *watched)
{
	if (!at->dir)
		return false;

	const struct entry *entry = entry_find(overlay, at->dir, at->name);
	return ino_set_has(watched, at->dir->ino) ||
	       (at->lost && ino_set_has(watched, at->lost->ino)) ||
	       (entry && entry->child && ino_set_has(watched, entry->child->ino));
}

bool overlay_next_event(struct overlay *overlay, uint64_t count, const struct ino_set *watched,
			struct host_event *ret)
{
	scoped_tree(overlay);

	while (overlay->event_queue->taken < count) {
		*ret = take_first(overlay->event_queue);
		if (is_watched(overlay, &ret->at, watched) ||
		    is_watched(overlay, &ret->to, watched))
			return true;
		release_event(overlay, ret);
	}
	return false;
}

void overlay_free_event(struct overlay *overlay, struct host_event *event)
{
	scoped_tree(overlay);

	release_event(overlay, event);
}

static struct node *make_nameless(struct overlay *overlay, mode_t type)
{
	const uint64_t id = store_new_node_id(overlay->config.store);
	struct node *node = node_new(overlay, id, ino_for_made(id), type);

	if (!node)
		return NULL;
	node->seen.version.mode = type | S_IRWXU;
	node->seen.shown_mode = S_IRWXU;
	return node;
}

int overlay_find_nameless(struct overlay *overlay, struct node *node, bool is_directory,
			  struct lookup_result *ret)
{
	scoped_tree(overlay);

	if (!node && !(node = make_nameless(overlay, is_directory ? S_IFDIR : S_IFREG)))
		return -ENOMEM;
	node->lookups++;
	*ret = (struct lookup_result){ .node = node, .validity = VALID_NOW };
	node_stat(overlay, node, &ret->st);
	ret->st.st_nlink = 1;
	return 0;
}
