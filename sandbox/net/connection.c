#include "sandbox/net/connection.h"

#include <sys/eventfd.h>
#include <utlist.h>

#include "base/scope.h"
#include "sandbox/net/relay.h"
#include "sandbox/net/wait.h"

void connections_init(struct connections *set)
{
	*set = (struct connections){ PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER };
}

static void *run_connection(void *argument)
{
	struct connection *connection = argument;
	struct connections *set = connection->set;

	connection->serve(connection);

	scoped_lock(&set->lock);
	DL_DELETE(set->list, connection);
	set->count--;
	set->cut_count -= connection->cut;
	close_fd_at(&connection->cancel_fd);
	free(connection);
	pthread_cond_broadcast(&set->one_ended);
	return NULL;
}

int connections_add(struct connections *set, struct connection *connection)
{
	scoped_lock(&set->lock);
	pthread_t thread;

	if (set->count == CONNECTIONS_MAX)
		return -EMFILE;
	connection->set = set;
	connection->cancel_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (connection->cancel_fd < 0)
		return negative_errno();

	int r = thread_start(&thread, run_connection, connection);
	if (r < 0) {
		close_fd_at(&connection->cancel_fd);
		return r;
	}
	pthread_detach(thread);
	DL_APPEND(set->list, connection);
	set->count++;
	return 0;
}

void connections_enforce(struct connections *set, const struct net_policy *policy)
{
	scoped_lock(&set->lock);
	struct connection *connection;

	DL_FOREACH(set->list, connection) {
		if (connection->cut || connection->is_allowed(connection, policy))
			continue;
		connection->cut = true;
		set->cut_count++;
		(void)eventfd_write(connection->cancel_fd, RELAY_CUT);
	}
	while (set->cut_count > 0)
		pthread_cond_wait(&set->one_ended, &set->lock);
}

void connections_finish(struct connections *set)
{
	struct connection *connection;

	pthread_mutex_lock(&set->lock);
	DL_FOREACH(set->list, connection)
		(void)eventfd_write(connection->cancel_fd, RELAY_FINISH);
	while (set->count > 0)
		pthread_cond_wait(&set->one_ended, &set->lock);
	pthread_mutex_unlock(&set->lock);

	pthread_cond_destroy(&set->one_ended);
	pthread_mutex_destroy(&set->lock);
}
