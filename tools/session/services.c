#include "tools/session/guard.h"
#include "tools/session/net.h"
#include "tools/session/server.h"
#include "tools/session/stats.h"
#include "tools/session/suspend.h"
#include "tools/session/view_answer.h"
#include "tools/session/warming.h"

const struct daemon_service *const daemon_services[] = {
	&core_service, &guard_service,	 &net_service,	   &stats_service,
	&view_service, &suspend_service, &warming_service, NULL,
};
