#include "tools/session/warming.h"

#include <string.h>

#include "base/path.h"
#include "sandbox/sandbox.h"

#define PLACES_FILE "warming.lock"
#define PLACE_COUNT 4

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

static int start_warming(struct daemon *daemon, void **ret_state, struct error *err)
{
	const char *wanted = getenv("SCRATCHFS_WARM");

	if (wanted && strcmp(wanted, "0") == 0)
		return 0;

	int *place_fd = malloc(sizeof(*place_fd));
	if (!place_fd)
		return error_no_memory(err);
	*ret_state = place_fd;
	*place_fd = take_place(daemon->session->home_fd);
	if (*place_fd >= 0)
		sandbox_warm(daemon->sandbox, daemon->session->workspace);
	return 0;
}

static void give_up_place(void *place_fd)
{
	close_fd_at(place_fd);
	free(place_fd);
}

const struct daemon_service warming_service = { .start = start_warming, .stop = give_up_place };
