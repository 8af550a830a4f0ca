/* witness.h - hearing of each change that a process asks for, before and after it is made. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct fs;

enum fs_act {
	FS_MAKE,
	FS_MAKE_DIRECTORY,
	FS_REMOVE,
	FS_RENAME,
	FS_EXCHANGE,
	FS_TRUNCATE,
	FS_OVERWRITE, /* a write at the start of a file */
	FS_WRITE,
	FS_SET_ATTRIBUTES, /* other than times */
};

struct fs_change {
	uint32_t tid; /* in the session's PID namespace; 0 for pages written in a mapping */
	enum fs_act act;
	const char *path;
	const char *to; /* for FS_RENAME and FS_EXCHANGE */
	bool replaces;	/* whether something is at `to` */
};

/* Both run on the thread that serves the request, with nothing locked, and may block. */
struct fs_witness {
	/* Returns 0, or a ticket with which done() is called if the change succeeds. */
	uint64_t (*intends)(void *context, const struct fs_change *change);
	void (*done)(void *context, const struct fs_change *change, uint64_t ticket);
	void *context;
};

/* Borrows `witness` until fs_stop(). Call it before any command runs. */
void fs_set_witness(struct fs *fs, const struct fs_witness *witness);

/* For the overlay's hooks: the thread whose request this one is serving, or 0. */
uint32_t fs_caller_tid(void);
