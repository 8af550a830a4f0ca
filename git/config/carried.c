#include "git/config/carried.h"

#include <string.h>

#include "base/path.h"
#include "git/format/host.h"
#include "journal/changes/content.h"
#include "policy/route/route.h"
#include "policy/secrets/real.h"
#include "policy/secrets/screen.h"

/* Of the keys that one commit carries. Each costs a few runs of git. */
#define KEYS_MAX 200

static const char *next_value(const struct git_settings *settings, const char *key, size_t *at)
{
	while (*at < settings->count)
		if (strcmp(settings->items[(*at)++].key, key) == 0)
			return settings->items[*at - 1].value;
	return NULL;
}

static bool agree(const struct git_settings *a, const struct git_settings *b, const char *key)
{
	for (size_t i = 0, j = 0;;) {
		const char *x = next_value(a, key, &i), *y = next_value(b, key, &j);

		if (!x || !y || strcmp(x, y) != 0)
			return !x && !y;
	}
}

/* The copy's entry covers the version of the real file that it was made from. */
static bool is_made_from(const struct change_list *list, const struct change *change,
			 const struct fingerprint *host)
{
	const struct change_source *source = &list->source;
	struct entry_row entry;
	struct node_row covered;

	return store_get_entry(source->store, source->revision, change->after.dir,
			       change->after.name, &entry) == 0 &&
	       store_get_node(source->store, source->revision, entry.covered, &covered) == 0 &&
	       fingerprint_same_content(&covered.base, host);
}

static bool read_versions(const struct change_list *list, const struct change *change,
			  struct carried_settings *carried)
{
	scoped_buffer screened = { 0 }, edited = { 0 };
	struct error err = { 0 };

	if (git_host_stat(AT_FDCWD, change->path, &carried->host) < 0 ||
	    git_host_read(AT_FDCWD, change->path, &carried->text) < 0)
		return false;

	scoped_fd fd = path_open(AT_FDCWD, change->path, O_RDONLY | O_NONBLOCK, 0);
	return fd >= 0 && real_screen(list->source.policy, HOME_GIT, fd, &screened) > 0 &&
	       content_read(list, &change->after, SCREEN_BYTES_MAX, &edited) == 0 &&
	       git_settings_parse(&carried->text, &carried->real, &err) == 0 &&
	       git_settings_parse(&screened, &carried->screened, &err) == 0 &&
	       git_settings_parse(&edited, &carried->edited, &err) == 0;
}

static bool note_changed_keys(struct carried_settings *carried, const struct git_settings *side)
{
	for (size_t i = 0; i < side->count; i++) {
		const struct git_setting *setting = &side->items[i];

		if (agree(&carried->screened, &carried->edited, setting->key))
			continue;
		if (!git_setting_is_inert(setting) || carried->keys.count == KEYS_MAX ||
		    !agree(&carried->screened, &carried->real, setting->key) ||
		    !string_list_add(&carried->keys, setting->key))
			return false;
	}
	return true;
}

bool carried_settings_find(const struct change_list *list, const struct change *change,
			   struct carried_settings *carried)
{
	if (change->kind != CHANGE_ADDED || !S_ISREG(change->after.mode) || !list->source.policy ||
	    strcmp(change->after.name, "config") != 0 ||
	    strcmp(change->path, change->host_path) != 0 ||
	    changes_git_length(list, change->path) == 0 ||
	    !policy_judge(list->source.policy, change->path).screened ||
	    !read_versions(list, change, carried) || !note_changed_keys(carried, &carried->edited))
		return false;

	/* Once the host has changed its file, nobody can tell who removed or changed a key. */
	const bool is_exact = is_made_from(list, change, &carried->host);
	for (size_t i = 0; !is_exact && i < carried->keys.count; i++)
		if (git_settings_get(&carried->real, carried->keys.items[i]))
			return false;
	if (is_exact && !note_changed_keys(carried, &carried->screened))
		return false;
	string_list_sort_unique(&carried->keys);
	return true;
}

void carried_settings_free(struct carried_settings *carried)
{
	buffer_free(&carried->text);
	git_settings_free(&carried->real);
	git_settings_free(&carried->screened);
	git_settings_free(&carried->edited);
	string_list_free(&carried->keys);
}

bool git_carries_settings(const struct change_list *list, const struct change *change)
{
	scoped_carried_settings carried = { 0 };

	return carried_settings_find(list, change, &carried);
}
