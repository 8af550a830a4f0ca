#include "session/daemon/recorder.h"

#include <stdatomic.h>
#include <string.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/clock.h"
#include "fs/witness.h"
#include "policy/route/route.h"
#include "sandbox/sandbox.h"
#include "session/steps/draft.h"
#include "session/steps/housekeeping.h"

/* Between two of an agent's edits lies a request to its model; within one, a few system calls. */
#define AGENT_PAUSE_NS (10 * NS_PER_MS)
#define COMMAND_PAUSE_NS NS_PER_SECOND

/* A step with this many changes is bulk work, which only a long pause ends. */
#define BULK_CHANGES 64
#define BULK_PAUSE_NS (30 * NS_PER_SECOND)

/* A call begins so many steps at most, and a command so many by rewriting its own files. */
#define STEPS_PER_CALL_MAX 3
#define REWRITES_PER_COMMAND_MAX 10

/* A thread's id is not used again, nor does it execute another program, much sooner. */
#define THREAD_KNOWN_NS (250 * NS_PER_MS)

#define MAPPED_WRITE_WAIT_S 3

struct thread {
	uint32_t tid;
	int64_t seen_ns;
	struct origin origin;
};

struct writer {
	struct origin origin;
	unsigned steps, rewrites;
	uint64_t used; /* the ticket of its latest step */
};

/* A path that an origin has changed. Forgetting one costs a line of the timeline, or a step. */
struct changed_path {
	uint64_t hash, ticket;
};

struct recorder {
	struct daemon *daemon;
	struct fs_witness witness;
	char *home;
	int proc_fd;
	uint64_t seed;

	/* The pid of the present step's origin, above its number if it has changes. */
	_Atomic uint64_t present;

	pthread_mutex_t lock; /* guards the rest; taken before the overlay's */
	struct draft draft;
	uint64_t ticket; /* counts drafts */
	struct origin origin;
	bool tentative;	   /* it has only HOUSEKEEPING_IF_AGENT so far */
	bool settled;	   /* its last change could be the end of an edit */
	bool placeholders; /* an agent has only made empty dotfiles, as it does for its sandbox */
	unsigned changes;
	int64_t changed_ns;

	struct thread threads[32];
	struct writer writers[32];
	struct changed_path marks[2048];
};

static bool is_in_doubt(const struct recorder *recorder)
{
	return recorder->tentative || recorder->placeholders;
}

static void announce(struct recorder *recorder)
{
	const struct draft *draft = &recorder->draft;
	const bool listed = draft->number && !is_in_doubt(recorder) && draft_has_changes(draft);

	recorder->present = listed ? (uint64_t)recorder->origin.pid << 32 | draft->number : 0;
}

/* ---- What is remembered ---- */

/* Reads /proc with nothing locked: that can wait for a process which waits for another request. */
static int find_origin(struct recorder *recorder, uint32_t tid, int64_t now_ns, struct origin *ret)
{
	struct thread *thread = &recorder->threads[tid % ARRAY_SIZE(recorder->threads)];

	pthread_mutex_lock(&recorder->lock);
	const struct origin present = recorder->origin;
	const bool known = thread->tid == tid && now_ns - thread->seen_ns < THREAD_KNOWN_NS;
	*ret = thread->origin;
	pthread_mutex_unlock(&recorder->lock);
	if (known)
		return 0;

	int r = origin_find(recorder->proc_fd, tid, present.is_shell ? &present : NULL, ret);
	if (r < 0 || ret->by_sandbox) /* which is about to execute the call */
		return r;

	scoped_lock(&recorder->lock);
	*thread = (struct thread){ tid, now_ns, *ret };
	return 0;
}

static struct writer *find_writer(struct recorder *recorder, const struct origin *origin)
{
	struct writer *oldest = recorder->writers;

	for (size_t i = 0; i < ARRAY_SIZE(recorder->writers); i++) {
		struct writer *writer = &recorder->writers[i];

		if (origin_equal(&writer->origin, origin))
			oldest = writer;
		if (origin_equal(&oldest->origin, origin))
			break;
		if (writer->used < oldest->used)
			oldest = writer;
	}
	if (!origin_equal(&oldest->origin, origin))
		*oldest = (struct writer){ *origin };
	oldest->used = recorder->ticket + 1;
	return oldest;
}

