#include "policy/secrets/secret.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"

#define MASK "***"
#define QUOTES "\"'\\"
#define SEPARATORS " \t\n=:;&?,(){}" QUOTES
#define NAME_ENDS " \t=:" QUOTES
#define VALUE_ENDS " \t\n;&" QUOTES

/* A shorter value would be found in ordinary words. */
#define SECRET_LENGTH_MIN 6
#define RANDOM_LENGTH_MIN 20

static bool has_word(const char *text, size_t length, const char *word)
{
	size_t size = strlen(word);

	for (size_t i = 0; i + size <= length; i++)
		if (strncasecmp(text + i, word, size) == 0)
			return true;
	return false;
}

static bool ends_in_word(const char *text, size_t length, const char *word)
{
	return length >= strlen(word) && has_word(text + length - strlen(word), strlen(word), word);
}

bool secret_is_name(const char *name, size_t length)
{
	static const char *const words[] = { "token",	      "secret", "passw",    "passphrase",
					     "credential",    "apikey", "cookie",   "bearer",
					     "authorization", "_auth_", "authident" };
	static const char *const endings[] = { "key", "auth", "_pass", "-pass", "_pat", "otp" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (has_word(name, length, words[i]))
			return true;
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (ends_in_word(name, length, endings[i]))
			return true;
	return false;
}

/* Passes over "USER[:PASSWORD]@", if `text` starts with it. */
static const char *skip_login(const char *text)
{
	const char *at = memrchr(text, '@', strcspn(text, "/ \t\n\"<"));

	return at ? at + 1 : text;
}

/* A proxy needs no scheme, as in "PIP_PROXY=ana:pw@host:3128". `at` follows the name. */
static const char *find_proxy_login(const char *text, const char *at)
{
	if (!ends_in_word(text, (size_t)(at - text), "proxy"))
		return NULL;

	const char *value = at + strspn(at, NAME_ENDS);
	return memchr(value, ':', (size_t)(skip_login(value) - value)) ? value : NULL;
}

/* As in "ssh://git@host". `at` follows the scheme. */
static bool is_ssh_user(const char *text, const char *at)
{
	const char *user = at + strlen("://");

	return ends_in_word(text, (size_t)(at - text), "ssh") &&
	       !memchr(user, ':', (size_t)(skip_login(user) - user));
}

/* The first place at which a user and a password may stand, or NULL. */
static const char *find_login(const char *text)
{
	for (const char *at = text; (at = strpbrk(at, NAME_ENDS)); at++) {
		if (starts_with(at, "://") && !is_ssh_user(text, at))
			return at + strlen("://");

		const char *login = find_proxy_login(text, at);
		if (login)
			return login;
	}
	return NULL;
}

int secret_strip_urls(struct buffer *out, const char *text)
{
	for (const char *login; (login = find_login(text)); text = skip_login(login))
		if (buffer_add(out, text, (size_t)(login - text)) < 0)
			return -ENOMEM;
	return buffer_add_string(out, text);
}

bool secret_is_token(const char *word, size_t length)
{
	static const char *const starts[] = { "sk-",   "sk_",	      "ghp_",	"gho_",
					      "ghs_",  "github_pat_", "glpat-", "npm_",
					      "pypi-", "xoxb-",	      "xoxp-",	"AKIA",
					      "ASIA",  "AIza",	      "hf_",	"eyJ" };

	for (size_t i = 0; length >= 16 && i < ARRAY_SIZE(starts); i++)
		if (starts_with(word, starts[i]))
			return true;
	return false;
}

bool secret_looks_random(const char *text, size_t length)
{
	size_t digits = 0, letters = 0;

	for (size_t i = 0; i < length; i++) {
		const unsigned char byte = (unsigned char)text[i];

		digits = isalnum(byte) ? digits + !isalpha(byte) : 0;
		letters = isalnum(byte) ? letters + !isdigit(byte) : 0;
		if (digits > 0 && letters > 0 && digits + letters >= RANDOM_LENGTH_MIN)
			return true;
	}
	return false;
}

/* A commit's id or a file's digest is long and random too. */
static bool looks_like_token(const char *text, size_t length)
{
	const bool is_digest =
		(length == 40 || length == 64) && strspn(text, "0123456789abcdef") == length;

	return secret_is_token(text, length) || (!is_digest && secret_looks_random(text, length));
}

/* These registries' tokens may be short. */
static bool is_token_in_url(const char *url, const char *part, size_t length)
{
	static const char *const hosts[] = { "fury.io/", "dl.cloudsmith.io/" };

	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++)
		if (ends_in_word(url, (size_t)(part - url), hosts[i]) && length >= 12 &&
		    part[length] == '/')
			return true;
	return looks_like_token(part, length);
}

