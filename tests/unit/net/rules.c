/* Parsing and matching network rules. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "policy/net/net.h"

static struct net_rule parse(const char *text)
{
	struct error err = { 0 };
	struct net_rule rule = { 0 };

	if (net_rule_parse(text, &rule, &err) < 0)
		fail_msg("%s", err.message);
	return rule;
}

/* Under a policy of one rule, or of none. */
static bool allows(enum net_mode mode, const char *rule_text, const char *target_text)
{
	struct net_rule rule = parse(rule_text ?: "unused.test");
	struct net_policy policy = { mode, &rule, rule_text != NULL };
	struct error err = { 0 };
	struct net_target target;

	assert_int_equal(net_target_parse(target_text, &target, &err), 0);
	return net_policy_check(&policy, &target).allowed;
}

static void rules_have_one_form(void **state)
{
	static const char *const rows[][2] = {
		{ "Example.ORG.", "example.org" },
		{ "*.Example.org:0022", "*.example.org:22" },
		{ "_srv.3com.test:65535", "_srv.3com.test:65535" },
		{ "10.1.2.3/8:5432", "10.0.0.0/8:5432" },
		{ "10.1.2.3/32", "10.1.2.3" },
		{ "172.31.0.0/12", "172.16.0.0/12" },
		{ "0.0.0.0/0", "0.0.0.0/0" },
		{ "::ffff:10.1.2.3", "10.1.2.3" },
		{ "[::ffff:a01:203/104]:1", "10.0.0.0/8:1" },
		{ "[2001:DB8::0:1]", "2001:db8::1" },
		{ "[2001:db8::1/32]:22", "[2001:db8::/32]:22" },
		{ "::/0", "::/0" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct net_rule given = parse(rows[i][0]), canonical = parse(rows[i][1]);

		assert_string_equal(net_rule_format(&given).text, rows[i][1]);
		assert_true(net_rule_covers(&given, &canonical) &&
			    net_rule_covers(&canonical, &given));
	}
}

static void bad_rules_are_refused(void **state)
{
	/* clang-format off */
	static const char *const texts[] = {
		"", ".", "*", "*.", "**.a.org", "a.*.org", "*a.org", "a..org", ".a.org", "a b", "a.org\n",
		"a.org:", "a.org:0", "a.org:65536", "a.org:-1", "a.org:+1", "a.org:http", "a.org:1:2",
		"https://a.org", "a.org/path", "me@a.org", "b\xc3\xbc.org", "127.1", "2130706433",
		"0x7f000001", "010.0.0.1", "1.2.3.256", "10.0.0.0/", "10.0.0.0/33", "::/129", "[::1",
		"[::1]x", "[::1]:", "[a.org]:1", "fe80::1%eth0", "*.10.0.0.1", ":80",
	};
	/* clang-format on */
	struct error err = { 0 };
	struct net_rule rule;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (net_rule_parse(texts[i], &rule, &err) != -EINVAL)
			fail_msg("'%s' was accepted", texts[i]);
}

static void names_are_as_long_as_dns_allows(void **state)
{
	char name[NET_NAME_MAX + 2] = "", text[sizeof(name) + 16], canonical[NET_NAME_MAX + 1];

	(void)state;
	for (size_t i = 0; i < NET_NAME_MAX; i++)
		name[i] = i % 64 == 63 ? '.' : 'a';
	snprintf(text, sizeof(text), "*.%s:65535", name);
	struct net_rule longest = parse(text);
	assert_string_equal(net_rule_format(&longest).text, text);

	name[NET_NAME_MAX] = 'a';
	assert_int_equal(net_name_parse(name, canonical), -EINVAL);
	memcpy(name + 63, "a", 2);
	assert_int_equal(net_name_parse(name, canonical), -EINVAL);
}

static void names_match_by_whole_labels_and_ports(void **state)
{
	(void)state;
	assert_true(allows(NET_NONE, "a.org", "A.org:80"));
	assert_true(allows(NET_NONE, "a.org", "a.org:443"));
	assert_false(allows(NET_NONE, "a.org", "a.org:22"));
	assert_false(allows(NET_NONE, "a.org", "x.a.org"));
	assert_true(allows(NET_NONE, "a.org:22", "a.org:22"));
	assert_false(allows(NET_NONE, "a.org:22", "a.org:443"));
	assert_true(allows(NET_NONE, "*.a.org", "y.x.a.org"));
	assert_false(allows(NET_NONE, "*.a.org", "a.org"));
	assert_false(allows(NET_NONE, "*.a.org", "xa.org"));
	assert_false(allows(NET_NONE, "*.a.org", "x.a.org.evil.test"));
	assert_false(allows(NET_NONE, "0.0.0.0/0", "a.org"));
}

static void public_covers_public_addresses_on_web_ports(void **state)
{
	(void)state;
	assert_false(allows(NET_NONE, NULL, "a.org"));
	assert_true(allows(NET_PUBLIC, NULL, "a.org"));
	assert_true(allows(NET_PUBLIC, NULL, "192.0.3.1:80"));
	assert_false(allows(NET_PUBLIC, NULL, "192.0.3.1:25"));
	assert_false(allows(NET_PUBLIC, NULL, "10.0.0.1"));
	assert_true(allows(NET_HOST, NULL, "10.0.0.1:25"));
}

/* N3 */
static void a_wide_range_opens_no_special_address(void **state)
{
	(void)state;
	assert_true(allows(NET_NONE, "0.0.0.0/0", "192.0.3.1"));
	assert_false(allows(NET_NONE, "0.0.0.0/0", "127.0.0.1"));
	assert_false(allows(NET_NONE, "10.0.0.0/7", "10.0.0.1"));
	assert_true(allows(NET_NONE, "10.0.0.0/8", "10.0.0.1"));
	assert_true(allows(NET_NONE, "169.254.0.0/16", "169.254.1.1"));
	assert_false(allows(NET_NONE, "169.254.0.0/16", "169.254.169.254"));
	assert_true(allows(NET_NONE, "169.254.169.254", "169.254.169.254"));
	assert_false(allows(NET_NONE, "fd00::/8", "fd00:ec2::254"));
	assert_true(allows(NET_NONE, "64:ff9b::/96", "64:ff9b::192.0.3.1"));
	assert_false(allows(NET_NONE, "64:ff9b::/96", "64:ff9b::10.0.0.1"));
	assert_false(allows(NET_NONE, "::/0", "192.0.3.1"));
}

/* N2 */
static void a_name_opens_no_special_address(void **state)
{
	const struct net_rule rules[] = { parse("db.test:5432"), parse("10.0.0.5:5432") };
	const struct net_address named = NET_V4(10, 0, 0, 5), public = NET_V4(192, 0, 3, 1);
	struct net_policy policy = { NET_PUBLIC, rules, 1 };

	(void)state;
	assert_true(net_policy_check_resolved(&policy, &public, 5432).allowed);
	assert_false(net_policy_check_resolved(&policy, &named, 5432).allowed);
	policy.rule_count = 2;
	assert_true(net_policy_check_resolved(&policy, &named, 5432).allowed);
	assert_false(net_policy_check_resolved(&policy, &named, 443).allowed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rules_have_one_form),
		cmocka_unit_test(bad_rules_are_refused),
		cmocka_unit_test(names_are_as_long_as_dns_allows),
		cmocka_unit_test(names_match_by_whole_labels_and_ports),
		cmocka_unit_test(public_covers_public_addresses_on_web_ports),
		cmocka_unit_test(a_wide_range_opens_no_special_address),
		cmocka_unit_test(a_name_opens_no_special_address),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
