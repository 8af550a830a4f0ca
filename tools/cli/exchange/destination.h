/* destination.h - where an export goes. A regular file appears whole, or stays as it was. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/scope.h"

struct destination {
	int fd;
	char *path, *draft; /* both NULL for a stream */
	bool nameless;	    /* the draft is yet to be linked to its name */
};
#define NO_DESTINATION ((struct destination){ .fd = -1 })

/* A NULL path is stdout. Close it even after a failure. */
int destination_open(const char *path, struct destination *destination, struct error *err);
int destination_finish(struct destination *destination, struct error *err);
void destination_close(struct destination *destination);
#define scoped_destination scoped(destination_close) struct destination
