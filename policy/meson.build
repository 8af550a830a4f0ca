subdir('net')
subdir('lists')
subdir('load')
subdir('route')
sources += files('line.c', 'quote.c')
subdir('secrets')
subdir('audit')
subdir('compose')

profile_files = files(
  '../profiles/aider.ini', '../profiles/claude.ini', '../profiles/codex.ini',
  '../profiles/copilot.ini', '../profiles/gemini.ini', '../profiles/install.ini',
  '../profiles/opencode.ini', '../profiles/read-only.ini')
sources += custom_target('shipped-profiles',
  input: profile_files,
  output: 'shipped_profiles.c',
  command: [find_program('../profiles/embed'), '@INPUT@'],
  capture: true)
