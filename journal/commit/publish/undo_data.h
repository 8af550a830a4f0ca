/*
 * undo_data.h - checksums of what a commit wrote and of what it displaced, and the text that it
 * wrote.
 *
 * Beside the journal, "sums" has one for the commit's note of repositories, and then one for each
 * displaced file in the order of the operations. "texts" has each text that replaced another, so
 * that an undo can merge without the session.
 */
#pragma once

#include "journal/commit/publish/script.h"

/* Of a regular file's first `size` bytes. Where its holes are makes no difference. */
int undo_data_sum_file(int fd, uint64_t size, uint64_t *ret);

/* Of a regular file or a symlink's target. */
int undo_data_sum_entry(int dir_fd, const char *name, uint64_t *ret);

/* Adds a staged file to *texts_fd, which starts as -1, if it is text. Gives 1 if so, else 0. */
int undo_data_keep_text(int dir_fd, int *texts_fd, int fd, uint64_t size, uint64_t *ret_offset);

/* Fills an empty buffer with the text of an operation that has OP_TEXT_KEPT. */
int undo_data_read_text(int dir_fd, const struct op *op, struct buffer *text);

/* For a published script whose stashes are at rest. It can be repeated. */
int undo_data_seal(int dir_fd, const struct script *script);

/*
 * -EBADMSG, naming the path, if a displaced file or a kept text is not as it was. What has no
 * checksum, because it is of the first format or the disk was full, only has to be there.
 */
int undo_data_check(int dir_fd, const struct script *script, struct error *err);
