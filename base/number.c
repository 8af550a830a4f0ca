#include "base/number.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool number_parse(const char *text, uint64_t max, uint64_t *ret)
{
	if (!text[0] || text[strspn(text, "0123456789")])
		return false;

	errno = 0;
	const uint64_t number = strtoull(text, NULL, 10);
	if (errno != 0 || number > max)
		return false;
	*ret = number;
	return true;
}
