apiVersion: v2
name: managed-lifecycle
description: Policies for how Pods start and stop - hooks, init order, probes and grace period - and reports on what happened
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [operator, lifecycle, hooks, probes, graceful-shutdown]
annotations:
  artifacthub.io/license: Apache-2.0
