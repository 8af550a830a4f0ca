/*
 * wait.h - the threads that work on connections, and waiting that another thread can end.
 *
 * A `cancel_fd` is an eventfd. Once it is readable, whatever takes it gives up with -ECANCELED.
 */
#pragma once

#include <poll.h>
#include <pthread.h>
#include <stdint.h>

/* With a small stack and every signal blocked: splice() would raise SIGPIPE. */
int thread_start(pthread_t *ret, void *(*run)(void *), void *argument);

/* By CLOCK_MONOTONIC. */
int64_t deadline_in(int64_t ms);

/* Polls until the deadline. fds[0] is the cancel_fd. Returns 0, -ETIMEDOUT or -ECANCELED. */
int wait_for_any(struct pollfd *fds, size_t count, int64_t deadline);
int wait_for(int fd, short events, int cancel_fd, int64_t deadline);
