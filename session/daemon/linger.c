#include "session/daemon/linger.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/fault.h"
#include "base/kernel.h"
#include "base/path.h"
#include "fs/fs.h"
#include "policy/audit/audit.h"
#include "policy/compose/edit.h"
#include "policy/compose/grants.h"
#include "policy/load/value.h"
#include "session/control/context.h"
#include "session/control/socket.h"
#include "session/daemon/server.h"
#include "session/state/create.h"
#include "session/state/files.h"

#define LINGER_DEFAULT "3m"
#define LINGERING_MAX 8

/* For whoever deletes the store to finish: closing the layer makes a file. */
#define DELETION_US 200000

int linger_prepare(struct lingering *linger, struct error *err)
{
	const char *time = getenv("SCRATCHFS_LINGER");

	if (!time || !*time)
		time = LINGER_DEFAULT;

	/* A tracer waits for every process that it follows. */
	if (strcmp(time, "0") == 0 || fault_is_requested() ||
	    kernel_field(AT_FDCWD, "/proc/self/status", "TracerPid:", 0) != 0)
		return 0;
	if (value_duration_ms(time, &linger->time_ms, err) < 0)
		return error_wrap(err, "SCRATCHFS_LINGER");
	linger->context = context_checksum();
	return 0;
}

/* Of the host's files that are mounted inside. 0 if there are none. */
static uint64_t sum_grants(const struct policy *policy)
{
	const struct policy_terms *terms = policy_terms(policy);
	scoped_free struct grant *grants = NULL;
	size_t count = 0;
	uint64_t sum = 0;

	if (policy_grants(policy, &grants, &count, &(struct error){ 0 }) < 0)
		return (uint64_t)clock_ns(CLOCK_MONOTONIC); /* like no other */
	for (size_t i = 0; i < count; i++)
		if (grants[i].kind == GRANT_BIND)
			sum = context_add_identity(sum, grants[i].path);
	for (size_t i = 0; i < terms->sockets.count; i++)
		sum = context_add_identity(sum, terms->sockets.items[i]);
	for (size_t i = 0; i < terms->devices.count; i++)
		sum = context_add_identity(sum, terms->devices.items[i]);
	return sum;
}

void linger_start(struct server *server)
{
	const struct daemon *daemon = &server->assembly.daemon;
	struct lingering *linger = &server->linger;

	if (!linger->time_ms)
		return;
	linger->grants = sum_grants(daemon->policy);

	/* A mount inside would keep a filesystem alive that the host has unmounted. */
	if (linger->grants)
		linger->mounts_fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);

	/* Unlike inotify, this takes nothing from the user's budget. */
	(void)fcntl(daemon->session->dir_fd, F_NOTIFY, DN_DELETE | DN_MULTISHOT);
}

/* ---- Resting ---- */

static void record(const struct server *server, enum audit_kind kind)
{
	audit_record(server->assembly.daemon.audit, &(struct audit_event){ kind });
}

struct activity {
	bool is_busy, is_held, is_watched;
	bool is_expecting; /* a client may be about to start a command */
};

static struct activity activity_of(struct server *server)
{
	scoped_lock(&server->lock);
	struct activity activity = { server->closed || server->running > 0 || server->started,
				     server->holders > 0, server->watchers > 0 };

	for (const struct client *client = server->clients; client; client = client->next)
		activity.is_expecting |= client->may_run && !client->left;
	return activity;
}

/* With the lock held. */
static void come_to_rest(struct server *server)
{
	struct lingering *linger = &server->linger;

	assembly_rest(&server->assembly);
	record(server, AUDIT_STOP);
	linger->resting = true;
	linger->end_ns = deadline_after_ms(linger->time_ms);
	server_wake(server);
}

void linger_rest(struct server *server)
{
	struct lingering *linger = &server->linger;
	scoped_lock(&linger->lock);
	const struct activity activity = activity_of(server);

	if (!linger->time_ms || activity.is_busy || activity.is_held)
		return;
	if (!linger->resting)
		come_to_rest(server);
	if (!linger->fs_resting && !activity.is_watched) {
		fs_rest(server->assembly.daemon.fs);
		linger->fs_resting = true;
	}
}

void linger_rouse_fs(struct server *server, bool by_command)
{
	struct lingering *linger = &server->linger;
	scoped_lock(&linger->lock);

	if (linger->fs_resting && !by_command)
		fs_catch_up(server->assembly.daemon.fs);
	linger->fs_resting = false;
}

/* With the lock held, and no command running. */
static int tidy_up(struct server *server, struct error *err)
{
	if (!server->linger.tidy && sandbox_reset(server->assembly.daemon.sandbox, err) < 0)
		return error_result(err);
	server->linger.tidy = true;
	return 0;
}

/* ---- Waking ---- */

static int take_context(const struct server *server, const struct fields *context,
			struct error *err)
{
	const struct daemon *daemon = &server->assembly.daemon;
	scoped_policy *policy = NULL;

	if (fields_number(context, "context") != server->linger.context)
		return error_set(err, ESTALE, "the daemon was started in another context");
	if (context_take_environment(context, err) < 0 ||
	    session_load_policy(daemon->session, &policy, err) < 0)
		return error_result(err);
	if (!policy_equal(policy, daemon->policy) || sum_grants(policy) != server->linger.grants)
		return error_set(err, ESTALE, "the host has changed what the policy means");
	return 0;
}

