/* relay.h - carrying one TCP connection's bytes, its half-closes and its reset, both ways. */
#pragma once

/* What another thread adds to a connection's cancel_fd. */
enum relay_order {
	RELAY_FINISH = 1, /* once: the session has ended, so deliver what it sent and stop */
	RELAY_CUT = 2,	  /* reset both ends now */
};

/*
 * Takes two connected, non-blocking sockets, and returns when they are ready to be closed. The
 * thread must block SIGPIPE.
 */
void net_relay_run(int inside_fd, int outside_fd, int cancel_fd);

/* Sets the options that the relay gives each of its sockets. */
void net_relay_tune(int fd);