int secret_screen_urls(struct buffer *out, const char *text)
{
	scoped_buffer stripped = { 0 };

	if (secret_strip_urls(&stripped, text) < 0)
		return -ENOMEM;

	const char *rest = stripped.data;
	for (const char *url = rest, *end; (url = strstr(url, "://")); url = end) {
		const char *part = url + strlen("://");

		end = part + strcspn(part, " \t\r\n<>" QUOTES);
		for (part += strcspn(part, "/?"); ++part < end;) {
			const size_t length = MIN(strcspn(part, "/?&=#"), (size_t)(end - part));

			if (is_token_in_url(url, part, length)) {
				if (buffer_printf(out, "%.*swithheld", (int)(part - rest), rest) <
				    0)
					return -ENOMEM;
				rest = part + length;
			}
			part += length;
		}
	}
	return buffer_add_string(out, rest);
}

/* The value in "NAME=VALUE" if that is a secret, else NULL. */
static const char *secret_of(const char *variable)
{
	size_t name_length = strcspn(variable, "=");
	const char *value = variable + name_length + (variable[name_length] == '=');

	if (strlen(value) >= SECRET_LENGTH_MIN && secret_is_name(variable, name_length))
		return value;

	const bool is_one_word = value[0] != '/' && !strpbrk(value, " \t\n");
	return is_one_word && looks_like_token(value, strlen(value)) ? value : NULL;
}

/* Followed by a space. */
static bool is_word(const char *text, size_t length, const char *word)
{
	return length == strlen(word) && has_word(text, length, word) && text[length] == ' ';
}

/* As in "TOKEN=x", "--password x" and "Authorization: Bearer x", but not "cat token.txt x". */
static bool introduces_secret(const char *word, size_t length)
{
	if (is_word(word, length, "bearer") || (word[0] == 'B' && is_word(word, length, "basic")))
		return true;
	if (is_word(word, length, "-u") || is_word(word, length, "--user"))
		return memchr(word + length + 1, ':', strcspn(word + length + 1, " "));

	char after = word[length + strspn(word + length, QUOTES " \t")];
	return secret_is_name(word, length) && (word[0] == '-' || after == '=' || after == ':');
}

/* A value in quotes goes on to the closing one. */
static size_t value_length(const char *value)
{
	if (value[-1] == '"' || value[-1] == '\'')
		return strcspn(value, (char[]){ value[-1], '\0' });
	return strcspn(value, VALUE_ENDS);
}

/* To these "-p" gives a password, where to others it gives a port or a package. */
static bool takes_password_flag(const char *word, size_t length)
{
	static const char *const programs[] = { "mysql",   "mysqldump", "mysqladmin",
						"mariadb", "sshpass",	"login" };

	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		if (ends_in_word(word, length, programs[i]) && word[length] == ' ')
			return true;
	return false;
}

int secret_mask_words(struct buffer *out, const char *text)
{
	for (bool is_value = false, expects_password = false; *text;) {
		size_t gap = strspn(text, SEPARATORS);

		if (buffer_add(out, text, gap) < 0)
			return -ENOMEM;
		expects_password &= strcspn(text, ";&\n") >= gap;
		text += gap;

		const bool is_flag = expects_password && strncmp(text, "-p", 2) == 0;
		size_t length = is_flag ? 2 : strcspn(text, SEPARATORS), masked = 0;
		bool introduces = is_flag || (length > 0 && introduces_secret(text, length));
		expects_password =
			(expects_password && !is_flag) || takes_password_flag(text, length);
		if (is_value || secret_is_token(text, length))
			masked = is_value ? value_length(text) : length;
		if (masked ? buffer_add_string(out, MASK) < 0 : buffer_add(out, text, length) < 0)
			return -ENOMEM;
		is_value = introduces && masked <= length;
		text += masked ?: length;
	}
	return buffer_add_string(out, "");
}

/* Within a word too, as in "-pVALUE" or the path of a URL. `secret` may be NULL. */
static int mask_everywhere(struct buffer *text, const char *secret)
{
	scoped_buffer masked = { 0 };
	const char *rest = text->data;

	if (!secret)
		return 0;
	for (const char *found; (found = strstr(rest, secret)); rest = found + strlen(secret))
		if (buffer_printf(&masked, "%.*s" MASK, (int)(found - rest), rest) < 0)
			return -ENOMEM;
	if (buffer_add_string(&masked, rest) < 0)
		return -ENOMEM;
	buffer_truncate(text, 0);
	return buffer_add_string(text, masked.data);
}

int secret_mask_variable(struct buffer *text, const char *variable)
{
	return mask_everywhere(text, secret_of(variable));
}

int secret_redact(struct buffer *out, const char *text)
{
	scoped_buffer stripped = { 0 };

	int r = secret_screen_urls(&stripped, text);
	for (char **variable = environ; r == 0 && variable && *variable; variable++)
		r = secret_mask_variable(&stripped, *variable);
	return r ?: secret_mask_words(out, stripped.data);
}
