/* status.h - the exit statuses of every command. */
#pragma once

enum cli_status {
	STATUS_DONE = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
	STATUS_CONFLICT = 3,
	STATUS_CHANGES = 4,
	STATUS_REFUSED = 125,
};
