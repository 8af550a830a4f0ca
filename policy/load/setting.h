/*
 * setting.h - one line of a policy, such as "hide /home/ana/.ssh", and lists of them.
 *
 * Flags, variables, configuration and the stored form all become a list of settings, and all else
 * is compiled from that list. A setting is checked when it is made, and never changes.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/scope.h"

/* Far above any real policy; a lookup compares a name with at most this many. */
#define SETTINGS_MAX 16384

/* From the strictest to the most open. */
enum policy_mode {
	MODE_READ_ONLY,
	MODE_SCRATCH,
	MODE_DIRECT,
	MODE_OFF,
};

enum setting_key {
	KEY_MODE,
	KEY_NET,
	KEY_ASK,
	KEY_ROOT,
	KEY_REGISTRIES,
	KEY_SSH_AGENT,
	KEY_ASK_TIMEOUT,
	KEY_MEMORY, /* from here to KEY_TIMEOUT, the limits */
	KEY_PIDS,
	KEY_CPUS,
	KEY_DISK,
	KEY_TIMEOUT,
	KEY_PROFILE,
	KEY_ALLOW,
	KEY_HOST_PORT,
	KEY_PUBLISH,
	KEY_SECRET,
	KEY_DEVICE,
	KEY_ENV,
	KEY_WRITE,
	KEY_SHOW,
	KEY_SOCKET,
	KEY_APPROVED, /* no longer asks */
	KEY_KEEP,     /* in the layer, whatever is granted */
	KEY_PROTECT,
	KEY_HIDE,
	KEY_HOME,      /* home.list holds beneath it */
	KEY_TOOLCHAIN, /* visible, though home.list does not know it */
	KEY_WORKSPACE,
	KEY_LAYER,
	KEY_SIBLING, /* in the layer if the mode would refuse it, as beside a granted file */
	KEY_STORE,
	KEY_COUNT,
};

enum setting_effect {
	EFFECT_LEVEL, /* a list holds one, and a greater `number` is more open */
	EFFECT_WIDENS,
	EFFECT_TIGHTENS,
	EFFECT_NONE,
	EFFECT_INTERNAL, /* no user writes it */
};

/* Where a hide and a show name the same path, the later source wins. */
enum setting_source {
	SOURCE_DEFAULT,
	SOURCE_PROFILE,
	SOURCE_CONFIG,
	SOURCE_SAVED, /* made with --always */
	SOURCE_PROJECT,
	SOURCE_VARIABLE,
	SOURCE_FLAG,
	SOURCE_COUNT,
};

/* What a grant lets through to the host. All else goes to the layer. */
enum passage {
	PASSAGE_ALL,
	PASSAGE_LOGIN,	     /* what renews it; see secrets/rotation.h */
	PASSAGE_TRANSCRIPTS, /* new files, and additions to old ones; see secrets/transcripts.h */
};

#define SETTING_UNLIMITED UINT64_MAX

struct setting {
	enum setting_key key;
	enum setting_source source;
	const char *value;  /* for a path, its canonical part */
	const char *glob;   /* what follows that part, or NULL */
	const char *origin; /* in words: "default", "command line", a file and line */
	bool makes_dir;	    /* a grant whose directory is made if the host lacks it */
	bool derived;	    /* from another setting and the host's present state: not stored */
	enum passage passage;
	const char *role; /* KEY_HOME: which path of a home it stands for; else, or for all, "" */

	/* Filled in by settings_add(). */
	uint64_t number;     /* of a level or a port */
	const char *operand; /* value and glob together */
	const char *text;    /* key, operand and origin together */
};

struct settings {
	struct setting **items;
	size_t count, capacity;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is the name that the loop declares */
#define settings_each(list, item)                               \
	for (struct setting *const *at_ = (list)->items, *item; \
	     at_ && at_ < (list)->items + (list)->count && (item = *at_); at_++)
/* NOLINTEND(bugprone-macro-parentheses) */

const char *setting_key_name(enum setting_key key);
enum setting_effect setting_effect(enum setting_key key);
bool setting_is_path(enum setting_key key);

/* Whether a rule with this key can only make a route stricter. */
bool setting_tightens(enum setting_key key);

/* Whether a rule with this key lets connections through under "net none". */
bool setting_opens_network(enum setting_key key);

/* The key of the rules for the same path that a new rule takes the place of, or KEY_COUNT. */
enum setting_key setting_displaces(enum setting_key key);

/* Takes any letter case, and '_' for '-'. KEY_COUNT if there is none. */
enum setting_key setting_key_find(const char *name);

/* "write", "login" or "transcripts": the keys by which a file asks for such a grant. */
const char *passage_name(enum passage passage);

/* The name under which a person would write it. */
const char *setting_name(const struct setting *setting);

/* Sets the key and the passage that setting_name() would give `name` for. False if none does. */
bool setting_take_name(struct setting *draft, const char *name);

/* Whether they say the same, wherever they came from. */
bool setting_equal(const struct setting *a, const struct setting *b);

/* Checks and copies `draft`. A level takes the place of the list's earlier one. */
int settings_add(struct settings *list, const struct setting *draft, struct error *err);

/* Adds all that are not derived. */
int settings_copy(struct settings *list, const struct settings *from, struct error *err);

/* The last one with this key, or the first that equals `like`; NULL if there is none. */
const struct setting *settings_get(const struct settings *list, enum setting_key key);
const struct setting *settings_find(const struct settings *list, const struct setting *like);

/* The first KEY_ALLOW that covers all of the network rule `text`, or NULL. */
const struct setting *settings_find_allow(const struct settings *list, const char *text);

/* Frees `member`. */
void settings_remove(struct settings *list, const struct setting *member);

void settings_free(struct settings *list);
#define scoped_settings scoped(settings_free) struct settings
