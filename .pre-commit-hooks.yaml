- id: lifecycle-lint
  name: Lint how Pods start and stop
  entry: integrations/plugin lint
  language: script
  files: \.(ya?ml|json)$
  # A workload is judged with its Services and policies, which may be in files that have not changed.
  pass_filenames: false
  args: [-f, .]
