#include "git/transfer/refs.h"

#include "git/format/host.h"

/* A line of packed-refs, without its newline. `name` is NULL in a comment or a peeled value. */
struct packed_line {
	const char *text, *name;
	size_t length, name_length;
};

struct loading {
	const struct repository *repository;
	struct refs *refs;
};

static struct ref *find(const struct refs *refs, const char *name, size_t length)
{
	struct ref *ref;

	HASH_FIND(hh, refs->table, name, length, ref);
	return ref;
}

struct ref *refs_find(const struct refs *refs, const char *name)
{
	return find(refs, name, strlen(name));
}

static struct ref *find_or_add(struct refs *refs, const char *name, size_t length)
{
	struct ref *ref = find(refs, name, length);
	if (ref)
		return ref;

	ref = calloc(1, sizeof(*ref) + length + 1);
	if (!ref)
		return NULL;
	memcpy(ref->name, name, length);
	HASH_ADD_KEYPTR(hh, refs->table, ref->name, length, ref);
	if (ref->hh.tbl)
		return ref;
	free(ref);
	return NULL;
}

static int set_value(struct ref *ref, enum version version, const char *value, size_t length)
{
	if (!ref)
		return -ENOMEM;
	free(ref->value[version]);
	ref->value[version] = strndup(value, length);
	return ref->value[version] ? 0 : -ENOMEM;
}

/* Returns 1 with the line at *offset, 0 at the end, or -EBADMSG. */
static int next_packed_line(const struct buffer *text, size_t *offset, struct packed_line *ret)
{
	if (*offset == text->size)
		return 0;

	const char *start = text->data + *offset;
	*ret = (struct packed_line){ .text = start, .length = strcspn(start, "\n") };
	if (start[ret->length] != '\n')
		return -EBADMSG;
	*offset += ret->length + 1;
	if (start[0] == '#' || start[0] == '^')
		return 1;

	struct oid oid;
	size_t digits = oid_parse(start, &oid);
	if (digits == 0 || start[digits] != ' ')
		return -EBADMSG;
	ret->name = start + digits + 1;
	ret->name_length = ret->length - digits - 1;
	return strncmp(ret->name, "refs/", strlen("refs/")) == 0 ? 1 : -EBADMSG;
}

int refs_parse_packed(struct refs *refs, enum version version, const struct buffer *text)
{
	struct packed_line line;
	size_t offset = 0;
	int r;

	while ((r = next_packed_line(text, &offset, &line)) > 0) {
		if (!line.name)
			continue;

		struct ref *ref = find_or_add(refs, line.name, line.name_length);
		r = set_value(ref, version, line.text, line.length - line.name_length - 1);
		if (r < 0)
			return r;
		ref->packed_on_host |= version == VERSION_HOST;
	}
	return r;
}

int refs_format_packed(const struct refs *refs, struct buffer *text)
{
	struct packed_line line;
	size_t offset = 0;
	bool deleted = false; /* a peeled value goes with the line before it */

	while (next_packed_line(&refs->host_packed, &offset, &line) > 0) {
		if (line.name)
			deleted = find(refs, line.name, line.name_length)->fate == REF_DELETED;
		if (!deleted && buffer_add(text, line.text, line.length + 1) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int add_loose(struct refs *refs, enum version version, const char *name,
		     const struct buffer *content)
{
	const char *text = content->size ? content->data : "";

	return set_value(find_or_add(refs, name, strlen(name)), version, text,
			 strcspn(text, "\r\n"));
}

static int add_host_file(const struct git_host_file *file, void *context)
{
	scoped_buffer content = { 0 };

	if (file->role != GIT_REF && file->role != GIT_HEAD)
		return 0;

	int r = git_host_read(file->dir_fd, file->name, &content);
	if (r < 0)
		return r == -ENOENT ? 0 : r;

	/* Until it is pinned, the session sees the host's file wherever it has none of its own. */
	const struct loading *loading = context;
	bool shared = !repository_is_pinned(loading->repository) &&
		      !repository_find(loading->repository, file->path);
	for (enum version version = shared ? 0 : VERSION_HOST; r == 0 && version < VERSION_COUNT;
	     version++)
		r = add_loose(loading->refs, version, file->path, &content);
	return r;
}

static int add_packed(const struct repository *repository, struct refs *refs, enum version version)
{
	scoped_buffer other = { 0 };
	struct buffer *text = version == VERSION_HOST ? &refs->host_packed : &other;

	int r = repository_read(repository, version, "packed-refs", text);
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	return refs_parse_packed(refs, version, text);
}

static int add_records(const struct repository *repository, struct refs *refs, enum version version)
{
	for (size_t i = 0; i < repository->count; i++) {
		const struct change *record = repository->records[i];
		enum git_role role = repository_role(repository, record);
		scoped_buffer content = { 0 };

		if (role != GIT_REF && role != GIT_HEAD)
			continue;

		int r = repository_read_record(repository, version, record, &content);
		if (r == 0)
			r = add_loose(refs, version, repository_path(repository, record), &content);
		if (r < 0 && r != -ENOENT)
			return r;
	}
	return 0;
}

int refs_load(const struct repository *repository, struct refs *refs)
{
	int r = 0;

	for (enum version version = 0; r == 0 && version < VERSION_COUNT; version++) {
		r = add_packed(repository, refs, version);
		if (r == 0 && version == VERSION_HOST)
			r = git_host_walk(repository->host_fd, add_host_file,
					  &(struct loading){ repository, refs });
		else if (r == 0)
			r = add_records(repository, refs, version);
	}
	return r;
}

void refs_free(struct refs *refs)
{
	struct ref *ref = refs->table;

	HASH_CLEAR(hh, refs->table);
	while (ref) {
		struct ref *next = ref->hh.next;

		for (enum version version = 0; version < VERSION_COUNT; version++)
			free(ref->value[version]);
		free(ref->diversion);
		free(ref);
		ref = next;
	}
	buffer_free(&refs->host_packed);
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

static const char *after_prefix(const char *text, const char *prefix)
{
	return text && strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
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
