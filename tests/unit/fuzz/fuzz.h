/* fuzz.h - seeded mutation of a good input. docs/internals/development.md says how to run it for
 * longer. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/buffer.h"

/* Parses the input, which it may change, asserts what must hold, and says whether it was taken. */
typedef bool fuzz_target(struct buffer *input);

/* The sample must be taken, and of its mutations some but not all. Each ends in a NUL. */
void fuzz(fuzz_target *target, const void *sample, size_t size, unsigned rounds);
#define fuzz_literal(target, literal) fuzz(target, literal, sizeof(literal) - 1, 3000)
#define fuzz_literal_few(target, literal) fuzz(target, literal, sizeof(literal) - 1, 300)

/* A file in memory with these bytes, at offset 0. */
int fuzz_file(const struct buffer *bytes);

/* Makes a directory, which fuzz_tear_down() removes. */
const char *fuzz_directory(void);
int fuzz_tear_down(void **state);
#define fuzz_test(test) cmocka_unit_test_teardown(test, fuzz_tear_down)
