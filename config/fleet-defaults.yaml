# Defaults for every Deployment in the cluster. A namespaced policy can shorten the sleep, or remove it by setting 0,
# but cannot override the denied rule.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ClusterManagedLifecycle
metadata: {name: fleet-defaults}
spec:
  namespaceSelector:
    matchExpressions:
      - {key: example.com/tier, operator: NotIn, values: [sandbox]}
  selector: {}
  kinds: [Deployment]
  containers:
    - preStop:
        steps:
          - sleep: {seconds: 10}
  termination:
    maxGracePeriodSeconds: 300
  rules:
    deny: [prestop-exceeds-grace]
