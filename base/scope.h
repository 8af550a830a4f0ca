/* scope.h - resources that are released when their variable leaves its scope. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Calls release(&variable) at the end of the scope. */
#define scoped(release) __attribute__((cleanup(release)))
#define maybe_unused __attribute__((unused))

static inline void close_fd_at(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		(void)close(*fd);
	*fd = -1;
	errno = saved;
}
#define scoped_fd scoped(close_fd_at) int

static inline void free_at(void *pointer)
{
	free(*(void **)pointer);
}
#define scoped_free scoped(free_at)

static inline void close_dir_at(DIR **dir)
{
	if (*dir)
		(void)closedir(*dir);
}
#define scoped_dir scoped(close_dir_at) DIR

/* fdopendir() that takes the descriptor only if it succeeds. A negative one gives NULL. */
static inline DIR *take_fd_as_dir(int *fd)
{
	DIR *dir = *fd < 0 ? NULL : fdopendir(*fd);

	if (dir)
		*fd = -1;
	return dir;
}

/* For streams that are only read: a writer must check fclose() itself. */
static inline void close_file_at(FILE **file)
{
	if (*file)
		(void)fclose(*file);
}
#define scoped_file scoped(close_file_at) FILE

static inline pthread_mutex_t *lock_mutex(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	return mutex;
}

static inline void unlock_mutex_at(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

/* Holds the mutex until the end of the scope. */
#define scoped_lock(mutex) \
	scoped(unlock_mutex_at) maybe_unused pthread_mutex_t *held_ = lock_mutex(mutex)

/* Both move ownership out of a scoped variable. */
static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

#define take_ptr(variable)                          \
	({                                          \
		typeof(variable) taken_ = variable; \
		(variable) = NULL;                  \
		taken_;                             \
	})
