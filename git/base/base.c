/* When a session follows, and when it holds. A hold and a pin of its repository go together. */
#include "base/path.h"
#include "base/relative.h"
#include "git/base/internal.h"
#include "overlay/host/copyup.h"
#include "policy/route/route.h"

static bool is_active(const struct git_base *base)
{
	return base && base->access == BASE_WRITABLE;
}

/* The tree watches a directory for as long as it has a node. */
static void watch_head(struct git_base *base)
{
	scoped_buffer path = { 0 };
	struct node *dir;

	node_list_free(&base->watched);
	base->watched.overlay = base->overlay;
	if (git_workspace_git_dir(base->workspace, &path) <= 0)
		return;
	if (edit_resolve(base->overlay, path.data, &dir) == 0 && dir)
		(void)node_list_add(&base->watched, dir);
	if (path_append(&path, "reftable") == 0 &&
	    edit_resolve(base->overlay, path.data, &dir) == 0 && dir)
		(void)node_list_add(&base->watched, dir);
}

int base_follow(struct git_base *base, const struct git_head *head)
{
	struct node *root;

	base->record.head = *head;
	int r = base_holds(base) ? capture_end(base)
				 : saved_set_record(base, &(struct base_record){ *head });
	base->overlay->git->kept = 0;
	r = r ?: capture_find_repository(base, &root);
	if (r == 0 && root)
		pin_release_if_idle(base->overlay, root);
	watch_head(base);
	return r;
}

/* ---- Keeping the hold and the pin together ---- */

/* Without git, or in a repository that it will not work in, nothing can be held. */
static int hold_for_pin(struct git_base *base, enum base_capture kind, struct error *err)
{
	struct git_head head = { 0 };

	if (!git_head_read(base->workspace, &head))
		return 0;
	if (kind == CAPTURE_STRANDED)
		head = base->has_record ? base->record.head : (struct git_head){ 0 };
	return capture_start(base, kind, &head, err);
}

static int match_pin(struct git_base *base, enum base_capture kind, struct error *err)
{
	struct node *root;

	int r = capture_find_repository(base, &root);
	if (r < 0)
		return error_set(err, r, "find the workspace's repository: %m");
	if (root && pin_is_set(root) && !base_holds(base))
		r = hold_for_pin(base, kind, err);
	else if (base_holds(base) && root && !pin_is_set(root))
		r = base_follow(base, &base->record.head);
	base->overlay->git->kept =
		base_holds(base) && base->record.keeps_pin && root ? root->id : 0;
	return r < 0 && err->code == 0 ? error_set(err, r, "end the session's hold: %m") : r;
}

/* ---- Following ---- */

static int follow_or_hold(struct git_base *base, const struct git_head *host, struct error *err)
{
	const struct git_head old = base->record.head;
	scoped_base_merges merges = { 0 };

	if (strcmp(old.commit.text, host->commit.text) == 0 || merge_has_work(base) == 0)
		return base_follow(base, host);

	int r = git_contains(&(struct git){ base->workspace }, host->commit.text, old.commit.text,
			     err);
	if (r > 0)
		r = merge_files(base, host, MERGE_COMMITTED, &merges, err)
			    ?: merges.conflicts.count == 0;
	if (r != 0)
		return r < 0 ? r : base_follow(base, host);

	/* A base that the host has pruned cannot be held. A commit will still find it lacking. */
	r = capture_start(base, CAPTURE_LEFT, &old, err);
	if (r == -EPROTO) {
		*err = (struct error){ 0 };
		base->given_up_stamp = host->stamp;
		return 0;
	}
	return r ?: match_pin(base, CAPTURE_PINNED, err);
}

static bool may_have_moved(const struct git_base *base)
{
	if (!is_active(base) || !base->has_record || base->record.holds || base->is_catching_up)
		return false;

	const uint64_t stamp = git_head_stamp(base->workspace, base->record.head.branch);
	return stamp != base->record.head.stamp && stamp != base->given_up_stamp;
}

