/* Who has been told a directory's attributes: nobody, one thread, or several. */
#include "overlay/tree/tree.h"

#define NOBODY 0
#define SEVERAL UINT32_MAX

static _Thread_local uint32_t this_caller_tid = SEVERAL;

void overlay_set_caller_tid(uint32_t thread)
{
	this_caller_tid = thread ?: SEVERAL;
}

/* If overlay_others_asked() comes between the two steps, a later call says yes needlessly. */
void caller_tids_add(struct directory *directory)
{
	const uint32_t before = directory->caller_tid;

	if (before != this_caller_tid)
		directory->caller_tid = before == NOBODY ? this_caller_tid : SEVERAL;
}

bool overlay_others_asked(struct node *dir)
{
	const uint32_t caller_tid = atomic_exchange(&dir->directory->caller_tid, NOBODY);

	return caller_tid == SEVERAL || (caller_tid != NOBODY && caller_tid != this_caller_tid);
}

static _Thread_local enum overlay_caller this_caller;

void overlay_set_caller(enum overlay_caller caller)
{
	this_caller = caller;
}

enum overlay_caller overlay_caller(void)
{
	return this_caller;
}
