#include "overlay/tree/builds.h"

#include <string.h>

#include "overlay/tree/tree.h"

static _Thread_local enum writer_kind writer;

bool builds_name_tool(const char *name)
{
	return strcmp(name, "make") == 0 || strcmp(name, "gmake") == 0 ||
	       strcmp(name, "ninja") == 0;
}

bool builds_is_tool(const char *name, mode_t mode)
{
	return S_ISREG(mode) && mode & S_IXUSR && builds_name_tool(name);
}

void builds_set_writer(enum writer_kind kind)
{
	writer = kind;
}

void builds_note_write(struct node *node)
{
	if (writer == WRITER_BUILD && !node->directory)
		node->record->flags |= NODE_BUILT;
	else if (writer == WRITER_OTHER)
		node->record->flags &= ~(uint32_t)NODE_BUILT;
}