static int catch_up(struct git_base *base, struct error *err)
{
	struct git_head host;

	if (!may_have_moved(base))
		return 0;

	scoped_atomic_step(base->overlay);
	if (!may_have_moved(base) || !git_head_read(base->workspace, &host))
		return 0;
	base->is_catching_up = true;
	int r = follow_or_hold(base, &host, err);
	base->is_catching_up = false;
	return r < 0 && err->code == 0 ? error_set(err, r, "follow the host's HEAD: %m") : r;
}

void base_after_host_events(struct overlay *overlay)
{
	(void)catch_up(base_of(overlay), &(struct error){ 0 });
}

/* ---- The session's changes ---- */

static int note_first_write(struct git_base *base, const struct node *node)
{
	scoped_buffer path = { 0 };
	struct git_head head;

	if (base->has_record || base->has_looked ||
	    node_session_path(base->overlay, node, &path) < 0 ||
	    !path_is_within(path.data, base->workspace) ||
	    strstr(path.data + strlen(base->workspace), "/.git"))
		return 0;
	base->has_looked = true;
	if (!git_head_read(base->workspace, &head))
		return 0;

	scoped_atomic_step(base->overlay);
	return base->has_record ? 0 : base_follow(base, &head);
}

/* For a change that may have pinned or released a repository. */
static int follow_pins(struct git_base *base, unsigned pin_changes)
{
	struct node *root;

	if (base->overlay->git->pin_changes == pin_changes)
		return 0;

	scoped_atomic_step(base->overlay);
	int r = match_pin(base, CAPTURE_PINNED, &(struct error){ 0 });
	if (r < 0 && capture_find_repository(base, &root) == 0 && root)
		pin_release_if_idle(base->overlay, root);
	return r == -EPROTO ? -EIO : r;
}

/* Git takes a lock before it reads what it is going to change. */
int base_before_naming(const struct site *site)
{
	struct git_base *base = base_of(site->overlay);

	if (!is_active(base))
		return pin_before_naming(site);

	const unsigned before = site->overlay->git->pin_changes;
	int r = note_first_write(base, site->dir);
	if (r == 0 && git_is_lock(site->name))
		(void)catch_up(base, &(struct error){ 0 });
	if (r == 0 && site->child && !site->child->directory &&
	    base_files_is_substitute(base, site->child))
		base_keep(site->overlay, site->child);

	r = r ?: pin_before_naming(site);
	if (r < 0 || before == site->overlay->git->pin_changes)
		return r;
	return follow_pins(base, before) ?: 1;
}

int base_before_writing(struct overlay *overlay, struct node *node)
{
	struct git_base *base = base_of(overlay);
	const unsigned before = overlay->git->pin_changes;

	if (!is_active(base))
		return pin_before_writing(overlay, node);
	return (node_follows_host(node) ? note_first_write(base, node) : 0)
		?: pin_before_writing(overlay, node)
		?: follow_pins(base, before);
}

void base_after_removing(const struct site *site)
{
	const unsigned before = site->overlay->git->pin_changes;

	pin_after_removing(site);
	if (is_active(base_of(site->overlay)))
		(void)follow_pins(base_of(site->overlay), before);
}

/* The rename cannot be taken back. If the hold fails, the next command tries again, and says why.
 */
int base_around_rename(struct site *from, struct site *to, unsigned flags, site_mover *move)
{
	const unsigned before = to->overlay->git->pin_changes;

	int r = pin_around_rename(from, to, flags, move);
	if (r == 0 && is_active(base_of(to->overlay)))
		(void)follow_pins(base_of(to->overlay), before);
	return r;
}

/* ---- Amendments ---- */

static bool stays_pinned(struct git_base *base)
{
	struct node *root;

	return capture_find_repository(base, &root) == 0 && root && pin_is_set(root);
}

