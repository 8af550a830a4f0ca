policy_sources = files(
  'alias.c', 'audit.c', 'audit_reader.c', 'compare.c', 'create.c', 'defaults.c', 'derive.c',
  'edit.c', 'enforce.c', 'environment.c', 'grants.c', 'hidden.c', 'inifile.c', 'line.c',
  'managers.c', 'net.c', 'net_address.c', 'net_rule.c', 'pattern.c', 'policy.c', 'profiles.c',
  'quote.c', 'registries.c', 'resolve.c', 'resume.c', 'route.c', 'ruleset.c', 'sanitize.c',
  'secret.c', 'setting.c', 'sources.c', 'standing.c', 'statement.c', 'stored.c', 'value.c')

profile_files = files(
  '../profiles/aider.ini', '../profiles/claude.ini', '../profiles/codex.ini',
  '../profiles/gemini.ini', '../profiles/install.ini', '../profiles/read-only.ini')
shipped_profiles = custom_target('shipped-profiles',
  input: profile_files,
  output: 'shipped_profiles.c',
  command: [find_program('../profiles/embed'), '@INPUT@'],
  capture: true)

policy_deps = [base_dep, inih, xxhash.partial_dependency(compile_args: true)]
policy_dep = declare_dependency(
  dependencies: base_dep,
  link_with: static_library('policy', policy_sources, shipped_profiles, dependencies: policy_deps))
