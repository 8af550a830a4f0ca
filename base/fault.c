#include "base/fault.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static atomic_long points_to_go;
static atomic_bool fired;
static int fail_with;

void fault_arm(unsigned nth, int code)
{
	fail_with = code;
	fired = false;
	points_to_go = nth;
}

bool fault_disarm(void)
{
	points_to_go = 0;
	return fired;
}

#ifdef ENABLE_FAULTS
static const char *counted_prefix = "";

__attribute__((constructor)) static void arm_from_environment(void)
{
	const char *spec = getenv("SCRATCHFS_FAULT");
	char *rest;

	if (!spec)
		return;

	unsigned nth = (unsigned)strtoul(spec, &rest, 10);
	int code = *rest == ':' ? (int)strtol(rest + 1, &rest, 10) : FAULT_KILL;
	if (*rest == ':')
		counted_prefix = rest + 1;
	fault_arm(nth, code);
}

int fault_point(const char *name)
{
	if (points_to_go <= 0 || !starts_with(name, counted_prefix) || --points_to_go != 0)
		return 0;

	fired = true;
	if (fail_with == FAULT_STOP)
		return raise(SIGSTOP);
	if (fail_with == FAULT_KILL)
		(void)raise(SIGKILL);
	errno = fail_with;
	return -1;
}
#endif
