/* addresses.h - the addresses that a session sees. None of them exists outside its namespaces. */
#pragma once

#include "policy/net/address.h"

/* 198.18.0.0/15 is set aside for benchmarks, so it collides with no network in real use. */
#define GATEWAY_V4 ((struct net_address)NET_V4(198, 18, 0, 1))
#define SESSION_V4 ((struct net_address)NET_V4(198, 18, 0, 2))
#define STAND_INS ((struct net_address)NET_V4(198, 19, 0, 0)) /* a /16 */

#define GATEWAY_V6 ((struct net_address){ { 0xfe, 0x80, [15] = 1 } })
#define SESSION_V6 ((struct net_address){ { 0xfd, 0x73, 0x63, 0x72, 0x66, 0x73, [15] = 2 } })

#define LOOPBACK_V4 ((struct net_address)NET_V4(127, 0, 0, 1))
#define LOOPBACK_V6 ((struct net_address){ { [15] = 1 } })
#define RESOLVER_ADDRESS ((struct net_address)NET_V4(127, 0, 0, 53))
