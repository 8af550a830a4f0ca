/* replace.h - giving a small file new content, all at once. */
#pragma once

#include <stddef.h>

/*
 * Writes NAME.new with mode 0600, syncs it, renames it over `name` and syncs the directory, which
 * must be open for reading. Writers of one name take turns. 0 or a negative errno.
 */
int replace_file(int dir_fd, const char *name, const void *data, size_t size);
