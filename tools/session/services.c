#include "tools/session/guard.h"
#include "tools/session/net.h"
#include "tools/session/server.h"
#include "tools/session/stats.h"

const struct daemon_service *const daemon_services[] = {
	&core_service, &guard_service, &net_service, &stats_service, NULL,
};
