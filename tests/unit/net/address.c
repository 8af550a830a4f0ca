/* The address classifier. No packet is sent. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "policy/net/address.h"

static struct net_address parse(const char *text)
{
	struct net_address address;

	if (net_address_parse(text, &address) < 0)
		fail_msg("'%s' does not parse", text);
	return address;
}

static void expect_class(const char *text, enum net_class expected)
{
	struct net_address address = parse(text);
	enum net_class class = net_address_class(&address);

	if (class != expected)
		fail_msg("%s is %s, not %s", text, net_class_name(class), net_class_name(expected));
}

/* Also as a mapped address, behind NAT64 and within 6to4. */
static void expect_v4_class(const char *text, enum net_class expected)
{
	struct net_address address = parse(text);
	char other[64];

	expect_class(text, expected);
	snprintf(other, sizeof(other), "::ffff:%s", text);
	expect_class(other, expected);
	snprintf(other, sizeof(other), "64:ff9b::%s", text);
	expect_class(other, expected);

	const uint8_t *v4 = address.bytes + NET_V4_OFFSET;
	snprintf(other, sizeof(other), "2002:%02x%02x:%02x%02x::1", v4[0], v4[1], v4[2], v4[3]);
	expect_class(other, expected);
}

static void v4_blocks_end_where_they_should(void **state)
{
	static const struct {
		enum net_class class;
		const char *before, *first, *last, *after;
	} blocks[] = {
		{ NET_CLASS_RESERVED, NULL, "0.0.0.1", "0.255.255.255", "1.0.0.0" },
		{ NET_CLASS_PRIVATE, "9.255.255.255", "10.0.0.0", "10.255.255.255", "11.0.0.0" },
		{ NET_CLASS_PRIVATE, "100.63.255.255", "100.64.0.0", "100.127.255.255",
		  "100.128.0.0" },
		{ NET_CLASS_LOOPBACK, "126.255.255.255", "127.0.0.0", "127.255.255.255",
		  "128.0.0.0" },
		{ NET_CLASS_LINK_LOCAL, "169.253.255.255", "169.254.0.0", "169.254.255.255",
		  "169.255.0.0" },
		{ NET_CLASS_PRIVATE, "172.15.255.255", "172.16.0.0", "172.31.255.255",
		  "172.32.0.0" },
		{ NET_CLASS_RESERVED, "191.255.255.255", "192.0.0.0", "192.0.0.255", "192.0.1.0" },
		{ NET_CLASS_RESERVED, "192.0.1.255", "192.0.2.0", "192.0.2.255", "192.0.3.0" },
		{ NET_CLASS_PRIVATE, "192.167.255.255", "192.168.0.0", "192.168.255.255",
		  "192.169.0.0" },
		{ NET_CLASS_RESERVED, "198.17.255.255", "198.18.0.0", "198.19.255.255",
		  "198.20.0.0" },
		{ NET_CLASS_RESERVED, "198.51.99.255", "198.51.100.0", "198.51.100.255",
		  "198.51.101.0" },
		{ NET_CLASS_RESERVED, "203.0.112.255", "203.0.113.0", "203.0.113.255",
		  "203.0.114.0" },
		{ NET_CLASS_RESERVED, "223.255.255.255", "224.0.0.0", "255.255.255.255", NULL },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++) {
		expect_v4_class(blocks[i].first, blocks[i].class);
		expect_v4_class(blocks[i].last, blocks[i].class);
		if (blocks[i].before)
			expect_v4_class(blocks[i].before, NET_CLASS_PUBLIC);
		if (blocks[i].after)
			expect_v4_class(blocks[i].after, NET_CLASS_PUBLIC);
	}
	expect_v4_class("0.0.0.0", NET_CLASS_LOOPBACK);
}

static void metadata_services_are_known(void **state)
{
	(void)state;
	expect_v4_class("169.254.169.254", NET_CLASS_METADATA);
	expect_v4_class("169.254.170.2", NET_CLASS_METADATA);
	expect_v4_class("168.63.129.16", NET_CLASS_METADATA);
	expect_v4_class("168.63.129.17", NET_CLASS_PUBLIC);
	expect_v4_class("100.100.100.200", NET_CLASS_METADATA);
	expect_v4_class("192.0.0.192", NET_CLASS_METADATA);
	expect_class("fd00:ec2::254", NET_CLASS_METADATA);
	expect_class("fd20:ce::254", NET_CLASS_METADATA);
}

static void v6_is_public_only_in_global_unicast(void **state)
{
	(void)state;
	expect_class("::", NET_CLASS_LOOPBACK);
	expect_class("::1", NET_CLASS_LOOPBACK);
	expect_class("::127.0.0.1", NET_CLASS_RESERVED);
	expect_class("::ffff:0:10.0.0.1", NET_CLASS_RESERVED);
	expect_class("64:ff9b:1::1", NET_CLASS_RESERVED);
	expect_class("1fff:ffff::", NET_CLASS_RESERVED);
	expect_class("2000::", NET_CLASS_PUBLIC);
	expect_class("2001::1", NET_CLASS_RESERVED);
	expect_class("2001:200::", NET_CLASS_PUBLIC);
	expect_class("2001:db8::1", NET_CLASS_RESERVED);
	expect_class("3ffe::1", NET_CLASS_PUBLIC);
	expect_class("4000::", NET_CLASS_RESERVED);
	expect_class("fc00::", NET_CLASS_PRIVATE);
	expect_class("fdff::1", NET_CLASS_PRIVATE);
	expect_class("fe80::1", NET_CLASS_LINK_LOCAL);
	expect_class("febf::1", NET_CLASS_LINK_LOCAL);
	expect_class("fec0::1", NET_CLASS_PRIVATE);
	expect_class("ff02::1", NET_CLASS_RESERVED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(v4_blocks_end_where_they_should),
		cmocka_unit_test(metadata_services_are_known),
		cmocka_unit_test(v6_is_public_only_in_global_unicast),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
