/* fixture.h - a store in a temporary directory, for the tests of overlay/store/. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "overlay/store/body.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

#define assert_ok(result) assert_int_equal(result, 0)
#define STORE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_setup, fixture_teardown)

struct fixture {
	char path[PATH_MAX];
	int dir_fd;
	struct store *store;
	struct batch *batch;   /* being filled */
	struct batch *waiting; /* for a checkpoint */
	struct error err;
};

int fixture_setup(void **state);
int fixture_teardown(void **state);

void fixture_close(struct fixture *fx);
void fixture_reopen(struct fixture *fx, enum store_access access);

/* Empties the directory, and leaves the store closed. */
void fixture_wipe(struct fixture *fx);

struct batch *fixture_batch(struct fixture *fx);
int fixture_try_checkpoint(struct fixture *fx);
void fixture_checkpoint(struct fixture *fx);
uint64_t fixture_freeze(struct fixture *fx);
uint64_t fixture_hold_step(struct fixture *fx);

/* As for an fsync. Says whether the log could take it, so that there was no checkpoint. */
bool fixture_sync(struct fixture *fx);

/* Both go into the batch. A file is a node whose only content is its body. */
void put_file(struct fixture *fx, uint64_t id, const struct body *body);
void put_text(struct fixture *fx, uint64_t id, const char *text);

/* NULL text: there is no such node. */
void assert_text(struct store *store, uint64_t revision, uint64_t id, const char *text);
void assert_body(struct body *body, const void *data, size_t size);
struct body *open_file_body(struct store *store, uint64_t revision, uint64_t id);

/* The total length of the files in the directory whose names start so. */
uint64_t fixture_bytes(struct fixture *fx, const char *prefix);

/* What they take on the disk. */
uint64_t fixture_disk_bytes(struct fixture *fx, const char *prefix);

/* Runs `work` in a process of its own, and gives its wait status. Close the store first. */
int fixture_in_child(struct fixture *fx, void (*work)(struct fixture *fx));

uint64_t next_random(uint64_t *state);

/* Bytes that depend only on the seed. The caller frees them. */
uint8_t *random_bytes(size_t size, uint64_t seed);
