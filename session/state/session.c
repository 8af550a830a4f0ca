/* Opening and listing sessions. */
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/path.h"
#include "session/state/files.h"
#include "session/state/names.h"

struct session *session_new(void)
{
	struct session *session = malloc(sizeof(*session));

	if (session)
		*session = (struct session){
			.dir_fd = -1, .home_fd = -1, .control_fd = -1, .lock_fd = -1
		};
	return session;
}

void session_close(struct session *session)
{
	if (!session)
		return;
	close_fd_at(&session->control_fd);
	close_fd_at(&session->lock_fd);
	close_fd_at(&session->dir_fd);
	close_fd_at(&session->home_fd);
	free(session->workspace);
	free(session);
}

static int parse_metadata(struct session *session, const struct fields *fields, struct error *err)
{
	const char *id = fields_string(fields, "id"), *name = fields_string(fields, "name");
	const char *workspace = fields_string(fields, "workspace");
	uint64_t format = fields_number(fields, "format");

	if (format > METADATA_FORMAT) {
		error_because(err, "session_too_new");
		return error_set(err, EPROTONOSUPPORT, "session '%s' was made by a newer scratchfs",
				 session->name);
	}
	if (!fields_are_valid(fields) || !fields_match_checksum(fields) || format == 0 || !id ||
	    !name_is_id(id) || !name || session_check_name(name, err) < 0 || !workspace ||
	    workspace[0] != '/')
		return error_set(err, EBADMSG,
				 "file '" METADATA_FILE "' of session '%s' is damaged",
				 session->name);

	memcpy(session->id, id, sizeof(session->id));
	if (name_is_id(session->name))
		memcpy(session->name, name, strlen(name) + 1);
	session->named = fields_number(fields, "named");
	session->created_ns = (int64_t)fields_number(fields, "created");
	session->workspace = strdup(workspace);
	return session->workspace ? 0 : error_no_memory(err);
}

static int read_metadata(struct session *session, struct error *err)
{
	scoped_fields fields = { 0 };

	int r = session_read_file(session, METADATA_FILE, &fields.bytes, err);
	if (r == 0)
		r = parse_metadata(session, &fields, err);
	if (r == -EBADMSG)
		error_because(err, "session_damaged");
	return r;
}

