#include "session/daemon/assembly.h"

#include <string.h>

#include "fs/vacate.h"
#include "policy/audit/audit.h"
#include "policy/policy.h"
#include "sandbox/fake_root.h"
#include "sandbox/net/inside.h"
#include "sandbox/sandbox.h"
#include "session/daemon/snapshots.h"
#include "session/state/files.h"

static int open_overlay(struct daemon *daemon, struct error *err)
{
	const struct policy_terms *terms = policy_terms(daemon->policy);
	const struct sandbox_user user = sandbox_user(terms->root);
	const struct overlay_config config = {
		.store = daemon->store,
		.policy = daemon->policy,
		.workspace = terms->workspace,
		.owners = user.identity == IDENTITY_REAL_ROOT ? OWNERS_REAL : OWNERS_PRESENTED,
		.uid = user.uid,
		.gid = user.gid,
	};

	return overlay_open(&config, &daemon->overlay, err);
}

static int create_sandbox(struct daemon *daemon, int *ret_fuse_fd, struct error *err)
{
	const struct policy_terms *terms = policy_terms(daemon->policy);
	const struct sandbox_config config = {
		.fuse_options = FS_MOUNT_OPTIONS,
		.as_root = terms->root,
		.network = terms->net.mode == NET_HOST ? SANDBOX_NETWORK_HOST : SANDBOX_NETWORK_OWN,
		.limits = { .memory_bytes = terms->limits.memory_bytes,
			    .pids = terms->limits.pids,
			    .millicpus = terms->limits.millicpus },
		.devices = terms->devices.items,
		.device_count = terms->devices.count,
	};

	return sandbox_create(&config, &daemon->sandbox, ret_fuse_fd, err);
}

static int open_store(struct assembly *assembly, const char *restore, struct error *err)
{
	struct daemon *daemon = &assembly->daemon;
	const enum store_access access = daemon->role == DAEMON_READS ? STORE_READ : STORE_WRITE;

	if (access == STORE_WRITE)
		session_forget_counts(daemon->session);
	if (session_open_layer_dir(daemon->session, &assembly->layer_fd, err) < 0)
		return error_result(err);
	if (store_open(assembly->layer_fd, access, &daemon->store, err) < 0)
		return error_wrap(err, "open session '%s'", daemon->session->name);
	return restore ? history_rewind(daemon, restore, err) : 0;
}

static int present_text(struct daemon *daemon, const char *path, mode_t mode, const char *text,
			struct error *err)
{
	return overlay_present(daemon->overlay, path, mode, text, strlen(text), err);
}

/* The layer remembers what was presented, and the policy may have changed since. */
static int present_resolver(struct daemon *daemon, struct error *err)
{
	static const char path[] = "/etc/resolv.conf";

	if (policy_terms(daemon->policy)->net.mode == NET_HOST)
		return overlay_unpresent(daemon->overlay, path, err);
	return present_text(daemon, path, S_IFREG | 0644, NET_RESOLV_CONF, err);
}

static int present_files(struct daemon *daemon, struct error *err)
{
	const struct sandbox_user user = sandbox_user(policy_terms(daemon->policy)->root);
	int r = present_resolver(daemon, err);

	for (const struct fake_root_file *file = fake_root_files; r == 0 && file->path; file++)
		if (user.identity != IDENTITY_FAKE_ROOT)
			r = overlay_unpresent(daemon->overlay, file->path, err);
		else if (fake_root_needs(file))
			r = present_text(daemon, file->path, file->mode, file->content, err);
	return r;
}

/* Takes `fuse_fd`. */
static int serve_root(struct daemon *daemon, int fuse_fd, struct error *err)
{
	enum fs_opens opens =
		policy_checks_opens(daemon->policy) ? FS_OPENS_CHECKED : FS_OPENS_UNSEEN;

	int r = fs_start(daemon->overlay, fuse_fd, opens, &daemon->fs, err);
	for (const char *const *path = sandbox_mount_points; r == 0 && *path; path++)
		r = overlay_pin_mount_point(daemon->overlay, *path, err);
	if (r == 0)
		r = sandbox_finish(daemon->sandbox, err);
	if (r == 0)
		fs_set_sandbox(daemon->fs, daemon->sandbox);
	return r;
}

static size_t count_services(void)
{
	size_t count = 0;

	while (daemon_services[count])
		count++;
	return count;
}

bool assembly_has(const struct assembly *assembly, size_t service)
{
	return assembly->daemon.role == DAEMON_RUNS || daemon_services[service]->without_sandbox;
}

static int prepare_services(struct assembly *assembly, struct error *err)
{
	int r = 0;

	assembly->states = calloc(count_services() + 1, sizeof(*assembly->states));
	if (!assembly->states)
		return error_no_memory(err);
	for (size_t i = 0; r == 0 && daemon_services[i]; i++)
		if (assembly_has(assembly, i) && daemon_services[i]->prepare)
			r = daemon_services[i]->prepare(&assembly->daemon, &assembly->states[i],
							err);
	return r;
}

static int start_services(struct assembly *assembly, struct error *err)
{
	int r = 0;

	for (size_t i = 0; r == 0 && daemon_services[i]; i++)
		if (assembly_has(assembly, i) && daemon_services[i]->start)
			r = daemon_services[i]->start(&assembly->daemon, &assembly->states[i], err);
	return r;
}

