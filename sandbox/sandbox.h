/*
 * sandbox.h - a session's namespaces and processes, as its daemon sees them.
 *
 * Use: sandbox_create(); serve the FUSE descriptor; pin sandbox_mount_points; sandbox_finish();
 * sandbox_bind() for each grant and socket; sandbox_spawn() for each command; sandbox_destroy().
 *
 * Invariants
 *   SB1 No command starts before sandbox_finish() has put every part of the confinement in place.
 *   SB2 Every process inside dies with the daemon.
 *   SB3 Init keeps nothing of the daemon's: no memory, environment or descriptor.
 *   SB4 Each spawned command yields exactly one exit, unless init itself is lost.
 *
 * Threads: create it on a thread that outlives it; after that, any call from any thread. Calls
 * wait for init, which may wait for the filesystem, so never make one from a FUSE request.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/string_list.h"
#include "policy/load/resolve.h"
#include "sandbox/init/init.h"
#include "sandbox/limits/cgroup.h"

struct sandbox;

enum sandbox_identity {
	IDENTITY_USER,	    /* only the user's ids are mapped, to themselves */
	IDENTITY_FAKE_ROOT, /* only the user's ids are mapped, to 0 */
	IDENTITY_REAL_ROOT, /* all ids are mapped, to themselves */
};

enum sandbox_network {
	SANDBOX_NETWORK_OWN, /* a namespace with only loopback */
	SANDBOX_NETWORK_HOST,
};

struct sandbox_config {
	const char *fuse_options; /* to follow "fd=N,user_id=U,group_id=G," */
	bool as_root;		  /* --root */
	enum sandbox_network network;
	struct sandbox_limits limits;
	const char *const *devices; /* canonical paths of character devices beneath /dev */
	size_t device_count;
};

/* Who commands are, with the ids as the session numbers them. */
struct sandbox_user {
	enum sandbox_identity identity;
	uid_t uid;
	gid_t gid;
};
struct sandbox_user sandbox_user(bool as_root);

/*
 * Starts init and mounts FUSE; the caller serves and closes *ret_fuse_fd. The process must have one
 * thread, be dumpable, and leave init for sandbox_destroy() to reap.
 */
int sandbox_create(const struct sandbox_config *config, struct sandbox **ret, int *ret_fuse_fd,
		   struct error *err);

/* Mounts /proc, /dev and /sys, and makes the filesystem, which must be served by now, the root. */
int sandbox_finish(struct sandbox *sandbox, struct error *err);

/*
 * Starts a helper on `path`. Gives a SOCK_SEQPACKET socket to it, which ends when it does, or a
 * negative errno. It counts against the limit of processes, and sandbox_kill_all() ends it too.
 */
int sandbox_start_helper(struct sandbox *sandbox, enum sandbox_helper helper, const char *path);

/* The same for SANDBOX_HELPER_WARM, unless that would take a process that the user counts on. */
int sandbox_warm(struct sandbox *sandbox, const char *path);

/*
 * Mounts the host's directory, writable and with its submounts, at the same canonical path inside,
 * which the caller has pinned. It works while commands run. Unbind what is beneath it first.
 */
int sandbox_bind(struct sandbox *sandbox, const char *path, struct error *err);

/*
 * The same for a socket, on the pinned file `target`, in place of any socket that is bound there.
 * When its server restarts, the new socket soon takes its place; sandbox_follow_sockets() waits for
 * that. For `links`, see sockets_add().
 */
int sandbox_bind_socket(struct sandbox *sandbox, const char *source, const char *target,
			struct link_reader links, struct error *err);
void sandbox_follow_sockets(struct sandbox *sandbox);

/*
 * Undoes a bind, and any beneath `path`: once it returns 0, nothing more is written there.
 * While processes could still write, it changes nothing, gives -EBUSY and names them in the
 * message; after sandbox_kill_all() there are none.
 */
int sandbox_unbind(struct sandbox *sandbox, const char *path, struct error *err);

/*
 * Starts a command. Borrows `channel_fd`, the sandbox's end from command_channel(): what to run,
 * its stdio, signals and stops all travel over that, so the daemon relays nothing. Ids start at 1.
 */
int sandbox_spawn(struct sandbox *sandbox, int channel_fd, uint64_t *ret_id, struct error *err);

struct sandbox_exit {
	uint64_t id;
	bool started; /* false if it was never executed */
	int status;   /* as `run` exits: its own, 128 + signal, 125, 126 or 127 */
	int signal;   /* that killed it, or 0 */
};

/* Readable when sandbox_next_exit() has news. The client has been sent an exit by then. */
int sandbox_exit_fd(const struct sandbox *sandbox);

/* Does not wait: 1 with an exit, 0 with none, -EPIPE once init, and so every process, is gone. */
int sandbox_next_exit(struct sandbox *sandbox, struct sandbox_exit *ret);

#define SANDBOX_ALL_COMMANDS UINT64_MAX

/*
 * Sends SIGTERM to a command and all that it started, even after it has exited, and returns. Init
 * sends SIGKILL to those that are left after `grace_ms`. A second call for a command sends nothing,
 * and can only shorten its grace. Unless NULL, *ret_gone_fd gets a descriptor that reads as ended
 * once the processes are gone. The filesystem and the network must be served until then.
 */
int sandbox_terminate(struct sandbox *sandbox, uint64_t id, int grace_ms, int *ret_gone_fd,
		      struct error *err);

/* Sends SIGKILL to everything but init, and returns once the processes are gone. */
int sandbox_kill_all(struct sandbox *sandbox, struct error *err);

/* After sandbox_kill_all(): drops what the processes left in the kernel, or else fails. */
int sandbox_reset(struct sandbox *sandbox, struct error *err);

/* The same for another session: it gets a new network too, and so a new sandbox_resolver_fd(). */
int sandbox_renew(struct sandbox *sandbox, struct error *err);

pid_t sandbox_init_pid(const struct sandbox *sandbox);

/* After sandbox_finish(): whether a command, or anything that one started, is left. */
bool sandbox_has_processes(const struct sandbox *sandbox);

/* Adds the name of each of those, as raw bytes. 0 or a negative errno. */
int sandbox_name_processes(const struct sandbox *sandbox, struct string_list *names);

struct sandbox_limit_hits sandbox_limit_hits(const struct sandbox *sandbox);

/* Borrowed. Every process of the session is in this namespace, or in one beneath it. */
int sandbox_user_namespace_fd(const struct sandbox *sandbox);

/* After sandbox_finish(): the session's /proc, borrowed. Reading PID/stat there needs no FUSE. */
int sandbox_proc_fd(const struct sandbox *sandbox);

/* After sandbox_finish(): net_inside_prepare()'s socket, borrowed; -1 on the host's network. */
int sandbox_resolver_fd(const struct sandbox *sandbox);

/*
 * After sandbox_finish(): a non-blocking stream socket that is bound to SANDBOX_DAEMON_SOCKET, for
 * the caller to listen on. Borrowed. Every process inside can connect.
 */
int sandbox_daemon_socket_fd(const struct sandbox *sandbox);

/*
 * Accepts NULL. Kills every process and waits for the unmount, which is slow when much is cached:
 * sandbox_kill_all(), answer the client, and then call this. The filesystem may be gone by then.
 */
void sandbox_destroy(struct sandbox *sandbox);
