/* Choosing a v2 group, on plain directories laid out as systemd lays out a user's groups. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/io.h"
#include "base/path.h"
#include "base/tree.h"
#include "sandbox/limits/hierarchy.h"

struct fixture {
	char top[sizeof("/tmp/hierarchy.XXXXXX")];
	int top_fd, service_fd, slice_fd, scope_fd;
};

static int add_group(int parent_fd, const char *name, const char *controllers)
{
	assert_int_equal(mkdirat(parent_fd, name, 0755), 0);

	int fd = path_open(parent_fd, name, O_RDONLY | O_DIRECTORY, 0);
	scoped_fd procs_fd = path_open(fd, "cgroup.procs", O_WRONLY | O_CREAT, 0644);
	scoped_fd control_fd = path_open(fd, "cgroup.subtree_control", O_WRONLY | O_CREAT, 0644);
	assert_true(procs_fd >= 0);
	assert_int_equal(io_write(control_fd, controllers, strlen(controllers)), 0);
	return fd;
}

static int set_up(void **state)
{
	static struct fixture fx;

	fx = (struct fixture){ "/tmp/hierarchy.XXXXXX" };
	assert_non_null(mkdtemp(fx.top));
	fx.top_fd = open(fx.top, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	fx.service_fd = add_group(fx.top_fd, "user.service", "cpuset memory pids\n");
	fx.slice_fd = add_group(fx.service_fd, "app.slice", "pids\n");
	fx.scope_fd = add_group(fx.slice_fd, "terminal.scope", "\n");
	*state = &fx;
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fx = *state;

	close_fd_at(&fx->scope_fd);
	close_fd_at(&fx->slice_fd);
	close_fd_at(&fx->service_fd);
	close_fd_at(&fx->top_fd);
	return tree_remove(AT_FDCWD, fx->top);
}

static void assert_chosen(const struct fixture *fx, const char *controllers, int expected_fd)
{
	scoped_fd fd = hierarchy_open_delegated(fx->scope_fd, controllers);
	struct stat found, expected;

	assert_int_equal(fstat(fd, &found), 0);
	assert_int_equal(fstat(expected_fd, &expected), 0);
	assert_int_equal(found.st_ino, expected.st_ino);
}

static void nearest_group_with_the_controllers_is_chosen(void **state)
{
	const struct fixture *fx = *state;

	assert_chosen(fx, "", fx->scope_fd);
	assert_chosen(fx, "pids", fx->slice_fd);
	assert_chosen(fx, "memory,pids", fx->service_fd);
}

static void controller_that_is_not_delegated_is_refused(void **state)
{
	const struct fixture *fx = *state;

	assert_int_equal(hierarchy_open_delegated(fx->scope_fd, "pids,cpu"), -EACCES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nearest_group_with_the_controllers_is_chosen),
		cmocka_unit_test(controller_that_is_not_delegated_is_refused),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
