#include "overlay/tree/tree.h"

/* Of the operation that this thread is in. */
static _Thread_local bool atomic_step;
static _Thread_local unsigned *routed_count;

struct overlay *tree_enter(struct overlay *overlay)
{
	pthread_mutex_lock(&overlay->lock);
	return overlay;
}

struct overlay *tree_enter_atomic(struct overlay *overlay)
{
	atomic_step = true;
	return tree_enter(overlay);
}

bool tree_begin_atomic(struct overlay *overlay)
{
	const bool was_atomic = atomic_step;

	tree_await_host(overlay);
	atomic_step = true;
	return was_atomic;
}

void tree_end_atomic(const bool *was_atomic)
{
	atomic_step = *was_atomic;
}

void tree_leave(struct overlay *overlay)
{
	atomic_step = false;
	if (routed_count && --*take_ptr(routed_count) == 0)
		tree_signal(overlay);
	nodes_free_idle(overlay);
	pthread_mutex_unlock(&overlay->lock);
}

void tree_unlock(struct overlay *overlay)
{
	if (!atomic_step)
		pthread_mutex_unlock(&overlay->lock);
}

void tree_relock(struct overlay *overlay)
{
	if (!atomic_step)
		pthread_mutex_lock(&overlay->lock);
}

void tree_wait(struct overlay *overlay)
{
	pthread_cond_wait(&overlay->progress, &overlay->lock);
}

void tree_signal(struct overlay *overlay)
{
	pthread_cond_broadcast(&overlay->progress);
}

void tree_await_host(struct overlay *overlay)
{
	while (overlay->pauses > 0 && !overlay->closing && !atomic_step)
		tree_wait(overlay);
}

void tree_note_routed(struct overlay *overlay)
{
	if (routed_count)
		return;
	routed_count = &overlay->routed[overlay->routing];
	++*routed_count;
}

/* Later operations count themselves elsewhere, so a steady stream cannot keep this waiting. */
void tree_await_routed(struct overlay *overlay)
{
	const unsigned earlier = overlay->routing;

	overlay->routing = !earlier;
	while (overlay->routed[earlier] > 0)
		tree_wait(overlay);
}

uint32_t tree_now_ms(void)
{
	return (uint32_t)(clock_ns(CLOCK_MONOTONIC_COARSE) / NS_PER_MS);
}

void notice_name(struct overlay *overlay, const struct node *dir, const char *name)
{
	if (overlay->observer.name_changed && dir->lookups > 0)
		overlay->observer.name_changed(overlay->observer.context, dir, name);
}

void notice_attributes(struct overlay *overlay, const struct node *node)
{
	if (overlay->observer.attributes_changed && node->lookups > 0)
		overlay->observer.attributes_changed(overlay->observer.context, node);
}

void notice_content(struct overlay *overlay, const struct node *node)
{
	if (overlay->observer.content_changed && node->lookups > 0)
		overlay->observer.content_changed(overlay->observer.context, node);
}
