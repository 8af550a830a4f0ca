#include "overlay/tree/tree.h"

#include <string.h>
#include <sys/param.h>

struct overlay *tree_enter(struct overlay *overlay)
{
	if (pthread_mutex_trylock(&overlay->lock) == 0)
		return overlay;

	const int64_t began_ns = clock_ns(CLOCK_MONOTONIC);
	pthread_mutex_lock(&overlay->lock);

	const uint64_t waited_ns = (uint64_t)(clock_ns(CLOCK_MONOTONIC) - began_ns);
	struct lock_waits *waits = &overlay->lock_waits;
	*waits = (struct lock_waits){ waits->count + 1, waits->total_ns + waited_ns,
				      MAX(waits->max_ns, waited_ns) };
	return overlay;
}

struct lock_waits overlay_lock_waits(struct overlay *overlay)
{
	scoped_tree(overlay);

	return overlay->lock_waits;
}

struct overlay *tree_enter_atomic(struct overlay *overlay)
{
	tree_enter(overlay)->holder.atomic = true;
	return overlay;
}

struct atomic_step tree_begin_atomic(struct overlay *overlay)
{
	const struct atomic_step step = { overlay, overlay->holder.atomic };

	tree_await_host(overlay);
	overlay->holder.atomic = true;
	return step;
}

void tree_end_atomic(const struct atomic_step *step)
{
	step->overlay->holder.atomic = step->was_atomic;
}

static struct lock_holder take_holder(struct overlay *overlay)
{
	const struct lock_holder holder = overlay->holder;

	overlay->holder = (struct lock_holder){ 0 };
	return holder;
}

void tree_leave(struct overlay *overlay)
{
	struct lock_holder holder = take_holder(overlay);
	const struct buffer *written = &holder.written;

	if (holder.routed && --*holder.routed == 0)
		tree_signal(overlay);
	nodes_free_idle(overlay);
	pthread_mutex_unlock(&overlay->lock);

	for (size_t at = 0; at < written->size; at += strlen(written->data + at) + 1)
		overlay->hooks.wrote(overlay->hooks.context, written->data + at, false);
	buffer_free(&holder.written);
}

void tree_note_written(struct overlay *overlay, const struct buffer *path)
{
	(void)buffer_add(&overlay->holder.written, path->data, path->size + 1);
}

struct yield tree_yield(struct overlay *overlay)
{
	const struct yield yield = { overlay, take_holder(overlay) };

	if (!yield.holder.atomic)
		pthread_mutex_unlock(&overlay->lock);
	return yield;
}

void tree_resume(struct yield yield)
{
	if (!yield.holder.atomic)
		tree_enter(yield.overlay);
	yield.overlay->holder = yield.holder;
}

void tree_wait(struct overlay *overlay)
{
	const struct lock_holder holder = take_holder(overlay);

	pthread_cond_wait(&overlay->progress, &overlay->lock);
	overlay->holder = holder;
}

void tree_signal(struct overlay *overlay)
{
	pthread_cond_broadcast(&overlay->progress);
}

void tree_await_copies(struct overlay *overlay)
{
	while (overlay->copying && (overlay->pauses == 0 || overlay->closing))
		tree_wait(overlay);
}

void tree_await_host(struct overlay *overlay)
{
	while (overlay->pauses > 0 && !overlay->closing && !overlay->holder.atomic)
		tree_wait(overlay);
}

void tree_note_routed(struct overlay *overlay)
{
	if (overlay->holder.routed)
		return;
	overlay->holder.routed = &overlay->routed[overlay->routing];
	++*overlay->holder.routed;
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