/* Notes the path, and returns the ticket under which the origin last changed it, or 0. */
static uint64_t mark(struct recorder *recorder, const struct origin *origin, const char *path,
		     uint64_t ticket)
{
	const uint64_t hash = XXH3_64bits_withSeed(
		path, strlen(path), recorder->seed + (origin->start_ticks << 32 | origin->pid));
	struct changed_path *slot = &recorder->marks[hash % ARRAY_SIZE(recorder->marks)];
	const uint64_t earlier = slot->hash == hash ? slot->ticket : 0;

	if (ticket)
		*slot = (struct changed_path){ hash, ticket };
	return earlier;
}

/* ---- Deciding ---- */

static bool makes(const struct fs_change *change)
{
	return change->act == FS_MAKE || change->act == FS_MAKE_DIRECTORY;
}

/* Workers of one pool, such as a program's forks, share a step. */
static bool belongs_to_present(const struct recorder *recorder, const struct origin *origin)
{
	const struct origin *present = &recorder->origin;

	if (!recorder->draft.number)
		return false;
	if (origin_equal(present, origin))
		return true;
	return origin->kind == ORIGIN_CALL && present->kind == ORIGIN_CALL && !origin->is_shell &&
	       !present->is_shell && origin->parent == present->parent &&
	       strcmp(origin->program, present->program) == 0 &&
	       origin_is_alive(recorder->proc_fd, present);
}

static bool follows_a_pause(const struct recorder *recorder, const struct fs_change *change,
			    int64_t now_ns)
{
	const enum origin_kind kind = recorder->origin.kind;
	int64_t pause_ns = kind == ORIGIN_AGENT ? AGENT_PAUSE_NS : COMMAND_PAUSE_NS;

	if (recorder->changes >= BULK_CHANGES)
		pause_ns = BULK_PAUSE_NS;
	if (kind == ORIGIN_CALL || now_ns - recorder->changed_ns <= pause_ns)
		return false;
	if (makes(change) || change->act == FS_REMOVE)
		return recorder->settled || recorder->placeholders;
	return recorder->settled && (change->act == FS_TRUNCATE || change->act == FS_OVERWRITE);
}

static bool is_background(struct recorder *recorder, const struct origin *origin,
			  const struct fs_change *change)
{
	struct writer *writer = find_writer(recorder, origin);
	const bool again = mark(recorder, origin, change->path, 0);

	if (again && change->act == FS_WRITE)
		return true;
	if (origin->kind == ORIGIN_CALL)
		return again || writer->steps++ >= STEPS_PER_CALL_MAX;
	return origin->kind == ORIGIN_COMMAND && again &&
	       writer->rewrites++ >= REWRITES_PER_COMMAND_MAX;
}

/* An agent's sandbox makes these for each call, and it or the agent removes them afterwards. */
static bool concerns_mount_point(struct recorder *recorder, const struct origin *origin,
				 const struct fs_change *change)
{
	static const struct origin any_sandbox;

	if (origin->by_sandbox)
		(void)mark(recorder, &any_sandbox, change->path, UINT64_MAX);
	else if (origin->kind != ORIGIN_AGENT || change->act != FS_REMOVE)
		return false;
	return mark(recorder, &any_sandbox, change->path, 0);
}

static void end_step(struct recorder *recorder)
{
	if (is_in_doubt(recorder))
		draft_abandon(&recorder->draft);
	else
		draft_end(&recorder->draft);
	recorder->tentative = false;
	announce(recorder);
}

static uint64_t begin_step(struct recorder *recorder, const struct origin *origin, bool tentative)
{
	scoped_buffer command = { 0 };

	end_step(recorder);
	if (origin->kind != ORIGIN_AGENT)
		(void)origin_describe(recorder->proc_fd, origin, &command);
	if (!draft_begin(&recorder->draft, command.data ?: ""))
		return 0;
	recorder->origin = *origin;
	recorder->tentative = tentative;
	recorder->settled = false;
	recorder->placeholders = origin->kind == ORIGIN_AGENT;
	recorder->changes = 0;
	return ++recorder->ticket;
}

