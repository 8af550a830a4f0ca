/* content.h - checking bodies against their checksums. A shared file is read once. */
#pragma once

#include "overlay/store/files/packs.h"
#include "overlay/store/large/extents.h"
#include "overlay/store/large/sums.h"

struct content_check {
	struct txn *txn;
	struct packs *packs;
	struct sums sums;
	struct table files; /* that have been read */
};

/* Borrows both. */
int content_check_init(struct content_check *check, struct txn *txn, struct packs *packs);
void content_check_free(struct content_check *check);
#define scoped_content_check scoped(content_check_free) struct content_check

/* Sets *damaged if it is. Trouble of another kind, such as permissions, is a failure. */
int content_check_body(struct content_check *check, uint64_t id, bool *damaged);
