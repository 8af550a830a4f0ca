/* fixture.h - an overlay with no mount, over a temporary workspace. Paths are relative to that. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "overlay/ops/ops.h"

struct fixture {
	char top[64], workspace[80];
	int workspace_fd, layer_fd;
	struct store *store;
	struct overlay *overlay;
	struct buffer text; /* what inside_read() last gave */
};

int fixture_setup(void **state);
int fixture_teardown(void **state);
#define fixture_test(test) cmocka_unit_test_setup_teardown(test, fixture_setup, fixture_teardown)

/* Checkpoints, closes and opens again, as a resumed session does. */
void fixture_resume(struct fixture *fx);

/* NULL text makes a directory. */
void host_put(const struct fixture *fx, const char *path, const char *text);
struct fingerprint host_version(const struct fixture *fx, const char *path);

/* The node is NULL if there is none. The reference lasts until the overlay is closed. */
struct lookup_result inside_find(const struct fixture *fx, const char *path);

/* As host_put(), making the file or rewriting it. */
void inside_put(const struct fixture *fx, const char *path, const char *text);

/* "(absent)" if there is no such file. */
const char *inside_read(struct fixture *fx, const char *path);
int inside_unlink(const struct fixture *fx, const char *path);
int inside_rename(const struct fixture *fx, const char *from, const char *to, unsigned flags);
