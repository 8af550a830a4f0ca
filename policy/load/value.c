#include "policy/load/value.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "policy/load/setting.h"
#include "policy/net/net.h"

#define VALUE_DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Leaves room to turn milliseconds into nanoseconds and add them to a clock. */
#define DURATION_MAX_MS UINT64_C(1000000000000)
#define QUANTITY_MAX (UINT64_C(1) << 62)
#define NAME_LENGTH_MAX 64

struct word {
	const char *text;
	uint64_t number;
};

static const struct word modes[] = {
	{ "read-only", MODE_READ_ONLY },
	{ "scratch", MODE_SCRATCH },
	{ "direct", MODE_DIRECT },
	{ "off", MODE_OFF },
	{ 0 },
};

static const struct word networks[] = {
	{ "none", NET_NONE },
	{ "public", NET_PUBLIC },
	{ "host", NET_HOST },
	{ 0 },
};

static const struct word *find_word(const struct word *words, const char *text)
{
	for (; words->text; words++)
		if (strcasecmp(words->text, text) == 0)
			return words;
	return NULL;
}

static int choose(const struct word *words, const char *text, const char *choices, uint64_t *ret,
		  struct error *err)
{
	const struct word *word = find_word(words, text);

	if (!word)
		return error_set(err, EINVAL, "'%s' is not %s", text, choices);
	*ret = word->number;
	return 0;
}

const char *mode_name(unsigned mode)
{
	return modes[mode].text;
}

const char *network_name(unsigned mode)
{
	return networks[mode].text;
}

int value_mode(const char *text, uint64_t *ret, struct error *err)
{
	return choose(modes, text, "a mode: use scratch, direct, read-only or off", ret, err);
}

int value_network(const char *text, uint64_t *ret, struct error *err)
{
	return choose(networks, text, "a network mode: use none, public or host", ret, err);
}

int value_switch(const char *text, uint64_t *ret, struct error *err)
{
	static const struct word words[] = {
		{ "yes", 1 },	{ "true", 1 }, { "on", 1 }, { "1", 1 }, { "no", 0 },
		{ "false", 0 }, { "off", 0 },  { "0", 0 },  { 0 },
	};

	return choose(words, text, "yes or no", ret, err);
}

/* Reads a decimal number in the same way in every locale. Returns what follows it, or NULL. */
static const char *read_decimal(const char *text, long double *ret)
{
	size_t whole = strspn(text, VALUE_DIGITS);
	size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, VALUE_DIGITS) : 0;
	long double digits = 0, scale = 1;

	if (whole + fraction == 0)
		return NULL;
	for (size_t i = 0; i < whole; i++)
		digits = digits * 10 + (text[i] - '0');
	for (size_t i = 0; i < fraction; i++) {
		digits = digits * 10 + (text[whole + 1 + i] - '0');
		scale *= 10;
	}
	*ret = digits / scale;
	return text + whole + (fraction ? fraction + 1 : 0);
}

static int quantity(const struct word *units, uint64_t max, const char *text, const char *example,
		    uint64_t *ret, struct error *err)
{
	long double number = 0;

	if (strcasecmp(text, "none") == 0) {
		*ret = SETTING_UNLIMITED;
		return 0;
	}

	const char *rest = read_decimal(text, &number);
	const struct word *unit = rest ? find_word(units, rest + strspn(rest, " ")) : NULL;
	if (!unit)
		return error_set(err, EINVAL, "'%s' is not %s", text, example);

	number = number * unit->number + 0.5L;
	if (number < 1)
		return error_set(err, ERANGE, "'%s' is too small; 'none' means no limit", text);
	if (!(number <= max))
		return error_set(err, ERANGE, "'%s' is too large; 'none' means no limit", text);
	*ret = (uint64_t)number;
	return 0;
}

#define BINARY_UNIT(letter, shift)                                                  \
	{ letter, UINT64_C(1) << (shift) }, { letter "b", UINT64_C(1) << (shift) }, \
	{                                                                           \
		letter "ib", UINT64_C(1) << (shift)                                 \
	}

int value_bytes(const char *text, uint64_t *ret, struct error *err)
{
	static const struct word units[] = {
		{ "", 1 },
		{ "b", 1 },
		BINARY_UNIT("k", 10),
		BINARY_UNIT("m", 20),
		BINARY_UNIT("g", 30),
		BINARY_UNIT("t", 40),
		{ 0 },
	};

	return quantity(units, QUANTITY_MAX, text, "a size such as 512M or 2G", ret, err);
}

int value_duration_ms(const char *text, uint64_t *ret, struct error *err)
{
	static const struct word units[] = {
		{ "ms", 1 },	  { "", 1000 },	    { "s", 1000 },     { "m", 60000 },
		{ "min", 60000 }, { "h", 3600000 }, { "d", 86400000 }, { 0 },
	};

	return quantity(units, DURATION_MAX_MS, text, "a duration such as 90s, 10m or 2h", ret,
			err);
}

int value_count(const char *text, uint64_t *ret, struct error *err)
{
	static const struct word units[] = { { "", 1 }, { 0 } };

	if (strchr(text, '.'))
		return error_set(err, EINVAL, "'%s' is not a whole number", text);
	return quantity(units, UINT32_MAX, text, "a whole number", ret, err);
}

int value_thousandths(const char *text, uint64_t *ret, struct error *err)
{
	static const struct word units[] = { { "", 1000 }, { 0 } };

	return quantity(units, UINT32_MAX, text, "a number such as 2 or 0.5", ret, err);
}

int value_port(const char *text, uint64_t *ret, struct error *err)
{
	uint16_t port;

	if (net_port_parse(text, &port, err) < 0)
		return error_result(err);
	*ret = port;
	return 0;
}

int value_publication(const char *text, maybe_unused uint64_t *ret, struct error *err)
{
	struct net_publication publication;

	return net_publication_parse(text, &publication, err);
}

int value_secret(const char *text, maybe_unused uint64_t *ret, struct error *err)
{
	struct net_secret secret;

	return net_secret_parse(text, &secret, err);
}

int value_device(const char *text, maybe_unused uint64_t *ret, struct error *err)
{
	if (!starts_with(text, "/dev/"))
		return error_set(err, EINVAL, "'%s' is not beneath /dev", text);
	return 0;
}

int value_net_rule(const char *text, maybe_unused uint64_t *ret, struct error *err)
{
	struct net_rule rule;

	return net_rule_parse(text, &rule, err);
}

int value_name(const char *text, maybe_unused uint64_t *ret, struct error *err)
{
	size_t length = strspn(text, LETTERS VALUE_DIGITS "-_.");

	if (length == 0 || length > NAME_LENGTH_MAX || text[length] || text[0] == '.')
		return error_set(
			err, EINVAL,
			"'%s' is not a name: use up to %d letters, digits, '-', '_' and '.'", text,
			NAME_LENGTH_MAX);
	return 0;
}

size_t variable_name_length(const char *text)
{
	return strspn(text, VALUE_DIGITS) ? 0 : strspn(text, LETTERS VALUE_DIGITS "_");
}

int value_variable(const char *text, maybe_unused uint64_t *ret, struct error *err)
{
	size_t length = variable_name_length(text);
	const char *rest = text + length;

	if (length == 0 || (*rest && *rest != '=' && strcmp(rest, "*") != 0))
		return error_set(err, EINVAL, "'%.*s' is not the name of a variable",
				 (int)strcspn(text, "="), text);
	return 0;
}
