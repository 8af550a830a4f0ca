/* warm.h - filling the kernel's cache of names and attributes before a command asks for them. */
#pragma once

/*
 * Lists the tree at `path` within a budget, and leaves the process at the lowest priority. Before
 * each stretch it sends a byte on `pace_fd` and waits for one back. It ends if none comes.
 */
void warm_tree(const char *path, int pace_fd);
