#include "sandbox/net/proxy.h"

#include <ctype.h>
#include <string.h>
#include <sys/socket.h>

#include "base/base64.h"
#include "sandbox/net/wait.h"

#define PROXY_SCHEME "http://"

enum {
	HTTP_PORT = 80,
	REPLY_BYTES_MAX = 16 << 10,
	REPLY_WAIT_MS = 130000,
};

struct variable {
	const char *name, *value;
};

static struct variable first_set(const char *const *names)
{
	for (; *names; names++) {
		const char *value = getenv(*names);

		if (value && *value)
			return (struct variable){ *names, value };
	}
	return (struct variable){ 0 };
}

/* In place. Returns the new size. */
static size_t percent_decode(char *text)
{
	size_t size = 0;

	for (const char *at = text; *at; at++) {
		if (at[0] == '%' && isxdigit((unsigned char)at[1]) &&
		    isxdigit((unsigned char)at[2])) {
			text[size++] = (char)strtol((char[]){ at[1], at[2], '\0' }, NULL, 16);
			at += 2;
		} else {
			text[size++] = *at;
		}
	}
	return size;
}

static int set_credentials(struct proxy *proxy, char *user_info)
{
	struct buffer *line = &proxy->authorization;
	bool has_password = strchr(user_info, ':');
	size_t size = percent_decode(user_info);

	if (!has_password)
		user_info[size++] = ':';
	if (buffer_add_string(line, "Proxy-Authorization: Basic ") < 0 ||
	    base64_encode(line, user_info, size) < 0)
		return -ENOMEM;
	return buffer_add_string(line, "\r\n");
}

/* [http://][USER[:PASSWORD]@]HOST[:PORT][/], which it cuts up. */
static int parse_url(char *url, struct proxy *proxy)
{
	struct error unused = { 0 }; /* its message could quote a password */
	struct net_rule rule;

	if (strncasecmp(url, PROXY_SCHEME, strlen(PROXY_SCHEME)) == 0)
		url += strlen(PROXY_SCHEME);
	else if (strstr(url, "://"))
		return -EPROTONOSUPPORT;

	char *at = strrchr(url, '@'), *host = at ? at + 1 : url;
	host[strcspn(host, "/")] = '\0';
	if (net_rule_parse(host, &rule, &unused) < 0 ||
	    net_target_parse(host, &proxy->server, &unused) < 0)
		return -EINVAL;
	proxy->server.port = rule.port ?: HTTP_PORT;

	if (!at)
		return 0;
	*at = '\0';
	return set_credentials(proxy, url);
}

static int read_proxy(const char *lower, const char *upper, struct proxy *proxy, struct error *err)
{
	struct variable variable =
		first_set((const char *[]){ lower, upper, "all_proxy", "ALL_PROXY", NULL });
	if (!variable.name)
		return 0;

	scoped_free char *url = strdup(variable.value);
	int r = url ? parse_url(url, proxy) : -ENOMEM;
	if (r == -ENOMEM)
		return error_no_memory(err);
	if (r < 0) {
		error_because(err, "unusable_proxy");
		return error_set(err, r, "$%s does not name an HTTP proxy", variable.name);
	}
	return 0;
}

int proxies_read_environment(struct proxies *proxies, struct error *err)
{
	proxies->exceptions =
		strdup(first_set((const char *[]){ "no_proxy", "NO_PROXY", NULL }).value ?: "");
	if (!proxies->exceptions)
		return error_no_memory(err);

	int r = read_proxy("https_proxy", "HTTPS_PROXY", &proxies->https, err);
	return r < 0 ? r : read_proxy("http_proxy", "HTTP_PROXY", &proxies->http, err);
}

void proxies_free(struct proxies *proxies)
{
	buffer_free(&proxies->http.authorization);
	buffer_free(&proxies->https.authorization);
	free(proxies->exceptions);
	*proxies = (struct proxies){ 0 };
}

/* As in curl, a name stands for those beneath it too, and what cannot be read is passed over. */
static bool exception_matches(const char *entry, const struct net_target *target)
{
	struct error unused = { 0 };
	struct net_rule rule;

	if (strcmp(entry, "*") == 0)
		return true;
	if (net_rule_parse(entry + (entry[0] == '.'), &rule, &unused) < 0 ||
	    (rule.port && rule.port != target->port))
		return false;
	if (rule.kind == NET_RULE_RANGE)
		return !target->name[0] &&
		       net_address_in_range(&target->address, &rule.address, rule.prefix);
	return strcmp(target->name, rule.name) == 0 || net_name_is_beneath(target->name, rule.name);
}

const struct proxy *proxies_choose(const struct proxies *proxies, const struct net_target *target)
{
	const struct proxy *proxy = target->port == HTTP_PORT ? &proxies->http : &proxies->https;

	if (proxy->server.port == 0)
		return NULL;
	for (const char *at = proxies->exceptions; *at; at += strspn(at, ", \t")) {
		size_t size = strcspn(at, ", \t");
		struct net_rule_text entry;

		snprintf(entry.text, sizeof(entry.text), "%.*s", (int)size, at);
		if (exception_matches(entry.text, target))
			return NULL;
		at += size;
	}
	return proxy;
}

static int send_all(int fd, const struct buffer *data, int cancel_fd, int64_t deadline)
{
	for (size_t done = 0; done < data->size;) {
		int r = wait_for(fd, POLLOUT, cancel_fd, deadline);
		if (r < 0)
			return r;

		ssize_t sent = send(fd, data->data + done, data->size - done, MSG_NOSIGNAL);
		if (sent < 0)
			return negative_errno();
		done += (size_t)sent;
	}
	return 0;
}

/* A byte at a time, because a server that speaks first follows right behind. */
static int receive_head(int fd, struct buffer *head, int cancel_fd, int64_t deadline)
{
	for (size_t line_length = 0; head->size < REPLY_BYTES_MAX;) {
		char byte;
		ssize_t size = recv(fd, &byte, 1, 0);
		int r;

		if (size < 0)
			r = errno == EAGAIN ? wait_for(fd, POLLIN, cancel_fd, deadline)
					    : negative_errno();
		else
			r = size == 0 ? -ECONNRESET : buffer_add(head, &byte, 1);
		if (r < 0)
			return r;
		if (size < 0 || byte == '\r')
			continue;
		if (byte == '\n' && line_length == 0)
			return 0;
		line_length = byte == '\n' ? 0 : line_length + 1;
	}
	return -EMSGSIZE;
}

int proxy_open_tunnel(const struct proxy *proxy, int fd, const struct net_target *target,
		      int cancel_fd, struct error *err)
{
	struct net_rule rule = net_target_rule(target);
	struct net_rule_text where = net_rule_format(&rule);
	int64_t deadline = deadline_in(REPLY_WAIT_MS);
	scoped_buffer request = { 0 };
	scoped_buffer reply = { 0 };
	char status[4];

	int r = buffer_printf(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", where.text,
			      where.text, proxy->authorization.data ?: "");
	if (r == 0)
		r = send_all(fd, &request, cancel_fd, deadline);
	if (r == 0)
		r = receive_head(fd, &reply, cancel_fd, deadline);
	if (r < 0)
		return error_set(err, r, "open a tunnel: %m");

	if (sscanf(reply.data, "HTTP/1.%*1[01] %3[0-9]", status) != 1)
		return error_set(err, EPROTO, "its answer is not HTTP");
	if (status[0] != '2')
		return error_set(err, ECONNREFUSED, "it answered with status %s", status);
	return 0;
}
