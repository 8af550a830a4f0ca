page_files = files(
  'page/access.js', 'page/api.js', 'page/banners.js', 'page/busy.js', 'page/card.js',
  'page/change-list.js', 'page/commit.js', 'page/commits.js', 'page/contents.js',
  'page/decisions.js', 'page/dialog.js', 'page/diff.css', 'page/diff.js', 'page/discard.js',
  'page/dom.js', 'page/entries.js', 'page/filters.js', 'page/format.js', 'page/grant-form.js',
  'page/header.js', 'page/highlight.js', 'page/history.js', 'page/images.js', 'page/kept.js',
  'page/keys.js', 'page/languages.js', 'page/layout.css', 'page/log.js', 'page/main.js',
  'page/notices.js', 'page/outline.js', 'page/pairs.js', 'page/pane.js', 'page/panel.js',
  'page/proposal.js', 'page/reader.js', 'page/refusals.js', 'page/resolver.js', 'page/rows.js',
  'page/session.js', 'page/sessions.js', 'page/source.js', 'page/state.js', 'page/steps.js',
  'page/summary.js', 'page/sync.js', 'page/text.js', 'page/theme.css', 'page/theme.js',
  'page/ticks.js', 'page/timeline.js', 'page/toast.js', 'page/tree.js', 'page/undo.js',
  'page/unseen.js', 'page/virtual-list.js', 'page/widgets.js', 'page/words.js', 'page/worker.js')

review_sources = files('call.c', 'child.c', 'document.c', 'gate.c', 'main.c', 'peer.c', 'prism.c',
  'report.c', 'secret.c', 'site.c')
review_sources += custom_target('assets',
  input: page_files,
  output: 'assets.c',
  command: [find_program('embed'), '@INPUT@'],
  capture: true)
