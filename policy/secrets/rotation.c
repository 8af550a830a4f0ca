#include "policy/secrets/rotation.h"

#include <jansson.h>
#include <string.h>

#include "base/scope.h"
#include "policy/secrets/secret.h"

/* No real token is shorter. */
#define TOKEN_LENGTH_MIN 16

static bool may_succeed(size_t old_length, const char *new, size_t new_length)
{
	return strspn(new, " \t\r\n") < new_length &&
	       (old_length < TOKEN_LENGTH_MIN || new_length >= old_length / 2);
}

static bool is_credential(const char *key, const json_t *value)
{
	const size_t length = json_string_length(value);

	return length > 0 && (secret_is_name(key, strlen(key)) ||
			      secret_looks_random(json_string_value(value), length));
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the JSON, which jansson has limited */

static size_t count_credentials(const char *key, json_t *value)
{
	size_t count = is_credential(key, value);
	const char *name;
	json_t *member;

	for (size_t i = 0; i < json_array_size(value); i++)
		count += count_credentials(key, json_array_get(value, i));
	json_object_foreach(value, name, member)
		count += count_credentials(name, member);
	return count;
}

/* Agents reorder their arrays, so those are only counted. `new` may be NULL. */
static bool loses(const char *key, json_t *old, json_t *new)
{
	const char *name;
	json_t *member;

	if (json_is_array(old))
		return count_credentials(key, new) < count_credentials(key, old);
	if (is_credential(key, old))
		return !may_succeed(json_string_length(old), json_string_value(new) ?: "",
				    json_string_length(new));
	json_object_foreach(old, name, member)
		if (loses(name, member, json_object_get(new, name)))
			return true;
	return false;
}

/* Puts into `old` the objects of `new` that hold credentials and lose none. Counts them. */
static size_t take_renewed(json_t *old, json_t *new)
{
	size_t count = 0;
	const char *name;
	json_t *member;

	json_object_foreach(new, name, member) {
		json_t *before = json_object_get(old, name);

		if (!json_is_object(member) || count_credentials(name, member) == 0 ||
		    json_equal(before, member))
			continue;
		if (loses(name, before, member))
			count += take_renewed(before, member);
		else
			count += json_object_set(old, name, member) == 0;
	}
	return count;
}

/* NOLINTEND(misc-no-recursion) */

int rotation_find(const struct buffer *old, const struct buffer *new, struct buffer *out)
{
	if (new->size == 0)
		return 0;

	json_auto_t *before = json_loadb(old->data ?: "", old->size, 0, NULL);
	json_auto_t *after = json_loadb(new->data, new->size, 0, NULL);
	if (before ? !after : !may_succeed(old->size, new->data, new->size))
		return 0;
	if (!loses("", before, after))
		return buffer_add(out, new->data, new->size) ?: 1;
	if (take_renewed(before, after) == 0)
		return 0;

	scoped_free char *text = json_dumps(before, JSON_COMPACT);
	return text ? buffer_add_string(out, text) ?: 1 : -ENOMEM;
}
