#include "session/state/names.h"

#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "base/array.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define PLAIN_ATTEMPTS 4

static const char *const adjectives[] = {
	"amber", "bold",  "brave", "brisk", "calm",  "clear", "crisp", "deft",
	"eager", "early", "fair",  "fleet", "fond",  "glad",  "grand", "green",
	"hardy", "jolly", "keen",  "kind",  "lucky", "merry", "mild",  "neat",
	"noble", "proud", "quick", "quiet", "shy",   "sunny", "tidy",  "wise",
};

static const char *const animals[] = {
	"badger", "bison", "crane", "dingo", "eagle", "ferret", "finch", "fox",
	"gecko",  "hare",  "heron", "ibex",  "koala", "lark",	"lemur", "llama",
	"lynx",	  "mole",  "moose", "newt",  "otter", "owl",	"panda", "quail",
	"raven",  "robin", "seal",  "stoat", "swan",  "tapir",	"wren",	 "yak",
};

bool name_is_id(const char *text)
{
	return strlen(text) == SESSION_ID_LENGTH &&
	       strspn(text, "0123456789abcdef") == SESSION_ID_LENGTH;
}

int name_check(const char *name, const char *of, struct error *err)
{
	size_t length = strlen(name);

	if (length > SESSION_NAME_MAX)
		return error_set(err, EINVAL, "a %s's name may have at most %d characters", of,
				 SESSION_NAME_MAX);
	if (strspn(name, ALPHANUMERIC) == 0 || strspn(name, ALPHANUMERIC "._-") != length)
		return error_set(err, EINVAL,
				 "'%s' cannot name a %s: start with a letter or digit, and "
				 "go on with those, '.', '_' and '-'",
				 name, of);
	return 0;
}

/* A name must be safe in a path, in a shell command, and in a git branch. */
int session_check_name(const char *name, struct error *err)
{
	size_t length = strlen(name);

	if (name_check(name, "session", err) < 0)
		return error_result(err);
	if (strstr(name, "..") || name[length - 1] == '.' ||
	    (length > strlen(".lock") && strcmp(name + length - strlen(".lock"), ".lock") == 0))
		return error_set(err, EINVAL,
				 "'%s' cannot name a session: it may not hold '..', or end in '.' "
				 "or '.lock'",
				 name);
	if (name_is_id(name))
		return error_set(err, EINVAL, "'%s' cannot name a session: it looks like an id",
				 name);
	return 0;
}

static int random_number(uint64_t *ret, struct error *err)
{
	if (TEMP_FAILURE_RETRY(getrandom(ret, sizeof(*ret), 0)) != sizeof(*ret))
		return error_set(err, errno, "get a random number: %m");
	return 0;
}

int name_choose_id(struct session *session, struct error *err)
{
	uint64_t number = 0;

	int r = random_number(&number, err);
	if (r == 0)
		(void)snprintf(session->id, sizeof(session->id), "%016" PRIx64, number);
	return r;
}

int name_choose_memorable(struct session *session, unsigned attempt, struct error *err)
{
	uint64_t number = 0;

	int r = random_number(&number, err);
	if (r < 0)
		return r;

	int length = snprintf(session->name, sizeof(session->name), "%s-%s",
			      adjectives[number % ARRAY_SIZE(adjectives)],
			      animals[(number >> 16) % ARRAY_SIZE(animals)]);
	if (attempt >= PLAIN_ATTEMPTS)
		(void)snprintf(session->name + length, sizeof(session->name) - (size_t)length,
			       "-%" PRIu64, (number >> 32) % 10000);
	return 0;
}
