/* report.h - the page as a file, with the session's changes in it. */
#pragma once

#include "session/state/session.h"

/* A regular file appears whole, or stays as it was. */
int report_write(const struct session *session, const char *path, bool ignored, struct error *err);
