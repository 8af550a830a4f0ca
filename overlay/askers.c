/* Who has been told a directory's attributes: nobody, one thread, or several. */
#include "overlay/tree.h"

#define NOBODY 0
#define SEVERAL UINT32_MAX

static _Thread_local uint32_t this_asker = SEVERAL;

void overlay_set_asker(uint32_t thread)
{
	this_asker = thread ?: SEVERAL;
}

/* If overlay_others_asked() comes between the two steps, a later call says yes needlessly. */
void askers_add(struct directory *directory)
{
	const uint32_t before = directory->asker;

	if (before != this_asker)
		directory->asker = before == NOBODY ? this_asker : SEVERAL;
}

bool overlay_others_asked(struct node *dir)
{
	const uint32_t asker = atomic_exchange(&dir->directory->asker, NOBODY);

	return asker == SEVERAL || (asker != NOBODY && asker != this_asker);
}