/* What was committed is held from now on, or else the session would see it undone. */
static int hold_settled(struct overlay *overlay, struct node *dir, const char *name)
{
	struct git_base *base = base_of(overlay);
	struct fingerprint version = { .mode = COPY_ABSENT };
	struct entry *entry = entry_find(overlay, dir, name);
	scoped_buffer path = { 0 };
	struct node *node = NULL;
	struct base_file held;

	if (node_host_path(overlay, dir, &path) < 0 || !path_is_within(path.data, base->workspace))
		return 0;
	int r = path_append(&path, name)
		?: base_files_find(base, path_beneath(path.data, base->workspace), &held)
		?: entry ? load_covered(overlay, entry, &node) : 0;
	if (r < 0 || held.kind == BASE_IS_HOSTS ||
	    (node && node->directory && held.kind == BASE_IS_DIRECTORY) ||
	    (!node && held.kind != BASE_IS_FILE && held.kind != BASE_IS_DIRECTORY) ||
	    (node && held.kind == BASE_IS_UNLISTED &&
	     ignore_rules_match(base->files.host_rules, path.data, node_type(node)) > 0))
		return r;

	const bool has_body = node && node_has(node, NODE_BASE_KEPT) &&
			      (S_ISREG(node_type(node)) || S_ISLNK(node_type(node)));
	if (node)
		version = has_body ? node->record->base.version
				   : (struct fingerprint){ .mode = COPY_FOLLOWS };
	return base_files_add_copy(base, base->files.copies,
				   path_beneath(path.data, base->workspace), &version,
				   has_body ? node->record->base.body : NULL);
}

/* A commit that was made inside may still hold what is discarded. */
static int note_discard(struct git_base *base, const struct node *dir, const char *name)
{
	scoped_buffer path = { 0 };

	if (node_session_path(base->overlay, dir, &path) < 0 ||
	    !path_is_within(path.data, base->workspace))
		return 0;
	if (path_append(&path, name) < 0)
		return -ENOMEM;
	if (ignore_rules_match(base->files.host_rules, path.data, S_IFREG) > 0)
		return 0;
	return buffer_add(&base->discards, path.data, path.size + 1);
}

int base_after_item(struct overlay *overlay, const struct amend_item *item, struct node *dir)
{
	if (!base_holds(base_of(overlay)))
		return 0;
	if (amend_action_settles(item->action))
		return hold_settled(overlay, dir, item->name);
	return item->action == AMEND_DROP_UNCHANGED
		       ? 0
		       : note_discard(base_of(overlay), dir, item->name);
}

static bool records_equal(const struct base_record *a, const struct base_record *b)
{
	return strcmp(a->head.commit.text, b->head.commit.text) == 0 && a->holds == b->holds &&
	       a->captured_ns == b->captured_ns;
}

/* The commits that an undo took off the host are the session's own again, so it starts before them.
 */
static int start_before_undone(struct git_base *base, const struct base_record *then)
{
	struct base_record record = base->record;

	if (!git_head_read(base->workspace, &record.head) ||
	    strcmp(record.head.commit.text, then->head.commit.text) != 0 ||
	    strcmp(record.head.branch, base->record.head.branch) != 0)
		return 0;
	base->record = record;
	return saved_set_record(base, &record);
}

/* A hold that has begun since is later work, and stays. */
static int take_back(struct git_base *base, const struct amend_head *head)
{
	struct store *store = base->overlay->config.store;
	struct base_record then, left = { 0 };

	int r = base_record_read(store, head->revision, &then);
	if (r <= 0 || (head->later && base_record_read(store, head->later, &left) <= 0))
		return MIN(r, 0);
	if (head->later && (records_equal(&then, &left) ||
			    (base_holds(base) && !records_equal(&base->record, &left))))
		return 0;
	if (!head->later && base_holds(base) && !records_equal(&base->record, &then))
		return head->way == AMEND_BACK_FROM_HOST ? start_before_undone(base, &then) : 0;

	/* Taking back leaves the bases as the host has them, and those of a pin must go back too.
	 */
	struct node *root;
	r = saved_restore(base, head->revision) ?: capture_find_repository(base, &root);
	if (r == 0 && head->later && base_holds(base) && root)
		r = saved_restore_state(base, root, head->revision);
	if (r == 0 && base_holds(base) && !stays_pinned(base))
		r = capture_repin(base, &(struct error){ 0 });
	base->files.has_diverged = true;
	base_files_refresh(base);
	return r;
}

