/* confine.h - a sandbox for a git that reads what a session wrote. */
#pragma once

/*
 * Calls `run` in a child process and gives its result, or a negative errno. Programs that it starts
 * can write nowhere but beneath `writable`, open no socket or device, and signal nothing outside.
 */
int confine_call(const char *writable, int (*run)(const void *context), const void *context);
