/* kernel.h - the kernel's small files and a process's descriptors. Failures are -errno. */
#pragma once

#include <dirent.h>
#include <stdint.h>
#include <sys/types.h>

/* Reads at most size - 1 bytes, as a string. */
int kernel_read(int dir_fd, const char *path, char *text, size_t size);

/* The number that the file starts with, or `fallback` if it cannot be read. */
int64_t kernel_number(int dir_fd, const char *path, int64_t fallback);

/* The number after `key` at the start of a line, or `fallback`. */
int64_t kernel_field(int dir_fd, const char *path, const char *key, int64_t fallback);

/* One write() to a file that exists. */
int kernel_write(int dir_fd, const char *path, const char *fmt, ...)
	__attribute__((format(printf, 3, 4)));

/* opendir() relative to a descriptor. */
DIR *kernel_list(int dir_fd, const char *path);

/* The next name that is a number, as a process's is; NULL at the end, or if `dir` is NULL. */
const char *kernel_next_number(DIR *dir);

/* Makes the directories that lead up to the last slash of `path`, where they are missing. */
int make_parents(int dir_fd, const char *path, mode_t mode);

/* Closes every descriptor from `first` up, except those listed. Negative ones are skipped. */
void close_other_fds(unsigned first, const int *kept, size_t count);