static bool is_spent(struct git_base *base)
{
	struct node *root;

	if (capture_find_repository(base, &root) < 0 || !root)
		return false;

	const struct pin_survey survey = pin_survey(base->overlay, root);
	return !survey.changed && !survey.locked && merge_has_work(base) == 0;
}

/* A failure here leaves the hold as it was, or to be mended by the next command. */
void base_after_amendment(struct overlay *overlay, const struct amend_head *head)
{
	struct git_base *base = base_of(overlay);
	struct error err = { 0 };

	if (!is_active(base))
		return;
	(void)saved_add_discards(base);
	if (head->later)
		(void)merge_take_back(base, head);
	if (head->way != AMEND_FORWARD)
		(void)take_back(base, head);
	else if (base_holds(base) && is_spent(base))
		(void)base_follow(base, &base->record.head);
	if (match_pin(base, CAPTURE_STRANDED, &err) < 0)
		return;
	if (base_holds(base))
		base_files_refresh(base);
	(void)catch_up(base, &err);
}

/* ---- For the daemon ---- */

int git_base_start(struct overlay *overlay, int dir_fd, enum base_access access, struct error *err)
{
	struct git_base *base = calloc(1, sizeof(*base));
	scoped_atomic_tree(overlay);

	if (!base)
		return error_no_memory(err);
	*base = (struct git_base){ overlay, overlay->config.workspace,
				   dir_fd,  realpath(path_of_fd(dir_fd).text, NULL),
				   access,  .watched.overlay = overlay };
	overlay->git->base = base;

	int r = base->dir_path ? saved_load(base) : negative_errno();
	if (r < 0)
		return store_fail(err, r, "read the session's base");
	base->files.has_diverged = base_holds(base);
	if (base_holds(base))
		base_files_refresh(base);
	if (base->has_record && access == BASE_WRITABLE)
		watch_head(base);
	return 0;
}

int git_base_catch_up(struct overlay *overlay, struct error *err)
{
	struct git_base *base = base_of(overlay);
	scoped_tree(overlay);
	scoped_atomic_step(overlay);

	base->has_looked = false;
	if (!overlay->root->record)
		return 0;
	return match_pin(base, CAPTURE_STRANDED, err) ?: catch_up(base, err);
}

void git_base_rest(struct overlay *overlay)
{
	scoped_tree(overlay);

	git_pipe_close(&base_of(overlay)->files.blobs);
	git_pipe_close(&base_of(overlay)->files.attributes);
}

static int refuse_other_base(struct error *err)
{
	error_because(err, "base_taken");
	return error_set(err, EEXIST, "the session has work, or holds, on another base");
}

int git_base_freeze(struct overlay *overlay, const char *commit, const char *branch,
		    struct error *err)
{
	struct git_base *base = base_of(overlay);
	struct git_head head;

	if (overlay->config.policy &&
	    policy_route(overlay->config.policy, base->workspace) == ROUTE_HOST)
		return error_set(err, EINVAL,
				 "a session that writes straight to its workspace has no base");
	if (git_base_catch_up(overlay, err) < 0)
		return error_result(err);

	scoped_tree(overlay);
	scoped_atomic_step(overlay);
	if (base_holds(base))
		return !commit || strcmp(commit, base->record.head.commit.text) == 0
			       ? 0
			       : refuse_other_base(err);
	if (!git_head_read(base->workspace, &head))
		return error_set(err, ENOENT, "git cannot read the repository of '%s'",
				 base->workspace);
	if (commit && merge_has_work(base) != 0)
		return refuse_other_base(err);
	if (commit) {
		head = (struct git_head){ 0 };
		oid_text_set(&head.commit, commit);
		(void)snprintf(head.branch, sizeof(head.branch), "%s", branch);
	}
	return capture_start(base, commit ? CAPTURE_CLEAN : CAPTURE_FROZEN, &head, err)
		       ?: match_pin(base, CAPTURE_PINNED, err);
}

void base_close(struct overlay *overlay)
{
	struct git_base *base = overlay->git ? base_of(overlay) : NULL;

	if (base) {
		base_files_close(base);
		node_list_free(&base->watched);
		buffer_free(&base->discards);
		free(base->dir_path);
		free(base);
	}
	pin_close(overlay);
}
