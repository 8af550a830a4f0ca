/* former_names.h - what a path was called before steps renamed it, or a directory above. */
#pragma once

#include "base/scope.h"
#include "session/steps/timeline.h"

struct former_name {
	char *path;
	uint64_t until;	   /* the step that renamed it */
	bool is_temporary; /* that step made it too */
};

/* A zeroed struct has none. */
struct former_names {
	struct former_name *items;
	size_t count, capacity;
};

/* Fills a zeroed struct, which is freed even after a failure. `dir_fd` is the session's. */
int former_names_find(int dir_fd, const char *path, struct former_names *names, struct error *err);
void former_names_free(struct former_names *names);
#define scoped_former_names scoped(former_names_free) struct former_names
