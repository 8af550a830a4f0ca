/* message.h - the bytes of amendments and findings. They never reach a disk. Private. */
#pragma once

#include "overlay/amend/amend.h"

/* Its strings and buffers lie in the amendment. A buffer that was not given has NULL data. */
struct item {
	enum amend_action action;
	bool touch, has_host;
	bool changed_since;    /* so that the session's later change is to stay */
	bool awaits_rejoining; /* it stays unless an earlier item gives its directory a name */
	struct fingerprint host;
	struct {
		uint64_t dir, child, covered;
		const char *name;
	} then;		   /* the entry at the amendment's revision */
	uint64_t replaced; /* what the name had in the base, even under a remade directory */
	const char *path;
	struct buffer content, expected;
};

/* Both step from *position, which starts at 0. -EINVAL if the bytes are no such thing. */
int message_read_head(const struct buffer *amendment, size_t *position, struct amend_head *ret);
int message_read_item(const struct buffer *amendment, size_t *position, struct item *ret);

int message_add_finding(struct buffer *findings, const struct amend_finding *finding);
