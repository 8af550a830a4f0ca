/*
 * The log is a heading with its version, and then a line (line.h) for each event: its stamp,
 * kind, target, detail and rule; and where it has any of them, its id, whether it deletes, its step
 * and its command. Each is one write to a file opened for appending.
 */
#include "policy/audit/audit.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/codec.h"
#include "base/io.h"
#include "base/path.h"
#include "policy/line.h"
#include "policy/quote.h"
#include "policy/secrets/secret.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/*
 * The size of the log at which writes are no longer recorded: about 150,000 of them. Connections
 * and then refusals have more room, so that a flood of one kind does not hide the next.
 */
#define BUDGET_BYTES ((uint64_t)16 << 20)
#define CONNECT_BUDGET_BYTES (BUDGET_BYTES + ((uint64_t)4 << 20))
#define REFUSAL_BUDGET_BYTES (BUDGET_BYTES + ((uint64_t)8 << 20))

/* A longer path or command line is cut. */
#define TARGET_BYTES_MAX 8192

/* Recent events are remembered by hash. One that has been pushed out is recorded once more. */
#define RECENT_SLOTS 4096

struct audit {
	int fd;
	uint64_t seed;
	pthread_mutex_t namer_lock; /* for the next two */
	audit_namer *name;
	void *context;
	pthread_mutex_t lock; /* for the rest */
	uint64_t size;	      /* of the file, but for what other processes have added */
	uint64_t dropped;
	bool is_cut; /* the last write failed, perhaps halfway */
	uint64_t recent[RECENT_SLOTS];
};

static const char *const kind_names[] = {
	[AUDIT_COMMAND] = "command", [AUDIT_EXIT] = "exit",	      [AUDIT_WRITE] = "write",
	[AUDIT_CONNECT] = "connect", [AUDIT_REFUSAL] = "refusal",     [AUDIT_GRANT] = "grant",
	[AUDIT_REVOKE] = "revoke",   [AUDIT_ALLOW] = "allow",	      [AUDIT_DISALLOW] = "disallow",
	[AUDIT_POLICY] = "policy",   [AUDIT_REQUEST] = "request",     [AUDIT_APPROVE] = "approve",
	[AUDIT_DENY] = "deny",	     [AUDIT_COMMIT] = "commit",	      [AUDIT_UNDO] = "undo",
	[AUDIT_DISCARD] = "discard", [AUDIT_SNAPSHOT] = "snapshot",   [AUDIT_RESTORE] = "restore",
	[AUDIT_FORK] = "fork",	     [AUDIT_START] = "start",	      [AUDIT_STOP] = "stop",
	[AUDIT_DROPPED] = "dropped", [AUDIT_UNDISCARD] = "undiscard", [AUDIT_EXPORT] = "export",
	[AUDIT_IMPORT] = "import",
};

const char *audit_kind_name(enum audit_kind kind)
{
	return kind_names[kind];
}

struct audit_stamp audit_stamp(int64_t time_ns, const char *rest, size_t length)
{
	struct audit_stamp stamp;

	(void)snprintf(stamp.text, sizeof(stamp.text), "%" PRId64 " #%08" PRIx32, time_ns,
		       (uint32_t)checksum(rest, length, (uint64_t)time_ns));
	return stamp;
}

/* Starts a new log, or a new line after one that a crash or a full disk cut short. */
static int prepare(int fd, uint64_t *ret_size)
{
	struct stat st;
	char last = '\n';

	if (fstat(fd, &st) < 0)
		return negative_errno();
	*ret_size = (uint64_t)st.st_size;
	if (st.st_size == 0)
		return io_write(fd, AUDIT_HEADING "\n", strlen(AUDIT_HEADING "\n"));
	(void)io_read_at(fd, &last, 1, *ret_size - 1);
	return last == '\n' ? 0 : io_write(fd, AUDIT_CUT_MARK "\n", strlen(AUDIT_CUT_MARK "\n"));
}

int audit_open(int dir_fd, struct audit **ret, struct error *err)
{
	scoped_fd fd = path_open(dir_fd, AUDIT_FILE, O_RDWR | O_APPEND | O_CREAT, 0600);
	uint64_t size = 0;

	int r = fd < 0 ? fd : prepare(fd, &size);
	if (r < 0)
		return error_set(err, r, "open the audit log: %m");

	struct audit *audit = calloc(1, sizeof(*audit));
	if (!audit)
		return error_no_memory(err);
	if (getrandom(&audit->seed, sizeof(audit->seed), GRND_NONBLOCK) < 0)
		audit->seed = (uint64_t)clock_ns(CLOCK_MONOTONIC);
	audit->fd = take_fd(&fd);
	audit->size = size;
	pthread_mutex_init(&audit->lock, NULL);
	pthread_mutex_init(&audit->namer_lock, NULL);
	*ret = audit;
	return 0;
}

