/*
 * ssh.h - entering a session with ssh, and so with an editor's remote mode.
 *
 * ssh talks to its ProxyCommand over pipes, and that runs the host's `sshd -i` as a command of the
 * session. No port is opened, and sshd has no more rights than any other command.
 */
#pragma once

#include "base/buffer.h"
#include "sandbox/common/command.h"
#include "session/state/session.h"

struct ssh_config_request {
	const char *const *proxy_command; /* what calls api_ssh_connect(); it ends with NULL */
};

struct ssh_config_result {
	struct buffer host;  /* the name to give to ssh */
	struct buffer entry; /* for ~/.ssh/config */
};

/* Fills a zeroed result. The session is kept from now on, even with no changes. */
int api_ssh_config(struct session *session, const struct ssh_config_request *request,
		   struct ssh_config_result *result, struct error *err);
void ssh_config_result_free(struct ssh_config_result *result);

/* Serves one connection on this process's stdio, with one thread. Gives sshd's status. */
int api_ssh_connect(const struct session *session, struct command_news *news, struct error *err);
