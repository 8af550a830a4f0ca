/*
 * scene.h - one commit with every kind of operation, over two filesystems, and no layer.
 *
 * The change list is written by hand, with plain files for the session's content. The process
 * becomes an ordinary user in namespaces of its own.
 */
#pragma once

#include "journal/commit/publish/recover.h"

enum scene_tree {
	TREE_BEFORE,
	TREE_AFTER,
	TREE_MIXED,
};

/* Mounts the filesystems, and makes the current directory the top of the first. */
void scene_enter(void);

/* Puts host and store as they are before the commit. */
void scene_reset(void);

int scene_commit(void);
int scene_undo(void); /* of the latest entry of the history */
int scene_recover(void);
int scene_recover_reporting(struct recovery *ret, struct error *err);

/* What the host has, stray staging directories included. */
enum scene_tree scene_tree(void);

/* What the layer was last told that it has. */
enum scene_tree scene_layer(void);

/* Until the next reset, so that an undo is kept as an entry of the history. */
void scene_lose_layer(void);

/* Lays the one commit out as the first format did, with a discard beside it. */
void scene_downgrade(void);
int scene_migrate(void);

size_t scene_entry_count(void);
bool scene_is_pending(void);

void scene_write(const char *path, const char *text);
bool scene_file_has(const char *path, const char *text);
