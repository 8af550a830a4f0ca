#include "overlay/tree/chores.h"

#include <malloc.h>

#include "overlay/tree/checkpoint.h"
#include "overlay/tree/descriptors.h"

#define NEVER_DUE INT64_MAX

struct chores {
	pthread_t thread;
	bool started;
	void (*run[CHORE_COUNT])(struct overlay *overlay);

	/* Times are by CLOCK_MONOTONIC. */
	pthread_cond_t wake;
	_Atomic int64_t due_ns[CHORE_COUNT];
};

/* free() keeps whatever lies below a block that is still in use. */
static void return_memory(struct overlay *overlay)
{
	const struct yield yield = tree_yield(overlay);
	(void)malloc_trim(0);
	tree_resume(yield);
}

static const struct {
	void (*run)(struct overlay *overlay);
	int64_t delay_ns;
} kinds[CHORE_COUNT] = {
	/* This leaves three of the promised five seconds for the syncs. */
	[CHORE_CHECKPOINT] = { checkpoint_in_background, 2 * NS_PER_SECOND },
	[CHORE_AGE_DESCRIPTORS] = { descriptors_age, 5 * NS_PER_SECOND },
	[CHORE_RETURN_MEMORY] = { return_memory, NS_PER_SECOND },
	[CHORE_FIND_SILENT_WRITES] = { NULL, 100 * NS_PER_MS },
};

static void set_due(struct overlay *overlay, enum chore chore, int64_t due_ns)
{
	struct chores *chores = overlay->chores;
	scoped_lock(&overlay->common_lock);

	if (due_ns >= chores->due_ns[chore])
		return;
	chores->due_ns[chore] = due_ns;
	pthread_cond_signal(&chores->wake);
}

void chore_later(struct overlay *overlay, enum chore chore)
{
	if (overlay->chores->due_ns[chore] == NEVER_DUE)
		set_due(overlay, chore, clock_ns(CLOCK_MONOTONIC) + kinds[chore].delay_ns);
}

void chore_now(struct overlay *overlay, enum chore chore)
{
	set_due(overlay, chore, clock_ns(CLOCK_MONOTONIC));
}

void chore_cancel(struct overlay *overlay, enum chore chore)
{
	overlay->chores->due_ns[chore] = NEVER_DUE;
}

static enum chore next_chore(const struct chores *chores)
{
	enum chore next = 0;

	for (enum chore chore = 0; chore < CHORE_COUNT; chore++)
		if (chores->due_ns[chore] < chores->due_ns[next])
			next = chore;
	return next;
}

static void *do_chores(void *context)
{
	struct overlay *overlay = context;
	struct chores *chores = overlay->chores;
	scoped_tree(overlay);

	while (!overlay->closing) {
		const enum chore chore = next_chore(chores);
		const int64_t due_ns = chores->due_ns[chore];
		const struct timespec until = timespec_from_ns(due_ns);

		if (clock_ns(CLOCK_MONOTONIC) < due_ns) {
			tree_wait_for(overlay, &chores->wake, due_ns == NEVER_DUE ? NULL : &until);
		} else {
			chore_cancel(overlay, chore);
			chores->run[chore](overlay);
		}
	}
	return NULL;
}

void chore_assign(struct overlay *overlay, enum chore chore, void (*run)(struct overlay *overlay))
{
	overlay->chores->run[chore] = run;
}

int chores_open(struct overlay *overlay)
{
	pthread_condattr_t monotonic;

	overlay->chores = calloc(1, sizeof(*overlay->chores));
	if (!overlay->chores)
		return -ENOMEM;
	for (enum chore chore = 0; chore < CHORE_COUNT; chore++) {
		chore_assign(overlay, chore, kinds[chore].run);
		chore_cancel(overlay, chore);
	}
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&overlay->chores->wake, &monotonic);
	return 0;
}

int chores_start(struct overlay *overlay)
{
	int r = pthread_create(&overlay->chores->thread, NULL, do_chores, overlay);

	overlay->chores->started = r == 0;
	return -r;
}

void chores_stop(struct overlay *overlay)
{
	if (!overlay->chores || !overlay->chores->started)
		return;
	pthread_cond_signal(&overlay->chores->wake);
	pthread_join(overlay->chores->thread, NULL);
	overlay->chores->started = false;
}

void chores_close(struct overlay *overlay)
{
	free(overlay->chores);
}
