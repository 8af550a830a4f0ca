/*
 * sources.h - the places from which settings come. Private to policy/.
 *
 * Each call adds what one source says, with the profiles that it names spelled out. A file that
 * does not exist says nothing. Every error names its place.
 */
#pragma once

#include "policy/policy.h"

#define CONFIG_NAME "config.ini"
#define SAVED_GRANTS_NAME "grants.ini"
#define PROJECT_NAME ".scratchfs.ini"

/*
 * SOURCE_CONFIG, SOURCE_SAVED, SOURCE_PROJECT, SOURCE_VARIABLE or SOURCE_FLAG. Fills an empty
 * list. Profiles that `known` has are not read again.
 */
int source_read(enum setting_source source, const struct policy_request *request,
		const struct settings *known, struct settings *list, struct error *err);

/*
 * If what a source `said` has "net none" as a flag or a variable, takes from `list` the network
 * rules that the source does not repeat. Returns whether there were any.
 */
bool source_cancel_rules(const struct settings *said, struct settings *list);

/* Adds what a shipped or a user's profile says. `mention` is its KEY_PROFILE. */
int source_read_profile(const struct setting *mention, const char *workspace, struct settings *list,
			struct error *err);

/* Whether it has "net none" as a flag or a variable. */
bool source_closes_network(const struct settings *said);

/* Whether a file's section, such as "workspace ~/shop", applies to the workspace: 1 or 0. */
int source_section_applies(const char *section, const char *workspace, struct error *err);
