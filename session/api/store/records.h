/*
 * records.h - mending the file that says what a session is, without which it cannot be opened.
 *
 * It is short and has a checksum, so one changed byte can be found by trying them all.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/*
 * Gives 1 if any has one changed byte, else 0, and with `repair` changes that back.
 * It looks at the session `name`, which may be NULL, and at the
 * workspace's, discarded ones included.
 */
int records_examine(int home_fd, const char *workspace, const char *name, bool repair,
		    struct error *err);
