# Helm 4 takes a post-renderer only as a plugin. This one needs kubectl-lifecycle on the PATH.
apiVersion: v1
type: postrenderer/v1
name: lifecycle
version: 0.1.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: ${HELM_PLUGIN_DIR}/render
    - os: windows
      command: kubectl-lifecycle
      args: [render]
