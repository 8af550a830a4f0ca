/* G5: what the child that parses a session's objects can do, and what it cannot. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/tree.h"
#include "git/transfer/confine.h"

struct abilities {
	bool read, write, create, inherited, socket, signal, execute;
};

static bool opens(const char *name, int flags)
{
	scoped_fd fd = open(name, flags | O_CLOEXEC, 0600);

	return fd >= 0;
}

static void try_everything(const void *input, void *result)
{
	scoped_fd socket_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	char *const none[] = { NULL };
	struct stat st;

	*(struct abilities *)result = (struct abilities){
		.read = opens("file", O_RDONLY),
		.write = opens("file", O_WRONLY),
		.create = opens("new", O_RDONLY | O_CREAT),
		.inherited = fstat(*(const int *)input, &st) == 0,
		.socket = socket_fd >= 0,
		.signal = kill(0, 0) == 0,
		.execute = execve("absent", none, none) < 0 && errno == ENOENT,
	};
}

static void the_child_can_only_read(void **state)
{
	char top[] = "/tmp/scratchfs-confine-XXXXXX";
	struct abilities confined = { 0 }, unconfined;

	(void)state;
	assert_non_null(mkdtemp(top));
	assert_int_equal(chdir(top), 0);
	assert_true(opens("file", O_WRONLY | O_CREAT));
	scoped_fd fd = path_open(AT_FDCWD, ".", O_PATH, 0);

	int r = confine_run(
		&(struct confined_job){ try_everything, &fd, &confined, sizeof(confined), fd, 10 });
	try_everything(&fd, &unconfined);
	assert_int_equal(tree_remove(AT_FDCWD, top), 0);

	assert_int_equal(r, 0);
	assert_memory_equal(&confined, &(struct abilities){ .read = true }, sizeof(confined));
	assert_memory_equal(&unconfined,
			    &((struct abilities){ true, true, true, true, true, true, true }),
			    sizeof(unconfined));
}

static void spin(const void *input, void *result)
{
	(void)input;
	for (;;)
		*(volatile int *)result = 1;
}

static void a_child_that_never_ends_is_stopped_and_not_believed(void **state)
{
	scoped_fd fd = path_open(AT_FDCWD, "/", O_PATH, 0);
	int result = 0;

	(void)state;
	assert_int_equal(
		confine_run(&(struct confined_job){ spin, NULL, &result, sizeof(result), fd, 1 }),
		-ECHILD);
	assert_int_equal(result, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_child_can_only_read),
		cmocka_unit_test(a_child_that_never_ends_is_stopped_and_not_believed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
