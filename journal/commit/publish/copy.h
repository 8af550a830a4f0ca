/* copy.h - taking the files of a stash to another filesystem. */
#pragma once

/*
 * Copies each entry of one directory to another, with its holes, mode, owner, xattrs and times, and
 * the hard links among them. Directories are copied empty, as a stash holds them.
 */
int copy_slots(int from_fd, int to_fd);

/* Copies one entry in the same way. */
int copy_entry(int from_fd, const char *from_name, int to_fd, const char *to_name);
