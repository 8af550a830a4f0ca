#include "tools/review/gate.h"

#include "base/clock.h"
#include "base/scope.h"
#include "tools/review/peer.h"

int gate_init(struct gate *gate, struct error *err)
{
	*gate = (struct gate){ .mutex = PTHREAD_MUTEX_INITIALIZER };
	return secret_make(&gate->token, err);
}

int gate_issue(struct gate *gate, enum ticket_kind kind, struct secret *ret, struct error *err)
{
	scoped_lock(&gate->mutex);

	if (secret_make(ret, err) < 0)
		return error_result(err);
	gate->tickets[kind] = *ret;
	if (kind == TICKET_LAUNCHED)
		gate->launched_ns = clock_ns(CLOCK_BOOTTIME);
	return 0;
}

/* G3. Under WSL, a process of root's relays the connections of a browser on Windows. */
static bool may_be_launched_browser(const struct gate *gate, int fd)
{
	const int64_t age_ns = clock_ns(CLOCK_BOOTTIME) - gate->launched_ns;
	uid_t uid;

	return age_ns / NS_PER_SECOND < GATE_LAUNCH_SECONDS && peer_find_uid(fd, &uid) == 0 &&
	       (uid == geteuid() || uid == 0);
}

int gate_redeem(struct gate *gate, const char *ticket, int fd)
{
	scoped_lock(&gate->mutex);

	for (int kind = 0; kind < TICKET_KINDS; kind++) {
		if (secret_matches(&gate->tickets[kind], ticket, "") &&
		    (kind != TICKET_LAUNCHED || may_be_launched_browser(gate, fd))) {
			gate->tickets[kind] = (struct secret){ 0 };
			return kind;
		}
	}
	return -EACCES;
}