static int open_without_sandbox(struct assembly *assembly, const char *restore, struct error *err)
{
	struct daemon *daemon = &assembly->daemon;

	(void)audit_open(daemon->session->dir_fd, &daemon->audit, &(struct error){ 0 });
	if (open_store(assembly, restore, err) < 0 || open_overlay(daemon, err) < 0 ||
	    prepare_services(assembly, err) < 0)
		return error_result(err);
	return start_services(assembly, err);
}

static int furnish(struct assembly *assembly, int *fuse_fd, struct error *err)
{
	struct daemon *daemon = &assembly->daemon;

	if (open_overlay(daemon, err) < 0 || present_files(daemon, err) < 0 ||
	    prepare_services(assembly, err) < 0)
		return error_result(err);
	return serve_root(daemon, take_fd(fuse_fd), err);
}

static int occupy(struct assembly *assembly, struct error *err)
{
	struct daemon *daemon = &assembly->daemon;

	if (fs_occupy(daemon->fs, daemon->store, err) < 0 || present_files(daemon, err) < 0)
		return error_result(err);
	return prepare_services(assembly, err);
}

int assembly_open(struct assembly *assembly, const char *restore, struct error *err)
{
	struct daemon *daemon = &assembly->daemon;
	scoped_fd fuse_fd = -1;

	if (!daemon->policy && session_load_policy(daemon->session, &daemon->policy, err) < 0)
		return error_result(err);

	/* A policy of format 1 has no checksum and no spare until it is saved. */
	if (faccessat(daemon->session->dir_fd, SPARE_POLICY_FILE, F_OK, 0) < 0)
		(void)session_save_policy(daemon->session, daemon->policy, &(struct error){ 0 });
	if (daemon->role != DAEMON_RUNS)
		return open_without_sandbox(assembly, restore, err);

	const bool is_vacant = daemon->fs;
	if ((!is_vacant && create_sandbox(daemon, &fuse_fd, err) < 0) ||
	    audit_open(daemon->session->dir_fd, &daemon->audit, err) < 0 ||
	    open_store(assembly, restore, err) < 0)
		return error_result(err);
	store_set_quota(daemon->store, policy_terms(daemon->policy)->limits.disk_bytes);
	if (history_start(daemon, err) < 0 ||
	    (is_vacant ? occupy(assembly, err) : furnish(assembly, &fuse_fd, err)) < 0 ||
	    start_services(assembly, err) < 0)
		return error_result(err);
	audit_record(daemon->audit, &(struct audit_event){ AUDIT_START });
	return 0;
}

int assembly_before_command(struct assembly *assembly, struct error *err)
{
	int r = 0;

	for (size_t i = 0; r == 0 && daemon_services[i]; i++)
		if (daemon_services[i]->before_command)
			r = daemon_services[i]->before_command(assembly->states[i], err);
	if (r == 0)
		fs_catch_up(assembly->daemon.fs);
	return r;
}

void assembly_before_kill(struct assembly *assembly)
{
	for (size_t i = 0; daemon_services[i]; i++)
		if (daemon_services[i]->before_kill)
			daemon_services[i]->before_kill(assembly->states[i]);
}

void assembly_rest(struct assembly *assembly)
{
	for (size_t i = count_services(); i-- > 0;)
		if (daemon_services[i]->rest)
			daemon_services[i]->rest(assembly->states[i]);
}

int assembly_wake(struct assembly *assembly, struct error *err)
{
	if (present_files(&assembly->daemon, err) < 0)
		return error_result(err);
	fs_forget_requests(assembly->daemon.fs);
	for (size_t i = 0; daemon_services[i]; i++)
		if (daemon_services[i]->wake &&
		    daemon_services[i]->wake(assembly->states[i], err) < 0)
			return error_result(err);
	return 0;
}

static void halt_services(struct assembly *assembly)
{
	for (size_t i = count_services(); assembly->states && i-- > 0;)
		if (assembly->states[i] && daemon_services[i]->halt)
			daemon_services[i]->halt(assembly->states[i]);
}

/* The overlay is closed too, unless it is still to be served. */
static void close_session(struct assembly *assembly)
{
	struct daemon *daemon = &assembly->daemon;

	for (size_t i = count_services(); assembly->states && i-- > 0;)
		if (assembly->states[i] && daemon_services[i]->stop)
			daemon_services[i]->stop(assembly->states[i]);
	free(take_ptr(assembly->states));

	if (!daemon->fs)
		overlay_close(take_ptr(daemon->overlay));
	store_close(take_ptr(daemon->store));
	audit_close(take_ptr(daemon->audit));
	close_fd_at(&assembly->layer_fd);
}

void assembly_close_layer(struct assembly *assembly)
{
	halt_services(assembly);
	fs_stop(take_ptr(assembly->daemon.fs));
	close_session(assembly);
}

bool assembly_vacate(struct assembly *assembly)
{
	struct daemon *daemon = &assembly->daemon;

	halt_services(assembly);
	if (sandbox_renew(daemon->sandbox, &(struct error){ 0 }) < 0 || fs_vacate(daemon->fs) < 0)
		fs_stop(take_ptr(daemon->fs));
	close_session(assembly);
	return daemon->fs;
}

void assembly_close_sandbox(struct assembly *assembly)
{
	sandbox_destroy(take_ptr(assembly->daemon.sandbox));
	policy_free(take_ptr(assembly->daemon.policy));
}
