#include "journal/changes/text/library.h"

#include <git2.h>
#include <pthread.h>

static int started;

static void start_once(void)
{
	started = git_libgit2_init();
}

int library_start(struct error *err)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, start_once);
	return started < 0 ? error_set(err, EIO, "libgit2 could not be started") : 0;
}

int library_error(struct error *err, const char *doing)
{
	const git_error *last = git_error_last();

	if (last && last->klass == GIT_ERROR_NOMEMORY)
		return error_no_memory(err);
	return error_set(err, EIO, "%s: %s", doing, last ? last->message : "libgit2 failed");
}
