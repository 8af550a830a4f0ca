/* What the daemon parses of a session's packets, and the stand-in addresses. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sandbox/net/dns.h"
#include "sandbox/net/stand_in.h"
#include "sandbox/net/syn.h"

enum {
	MUTATIONS = 100000,
};

/* clang-format off */
static const uint8_t syn_v4[] = {
	0x45, 0, 0, 44, 0, 0, 0x40, 0, 64, 6, 0, 0, 198, 18, 0, 2, 198, 19, 0, 1,
	0x80, 0x00, 0x01, 0xbb, 0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0, 0x60, 0x02, 0xff, 0xff, 0, 0, 0, 0,
	2, 4, 5, 0xb4,
};

static const uint8_t query[] = {
	0x12, 0x34, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0,
	3, 'W', 'w', 'W', 4, 't', 'e', 's', 't', 0, 0, 1, 0, 1,
};
/* clang-format on */

static void a_refusal_answers_its_syn(void **state)
{
	static const uint8_t expected[] = { 0x01, 0xbb, 0x80, 0x00, 0,	  0, 0,	   0,	 0, 0,
					    0,	  0,	0x50, 0x14, 0x00, 0, 0xa1, 0xec, 0, 0 };
	struct syn syn;

	(void)state;
	assert_int_equal(syn_parse(syn_v4, sizeof(syn_v4), &syn), 0);
	assert_string_equal(net_address_format(&syn.to.address).text, "198.19.0.1");
	assert_int_equal(syn.to.port, 443);

	struct ip_packet refusal = syn_refusal(&syn);
	assert_string_equal(net_address_format(&refusal.to).text, "198.18.0.2");
	assert_int_equal(refusal.size, 20 + sizeof(expected));
	assert_memory_equal(refusal.bytes + 20, expected, sizeof(expected));
}

static void mutate(uint8_t *bytes, size_t size, unsigned *seed)
{
	for (int changes = rand_r(seed) % 4; changes >= 0; changes--)
		bytes[(size_t)rand_r(seed) % size] = (uint8_t)rand_r(seed);
}

/* Whatever is accepted is replayed to the very destination that was checked. */
static void a_damaged_syn_is_refused_or_replayed_faithfully(void **state)
{
	unsigned seed = 1, accepted = 0;
	struct syn syn, again;

	(void)state;
	for (size_t size = 0; size < sizeof(syn_v4); size++)
		assert_int_equal(syn_parse(syn_v4, size, &syn), -EBADMSG);

	for (int i = 0; i < MUTATIONS; i++) {
		uint8_t bytes[sizeof(syn_v4)];

		memcpy(bytes, syn_v4, sizeof(bytes));
		mutate(bytes, sizeof(bytes), &seed);
		if (syn_parse(bytes, sizeof(bytes), &syn) < 0)
			continue;

		struct ip_packet replay = syn_replay(&syn);
		assert_int_equal(syn_parse(replay.bytes, replay.size, &again), 0);
		assert_true(syn_equal(&syn, &again));
		accepted++;
	}
	assert_in_range(accepted, 1, MUTATIONS - 1);
}

static struct dns_message message_of(size_t size)
{
	struct dns_message message = { .size = size };

	memcpy(message.bytes, query, size);
	return message;
}

static void an_answer_repeats_the_question(void **state)
{
	static const uint8_t header[] = { 0x12, 0x34, 0x85, 0x80, 0, 1, 0, 1, 0, 0, 0, 0 };
	static const uint8_t record[] = { 0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4, 198, 19, 0, 1 };
	struct dns_message message = message_of(sizeof(query));

	(void)state;
	assert_int_equal(dns_parse(&message), 0);
	assert_string_equal(message.name, "www.test");

	dns_answer(&message, &(struct net_address)NET_V4(198, 19, 0, 1));
	assert_int_equal(message.size, sizeof(query) + sizeof(record));
	assert_memory_equal(message.bytes, header, sizeof(header));
	assert_memory_equal(message.bytes + 12, query + 12, sizeof(query) - 12);
	assert_memory_equal(message.bytes + sizeof(query), record, sizeof(record));
}

static void a_damaged_query_yields_no_odd_name(void **state)
{
	struct dns_message message;
	unsigned seed = 1;

	(void)state;
	for (size_t size = 0; size < sizeof(query); size++) {
		message = message_of(size);
		assert_int_equal(dns_parse(&message), -EBADMSG);
	}

	message = message_of(sizeof(query));
	message.bytes[14] = '.';
	assert_int_equal(dns_parse(&message), 0);
	assert_string_equal(message.name, "");

	for (int i = 0; i < MUTATIONS; i++) {
		message = message_of(sizeof(query));
		mutate(message.bytes, message.size, &seed);
		if (dns_parse(&message) == 0)
			assert_int_equal(
				strspn(message.name, "abcdefghijklmnopqrstuvwxyz0123456789-_."),
				strlen(message.name));
	}
}

static void the_oldest_stand_in_is_reused(void **state)
{
	struct stand_ins table = { 0 };
	struct net_address first, address;
	char name[32];

	(void)state;
	assert_int_equal(stand_ins_get(&table, "first", &first), 0);
	assert_null(stand_ins_find(&table, &(struct net_address)NET_V4(198, 19, 0, 0)));
	assert_null(stand_ins_find(&table, &(struct net_address)NET_V4(198, 19, 0, 2)));
	assert_null(stand_ins_find(&table, &(struct net_address)NET_V4(198, 20, 0, 1)));

	for (int i = 1; i < STAND_INS_MAX; i++) {
		snprintf(name, sizeof(name), "n%d", i);
		assert_int_equal(stand_ins_get(&table, name, &address), 0);
		assert_string_equal(stand_ins_find(&table, &address), name);
	}
	assert_int_equal(stand_ins_get(&table, "first", &address), 0);
	assert_memory_equal(&address, &first, sizeof(first));

	assert_int_equal(stand_ins_get(&table, "last", &address), 0);
	assert_string_equal(stand_ins_find(&table, &first), "last");
	stand_ins_free(&table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_refusal_answers_its_syn),
		cmocka_unit_test(a_damaged_syn_is_refused_or_replayed_faithfully),
		cmocka_unit_test(an_answer_repeats_the_question),
		cmocka_unit_test(a_damaged_query_yields_no_odd_name),
		cmocka_unit_test(the_oldest_stand_in_is_reused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
