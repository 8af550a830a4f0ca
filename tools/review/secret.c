#include "tools/review/secret.h"

#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

int secret_make(struct secret *ret, struct error *err)
{
	unsigned char bytes[SECRET_BYTES];

	if (TEMP_FAILURE_RETRY(getrandom(bytes, sizeof(bytes), 0)) != sizeof(bytes))
		return error_set(err, errno, "get random bytes: %m");
	for (size_t i = 0; i < sizeof(bytes); i++)
		(void)snprintf(ret->text + 2 * i, sizeof("ff"), "%02x", bytes[i]);
	return 0;
}

bool secret_matches(const struct secret *secret, const char *text, const char *rest)
{
	const size_t length = sizeof(secret->text) - 1;
	volatile unsigned char difference = 0;

	if (strlen(text) < length)
		return false;
	for (size_t i = 0; i < length; i++)
		difference |= (unsigned char)(secret->text[i] ^ text[i]);
	return difference == 0 && strcmp(text + length, rest) == 0;
}
