#include "sandbox/init/confine.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "base/scope.h"
#include "sandbox/common/packet.h"
#include "sandbox/init/filter.h"
#include "sandbox/init/init.h"

/* From <linux/landlock.h> of Linux 6.12, which is newer than the headers we build with. */
#define LANDLOCK_GET_VERSION 1U
#define LANDLOCK_VERSION_WITH_SCOPES 6
#define LANDLOCK_ABSTRACT_SOCKETS UINT64_C(1)

struct landlock_ruleset {
	uint64_t handled_access_fs, handled_access_net, scoped_to_domain;
};

/* These would let a command undo the session's mounts or network, or take over init. */
static const int withheld_capabilities[] = { CAP_SYS_ADMIN, CAP_SYS_PTRACE, CAP_NET_ADMIN };

static uint64_t bounding_set(void)
{
	uint64_t set = 0;

	for (int capability = 0, held; (held = prctl(PR_CAPBSET_READ, capability)) >= 0;
	     capability++)
		set |= (uint64_t)held << capability;
	return set;
}

static int set_capabilities(uint64_t held, uint64_t inheritable, struct error *err)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct halves[] = {
		{ (uint32_t)held, (uint32_t)held, (uint32_t)inheritable },
		{ (uint32_t)(held >> 32), (uint32_t)(held >> 32), (uint32_t)(inheritable >> 32) },
	};

	if (syscall(SYS_capset, &header, halves) < 0)
		return error_set(err, errno, "set capabilities: %m");
	return 0;
}

int confine_keep_capabilities(struct error *err)
{
	const uint64_t all = bounding_set();

	if (set_capabilities(all, all, err) < 0)
		return error_result(err);
	for (unsigned long capability = 0; all >> capability; capability++)
		if (prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0UL, 0UL) < 0)
			return error_set(err, errno, "keep capability %lu for init: %m",
					 capability);
	return 0;
}

bool sandbox_blocks_abstract_sockets(void)
{
	return syscall(SYS_landlock_create_ruleset, NULL, 0UL, LANDLOCK_GET_VERSION) >=
	       LANDLOCK_VERSION_WITH_SCOPES;
}

/* Abstract sockets belong to the network namespace: the host's has X11's, and often D-Bus's. */
static int block_abstract_sockets(struct error *err)
{
	const struct landlock_ruleset ruleset = { .scoped_to_domain = LANDLOCK_ABSTRACT_SOCKETS };

	scoped_fd fd = (int)syscall(SYS_landlock_create_ruleset, &ruleset, sizeof(ruleset), 0U);
	if (fd < 0 || syscall(SYS_landlock_restrict_self, fd, 0U) < 0)
		return error_set(err, errno, "block the host's abstract sockets: %m");
	return 0;
}

int confine_session(unsigned setup_flags, struct error *err)
{
	if (prctl(PR_SET_DUMPABLE, 0UL) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) < 0)
		return error_set(err, errno, "confine init: %m");
	for (size_t i = 0; i < ARRAY_SIZE(withheld_capabilities); i++)
		if (prctl(PR_CAPBSET_DROP, withheld_capabilities[i]) < 0)
			return error_set(err, errno, "shrink the capability bounding set: %m");

	if ((setup_flags & SETUP_HOST_NETWORK) && sandbox_blocks_abstract_sockets() &&
	    block_abstract_sockets(err) < 0)
		return error_result(err);
	if (setup_flags & SETUP_FAKE_ROOT)
		return filter_load(FILTER_FAKE_ROOT, err);
	return filter_load(setup_flags & SETUP_REAL_ROOT ? FILTER_PLAIN : FILTER_USER, err);
}

/* An empty inheritable set empties the ambient one too. */
int confine_command(struct error *err)
{
	return set_capabilities(geteuid() == 0 ? bounding_set() : 0, 0, err);
}
