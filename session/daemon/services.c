#include "session/daemon/base.h"
#include "session/daemon/guard.h"
#include "session/daemon/inside.h"
#include "session/daemon/machine.h"
#include "session/daemon/net.h"
#include "session/daemon/recorder.h"
#include "session/daemon/server.h"
#include "session/daemon/snapshots.h"
#include "session/daemon/stats.h"
#include "session/daemon/suspend.h"
#include "session/daemon/view_answer.h"
#include "session/daemon/warming.h"

const struct daemon_service *const daemon_services[] = {
	&core_service,	&steps_service, /* before those whose events name a step */
	&guard_service, &net_service,	    &machine_service, &base_service,	&stats_service,
	&view_service,	&snapshots_service, &suspend_service, &warming_service, &inside_service,
	NULL,
};
