#include "overlay/tree/xattrs.h"
#include "tests/unit/overlay/fixture.h"

static void equal_sets_are_equal_bytes(maybe_unused void **state)
{
	static const char sorted[] = "user.a\0\1\0\0\0"
				     "1"
				     "user.b\0\0\0\0\0";
	scoped_buffer set = { 0 };

	assert_int_equal(xattrs_set(&set, "user.b", "", 0), 0);
	assert_int_equal(xattrs_set(&set, "user.c", "gone", 4), 0);
	assert_int_equal(xattrs_set(&set, "user.a", "longer", 6), 0);
	assert_int_equal(xattrs_set(&set, "user.a", "1", 1), 0);
	assert_int_equal(xattrs_remove(&set, "user.c"), 0);
	assert_int_equal(xattrs_remove(&set, "user.c"), -ENODATA);
	assert_int_equal(set.size, sizeof(sorted) - 1);
	assert_memory_equal(set.data, sorted, set.size);
}

static void a_set_that_is_cut_short_gives_no_partial_attribute(maybe_unused void **state)
{
	scoped_buffer set = { 0 };
	struct xattr found;

	assert_int_equal(xattrs_set(&set, "user.a", "value", 5), 0);
	assert_true(xattrs_find(&set, "user.a", &found));
	while (set.size > 0) {
		buffer_truncate(&set, set.size - 1);
		assert_false(xattrs_find(&set, "user.a", &found));
	}
}

static void a_set_has_a_limit(maybe_unused void **state)
{
	static const char value[XATTRS_BYTES_MAX / 2];
	scoped_buffer set = { 0 };

	assert_int_equal(xattrs_set(&set, "user.a", value, sizeof(value)), 0);
	assert_int_equal(xattrs_set(&set, "user.b", value, sizeof(value)), -ENOSPC);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_sets_are_equal_bytes),
		cmocka_unit_test(a_set_that_is_cut_short_gives_no_partial_attribute),
		cmocka_unit_test(a_set_has_a_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
