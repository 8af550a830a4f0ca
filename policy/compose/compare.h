/* compare.h - whether a setting would make a policy weaker or stricter. Private to policy/. */
#pragma once

#include "policy/load/setting.h"

enum comparison {
	COMPARED_STRICTER,
	COMPARED_SAME,
	COMPARED_WEAKER,
};

enum comparison compare_setting(const struct settings *list, const struct setting *setting);
