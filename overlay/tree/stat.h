/* stat.h - how a node looks from inside the session. Private. Nothing here yields. */
#pragma once

#include "overlay/tree/tree.h"

void node_stat(const struct overlay *overlay, const struct node *node, struct stat *ret);

/* With its type. */
mode_t node_mode(const struct node *node);
uint32_t node_links(const struct overlay *overlay, const struct node *node);

/* Times that the session set give way to a later change on the host. */
bool node_shows_own_times(const struct node *node);

/* The number for a host file, and the loaded node that stands for it already, if there is one. */
int ino_for_host(struct overlay *overlay, const struct host_file *file, uint64_t *ret_ino,
		 struct node **ret_twin);
