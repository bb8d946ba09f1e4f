name: Lint how Pods start and stop
description: Finds mistakes in the hooks, probes and grace periods of Kubernetes manifests, and puts an audit in the job's summary
inputs:
  paths: {description: 'Files or folders of manifests and policies, one on each line', default: .}
  namespace: {description: The namespace of objects that set none, required: false}
  exclude: {description: 'Patterns of files and folders to skip, separated by commas', required: false}
  ignore: {description: 'Rules to ignore, separated by commas', required: false}
  baseline: {description: 'A file from `lint --write-baseline`. Only findings that it does not list can fail', required: false}
  fail-on: {description: 'The lowest severity that fails the job: error, warning, info or never', default: error}
outputs:
  sarif: {description: The file with the findings as SARIF, value: '${{ steps.lint.outputs.sarif }}'}
  junit: {description: The file with the findings as JUnit XML, value: '${{ steps.lint.outputs.junit }}'}
  audit: {description: The file with the audit as HTML, value: '${{ steps.lint.outputs.audit }}'}
runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: |
        command -v kubectl-lifecycle >/dev/null && exit
        cd "$GITHUB_ACTION_PATH"
        echo "hash=$(find Cargo.* engine plan plugin -type f -print0 | sort -z | xargs -0 cat | git hash-object --stdin)" >>"$GITHUB_OUTPUT"
        echo "$RUNNER_TOOL_CACHE/kubectl-lifecycle/bin" >>"$GITHUB_PATH"
    - id: cache
      if: steps.source.outputs.hash
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.tool_cache }}/kubectl-lifecycle
        key: kubectl-lifecycle-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}
    - if: steps.source.outputs.hash && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: cargo install --locked --force --path "$GITHUB_ACTION_PATH/plugin" --root "$RUNNER_TOOL_CACHE/kubectl-lifecycle"
    # It is saved now, since a job whose lint fails saves nothing at its end.
    - if: steps.source.outputs.hash && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.tool_cache }}/kubectl-lifecycle
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - id: lint
      shell: bash
      run: '"$GITHUB_ACTION_PATH/integrations/github-action"'
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_NAMESPACE: ${{ inputs.namespace }}
        INPUT_EXCLUDE: ${{ inputs.exclude }}
        INPUT_IGNORE: ${{ inputs.ignore }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
