/* What the overlay reports, as events of the log. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>

#include "fs/witness.h"
#include "policy/audit/audit.h"
#include "sandbox/sandbox.h"
#include "session/daemon/guard_state.h"
#include "session/daemon/recorder.h"

/* A request can reach the daemon just before its caller has gone to sleep. */
#define SLEEP_LOOKS_MAX 200

/* The system call that a thread waits in. */
struct waiting_call {
	bool creates;
	char path[PATH_MAX];
};

static ssize_t read_of_thread(int proc_fd, uint32_t tid, const char *name, char *text, size_t size,
			      uint64_t offset)
{
	char path[sizeof("4294967295/syscall")];

	(void)snprintf(path, sizeof(path), "%" PRIu32 "/%s", tid, name);

	scoped_fd fd = openat(proc_fd, path, O_RDONLY | O_CLOEXEC);
	const ssize_t count = fd < 0 ? -1 : pread(fd, text, size - 1, (off_t)offset);
	text[count > 0 ? count : 0] = '\0';
	return count;
}

static bool is_mkdir(long number)
{
#ifdef SYS_mkdir
	if (number == SYS_mkdir)
		return true;
#endif
	return number == SYS_mkdirat;
}

/* A path is the first argument, or follows a descriptor. Leaves it empty if there is no telling. */
static void read_attempt(int proc_fd, uint32_t tid, struct waiting_call *attempt)
{
	char text[256] = "running", *at;
	uint64_t arguments[3];

	*attempt = (struct waiting_call){ 0 };
	for (int looks = 0; text[0] == 'r' && looks < SLEEP_LOOKS_MAX; looks++)
		if (read_of_thread(proc_fd, tid, "syscall", text, sizeof(text), 0) > 0 &&
		    text[0] == 'r')
			sched_yield();

	const long number = strtol(text, &at, 10);
	if (at == text || number < 0)
		return;
	for (size_t i = 0; i < 3; i++)
		arguments[i] = strtoull(at, &at, 16);

	const bool is_at = (int)arguments[0] == AT_FDCWD || arguments[0] < UINT16_MAX;
	attempt->creates = is_mkdir(number) || (number == SYS_openat && arguments[2] & O_CREAT);
	(void)read_of_thread(proc_fd, tid, "mem", attempt->path, sizeof(attempt->path),
			     arguments[is_at]);
}

/* What follows the last name of `dir` in the path that the program gave, if that is plain. */
static const char *rest_beneath(const char *given, const char *dir)
{
	const char *name = strrchr(dir, '/') + 1;
	const size_t length = strlen(name);

	for (const char *at = given; length > 0 && (at = strstr(at, name)); at++) {
		const char *rest = at + length;

		if ((at > given && at[-1] != '/') || *rest != '/')
			continue;
		if (strstr(rest, "/..") || strstr(rest, "/./") || strstr(rest, "//"))
			break;
		return rest[strlen(rest) - 1] == '/' || strcmp(rest, "/.") == 0 ? "" : rest;
	}
	return "";
}

static void record_refusal(const struct daemon *daemon, const struct verdict *verdict,
			   const char *access, const char *path)
{
	scoped_buffer rule = { 0 };

	audit_record(daemon->audit, &(struct audit_event){ AUDIT_REFUSAL, path, access,
							   verdict_rule(verdict, path, &rule) });
}

static void note_refusal(void *context, enum overlay_access access, const char *path)
{
	const struct daemon *daemon = ((struct guard *)context)->daemon;
	struct verdict verdict = policy_judge_own(daemon->policy, path);

	if (access == OVERLAY_READ || verdict.route <= ROUTE_LAYER)
		verdict = policy_judge(daemon->policy, path);
	record_refusal(daemon, &verdict, access == OVERLAY_READ ? "read" : "write", path);
}

/*
 * The kernel stops at a hidden directory, and never says which file in it was wanted. The caller's
 * own arguments do. They are the session's to choose, like any path that it tries.
 */
static void note_miss(void *context, const char *path)
{
	const struct daemon *daemon = ((struct guard *)context)->daemon;
	const struct verdict verdict = policy_judge(daemon->policy, path);
	scoped_buffer wanted = { 0 };
	struct waiting_call attempt;

	if (verdict.route != ROUTE_HIDDEN) /* another workspace's transcript */
		return;
	read_attempt(sandbox_proc_fd(daemon->sandbox), fs_caller_tid(), &attempt);

	const char *rest = rest_beneath(attempt.path, path);
	if (attempt.creates && !*rest && verdict.withheld_length > 0)
		return;
	if (buffer_printf(&wanted, "%s%s", path, rest) == 0)
		record_refusal(daemon, &verdict, "read", wanted.data);
}

static void note_write(void *context, const char *path, bool on_host)
{
	struct guard *guard = context;
	const struct daemon *daemon = guard->daemon;
	const size_t length = policy_judge_own(daemon->policy, path).transcripts_length;

	if (length > 0 && path[length])
		guard_claim_transcript(guard, path, length, on_host);
	audit_record(daemon->audit,
		     &(struct audit_event){ AUDIT_WRITE, path,
					    route_name(on_host ? ROUTE_HOST : ROUTE_LAYER) });
}

uint64_t guard_name_step(void *guard, struct buffer *command)
{
	return recorder_name_step(((struct guard *)guard)->daemon->recorder, fs_caller_tid(),
				  command);
}

void guard_start_auditing(struct guard *guard)
{
	const struct overlay_hooks hooks = { note_refusal,	     note_write, guard_ask_write,
					     guard_judge_transcript, note_miss,	 guard };

	overlay_set_hooks(guard->daemon->overlay, &hooks);
	audit_set_namer(guard->daemon->audit, guard_name_step, guard);
}