/*
 * The holder of the lock may be reading /proc of a process that is waiting for its mapped pages to
 * be written. So such a write waits only a while, and then goes unlisted.
 */
static bool lock_for(struct recorder *recorder, const struct fs_change *change)
{
	const struct timespec deadline = { time(NULL) + MAPPED_WRITE_WAIT_S };

	return (change->tid ? pthread_mutex_lock(&recorder->lock)
			    : pthread_mutex_timedlock(&recorder->lock, &deadline)) == 0;
}

/* It names no process. It is the present step's if that is alive, or else like an agent's edit. */
static uint64_t intends_mapped_write(struct recorder *recorder, const struct fs_change *change)
{
	static const struct origin nobody = { .kind = ORIGIN_AGENT };
	char pid[sizeof("4294967295")];
	uint64_t ticket = 0;

	if (housekeeping_judge(policy_terms(recorder->daemon->policy), recorder->home, nobody.kind,
			       change->path, false) == HOUSEKEEPING_YES ||
	    !lock_for(recorder, change))
		return 0;

	(void)snprintf(pid, sizeof(pid), "%u", recorder->origin.pid);
	if (recorder->draft.number && !recorder->tentative &&
	    (!recorder->origin.pid || faccessat(recorder->proc_fd, pid, F_OK, 0) == 0))
		ticket = recorder->ticket;
	else if (!is_background(recorder, &nobody, change))
		ticket = begin_step(recorder, &nobody, false);
	pthread_mutex_unlock(&recorder->lock);
	return ticket;
}

static uint64_t intends(void *context, const struct fs_change *change)
{
	struct recorder *recorder = context;
	const struct policy *policy = recorder->daemon->policy;
	const int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	const char *path = change->to ?: change->path;
	const struct verdict verdict = policy_judge_own(policy, path);
	struct origin origin;

	if ((verdict.route == ROUTE_ASK ? verdict.approved : verdict.route) != ROUTE_LAYER)
		return 0;
	if (!change->tid)
		return intends_mapped_write(recorder, change);
	if (find_origin(recorder, change->tid, now_ns, &origin) < 0)
		return 0;

	const enum housekeeping housekeeping =
		housekeeping_judge(policy_terms(policy), recorder->home, origin.kind, path,
				   change->act == FS_MAKE_DIRECTORY);
	if (housekeeping == HOUSEKEEPING_YES)
		return 0;

	scoped_lock(&recorder->lock);
	if (concerns_mount_point(recorder, &origin, change))
		return 0;

	const bool belongs = belongs_to_present(recorder, &origin);
	if (housekeeping == HOUSEKEEPING_IF_AGENT && !recorder->draft.number)
		return begin_step(recorder, &origin, true);
	if (housekeeping == HOUSEKEEPING_IF_AGENT)
		return belongs && recorder->tentative ? recorder->ticket : 0;
	if (belongs && !recorder->tentative && !follows_a_pause(recorder, change, now_ns))
		return recorder->ticket;
	if (!is_background(recorder, &origin, change))
		return begin_step(recorder, &origin, false);
	return belongs ? recorder->ticket : 0;
}

static void add_path(struct recorder *recorder, enum timeline_kind kind, const char *path)
{
	const bool listed =
		mark(recorder, &recorder->origin, path, recorder->ticket) == recorder->ticket;

	if (!listed || kind != TIMELINE_CHANGED)
		draft_add(&recorder->draft, kind, path);
	else
		draft_add_again(&recorder->draft, path);
}

