/*
 * server.h - the Model Context Protocol on stdio: one JSON-RPC message to a line.
 *
 * Tools run one at a time, in the order in which they were called. Everything else, a ping or a
 * cancellation, is answered at once.
 */
#pragma once

#include "tools/mcp/toolset.h"

/* Returns once stdin has ended and every call has been answered. */
int mcp_serve(struct toolset *toolset, struct error *err);
