/* For whom a thread calls, and who was told a directory's attributes: nobody, one or several. */
#include "overlay/tree/tree.h"

#define NOBODY 0
#define SEVERAL UINT32_MAX

static _Thread_local struct {
	enum overlay_caller kind;
	uint32_t tid;
} caller = { CALLER_SESSION, SEVERAL };

void overlay_set_caller_tid(uint32_t thread)
{
	caller.tid = thread ?: SEVERAL;
}

/* If overlay_others_asked() comes between the two steps, a later call says yes needlessly. */
void caller_tids_add(struct directory *directory)
{
	const uint32_t before = directory->caller_tid;

	if (before != caller.tid)
		directory->caller_tid = before == NOBODY ? caller.tid : SEVERAL;
}

bool overlay_others_asked(struct node *dir)
{
	const uint32_t caller_tid = atomic_exchange(&dir->directory->caller_tid, NOBODY);

	return caller_tid == SEVERAL || (caller_tid != NOBODY && caller_tid != caller.tid);
}

void overlay_set_caller(enum overlay_caller kind)
{
	caller.kind = kind;
}

enum overlay_caller overlay_caller(void)
{
	return caller.kind;
}