static int append(struct audit *audit, const struct audit_event *event)
{
	scoped_free char *target = strndup(event->target ?: "", TARGET_BYTES_MAX);
	scoped_buffer rest = { 0 }, line = { 0 };
	char id[sizeof("18446744073709551615")], step[sizeof(id)];
	const bool is_long = event->id || event->step || event->command;
	const char *fields[] = {
		"", kind_names[event->kind],	     target, event->detail, event->rule,
		id, event->deletes ? "deletes" : "", step,   event->command
	};

	(void)snprintf(id, sizeof(id), "%" PRIu64, event->id);
	(void)snprintf(step, sizeof(step), "%" PRIu64, event->step);
	if (!target ||
	    line_add(&rest, fields, is_long ? ARRAY_SIZE(fields) : AUDIT_SHORT_FIELDS) < 0 ||
	    buffer_printf(&line, "%s%s%s", audit->is_cut ? AUDIT_CUT_MARK "\n" : "",
			  audit_stamp(clock_ns(CLOCK_REALTIME), rest.data, rest.size - 1).text,
			  rest.data) < 0)
		return -ENOMEM;
	audit->size += line.size;

	const int r = io_write(audit->fd, line.data, line.size);
	audit->is_cut = r < 0;
	return r;
}

static void report_dropped(struct audit *audit)
{
	char count[sizeof("18446744073709551615")];

	(void)snprintf(count, sizeof(count), "%" PRIu64, audit->dropped);
	if (audit->dropped > 0 &&
	    append(audit, &(struct audit_event){ AUDIT_DROPPED, .detail = count }) == 0)
		audit->dropped = 0;
}

void audit_close(struct audit *audit)
{
	if (!audit)
		return;
	report_dropped(audit);
	close_fd_at(&audit->fd);
	pthread_mutex_destroy(&audit->lock);
	pthread_mutex_destroy(&audit->namer_lock);
	free(audit);
}

/* 0 for what the user does. */
static uint64_t budget_of(enum audit_kind kind)
{
	switch (kind) {
	case AUDIT_WRITE:
		return BUDGET_BYTES;
	case AUDIT_CONNECT:
		return CONNECT_BUDGET_BYTES;
	case AUDIT_REFUSAL:
	case AUDIT_REQUEST:
	case AUDIT_DENY: /* silence causes it too */
		return REFUSAL_BUDGET_BYTES;
	default:
		return 0;
	}
}

static bool is_repeat(struct audit *audit, const struct audit_event *event)
{
	const char *target = event->target ?: "", *detail = event->detail ?: "";
	uint64_t hash = XXH64(detail, strlen(detail), audit->seed + event->kind);

	hash = XXH64(target, strlen(target), hash);

	scoped_lock(&audit->lock);
	if (audit->recent[hash % RECENT_SLOTS] == hash)
		return true;
	audit->recent[hash % RECENT_SLOTS] = hash;
	return false;
}

void audit_set_namer(struct audit *audit, audit_namer *name, void *context)
{
	scoped_lock(&audit->namer_lock);

	audit->name = name;
	audit->context = context;
}

static void name_step(struct audit *audit, struct audit_event *event, struct buffer *command)
{
	if (event->command || (event->kind != AUDIT_CONNECT && event->kind != AUDIT_REFUSAL))
		return;

	scoped_lock(&audit->namer_lock);
	event->step = audit->name ? audit->name(audit->context, command) : 0;
	event->command = command->data;
}

void audit_record(struct audit *audit, const struct audit_event *event)
{
	const uint64_t budget = budget_of(event->kind);
	struct audit_event named = *event;
	scoped_buffer command = { 0 };

	if (budget && event->kind <= AUDIT_REFUSAL && is_repeat(audit, event))
		return;
	name_step(audit, &named, &command);

	scoped_lock(&audit->lock);
	if (!budget)
		report_dropped(audit);
	if ((budget && audit->size >= budget) || append(audit, &named) < 0)
		audit->dropped++;

	/* Each command's refusals are summed up when it ends, so they are news again. */
	if (event->kind == AUDIT_COMMAND)
		memset(audit->recent, 0, sizeof(audit->recent));
}

int audit_describe_command(struct buffer *text, char *const *argv)
{
	scoped_buffer line = { 0 };
	int r = 0;

	for (; r == 0 && *argv && line.size < TARGET_BYTES_MAX; argv++)
		r = quote_word(&line, *argv);
	return r < 0 ? r : secret_redact(text, line.data ?: "");
}

int audit_note(int dir_fd, const struct audit_event *event, struct error *err)
{
	struct audit *audit;

	if (audit_open(dir_fd, &audit, err) < 0)
		return error_result(err);

	int r = append(audit, event);
	audit_close(audit);
	return r < 0 ? error_set(err, r, "write the audit log: %m") : 0;
}
