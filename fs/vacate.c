#include "fs/vacate.h"

#include "fs/server.h"
#include "overlay/vacate.h"

/* Its helper's process number is about to be another's. */
static int renew_replayer(struct fs *fs)
{
	replayer_stop(fs->replayer);
	replayer_free(take_ptr(fs->replayer));
	fs->replaying_pid = 0;
	return replayer_start(fs);
}

static int empty_caches(struct fs *fs)
{
	fs_rest(fs);
	replayer_drop_unwatched(fs);

	int r = overlay_clear(fs->overlay, &fs->vacancy);
	notifier_flush(fs->notifier);
	return r < 0 ? r : overlay_await_forgotten(fs->vacancy);
}

int fs_vacate(struct fs *fs)
{
	int r = empty_caches(fs);

	workers_stop(fs);
	fs->workers = NULL;
	fs->witness = NULL;
	if (r < 0)
		return r;
	return overlay_vacate(fs->vacancy) ?: renew_replayer(fs);
}

int fs_occupy(struct fs *fs, struct store *store, struct error *err)
{
	int r = overlay_occupy(fs->vacancy, store);

	vacancy_free(take_ptr(fs->vacancy));
	fs_forget_requests(fs);
	fs->has_built = false;
	fs->host_write_ns = 0;
	fs->walk_holds_until_ns = 0;
	if (r == 0)
		r = workers_start(fs);
	if (r < 0)
		return error_set(err, r, "serve the session's filesystem: %m");
	fs_catch_up(fs);
	return 0;
}
