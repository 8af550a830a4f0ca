/* quirks.h - what every server has to do about libfuse's faults. */
#pragma once

#include <linux/fuse.h>

/* Older kernel headers lack it. */
#define OPCODE_STATX 52

/*
 * libfuse 3.18, if built against a C library with no statx(), never answers that request, and the
 * program that asked hangs. As one with no meaning it gets ENOSYS, and the kernel uses GETATTR.
 */
static inline void quirks_mend_request(struct fuse_in_header *request)
{
	if (request->opcode == OPCODE_STATX)
		request->opcode = 0;
}
