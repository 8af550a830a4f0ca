#include "session/daemon/warming.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>

#include "base/path.h"
#include "base/stoppable.h"
#include "fs/fs.h"
#include "sandbox/sandbox.h"

#define PLACES_FILE "warming.lock"
#define PLACE_COUNT 4
#define PAUSE_MS 10 /* also as each command starts, so a short one pays nothing for the walk */
#define CALM_REQUESTS_MAX 16 /* since the last pause began */

#define RESUME_MS 1000 /* after waking, so that short commands never start a walk */

struct warming {
	const struct daemon *daemon;
	int place_fd, pace_fd;
	atomic_bool cut_short; /* the walker may have been killed */
	bool finished;
	struct stoppable pacer;
	atomic_bool command_started; /* since the pacer last looked */
	uint64_t work;		     /* as the last pause began */
};

/* A descriptor that holds a place, or a negative number. */
static int take_place(int home_fd)
{
	scoped_fd fd = path_open(home_fd, PLACES_FILE, O_RDWR | O_CREAT, 0600);

	for (off_t place = 0; fd >= 0 && place < PLACE_COUNT; place++) {
		struct flock lock = { .l_type = F_WRLCK, .l_start = place, .l_len = 1 };

		if (fcntl(fd, F_OFD_SETLK, &lock) == 0)
			return take_fd(&fd);
	}
	return -1;
}

/* For an event of the walker's. */
static enum awakening await(const struct warming *warming, short event, int timeout_ms)
{
	return stoppable_wait(&warming->pacer, warming->pace_fd, event, timeout_ms);
}

/* False if the walk ended meanwhile. */
static bool pause_walk(struct warming *warming)
{
	warming->work = fs_count_work(warming->daemon->fs);
	return await(warming, POLLRDHUP, PAUSE_MS) == AWOKE_BY_TIMEOUT;
}

/*
 * Lookups and listings do not hold the walk up: they are what it saves. Work adds up from stretch
 * to stretch, because a command that waits behind the walkers does little in any one of them.
 */
static bool is_calm(struct warming *warming)
{
	return !atomic_exchange(&warming->command_started, false) &&
	       fs_count_work(warming->daemon->fs) - warming->work <= CALM_REQUESTS_MAX;
}

static void *pace(void *context)
{
	struct warming *warming = context;
	bool walking = pause_walk(warming);
	char byte;

	while (walking && await(warming, POLLIN, -1) == AWOKE_BY_EVENT &&
	       read(warming->pace_fd, &byte, 1) == 1) {
		while (walking && !is_calm(warming))
			walking = pause_walk(warming);
		(void)send(warming->pace_fd, &byte, 1, MSG_NOSIGNAL);
	}
	warming->finished = !warming->cut_short;
	return NULL;
}

static bool begin_walk(struct warming *warming)
{
	const struct daemon *daemon = warming->daemon;

	warming->place_fd = take_place(daemon->session->home_fd);
	if (warming->place_fd >= 0)
		warming->pace_fd = sandbox_warm(daemon->sandbox, daemon->session->workspace);
	return warming->pace_fd >= 0;
}

static void *pace_later(void *warming)
{
	return await(warming, 0, RESUME_MS) == AWOKE_BY_TIMEOUT && begin_walk(warming)
		       ? pace(warming)
		       : NULL;
}

static int start_warming(struct daemon *daemon, void **ret_state, struct error *err)
{
	const char *wanted = getenv("SCRATCHFS_WARM");

	if (wanted && strcmp(wanted, "0") == 0)
		return 0;

	struct warming *warming = malloc(sizeof(*warming));
	if (!warming)
		return error_no_memory(err);
	*warming = (struct warming){ daemon, -1, -1 };
	*ret_state = warming;
	if (begin_walk(warming))
		(void)stoppable_start(&warming->pacer, pace, warming);
	return 0;
}

static int resume_warming(void *state, maybe_unused struct error *err)
{
	struct warming *warming = state;

	if (!warming || warming->finished || warming->pacer.is_running)
		return 0;
	warming->cut_short = false;
	(void)stoppable_start(&warming->pacer, pace_later, warming);
	return 0;
}

static void note_kill(void *state)
{
	struct warming *warming = state;

	if (warming)
		warming->cut_short = true;
}

static int make_way(void *state, maybe_unused struct error *err)
{
	struct warming *warming = state;

	if (warming)
		warming->command_started = true;
	return 0;
}

static void end_walk(void *state)
{
	struct warming *warming = state;

	if (!warming)
		return;
	stoppable_stop(&warming->pacer);
	close_fd_at(&warming->pace_fd);
	close_fd_at(&warming->place_fd);
}

const struct daemon_service warming_service = {
	.start = start_warming,
	.before_command = make_way,
	.before_kill = note_kill,
	.rest = end_walk,
	.wake = resume_warming,
	.halt = end_walk,
	.stop = free,
};
