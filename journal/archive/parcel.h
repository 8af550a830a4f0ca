/*
 * parcel.h - a session file: changes and their bases, in a form that another machine can open.
 *
 * docs/reference/export.md has the format.
 *
 * Invariants of reading, whatever the file holds
 *   P1  It changes only the store that it is given. The host is read, and never through a symlink.
 *   P2  Each path is in the workspace, unless others were asked for, and open to the policy.
 *   P3  A host file counts as a change's base only if it has the base's bytes, or their SHA-256.
 *   P4  No row is written until the whole file has been read and its checksum holds.
 *   P5  Time, memory and space are bounded by the file's size and the limits below.
 */
#pragma once

#include "journal/archive/flat.h"

/* gzip reaches 1,000 to 1. Source code gives about 5, and many tiny files about 60. */
#define PARCEL_RATIO_MAX 200
#define PARCEL_BYTES_ALWAYS_ALLOWED ((uint64_t)64 << 20)

/* A large node_modules has 200,000 paths, of 20 MiB together. */
#define PARCEL_PATHS_MAX 1000000
#define PARCEL_PATH_BYTES_MAX ((size_t)256 << 20)

/* `flat` was loaded with its pins. */
int parcel_write(const struct flat_list *flat, const char *session, int fd, struct error *err);

struct parcel;

/* Reads the heading of a file or pipe, whose descriptor it borrows. Damage is -EINVAL. */
int parcel_open(int fd, struct parcel **ret, struct error *err);

/* Accepts NULL. */
void parcel_close(struct parcel *parcel);

static inline void parcel_close_at(struct parcel **parcel)
{
	parcel_close(*parcel);
}
#define scoped_parcel scoped(parcel_close_at) struct parcel

/* The name that the session had, which may be any text. */
const char *parcel_session_name(const struct parcel *parcel);

struct parcel_target {
	struct store *store;	     /* empty, and open for writing */
	const struct policy *policy; /* may be NULL */
	const char *workspace;	     /* canonical */
	const char *home;	     /* canonical, or NULL */
	bool outside;		     /* take paths outside the workspace too */
};

/* Reads the rest of the file into the store, durably. Call it once. */
int parcel_unpack(struct parcel *parcel, const struct parcel_target *target, struct error *err);
