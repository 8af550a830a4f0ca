#include "journal/archive/digest.h"

#include "journal/changes/content.h"

static int add_piece(const char *data, size_t size, void *sum)
{
	SHA256Update(sum, (const uint8_t *)data, size);
	return 0;
}

int digest_of_side(const struct change_list *list, const struct change_side *side,
		   struct digest *ret)
{
	SHA2_CTX sum;

	SHA256Init(&sum);

	int r = content_stream(list, side, add_piece, &sum);
	if (r == 0)
		(void)SHA256End(&sum, ret->text);
	return r;
}
