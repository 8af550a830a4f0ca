/*
 * derive.h - the rules that follow from others, given the host as it is now. Private to policy/.
 *
 * A rule that tightens must hold for every name of its files: the targets of its symlinks, and its
 * place under each other mount of the same filesystem. These are found again whenever a policy is
 * loaded. Only the link of a safe entry in a home, such as ~/.vimrc, makes anything visible.
 */
#pragma once

#include "policy/load/setting.h"

int derive_settings(struct settings *list, struct error *err);