static int64_t modified_ns(const struct session *session, const char *name)
{
	struct stat st;

	if (fstatat(session->dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return session->created_ns;
	return timespec_to_ns(st.st_mtim);
}

static const char *shelf_dir(enum session_shelf shelf)
{
	return shelf == SESSIONS_LIVE ? LIVE_DIR : DISCARDED_DIR;
}

static int no_such_session(const char *name, struct error *err)
{
	error_because(err, "no_such_session");
	return error_set(err, ENOENT, "there is no session '%s'", name);
}

/* `entry` is a valid name or an id. */
static int open_entry(int home_fd, const char *dir, const char *entry, struct session **ret,
		      struct error *err)
{
	scoped_session *session = session_new();
	struct session_place place;
	struct stat st;

	if (!session)
		return error_no_memory(err);
	(void)snprintf(session->name, sizeof(session->name), "%.*s", SESSION_NAME_MAX, entry);
	(void)snprintf(place.text, sizeof(place.text), "%s/%s", dir, session->name);

	session->dir_fd = path_open(home_fd, place.text, O_RDONLY | O_DIRECTORY, 0);
	if (session->dir_fd == -ENOENT)
		return no_such_session(entry, err);
	if (session->dir_fd < 0)
		return error_set(err, session->dir_fd, "open session '%s': %m", entry);
	session->home_fd = fcntl(home_fd, F_DUPFD_CLOEXEC, 0);
	if (session->home_fd < 0 || fstat(session->dir_fd, &st) < 0)
		return error_set(err, errno, "open session '%s': %m", entry);

	int r = read_metadata(session, err);
	if (r < 0) {
		ino_t ours = st.st_ino;

		if (fstatat(home_fd, place.text, &st, 0) == 0 && st.st_ino == ours)
			return r;
		return no_such_session(entry, err); /* not damaged, but deleted meanwhile */
	}

	session->used_ns = modified_ns(session, LOCK_FILE);
	if (strcmp(dir, DISCARDED_DIR) == 0)
		session->discarded_ns = modified_ns(session, METADATA_FILE) | 1;
	*ret = take_ptr(session);
	return 0;
}

int session_open_draft(int home_fd, const char *id, struct session **ret, struct error *err)
{
	return name_is_id(id) ? open_entry(home_fd, TMP_DIR, id, ret, err)
			      : no_such_session(id, err);
}

/* Each handle holds descriptors, and a store may have more sessions than the usual limit. */
static bool raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur == limit.rlim_max)
		return false;
	limit.rlim_cur = limit.rlim_max;
	return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

struct filter {
	enum session_shelf shelf;
	const char *workspace, *id; /* NULL for any */
};

static int list_entry(int home_fd, const struct filter *filter, const char *entry,
		      struct session_list *list, struct error *err)
{
	scoped_session *session = NULL;
	struct error problem = { 0 };

	if (!name_is_id(entry) && session_check_name(entry, &problem) < 0)
		return 0;

	int r = open_entry(home_fd, shelf_dir(filter->shelf), entry, &session, &problem);
	if (r == -EMFILE && raise_descriptor_limit())
		r = open_entry(home_fd, shelf_dir(filter->shelf), entry, &session, &problem);
	if (r == -EMFILE || r == -ENOMEM) {
		*err = problem;
		return r;
	}
	if (r < 0) {
		list->unreadable += r != -ENOENT;
		return 0;
	}

	if ((filter->workspace && strcmp(session->workspace, filter->workspace) != 0) ||
	    (filter->id && strcmp(session->id, filter->id) != 0))
		return 0;
	if (array_reserve(list->items, list->capacity, list->count + 1) < 0)
		return error_no_memory(err);
	list->items[list->count++] = take_ptr(session);
	return 0;
}

static int latest_first(const void *left, const void *right)
{
	const struct session *a = *(struct session *const *)left;
	const struct session *b = *(struct session *const *)right;

	if (a->discarded_ns != b->discarded_ns)
		return a->discarded_ns > b->discarded_ns ? -1 : 1;
	if (a->used_ns != b->used_ns)
		return a->used_ns > b->used_ns ? -1 : 1;
	return strcmp(a->name, b->name);
}

static int list_matching(const struct filter *filter, struct session_list *list, struct error *err)
{
	scoped_fd home_fd = -1;

	int r = home_open(HOME_MAY_BE_ABSENT, &home_fd, err);
	if (r < 0 || home_fd < 0)
		return r;

	scoped_fd fd = path_open(home_fd, shelf_dir(filter->shelf), O_RDONLY | O_DIRECTORY, 0);
	if (fd == -ENOENT)
		return 0;
	scoped_dir *dir = take_fd_as_dir(&fd);
	if (!dir)
		return error_set(err, fd < 0 ? fd : errno, "list the store's sessions: %m");

	for (const struct dirent *entry; r == 0 && (entry = readdir(dir));)
		r = list_entry(home_fd, filter, entry->d_name, list, err);
	if (list->count > 1)
		qsort(list->items, list->count, sizeof(*list->items), latest_first);
	return r;
}

int session_list(enum session_shelf shelf, const char *workspace, struct session_list *list,
		 struct error *err)
{
	return list_matching(&(struct filter){ .shelf = shelf, .workspace = workspace }, list, err);
}

void session_list_free(struct session_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		session_close(list->items[i]);
	free(list->items);
	*list = (struct session_list){ 0 };
}

static int open_by_id(const char *id, struct session **ret, struct error *err)
{
	scoped_session_list list = { 0 };

	int r = list_matching(&(struct filter){ .shelf = SESSIONS_LIVE, .id = id }, &list, err);
	if (r < 0)
		return r;
	if (list.count == 0)
		return no_such_session(id, err);
	*ret = take_ptr(list.items[0]);
	return 0;
}

int session_open(const char *name_or_id, struct session **ret, struct error *err)
{
	scoped_fd home_fd = -1;

	if (name_is_id(name_or_id))
		return open_by_id(name_or_id, ret, err);
	if (session_check_name(name_or_id, err) < 0) {
		error_because(err, "bad_session_name");
		return error_result(err);
	}
	if (home_open(HOME_MAY_BE_ABSENT, &home_fd, err) < 0)
		return error_result(err);
	if (home_fd < 0)
		return no_such_session(name_or_id, err);
	return open_entry(home_fd, LIVE_DIR, name_or_id, ret, err);
}

bool session_matches(const struct session *session, const char *name_or_id)
{
	return !name_or_id || strcmp(session->name, name_or_id) == 0 ||
	       strcmp(session->id, name_or_id) == 0;
}
