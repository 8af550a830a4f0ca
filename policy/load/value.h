/* value.h - parsers for the values of settings. Those that only check leave *ret alone. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* An enum policy_mode, an enum net_mode, and 0 or 1. Letter case does not matter. */
int value_mode(const char *text, uint64_t *ret, struct error *err);
int value_network(const char *text, uint64_t *ret, struct error *err);
int value_switch(const char *text, uint64_t *ret, struct error *err);

/* Above zero, as in "1.5G" and "90s"; "none" gives SETTING_UNLIMITED. */
int value_bytes(const char *text, uint64_t *ret, struct error *err);
int value_duration_ms(const char *text, uint64_t *ret, struct error *err);
int value_count(const char *text, uint64_t *ret, struct error *err);
int value_thousandths(const char *text, uint64_t *ret, struct error *err);

int value_port(const char *text, uint64_t *ret, struct error *err);
int value_publication(const char *text, uint64_t *ret, struct error *err);
int value_secret(const char *text, uint64_t *ret, struct error *err);
int value_device(const char *text, uint64_t *ret, struct error *err);
int value_net_rule(const char *text, uint64_t *ret, struct error *err);
int value_name(const char *text, uint64_t *ret, struct error *err);

/* NAME, PREFIX* or NAME=VALUE. */
int value_variable(const char *text, uint64_t *ret, struct error *err);

/* The length of the variable's name that `text` starts with. */
size_t variable_name_length(const char *text);

const char *mode_name(unsigned mode);
const char *network_name(unsigned mode);
