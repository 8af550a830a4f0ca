#include "policy/secrets/logins.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/text.h"
#include "policy/secrets/managers.h"
#include "policy/secrets/secret.h"

#define HOST_ENDS "/?#\"',|" INIFILE_BLANKS

int url_target(const char *url, struct net_target *ret)
{
	const char *scheme_end = strstr(url, "://"),
		   *host = scheme_end ? scheme_end + strlen("://") : url;
	const char *login_end = memrchr(host, '@', strcspn(host, HOST_ENDS));
	struct net_rule_text copy;

	host = login_end ? login_end + 1 : host;
	(void)snprintf(copy.text, sizeof(copy.text), "%.*s", (int)strcspn(host, HOST_ENDS), host);
	if (net_target_parse(copy.text, ret, &(struct error){ 0 }) < 0)
		return -EINVAL;
	if (starts_with(url, "http://") && !strchr(strrchr(copy.text, ']') ?: copy.text, ':'))
		ret->port = 80;
	return 0;
}

/* `key` is all of the line that says whose login it is. */
static bool name_login(struct login *login, const char *url, const char *key, size_t key_length)
{
	char text[NET_SECRET_NAME_MAX + sizeof(struct net_rule_text)];
	struct net_target target;

	if (login->value_length == 0 || url_target(url, &target) < 0)
		return false;

	const struct net_rule rule = net_target_rule(&target);
	(void)snprintf(text, sizeof(text), NET_REGISTRY_PREFIX "%016" PRIx64 "@%s",
		       (uint64_t)XXH3_64bits(key, key_length), net_rule_format(&rule).text);
	return net_secret_parse(text, &login->secret, &(struct error){ 0 }) == 0;
}

static bool find_token(const char *key, size_t length, struct login *ret)
{
	if (strncmp(key, "//", 2) != 0 || !manager_has_word("*:_authToken *:_auth", key, length))
		return false;
	*ret = (struct login){ .value =
				       key + length + strspn(key + length, INIFILE_BLANKS "=\"'") };
	ret->value_length = strcspn(ret->value, INIFILE_BLANKS "\"'");
	return name_login(ret, key + 2, key, length);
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
	*ret = (struct login){ .value = colon ? colon + 1 : user, .is_in_url = true };
	ret->value_length = (size_t)(end - ret->value);
	return name_login(ret, url, end, strcspn(end, "\"'," INIFILE_BLANKS));
}

bool login_find(const char *line, struct login *ret)
{
	size_t length;
	const char *key = manager_key_of(line, &length);

	return !manager_is_comment(line) &&
	       (find_token(key, length, ret) || find_password(line, ret));
}

int login_add_value(const struct login *login, struct buffer *value)
{
	const char *text = login->value;
	const size_t length = login->value_length;

	if (length > 3 && strncmp(text, "${", 2) == 0 && text[length - 1] == '}') {
		scoped_free char *name = strndup(text + 2, length - 3);

		return name ? buffer_add_string(value, getenv(name) ?: "") : -ENOMEM;
	}
	for (size_t i = 0; i < length; i++) {
		char byte = text[i];

		if (login->is_in_url && byte == '%' && isxdigit((unsigned char)text[i + 1]) &&
		    isxdigit((unsigned char)text[i + 2])) {
			byte = (char)strtol((char[]){ text[i + 1], text[i + 2], '\0' }, NULL, 16);
			i += 2;
		}
		if (buffer_add(value, &byte, 1) < 0)
			return -ENOMEM;
	}
	return 0;
}

int login_present(const struct policy *policy, const char *line, struct buffer *out)
{
	const struct net_policy *net = policy ? &policy_terms(policy)->net : NULL;
	struct login login;

	if (!net || net->secret_count == 0 || !login_find(line, &login))
		return 0;
	for (size_t i = 0; i < net->secret_count; i++) {
		if (strcmp(net->secrets[i].name, login.secret.name) != 0)
			continue;
		if (buffer_printf(out, "%.*s%s", (int)(login.value - line), line,
				  login.secret.placeholder) < 0)
			return -ENOMEM;
		return secret_strip_urls(out, login.value + login.value_length) ?: 1;
	}
	return 0;
}
