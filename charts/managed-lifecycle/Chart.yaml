apiVersion: v2
name: managed-lifecycle
description: An operator that applies policies for lifecycle hooks, init order, probes and the grace period to Pods, and reports how they start and stop
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [operator, lifecycle, hooks, probes, graceful-shutdown]
annotations:
  artifacthub.io/license: Apache-2.0
