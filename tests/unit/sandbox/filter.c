/* Each call here is malformed, so that it does nothing if it reaches the kernel. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <limits.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "sandbox/init/filter.h"

#define SETUP_FAILED 255
#define HIGH_BITS ((long)(ULONG_MAX - UINT32_MAX))

enum filtering {
	UNFILTERED,
	PLAIN,
	FAKE_ROOT,
};

struct call {
	long number, arguments[3];
	int refusal;
};

static int native_call(const struct call *call)
{
	const long *a = call->arguments;

	return syscall(call->number, a[0], a[1], a[2], -1L, -1L) < 0 ? errno : 0;
}

/*
 * The kernel says EPERM to an ordinary user for some calls, just as the filter does. This makes
 * such a call give ENOSYS instead, unless a filter refuses it, which takes precedence.
 */
static int disarmed_call(const struct call *call)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	if (seccomp_rule_add(filter, SCMP_ACT_TRACE(0), (int)call->number, 0) < 0 ||
	    seccomp_load(filter) < 0)
		return SETUP_FAILED;
	return native_call(call);
}

/* The errno that the call gets in a child. */
static int outcome(enum filtering filtering, int (*make)(const struct call *call),
		   const struct call *call)
{
	struct error err = { 0 };
	int status;

	pid_t pid = fork();
	if (pid == 0) {
		if (filtering != UNFILTERED &&
		    filter_load(filtering == PLAIN ? FILTER_PLAIN : FILTER_FAKE_ROOT, &err) < 0)
			_exit(SETUP_FAILED);
		_exit(make(call));
	}
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_true(WIFEXITED(status));
	assert_int_not_equal(WEXITSTATUS(status), SETUP_FAILED);
	return WEXITSTATUS(status);
}

static void dangerous_calls_are_refused(void **state)
{
	static const struct call calls[] = {
		{ SYS_ioctl, { -1, TIOCSTI }, EPERM },
		{ SYS_ioctl, { -1, HIGH_BITS | TIOCSTI }, EPERM },
		{ SYS_ioctl, { -1, TIOCLINUX }, EPERM },
		{ SYS_init_module, { -1 }, EPERM },
		{ SYS_finit_module, { -1 }, EPERM },
		{ SYS_delete_module, { -1 }, EPERM },
		{ SYS_kexec_load, { -1, -1 }, EPERM },
		{ SYS_bpf, { -1 }, EPERM },
		{ SYS_open_by_handle_at, { -1 }, EPERM },
		{ SYS_socket, { AF_VSOCK, -1 }, EAFNOSUPPORT },
		{ SYS_socket, { HIGH_BITS | AF_VSOCK, -1 }, EAFNOSUPPORT },
	};

	(void)state;
	for (const struct call *call = calls; call < calls + ARRAY_SIZE(calls); call++) {
		assert_int_equal(outcome(UNFILTERED, disarmed_call, call), ENOSYS);
		assert_int_equal(outcome(PLAIN, disarmed_call, call), call->refusal);
		assert_int_equal(outcome(FAKE_ROOT, disarmed_call, call), call->refusal);
	}
}

static void keyrings_and_io_uring_seem_absent(void **state)
{
	static const struct call calls[] = {
		{ SYS_add_key, { -1 } },	{ SYS_keyctl, { -1 } },
		{ SYS_request_key, { -1 } },	{ SYS_io_uring_setup, { 0, -1 } },
		{ SYS_io_uring_enter, { -1 } }, { SYS_io_uring_register, { -1 } },
	};
	unsigned present = 0;

	(void)state;
	for (const struct call *call = calls; call < calls + ARRAY_SIZE(calls); call++) {
		present += outcome(UNFILTERED, native_call, call) != ENOSYS;
		assert_int_equal(outcome(PLAIN, native_call, call), ENOSYS);
	}
	assert_true(present > 0);
}

static void their_neighbours_are_allowed(void **state)
{
	(void)state;
	assert_int_equal(outcome(PLAIN, native_call, &(struct call){ SYS_ioctl, { -1, TCGETS } }),
			 EBADF);
	assert_int_equal(
		outcome(PLAIN, native_call, &(struct call){ SYS_socket, { AF_UNIX, SOCK_STREAM } }),
		0);
}

static void only_fake_root_pretends_to_change_owners(void **state)
{
	const struct call to_other = { SYS_fchown, { -1, 0, 42 } };
	const struct call to_root = { SYS_fchown, { -1, 0, 0 } };

	(void)state;
	assert_int_equal(outcome(PLAIN, native_call, &to_other), EBADF);
	assert_int_equal(outcome(FAKE_ROOT, native_call, &to_other), 0);
	assert_int_equal(outcome(FAKE_ROOT, native_call, &to_root), EBADF);
}

#ifdef __x86_64__
#define I386_IOCTL 54

static int i386_call(const struct call *call)
{
	long result = call->number;

	__asm__ volatile("int $0x80"
			 : "+a"(result)
			 : "b"(call->arguments[0]), "c"(call->arguments[1]), "d"(call->arguments[2])
			 : "r8", "r9", "r10", "r11", "memory");
	return -(int)result;
}

static void other_abis_are_filtered_too(void **state)
{
	const struct call typing = { I386_IOCTL, { -1, TIOCSTI } };
	const struct call harmless = { I386_IOCTL, { -1, TCGETS } };
	const struct call x32_bpf = { __X32_SYSCALL_BIT | SYS_bpf, { -1 } };

	(void)state;
	assert_int_equal(outcome(UNFILTERED, i386_call, &typing), EBADF);
	assert_int_equal(outcome(PLAIN, i386_call, &typing), EPERM);
	assert_int_equal(outcome(PLAIN, i386_call, &harmless), EBADF);
	assert_int_equal(outcome(PLAIN, native_call, &x32_bpf), EPERM);
}
#endif

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(dangerous_calls_are_refused),
		cmocka_unit_test(keyrings_and_io_uring_seem_absent),
		cmocka_unit_test(their_neighbours_are_allowed),
		cmocka_unit_test(only_fake_root_pretends_to_change_owners),
#ifdef __x86_64__
		cmocka_unit_test(other_abis_are_filtered_too),
#endif
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
