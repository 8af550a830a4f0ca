#include "git/transfer/refs.h"

static uint64_t hash_name(const char *name)
{
	return table_hash_bytes(name, strlen(name));
}

static uint64_t hash_ref(const struct table_link *link)
{
	return hash_name(container_of(link, const struct ref, link)->name);
}

struct ref *refs_find(const struct refs *refs, const char *name)
{
	if (!refs->first)
		return NULL;
	for (struct table_link *link = table_chain(&refs->by_name, hash_name(name)); link;
	     link = link->next) {
		struct ref *ref = container_of(link, struct ref, link);

		if (strcmp(ref->name, name) == 0)
			return ref;
	}
	return NULL;
}

struct ref *refs_add(struct refs *refs, const char *name)
{
	const size_t length = strlen(name);

	struct ref *ref = refs_find(refs, name);
	if (ref)
		return ref;
	if (!refs->by_name.chains && table_init(&refs->by_name, hash_ref) < 0)
		return NULL;

	ref = calloc(1, sizeof(*ref) + length + 1);
	if (!ref)
		return NULL;
	memcpy(ref->name, name, length);
	table_add(&refs->by_name, &ref->link);
	if (refs->last)
		refs->last->next = ref;
	else
		refs->first = ref;
	refs->last = ref;
	return ref;
}

int ref_set(struct ref *ref, enum version version, const char *value)
{
	char *copy = ref && value ? strdup(value) : NULL;

	if (!ref || (value && !copy))
		return -ENOMEM;
	free(ref->value[version]);
	ref->value[version] = copy;
	return 0;
}

static void free_ref(struct table_link *link)
{
	struct ref *ref = container_of(link, struct ref, link);

	for (enum version version = 0; version < VERSION_COUNT; version++)
		free(ref->value[version]);
	free(ref->diversion);
	free(ref);
}

void refs_free(struct refs *refs)
{
	table_free_all(&refs->by_name, free_ref);
	*refs = (struct refs){ 0 };
}

struct ref *refs_target(const struct refs *refs, const struct ref *ref, enum version version)
{
	const char *name = ref_symbolic(ref, version);

	return name ? refs_find(refs, name) : NULL;
}

bool ref_values_equal(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

const char *ref_symbolic(const struct ref *ref, enum version version)
{
	return after_prefix(ref->value[version], REF_SYMBOLIC);
}

bool ref_oid(const struct ref *ref, enum version version, struct oid *ret)
{
	const char *value = ref->value[version];
	size_t digits = oid_parse(value ?: "", ret);

	return digits > 0 && value[digits] == '\0';
}

const char *ref_short_name(const char *name)
{
	return after_prefix(name, REF_BRANCHES) ?: after_prefix(name, REF_TAGS) ?: name;
}

const char *refs_resolve(const struct refs *refs, const struct ref *head, enum version version)
{
	const struct ref *ref =
		ref_symbolic(head, version) ? refs_target(refs, head, version) : head;
	struct oid oid;

	return ref && ref_oid(ref, version, &oid) ? ref->value[version] : "";
}

bool ref_name_is_per_checkout(const char *name)
{
	return !strchr(name, '/') || after_prefix(name, "refs/bisect/") ||
	       after_prefix(name, "refs/worktree/") || after_prefix(name, "refs/rewritten/");
}

bool ref_stays_on_host(const struct ref *ref)
{
	return ref && ref->value[VERSION_HOST] && ref->fate != REF_DELETED;
}

static bool is_beneath(const char *name, const char *directory)
{
	size_t length = strlen(directory);

	return strncmp(name, directory, length) == 0 && name[length] == '/';
}

bool refs_obstruct(const struct refs *refs, const char *name)
{
	for (const struct ref *other = refs->first; other; other = other->next)
		if (ref_stays_on_host(other) &&
		    (is_beneath(name, other->name) || is_beneath(other->name, name)))
			return true;
	return false;
}

void ref_name_mend(char *name)
{
	if (!git_ref_name_is_valid(name))
		for (char *dot = name; (dot = strchr(dot, '.'));)
			*dot = '-';
}