/* With the lock held. A reader may have kept it from resting since its last command. */
static void rest_if_due(struct server *server)
{
	const struct activity activity = activity_of(server);
	const struct lingering *linger = &server->linger;

	if (linger->time_ms && !linger->resting && !activity.is_busy && !activity.is_expecting)
		come_to_rest(server);
}

static int wake(struct server *server, const struct fields *context, struct error *err)
{
	struct lingering *linger = &server->linger;

	rest_if_due(server);
	if (!linger->resting)
		return 0;
	if (take_context(server, context, err) < 0 || tidy_up(server, err) < 0 ||
	    assembly_wake(&server->assembly, err) < 0)
		return error_result(err);
	record(server, AUDIT_START);
	linger->resting = linger->tidy = false;
	return 0;
}

int linger_wake(struct client *client, const struct fields *context, struct error *err)
{
	struct server *server = client->server;
	scoped_lock(&server->linger.lock);

	if (wake(server, context, err) < 0) {
		server_retire(server);
		return error_result(err);
	}
	client->may_run = true;
	return 0;
}

/* ---- Making room ---- */

struct rival {
	char name[SESSION_NAME_MAX + 1];
	int64_t used_ns;
};

static int latest_first(const void *left, const void *right)
{
	const struct rival *a = left, *b = right;

	return (a->used_ns < b->used_ns) - (a->used_ns > b->used_ns);
}

/* False if the session has no daemon that could linger. */
static bool examine_rival(int shelf_fd, const char *name, struct rival *ret)
{
	char path[NAME_MAX + sizeof("/" CONTROL_SOCKET)];
	struct stat st;

	(void)snprintf(path, sizeof(path), "%s/" CONTROL_SOCKET, name);
	if (faccessat(shelf_fd, path, F_OK, 0) < 0)
		return false;
	(void)snprintf(path, sizeof(path), "%s/" LOCK_FILE, name);
	if (fstatat(shelf_fd, path, &st, 0) < 0)
		return false;
	(void)snprintf(ret->name, sizeof(ret->name), "%.*s", SESSION_NAME_MAX, name);
	ret->used_ns = timespec_to_ns(st.st_mtim);
	return true;
}

/* One that is running goes on, and then does not linger. */
static void tell_to_retire(int shelf_fd, const char *name)
{
	scoped_fd dir_fd = path_open(shelf_fd, name, O_PATH | O_DIRECTORY, 0);
	scoped_message request = { 0 };
	struct error ignored = { 0 };
	scoped_fd fd = -1;

	fields_add_string(&request.fields, "request", "retire");
	if (dir_fd >= 0 &&
	    control_connect(dir_fd, CONTROL_SOCKET, &fd, &(pid_t){ 0 }, &ignored) == 0)
		(void)message_send(fd, &request, &ignored);
}

/* LINGER4. Each daemon does this as it first rests, the only time that their number grows. */
static void make_room(int home_fd)
{
	scoped_fd fd = path_open(home_fd, LIVE_DIR, O_RDONLY | O_DIRECTORY, 0);
	scoped_dir *shelf = take_fd_as_dir(&fd);
	scoped_free struct rival *rivals = NULL;
	size_t count = 0, capacity = 0;

	for (const struct dirent *entry; shelf && (entry = readdir(shelf));)
		if (array_reserve(rivals, capacity, count + 1) == 0)
			count += examine_rival(dirfd(shelf), entry->d_name, &rivals[count]);
	if (count > LINGERING_MAX)
		qsort(rivals, count, sizeof(*rivals), latest_first);
	for (size_t i = LINGERING_MAX; i < count; i++)
		tell_to_retire(dirfd(shelf), rivals[i].name);
}

/* ---- The main thread ---- */

/* What a daemon that ended would have done once its client had gone. */
static void after_first_rest(const struct server *server)
{
	const struct session *session = server->assembly.daemon.session;
	struct error err = { 0 };

	make_room(session->home_fd);
	if (server->launch.draft_policy && session_sync(session, &err) < 0)
		server_log(&err);
	home_sweep(session->home_fd);
}

/* -1 while it is awake, and 0 once it is to end. */
static int64_t time_left_ms(struct server *server)
{
	struct lingering *linger = &server->linger;
	scoped_lock(&linger->lock);

	if (!linger->resting)
		return -1;
	if (tidy_up(server, &(struct error){ 0 }) < 0)
		return 0;
	return MAX(0, (linger->end_ns - clock_ns(CLOCK_MONOTONIC)) / NS_PER_MS);
}

int linger_tend(struct server *server)
{
	linger_rest(server);

	const int64_t left_ms = time_left_ms(server);
	if (left_ms == 0)
		server_retire(server);
	if (left_ms <= 0)
		return -1;
	if (!server->linger.has_rested)
		after_first_rest(server);
	server->linger.has_rested = true;
	return (int)MIN(left_ms, INT_MAX);
}

void linger_check_store(struct server *server)
{
	if (server_is_closed(server) ||
	    faccessat(server->assembly.daemon.session->dir_fd, CONTROL_SOCKET, F_OK, 0) == 0)
		return;
	(void)usleep(DELETION_US);
	server_retire(server);
}

void linger_check_layer(struct server *server)
{
	scoped_lock(&server->linger.lock);

	if (server->linger.resting && store_was_disturbed(server->assembly.daemon.store))
		server_stop(server);
}

void linger_end(struct server *server)
{
	scoped_lock(&server->linger.lock);

	if (server->assembly.daemon.sandbox && !server->linger.resting)
		record(server, AUDIT_STOP);
	close_fd_at(&server->linger.mounts_fd);
}
