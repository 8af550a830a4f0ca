#include "tools/review/peer.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/error.h"
#include "base/scope.h"

/* A line of /proc/net/tcp has both ends and the state, then queues, timer, retries and the uid. */
int peer_find_uid(int fd, uid_t *ret)
{
	struct sockaddr_in near = { 0 }, far = { 0 };
	socklen_t near_size = sizeof(near), far_size = sizeof(far);
	char wanted[64], line[256], uid[16];

	if (getsockname(fd, (struct sockaddr *)&near, &near_size) < 0 ||
	    getpeername(fd, (struct sockaddr *)&far, &far_size) < 0)
		return negative_errno();
	(void)snprintf(wanted, sizeof(wanted), ": %08X:%04X %08X:%04X %02X ", far.sin_addr.s_addr,
		       ntohs(far.sin_port), near.sin_addr.s_addr, ntohs(near.sin_port),
		       TCP_ESTABLISHED);

	scoped_file *table = fopen("/proc/net/tcp", "re");
	if (!table)
		return negative_errno();
	while (fgets(line, sizeof(line), table)) {
		const char *found = strstr(line, wanted);

		if (found && sscanf(found + strlen(wanted), "%*s %*s %*s %15s", uid) == 1) {
			*ret = (uid_t)strtoul(uid, NULL, 10);
			return 0;
		}
	}
	return -ENOENT;
}
