/* warm.h - filling the kernel's cache of names and attributes before a command asks for them. */
#pragma once

/* Lists the tree at `path` within a budget, and leaves the process at the lowest priority. */
void warm_tree(const char *path);
