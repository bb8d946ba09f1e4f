# Generated from engine/src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: managedlifecycles.managed-lifecycle.dev
spec:
  group: managed-lifecycle.dev
  names:
    categories:
    - lifecycle
    kind: ManagedLifecycle
    plural: managedlifecycles
    shortNames:
    - mlc
    singular: managedlifecycle
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.pods.matched
      name: Matched
      type: integer
    - jsonPath: .status.pods.current
      name: Current
      type: integer
    - jsonPath: .status.pods.stale
      name: Stale
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.priority
      name: Priority
      priority: 1
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "How the Pods of this namespace start and stop: init order, hooks, probes and grace period, written into each new Pod."
        properties:
          spec:
            description: Which Pods, and what they get. A policy with only a selector just observes.
            properties:
              containers:
                description: Hooks and probes, by container.
                items:
                  properties:
                    name:
                      description: "A container's exact name, or a pattern with *. Default: \"*\". A pattern never matches a sidecar, and gives a mesh proxy only the preStop sleep."
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: use a container's name, in lower case; * is the only wildcard
                        rule: self.matches('^[-a-z0-9*]+$')
                    postStart:
                      description: >-
                        Runs beside the container's main process, as it starts. The container is not
                        ready until it ends.
                      properties:
                        existing:
                          description: >-
                            What becomes of the container's own hook. Chain (the default) runs it last,
                            Keep adds nothing where there is one, and Replace drops it.
                          enum:
                          - Chain
                          - Keep
                          - Replace
                          type: string
                        steps:
                          description: Run in order, after the steps of weaker policies.
                          items:
                            properties:
                              drain:
                                description: >-
                                  Wait until no inbound TCP connection is open, or until timeoutSeconds, which is
                                  not a failure. Put a sleep before it.
                                properties:
                                  ports:
                                    description: "The ports to watch, by number or name. Default: the container's declared TCP ports."
                                    items:
                                      maximum: 65535.0
                                      minimum: 1.0
                                      pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                      x-kubernetes-int-or-string: true
                                    minItems: 1
                                    type: array
                                  quietSeconds:
                                    description: "How long a connection must be silent to count as idle. Default: 2."
                                    maximum: 86400.0
                                    minimum: 1.0
                                    type: integer
                                  until:
                                    description: >-
                                      Closed (the default) waits for every connection to close. Idle also lets go of
                                      connections that owe no answer and have been silent for quietSeconds; it is best
                                      effort, and sound only for plain HTTP/1.1.
                                    enum:
                                    - Closed
                                    - Idle
                                    type: string
                                type: object
                                x-kubernetes-validations:
                                - message: "quietSeconds needs `until: Idle`: add that, or remove quietSeconds"
                                  rule: "!has(self.quietSeconds) || (has(self.until) && self.until == 'Idle')"
                              exec:
                                description: Run a command in the container. $(VAR) expands from its environment.
                                properties:
                                  command:
                                    description: The program and its arguments. No shell is involved.
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                required:
                                - command
                                type: object
                              httpGet:
                                description: >-
                                  Send a GET request, which passes with a status from 200 to 399. A refused
                                  connection is tried again.
                                properties:
                                  host:
                                    description: "Default: this Pod."
                                    type: string
                                  httpHeaders:
                                    description: Headers to send.
                                    items:
                                      properties:
                                        name:
                                          description: The header's name.
                                          pattern: ^[-A-Za-z0-9]+$
                                          type: string
                                        value:
                                          description: The header's value.
                                          type: string
                                      required:
                                      - name
                                      - value
                                      type: object
                                    type: array
                                  path:
                                    description: "The path, with its query. Default: /."
                                    type: string
                                  port:
                                    description: A number, or the name of one of the container's ports.
                                    maximum: 65535.0
                                    minimum: 1.0
                                    pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                    x-kubernetes-int-or-string: true
                                  scheme:
                                    description: HTTP (the default) or HTTPS. As with the kubelet, certificates are not verified.
                                    enum:
                                    - HTTP
                                    - HTTPS
                                    type: string
                                required:
                                - port
                                type: object
                              httpPost:
                                description: >-
                                  Send a POST request, which passes with a status from 200 to 399. A refused
                                  connection is tried again.
                                properties:
                                  body:
                                    description: The request's body. Give its Content-Type in httpHeaders.
                                    type: string
                                  host:
                                    description: "Default: this Pod."
                                    type: string
                                  httpHeaders:
                                    description: Headers to send.
                                    items:
                                      properties:
                                        name:
                                          description: The header's name.
                                          pattern: ^[-A-Za-z0-9]+$
                                          type: string
                                        value:
                                          description: The header's value.
                                          type: string
                                      required:
                                      - name
                                      - value
                                      type: object
                                    type: array
                                  path:
                                    description: "The path, with its query. Default: /."
                                    type: string
                                  port:
                                    description: A number, or the name of one of the container's ports.
                                    maximum: 65535.0
                                    minimum: 1.0
                                    pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                    x-kubernetes-int-or-string: true
                                  scheme:
                                    description: HTTP (the default) or HTTPS. As with the kubelet, certificates are not verified.
                                    enum:
                                    - HTTP
                                    - HTTPS
                                    type: string
                                required:
                                - port
                                type: object
                              name:
                                description: >-
                                  Shown in logs. A step takes the place of a weaker policy's step with the same
                                  name. A hook's first sleep and first drain are named "sleep" and "drain" by
                                  default.
                                maxLength: 63
                                pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                                type: string
                              onFailure:
                                description: "Fail ends the hook, and in postStart restarts the container; Continue goes on to the next step. Default: Fail in postStart, Continue in preStop."
                                enum:
                                - Fail
                                - Continue
                                type: string
                              retries:
                                description: "How often to try again after a failure. Default: 0."
                                maximum: 1000.0
                                minimum: 0.0
                                type: integer
                              runs:
                                description: "EveryStart (the default), or OncePerPod: not again after a restart, once it has succeeded."
                                enum:
                                - EveryStart
                                - OncePerPod
                                type: string
                              signal:
                                description: Send a signal to the container's main process.
                                properties:
                                  name:
                                    description: "Such as SIGQUIT, SIGHUP or SIGUSR1: any standard signal but SIGKILL and SIGSTOP."
                                    maxLength: 16
                                    type: string
                                    x-kubernetes-validations:
                                    - message: >-
                                        use SIGHUP, SIGQUIT, SIGUSR1 or another standard signal, by name; SIGKILL and
                                        SIGSTOP can't reach a container's main process from inside
                                      rule: >-
                                        self.matches('^(SIG)?(HUP|INT|QUIT|ILL|TRAP|ABRT|BUS|FPE|USR1|SEGV|USR2|PIPE|ALRM|TERM|CHLD|CONT|TSTP|TTIN|TTOU|URG|XCPU|XFSZ|VTALRM|PROF|WINCH|IO|PWR|SYS)$')
                                required:
                                - name
                                type: object
                              sleep:
                                description: >-
                                  Do nothing for a time. In preStop, this lets proxies and load balancers stop
                                  sending new connections.
                                properties:
                                  seconds:
                                    description: How long. 0 removes a weaker policy's sleep of the same name.
                                    maximum: 86400.0
                                    minimum: 0.0
                                    type: integer
                                required:
                                - seconds
                                type: object
                              timeoutSeconds:
                                description: "The deadline of the step with all its retries. Default: 30. A sleep needs none."
                                maximum: 86400.0
                                minimum: 1.0
                                type: integer
                              waitFor:
                                description: Poll until a network condition holds.
                                properties:
                                  dns:
                                    description: Until this name resolves.
                                    properties:
                                      name:
                                        description: The name, looked up with the Pod's search domains.
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  grpc:
                                    description: Until this gRPC health service, without TLS, says SERVING.
                                    properties:
                                      host:
                                        description: "Default: this Pod."
                                        type: string
                                      port:
                                        description: A number, or the name of one of the container's ports.
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                      service:
                                        description: "The service to ask about. Default: the whole server."
                                        type: string
                                    required:
                                    - port
                                    type: object
                                  httpGet:
                                    description: Until this request is answered with a status from 200 to 399.
                                    properties:
                                      host:
                                        description: "Default: this Pod."
                                        type: string
                                      httpHeaders:
                                        description: Headers to send.
                                        items:
                                          properties:
                                            name:
                                              description: The header's name.
                                              pattern: ^[-A-Za-z0-9]+$
                                              type: string
                                            value:
                                              description: The header's value.
                                              type: string
                                          required:
                                          - name
                                          - value
                                          type: object
                                        type: array
                                      path:
                                        description: "The path, with its query. Default: /."
                                        type: string
                                      port:
                                        description: A number, or the name of one of the container's ports.
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                      scheme:
                                        description: HTTP (the default) or HTTPS. As with the kubelet, certificates are not verified.
                                        enum:
                                        - HTTP
                                        - HTTPS
                                        type: string
                                    required:
                                    - port
                                    type: object
                                  tcpSocket:
                                    description: Until this port accepts a connection.
                                    properties:
                                      host:
                                        description: "Default: this Pod."
                                        type: string
                                      port:
                                        description: A number, or the name of one of the container's ports.
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                    required:
                                    - port
                                    type: object
                                type: object
                                x-kubernetes-validations:
                                - message: "set exactly one of dns, tcpSocket, httpGet, grpc: each condition needs a step of its own"
                                  rule: "(has(self.dns) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.grpc) ? 1 : 0) == 1"
                            type: object
                            x-kubernetes-validations:
                            - message: "set exactly one of exec, httpGet, httpPost, sleep, waitFor, drain, signal: each action needs a step of its own, starting with a dash"
                              rule: "(has(self.exec) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.httpPost) ? 1 : 0) + (has(self.sleep) ? 1 : 0) + (has(self.waitFor) ? 1 : 0) + (has(self.drain) ? 1 : 0) + (has(self.signal) ? 1 : 0) == 1"
                            - message: "remove retries: a sleep can't fail, and waitFor and drain keep trying until timeoutSeconds"
                              rule: "!has(self.retries) || self.retries == 0 || !(has(self.sleep) || has(self.waitFor) || has(self.drain))"
                          maxItems: 16
                          type: array
                          x-kubernetes-validations:
                          - message: "two steps have the same name: rename one"
                            rule: self.all(a, !has(a.name) || self.exists_one(b, has(b.name) && b.name == a.name))
                        timeoutSeconds:
                          description: >-
                            Caps the whole chain. With no steps, it puts a deadline on the container's own
                            hook.
                          maximum: 86400.0
                          minimum: 1.0
                          type: integer
                      type: object
                    preStop:
                      description: Runs before the container gets SIGTERM.
                      properties:
                        existing:
                          description: >-
                            What becomes of the container's own hook. Chain (the default) runs it last,
                            Keep adds nothing where there is one, and Replace drops it.
                          enum:
                          - Chain
                          - Keep
                          - Replace
                          type: string
                        steps:
                          description: Run in order, after the steps of weaker policies.
                          items:
                            properties:
                              drain:
                                description: >-
                                  Wait until no inbound TCP connection is open, or until timeoutSeconds, which is
                                  not a failure. Put a sleep before it.
                                properties:
                                  ports:
                                    description: "The ports to watch, by number or name. Default: the container's declared TCP ports."
                                    items:
                                      maximum: 65535.0
                                      minimum: 1.0
                                      pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                      x-kubernetes-int-or-string: true
                                    minItems: 1
                                    type: array
                                  quietSeconds:
                                    description: "How long a connection must be silent to count as idle. Default: 2."
                                    maximum: 86400.0
                                    minimum: 1.0
                                    type: integer
                                  until:
                                    description: >-
                                      Closed (the default) waits for every connection to close. Idle also lets go of
                                      connections that owe no answer and have been silent for quietSeconds; it is best
                                      effort, and sound only for plain HTTP/1.1.
                                    enum:
                                    - Closed
                                    - Idle
                                    type: string
                                type: object
                                x-kubernetes-validations:
                                - message: "quietSeconds needs `until: Idle`: add that, or remove quietSeconds"
                                  rule: "!has(self.quietSeconds) || (has(self.until) && self.until == 'Idle')"
                              exec:
                                description: Run a command in the container. $(VAR) expands from its environment.
                                properties:
                                  command:
                                    description: The program and its arguments. No shell is involved.
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                required:
                                - command
                                type: object
                              httpGet:
                                description: >-
                                  Send a GET request, which passes with a status from 200 to 399. A refused
                                  connection is tried again.
                                properties:
                                  host:
                                    description: "Default: this Pod."
                                    type: string
                                  httpHeaders:
                                    description: Headers to send.
                                    items:
                                      properties:
                                        name:
                                          description: The header's name.
                                          pattern: ^[-A-Za-z0-9]+$
                                          type: string
                                        value:
                                          description: The header's value.
                                          type: string
                                      required:
                                      - name
                                      - value
                                      type: object
                                    type: array
                                  path:
                                    description: "The path, with its query. Default: /."
                                    type: string
                                  port:
                                    description: A number, or the name of one of the container's ports.
                                    maximum: 65535.0
                                    minimum: 1.0
                                    pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                    x-kubernetes-int-or-string: true
                                  scheme:
                                    description: HTTP (the default) or HTTPS. As with the kubelet, certificates are not verified.
                                    enum:
                                    - HTTP
                                    - HTTPS
                                    type: string
                                required:
                                - port
                                type: object
                              httpPost:
                                description: >-
                                  Send a POST request, which passes with a status from 200 to 399. A refused
                                  connection is tried again.
                                properties:
                                  body:
                                    description: The request's body. Give its Content-Type in httpHeaders.
                                    type: string
                                  host:
                                    description: "Default: this Pod."
                                    type: string
                                  httpHeaders:
                                    description: Headers to send.
                                    items:
                                      properties:
                                        name:
                                          description: The header's name.
                                          pattern: ^[-A-Za-z0-9]+$
                                          type: string
                                        value:
                                          description: The header's value.
                                          type: string
                                      required:
                                      - name
                                      - value
                                      type: object
                                    type: array
                                  path:
                                    description: "The path, with its query. Default: /."
                                    type: string
                                  port:
                                    description: A number, or the name of one of the container's ports.
                                    maximum: 65535.0
                                    minimum: 1.0
                                    pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                    x-kubernetes-int-or-string: true
                                  scheme:
                                    description: HTTP (the default) or HTTPS. As with the kubelet, certificates are not verified.
                                    enum:
                                    - HTTP
                                    - HTTPS
                                    type: string
                                required:
                                - port
                                type: object
                              name:
                                description: >-
                                  Shown in logs. A step takes the place of a weaker policy's step with the same
                                  name. A hook's first sleep and first drain are named "sleep" and "drain" by
                                  default.
                                maxLength: 63
                                pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                                type: string
                              onFailure:
                                description: "Fail ends the hook, and in postStart restarts the container; Continue goes on to the next step. Default: Fail in postStart, Continue in preStop."
                                enum:
                                - Fail
                                - Continue
                                type: string
                              retries:
                                description: "How often to try again after a failure. Default: 0."
                                maximum: 1000.0
                                minimum: 0.0
                                type: integer
                              runs:
                                description: "EveryStart (the default), or OncePerPod: not again after a restart, once it has succeeded."
                                enum:
                                - EveryStart
                                - OncePerPod
                                type: string
                              signal:
                                description: Send a signal to the container's main process.
                                properties:
                                  name:
                                    description: "Such as SIGQUIT, SIGHUP or SIGUSR1: any standard signal but SIGKILL and SIGSTOP."
                                    maxLength: 16
                                    type: string
                                    x-kubernetes-validations:
                                    - message: >-
                                        use SIGHUP, SIGQUIT, SIGUSR1 or another standard signal, by name; SIGKILL and
                                        SIGSTOP can't reach a container's main process from inside
                                      rule: >-
                                        self.matches('^(SIG)?(HUP|INT|QUIT|ILL|TRAP|ABRT|BUS|FPE|USR1|SEGV|USR2|PIPE|ALRM|TERM|CHLD|CONT|TSTP|TTIN|TTOU|URG|XCPU|XFSZ|VTALRM|PROF|WINCH|IO|PWR|SYS)$')
                                required:
                                - name
                                type: object
                              sleep:
                                description: >-
                                  Do nothing for a time. In preStop, this lets proxies and load balancers stop
                                  sending new connections.
                                properties:
                                  seconds:
                                    description: How long. 0 removes a weaker policy's sleep of the same name.
                                    maximum: 86400.0
                                    minimum: 0.0
                                    type: integer
                                required:
                                - seconds
                                type: object
                              timeoutSeconds:
                                description: "The deadline of the step with all its retries. Default: 30. A sleep needs none."
                                maximum: 86400.0
                                minimum: 1.0
                                type: integer
                              waitFor:
                                description: Poll until a network condition holds.
                                properties:
                                  dns:
                                    description: Until this name resolves.
                                    properties:
                                      name:
                                        description: The name, looked up with the Pod's search domains.
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  grpc:
                                    description: Until this gRPC health service, without TLS, says SERVING.
                                    properties:
                                      host:
                                        description: "Default: this Pod."
                                        type: string
                                      port:
                                        description: A number, or the name of one of the container's ports.
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                      service:
                                        description: "The service to ask about. Default: the whole server."
                                        type: string
                                    required:
                                    - port
                                    type: object
                                  httpGet:
                                    description: Until this request is answered with a status from 200 to 399.
                                    properties:
                                      host:
                                        description: "Default: this Pod."
                                        type: string
                                      httpHeaders:
                                        description: Headers to send.
                                        items:
                                          properties:
                                            name:
                                              description: The header's name.
                                              pattern: ^[-A-Za-z0-9]+$
                                              type: string
                                            value:
                                              description: The header's value.
                                              type: string
                                          required:
                                          - name
                                          - value
                                          type: object
                                        type: array
                                      path:
                                        description: "The path, with its query. Default: /."
                                        type: string
                                      port:
                                        description: A number, or the name of one of the container's ports.
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                      scheme:
                                        description: HTTP (the default) or HTTPS. As with the kubelet, certificates are not verified.
                                        enum:
                                        - HTTP
                                        - HTTPS
                                        type: string
                                    required:
                                    - port
                                    type: object
                                  tcpSocket:
                                    description: Until this port accepts a connection.
                                    properties:
                                      host:
                                        description: "Default: this Pod."
                                        type: string
                                      port:
                                        description: A number, or the name of one of the container's ports.
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                    required:
                                    - port
                                    type: object
                                type: object
                                x-kubernetes-validations:
                                - message: "set exactly one of dns, tcpSocket, httpGet, grpc: each condition needs a step of its own"
                                  rule: "(has(self.dns) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.grpc) ? 1 : 0) == 1"
                            type: object
                            x-kubernetes-validations:
                            - message: "set exactly one of exec, httpGet, httpPost, sleep, waitFor, drain, signal: each action needs a step of its own, starting with a dash"
                              rule: "(has(self.exec) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.httpPost) ? 1 : 0) + (has(self.sleep) ? 1 : 0) + (has(self.waitFor) ? 1 : 0) + (has(self.drain) ? 1 : 0) + (has(self.signal) ? 1 : 0) == 1"
                            - message: "remove retries: a sleep can't fail, and waitFor and drain keep trying until timeoutSeconds"
                              rule: "!has(self.retries) || self.retries == 0 || !(has(self.sleep) || has(self.waitFor) || has(self.drain))"
                          maxItems: 16
                          type: array
                          x-kubernetes-validations:
                          - message: "two steps have the same name: rename one"
                            rule: self.all(a, !has(a.name) || self.exists_one(b, has(b.name) && b.name == a.name))
                        timeoutSeconds:
                          description: >-
                            Caps the whole chain. With no steps, it puts a deadline on the container's own
                            hook.
                          maximum: 86400.0
                          minimum: 1.0
                          type: integer
                      type: object
                    probes:
                      description: Probes to add or tune, and the startup budget.
                      properties:
                        existing:
                          description: >-
                            Override (the default) changes the fields given here in the container's own
                            probes. Keep only adds a probe that is missing.
                          enum:
                          - Override
                          - Keep
                          type: string
                        learn:
                          description: Learn the startup budget from the workload's starts.
                          properties:
                            maxSeconds:
                              description: The most that is recommended.
                              maximum: 86400.0
                              minimum: 1.0
                              type: integer
                            minSeconds:
                              description: The least that is recommended.
                              maximum: 86400.0
                              minimum: 1.0
                              type: integer
                            mode:
                              description: >-
                                Recommend (the default) only writes the budget in the report. Apply also gives
                                it to new Pods.
                              enum:
                              - Recommend
                              - Apply
                              type: string
                          type: object
                          x-kubernetes-validations:
                          - message: "minSeconds is above maxSeconds: lower it, or raise maxSeconds"
                            rule: "!has(self.minSeconds) || !has(self.maxSeconds) || self.minSeconds <= self.maxSeconds"
                        liveness:
                          description: >-
                            Fields of the liveness probe. Without an action, they only tune a probe that
                            exists.
                          properties:
                            exec:
                              description: Run a command in the container.
                              properties:
                                command:
                                  description: The program and its arguments. No shell is involved.
                                  items:
                                    type: string
                                  minItems: 1
                                  type: array
                              required:
                              - command
                              type: object
                            failureThreshold:
                              description: How many failures in a row count as failed.
                              maximum: 2147483647.0
                              minimum: 1.0
                              type: integer
                            grpc:
                              description: Ask the gRPC health service.
                              properties:
                                port:
                                  description: The port's number.
                                  maximum: 65535.0
                                  minimum: 1.0
                                  type: integer
                                service:
                                  description: "The service to ask about. Default: the whole server."
                                  type: string
                              required:
                              - port
                              type: object
                            httpGet:
                              description: Send a GET request.
                              properties:
                                host:
                                  description: "Default: this Pod."
                                  type: string
                                httpHeaders:
                                  description: Headers to send.
                                  items:
                                    properties:
                                      name:
                                        description: The header's name.
                                        pattern: ^[-A-Za-z0-9]+$
                                        type: string
                                      value:
                                        description: The header's value.
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  type: array
                                path:
                                  description: "The path, with its query. Default: /."
                                  type: string
                                port:
                                  description: A number, or the name of one of the container's ports.
                                  maximum: 65535.0
                                  minimum: 1.0
                                  pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                  x-kubernetes-int-or-string: true
                                scheme:
                                  description: HTTP (the default) or HTTPS. As with the kubelet, certificates are not verified.
                                  enum:
                                  - HTTP
                                  - HTTPS
                                  type: string
                              required:
                              - port
                              type: object
                            initialDelaySeconds:
                              description: How long after the container's start the first probe fires.
                              maximum: 86400.0
                              minimum: 0.0
                              type: integer
                            periodSeconds:
                              description: The time between probes.
                              maximum: 86400.0
                              minimum: 1.0
                              type: integer
                            successThreshold:
                              description: How many passes in a row undo a failure. Only readiness may have more than 1.
                              maximum: 2147483647.0
                              minimum: 1.0
                              type: integer
                            tcpSocket:
                              description: Open a TCP connection.
                              properties:
                                host:
                                  description: "Default: this Pod."
                                  type: string
                                port:
                                  description: A number, or the name of one of the container's ports.
                                  maximum: 65535.0
                                  minimum: 1.0
                                  pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                  x-kubernetes-int-or-string: true
                              required:
                              - port
                              type: object
                            terminationGracePeriodSeconds:
                              description: >-
                                The grace period when this probe kills the container. Where a policy gives the
                                container preStop steps, the hook's time is added.
                              maximum: 86400.0
                              minimum: 1.0
                              type: integer
                            timeoutSeconds:
                              description: How long one probe may take.
                              maximum: 86400.0
                              minimum: 1.0
                              type: integer
                          type: object
                          x-kubernetes-validations:
                          - message: "a probe has one action: keep only one of exec, httpGet, tcpSocket, grpc"
                            rule: "(has(self.exec) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.grpc) ? 1 : 0) <= 1"
                          - message: "successThreshold must be 1 on liveness and startup probes: remove it"
                            rule: "!has(self.successThreshold) || self.successThreshold == 1"
                        readiness:
                          description: >-
                            Fields of the readiness probe. Without an action, they only tune a probe that
                            exists.
                          properties:
                            exec:
                              description: Run a command in the container.
                              properties:
                                command:
                                  description: The program and its arguments. No shell is involved.
                                  items:
                                    type: string
                                  minItems: 1
                                  type: array
                              required:
                              - command
                              type: object
                            failureThreshold:
                              description: How many failures in a row count as failed.
                              maximum: 2147483647.0
                              minimum: 1.0
                              type: integer
                            grpc:
                              description: Ask the gRPC health service.
                              properties:
                                port:
                                  description: The port's number.
                                  maximum: 65535.0
                                  minimum: 1.0
                                  type: integer
                                service:
                                  description: "The service to ask about. Default: the whole server."
                                  type: string
                              required:
                              - port
                              type: object
                            httpGet:
                              description: Send a GET request.
                              properties:
                                host:
                                  description: "Default: this Pod."
                                  type: string
                                httpHeaders:
                                  description: Headers to send.
                                  items:
                                    properties:
                                      name:
                                        description: The header's name.
                                        pattern: ^[-A-Za-z0-9]+$
                                        type: string
                                      value:
                                        description: The header's value.
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  type: array
                                path:
                                  description: "The path, with its query. Default: /."
                                  type: string
                                port:
                                  description: A number, or the name of one of the container's ports.
                                  maximum: 65535.0
                                  minimum: 1.0
                                  pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                  x-kubernetes-int-or-string: true
                                scheme:
                                  description: HTTP (the default) or HTTPS. As with the kubelet, certificates are not verified.
                                  enum:
                                  - HTTP
                                  - HTTPS
                                  type: string
                              required:
                              - port
                              type: object
                            initialDelaySeconds:
                              description: How long after the container's start the first probe fires.
                              maximum: 86400.0
                              minimum: 0.0
                              type: integer
                            periodSeconds:
                              description: The time between probes.
                              maximum: 86400.0
                              minimum: 1.0
                              type: integer
                            successThreshold:
                              description: How many passes in a row undo a failure. Only readiness may have more than 1.
                              maximum: 2147483647.0
                              minimum: 1.0
                              type: integer
                            tcpSocket:
                              description: Open a TCP connection.
                              properties:
                                host:
                                  description: "Default: this Pod."
                                  type: string
                                port:
                                  description: A number, or the name of one of the container's ports.
                                  maximum: 65535.0
                                  minimum: 1.0
                                  pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                  x-kubernetes-int-or-string: true
                              required:
                              - port
                              type: object
                            terminationGracePeriodSeconds:
                              description: >-
                                The grace period when this probe kills the container. Where a policy gives the
                                container preStop steps, the hook's time is added.
                              maximum: 86400.0
                              minimum: 1.0
                              type: integer
                            timeoutSeconds:
                              description: How long one probe may take.
                              maximum: 86400.0
                              minimum: 1.0
                              type: integer
                          type: object
                          x-kubernetes-validations:
                          - message: "a probe has one action: keep only one of exec, httpGet, tcpSocket, grpc"
                            rule: "(has(self.exec) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.grpc) ? 1 : 0) <= 1"
                          - message: "a readiness probe stops nothing: remove terminationGracePeriodSeconds"
                            rule: "!has(self.terminationGracePeriodSeconds)"
                        startup:
                          description: >-
                            Fields of the startup probe. Without an action, they only tune a probe that
                            exists.
                          properties:
                            exec:
                              description: Run a command in the container.
                              properties:
                                command:
                                  description: The program and its arguments. No shell is involved.
                                  items:
                                    type: string
                                  minItems: 1
                                  type: array
                              required:
                              - command
                              type: object
                            failureThreshold:
                              description: How many failures in a row count as failed.
                              maximum: 2147483647.0
                              minimum: 1.0
                              type: integer
                            grpc:
                              description: Ask the gRPC health service.
                              properties:
                                port:
                                  description: The port's number.
                                  maximum: 65535.0
                                  minimum: 1.0
                                  type: integer
                                service:
                                  description: "The service to ask about. Default: the whole server."
                                  type: string
                              required:
                              - port
                              type: object
                            httpGet:
                              description: Send a GET request.
                              properties:
                                host:
                                  description: "Default: this Pod."
                                  type: string
                                httpHeaders:
                                  description: Headers to send.
                                  items:
                                    properties:
                                      name:
                                        description: The header's name.
                                        pattern: ^[-A-Za-z0-9]+$
                                        type: string
                                      value:
                                        description: The header's value.
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  type: array
                                path:
                                  description: "The path, with its query. Default: /."
                                  type: string
                                port:
                                  description: A number, or the name of one of the container's ports.
                                  maximum: 65535.0
                                  minimum: 1.0
                                  pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                  x-kubernetes-int-or-string: true
                                scheme:
                                  description: HTTP (the default) or HTTPS. As with the kubelet, certificates are not verified.
                                  enum:
                                  - HTTP
                                  - HTTPS
                                  type: string
                              required:
                              - port
                              type: object
                            initialDelaySeconds:
                              description: How long after the container's start the first probe fires.
                              maximum: 86400.0
                              minimum: 0.0
                              type: integer
                            periodSeconds:
                              description: The time between probes.
                              maximum: 86400.0
                              minimum: 1.0
                              type: integer
                            successThreshold:
                              description: How many passes in a row undo a failure. Only readiness may have more than 1.
                              maximum: 2147483647.0
                              minimum: 1.0
                              type: integer
                            tcpSocket:
                              description: Open a TCP connection.
                              properties:
                                host:
                                  description: "Default: this Pod."
                                  type: string
                                port:
                                  description: A number, or the name of one of the container's ports.
                                  maximum: 65535.0
                                  minimum: 1.0
                                  pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                  x-kubernetes-int-or-string: true
                              required:
                              - port
                              type: object
                            terminationGracePeriodSeconds:
                              description: >-
                                The grace period when this probe kills the container. Where a policy gives the
                                container preStop steps, the hook's time is added.
                              maximum: 86400.0
                              minimum: 1.0
                              type: integer
                            timeoutSeconds:
                              description: How long one probe may take.
                              maximum: 86400.0
                              minimum: 1.0
                              type: integer
                          type: object
                          x-kubernetes-validations:
                          - message: "a probe has one action: keep only one of exec, httpGet, tcpSocket, grpc"
                            rule: "(has(self.exec) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.grpc) ? 1 : 0) <= 1"
                          - message: "successThreshold must be 1 on liveness and startup probes: remove it"
                            rule: "!has(self.successThreshold) || self.successThreshold == 1"
                        startupBudgetSeconds:
                          description: >-
                            How long the container may take to start. It gets a startup probe that fires
                            every second, and its other probes lose their initial delay. It never gets less
                            time than it had. 0 switches a weaker policy's budget off.
                          maximum: 86400.0
                          minimum: 0.0
                          type: integer
                      type: object
                  type: object
                maxItems: 32
                type: array
              init:
                description: Waits, init steps, sidecars and their order.
                properties:
                  order:
                    description: >-
                      Init containers, sidecars and steps that must start in this order; "waitFor"
                      stands for the network waits. Each moves earlier only as far as needed, and absent
                      names are ignored.
                    items:
                      maxLength: 63
                      minLength: 1
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  sidecars:
                    description: >-
                      Ordinary containers to turn into native sidecars, which start first, stop last
                      and let Jobs finish.
                    items:
                      properties:
                        name:
                          description: The container's exact name.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        waitForReady:
                          description: "Hold later containers until this one's readiness check passes. Default: true. Set it to false where its readiness needs the app, or the Pod never starts."
                          type: boolean
                      required:
                      - name
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  steps:
                    description: Init containers to add, after the Pod's own and its sidecars.
                    items:
                      properties:
                        args:
                          description: Further arguments.
                          items:
                            type: string
                          type: array
                        command:
                          description: The program and its first arguments. No shell is involved.
                          items:
                            type: string
                          minItems: 1
                          type: array
                        env:
                          description: Environment variables, which take the place of borrowed ones with the same name.
                          items:
                            properties:
                              name:
                                description: The variable's name.
                                pattern: ^[-._a-zA-Z][-._a-zA-Z0-9]*$
                                type: string
                              value:
                                description: Its value, in which $(NAME) expands to an earlier variable's.
                                type: string
                              valueFrom:
                                description: Where its value comes from.
                                properties:
                                  configMapKeyRef:
                                    description: A key of a ConfigMap in the Pod's namespace.
                                    properties:
                                      key:
                                        description: The key.
                                        maxLength: 253
                                        pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                                        type: string
                                      name:
                                        description: The object's name.
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        type: string
                                      optional:
                                        description: Start without the variable if the object or key is missing.
                                        type: boolean
                                    required:
                                    - key
                                    - name
                                    type: object
                                  fieldRef:
                                    description: A field of the Pod.
                                    properties:
                                      apiVersion:
                                        description: v1.
                                        pattern: ^v1$
                                        type: string
                                      fieldPath:
                                        description: Such as metadata.name, `metadata.labels['KEY']`, spec.nodeName or status.podIP.
                                        pattern: >-
                                          ^(metadata\.(name|namespace|uid)|spec\.(nodeName|serviceAccountName)|status\.(hostIP|podIP)s?|metadata\.(labels|annotations)\['([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?'\])$
                                        type: string
                                    required:
                                    - fieldPath
                                    type: object
                                  resourceFieldRef:
                                    description: A request or limit of a container.
                                    properties:
                                      containerName:
                                        description: "Default: the step's own container."
                                        maxLength: 63
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        type: string
                                      divisor:
                                        description: "The unit of the value, as a string. Default: '1'."
                                        maxLength: 3
                                        pattern: ^1(m|k|Ki|[MGTPE]i?)?$
                                        type: string
                                      resource:
                                        description: Such as limits.memory or requests.cpu.
                                        maxLength: 32
                                        pattern: ^(limits|requests)\.(cpu|memory|ephemeral-storage)$
                                        type: string
                                    required:
                                    - resource
                                    type: object
                                    x-kubernetes-validations:
                                    - message: >-
                                        the divisor of cpu is '1m' or '1'; that of memory and storage is '1', '1k',
                                        '1Mi' and so on
                                      rule: "!has(self.divisor) || self.divisor == '1' || (self.divisor == '1m') == self.resource.endsWith('cpu')"
                                  secretKeyRef:
                                    description: A key of a Secret in the Pod's namespace.
                                    properties:
                                      key:
                                        description: The key.
                                        maxLength: 253
                                        pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                                        type: string
                                      name:
                                        description: The object's name.
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        type: string
                                      optional:
                                        description: Start without the variable if the object or key is missing.
                                        type: boolean
                                    required:
                                    - key
                                    - name
                                    type: object
                                type: object
                                x-kubernetes-validations:
                                - message: "set exactly one of secretKeyRef, configMapKeyRef, fieldRef, resourceFieldRef: a variable has one source"
                                  rule: "(has(self.secretKeyRef) ? 1 : 0) + (has(self.configMapKeyRef) ? 1 : 0) + (has(self.fieldRef) ? 1 : 0) + (has(self.resourceFieldRef) ? 1 : 0) == 1"
                            required:
                            - name
                            type: object
                            x-kubernetes-validations:
                            - message: "a variable has either value or valueFrom: remove one"
                              rule: "!(has(self.value) && has(self.valueFrom))"
                          maxItems: 128
                          type: array
                        from:
                          description: >-
                            The container whose image, environment, mounts, resources and security context
                            the step borrows.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        image:
                          description: The image, in place of the borrowed one.
                          pattern: ^\S+$
                          type: string
                        name:
                          description: >-
                            The init container's name. A step takes the place of a weaker policy's step
                            with the same name.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        runs:
                          description: >-
                            EveryStart (the default); OncePerPod, which is not repeated when the Pod's
                            sandbox is made again; or OncePerRevision, which runs as one Job while a Deployment's
                            new Pods wait at a scheduling gate.
                          enum:
                          - EveryStart
                          - OncePerPod
                          - OncePerRevision
                          type: string
                        timeoutSeconds:
                          description: "The step's deadline. Default: 600."
                          maximum: 86400.0
                          minimum: 1.0
                          type: integer
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: "a step needs an image: set `from` to one of the Pod's containers, or set `image`"
                        rule: has(self.from) || has(self.image)
                      - message: "set `command`: without it the step would run the app itself"
                        rule: has(self.command) || has(self.args) || has(self.image)
                      - message: "set `command`: timeoutSeconds and OncePerPod wrap the command, and an image's entrypoint is unknown at admission"
                        rule: >-
                          has(self.command) || !has(self.image) || (has(self.runs) && self.runs ==
                          'OncePerRevision') || (!has(self.timeoutSeconds) && (!has(self.runs) || self.runs ==
                          'EveryStart'))
                      - message: "this name is taken by the agent's container: choose another"
                        rule: "!(self.name in ['lifecycle-agent', 'lifecycle-install'])"
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  waitFor:
                    description: What must be there before the Pod starts. All are awaited at once.
                    items:
                      description: One thing to wait for.
                      properties:
                        dns:
                          description: Until this name resolves.
                          properties:
                            name:
                              description: The name, looked up with the Pod's search domains.
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                        grpc:
                          description: Until this gRPC health service, without TLS, says SERVING.
                          properties:
                            host:
                              description: "Default: this Pod."
                              type: string
                            port:
                              description: A number, or the name of one of the container's ports.
                              maximum: 65535.0
                              minimum: 1.0
                              pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                              x-kubernetes-int-or-string: true
                            service:
                              description: "The service to ask about. Default: the whole server."
                              type: string
                          required:
                          - port
                          type: object
                        httpGet:
                          description: Until this request is answered with a status from 200 to 399.
                          properties:
                            host:
                              description: "Default: this Pod."
                              type: string
                            httpHeaders:
                              description: Headers to send.
                              items:
                                properties:
                                  name:
                                    description: The header's name.
                                    pattern: ^[-A-Za-z0-9]+$
                                    type: string
                                  value:
                                    description: The header's value.
                                    type: string
                                required:
                                - name
                                - value
                                type: object
                              type: array
                            path:
                              description: "The path, with its query. Default: /."
                              type: string
                            port:
                              description: A number, or the name of one of the container's ports.
                              maximum: 65535.0
                              minimum: 1.0
                              pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                              x-kubernetes-int-or-string: true
                            scheme:
                              description: HTTP (the default) or HTTPS. As with the kubelet, certificates are not verified.
                              enum:
                              - HTTP
                              - HTTPS
                              type: string
                          required:
                          - port
                          type: object
                        job:
                          description: Until this Job is Complete. The Pod waits at a scheduling gate.
                          properties:
                            name:
                              description: Its name, in the Pod's namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                          required:
                          - name
                          type: object
                        onFailure:
                          description: >-
                            At the timeout, Continue starts the Pod anyway. Fail (the default) reports it
                            and keeps the Pod from starting.
                          enum:
                          - Fail
                          - Continue
                          type: string
                        service:
                          description: Until this Service has a ready endpoint. The Pod waits at a scheduling gate.
                          properties:
                            name:
                              description: Its name, in the Pod's namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                          required:
                          - name
                          type: object
                        tcpSocket:
                          description: Until this port accepts a connection.
                          properties:
                            host:
                              description: "Default: this Pod."
                              type: string
                            port:
                              description: A number, or the name of one of the container's ports.
                              maximum: 65535.0
                              minimum: 1.0
                              pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                              x-kubernetes-int-or-string: true
                          required:
                          - port
                          type: object
                        timeoutSeconds:
                          description: "How long to wait. Default: 300."
                          maximum: 86400.0
                          minimum: 1.0
                          type: integer
                      type: object
                      x-kubernetes-validations:
                      - message: "set exactly one of service, job, dns, tcpSocket, httpGet, grpc: each dependency needs an entry of its own, starting with a dash"
                        rule: "(has(self.service) ? 1 : 0) + (has(self.job) ? 1 : 0) + (has(self.dns) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.grpc) ? 1 : 0) == 1"
                    maxItems: 32
                    type: array
                type: object
              kinds:
                description: "Only Pods of these kinds of workload, such as Deployment, StatefulSet, DaemonSet, Job, CronJob, or Pod for one with no owner. Job includes the Jobs of CronJobs. Default: any."
                items:
                  maxLength: 63
                  type: string
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: write each kind as its manifest does, such as Deployment or StatefulSet
                  rule: self.all(kind, kind.matches('^[A-Z][A-Za-z0-9]*$'))
              mode:
                default: Enforce
                description: >-
                  Enforce changes Pods. Audit changes and denies nothing, and reports what would
                  be.
                enum:
                - Enforce
                - Audit
                type: string
              priority:
                default: 0
                description: >-
                  Where policies overlap, the higher priority wins; then a namespaced policy over
                  a cluster policy; then the name that sorts first.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              rollout:
                description: What happens to running Pods that don't have this policy as it is now.
                properties:
                  mode:
                    default: Manual
                    description: >-
                      Manual only reports stale Pods. Automatic restarts their Deployments, a few at
                      a time.
                    enum:
                    - Manual
                    - Automatic
                    type: string
                type: object
              rules:
                description: Lint rules to enforce or to pass over.
                properties:
                  deny:
                    description: Refuse Pods that break these rules. Nothing lifts a cluster policy's denial.
                    items:
                      enum:
                      - prestop-exceeds-grace
                      - hook-tcp-socket
                      - probe-port-unknown
                      - probe-invalid
                      - wait-for-own-service
                      - job-never-completes
                      - poststart-http-race
                      - hook-variable-not-expanded
                      - liveness-before-readiness
                      - liveness-without-startup
                      - no-readiness-probe
                      - no-drain-delay
                      - unbounded-wait
                      - init-not-repeatable
                      - grace-over-limit
                      - sleep-needs-binary
                      - initial-delay
                      - probe-timeout-over-period
                      type: string
                    type: array
                  ignore:
                    description: Neither warn of these rules nor report them.
                    items:
                      enum:
                      - prestop-exceeds-grace
                      - hook-tcp-socket
                      - probe-port-unknown
                      - probe-invalid
                      - wait-for-own-service
                      - job-never-completes
                      - poststart-http-race
                      - hook-variable-not-expanded
                      - liveness-before-readiness
                      - liveness-without-startup
                      - no-readiness-probe
                      - no-drain-delay
                      - unbounded-wait
                      - init-not-repeatable
                      - grace-over-limit
                      - sleep-needs-binary
                      - initial-delay
                      - probe-timeout-over-period
                      type: string
                    type: array
                type: object
              selector:
                description: The Pods, by their labels. {} is every Pod.
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              a label key is an optional DNS prefix and a slash, then up to 63 letters,
                              digits, '-', '_' or '.'
                            rule: >-
                              self.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            maxLength: 63
                            type: string
                            x-kubernetes-validations:
                            - message: "a label value has only letters, digits, '-', '_' and '.', and no wildcards: to match any value, use matchExpressions with the operator Exists"
                              rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')
                          maxItems: 128
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: >-
                          give at least one value with In and NotIn, and remove values with Exists and
                          DoesNotExist
                        rule: >-
                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                          0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: "a label value has only letters, digits, '-', '_' and '.', and no wildcards: to match any value, use matchExpressions with the operator Exists"
                        rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')
                    description: Labels that must all be present with these values.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: >-
                        a label key is an optional DNS prefix and a slash, then up to 63 letters,
                        digits, '-', '_' or '.'
                      rule: >-
                        self.all(key,
                        key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                type: object
              termination:
                description: >-
                  How the grace period is sized. By default it grows by the preStop time that
                  policies add.
                properties:
                  maxGracePeriodSeconds:
                    description: The grace period is not raised above this. The Pod's own is never lowered.
                    maximum: 86400.0
                    minimum: 1.0
                    type: integer
                  shutdownSeconds:
                    description: >-
                      What the app needs after SIGTERM. The grace period becomes the longest preStop
                      plus this, or stays the Pod's own if that is greater.
                    maximum: 86400.0
                    minimum: 0.0
                    type: integer
                type: object
            required:
            - selector
            type: object
          status:
            default:
              observedGeneration: -1
            description: What the operator has seen of the policy.
            properties:
              conditions:
                description: Ready says whether the policy is in force, and if not, why.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: >-
                  The generation that this status describes; -1 until the operator has seen the
                  policy.
                format: int64
                type: integer
              pods:
                description: The running Pods that the policy matches.
                properties:
                  current:
                    description: Those made under today's policies.
                    minimum: 0.0
                    type: integer
                  matched:
                    description: All of them.
                    minimum: 0.0
                    type: integer
                  stale:
                    description: >-
                      Those made before a policy was applied or changed. Restarting their workload
                      mends them.
                    minimum: 0.0
                    type: integer
                required:
                - current
                - matched
                - stale
                type: object
            type: object
        required:
        - spec
        title: ManagedLifecycle
        type: object
    served: true
    storage: true
    subresources:
      status: {}
