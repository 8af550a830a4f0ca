#include "overlay/tree/tree.h"

#include <string.h>
#include <sys/param.h>

/* NULL if this thread has the whole tree locked, or nothing. */
static _Thread_local struct shard *held_shard;

void tree_init_locks(struct overlay *overlay)
{
	/* They are mostly held for less time than it takes to sleep, so a waiter spins first. */
	static const pthread_mutex_t adaptive = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;

	overlay->lock = overlay->common_lock = adaptive;
	for (uint8_t i = 0; i < SHARD_COUNT; i++)
		overlay->shards[i] = (struct shard){ adaptive, .index = i };
	pthread_cond_init(&overlay->progress, NULL);
}

static void lock_and_count(struct overlay *overlay, pthread_mutex_t *lock)
{
	if (pthread_mutex_trylock(lock) == 0)
		return;

	const int64_t began_ns = clock_ns(CLOCK_MONOTONIC);
	pthread_mutex_lock(lock);

	const uint64_t waited_ns = (uint64_t)(clock_ns(CLOCK_MONOTONIC) - began_ns);
	struct lock_waits *waits = &overlay->lock_waits;
	scoped_lock(&overlay->common_lock);
	*waits = (struct lock_waits){ waits->count + 1, waits->total_ns + waited_ns,
				      MAX(waits->max_ns, waited_ns) };
}

struct lock_waits overlay_lock_waits(struct overlay *overlay)
{
	scoped_lock(&overlay->common_lock);

	return overlay->lock_waits;
}

static void close_shards(struct overlay *overlay)
{
	for (; overlay->open_shards; overlay->open_shards &= overlay->open_shards - 1) {
		struct shard *shard = &overlay->shards[__builtin_ctzll(overlay->open_shards)];

		lock_and_count(overlay, &shard->lock);
		shard->is_open = false;
		pthread_mutex_unlock(&shard->lock);
	}
}

struct overlay *tree_enter(struct overlay *overlay)
{
	lock_and_count(overlay, &overlay->lock);
	close_shards(overlay);
	return overlay;
}

static struct shard *lock_shard(struct overlay *overlay, unsigned index)
{
	struct shard *shard = &overlay->shards[index];

	lock_and_count(overlay, &shard->lock);
	if (shard->is_open)
		return shard;
	pthread_mutex_unlock(&shard->lock);

	lock_and_count(overlay, &overlay->lock);
	lock_and_count(overlay, &shard->lock);
	shard->is_open = true;
	overlay->open_shards |= UINT64_C(1) << index;
	pthread_mutex_unlock(&overlay->lock);
	return shard;
}

bool tree_is_whole(void)
{
	return !held_shard;
}

bool tree_covers(const struct node *node)
{
	const struct entry *name = node->names;

	if (!held_shard)
		return true;
	if (node->shard != held_shard->index)
		return false;
	return node->directory ||
	       ((!name || !name->next_name) && (!node->origin || node->origin == name));
}

struct overlay *tree_enter_shard(struct overlay *overlay, const struct node *node)
{
	held_shard = lock_shard(overlay, node->shard);
	if (!tree_covers(node) || (node->directory && node->stored && !node->directory->loaded))
		tree_widen(overlay);
	return overlay;
}

bool tree_widen(struct overlay *overlay)
{
	if (!held_shard)
		return false;
	tree_resume(tree_yield(overlay));
	return true;
}

static struct lock_holder *holder_of(struct overlay *overlay)
{
	return held_shard ? &held_shard->holder : &overlay->holder;
}

struct overlay *tree_enter_atomic(struct overlay *overlay)
{
	tree_enter(overlay)->holder.atomic = true;
	return overlay;
}

struct atomic_step tree_begin_atomic(struct overlay *overlay)
{
	tree_widen(overlay);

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
	const struct lock_holder holder = *holder_of(overlay);

	*holder_of(overlay) = (struct lock_holder){ 0 };
	return holder;
}

static void unlock(struct overlay *overlay)
{
	pthread_mutex_unlock(held_shard ? &held_shard->lock : &overlay->lock);
	held_shard = NULL;
}

void tree_leave(struct overlay *overlay)
{
	struct lock_holder holder = take_holder(overlay);
	const struct buffer *written = &holder.written;

	if (holder.routed && --*holder.routed == 0)
		tree_signal(overlay);
	if (tree_is_whole())
		nodes_free_idle(overlay);
	unlock(overlay);

	for (size_t at = 0; at < written->size; at += strlen(written->data + at) + 1)
		overlay->hooks.wrote(overlay->hooks.context, written->data + at, false);
	buffer_free(&holder.written);
}

void tree_note_written(struct overlay *overlay, const struct buffer *path)
{
	(void)buffer_add(&holder_of(overlay)->written, path->data, path->size + 1);
}

struct yield tree_yield(struct overlay *overlay)
{
	const struct yield yield = { overlay, take_holder(overlay), !tree_is_whole() };

	if (!yield.holder.atomic)
		unlock(overlay);
	return yield;
}

void tree_resume(struct yield yield)
{
	if (!yield.holder.atomic)
		tree_enter(yield.overlay);
	yield.overlay->holder = yield.holder;
}

void tree_resume_shard(struct yield yield, const struct node *node)
{
	if (yield.had_shard)
		*holder_of(tree_enter_shard(yield.overlay, node)) = yield.holder;
	else
		tree_resume(yield);
}

/* The holder of a shard may signal: it cannot open the shard until the waiter has gone to sleep. */
void tree_wait_for(struct overlay *overlay, pthread_cond_t *condition, const struct timespec *until)
{
	const struct lock_holder holder = take_holder(overlay);

	if (until)
		pthread_cond_timedwait(condition, &overlay->lock, until);
	else
		pthread_cond_wait(condition, &overlay->lock);
	close_shards(overlay);
	overlay->holder = holder;
}

void tree_wait(struct overlay *overlay)
{
	if (!tree_widen(overlay))
		tree_wait_for(overlay, &overlay->progress, NULL);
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
	while (overlay->pauses > 0 && !overlay->closing && !holder_of(overlay)->atomic)
		tree_wait(overlay);
}

void tree_note_routed(struct overlay *overlay)
{
	struct lock_holder *holder = holder_of(overlay);

	if (!holder->routed) {
		holder->routed = &overlay->routed[overlay->routing];
		++*holder->routed;
	}
	tree_widen(overlay);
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
