/* Reading the proxy variables. Nothing is connected to. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sandbox/net/proxy.h"

static struct proxies proxies;

static int reset(void **state)
{
	(void)state;
	proxies_free(&proxies);
	return clearenv();
}

static void load(void)
{
	struct error err = { 0 };

	assert_int_equal(proxies_read_environment(&proxies, &err), 0);
}

static const char *proxy_for(const char *text)
{
	struct error err = { 0 };
	struct net_target target;

	assert_int_equal(net_target_parse(text, &target, &err), 0);
	const struct proxy *proxy = proxies_choose(&proxies, &target);
	return proxy ? proxy->server.name : "direct";
}

static void the_port_picks_the_variable(void **state)
{
	(void)state;
	setenv("https_proxy", "http://lower:3128/", 1);
	setenv("HTTPS_PROXY", "http://upper:3128/", 1);
	setenv("http_proxy", "", 1);
	setenv("ALL_PROXY", "all", 1);
	load();
	assert_string_equal(proxy_for("a.test:443"), "lower");
	assert_string_equal(proxy_for("a.test:22"), "lower");
	assert_string_equal(proxy_for("a.test:80"), "all");
	assert_int_equal(proxies.https.server.port, 3128);
	assert_int_equal(proxies.http.server.port, 80);
}

static void exceptions_go_directly(void **state)
{
	(void)state;
	setenv("https_proxy", "proxy:1", 1);
	setenv("no_proxy", ",a.test, .b.test,<local>,*.c.test,d.test:8443 10.0.0.0/8,::1", 1);
	load();
	assert_string_equal(proxy_for("a.test"), "direct");
	assert_string_equal(proxy_for("x.a.test"), "direct");
	assert_string_equal(proxy_for("xa.test"), "proxy");
	assert_string_equal(proxy_for("b.test"), "direct");
	assert_string_equal(proxy_for("x.c.test"), "direct");
	assert_string_equal(proxy_for("d.test:8443"), "direct");
	assert_string_equal(proxy_for("d.test"), "proxy");
	assert_string_equal(proxy_for("10.9.9.9"), "direct");
	assert_string_equal(proxy_for("11.9.9.9"), "proxy");
}

static void credentials_are_decoded(void **state)
{
	(void)state;
	setenv("https_proxy", "http://Aladdin:open%20sesame@[::1]:8080", 1);
	setenv("http_proxy", "a@proxy", 1);
	load();
	assert_string_equal(proxies.https.authorization.data,
			    "Proxy-Authorization: Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==\r\n");
	assert_string_equal(proxies.http.authorization.data, "Proxy-Authorization: Basic YTo=\r\n");
}

static void an_unusable_proxy_is_an_error_that_keeps_the_password(void **state)
{
	struct error err = { 0 };

	(void)state;
	setenv("ALL_PROXY", "socks5://me:secret@proxy:1080", 1);
	assert_int_equal(proxies_read_environment(&proxies, &err), -EPROTONOSUPPORT);
	assert_string_equal(err.message, "$ALL_PROXY does not name an HTTP proxy");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(the_port_picks_the_variable, reset),
		cmocka_unit_test_teardown(exceptions_go_directly, reset),
		cmocka_unit_test_teardown(credentials_are_decoded, reset),
		cmocka_unit_test_teardown(an_unusable_proxy_is_an_error_that_keeps_the_password,
					  reset),
	};

	return cmocka_run_group_tests(tests, reset, NULL);
}
