#include "policy/secrets/logins.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/base64.h"
#include "base/text.h"
#include "policy/secrets/managers.h"
#include "policy/secrets/secret.h"
#include "policy/secrets/yarn.h"

#define HOST_ENDS "/?#\"',|" INIFILE_BLANKS LINE_ENDS

int url_target(const char *url, struct net_target *ret)
{
	const char *scheme_end = strstr(url, "://"),
		   *host = scheme_end ? scheme_end + strlen("://") : url;
	const char *login_end = memrchr(host, '@', strcspn(host, HOST_ENDS));
	struct net_rule_text copy;

	host = login_end ? login_end + 1 : host;
	(void)snprintf(copy.text, sizeof(copy.text), "%.*s", (int)strcspn(host, HOST_ENDS), host);
	if (ends_with(copy.text, ":")) /* a key of YAML */
		copy.text[strlen(copy.text) - 1] = '\0';
	if (net_target_parse(copy.text, ret, &(struct error){ 0 }) < 0)
		return -EINVAL;
	if (starts_with(url, "http://") && !strchr(strrchr(copy.text, ']') ?: copy.text, ':'))
		ret->port = 80;
	return 0;
}

bool login_name(struct login *login, const char *name, const char *url)
{
	char text[2 * NET_SECRET_NAME_MAX + sizeof(struct net_rule_text)];
	struct net_target target;

	if (url_target(url, &target) < 0)
		return false;

	const struct net_rule rule = net_target_rule(&target);
	(void)snprintf(text, sizeof(text), NET_REGISTRY_PREFIX "%s@%s", name,
		       net_rule_format(&rule).text);
	return net_secret_parse(text, &login->secret, &(struct error){ 0 }) == 0;
}

/* `key` is all of the text that says whose login it is. */
static bool name_login(struct login *login, const char *url, const char *key, size_t key_length)
{
	char hash[sizeof("0123456789abcdef")];

	(void)snprintf(hash, sizeof(hash), "%016" PRIx64, (uint64_t)XXH3_64bits(key, key_length));
	return login->value_length > 0 && login_name(login, hash, url);
}

static struct login login_after(const char *key_end)
{
	const char *value = key_end + strspn(key_end, INIFILE_BLANKS ":=\"'");

	return (struct login){ .value = value, strcspn(value, INIFILE_BLANKS "\"'") };
}

static bool find_npm_token(const char *key, size_t length, struct login *ret)
{
	if (strncmp(key, "//", 2) != 0 || !manager_has_word("*:_authToken *:_auth", key, length))
		return false;
	*ret = login_after(key + length);
	return name_login(ret, key + 2, key, length);
}

static bool find_yarn_token(const struct login_line *line, const char *key, size_t length,
			    struct login *ret)
{
	const char *start = line->file + line->offset;
	char whose[256];

	if (!manager_has_word("npmAuthToken npmAuthIdent", key, length))
		return false;
	*ret = login_after(key + length);
	if (manager_has_word("npmAuthIdent", key, length))
		ret->form = LOGIN_FOR_BASIC;

	const char *parent = yarn_find_parent(line->file, start);
	(void)snprintf(whose, sizeof(whose), "%.*s%.*s", (int)length, key,
		       (int)strcspn(parent, LINE_ENDS), parent);
	return name_login(ret, yarn_find_registry(line->file, start), whose, strlen(whose));
}

/* A login with no password is a token. */
static bool find_password(const char *line, struct login *ret)
{
	const char *url = strstr(line, "https://") ?: strstr(line, "http://");
	const char *user = url ? strchr(url, '/') + 2 : "";
	const char *end = memrchr(user, '@', strcspn(user, "/\"" INIFILE_BLANKS));

	if (!end)
		return false;

	const char *colon = memchr(user, ':', (size_t)(end - user));
	*ret = (struct login){ .value = colon ? colon + 1 : user, .form = LOGIN_IN_URL };
	ret->value_length = (size_t)(end - ret->value);
	return name_login(ret, url, end, strcspn(end, "\"'," INIFILE_BLANKS));
}

bool login_find(const struct login_line *line, struct login *ret)
{
	size_t length;
	const char *key = manager_key_of(line->text, &length);

	return !manager_is_comment(line->text) &&
	       (find_npm_token(key, length, ret) || find_yarn_token(line, key, length, ret) ||
		find_password(line->text, ret));
}

int login_add_value(const struct login *login, struct buffer *value)
{
	const char *text = login->value;
	size_t length = login->value_length;

	/* "${NAME}", which may go on with a fallback. */
	if (length > 3 && strncmp(text, "${", 2) == 0 && text[length - 1] == '}') {
		scoped_free char *name = strndup(text + 2, strcspn(text + 2, ":-?}"));

		if (!name)
			return -ENOMEM;
		text = getenv(name) ?: "";
		length = strlen(text);
	}
	if (login->form == LOGIN_FOR_BASIC && memchr(text, ':', length))
		return base64_encode(value, text, length);
	if (login->form != LOGIN_IN_URL || text != login->value)
		return buffer_add(value, text, length);
	for (size_t i = 0; i < length; i++) {
		char byte = text[i];

		if (byte == '%' && isxdigit((unsigned char)text[i + 1]) &&
		    isxdigit((unsigned char)text[i + 2])) {
			byte = (char)strtol((char[]){ text[i + 1], text[i + 2], '\0' }, NULL, 16);
			i += 2;
		}
		if (buffer_add(value, &byte, 1) < 0)
			return -ENOMEM;
	}
	return 0;
}

int login_present(const struct policy *policy, const struct login_line *line, struct buffer *out)
{
	const struct net_policy *net = policy ? &policy_terms(policy)->net : NULL;
	struct login login;

	if (!net || net->secret_count == 0 || !login_find(line, &login))
		return 0;
	for (size_t i = 0; i < net->secret_count; i++) {
		if (strcmp(net->secrets[i].name, login.secret.name) != 0)
			continue;
		if (buffer_printf(out, "%.*s%s", (int)(login.value - line->text), line->text,
				  login.secret.placeholder) < 0)
			return -ENOMEM;
		return secret_strip_urls(out, login.value + login.value_length) ?: 1;
	}
	return 0;
}
