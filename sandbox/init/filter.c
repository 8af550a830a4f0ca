/*
 * The filter is a short list of what namespaces do not contain. All else is allowed, so debuggers
 * and nested sandboxes work.
 */
#include "sandbox/init/filter.h"

#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/array.h"
#include "base/scope.h"

#define TTY_GID 5

struct filter_rule {
	int syscall;
	int code;		       /* the errno that the call gets; 0 to report success */
	struct scmp_arg_cmp condition; /* zeroed for every call */
};

/* The kernel reads only the low half of an int argument, so only that may be compared. */
#define INT_IS(index, value)                                 \
	{                                                    \
		index, SCMP_CMP_MASKED_EQ, UINT32_MAX, value \
	}
#define NOT_ROOT(index)                  \
	{                                \
		index, SCMP_CMP_NE, 0, 0 \
	}

static const struct filter_rule refusals[] = {
	/* Typing into a terminal, and pasting a console's selection. */
	{ SCMP_SYS(ioctl), EPERM, INT_IS(1, TIOCSTI) },
	{ SCMP_SYS(ioctl), EPERM, INT_IS(1, TIOCLINUX) },

	/* The user's keyrings hold secrets, and are inherited. ENOSYS makes programs do without. */
	{ SCMP_SYS(add_key), ENOSYS },
	{ SCMP_SYS(keyctl), ENOSYS },
	{ SCMP_SYS(request_key), ENOSYS },

	/* Loading code into the kernel, or replacing it. */
	{ SCMP_SYS(init_module), EPERM },
	{ SCMP_SYS(finit_module), EPERM },
	{ SCMP_SYS(delete_module), EPERM },
	{ SCMP_SYS(kexec_load), EPERM },
	{ SCMP_SYS(kexec_file_load), EPERM },
	{ SCMP_SYS(bpf), EPERM },

	/* A handle names any file of a filesystem, whatever part of it is mounted. */
	{ SCMP_SYS(open_by_handle_at), EPERM },

	/* A ring's operations pass no filter. ENOSYS makes programs use plain calls. */
	{ SCMP_SYS(io_uring_setup), ENOSYS },
	{ SCMP_SYS(io_uring_enter), ENOSYS },
	{ SCMP_SYS(io_uring_register), ENOSYS },

	/*
	 * vsock reaches the hypervisor from any network namespace. A filter cannot see the family
	 * behind 32-bit x86's socketcall(), so that way of making a socket is refused whole.
	 */
	{ SCMP_SYS(socket), EAFNOSUPPORT, INT_IS(0, AF_VSOCK) },
};

/*
 * Only id 0 is mapped, and it owns every file, so a call that names another has nothing to do. That
 * holds for -1 too, which leaves an id as it is.
 */
static const struct filter_rule pretences[] = {
	{ SCMP_SYS(chown), 0, NOT_ROOT(1) },
	{ SCMP_SYS(chown), 0, NOT_ROOT(2) },
	{ SCMP_SYS(lchown), 0, NOT_ROOT(1) },
	{ SCMP_SYS(lchown), 0, NOT_ROOT(2) },
	{ SCMP_SYS(fchown), 0, NOT_ROOT(1) },
	{ SCMP_SYS(fchown), 0, NOT_ROOT(2) },
	{ SCMP_SYS(fchownat), 0, NOT_ROOT(2) },
	{ SCMP_SYS(fchownat), 0, NOT_ROOT(3) },
	{ SCMP_SYS(setuid), 0 },
	{ SCMP_SYS(setgid), 0 },
	{ SCMP_SYS(setreuid), 0 },
	{ SCMP_SYS(setregid), 0 },
	{ SCMP_SYS(setresuid), 0 },
	{ SCMP_SYS(setresgid), 0 },
	{ SCMP_SYS(setgroups), 0 },

	/* The same on 32-bit ABIs. */
	{ SCMP_SYS(chown32), 0 },
	{ SCMP_SYS(lchown32), 0 },
	{ SCMP_SYS(fchown32), 0 },
	{ SCMP_SYS(setuid32), 0 },
	{ SCMP_SYS(setgid32), 0 },
	{ SCMP_SYS(setreuid32), 0 },
	{ SCMP_SYS(setregid32), 0 },
	{ SCMP_SYS(setresuid32), 0 },
	{ SCMP_SYS(setresgid32), 0 },
	{ SCMP_SYS(setgroups32), 0 },
};

/*
 * The group of terminals is not mapped, so nothing can be given to it. sshd goes on after that
 * failure only if it is EROFS.
 */
static const struct filter_rule terminal_refusals[] = {
	{ SCMP_SYS(chown), EROFS, INT_IS(2, TTY_GID) },
	{ SCMP_SYS(fchownat), EROFS, INT_IS(3, TTY_GID) },
};

/* A call through an ABI that is not listed kills the process. */
static const struct {
	uint32_t native, other;
} other_abis[] = {
	{ SCMP_ARCH_X86_64, SCMP_ARCH_X86 },  { SCMP_ARCH_X86_64, SCMP_ARCH_X32 },
	{ SCMP_ARCH_AARCH64, SCMP_ARCH_ARM }, { SCMP_ARCH_S390X, SCMP_ARCH_S390 },
	{ SCMP_ARCH_PPC64, SCMP_ARCH_PPC },
};

static void release_filter_at(scmp_filter_ctx *filter)
{
	seccomp_release(*filter);
}

static int add_abis(scmp_filter_ctx filter)
{
	int r = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);

	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(other_abis); i++)
		if (other_abis[i].native == seccomp_arch_native())
			r = seccomp_arch_add(filter, other_abis[i].other);
	return r;
}

static int add_rules(scmp_filter_ctx filter, const struct filter_rule *rules, size_t count)
{
	int r = 0;

	for (const struct filter_rule *rule = rules; r == 0 && rule < rules + count; rule++)
		r = seccomp_rule_add_array(filter, SCMP_ACT_ERRNO((unsigned)rule->code),
					   rule->syscall, rule->condition.op != 0,
					   &rule->condition);
	return r;
}

int filter_load(enum filter_kind kind, struct error *err)
{
	scoped(release_filter_at) scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	if (!filter)
		return error_no_memory(err);

	int r = add_abis(filter);
	if (r == 0)
		r = add_rules(filter, refusals, ARRAY_SIZE(refusals));
	if (r == 0 && kind == FILTER_FAKE_ROOT)
		r = add_rules(filter, pretences, ARRAY_SIZE(pretences));
	if (r == 0 && kind == FILTER_USER && getegid() != TTY_GID)
		r = add_rules(filter, terminal_refusals, ARRAY_SIZE(terminal_refusals));
	if (r < 0)
		return error_set(err, r, "build the system call filter: %m");

	/* Before Linux 5.16 a filter also turned on a mitigation that slows every program. */
	(void)seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1);
	(void)seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);
	r = seccomp_load(filter);
	if (r < 0) {
		error_because(err, "no_seccomp");
		return error_set(err, r, "load the system call filter: %m");
	}
	return 0;
}
