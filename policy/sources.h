/*
 * sources.h - the places from which settings come. Private to policy/.
 *
 * Each call adds what one source says, with the profiles that it names spelled out. A file that
 * does not exist says nothing. Every error names its place.
 */
#pragma once

#include "policy/policy.h"

#define CONFIG_NAME "config.ini"
#define STANDING_NAME "grants.ini"
#define PROJECT_NAME ".scratchfs.ini"

/*
 * SOURCE_CONFIG, SOURCE_STANDING, SOURCE_PROJECT, SOURCE_VARIABLE or SOURCE_FLAG. Fills an empty
 * list. Profiles that `known` has are not read again.
 */
int source_read(enum setting_source source, const struct policy_request *request,
		const struct settings *known, struct settings *list, struct error *err);

/* Whether a file's section, such as "workspace ~/shop", applies to the workspace: 1 or 0. */
int source_section_applies(const char *section, const char *workspace, struct error *err);
