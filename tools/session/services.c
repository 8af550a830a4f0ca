#include "tools/session/guard.h"
#include "tools/session/server.h"

const struct daemon_service *const daemon_services[] = {
	&core_service,
	&guard_service,
	NULL,
};
