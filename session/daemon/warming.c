#include "session/daemon/warming.h"

#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>

#include "base/path.h"
#include "fs/fs.h"
#include "sandbox/sandbox.h"

#define PLACES_FILE "warming.lock"
#define PLACE_COUNT 4
#define PAUSE_MS 10 /* also as each command starts, so a short one pays nothing for the walk */
#define CALM_REQUESTS_MAX 16 /* since the last pause began */

struct warming {
	const struct fs *fs;
	int place_fd, pace_fd;
	pthread_t pacer;
	bool started;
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

/* False if the walk ended meanwhile. */
static bool pause_walk(struct warming *warming)
{
	warming->work = fs_count_work(warming->fs);
	return poll(&(struct pollfd){ warming->pace_fd, POLLRDHUP }, 1, PAUSE_MS) == 0;
}

/*
 * Lookups and listings do not hold the walk up: they are what it saves. Work adds up from stretch
 * to stretch, because a command that waits behind the walkers does little in any one of them.
 */
static bool is_calm(struct warming *warming)
{
	return !atomic_exchange(&warming->command_started, false) &&
	       fs_count_work(warming->fs) - warming->work <= CALM_REQUESTS_MAX;
}

static void *pace(void *context)
{
	struct warming *warming = context;
	bool walking = pause_walk(warming);
	char byte;

	while (walking && read(warming->pace_fd, &byte, 1) == 1) {
		while (walking && !is_calm(warming))
			walking = pause_walk(warming);
		(void)send(warming->pace_fd, &byte, 1, MSG_NOSIGNAL);
	}
	return NULL;
}

static int start_warming(struct daemon *daemon, void **ret_state, struct error *err)
{
	const char *wanted = getenv("SCRATCHFS_WARM");

	if (wanted && strcmp(wanted, "0") == 0)
		return 0;

	struct warming *warming = malloc(sizeof(*warming));
	if (!warming)
		return error_no_memory(err);
	*warming = (struct warming){ daemon->fs, take_place(daemon->session->home_fd), -1 };
	*ret_state = warming;
	if (warming->place_fd >= 0)
		warming->pace_fd = sandbox_warm(daemon->sandbox, daemon->session->workspace);
	if (warming->pace_fd >= 0)
		warming->started = pthread_create(&warming->pacer, NULL, pace, warming) == 0;
	return 0;
}

static int make_way(void *state, maybe_unused struct error *err)
{
	struct warming *warming = state;

	if (warming)
		warming->command_started = true;
	return 0;
}

static void end_pacing(void *state)
{
	struct warming *warming = state;

	if (!warming->started)
		return;
	(void)shutdown(warming->pace_fd, SHUT_RDWR);
	pthread_join(warming->pacer, NULL);
}

static void give_up_place(void *state)
{
	struct warming *warming = state;

	close_fd_at(&warming->pace_fd);
	close_fd_at(&warming->place_fd);
	free(warming);
}

const struct daemon_service warming_service = {
	.start = start_warming,
	.before_command = make_way,
	.halt = end_pacing,
	.stop = give_up_place,
};
