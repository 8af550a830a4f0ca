#include "overlay/overlay.h"

#include <sys/random.h>

#include "base/array.h"
#include "overlay/amend/amend.h"
#include "overlay/host/copyup.h"
#include "overlay/host/event_queue.h"
#include "overlay/host/follow.h"
#include "overlay/host/silent_writes.h"
#include "overlay/host/watch.h"
#include "overlay/ops/ops.h"
#include "overlay/tree/checkpoint.h"
#include "overlay/tree/chores.h"
#include "overlay/tree/descriptors.h"
#include "overlay/tree/git_hooks.h"
#include "overlay/tree/sqlite_reads.h"
#include "overlay/tree/stat.h"
#include "overlay/tree/watches.h"

static int open_parts(struct overlay *overlay)
{
	static int (*const openers[])(struct overlay *) = {
		paths_open,	  chores_open,	      nodes_init,
		descriptors_open, checkpointer_open,  watches_open,
		event_queue_open, silent_writes_open, watcher_open,
	};

	int r = host_open(overlay->config.owners, &overlay->host);
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(openers); i++)
		r = openers[i](overlay);
	return r < 0 ? r : overlay_git.open(overlay);
}

static int open_root(struct overlay *overlay)
{
	scoped_tree(overlay);
	struct node *twin;
	uint64_t ino;

	int r = load_root(overlay);
	if (r == 0)
		r = follow_directory(overlay, overlay->root);
	if (r < 0 || overlay->root->record)
		return r;

	r = ino_for_host(overlay, &overlay->root->seen, &ino, &twin);
	if (r == 0)
		node_set_ino(overlay, overlay->root, ino);
	return r;
}

static int start(struct overlay *overlay)
{
	if (getrandom(&overlay->hash_seed, sizeof(overlay->hash_seed), GRND_INSECURE) < 0)
		return negative_errno();

	int r = open_parts(overlay);
	if (r < 0)
		return r;
	r = open_root(overlay);
	if (r < 0)
		return r;
	r = chores_start(overlay);
	return r < 0 ? r : watcher_start(overlay);
}

int overlay_open(const struct overlay_config *config, struct overlay **ret, struct error *err)
{
	struct overlay *overlay = calloc(1, sizeof(*overlay));
	struct stat workspace;

	if (!overlay)
		return error_no_memory(err);
	overlay->config = *config;
	overlay->to_copy.overlay = overlay;
	overlay->workspace_device = stat(config->workspace, &workspace) == 0 ? workspace.st_dev : 0;
	overlay->unwatched_ms = tree_now_ms() - INT32_MAX;
	tree_init_locks(overlay);

	int r = start(overlay);
	if (r < 0) {
		overlay_close(overlay);
		if (r != -EIO && r != -EBADMSG)
			return error_set(err, r, "open the layer: %m");
		error_because(err, "layer_damaged");
		return error_set(err, EBADMSG, "open the layer: its root directory is damaged");
	}
	*ret = overlay;
	return 0;
}

void overlay_close(struct overlay *overlay)
{
	if (!overlay)
		return;

	tree_enter(overlay);
	overlay->closing = true;
	tree_signal(overlay);
	tree_leave(overlay);

	watcher_stop(overlay);
	copier_close(overlay);
	chores_stop(overlay);
	checkpointer_close(overlay);
	watcher_close(overlay);
	watches_close(overlay);
	descriptors_close(overlay);
	overlay_git.close(overlay);
	silent_writes_close(overlay);
	event_queue_close(overlay);
	sqlite_reads_free(overlay);
	nodes_free(overlay);
	paths_close(overlay);
	chores_close(overlay);
	host_close(overlay->host);
	free(overlay);
}

struct node *overlay_root(struct overlay *overlay)
{
	return overlay->root;
}

void overlay_observe(struct overlay *overlay, const struct overlay_observer *observer)
{
	scoped_tree(overlay);

	overlay->observer = observer ? *observer : (struct overlay_observer){ 0 };
}

bool overlay_is_touched(struct overlay *overlay)
{
	scoped_tree(overlay);

	return overlay->touches > 0;
}

uint64_t overlay_count_touches(struct overlay *overlay)
{
	return overlay->touches;
}

int overlay_statfs(struct overlay *overlay, struct statvfs *ret)
{
	int r = store_statfs(overlay->config.store, ret);

	ret->f_namemax = NAME_MAX;
	return r;
}

/* The first checkpoint drops the rows of removed files, and the second their bodies. */
int overlay_reclaim(struct overlay *overlay)
{
	struct error err = { 0 };

	int r = overlay_sync(overlay, &err);
	return r < 0 ? r : overlay_sync(overlay, &err);
}

void overlay_pause_host(struct overlay *overlay)
{
	scoped_tree(overlay);

	overlay->pauses++;
	overlay->pauses_begun++;
	tree_signal(overlay);
}

void overlay_resume_host(struct overlay *overlay)
{
	scoped_tree(overlay);

	overlay->pauses--;
	tree_signal(overlay);
}
