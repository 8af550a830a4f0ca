/* terms.h - what a policy says apart from routes. */
#pragma once

#include "policy/load/setting.h"
#include "policy/net/net.h"

struct policy;

/* 0 is no limit. */
struct policy_limits {
	uint64_t memory_bytes;
	uint64_t pids;
	uint64_t millicpus;
	uint64_t disk_bytes;
	uint64_t timeout_ms;
};

struct policy_strings {
	const char **items;
	size_t count;
};

struct policy_terms {
	const char *workspace;
	enum policy_mode mode;
	bool ask;
	bool root;
	bool ssh_agent;
	uint64_t ask_timeout_ms;
	struct net_policy net;
	struct policy_strings sockets;	 /* not hidden; canonical, but may be symlinks */
	struct policy_strings devices;	 /* canonical paths of character devices beneath /dev */
	struct policy_strings temp_dirs; /* canonical, as they were when the policy was made */
	struct policy_strings profiles;
	struct policy_limits limits;
};

/* As they are now. What it returns never changes, and is valid until policy_free(). */
const struct policy_terms *policy_terms(const struct policy *policy);
const struct settings *policy_settings(const struct policy *policy);
