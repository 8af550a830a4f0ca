#include "sandbox/net/lookup.h"

#include <netdb.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/scope.h"
#include "sandbox/net/endpoint.h"
#include "sandbox/net/wait.h"

enum {
	FRESH_MS = 2000,
	RUNNING_MAX = 4096, /* they outlive their connections, so those do not bound them */
};

struct lookup {
	atomic_uint references;
	char name[NET_NAME_MAX + 1];
	int64_t started_ns;
	int done_fd;

	atomic_bool done; /* publishes the rest */
	int failure;	  /* an EAI_ code */
	struct address_list addresses;
};

static atomic_uint running;

static void release(struct lookup **lookup)
{
	if (*lookup && --(*lookup)->references == 0) {
		close_fd_at(&(*lookup)->done_fd);
		free(*lookup);
	}
	*lookup = NULL;
}

static void *resolve(void *argument)
{
	scoped(release) struct lookup *lookup = argument;
	struct address_list *list = &lookup->addresses;
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found;

	lookup->failure = getaddrinfo(lookup->name, NULL, &hints, &found);
	if (lookup->failure == 0) {
		for (struct addrinfo *at = found; at && list->count < ADDRESSES_MAX;
		     at = at->ai_next)
			list->items[list->count++] = endpoint_from_socket(at->ai_addr).address;
		freeaddrinfo(found);
	}
	running--;
	lookup->done = true;
	(void)eventfd_write(lookup->done_fd, 1);
	return NULL;
}

static int start(const char *name, struct lookup **ret)
{
	pthread_t thread;

	if (running >= RUNNING_MAX)
		return -EAGAIN;
	scoped(release) struct lookup *lookup = calloc(1, sizeof(*lookup));
	if (!lookup)
		return -ENOMEM;

	lookup->references = 1;
	memcpy(lookup->name, name, strlen(name) + 1);
	lookup->started_ns = clock_ns(CLOCK_MONOTONIC);
	lookup->done_fd = eventfd(0, EFD_CLOEXEC);
	if (lookup->done_fd < 0)
		return negative_errno();

	lookup->references++;
	running++;
	int r = thread_start(&thread, resolve, lookup);
	if (r < 0) {
		lookup->references--;
		running--;
		return r;
	}
	pthread_detach(thread);
	*ret = take_ptr(lookup);
	return 0;
}

static bool can_serve(const struct lookup *lookup, const char *name)
{
	return lookup && strcmp(lookup->name, name) == 0 &&
	       (!lookup->done || deadline_in(-FRESH_MS) < lookup->started_ns);
}

static int join_or_start(struct lookups *lookups, const char *name, struct lookup **ret)
{
	scoped_lock(&lookups->lock);
	size_t slot = 0;

	while (slot < LOOKUPS_KEPT && !can_serve(lookups->recent[slot], name))
		slot++;
	if (slot == LOOKUPS_KEPT) {
		slot = lookups->oldest++ % LOOKUPS_KEPT;
		release(&lookups->recent[slot]);
		int r = start(name, &lookups->recent[slot]);
		if (r < 0)
			return r;
	}
	*ret = lookups->recent[slot];
	(*ret)->references++;
	return 0;
}

int lookup_name(struct lookups *lookups, const char *name, int patience_ms, int cancel_fd,
		struct address_list *ret, struct error *err)
{
	scoped(release) struct lookup *lookup = NULL;

	int r = join_or_start(lookups, name, &lookup);
	if (r == 0)
		r = wait_for(lookup->done_fd, POLLIN, cancel_fd,
			     lookup->started_ns + patience_ms * NS_PER_MS);
	if (r < 0 || !lookup->done)
		return error_set(err, r, "look up the name: %m");
	if (lookup->failure)
		return error_set(err, EHOSTUNREACH, "look up the name: %s",
				 gai_strerror(lookup->failure));

	*ret = lookup->addresses;
	return 0;
}

void lookups_free(struct lookups *lookups)
{
	for (size_t i = 0; i < LOOKUPS_KEPT; i++)
		release(&lookups->recent[i]);
}