static void add_change(struct recorder *recorder, const struct fs_change *change)
{
	if (makes(change))
		add_path(recorder, TIMELINE_MADE, change->path);
	else if (change->act == FS_REMOVE || change->act == FS_RENAME)
		add_path(recorder, TIMELINE_REMOVED, change->path);
	else
		add_path(recorder, TIMELINE_CHANGED, change->path);

	if (change->to && change->replaces)
		add_path(recorder, TIMELINE_REMOVED, change->to);
	if (change->to)
		add_path(recorder, TIMELINE_MOVED_IN, change->to);

	if (change->act != FS_TRUNCATE)
		recorder->settled = !makes(change);
	recorder->placeholders &= makes(change) && strrchr(change->path, '/')[1] == '.';
	recorder->changes += recorder->changes < BULK_CHANGES && change->act != FS_WRITE &&
			     change->act != FS_OVERWRITE;
	recorder->changed_ns = clock_ns(CLOCK_MONOTONIC);
	announce(recorder);
}

static void done(void *context, const struct fs_change *change, uint64_t ticket)
{
	struct recorder *recorder = context;

	if (!lock_for(recorder, change))
		return;

	/* If another step began meanwhile, the layer has this change on either side of that. */
	if (ticket == recorder->ticket && recorder->draft.number)
		add_change(recorder, change);
	pthread_mutex_unlock(&recorder->lock);
}

/* ---- The service ---- */

void recorder_end_step(struct recorder *recorder)
{
	if (!recorder)
		return;

	scoped_lock(&recorder->lock);
	recorder->tentative = false;
	end_step(recorder);
}

void recorder_after_command(struct recorder *recorder)
{
	if (!recorder)
		return;

	scoped_lock(&recorder->lock);
	if (!recorder->draft.number || origin_is_alive(recorder->proc_fd, &recorder->origin))
		return;
	recorder->tentative = false;
	end_step(recorder);
}

uint64_t recorder_name_step(struct recorder *recorder, uint32_t tid, struct buffer *command)
{
	struct origin origin;

	if (!recorder || origin_find(recorder->proc_fd, tid, NULL, &origin) < 0 ||
	    origin_describe(recorder->proc_fd, &origin, command) < 0)
		return 0;

	const uint64_t present = recorder->present;
	return present >> 32 == origin.pid ? (uint32_t)present : 0;
}

/* Brings the timeline up to date for a reader. */
static int publish_steps(const struct daemon_call *call, maybe_unused struct error *err)
{
	struct recorder *recorder = call->state;

	if (!recorder)
		return 0;
	recorder_after_command(recorder);

	scoped_lock(&recorder->lock);
	if (!is_in_doubt(recorder))
		draft_publish(&recorder->draft);
	fields_add_decimal(&call->reply->fields, "under-way", recorder->present != 0);
	return 0;
}

static int start_recording(struct daemon *daemon, void **ret_state, struct error *err)
{
	const char *wanted = getenv("SCRATCHFS_STEPS"), *home = getenv("HOME");

	if (wanted && strcmp(wanted, "0") == 0)
		return 0;

	struct recorder *recorder = calloc(1, sizeof(*recorder));
	if (!recorder)
		return error_no_memory(err);
	recorder->daemon = daemon;
	recorder->witness = (struct fs_witness){ intends, done, recorder };
	recorder->home = home ? realpath(home, NULL) : NULL;
	recorder->proc_fd = sandbox_proc_fd(daemon->sandbox);
	recorder->seed = (uint64_t)clock_ns(CLOCK_MONOTONIC);
	recorder->draft = (struct draft){ daemon->overlay, daemon->session->dir_fd, -1 };
	pthread_mutex_init(&recorder->lock, NULL);

	*ret_state = daemon->recorder = recorder;
	fs_set_witness(daemon->fs, &recorder->witness);
	return 0;
}

static void end_last_step(void *state)
{
	recorder_end_step(state);
}

static void stop_recording(void *state)
{
	struct recorder *recorder = state;

	recorder->daemon->recorder = NULL;
	draft_free(&recorder->draft);
	free(recorder->home);
	free(recorder);
}

const struct daemon_service steps_service = {
	.start = start_recording,
	.halt = end_last_step,
	.stop = stop_recording,
	.requests = (const struct daemon_request[]){ { "steps", publish_steps }, { 0 } },
};
