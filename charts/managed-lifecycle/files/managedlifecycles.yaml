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
    - jsonPath: .status.conditions[?(@.type=="FullyApplied")].status
      name: FullyApplied
      type: string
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
    - jsonPath: .status.conditions[?(@.type=="FullyApplied")].message
      name: FullyApplied-message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "How the Pods of this namespace start and stop: init order, hooks, probes and grace period, written into each new Pod."
        properties:
          spec:
            description: >-
              Selects Pods, and says what to add to them. A policy that has only a selector
              reports on its Pods and changes nothing in their spec.
            properties:
              containers:
                description: Hooks and probes for each container.
                items:
                  properties:
                    busy:
                      description: >-
                        How to tell that the container is in the middle of a task. A scale-down then
                        removes idle Pods first.
                      properties:
                        checks:
                          description: >-
                            The container is busy while all of these checks pass. An agent process in the
                            container runs them. [] disables the busy of a policy with lower precedence.
                          items:
                            properties:
                              dns:
                                description: Wait until this name resolves.
                                properties:
                                  name:
                                    description: The DNS name. It is resolved using the Pod's search domains.
                                    maxLength: 254
                                    minLength: 1
                                    type: string
                                    x-kubernetes-validations:
                                    - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                      rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                required:
                                - name
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              exec:
                                description: >-
                                  Wait until this command exits with code 0 in the container. Not allowed in
                                  init.waitFor.
                                properties:
                                  command:
                                    description: The program and its arguments. The command is not run in a shell.
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                required:
                                - command
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              file:
                                description: Wait until this file exists in the container. Not allowed in init.waitFor.
                                properties:
                                  maxAgeSeconds:
                                    description: The file must also have been modified within this number of seconds.
                                    maximum: 86400.0
                                    minimum: 1.0
                                    type: integer
                                  path:
                                    description: >-
                                      The path of a file or directory. A relative path starts at the container's
                                      working directory.
                                    maxLength: 4096
                                    minLength: 1
                                    type: string
                                required:
                                - path
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              grpc:
                                description: Wait until this gRPC health service returns SERVING. TLS is not used.
                                properties:
                                  host:
                                    description: "The host name or IP address to connect to. Default: this Pod."
                                    maxLength: 254
                                    type: string
                                    x-kubernetes-validations:
                                    - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                      rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                  port:
                                    description: A number, or the name of one of the container's ports.
                                    maximum: 65535.0
                                    minimum: 1.0
                                    pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                    x-kubernetes-int-or-string: true
                                  service:
                                    description: "The name of the service to check. Default: the whole server."
                                    type: string
                                required:
                                - port
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              httpGet:
                                description: >-
                                  Wait until this request returns a status code from 200 to 399, or the response
                                  that `expect` describes.
                                properties:
                                  expect:
                                    description: "What the response must be like. Default: any response with a status code from 200 to 399."
                                    properties:
                                      bodyContains:
                                        description: >-
                                          Text that the first MiB of the response body must contain. Upper and lower case
                                          are different.
                                        maxLength: 1024
                                        minLength: 1
                                        type: string
                                      statuses:
                                        description: "The status codes that pass. Default: 200 to 399. A redirect whose code is listed here is not followed."
                                        items:
                                          maximum: 599.0
                                          minimum: 200.0
                                          type: integer
                                        maxItems: 64
                                        minItems: 1
                                        type: array
                                    type: object
                                    x-kubernetes-validations:
                                    - message: set statuses or bodyContains, or remove expect
                                      rule: has(self.statuses) || has(self.bodyContains)
                                    x-kubernetes-preserve-unknown-fields: true
                                  host:
                                    description: "The host name or IP address to connect to. Default: this Pod."
                                    maxLength: 254
                                    type: string
                                    x-kubernetes-validations:
                                    - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                      rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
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
                                      x-kubernetes-preserve-unknown-fields: true
                                    type: array
                                  path:
                                    description: "The URL path, including any query string. Default: /."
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
                                x-kubernetes-preserve-unknown-fields: true
                              memory:
                                description: >-
                                  Wait until the container uses less than a share of its memory limit. The page
                                  cache does not count. Not allowed in init.waitFor.
                                properties:
                                  belowPercent:
                                    description: The share of the container's memory limit, in percent.
                                    maximum: 99.0
                                    minimum: 1.0
                                    type: integer
                                required:
                                - belowPercent
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              mysql:
                                description: >-
                                  Wait until this MySQL or MariaDB server sends its greeting. A probe only checks
                                  that the port is open. No password is needed. The default port is 3306.
                                properties:
                                  host:
                                    description: "The host name or IP address to connect to. Default: this Pod."
                                    maxLength: 254
                                    type: string
                                    x-kubernetes-validations:
                                    - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                      rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                  port:
                                    description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                    maximum: 65535.0
                                    minimum: 1.0
                                    pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                    x-kubernetes-int-or-string: true
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              postgres:
                                description: >-
                                  Wait until this PostgreSQL server accepts connections, as pg_isready judges it.
                                  No password is needed. The default port is 5432.
                                properties:
                                  host:
                                    description: "The host name or IP address to connect to. Default: this Pod."
                                    maxLength: 254
                                    type: string
                                    x-kubernetes-validations:
                                    - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                      rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                  port:
                                    description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                    maximum: 65535.0
                                    minimum: 1.0
                                    pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                    x-kubernetes-int-or-string: true
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              redis:
                                description: >-
                                  Wait until this Redis server answers PING, or asks for a password. With `role`,
                                  it must also have that role. The default port is 6379.
                                properties:
                                  host:
                                    description: "The host name or IP address to connect to. Default: this Pod."
                                    maxLength: 254
                                    type: string
                                    x-kubernetes-validations:
                                    - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                      rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                  passwordEnv:
                                    description: >-
                                      The name of the container's environment variable that holds the server's
                                      password.
                                    maxLength: 253
                                    pattern: ^[-._A-Za-z][-._A-Za-z0-9]*$
                                    type: string
                                  port:
                                    description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                    maximum: 65535.0
                                    minimum: 1.0
                                    pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                    x-kubernetes-int-or-string: true
                                  role:
                                    description: >-
                                      Primary, Replica or Any. The check passes only in that role, and a replica
                                      passes only while it is synchronized with its primary. The server must answer INFO,
                                      so set passwordEnv if it has a password.
                                    enum:
                                    - Primary
                                    - Replica
                                    - Any
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              tcpSocket:
                                description: Wait until this port accepts a connection.
                                properties:
                                  host:
                                    description: "The host name or IP address to connect to. Default: this Pod."
                                    maxLength: 254
                                    type: string
                                    x-kubernetes-validations:
                                    - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                      rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                  port:
                                    description: A number, or the name of one of the container's ports.
                                    maximum: 65535.0
                                    minimum: 1.0
                                    pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                    x-kubernetes-int-or-string: true
                                required:
                                - port
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-validations:
                            - message: "set exactly one of dns, tcpSocket, httpGet, grpc, postgres, mysql, redis, file, exec, memory: put each check in a separate entry, starting with a dash"
                              rule: "(has(self.dns) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.grpc) ? 1 : 0) + (has(self.postgres) ? 1 : 0) + (has(self.mysql) ? 1 : 0) + (has(self.redis) ? 1 : 0) + (has(self.file) ? 1 : 0) + (has(self.exec) ? 1 : 0) + (has(self.memory) ? 1 : 0) == 1"
                            x-kubernetes-preserve-unknown-fields: true
                          maxItems: 4
                          type: array
                        gauge:
                          description: >-
                            The container is busy while this metric of the app is above 0. A higher value
                            is busier.
                          properties:
                            labels:
                              additionalProperties:
                                maxLength: 128
                                type: string
                              description: "Only the series that have these labels are counted. Default: all series."
                              maxProperties: 4
                              type: object
                            name:
                              description: The metric's name. The values of its series are added up.
                              maxLength: 256
                              pattern: ^[a-zA-Z_:][a-zA-Z0-9_:]*$
                              type: string
                            path:
                              description: "The URL path of a page in Prometheus's text format. Default: /metrics."
                              maxLength: 256
                              pattern: ^/[-A-Za-z0-9._~%!&'()*+,;=:@/?]*$
                              type: string
                            port:
                              description: >-
                                A number, or the name of one of the container's ports. It must serve plain HTTP
                                on the Pod's IP address.
                              maximum: 65535.0
                              minimum: 1.0
                              pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                              x-kubernetes-int-or-string: true
                          required:
                          - name
                          - port
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        holdEvictionSeconds:
                          description: "An eviction of the Pod is refused while the container is busy, for at most this time after the first attempt. The Pod then gets its whole grace period, even if the eviction asks for less. This needs the chart value evictions.enabled, and a change also applies to running Pods. Default: 0."
                          maximum: 86400.0
                          minimum: 0.0
                          type: integer
                        periodSeconds:
                          description: "Number of seconds between two runs of the checks, and between two requests from the operator. Default: 10."
                          maximum: 3600.0
                          minimum: 1.0
                          type: integer
                        port:
                          description: "The port on which the agent serves the result of the checks. A number that the Pod declares is skipped. Default: 15870."
                          maximum: 65000.0
                          minimum: 1024.0
                          type: integer
                      type: object
                      x-kubernetes-validations:
                      - message: set checks or gauge, not both
                        rule: "!(has(self.checks) && has(self.gauge))"
                      - message: "port is only for checks: the gauge's port belongs in gauge.port"
                        rule: "!(has(self.port) && has(self.gauge))"
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: "A container's exact name, or a pattern with *. Default: \"*\". A pattern never matches a sidecar. If it matches a service mesh proxy, the proxy gets only the preStop sleep."
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: use a container's name, in lower case; * is the only wildcard
                        rule: self.matches('^[-a-z0-9*]+$')
                    postStart:
                      description: >-
                        Runs when the container starts, at the same time as its main process. The
                        container is not ready until the hook ends.
                      properties:
                        existing:
                          description: >-
                            What to do if the container already has this hook. Chain (the default) runs the
                            existing hook after the steps. Keep leaves the existing hook unchanged and adds
                            no steps. Replace removes the existing hook.
                          enum:
                          - Chain
                          - Keep
                          - Replace
                          type: string
                        steps:
                          description: >-
                            The steps to run, in order. They run after the steps of policies with lower
                            precedence.
                          items:
                            properties:
                              drain:
                                description: >-
                                  Wait until no inbound TCP connection is open, or until timeoutSeconds has
                                  passed. The timeout does not count as a failure. Put a sleep step before this step.
                                properties:
                                  ports:
                                    description: "The ports to watch, by number or name. Default: the container's declared TCP ports, except those with names such as metrics or health."
                                    items:
                                      maximum: 65535.0
                                      minimum: 1.0
                                      pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                      x-kubernetes-int-or-string: true
                                    minItems: 1
                                    type: array
                                  quietSeconds:
                                    description: "Number of seconds without traffic after which a connection is idle. Default: 2."
                                    maximum: 86400.0
                                    minimum: 1.0
                                    type: integer
                                  until:
                                    description: >-
                                      When the drain ends. Closed (the default) waits for every connection to close.
                                      Idle does not wait for connections that have no pending response and have had no
                                      traffic for quietSeconds. Idle is best effort, and is only safe for plain
                                      HTTP/1.1.
                                    enum:
                                    - Closed
                                    - Idle
                                    type: string
                                type: object
                                x-kubernetes-validations:
                                - message: "quietSeconds needs `until: Idle`: add that, or remove quietSeconds"
                                  rule: "!has(self.quietSeconds) || (has(self.until) && self.until == 'Idle')"
                                x-kubernetes-preserve-unknown-fields: true
                              exec:
                                description: >-
                                  Run a command in the container. $(VAR) is expanded using the container's
                                  environment variables.
                                properties:
                                  command:
                                    description: The program and its arguments. The command is not run in a shell.
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                required:
                                - command
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              httpGet:
                                description: >-
                                  Send a GET request. It succeeds if the status code is from 200 to 399. A
                                  refused connection is retried.
                                properties:
                                  host:
                                    description: "The host name or IP address to connect to. Default: this Pod."
                                    maxLength: 254
                                    type: string
                                    x-kubernetes-validations:
                                    - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                      rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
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
                                      x-kubernetes-preserve-unknown-fields: true
                                    type: array
                                  path:
                                    description: "The URL path, including any query string. Default: /."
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
                                x-kubernetes-preserve-unknown-fields: true
                              httpPost:
                                description: >-
                                  Send a POST request. It succeeds if the status code is from 200 to 399. A
                                  refused connection is retried.
                                properties:
                                  body:
                                    description: The request body. Set its Content-Type in httpHeaders.
                                    type: string
                                  host:
                                    description: "The host name or IP address to connect to. Default: this Pod."
                                    maxLength: 254
                                    type: string
                                    x-kubernetes-validations:
                                    - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                      rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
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
                                      x-kubernetes-preserve-unknown-fields: true
                                    type: array
                                  path:
                                    description: "The URL path, including any query string. Default: /."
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
                                x-kubernetes-preserve-unknown-fields: true
                              markStopping:
                                description: "Create the file /.managed-lifecycle/state/stopping, so that the app can tell that it is about to stop, and can answer with `Connection: close`. The file is removed when the container starts again. Only for preStop."
                                maxProperties: 0
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              name:
                                description: >-
                                  The step's name, which is shown in logs. This step replaces a step with the
                                  same name from a policy with lower precedence. A hook's first sleep and first drain
                                  are named "sleep" and "drain" by default.
                                maxLength: 63
                                pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                                type: string
                              onFailure:
                                description: "What happens when the step fails. Fail ends the hook, and in postStart it also restarts the container. Continue runs the next step. Default: Fail in postStart, Continue in preStop."
                                enum:
                                - Fail
                                - Continue
                                type: string
                              repeat:
                                description: >-
                                  Send the request many times, to warm the app up. The step fails at the first
                                  request that fails.
                                properties:
                                  parallel:
                                    description: "How many of them may be open at once. Default: 1."
                                    maximum: 64.0
                                    minimum: 1.0
                                    type: integer
                                  times:
                                    description: How many requests to send.
                                    maximum: 100000.0
                                    minimum: 1.0
                                    type: integer
                                required:
                                - times
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              retries:
                                description: "Number of retries after a failure. Default: 0."
                                maximum: 1000.0
                                minimum: 0.0
                                type: integer
                              runs:
                                description: >-
                                  When the step runs. EveryStart (the default) runs it every time the hook runs.
                                  With OncePerPod, a step that has succeeded does not run again after the container
                                  restarts.
                                enum:
                                - EveryStart
                                - OncePerPod
                                type: string
                              signal:
                                description: >-
                                  Send a signal to the container's main process, or to the program behind it if
                                  that is a launcher, such as a shell or npm. After SIGTERM, SIGQUIT or SIGINT, a
                                  preStop hook waits for that process to exit.
                                properties:
                                  name:
                                    description: >-
                                      The name of the signal, such as SIGQUIT, SIGHUP or SIGUSR1. Any standard signal
                                      is allowed except SIGKILL and SIGSTOP.
                                    maxLength: 16
                                    type: string
                                    x-kubernetes-validations:
                                    - message: >-
                                        use SIGHUP, SIGQUIT, SIGUSR1 or another standard signal, by name; SIGKILL and
                                        SIGSTOP cannot be sent to a container's main process from inside the container
                                      rule: >-
                                        self.matches('^(SIG)?(HUP|INT|QUIT|ILL|TRAP|ABRT|BUS|FPE|USR1|SEGV|USR2|PIPE|ALRM|TERM|CHLD|CONT|TSTP|TTIN|TTOU|URG|XCPU|XFSZ|VTALRM|PROF|WINCH|IO|PWR|SYS)$')
                                required:
                                - name
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              sleep:
                                description: >-
                                  Wait for a fixed time. In preStop, this gives proxies and load balancers time
                                  to stop sending new connections.
                                properties:
                                  seconds:
                                    description: >-
                                      Number of seconds to sleep. 0 removes the sleep step with the same name from a
                                      policy with lower precedence.
                                    maximum: 86400.0
                                    minimum: 0.0
                                    type: integer
                                required:
                                - seconds
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              timeoutSeconds:
                                description: "Number of seconds after which the step times out, including all retries and repeats. Default: 30, or 3600 for waitUntilIdle. A sleep step needs no timeout."
                                maximum: 86400.0
                                minimum: 1.0
                                type: integer
                              waitFor:
                                description: Repeat a check until it succeeds.
                                properties:
                                  dns:
                                    description: Wait until this name resolves.
                                    properties:
                                      name:
                                        description: The DNS name. It is resolved using the Pod's search domains.
                                        maxLength: 254
                                        minLength: 1
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                    required:
                                    - name
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  exec:
                                    description: >-
                                      Wait until this command exits with code 0 in the container. Not allowed in
                                      init.waitFor.
                                    properties:
                                      command:
                                        description: The program and its arguments. The command is not run in a shell.
                                        items:
                                          type: string
                                        minItems: 1
                                        type: array
                                    required:
                                    - command
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  file:
                                    description: Wait until this file exists in the container. Not allowed in init.waitFor.
                                    properties:
                                      maxAgeSeconds:
                                        description: The file must also have been modified within this number of seconds.
                                        maximum: 86400.0
                                        minimum: 1.0
                                        type: integer
                                      path:
                                        description: >-
                                          The path of a file or directory. A relative path starts at the container's
                                          working directory.
                                        maxLength: 4096
                                        minLength: 1
                                        type: string
                                    required:
                                    - path
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  grpc:
                                    description: Wait until this gRPC health service returns SERVING. TLS is not used.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      port:
                                        description: A number, or the name of one of the container's ports.
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                      service:
                                        description: "The name of the service to check. Default: the whole server."
                                        type: string
                                    required:
                                    - port
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  httpGet:
                                    description: >-
                                      Wait until this request returns a status code from 200 to 399, or the response
                                      that `expect` describes.
                                    properties:
                                      expect:
                                        description: "What the response must be like. Default: any response with a status code from 200 to 399."
                                        properties:
                                          bodyContains:
                                            description: >-
                                              Text that the first MiB of the response body must contain. Upper and lower case
                                              are different.
                                            maxLength: 1024
                                            minLength: 1
                                            type: string
                                          statuses:
                                            description: "The status codes that pass. Default: 200 to 399. A redirect whose code is listed here is not followed."
                                            items:
                                              maximum: 599.0
                                              minimum: 200.0
                                              type: integer
                                            maxItems: 64
                                            minItems: 1
                                            type: array
                                        type: object
                                        x-kubernetes-validations:
                                        - message: set statuses or bodyContains, or remove expect
                                          rule: has(self.statuses) || has(self.bodyContains)
                                        x-kubernetes-preserve-unknown-fields: true
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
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
                                          x-kubernetes-preserve-unknown-fields: true
                                        type: array
                                      path:
                                        description: "The URL path, including any query string. Default: /."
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
                                    x-kubernetes-preserve-unknown-fields: true
                                  memory:
                                    description: >-
                                      Wait until the container uses less than a share of its memory limit. The page
                                      cache does not count. Not allowed in init.waitFor.
                                    properties:
                                      belowPercent:
                                        description: The share of the container's memory limit, in percent.
                                        maximum: 99.0
                                        minimum: 1.0
                                        type: integer
                                    required:
                                    - belowPercent
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  mysql:
                                    description: >-
                                      Wait until this MySQL or MariaDB server sends its greeting. A probe only checks
                                      that the port is open. No password is needed. The default port is 3306.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      port:
                                        description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  postgres:
                                    description: >-
                                      Wait until this PostgreSQL server accepts connections, as pg_isready judges it.
                                      No password is needed. The default port is 5432.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      port:
                                        description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  redis:
                                    description: >-
                                      Wait until this Redis server answers PING, or asks for a password. With `role`,
                                      it must also have that role. The default port is 6379.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      passwordEnv:
                                        description: >-
                                          The name of the container's environment variable that holds the server's
                                          password.
                                        maxLength: 253
                                        pattern: ^[-._A-Za-z][-._A-Za-z0-9]*$
                                        type: string
                                      port:
                                        description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                      role:
                                        description: >-
                                          Primary, Replica or Any. The check passes only in that role, and a replica
                                          passes only while it is synchronized with its primary. The server must answer INFO,
                                          so set passwordEnv if it has a password.
                                        enum:
                                        - Primary
                                        - Replica
                                        - Any
                                        type: string
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  tcpSocket:
                                    description: Wait until this port accepts a connection.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      port:
                                        description: A number, or the name of one of the container's ports.
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                    required:
                                    - port
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                                x-kubernetes-validations:
                                - message: "set exactly one of dns, tcpSocket, httpGet, grpc, postgres, mysql, redis, file, exec, memory: put each check in a separate step"
                                  rule: "(has(self.dns) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.grpc) ? 1 : 0) + (has(self.postgres) ? 1 : 0) + (has(self.mysql) ? 1 : 0) + (has(self.redis) ? 1 : 0) + (has(self.file) ? 1 : 0) + (has(self.exec) ? 1 : 0) + (has(self.memory) ? 1 : 0) == 1"
                                x-kubernetes-preserve-unknown-fields: true
                              waitUntilIdle:
                                description: >-
                                  Wait until the container is idle, as its `busy` defines that, or until
                                  timeoutSeconds has passed. Use it for a worker that would die at SIGTERM. Only for
                                  preStop.
                                maxProperties: 0
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              when:
                                description: >-
                                  The step runs only if all of these checks pass. They are tried once, and have 5
                                  seconds. Skipping the step is not a failure, but a check that cannot be run is.
                                items:
                                  properties:
                                    dns:
                                      description: Wait until this name resolves.
                                      properties:
                                        name:
                                          description: The DNS name. It is resolved using the Pod's search domains.
                                          maxLength: 254
                                          minLength: 1
                                          type: string
                                          x-kubernetes-validations:
                                          - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                            rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      required:
                                      - name
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    exec:
                                      description: >-
                                        Wait until this command exits with code 0 in the container. Not allowed in
                                        init.waitFor.
                                      properties:
                                        command:
                                          description: The program and its arguments. The command is not run in a shell.
                                          items:
                                            type: string
                                          minItems: 1
                                          type: array
                                      required:
                                      - command
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    file:
                                      description: Wait until this file exists in the container. Not allowed in init.waitFor.
                                      properties:
                                        maxAgeSeconds:
                                          description: The file must also have been modified within this number of seconds.
                                          maximum: 86400.0
                                          minimum: 1.0
                                          type: integer
                                        path:
                                          description: >-
                                            The path of a file or directory. A relative path starts at the container's
                                            working directory.
                                          maxLength: 4096
                                          minLength: 1
                                          type: string
                                      required:
                                      - path
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    grpc:
                                      description: Wait until this gRPC health service returns SERVING. TLS is not used.
                                      properties:
                                        host:
                                          description: "The host name or IP address to connect to. Default: this Pod."
                                          maxLength: 254
                                          type: string
                                          x-kubernetes-validations:
                                          - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                            rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                        port:
                                          description: A number, or the name of one of the container's ports.
                                          maximum: 65535.0
                                          minimum: 1.0
                                          pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                          x-kubernetes-int-or-string: true
                                        service:
                                          description: "The name of the service to check. Default: the whole server."
                                          type: string
                                      required:
                                      - port
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    httpGet:
                                      description: >-
                                        Wait until this request returns a status code from 200 to 399, or the response
                                        that `expect` describes.
                                      properties:
                                        expect:
                                          description: "What the response must be like. Default: any response with a status code from 200 to 399."
                                          properties:
                                            bodyContains:
                                              description: >-
                                                Text that the first MiB of the response body must contain. Upper and lower case
                                                are different.
                                              maxLength: 1024
                                              minLength: 1
                                              type: string
                                            statuses:
                                              description: "The status codes that pass. Default: 200 to 399. A redirect whose code is listed here is not followed."
                                              items:
                                                maximum: 599.0
                                                minimum: 200.0
                                                type: integer
                                              maxItems: 64
                                              minItems: 1
                                              type: array
                                          type: object
                                          x-kubernetes-validations:
                                          - message: set statuses or bodyContains, or remove expect
                                            rule: has(self.statuses) || has(self.bodyContains)
                                          x-kubernetes-preserve-unknown-fields: true
                                        host:
                                          description: "The host name or IP address to connect to. Default: this Pod."
                                          maxLength: 254
                                          type: string
                                          x-kubernetes-validations:
                                          - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                            rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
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
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: array
                                        path:
                                          description: "The URL path, including any query string. Default: /."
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
                                      x-kubernetes-preserve-unknown-fields: true
                                    memory:
                                      description: >-
                                        Wait until the container uses less than a share of its memory limit. The page
                                        cache does not count. Not allowed in init.waitFor.
                                      properties:
                                        belowPercent:
                                          description: The share of the container's memory limit, in percent.
                                          maximum: 99.0
                                          minimum: 1.0
                                          type: integer
                                      required:
                                      - belowPercent
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    mysql:
                                      description: >-
                                        Wait until this MySQL or MariaDB server sends its greeting. A probe only checks
                                        that the port is open. No password is needed. The default port is 3306.
                                      properties:
                                        host:
                                          description: "The host name or IP address to connect to. Default: this Pod."
                                          maxLength: 254
                                          type: string
                                          x-kubernetes-validations:
                                          - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                            rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                        port:
                                          description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                          maximum: 65535.0
                                          minimum: 1.0
                                          pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                          x-kubernetes-int-or-string: true
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    postgres:
                                      description: >-
                                        Wait until this PostgreSQL server accepts connections, as pg_isready judges it.
                                        No password is needed. The default port is 5432.
                                      properties:
                                        host:
                                          description: "The host name or IP address to connect to. Default: this Pod."
                                          maxLength: 254
                                          type: string
                                          x-kubernetes-validations:
                                          - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                            rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                        port:
                                          description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                          maximum: 65535.0
                                          minimum: 1.0
                                          pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                          x-kubernetes-int-or-string: true
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    redis:
                                      description: >-
                                        Wait until this Redis server answers PING, or asks for a password. With `role`,
                                        it must also have that role. The default port is 6379.
                                      properties:
                                        host:
                                          description: "The host name or IP address to connect to. Default: this Pod."
                                          maxLength: 254
                                          type: string
                                          x-kubernetes-validations:
                                          - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                            rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                        passwordEnv:
                                          description: >-
                                            The name of the container's environment variable that holds the server's
                                            password.
                                          maxLength: 253
                                          pattern: ^[-._A-Za-z][-._A-Za-z0-9]*$
                                          type: string
                                        port:
                                          description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                          maximum: 65535.0
                                          minimum: 1.0
                                          pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                          x-kubernetes-int-or-string: true
                                        role:
                                          description: >-
                                            Primary, Replica or Any. The check passes only in that role, and a replica
                                            passes only while it is synchronized with its primary. The server must answer INFO,
                                            so set passwordEnv if it has a password.
                                          enum:
                                          - Primary
                                          - Replica
                                          - Any
                                          type: string
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    tcpSocket:
                                      description: Wait until this port accepts a connection.
                                      properties:
                                        host:
                                          description: "The host name or IP address to connect to. Default: this Pod."
                                          maxLength: 254
                                          type: string
                                          x-kubernetes-validations:
                                          - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                            rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                        port:
                                          description: A number, or the name of one of the container's ports.
                                          maximum: 65535.0
                                          minimum: 1.0
                                          pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                          x-kubernetes-int-or-string: true
                                      required:
                                      - port
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                  type: object
                                  x-kubernetes-validations:
                                  - message: "set exactly one of dns, tcpSocket, httpGet, grpc, postgres, mysql, redis, file, exec, memory: put each check in a separate entry, starting with a dash"
                                    rule: "(has(self.dns) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.grpc) ? 1 : 0) + (has(self.postgres) ? 1 : 0) + (has(self.mysql) ? 1 : 0) + (has(self.redis) ? 1 : 0) + (has(self.file) ? 1 : 0) + (has(self.exec) ? 1 : 0) + (has(self.memory) ? 1 : 0) == 1"
                                  x-kubernetes-preserve-unknown-fields: true
                                maxItems: 4
                                minItems: 1
                                type: array
                            type: object
                            x-kubernetes-validations:
                            - message: "set exactly one of exec, httpGet, httpPost, sleep, waitFor, drain, signal, markStopping, waitUntilIdle: put each action in a separate step, starting with a dash"
                              rule: "(has(self.exec) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.httpPost) ? 1 : 0) + (has(self.sleep) ? 1 : 0) + (has(self.waitFor) ? 1 : 0) + (has(self.drain) ? 1 : 0) + (has(self.signal) ? 1 : 0) + (has(self.markStopping) ? 1 : 0) + (has(self.waitUntilIdle) ? 1 : 0) == 1"
                            - message: "remove retries: a sleep cannot fail, and waitFor and drain keep retrying until timeoutSeconds"
                              rule: "!has(self.retries) || self.retries == 0 || !(has(self.sleep) || has(self.waitFor) || has(self.drain))"
                            - message: "remove timeoutSeconds and retries: markStopping only creates a file, which takes no time"
                              rule: "!has(self.markStopping) || !(has(self.timeoutSeconds) || has(self.retries))"
                            - message: "remove repeat: it is only for httpGet and httpPost"
                              rule: "!has(self.repeat) || has(self.httpGet) || has(self.httpPost)"
                            x-kubernetes-preserve-unknown-fields: true
                          maxItems: 16
                          type: array
                          x-kubernetes-validations:
                          - message: "two steps have the same name: rename one"
                            rule: self.all(a, !has(a.name) || self.exists_one(b, has(b.name) && b.name == a.name))
                        timeoutSeconds:
                          description: >-
                            Number of seconds after which the whole hook times out, including all steps and
                            the existing hook. If there are no steps, it sets a timeout for the existing
                            hook.
                          maximum: 86400.0
                          minimum: 1.0
                          type: integer
                      type: object
                      x-kubernetes-validations:
                      - message: "move waitUntilIdle to preStop: it holds back the container's stop signal"
                        rule: "!has(self.steps) || self.steps.all(step, !has(step.waitUntilIdle))"
                      - message: "move markStopping to preStop: it tells the app that its container is stopping"
                        rule: "!has(self.steps) || self.steps.all(step, !has(step.markStopping))"
                      x-kubernetes-preserve-unknown-fields: true
                    preStop:
                      description: Runs before the container gets SIGTERM.
                      properties:
                        existing:
                          description: >-
                            What to do if the container already has this hook. Chain (the default) runs the
                            existing hook after the steps. Keep leaves the existing hook unchanged and adds
                            no steps. Replace removes the existing hook.
                          enum:
                          - Chain
                          - Keep
                          - Replace
                          type: string
                        steps:
                          description: >-
                            The steps to run, in order. They run after the steps of policies with lower
                            precedence.
                          items:
                            properties:
                              drain:
                                description: >-
                                  Wait until no inbound TCP connection is open, or until timeoutSeconds has
                                  passed. The timeout does not count as a failure. Put a sleep step before this step.
                                properties:
                                  ports:
                                    description: "The ports to watch, by number or name. Default: the container's declared TCP ports, except those with names such as metrics or health."
                                    items:
                                      maximum: 65535.0
                                      minimum: 1.0
                                      pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                      x-kubernetes-int-or-string: true
                                    minItems: 1
                                    type: array
                                  quietSeconds:
                                    description: "Number of seconds without traffic after which a connection is idle. Default: 2."
                                    maximum: 86400.0
                                    minimum: 1.0
                                    type: integer
                                  until:
                                    description: >-
                                      When the drain ends. Closed (the default) waits for every connection to close.
                                      Idle does not wait for connections that have no pending response and have had no
                                      traffic for quietSeconds. Idle is best effort, and is only safe for plain
                                      HTTP/1.1.
                                    enum:
                                    - Closed
                                    - Idle
                                    type: string
                                type: object
                                x-kubernetes-validations:
                                - message: "quietSeconds needs `until: Idle`: add that, or remove quietSeconds"
                                  rule: "!has(self.quietSeconds) || (has(self.until) && self.until == 'Idle')"
                                x-kubernetes-preserve-unknown-fields: true
                              exec:
                                description: >-
                                  Run a command in the container. $(VAR) is expanded using the container's
                                  environment variables.
                                properties:
                                  command:
                                    description: The program and its arguments. The command is not run in a shell.
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                required:
                                - command
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              httpGet:
                                description: >-
                                  Send a GET request. It succeeds if the status code is from 200 to 399. A
                                  refused connection is retried.
                                properties:
                                  host:
                                    description: "The host name or IP address to connect to. Default: this Pod."
                                    maxLength: 254
                                    type: string
                                    x-kubernetes-validations:
                                    - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                      rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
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
                                      x-kubernetes-preserve-unknown-fields: true
                                    type: array
                                  path:
                                    description: "The URL path, including any query string. Default: /."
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
                                x-kubernetes-preserve-unknown-fields: true
                              httpPost:
                                description: >-
                                  Send a POST request. It succeeds if the status code is from 200 to 399. A
                                  refused connection is retried.
                                properties:
                                  body:
                                    description: The request body. Set its Content-Type in httpHeaders.
                                    type: string
                                  host:
                                    description: "The host name or IP address to connect to. Default: this Pod."
                                    maxLength: 254
                                    type: string
                                    x-kubernetes-validations:
                                    - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                      rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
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
                                      x-kubernetes-preserve-unknown-fields: true
                                    type: array
                                  path:
                                    description: "The URL path, including any query string. Default: /."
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
                                x-kubernetes-preserve-unknown-fields: true
                              markStopping:
                                description: "Create the file /.managed-lifecycle/state/stopping, so that the app can tell that it is about to stop, and can answer with `Connection: close`. The file is removed when the container starts again. Only for preStop."
                                maxProperties: 0
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              name:
                                description: >-
                                  The step's name, which is shown in logs. This step replaces a step with the
                                  same name from a policy with lower precedence. A hook's first sleep and first drain
                                  are named "sleep" and "drain" by default.
                                maxLength: 63
                                pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                                type: string
                              onFailure:
                                description: "What happens when the step fails. Fail ends the hook, and in postStart it also restarts the container. Continue runs the next step. Default: Fail in postStart, Continue in preStop."
                                enum:
                                - Fail
                                - Continue
                                type: string
                              repeat:
                                description: >-
                                  Send the request many times, to warm the app up. The step fails at the first
                                  request that fails.
                                properties:
                                  parallel:
                                    description: "How many of them may be open at once. Default: 1."
                                    maximum: 64.0
                                    minimum: 1.0
                                    type: integer
                                  times:
                                    description: How many requests to send.
                                    maximum: 100000.0
                                    minimum: 1.0
                                    type: integer
                                required:
                                - times
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              retries:
                                description: "Number of retries after a failure. Default: 0."
                                maximum: 1000.0
                                minimum: 0.0
                                type: integer
                              runs:
                                description: >-
                                  When the step runs. EveryStart (the default) runs it every time the hook runs.
                                  With OncePerPod, a step that has succeeded does not run again after the container
                                  restarts.
                                enum:
                                - EveryStart
                                - OncePerPod
                                type: string
                              signal:
                                description: >-
                                  Send a signal to the container's main process, or to the program behind it if
                                  that is a launcher, such as a shell or npm. After SIGTERM, SIGQUIT or SIGINT, a
                                  preStop hook waits for that process to exit.
                                properties:
                                  name:
                                    description: >-
                                      The name of the signal, such as SIGQUIT, SIGHUP or SIGUSR1. Any standard signal
                                      is allowed except SIGKILL and SIGSTOP.
                                    maxLength: 16
                                    type: string
                                    x-kubernetes-validations:
                                    - message: >-
                                        use SIGHUP, SIGQUIT, SIGUSR1 or another standard signal, by name; SIGKILL and
                                        SIGSTOP cannot be sent to a container's main process from inside the container
                                      rule: >-
                                        self.matches('^(SIG)?(HUP|INT|QUIT|ILL|TRAP|ABRT|BUS|FPE|USR1|SEGV|USR2|PIPE|ALRM|TERM|CHLD|CONT|TSTP|TTIN|TTOU|URG|XCPU|XFSZ|VTALRM|PROF|WINCH|IO|PWR|SYS)$')
                                required:
                                - name
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              sleep:
                                description: >-
                                  Wait for a fixed time. In preStop, this gives proxies and load balancers time
                                  to stop sending new connections.
                                properties:
                                  seconds:
                                    description: >-
                                      Number of seconds to sleep. 0 removes the sleep step with the same name from a
                                      policy with lower precedence.
                                    maximum: 86400.0
                                    minimum: 0.0
                                    type: integer
                                required:
                                - seconds
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              timeoutSeconds:
                                description: "Number of seconds after which the step times out, including all retries and repeats. Default: 30, or 3600 for waitUntilIdle. A sleep step needs no timeout."
                                maximum: 86400.0
                                minimum: 1.0
                                type: integer
                              waitFor:
                                description: Repeat a check until it succeeds.
                                properties:
                                  dns:
                                    description: Wait until this name resolves.
                                    properties:
                                      name:
                                        description: The DNS name. It is resolved using the Pod's search domains.
                                        maxLength: 254
                                        minLength: 1
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                    required:
                                    - name
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  exec:
                                    description: >-
                                      Wait until this command exits with code 0 in the container. Not allowed in
                                      init.waitFor.
                                    properties:
                                      command:
                                        description: The program and its arguments. The command is not run in a shell.
                                        items:
                                          type: string
                                        minItems: 1
                                        type: array
                                    required:
                                    - command
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  file:
                                    description: Wait until this file exists in the container. Not allowed in init.waitFor.
                                    properties:
                                      maxAgeSeconds:
                                        description: The file must also have been modified within this number of seconds.
                                        maximum: 86400.0
                                        minimum: 1.0
                                        type: integer
                                      path:
                                        description: >-
                                          The path of a file or directory. A relative path starts at the container's
                                          working directory.
                                        maxLength: 4096
                                        minLength: 1
                                        type: string
                                    required:
                                    - path
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  grpc:
                                    description: Wait until this gRPC health service returns SERVING. TLS is not used.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      port:
                                        description: A number, or the name of one of the container's ports.
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                      service:
                                        description: "The name of the service to check. Default: the whole server."
                                        type: string
                                    required:
                                    - port
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  httpGet:
                                    description: >-
                                      Wait until this request returns a status code from 200 to 399, or the response
                                      that `expect` describes.
                                    properties:
                                      expect:
                                        description: "What the response must be like. Default: any response with a status code from 200 to 399."
                                        properties:
                                          bodyContains:
                                            description: >-
                                              Text that the first MiB of the response body must contain. Upper and lower case
                                              are different.
                                            maxLength: 1024
                                            minLength: 1
                                            type: string
                                          statuses:
                                            description: "The status codes that pass. Default: 200 to 399. A redirect whose code is listed here is not followed."
                                            items:
                                              maximum: 599.0
                                              minimum: 200.0
                                              type: integer
                                            maxItems: 64
                                            minItems: 1
                                            type: array
                                        type: object
                                        x-kubernetes-validations:
                                        - message: set statuses or bodyContains, or remove expect
                                          rule: has(self.statuses) || has(self.bodyContains)
                                        x-kubernetes-preserve-unknown-fields: true
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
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
                                          x-kubernetes-preserve-unknown-fields: true
                                        type: array
                                      path:
                                        description: "The URL path, including any query string. Default: /."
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
                                    x-kubernetes-preserve-unknown-fields: true
                                  memory:
                                    description: >-
                                      Wait until the container uses less than a share of its memory limit. The page
                                      cache does not count. Not allowed in init.waitFor.
                                    properties:
                                      belowPercent:
                                        description: The share of the container's memory limit, in percent.
                                        maximum: 99.0
                                        minimum: 1.0
                                        type: integer
                                    required:
                                    - belowPercent
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  mysql:
                                    description: >-
                                      Wait until this MySQL or MariaDB server sends its greeting. A probe only checks
                                      that the port is open. No password is needed. The default port is 3306.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      port:
                                        description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  postgres:
                                    description: >-
                                      Wait until this PostgreSQL server accepts connections, as pg_isready judges it.
                                      No password is needed. The default port is 5432.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      port:
                                        description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  redis:
                                    description: >-
                                      Wait until this Redis server answers PING, or asks for a password. With `role`,
                                      it must also have that role. The default port is 6379.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      passwordEnv:
                                        description: >-
                                          The name of the container's environment variable that holds the server's
                                          password.
                                        maxLength: 253
                                        pattern: ^[-._A-Za-z][-._A-Za-z0-9]*$
                                        type: string
                                      port:
                                        description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                      role:
                                        description: >-
                                          Primary, Replica or Any. The check passes only in that role, and a replica
                                          passes only while it is synchronized with its primary. The server must answer INFO,
                                          so set passwordEnv if it has a password.
                                        enum:
                                        - Primary
                                        - Replica
                                        - Any
                                        type: string
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  tcpSocket:
                                    description: Wait until this port accepts a connection.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      port:
                                        description: A number, or the name of one of the container's ports.
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                    required:
                                    - port
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                                x-kubernetes-validations:
                                - message: "set exactly one of dns, tcpSocket, httpGet, grpc, postgres, mysql, redis, file, exec, memory: put each check in a separate step"
                                  rule: "(has(self.dns) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.grpc) ? 1 : 0) + (has(self.postgres) ? 1 : 0) + (has(self.mysql) ? 1 : 0) + (has(self.redis) ? 1 : 0) + (has(self.file) ? 1 : 0) + (has(self.exec) ? 1 : 0) + (has(self.memory) ? 1 : 0) == 1"
                                x-kubernetes-preserve-unknown-fields: true
                              waitUntilIdle:
                                description: >-
                                  Wait until the container is idle, as its `busy` defines that, or until
                                  timeoutSeconds has passed. Use it for a worker that would die at SIGTERM. Only for
                                  preStop.
                                maxProperties: 0
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              when:
                                description: >-
                                  The step runs only if all of these checks pass. They are tried once, and have 5
                                  seconds. Skipping the step is not a failure, but a check that cannot be run is.
                                items:
                                  properties:
                                    dns:
                                      description: Wait until this name resolves.
                                      properties:
                                        name:
                                          description: The DNS name. It is resolved using the Pod's search domains.
                                          maxLength: 254
                                          minLength: 1
                                          type: string
                                          x-kubernetes-validations:
                                          - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                            rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      required:
                                      - name
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    exec:
                                      description: >-
                                        Wait until this command exits with code 0 in the container. Not allowed in
                                        init.waitFor.
                                      properties:
                                        command:
                                          description: The program and its arguments. The command is not run in a shell.
                                          items:
                                            type: string
                                          minItems: 1
                                          type: array
                                      required:
                                      - command
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    file:
                                      description: Wait until this file exists in the container. Not allowed in init.waitFor.
                                      properties:
                                        maxAgeSeconds:
                                          description: The file must also have been modified within this number of seconds.
                                          maximum: 86400.0
                                          minimum: 1.0
                                          type: integer
                                        path:
                                          description: >-
                                            The path of a file or directory. A relative path starts at the container's
                                            working directory.
                                          maxLength: 4096
                                          minLength: 1
                                          type: string
                                      required:
                                      - path
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    grpc:
                                      description: Wait until this gRPC health service returns SERVING. TLS is not used.
                                      properties:
                                        host:
                                          description: "The host name or IP address to connect to. Default: this Pod."
                                          maxLength: 254
                                          type: string
                                          x-kubernetes-validations:
                                          - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                            rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                        port:
                                          description: A number, or the name of one of the container's ports.
                                          maximum: 65535.0
                                          minimum: 1.0
                                          pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                          x-kubernetes-int-or-string: true
                                        service:
                                          description: "The name of the service to check. Default: the whole server."
                                          type: string
                                      required:
                                      - port
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    httpGet:
                                      description: >-
                                        Wait until this request returns a status code from 200 to 399, or the response
                                        that `expect` describes.
                                      properties:
                                        expect:
                                          description: "What the response must be like. Default: any response with a status code from 200 to 399."
                                          properties:
                                            bodyContains:
                                              description: >-
                                                Text that the first MiB of the response body must contain. Upper and lower case
                                                are different.
                                              maxLength: 1024
                                              minLength: 1
                                              type: string
                                            statuses:
                                              description: "The status codes that pass. Default: 200 to 399. A redirect whose code is listed here is not followed."
                                              items:
                                                maximum: 599.0
                                                minimum: 200.0
                                                type: integer
                                              maxItems: 64
                                              minItems: 1
                                              type: array
                                          type: object
                                          x-kubernetes-validations:
                                          - message: set statuses or bodyContains, or remove expect
                                            rule: has(self.statuses) || has(self.bodyContains)
                                          x-kubernetes-preserve-unknown-fields: true
                                        host:
                                          description: "The host name or IP address to connect to. Default: this Pod."
                                          maxLength: 254
                                          type: string
                                          x-kubernetes-validations:
                                          - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                            rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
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
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: array
                                        path:
                                          description: "The URL path, including any query string. Default: /."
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
                                      x-kubernetes-preserve-unknown-fields: true
                                    memory:
                                      description: >-
                                        Wait until the container uses less than a share of its memory limit. The page
                                        cache does not count. Not allowed in init.waitFor.
                                      properties:
                                        belowPercent:
                                          description: The share of the container's memory limit, in percent.
                                          maximum: 99.0
                                          minimum: 1.0
                                          type: integer
                                      required:
                                      - belowPercent
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    mysql:
                                      description: >-
                                        Wait until this MySQL or MariaDB server sends its greeting. A probe only checks
                                        that the port is open. No password is needed. The default port is 3306.
                                      properties:
                                        host:
                                          description: "The host name or IP address to connect to. Default: this Pod."
                                          maxLength: 254
                                          type: string
                                          x-kubernetes-validations:
                                          - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                            rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                        port:
                                          description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                          maximum: 65535.0
                                          minimum: 1.0
                                          pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                          x-kubernetes-int-or-string: true
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    postgres:
                                      description: >-
                                        Wait until this PostgreSQL server accepts connections, as pg_isready judges it.
                                        No password is needed. The default port is 5432.
                                      properties:
                                        host:
                                          description: "The host name or IP address to connect to. Default: this Pod."
                                          maxLength: 254
                                          type: string
                                          x-kubernetes-validations:
                                          - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                            rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                        port:
                                          description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                          maximum: 65535.0
                                          minimum: 1.0
                                          pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                          x-kubernetes-int-or-string: true
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    redis:
                                      description: >-
                                        Wait until this Redis server answers PING, or asks for a password. With `role`,
                                        it must also have that role. The default port is 6379.
                                      properties:
                                        host:
                                          description: "The host name or IP address to connect to. Default: this Pod."
                                          maxLength: 254
                                          type: string
                                          x-kubernetes-validations:
                                          - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                            rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                        passwordEnv:
                                          description: >-
                                            The name of the container's environment variable that holds the server's
                                            password.
                                          maxLength: 253
                                          pattern: ^[-._A-Za-z][-._A-Za-z0-9]*$
                                          type: string
                                        port:
                                          description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                          maximum: 65535.0
                                          minimum: 1.0
                                          pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                          x-kubernetes-int-or-string: true
                                        role:
                                          description: >-
                                            Primary, Replica or Any. The check passes only in that role, and a replica
                                            passes only while it is synchronized with its primary. The server must answer INFO,
                                            so set passwordEnv if it has a password.
                                          enum:
                                          - Primary
                                          - Replica
                                          - Any
                                          type: string
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    tcpSocket:
                                      description: Wait until this port accepts a connection.
                                      properties:
                                        host:
                                          description: "The host name or IP address to connect to. Default: this Pod."
                                          maxLength: 254
                                          type: string
                                          x-kubernetes-validations:
                                          - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                            rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                        port:
                                          description: A number, or the name of one of the container's ports.
                                          maximum: 65535.0
                                          minimum: 1.0
                                          pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                          x-kubernetes-int-or-string: true
                                      required:
                                      - port
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                  type: object
                                  x-kubernetes-validations:
                                  - message: "set exactly one of dns, tcpSocket, httpGet, grpc, postgres, mysql, redis, file, exec, memory: put each check in a separate entry, starting with a dash"
                                    rule: "(has(self.dns) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.grpc) ? 1 : 0) + (has(self.postgres) ? 1 : 0) + (has(self.mysql) ? 1 : 0) + (has(self.redis) ? 1 : 0) + (has(self.file) ? 1 : 0) + (has(self.exec) ? 1 : 0) + (has(self.memory) ? 1 : 0) == 1"
                                  x-kubernetes-preserve-unknown-fields: true
                                maxItems: 4
                                minItems: 1
                                type: array
                            type: object
                            x-kubernetes-validations:
                            - message: "set exactly one of exec, httpGet, httpPost, sleep, waitFor, drain, signal, markStopping, waitUntilIdle: put each action in a separate step, starting with a dash"
                              rule: "(has(self.exec) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.httpPost) ? 1 : 0) + (has(self.sleep) ? 1 : 0) + (has(self.waitFor) ? 1 : 0) + (has(self.drain) ? 1 : 0) + (has(self.signal) ? 1 : 0) + (has(self.markStopping) ? 1 : 0) + (has(self.waitUntilIdle) ? 1 : 0) == 1"
                            - message: "remove retries: a sleep cannot fail, and waitFor and drain keep retrying until timeoutSeconds"
                              rule: "!has(self.retries) || self.retries == 0 || !(has(self.sleep) || has(self.waitFor) || has(self.drain))"
                            - message: "remove timeoutSeconds and retries: markStopping only creates a file, which takes no time"
                              rule: "!has(self.markStopping) || !(has(self.timeoutSeconds) || has(self.retries))"
                            - message: "remove repeat: it is only for httpGet and httpPost"
                              rule: "!has(self.repeat) || has(self.httpGet) || has(self.httpPost)"
                            x-kubernetes-preserve-unknown-fields: true
                          maxItems: 16
                          type: array
                          x-kubernetes-validations:
                          - message: "two steps have the same name: rename one"
                            rule: self.all(a, !has(a.name) || self.exists_one(b, has(b.name) && b.name == a.name))
                        timeoutSeconds:
                          description: >-
                            Number of seconds after which the whole hook times out, including all steps and
                            the existing hook. If there are no steps, it sets a timeout for the existing
                            hook.
                          maximum: 86400.0
                          minimum: 1.0
                          type: integer
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    probes:
                      description: Probes to add or change, and the startup budget.
                      properties:
                        existing:
                          description: >-
                            What to do if the container already has a probe. Override (the default) changes
                            the fields that are set here. Keep leaves existing probes unchanged, and only
                            adds missing ones.
                          enum:
                          - Override
                          - Keep
                          type: string
                        learn:
                          description: Calculate the startup budget from the workload's measured start times.
                          properties:
                            maxSeconds:
                              description: The largest budget to recommend, in seconds.
                              maximum: 86400.0
                              minimum: 1.0
                              type: integer
                            minSeconds:
                              description: The smallest budget to recommend, in seconds.
                              maximum: 86400.0
                              minimum: 1.0
                              type: integer
                            mode:
                              description: >-
                                Recommend (the default) only writes the budget to the report. Apply also sets
                                it on new Pods.
                              enum:
                              - Recommend
                              - Apply
                              type: string
                            restartWhenKilled:
                              description: >-
                                If true, a Deployment is restarted when a probe kills its starting Pods and a
                                larger budget has been learned since they were created. It is restarted at most 5
                                times in a row. This needs mode Apply, and the chart value rollouts.enabled.
                              type: boolean
                          type: object
                          x-kubernetes-validations:
                          - message: "minSeconds is greater than maxSeconds: lower it, or raise maxSeconds"
                            rule: "!has(self.minSeconds) || !has(self.maxSeconds) || self.minSeconds <= self.maxSeconds"
                          - message: "restartWhenKilled needs mode: Apply, because only then do new Pods get the learned budget"
                            rule: "!has(self.restartWhenKilled) || !self.restartWhenKilled || (has(self.mode) && self.mode == 'Apply')"
                          x-kubernetes-preserve-unknown-fields: true
                        liveness:
                          description: >-
                            Fields of the liveness probe. If no action (exec, httpGet, tcpSocket, grpc or
                            checks) is set, they only change an existing probe.
                          properties:
                            checks:
                              description: >-
                                Checks that the agent runs in parallel, in place of an action. All must pass
                                within timeoutSeconds.
                              items:
                                properties:
                                  dns:
                                    description: Wait until this name resolves.
                                    properties:
                                      name:
                                        description: The DNS name. It is resolved using the Pod's search domains.
                                        maxLength: 254
                                        minLength: 1
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                    required:
                                    - name
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  exec:
                                    description: >-
                                      Wait until this command exits with code 0 in the container. Not allowed in
                                      init.waitFor.
                                    properties:
                                      command:
                                        description: The program and its arguments. The command is not run in a shell.
                                        items:
                                          type: string
                                        minItems: 1
                                        type: array
                                    required:
                                    - command
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  file:
                                    description: Wait until this file exists in the container. Not allowed in init.waitFor.
                                    properties:
                                      maxAgeSeconds:
                                        description: The file must also have been modified within this number of seconds.
                                        maximum: 86400.0
                                        minimum: 1.0
                                        type: integer
                                      path:
                                        description: >-
                                          The path of a file or directory. A relative path starts at the container's
                                          working directory.
                                        maxLength: 4096
                                        minLength: 1
                                        type: string
                                    required:
                                    - path
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  grpc:
                                    description: Wait until this gRPC health service returns SERVING. TLS is not used.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      port:
                                        description: A number, or the name of one of the container's ports.
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                      service:
                                        description: "The name of the service to check. Default: the whole server."
                                        type: string
                                    required:
                                    - port
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  httpGet:
                                    description: >-
                                      Wait until this request returns a status code from 200 to 399, or the response
                                      that `expect` describes.
                                    properties:
                                      expect:
                                        description: "What the response must be like. Default: any response with a status code from 200 to 399."
                                        properties:
                                          bodyContains:
                                            description: >-
                                              Text that the first MiB of the response body must contain. Upper and lower case
                                              are different.
                                            maxLength: 1024
                                            minLength: 1
                                            type: string
                                          statuses:
                                            description: "The status codes that pass. Default: 200 to 399. A redirect whose code is listed here is not followed."
                                            items:
                                              maximum: 599.0
                                              minimum: 200.0
                                              type: integer
                                            maxItems: 64
                                            minItems: 1
                                            type: array
                                        type: object
                                        x-kubernetes-validations:
                                        - message: set statuses or bodyContains, or remove expect
                                          rule: has(self.statuses) || has(self.bodyContains)
                                        x-kubernetes-preserve-unknown-fields: true
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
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
                                          x-kubernetes-preserve-unknown-fields: true
                                        type: array
                                      path:
                                        description: "The URL path, including any query string. Default: /."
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
                                    x-kubernetes-preserve-unknown-fields: true
                                  memory:
                                    description: >-
                                      Wait until the container uses less than a share of its memory limit. The page
                                      cache does not count. Not allowed in init.waitFor.
                                    properties:
                                      belowPercent:
                                        description: The share of the container's memory limit, in percent.
                                        maximum: 99.0
                                        minimum: 1.0
                                        type: integer
                                    required:
                                    - belowPercent
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  mysql:
                                    description: >-
                                      Wait until this MySQL or MariaDB server sends its greeting. A probe only checks
                                      that the port is open. No password is needed. The default port is 3306.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      port:
                                        description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  postgres:
                                    description: >-
                                      Wait until this PostgreSQL server accepts connections, as pg_isready judges it.
                                      No password is needed. The default port is 5432.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      port:
                                        description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  redis:
                                    description: >-
                                      Wait until this Redis server answers PING, or asks for a password. With `role`,
                                      it must also have that role. The default port is 6379.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      passwordEnv:
                                        description: >-
                                          The name of the container's environment variable that holds the server's
                                          password.
                                        maxLength: 253
                                        pattern: ^[-._A-Za-z][-._A-Za-z0-9]*$
                                        type: string
                                      port:
                                        description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                      role:
                                        description: >-
                                          Primary, Replica or Any. The check passes only in that role, and a replica
                                          passes only while it is synchronized with its primary. The server must answer INFO,
                                          so set passwordEnv if it has a password.
                                        enum:
                                        - Primary
                                        - Replica
                                        - Any
                                        type: string
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  tcpSocket:
                                    description: Wait until this port accepts a connection.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      port:
                                        description: A number, or the name of one of the container's ports.
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                    required:
                                    - port
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                                x-kubernetes-validations:
                                - message: "set exactly one of dns, tcpSocket, httpGet, grpc, postgres, mysql, redis, file, exec, memory: put each check in a separate entry, starting with a dash"
                                  rule: "(has(self.dns) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.grpc) ? 1 : 0) + (has(self.postgres) ? 1 : 0) + (has(self.mysql) ? 1 : 0) + (has(self.redis) ? 1 : 0) + (has(self.file) ? 1 : 0) + (has(self.exec) ? 1 : 0) + (has(self.memory) ? 1 : 0) == 1"
                                x-kubernetes-preserve-unknown-fields: true
                              maxItems: 8
                              minItems: 1
                              type: array
                            exec:
                              description: Run a command in the container.
                              properties:
                                command:
                                  description: The program and its arguments. The command is not run in a shell.
                                  items:
                                    type: string
                                  minItems: 1
                                  type: array
                              required:
                              - command
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            failureThreshold:
                              description: Number of consecutive failures for the probe to be considered failed.
                              maximum: 2147483647.0
                              minimum: 1.0
                              type: integer
                            grpc:
                              description: Call the gRPC health service.
                              properties:
                                port:
                                  description: The port number.
                                  maximum: 65535.0
                                  minimum: 1.0
                                  type: integer
                                service:
                                  description: "The name of the service to check. Default: the whole server."
                                  type: string
                              required:
                              - port
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            httpGet:
                              description: Send a GET request.
                              properties:
                                host:
                                  description: "The host name or IP address to connect to. Default: this Pod."
                                  maxLength: 254
                                  type: string
                                  x-kubernetes-validations:
                                  - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                    rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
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
                                    x-kubernetes-preserve-unknown-fields: true
                                  type: array
                                path:
                                  description: "The URL path, including any query string. Default: /."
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
                              x-kubernetes-preserve-unknown-fields: true
                            initialDelaySeconds:
                              description: Number of seconds after the container has started before the first probe runs.
                              maximum: 86400.0
                              minimum: 0.0
                              type: integer
                            periodSeconds:
                              description: Number of seconds between probes.
                              maximum: 86400.0
                              minimum: 1.0
                              type: integer
                            successThreshold:
                              description: >-
                                Number of consecutive successes for the probe to be considered successful after
                                it has failed. Must be 1 for liveness and startup probes.
                              maximum: 2147483647.0
                              minimum: 1.0
                              type: integer
                            tcpSocket:
                              description: Open a TCP connection.
                              properties:
                                host:
                                  description: "The host name or IP address to connect to. Default: this Pod."
                                  maxLength: 254
                                  type: string
                                  x-kubernetes-validations:
                                  - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                    rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                port:
                                  description: A number, or the name of one of the container's ports.
                                  maximum: 65535.0
                                  minimum: 1.0
                                  pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                  x-kubernetes-int-or-string: true
                              required:
                              - port
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            terminationGracePeriodSeconds:
                              description: >-
                                The grace period when this probe kills the container. If a policy adds preStop
                                steps to the container, the duration of the hook is added to this value.
                              maximum: 86400.0
                              minimum: 1.0
                              type: integer
                            timeoutSeconds:
                              description: Number of seconds after which the probe times out.
                              maximum: 86400.0
                              minimum: 1.0
                              type: integer
                          type: object
                          x-kubernetes-validations:
                          - message: "a probe can have only one action: keep only one of exec, httpGet, tcpSocket, grpc, checks"
                            rule: "(has(self.exec) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.grpc) ? 1 : 0) + (has(self.checks) ? 1 : 0) <= 1"
                          - message: "successThreshold must be 1 on liveness and startup probes: remove it"
                            rule: "!has(self.successThreshold) || self.successThreshold == 1"
                          x-kubernetes-preserve-unknown-fields: true
                        readiness:
                          description: >-
                            Fields of the readiness probe. If no action (exec, httpGet, tcpSocket, grpc or
                            checks) is set, they only change an existing probe.
                          properties:
                            checks:
                              description: >-
                                Checks that the agent runs in parallel, in place of an action. All must pass
                                within timeoutSeconds.
                              items:
                                properties:
                                  dns:
                                    description: Wait until this name resolves.
                                    properties:
                                      name:
                                        description: The DNS name. It is resolved using the Pod's search domains.
                                        maxLength: 254
                                        minLength: 1
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                    required:
                                    - name
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  exec:
                                    description: >-
                                      Wait until this command exits with code 0 in the container. Not allowed in
                                      init.waitFor.
                                    properties:
                                      command:
                                        description: The program and its arguments. The command is not run in a shell.
                                        items:
                                          type: string
                                        minItems: 1
                                        type: array
                                    required:
                                    - command
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  file:
                                    description: Wait until this file exists in the container. Not allowed in init.waitFor.
                                    properties:
                                      maxAgeSeconds:
                                        description: The file must also have been modified within this number of seconds.
                                        maximum: 86400.0
                                        minimum: 1.0
                                        type: integer
                                      path:
                                        description: >-
                                          The path of a file or directory. A relative path starts at the container's
                                          working directory.
                                        maxLength: 4096
                                        minLength: 1
                                        type: string
                                    required:
                                    - path
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  grpc:
                                    description: Wait until this gRPC health service returns SERVING. TLS is not used.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      port:
                                        description: A number, or the name of one of the container's ports.
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                      service:
                                        description: "The name of the service to check. Default: the whole server."
                                        type: string
                                    required:
                                    - port
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  httpGet:
                                    description: >-
                                      Wait until this request returns a status code from 200 to 399, or the response
                                      that `expect` describes.
                                    properties:
                                      expect:
                                        description: "What the response must be like. Default: any response with a status code from 200 to 399."
                                        properties:
                                          bodyContains:
                                            description: >-
                                              Text that the first MiB of the response body must contain. Upper and lower case
                                              are different.
                                            maxLength: 1024
                                            minLength: 1
                                            type: string
                                          statuses:
                                            description: "The status codes that pass. Default: 200 to 399. A redirect whose code is listed here is not followed."
                                            items:
                                              maximum: 599.0
                                              minimum: 200.0
                                              type: integer
                                            maxItems: 64
                                            minItems: 1
                                            type: array
                                        type: object
                                        x-kubernetes-validations:
                                        - message: set statuses or bodyContains, or remove expect
                                          rule: has(self.statuses) || has(self.bodyContains)
                                        x-kubernetes-preserve-unknown-fields: true
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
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
                                          x-kubernetes-preserve-unknown-fields: true
                                        type: array
                                      path:
                                        description: "The URL path, including any query string. Default: /."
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
                                    x-kubernetes-preserve-unknown-fields: true
                                  memory:
                                    description: >-
                                      Wait until the container uses less than a share of its memory limit. The page
                                      cache does not count. Not allowed in init.waitFor.
                                    properties:
                                      belowPercent:
                                        description: The share of the container's memory limit, in percent.
                                        maximum: 99.0
                                        minimum: 1.0
                                        type: integer
                                    required:
                                    - belowPercent
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  mysql:
                                    description: >-
                                      Wait until this MySQL or MariaDB server sends its greeting. A probe only checks
                                      that the port is open. No password is needed. The default port is 3306.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      port:
                                        description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  postgres:
                                    description: >-
                                      Wait until this PostgreSQL server accepts connections, as pg_isready judges it.
                                      No password is needed. The default port is 5432.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      port:
                                        description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  redis:
                                    description: >-
                                      Wait until this Redis server answers PING, or asks for a password. With `role`,
                                      it must also have that role. The default port is 6379.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      passwordEnv:
                                        description: >-
                                          The name of the container's environment variable that holds the server's
                                          password.
                                        maxLength: 253
                                        pattern: ^[-._A-Za-z][-._A-Za-z0-9]*$
                                        type: string
                                      port:
                                        description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                      role:
                                        description: >-
                                          Primary, Replica or Any. The check passes only in that role, and a replica
                                          passes only while it is synchronized with its primary. The server must answer INFO,
                                          so set passwordEnv if it has a password.
                                        enum:
                                        - Primary
                                        - Replica
                                        - Any
                                        type: string
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  tcpSocket:
                                    description: Wait until this port accepts a connection.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      port:
                                        description: A number, or the name of one of the container's ports.
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                    required:
                                    - port
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                                x-kubernetes-validations:
                                - message: "set exactly one of dns, tcpSocket, httpGet, grpc, postgres, mysql, redis, file, exec, memory: put each check in a separate entry, starting with a dash"
                                  rule: "(has(self.dns) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.grpc) ? 1 : 0) + (has(self.postgres) ? 1 : 0) + (has(self.mysql) ? 1 : 0) + (has(self.redis) ? 1 : 0) + (has(self.file) ? 1 : 0) + (has(self.exec) ? 1 : 0) + (has(self.memory) ? 1 : 0) == 1"
                                x-kubernetes-preserve-unknown-fields: true
                              maxItems: 8
                              minItems: 1
                              type: array
                            exec:
                              description: Run a command in the container.
                              properties:
                                command:
                                  description: The program and its arguments. The command is not run in a shell.
                                  items:
                                    type: string
                                  minItems: 1
                                  type: array
                              required:
                              - command
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            failureThreshold:
                              description: Number of consecutive failures for the probe to be considered failed.
                              maximum: 2147483647.0
                              minimum: 1.0
                              type: integer
                            grpc:
                              description: Call the gRPC health service.
                              properties:
                                port:
                                  description: The port number.
                                  maximum: 65535.0
                                  minimum: 1.0
                                  type: integer
                                service:
                                  description: "The name of the service to check. Default: the whole server."
                                  type: string
                              required:
                              - port
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            httpGet:
                              description: Send a GET request.
                              properties:
                                host:
                                  description: "The host name or IP address to connect to. Default: this Pod."
                                  maxLength: 254
                                  type: string
                                  x-kubernetes-validations:
                                  - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                    rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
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
                                    x-kubernetes-preserve-unknown-fields: true
                                  type: array
                                path:
                                  description: "The URL path, including any query string. Default: /."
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
                              x-kubernetes-preserve-unknown-fields: true
                            initialDelaySeconds:
                              description: Number of seconds after the container has started before the first probe runs.
                              maximum: 86400.0
                              minimum: 0.0
                              type: integer
                            periodSeconds:
                              description: Number of seconds between probes.
                              maximum: 86400.0
                              minimum: 1.0
                              type: integer
                            successThreshold:
                              description: >-
                                Number of consecutive successes for the probe to be considered successful after
                                it has failed. Must be 1 for liveness and startup probes.
                              maximum: 2147483647.0
                              minimum: 1.0
                              type: integer
                            tcpSocket:
                              description: Open a TCP connection.
                              properties:
                                host:
                                  description: "The host name or IP address to connect to. Default: this Pod."
                                  maxLength: 254
                                  type: string
                                  x-kubernetes-validations:
                                  - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                    rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                port:
                                  description: A number, or the name of one of the container's ports.
                                  maximum: 65535.0
                                  minimum: 1.0
                                  pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                  x-kubernetes-int-or-string: true
                              required:
                              - port
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            terminationGracePeriodSeconds:
                              description: >-
                                The grace period when this probe kills the container. If a policy adds preStop
                                steps to the container, the duration of the hook is added to this value.
                              maximum: 86400.0
                              minimum: 1.0
                              type: integer
                            timeoutSeconds:
                              description: Number of seconds after which the probe times out.
                              maximum: 86400.0
                              minimum: 1.0
                              type: integer
                          type: object
                          x-kubernetes-validations:
                          - message: "a probe can have only one action: keep only one of exec, httpGet, tcpSocket, grpc, checks"
                            rule: "(has(self.exec) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.grpc) ? 1 : 0) + (has(self.checks) ? 1 : 0) <= 1"
                          - message: "a readiness probe never stops a container: remove terminationGracePeriodSeconds"
                            rule: "!has(self.terminationGracePeriodSeconds)"
                          x-kubernetes-preserve-unknown-fields: true
                        restarts:
                          description: >-
                            Guards the liveness probe, whether it is the container's own or a policy's. The
                            agent then runs the probe. Even with no fields, it allows `kubectl lifecycle
                            liveness pause`.
                          properties:
                            before:
                              description: >-
                                Hook steps that run once before the liveness probe restarts the container, for
                                example to save a thread dump. They do not run when the Pod is deleted, and they
                                cannot prevent the restart. onFailure is Continue by default.
                              items:
                                properties:
                                  drain:
                                    description: >-
                                      Wait until no inbound TCP connection is open, or until timeoutSeconds has
                                      passed. The timeout does not count as a failure. Put a sleep step before this step.
                                    properties:
                                      ports:
                                        description: "The ports to watch, by number or name. Default: the container's declared TCP ports, except those with names such as metrics or health."
                                        items:
                                          maximum: 65535.0
                                          minimum: 1.0
                                          pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                          x-kubernetes-int-or-string: true
                                        minItems: 1
                                        type: array
                                      quietSeconds:
                                        description: "Number of seconds without traffic after which a connection is idle. Default: 2."
                                        maximum: 86400.0
                                        minimum: 1.0
                                        type: integer
                                      until:
                                        description: >-
                                          When the drain ends. Closed (the default) waits for every connection to close.
                                          Idle does not wait for connections that have no pending response and have had no
                                          traffic for quietSeconds. Idle is best effort, and is only safe for plain
                                          HTTP/1.1.
                                        enum:
                                        - Closed
                                        - Idle
                                        type: string
                                    type: object
                                    x-kubernetes-validations:
                                    - message: "quietSeconds needs `until: Idle`: add that, or remove quietSeconds"
                                      rule: "!has(self.quietSeconds) || (has(self.until) && self.until == 'Idle')"
                                    x-kubernetes-preserve-unknown-fields: true
                                  exec:
                                    description: >-
                                      Run a command in the container. $(VAR) is expanded using the container's
                                      environment variables.
                                    properties:
                                      command:
                                        description: The program and its arguments. The command is not run in a shell.
                                        items:
                                          type: string
                                        minItems: 1
                                        type: array
                                    required:
                                    - command
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  httpGet:
                                    description: >-
                                      Send a GET request. It succeeds if the status code is from 200 to 399. A
                                      refused connection is retried.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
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
                                          x-kubernetes-preserve-unknown-fields: true
                                        type: array
                                      path:
                                        description: "The URL path, including any query string. Default: /."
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
                                    x-kubernetes-preserve-unknown-fields: true
                                  httpPost:
                                    description: >-
                                      Send a POST request. It succeeds if the status code is from 200 to 399. A
                                      refused connection is retried.
                                    properties:
                                      body:
                                        description: The request body. Set its Content-Type in httpHeaders.
                                        type: string
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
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
                                          x-kubernetes-preserve-unknown-fields: true
                                        type: array
                                      path:
                                        description: "The URL path, including any query string. Default: /."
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
                                    x-kubernetes-preserve-unknown-fields: true
                                  markStopping:
                                    description: "Create the file /.managed-lifecycle/state/stopping, so that the app can tell that it is about to stop, and can answer with `Connection: close`. The file is removed when the container starts again. Only for preStop."
                                    maxProperties: 0
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  name:
                                    description: >-
                                      The step's name, which is shown in logs. This step replaces a step with the
                                      same name from a policy with lower precedence. A hook's first sleep and first drain
                                      are named "sleep" and "drain" by default.
                                    maxLength: 63
                                    pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                                    type: string
                                  onFailure:
                                    description: "What happens when the step fails. Fail ends the hook, and in postStart it also restarts the container. Continue runs the next step. Default: Fail in postStart, Continue in preStop."
                                    enum:
                                    - Fail
                                    - Continue
                                    type: string
                                  repeat:
                                    description: >-
                                      Send the request many times, to warm the app up. The step fails at the first
                                      request that fails.
                                    properties:
                                      parallel:
                                        description: "How many of them may be open at once. Default: 1."
                                        maximum: 64.0
                                        minimum: 1.0
                                        type: integer
                                      times:
                                        description: How many requests to send.
                                        maximum: 100000.0
                                        minimum: 1.0
                                        type: integer
                                    required:
                                    - times
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  retries:
                                    description: "Number of retries after a failure. Default: 0."
                                    maximum: 1000.0
                                    minimum: 0.0
                                    type: integer
                                  runs:
                                    description: >-
                                      When the step runs. EveryStart (the default) runs it every time the hook runs.
                                      With OncePerPod, a step that has succeeded does not run again after the container
                                      restarts.
                                    enum:
                                    - EveryStart
                                    - OncePerPod
                                    type: string
                                  signal:
                                    description: >-
                                      Send a signal to the container's main process, or to the program behind it if
                                      that is a launcher, such as a shell or npm. After SIGTERM, SIGQUIT or SIGINT, a
                                      preStop hook waits for that process to exit.
                                    properties:
                                      name:
                                        description: >-
                                          The name of the signal, such as SIGQUIT, SIGHUP or SIGUSR1. Any standard signal
                                          is allowed except SIGKILL and SIGSTOP.
                                        maxLength: 16
                                        type: string
                                        x-kubernetes-validations:
                                        - message: >-
                                            use SIGHUP, SIGQUIT, SIGUSR1 or another standard signal, by name; SIGKILL and
                                            SIGSTOP cannot be sent to a container's main process from inside the container
                                          rule: >-
                                            self.matches('^(SIG)?(HUP|INT|QUIT|ILL|TRAP|ABRT|BUS|FPE|USR1|SEGV|USR2|PIPE|ALRM|TERM|CHLD|CONT|TSTP|TTIN|TTOU|URG|XCPU|XFSZ|VTALRM|PROF|WINCH|IO|PWR|SYS)$')
                                    required:
                                    - name
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  sleep:
                                    description: >-
                                      Wait for a fixed time. In preStop, this gives proxies and load balancers time
                                      to stop sending new connections.
                                    properties:
                                      seconds:
                                        description: >-
                                          Number of seconds to sleep. 0 removes the sleep step with the same name from a
                                          policy with lower precedence.
                                        maximum: 86400.0
                                        minimum: 0.0
                                        type: integer
                                    required:
                                    - seconds
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  timeoutSeconds:
                                    description: "Number of seconds after which the step times out, including all retries and repeats. Default: 30, or 3600 for waitUntilIdle. A sleep step needs no timeout."
                                    maximum: 86400.0
                                    minimum: 1.0
                                    type: integer
                                  waitFor:
                                    description: Repeat a check until it succeeds.
                                    properties:
                                      dns:
                                        description: Wait until this name resolves.
                                        properties:
                                          name:
                                            description: The DNS name. It is resolved using the Pod's search domains.
                                            maxLength: 254
                                            minLength: 1
                                            type: string
                                            x-kubernetes-validations:
                                            - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                              rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                        required:
                                        - name
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      exec:
                                        description: >-
                                          Wait until this command exits with code 0 in the container. Not allowed in
                                          init.waitFor.
                                        properties:
                                          command:
                                            description: The program and its arguments. The command is not run in a shell.
                                            items:
                                              type: string
                                            minItems: 1
                                            type: array
                                        required:
                                        - command
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      file:
                                        description: Wait until this file exists in the container. Not allowed in init.waitFor.
                                        properties:
                                          maxAgeSeconds:
                                            description: The file must also have been modified within this number of seconds.
                                            maximum: 86400.0
                                            minimum: 1.0
                                            type: integer
                                          path:
                                            description: >-
                                              The path of a file or directory. A relative path starts at the container's
                                              working directory.
                                            maxLength: 4096
                                            minLength: 1
                                            type: string
                                        required:
                                        - path
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      grpc:
                                        description: Wait until this gRPC health service returns SERVING. TLS is not used.
                                        properties:
                                          host:
                                            description: "The host name or IP address to connect to. Default: this Pod."
                                            maxLength: 254
                                            type: string
                                            x-kubernetes-validations:
                                            - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                              rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                          port:
                                            description: A number, or the name of one of the container's ports.
                                            maximum: 65535.0
                                            minimum: 1.0
                                            pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                            x-kubernetes-int-or-string: true
                                          service:
                                            description: "The name of the service to check. Default: the whole server."
                                            type: string
                                        required:
                                        - port
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      httpGet:
                                        description: >-
                                          Wait until this request returns a status code from 200 to 399, or the response
                                          that `expect` describes.
                                        properties:
                                          expect:
                                            description: "What the response must be like. Default: any response with a status code from 200 to 399."
                                            properties:
                                              bodyContains:
                                                description: >-
                                                  Text that the first MiB of the response body must contain. Upper and lower case
                                                  are different.
                                                maxLength: 1024
                                                minLength: 1
                                                type: string
                                              statuses:
                                                description: "The status codes that pass. Default: 200 to 399. A redirect whose code is listed here is not followed."
                                                items:
                                                  maximum: 599.0
                                                  minimum: 200.0
                                                  type: integer
                                                maxItems: 64
                                                minItems: 1
                                                type: array
                                            type: object
                                            x-kubernetes-validations:
                                            - message: set statuses or bodyContains, or remove expect
                                              rule: has(self.statuses) || has(self.bodyContains)
                                            x-kubernetes-preserve-unknown-fields: true
                                          host:
                                            description: "The host name or IP address to connect to. Default: this Pod."
                                            maxLength: 254
                                            type: string
                                            x-kubernetes-validations:
                                            - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                              rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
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
                                              x-kubernetes-preserve-unknown-fields: true
                                            type: array
                                          path:
                                            description: "The URL path, including any query string. Default: /."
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
                                        x-kubernetes-preserve-unknown-fields: true
                                      memory:
                                        description: >-
                                          Wait until the container uses less than a share of its memory limit. The page
                                          cache does not count. Not allowed in init.waitFor.
                                        properties:
                                          belowPercent:
                                            description: The share of the container's memory limit, in percent.
                                            maximum: 99.0
                                            minimum: 1.0
                                            type: integer
                                        required:
                                        - belowPercent
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      mysql:
                                        description: >-
                                          Wait until this MySQL or MariaDB server sends its greeting. A probe only checks
                                          that the port is open. No password is needed. The default port is 3306.
                                        properties:
                                          host:
                                            description: "The host name or IP address to connect to. Default: this Pod."
                                            maxLength: 254
                                            type: string
                                            x-kubernetes-validations:
                                            - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                              rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                          port:
                                            description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                            maximum: 65535.0
                                            minimum: 1.0
                                            pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                            x-kubernetes-int-or-string: true
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      postgres:
                                        description: >-
                                          Wait until this PostgreSQL server accepts connections, as pg_isready judges it.
                                          No password is needed. The default port is 5432.
                                        properties:
                                          host:
                                            description: "The host name or IP address to connect to. Default: this Pod."
                                            maxLength: 254
                                            type: string
                                            x-kubernetes-validations:
                                            - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                              rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                          port:
                                            description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                            maximum: 65535.0
                                            minimum: 1.0
                                            pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                            x-kubernetes-int-or-string: true
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      redis:
                                        description: >-
                                          Wait until this Redis server answers PING, or asks for a password. With `role`,
                                          it must also have that role. The default port is 6379.
                                        properties:
                                          host:
                                            description: "The host name or IP address to connect to. Default: this Pod."
                                            maxLength: 254
                                            type: string
                                            x-kubernetes-validations:
                                            - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                              rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                          passwordEnv:
                                            description: >-
                                              The name of the container's environment variable that holds the server's
                                              password.
                                            maxLength: 253
                                            pattern: ^[-._A-Za-z][-._A-Za-z0-9]*$
                                            type: string
                                          port:
                                            description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                            maximum: 65535.0
                                            minimum: 1.0
                                            pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                            x-kubernetes-int-or-string: true
                                          role:
                                            description: >-
                                              Primary, Replica or Any. The check passes only in that role, and a replica
                                              passes only while it is synchronized with its primary. The server must answer INFO,
                                              so set passwordEnv if it has a password.
                                            enum:
                                            - Primary
                                            - Replica
                                            - Any
                                            type: string
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      tcpSocket:
                                        description: Wait until this port accepts a connection.
                                        properties:
                                          host:
                                            description: "The host name or IP address to connect to. Default: this Pod."
                                            maxLength: 254
                                            type: string
                                            x-kubernetes-validations:
                                            - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                              rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                          port:
                                            description: A number, or the name of one of the container's ports.
                                            maximum: 65535.0
                                            minimum: 1.0
                                            pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                            x-kubernetes-int-or-string: true
                                        required:
                                        - port
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                    type: object
                                    x-kubernetes-validations:
                                    - message: "set exactly one of dns, tcpSocket, httpGet, grpc, postgres, mysql, redis, file, exec, memory: put each check in a separate step"
                                      rule: "(has(self.dns) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.grpc) ? 1 : 0) + (has(self.postgres) ? 1 : 0) + (has(self.mysql) ? 1 : 0) + (has(self.redis) ? 1 : 0) + (has(self.file) ? 1 : 0) + (has(self.exec) ? 1 : 0) + (has(self.memory) ? 1 : 0) == 1"
                                    x-kubernetes-preserve-unknown-fields: true
                                  waitUntilIdle:
                                    description: >-
                                      Wait until the container is idle, as its `busy` defines that, or until
                                      timeoutSeconds has passed. Use it for a worker that would die at SIGTERM. Only for
                                      preStop.
                                    maxProperties: 0
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  when:
                                    description: >-
                                      The step runs only if all of these checks pass. They are tried once, and have 5
                                      seconds. Skipping the step is not a failure, but a check that cannot be run is.
                                    items:
                                      properties:
                                        dns:
                                          description: Wait until this name resolves.
                                          properties:
                                            name:
                                              description: The DNS name. It is resolved using the Pod's search domains.
                                              maxLength: 254
                                              minLength: 1
                                              type: string
                                              x-kubernetes-validations:
                                              - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                                rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                          required:
                                          - name
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        exec:
                                          description: >-
                                            Wait until this command exits with code 0 in the container. Not allowed in
                                            init.waitFor.
                                          properties:
                                            command:
                                              description: The program and its arguments. The command is not run in a shell.
                                              items:
                                                type: string
                                              minItems: 1
                                              type: array
                                          required:
                                          - command
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        file:
                                          description: Wait until this file exists in the container. Not allowed in init.waitFor.
                                          properties:
                                            maxAgeSeconds:
                                              description: The file must also have been modified within this number of seconds.
                                              maximum: 86400.0
                                              minimum: 1.0
                                              type: integer
                                            path:
                                              description: >-
                                                The path of a file or directory. A relative path starts at the container's
                                                working directory.
                                              maxLength: 4096
                                              minLength: 1
                                              type: string
                                          required:
                                          - path
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        grpc:
                                          description: Wait until this gRPC health service returns SERVING. TLS is not used.
                                          properties:
                                            host:
                                              description: "The host name or IP address to connect to. Default: this Pod."
                                              maxLength: 254
                                              type: string
                                              x-kubernetes-validations:
                                              - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                                rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                            port:
                                              description: A number, or the name of one of the container's ports.
                                              maximum: 65535.0
                                              minimum: 1.0
                                              pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                              x-kubernetes-int-or-string: true
                                            service:
                                              description: "The name of the service to check. Default: the whole server."
                                              type: string
                                          required:
                                          - port
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        httpGet:
                                          description: >-
                                            Wait until this request returns a status code from 200 to 399, or the response
                                            that `expect` describes.
                                          properties:
                                            expect:
                                              description: "What the response must be like. Default: any response with a status code from 200 to 399."
                                              properties:
                                                bodyContains:
                                                  description: >-
                                                    Text that the first MiB of the response body must contain. Upper and lower case
                                                    are different.
                                                  maxLength: 1024
                                                  minLength: 1
                                                  type: string
                                                statuses:
                                                  description: "The status codes that pass. Default: 200 to 399. A redirect whose code is listed here is not followed."
                                                  items:
                                                    maximum: 599.0
                                                    minimum: 200.0
                                                    type: integer
                                                  maxItems: 64
                                                  minItems: 1
                                                  type: array
                                              type: object
                                              x-kubernetes-validations:
                                              - message: set statuses or bodyContains, or remove expect
                                                rule: has(self.statuses) || has(self.bodyContains)
                                              x-kubernetes-preserve-unknown-fields: true
                                            host:
                                              description: "The host name or IP address to connect to. Default: this Pod."
                                              maxLength: 254
                                              type: string
                                              x-kubernetes-validations:
                                              - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                                rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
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
                                                x-kubernetes-preserve-unknown-fields: true
                                              type: array
                                            path:
                                              description: "The URL path, including any query string. Default: /."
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
                                          x-kubernetes-preserve-unknown-fields: true
                                        memory:
                                          description: >-
                                            Wait until the container uses less than a share of its memory limit. The page
                                            cache does not count. Not allowed in init.waitFor.
                                          properties:
                                            belowPercent:
                                              description: The share of the container's memory limit, in percent.
                                              maximum: 99.0
                                              minimum: 1.0
                                              type: integer
                                          required:
                                          - belowPercent
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        mysql:
                                          description: >-
                                            Wait until this MySQL or MariaDB server sends its greeting. A probe only checks
                                            that the port is open. No password is needed. The default port is 3306.
                                          properties:
                                            host:
                                              description: "The host name or IP address to connect to. Default: this Pod."
                                              maxLength: 254
                                              type: string
                                              x-kubernetes-validations:
                                              - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                                rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                            port:
                                              description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                              maximum: 65535.0
                                              minimum: 1.0
                                              pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                              x-kubernetes-int-or-string: true
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        postgres:
                                          description: >-
                                            Wait until this PostgreSQL server accepts connections, as pg_isready judges it.
                                            No password is needed. The default port is 5432.
                                          properties:
                                            host:
                                              description: "The host name or IP address to connect to. Default: this Pod."
                                              maxLength: 254
                                              type: string
                                              x-kubernetes-validations:
                                              - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                                rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                            port:
                                              description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                              maximum: 65535.0
                                              minimum: 1.0
                                              pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                              x-kubernetes-int-or-string: true
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        redis:
                                          description: >-
                                            Wait until this Redis server answers PING, or asks for a password. With `role`,
                                            it must also have that role. The default port is 6379.
                                          properties:
                                            host:
                                              description: "The host name or IP address to connect to. Default: this Pod."
                                              maxLength: 254
                                              type: string
                                              x-kubernetes-validations:
                                              - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                                rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                            passwordEnv:
                                              description: >-
                                                The name of the container's environment variable that holds the server's
                                                password.
                                              maxLength: 253
                                              pattern: ^[-._A-Za-z][-._A-Za-z0-9]*$
                                              type: string
                                            port:
                                              description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                              maximum: 65535.0
                                              minimum: 1.0
                                              pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                              x-kubernetes-int-or-string: true
                                            role:
                                              description: >-
                                                Primary, Replica or Any. The check passes only in that role, and a replica
                                                passes only while it is synchronized with its primary. The server must answer INFO,
                                                so set passwordEnv if it has a password.
                                              enum:
                                              - Primary
                                              - Replica
                                              - Any
                                              type: string
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        tcpSocket:
                                          description: Wait until this port accepts a connection.
                                          properties:
                                            host:
                                              description: "The host name or IP address to connect to. Default: this Pod."
                                              maxLength: 254
                                              type: string
                                              x-kubernetes-validations:
                                              - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                                rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                            port:
                                              description: A number, or the name of one of the container's ports.
                                              maximum: 65535.0
                                              minimum: 1.0
                                              pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                              x-kubernetes-int-or-string: true
                                          required:
                                          - port
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                      x-kubernetes-validations:
                                      - message: "set exactly one of dns, tcpSocket, httpGet, grpc, postgres, mysql, redis, file, exec, memory: put each check in a separate entry, starting with a dash"
                                        rule: "(has(self.dns) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.grpc) ? 1 : 0) + (has(self.postgres) ? 1 : 0) + (has(self.mysql) ? 1 : 0) + (has(self.redis) ? 1 : 0) + (has(self.file) ? 1 : 0) + (has(self.exec) ? 1 : 0) + (has(self.memory) ? 1 : 0) == 1"
                                      x-kubernetes-preserve-unknown-fields: true
                                    maxItems: 4
                                    minItems: 1
                                    type: array
                                type: object
                                x-kubernetes-validations:
                                - message: "set exactly one of exec, httpGet, httpPost, sleep, waitFor, drain, signal, markStopping, waitUntilIdle: put each action in a separate step, starting with a dash"
                                  rule: "(has(self.exec) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.httpPost) ? 1 : 0) + (has(self.sleep) ? 1 : 0) + (has(self.waitFor) ? 1 : 0) + (has(self.drain) ? 1 : 0) + (has(self.signal) ? 1 : 0) + (has(self.markStopping) ? 1 : 0) + (has(self.waitUntilIdle) ? 1 : 0) == 1"
                                - message: "remove retries: a sleep cannot fail, and waitFor and drain keep retrying until timeoutSeconds"
                                  rule: "!has(self.retries) || self.retries == 0 || !(has(self.sleep) || has(self.waitFor) || has(self.drain))"
                                - message: "remove timeoutSeconds and retries: markStopping only creates a file, which takes no time"
                                  rule: "!has(self.markStopping) || !(has(self.timeoutSeconds) || has(self.retries))"
                                - message: "remove repeat: it is only for httpGet and httpPost"
                                  rule: "!has(self.repeat) || has(self.httpGet) || has(self.httpPost)"
                                x-kubernetes-preserve-unknown-fields: true
                              maxItems: 8
                              type: array
                              x-kubernetes-validations:
                              - message: "two steps have the same name: rename one"
                                rule: self.all(a, !has(a.name) || self.exists_one(b, has(b.name) && b.name == a.name))
                              - message: "move waitUntilIdle to preStop: it holds back the container's stop signal"
                                rule: self.all(step, !has(step.waitUntilIdle))
                              - message: "markStopping is only for preStop, which also runs before a restart: move the step there"
                                rule: self.all(step, !has(step.markStopping))
                            maxConcurrent:
                              description: "How many of the workload's Pods may be restarted at once by their liveness probes: a number, or a percentage such as 25%. A percentage is rounded down, to at least one Pod. This is a soft limit."
                              maximum: 2147483647.0
                              minimum: 1.0
                              pattern: ^(100|[1-9][0-9]?)%$
                              x-kubernetes-int-or-string: true
                            unlessDown:
                              description: >-
                                Checks of the app's dependencies. While one of them fails, a failed liveness or
                                startup probe does not restart the container. They run only after the probe has
                                failed, and have 5 seconds to pass. A check whose host has never resolved is
                                ignored.
                              items:
                                properties:
                                  dns:
                                    description: Wait until this name resolves.
                                    properties:
                                      name:
                                        description: The DNS name. It is resolved using the Pod's search domains.
                                        maxLength: 254
                                        minLength: 1
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                    required:
                                    - name
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  exec:
                                    description: >-
                                      Wait until this command exits with code 0 in the container. Not allowed in
                                      init.waitFor.
                                    properties:
                                      command:
                                        description: The program and its arguments. The command is not run in a shell.
                                        items:
                                          type: string
                                        minItems: 1
                                        type: array
                                    required:
                                    - command
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  file:
                                    description: Wait until this file exists in the container. Not allowed in init.waitFor.
                                    properties:
                                      maxAgeSeconds:
                                        description: The file must also have been modified within this number of seconds.
                                        maximum: 86400.0
                                        minimum: 1.0
                                        type: integer
                                      path:
                                        description: >-
                                          The path of a file or directory. A relative path starts at the container's
                                          working directory.
                                        maxLength: 4096
                                        minLength: 1
                                        type: string
                                    required:
                                    - path
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  grpc:
                                    description: Wait until this gRPC health service returns SERVING. TLS is not used.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      port:
                                        description: A number, or the name of one of the container's ports.
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                      service:
                                        description: "The name of the service to check. Default: the whole server."
                                        type: string
                                    required:
                                    - port
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  httpGet:
                                    description: >-
                                      Wait until this request returns a status code from 200 to 399, or the response
                                      that `expect` describes.
                                    properties:
                                      expect:
                                        description: "What the response must be like. Default: any response with a status code from 200 to 399."
                                        properties:
                                          bodyContains:
                                            description: >-
                                              Text that the first MiB of the response body must contain. Upper and lower case
                                              are different.
                                            maxLength: 1024
                                            minLength: 1
                                            type: string
                                          statuses:
                                            description: "The status codes that pass. Default: 200 to 399. A redirect whose code is listed here is not followed."
                                            items:
                                              maximum: 599.0
                                              minimum: 200.0
                                              type: integer
                                            maxItems: 64
                                            minItems: 1
                                            type: array
                                        type: object
                                        x-kubernetes-validations:
                                        - message: set statuses or bodyContains, or remove expect
                                          rule: has(self.statuses) || has(self.bodyContains)
                                        x-kubernetes-preserve-unknown-fields: true
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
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
                                          x-kubernetes-preserve-unknown-fields: true
                                        type: array
                                      path:
                                        description: "The URL path, including any query string. Default: /."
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
                                    x-kubernetes-preserve-unknown-fields: true
                                  memory:
                                    description: >-
                                      Wait until the container uses less than a share of its memory limit. The page
                                      cache does not count. Not allowed in init.waitFor.
                                    properties:
                                      belowPercent:
                                        description: The share of the container's memory limit, in percent.
                                        maximum: 99.0
                                        minimum: 1.0
                                        type: integer
                                    required:
                                    - belowPercent
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  mysql:
                                    description: >-
                                      Wait until this MySQL or MariaDB server sends its greeting. A probe only checks
                                      that the port is open. No password is needed. The default port is 3306.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      port:
                                        description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  postgres:
                                    description: >-
                                      Wait until this PostgreSQL server accepts connections, as pg_isready judges it.
                                      No password is needed. The default port is 5432.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      port:
                                        description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  redis:
                                    description: >-
                                      Wait until this Redis server answers PING, or asks for a password. With `role`,
                                      it must also have that role. The default port is 6379.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      passwordEnv:
                                        description: >-
                                          The name of the container's environment variable that holds the server's
                                          password.
                                        maxLength: 253
                                        pattern: ^[-._A-Za-z][-._A-Za-z0-9]*$
                                        type: string
                                      port:
                                        description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                      role:
                                        description: >-
                                          Primary, Replica or Any. The check passes only in that role, and a replica
                                          passes only while it is synchronized with its primary. The server must answer INFO,
                                          so set passwordEnv if it has a password.
                                        enum:
                                        - Primary
                                        - Replica
                                        - Any
                                        type: string
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  tcpSocket:
                                    description: Wait until this port accepts a connection.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      port:
                                        description: A number, or the name of one of the container's ports.
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                    required:
                                    - port
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                                x-kubernetes-validations:
                                - message: "set exactly one of dns, tcpSocket, httpGet, grpc, postgres, mysql, redis, file, exec, memory: put each check in a separate entry, starting with a dash"
                                  rule: "(has(self.dns) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.grpc) ? 1 : 0) + (has(self.postgres) ? 1 : 0) + (has(self.mysql) ? 1 : 0) + (has(self.redis) ? 1 : 0) + (has(self.file) ? 1 : 0) + (has(self.exec) ? 1 : 0) + (has(self.memory) ? 1 : 0) == 1"
                                x-kubernetes-preserve-unknown-fields: true
                              maxItems: 8
                              type: array
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        startup:
                          description: >-
                            Fields of the startup probe. If no action (exec, httpGet, tcpSocket, grpc or
                            checks) is set, they only change an existing probe.
                          properties:
                            checks:
                              description: >-
                                Checks that the agent runs in parallel, in place of an action. All must pass
                                within timeoutSeconds.
                              items:
                                properties:
                                  dns:
                                    description: Wait until this name resolves.
                                    properties:
                                      name:
                                        description: The DNS name. It is resolved using the Pod's search domains.
                                        maxLength: 254
                                        minLength: 1
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                    required:
                                    - name
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  exec:
                                    description: >-
                                      Wait until this command exits with code 0 in the container. Not allowed in
                                      init.waitFor.
                                    properties:
                                      command:
                                        description: The program and its arguments. The command is not run in a shell.
                                        items:
                                          type: string
                                        minItems: 1
                                        type: array
                                    required:
                                    - command
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  file:
                                    description: Wait until this file exists in the container. Not allowed in init.waitFor.
                                    properties:
                                      maxAgeSeconds:
                                        description: The file must also have been modified within this number of seconds.
                                        maximum: 86400.0
                                        minimum: 1.0
                                        type: integer
                                      path:
                                        description: >-
                                          The path of a file or directory. A relative path starts at the container's
                                          working directory.
                                        maxLength: 4096
                                        minLength: 1
                                        type: string
                                    required:
                                    - path
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  grpc:
                                    description: Wait until this gRPC health service returns SERVING. TLS is not used.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      port:
                                        description: A number, or the name of one of the container's ports.
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                      service:
                                        description: "The name of the service to check. Default: the whole server."
                                        type: string
                                    required:
                                    - port
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  httpGet:
                                    description: >-
                                      Wait until this request returns a status code from 200 to 399, or the response
                                      that `expect` describes.
                                    properties:
                                      expect:
                                        description: "What the response must be like. Default: any response with a status code from 200 to 399."
                                        properties:
                                          bodyContains:
                                            description: >-
                                              Text that the first MiB of the response body must contain. Upper and lower case
                                              are different.
                                            maxLength: 1024
                                            minLength: 1
                                            type: string
                                          statuses:
                                            description: "The status codes that pass. Default: 200 to 399. A redirect whose code is listed here is not followed."
                                            items:
                                              maximum: 599.0
                                              minimum: 200.0
                                              type: integer
                                            maxItems: 64
                                            minItems: 1
                                            type: array
                                        type: object
                                        x-kubernetes-validations:
                                        - message: set statuses or bodyContains, or remove expect
                                          rule: has(self.statuses) || has(self.bodyContains)
                                        x-kubernetes-preserve-unknown-fields: true
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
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
                                          x-kubernetes-preserve-unknown-fields: true
                                        type: array
                                      path:
                                        description: "The URL path, including any query string. Default: /."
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
                                    x-kubernetes-preserve-unknown-fields: true
                                  memory:
                                    description: >-
                                      Wait until the container uses less than a share of its memory limit. The page
                                      cache does not count. Not allowed in init.waitFor.
                                    properties:
                                      belowPercent:
                                        description: The share of the container's memory limit, in percent.
                                        maximum: 99.0
                                        minimum: 1.0
                                        type: integer
                                    required:
                                    - belowPercent
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  mysql:
                                    description: >-
                                      Wait until this MySQL or MariaDB server sends its greeting. A probe only checks
                                      that the port is open. No password is needed. The default port is 3306.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      port:
                                        description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  postgres:
                                    description: >-
                                      Wait until this PostgreSQL server accepts connections, as pg_isready judges it.
                                      No password is needed. The default port is 5432.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      port:
                                        description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  redis:
                                    description: >-
                                      Wait until this Redis server answers PING, or asks for a password. With `role`,
                                      it must also have that role. The default port is 6379.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      passwordEnv:
                                        description: >-
                                          The name of the container's environment variable that holds the server's
                                          password.
                                        maxLength: 253
                                        pattern: ^[-._A-Za-z][-._A-Za-z0-9]*$
                                        type: string
                                      port:
                                        description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                      role:
                                        description: >-
                                          Primary, Replica or Any. The check passes only in that role, and a replica
                                          passes only while it is synchronized with its primary. The server must answer INFO,
                                          so set passwordEnv if it has a password.
                                        enum:
                                        - Primary
                                        - Replica
                                        - Any
                                        type: string
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  tcpSocket:
                                    description: Wait until this port accepts a connection.
                                    properties:
                                      host:
                                        description: "The host name or IP address to connect to. Default: this Pod."
                                        maxLength: 254
                                        type: string
                                        x-kubernetes-validations:
                                        - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                          rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                      port:
                                        description: A number, or the name of one of the container's ports.
                                        maximum: 65535.0
                                        minimum: 1.0
                                        pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                        x-kubernetes-int-or-string: true
                                    required:
                                    - port
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                                x-kubernetes-validations:
                                - message: "set exactly one of dns, tcpSocket, httpGet, grpc, postgres, mysql, redis, file, exec, memory: put each check in a separate entry, starting with a dash"
                                  rule: "(has(self.dns) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.grpc) ? 1 : 0) + (has(self.postgres) ? 1 : 0) + (has(self.mysql) ? 1 : 0) + (has(self.redis) ? 1 : 0) + (has(self.file) ? 1 : 0) + (has(self.exec) ? 1 : 0) + (has(self.memory) ? 1 : 0) == 1"
                                x-kubernetes-preserve-unknown-fields: true
                              maxItems: 8
                              minItems: 1
                              type: array
                            exec:
                              description: Run a command in the container.
                              properties:
                                command:
                                  description: The program and its arguments. The command is not run in a shell.
                                  items:
                                    type: string
                                  minItems: 1
                                  type: array
                              required:
                              - command
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            failureThreshold:
                              description: Number of consecutive failures for the probe to be considered failed.
                              maximum: 2147483647.0
                              minimum: 1.0
                              type: integer
                            grpc:
                              description: Call the gRPC health service.
                              properties:
                                port:
                                  description: The port number.
                                  maximum: 65535.0
                                  minimum: 1.0
                                  type: integer
                                service:
                                  description: "The name of the service to check. Default: the whole server."
                                  type: string
                              required:
                              - port
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            httpGet:
                              description: Send a GET request.
                              properties:
                                host:
                                  description: "The host name or IP address to connect to. Default: this Pod."
                                  maxLength: 254
                                  type: string
                                  x-kubernetes-validations:
                                  - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                    rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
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
                                    x-kubernetes-preserve-unknown-fields: true
                                  type: array
                                path:
                                  description: "The URL path, including any query string. Default: /."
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
                              x-kubernetes-preserve-unknown-fields: true
                            initialDelaySeconds:
                              description: Number of seconds after the container has started before the first probe runs.
                              maximum: 86400.0
                              minimum: 0.0
                              type: integer
                            periodSeconds:
                              description: Number of seconds between probes.
                              maximum: 86400.0
                              minimum: 1.0
                              type: integer
                            successThreshold:
                              description: >-
                                Number of consecutive successes for the probe to be considered successful after
                                it has failed. Must be 1 for liveness and startup probes.
                              maximum: 2147483647.0
                              minimum: 1.0
                              type: integer
                            tcpSocket:
                              description: Open a TCP connection.
                              properties:
                                host:
                                  description: "The host name or IP address to connect to. Default: this Pod."
                                  maxLength: 254
                                  type: string
                                  x-kubernetes-validations:
                                  - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                    rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                                port:
                                  description: A number, or the name of one of the container's ports.
                                  maximum: 65535.0
                                  minimum: 1.0
                                  pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                                  x-kubernetes-int-or-string: true
                              required:
                              - port
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            terminationGracePeriodSeconds:
                              description: >-
                                The grace period when this probe kills the container. If a policy adds preStop
                                steps to the container, the duration of the hook is added to this value.
                              maximum: 86400.0
                              minimum: 1.0
                              type: integer
                            timeoutSeconds:
                              description: Number of seconds after which the probe times out.
                              maximum: 86400.0
                              minimum: 1.0
                              type: integer
                          type: object
                          x-kubernetes-validations:
                          - message: "a probe can have only one action: keep only one of exec, httpGet, tcpSocket, grpc, checks"
                            rule: "(has(self.exec) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.grpc) ? 1 : 0) + (has(self.checks) ? 1 : 0) <= 1"
                          - message: "successThreshold must be 1 on liveness and startup probes: remove it"
                            rule: "!has(self.successThreshold) || self.successThreshold == 1"
                          x-kubernetes-preserve-unknown-fields: true
                        startupBudgetSeconds:
                          description: >-
                            Number of seconds that the container may take to start. The container gets a
                            startup probe that runs every second, and the initial delay of its readiness probe
                            is removed, unless that probe can pass while the app is still loading, as
                            tcpSocket and most commands can. It never gets less time to start than it had before. 0
                            disables the budget of a policy with lower precedence.
                          maximum: 86400.0
                          minimum: 0.0
                          type: integer
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    relay:
                      description: >-
                        Puts a sidecar in front of the container's ports. When the Pod stops, it moves
                        HTTP/1.1, HTTP/2, gRPC and WebSocket clients away, and holds back the app's stop
                        signal until they have gone. A Service must target the port by name.
                      properties:
                        firstPort:
                          description: "The relay's own port numbers start here: one for each port, and then one for the kubelet. A number that the Pod declares is skipped. Default: 15880."
                          maximum: 65000.0
                          minimum: 1024.0
                          type: integer
                        ports:
                          description: "The names of the container's ports that go through the relay. Default: those that a Service targets by name, except ports for monitoring. [] disables the relay of a policy with lower precedence."
                          items:
                            maxLength: 15
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: set
                        resources:
                          description: >-
                            The CPU and memory of the relay's container. By default it has small values, of
                            the kinds that the app has.
                          properties:
                            limits:
                              description: The most that the relay may use.
                              properties:
                                cpu:
                                  description: Such as 1 or 250m.
                                  maximum: 999.0
                                  minimum: 0.0
                                  pattern: ^([0-9]{1,3}(\.[0-9]{1,3})?|[0-9]{1,6}m)$
                                  x-kubernetes-int-or-string: true
                                memory:
                                  description: Such as 128Mi or 1Gi.
                                  pattern: ^[1-9][0-9]{0,5}[MG]i?$
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            requests:
                              description: What the scheduler reserves.
                              properties:
                                cpu:
                                  description: Such as 1 or 250m.
                                  maximum: 999.0
                                  minimum: 0.0
                                  pattern: ^([0-9]{1,3}(\.[0-9]{1,3})?|[0-9]{1,6}m)$
                                  x-kubernetes-int-or-string: true
                                memory:
                                  description: Such as 128Mi or 1Gi.
                                  pattern: ^[1-9][0-9]{0,5}[MG]i?$
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        timeoutSeconds:
                          description: "After the preStop sleep, the longest time that the relay holds back the app's stop signal. The grace period is increased by this time. Default: 30."
                          maximum: 86400.0
                          minimum: 1.0
                          type: integer
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    startupBoost:
                      description: >-
                        Raises the container's CPU limit each time it starts, until the Pod is Ready. A
                        boost lasts at most as long as the startup budget, and at most 10 minutes. This
                        needs Kubernetes 1.33, and the chart value boost.enabled.
                      properties:
                        cpuLimit:
                          description: >-
                            The CPU limit during the start, such as 2, "1.5" or 1500m. The CPU request does
                            not change. 0 disables the boost of a policy with lower precedence.
                          maximum: 999.0
                          minimum: 0.0
                          pattern: ^([0-9]{1,3}(\.[0-9]{1,3})?|[0-9]{1,6}m)$
                          x-kubernetes-int-or-string: true
                        extraSeconds:
                          description: "Number of seconds that the boost continues after the Pod is Ready. Default: 0."
                          maximum: 600.0
                          minimum: 0.0
                          type: integer
                      required:
                      - cpuLimit
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 32
                type: array
              init:
                description: Waits, init steps, sidecars and their order.
                properties:
                  order:
                    description: >-
                      Names of init containers, sidecars and init steps, in the order in which they
                      must start. Use "waitFor" for the network waits. A container is moved earlier only
                      as far as needed. Names that the Pod does not have are ignored.
                    items:
                      maxLength: 63
                      minLength: 1
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  sidecars:
                    description: >-
                      Regular containers to convert to native sidecars. A sidecar starts before the
                      app, stops after it, and does not keep a Job from completing.
                    items:
                      properties:
                        name:
                          description: The container's exact name.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        waitForReady:
                          description: "Whether later containers wait until this sidecar's readiness probe succeeds. Default: true. Set it to false if the sidecar cannot become ready without the app. Otherwise, the Pod never starts."
                          type: boolean
                      required:
                      - name
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  steps:
                    description: >-
                      Init containers to add. They run after the Pod's existing init containers and
                      its sidecars.
                    items:
                      properties:
                        args:
                          description: Additional arguments for the command.
                          items:
                            type: string
                          type: array
                        command:
                          description: The program and its first arguments. The command is not run in a shell.
                          items:
                            type: string
                          minItems: 1
                          type: array
                        env:
                          description: >-
                            Environment variables. They override variables with the same name that are
                            copied from the `from` container.
                          items:
                            properties:
                              name:
                                description: The variable's name.
                                pattern: ^[-._a-zA-Z][-._a-zA-Z0-9]*$
                                type: string
                              value:
                                description: >-
                                  The variable's value. $(NAME) is expanded to the value of a variable that is
                                  defined earlier.
                                type: string
                              valueFrom:
                                description: The source of the variable's value.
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
                                    x-kubernetes-preserve-unknown-fields: true
                                  fieldRef:
                                    description: A field of the Pod.
                                    properties:
                                      apiVersion:
                                        description: The API version of the field path. Must be v1.
                                        pattern: ^v1$
                                        type: string
                                      fieldPath:
                                        description: >-
                                          The path of the field, such as metadata.name, `metadata.labels['KEY']`,
                                          spec.nodeName or status.podIP.
                                        pattern: >-
                                          ^(metadata\.(name|namespace|uid)|spec\.(nodeName|serviceAccountName)|status\.(hostIP|podIP)s?|metadata\.(labels|annotations)\['([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?'\])$
                                        type: string
                                    required:
                                    - fieldPath
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  resourceFieldRef:
                                    description: A request or limit of a container.
                                    properties:
                                      containerName:
                                        description: "The name of the container. Default: the step's own container."
                                        maxLength: 63
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        type: string
                                      divisor:
                                        description: "The unit of the value, as a string. Default: '1'."
                                        maxLength: 3
                                        pattern: ^1(m|k|Ki|[MGTPE]i?)?$
                                        type: string
                                      resource:
                                        description: The resource to select, such as limits.memory or requests.cpu.
                                        maxLength: 32
                                        pattern: ^(limits|requests)\.(cpu|memory|ephemeral-storage)$
                                        type: string
                                    required:
                                    - resource
                                    type: object
                                    x-kubernetes-validations:
                                    - message: >-
                                        the divisor for cpu must be '1m' or '1'; for memory and storage it must be '1',
                                        '1k', '1Mi' and so on
                                      rule: "!has(self.divisor) || self.divisor == '1' || (self.divisor == '1m') == self.resource.endsWith('cpu')"
                                    x-kubernetes-preserve-unknown-fields: true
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
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                                x-kubernetes-validations:
                                - message: "set exactly one of secretKeyRef, configMapKeyRef, fieldRef, resourceFieldRef: a variable can have only one source"
                                  rule: "(has(self.secretKeyRef) ? 1 : 0) + (has(self.configMapKeyRef) ? 1 : 0) + (has(self.fieldRef) ? 1 : 0) + (has(self.resourceFieldRef) ? 1 : 0) == 1"
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - name
                            type: object
                            x-kubernetes-validations:
                            - message: "a variable has either value or valueFrom: remove one"
                              rule: "!(has(self.value) && has(self.valueFrom))"
                            x-kubernetes-preserve-unknown-fields: true
                          maxItems: 128
                          type: array
                        from:
                          description: >-
                            The name of a container in the Pod. The step copies its image, environment
                            variables, volume mounts, resources and security context.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        image:
                          description: The image to run. It overrides the image of the `from` container.
                          pattern: ^\S+$
                          type: string
                        jobPod:
                          description: Labels and annotations for the Pod of the migration's Job.
                          properties:
                            annotations:
                              additionalProperties:
                                type: string
                              description: >-
                                Annotations. They override those that are copied from the workload's Pod
                                template.
                              maxProperties: 32
                              type: object
                              x-kubernetes-validations:
                              - message: >-
                                  a label key is an optional DNS prefix and a slash, then up to 63 letters,
                                  digits, '-', '_' or '.'
                                rule: >-
                                  self.all(key,
                                  key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                              - message: "keys that start with managed-lifecycle.dev/ are set by the operator: use another key"
                                rule: self.all(key, !key.startsWith('managed-lifecycle.dev/'))
                            labels:
                              additionalProperties:
                                maxLength: 63
                                type: string
                                x-kubernetes-validations:
                                - message: "a label value has only letters, digits, '-', '_' and '.', and no wildcards: to match any value, use matchExpressions with the operator Exists"
                                  rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')
                              description: >-
                                Labels, in addition to those of the workload that a NetworkPolicy selects. The
                                Pod never becomes Ready, so it gets no traffic from a Service that selects these
                                labels.
                              maxProperties: 32
                              type: object
                              x-kubernetes-validations:
                              - message: >-
                                  a label key is an optional DNS prefix and a slash, then up to 63 letters,
                                  digits, '-', '_' or '.'
                                rule: >-
                                  self.all(key,
                                  key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                              - message: "keys that start with managed-lifecycle.dev/ are set by the operator: use another key"
                                rule: self.all(key, !key.startsWith('managed-lifecycle.dev/'))
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        name:
                          description: >-
                            The init container's name. This step replaces a step with the same name from a
                            policy with lower precedence.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        release:
                          description: >-
                            Run the migration once for all workloads that the policy selects. The Job is
                            made from one workload, and the new Pods of the other workloads wait until the
                            migration of their release has succeeded.
                          properties:
                            deployment:
                              description: The name of that workload, in the Pod's namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            kind:
                              description: "The kind of the workload that the Job is made from: Deployment (the default), StatefulSet, DaemonSet, or another kind that owns ReplicaSets, such as Rollout."
                              maxLength: 63
                              type: string
                              x-kubernetes-validations:
                              - message: >-
                                  use Deployment, StatefulSet, DaemonSet, or the kind of another owner of
                                  ReplicaSets, such as Rollout
                                rule: >-
                                  self.matches('^[A-Z][A-Za-z0-9]*$') && !(self in ['Pod', 'Job', 'CronJob',
                                  'ReplicationController'])
                            label:
                              description: >-
                                The Pod label whose value names the release, such as app.kubernetes.io/version.
                                A Pod's image from the same repository as the step's image is always a part of
                                its release.
                              maxLength: 317
                              pattern: >-
                                ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              type: string
                          required:
                          - deployment
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        runs:
                          description: >-
                            When the step runs. EveryStart (the default) runs it whenever the Pod's init
                            containers run. OncePerPod does not run it again when the Pod's sandbox is
                            recreated. OncePerRevision runs it as one Job while a workload's new Pods wait at a
                            scheduling gate.
                          enum:
                          - EveryStart
                          - OncePerPod
                          - OncePerRevision
                          type: string
                        timeoutSeconds:
                          description: "Number of seconds after which the step times out. Default: 600."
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
                      - message: "this name is reserved for the agent's container: choose another name"
                        rule: "!(self.name in ['lifecycle-agent', 'lifecycle-install'])"
                      - message: "set `command`: timeoutSeconds and OncePerPod need it, because the agent runs the command and the webhook cannot read an image's entrypoint"
                        rule: >-
                          has(self.command) || !has(self.image) || (has(self.runs) && self.runs ==
                          'OncePerRevision') || (!has(self.timeoutSeconds) && (!has(self.runs) || self.runs ==
                          'EveryStart'))
                      - message: "release and jobPod are only for a migration: add `runs: OncePerRevision`, or remove them"
                        rule: "!(has(self.release) || has(self.jobPod)) || (has(self.runs) && self.runs == 'OncePerRevision')"
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  waitFor:
                    description: >-
                      Dependencies that must be available before the Pod starts. All of them are
                      checked in parallel.
                    items:
                      description: One dependency to wait for.
                      properties:
                        dns:
                          description: Wait until this name resolves.
                          properties:
                            name:
                              description: The DNS name. It is resolved using the Pod's search domains.
                              maxLength: 254
                              minLength: 1
                              type: string
                              x-kubernetes-validations:
                              - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                          required:
                          - name
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        exec:
                          description: >-
                            Wait until this command exits with code 0 in the container. Not allowed in
                            init.waitFor.
                          properties:
                            command:
                              description: The program and its arguments. The command is not run in a shell.
                              items:
                                type: string
                              minItems: 1
                              type: array
                          required:
                          - command
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        file:
                          description: Wait until this file exists in the container. Not allowed in init.waitFor.
                          properties:
                            maxAgeSeconds:
                              description: The file must also have been modified within this number of seconds.
                              maximum: 86400.0
                              minimum: 1.0
                              type: integer
                            path:
                              description: >-
                                The path of a file or directory. A relative path starts at the container's
                                working directory.
                              maxLength: 4096
                              minLength: 1
                              type: string
                          required:
                          - path
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        grpc:
                          description: Wait until this gRPC health service returns SERVING. TLS is not used.
                          properties:
                            host:
                              description: "The host name or IP address to connect to. Default: this Pod."
                              maxLength: 254
                              type: string
                              x-kubernetes-validations:
                              - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                            port:
                              description: A number, or the name of one of the container's ports.
                              maximum: 65535.0
                              minimum: 1.0
                              pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                              x-kubernetes-int-or-string: true
                            service:
                              description: "The name of the service to check. Default: the whole server."
                              type: string
                          required:
                          - port
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        httpGet:
                          description: >-
                            Wait until this request returns a status code from 200 to 399, or the response
                            that `expect` describes.
                          properties:
                            expect:
                              description: "What the response must be like. Default: any response with a status code from 200 to 399."
                              properties:
                                bodyContains:
                                  description: >-
                                    Text that the first MiB of the response body must contain. Upper and lower case
                                    are different.
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                                statuses:
                                  description: "The status codes that pass. Default: 200 to 399. A redirect whose code is listed here is not followed."
                                  items:
                                    maximum: 599.0
                                    minimum: 200.0
                                    type: integer
                                  maxItems: 64
                                  minItems: 1
                                  type: array
                              type: object
                              x-kubernetes-validations:
                              - message: set statuses or bodyContains, or remove expect
                                rule: has(self.statuses) || has(self.bodyContains)
                              x-kubernetes-preserve-unknown-fields: true
                            host:
                              description: "The host name or IP address to connect to. Default: this Pod."
                              maxLength: 254
                              type: string
                              x-kubernetes-validations:
                              - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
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
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            path:
                              description: "The URL path, including any query string. Default: /."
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
                          x-kubernetes-preserve-unknown-fields: true
                        job:
                          description: Wait until this Job is Complete. The Pod waits at a scheduling gate.
                          properties:
                            name:
                              description: The name of the object. It must be in the Pod's namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                          required:
                          - name
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        memory:
                          description: >-
                            Wait until the container uses less than a share of its memory limit. The page
                            cache does not count. Not allowed in init.waitFor.
                          properties:
                            belowPercent:
                              description: The share of the container's memory limit, in percent.
                              maximum: 99.0
                              minimum: 1.0
                              type: integer
                          required:
                          - belowPercent
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        mysql:
                          description: >-
                            Wait until this MySQL or MariaDB server sends its greeting. A probe only checks
                            that the port is open. No password is needed. The default port is 3306.
                          properties:
                            host:
                              description: "The host name or IP address to connect to. Default: this Pod."
                              maxLength: 254
                              type: string
                              x-kubernetes-validations:
                              - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                            port:
                              description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                              maximum: 65535.0
                              minimum: 1.0
                              pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                              x-kubernetes-int-or-string: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        onFailure:
                          description: >-
                            What happens when the wait times out. Fail (the default) reports the timeout
                            and keeps the Pod from starting. A Job's Pod fails. Continue starts the Pod anyway.
                          enum:
                          - Fail
                          - Continue
                          type: string
                        postgres:
                          description: >-
                            Wait until this PostgreSQL server accepts connections, as pg_isready judges it.
                            No password is needed. The default port is 5432.
                          properties:
                            host:
                              description: "The host name or IP address to connect to. Default: this Pod."
                              maxLength: 254
                              type: string
                              x-kubernetes-validations:
                              - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                            port:
                              description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                              maximum: 65535.0
                              minimum: 1.0
                              pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                              x-kubernetes-int-or-string: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        redis:
                          description: >-
                            Wait until this Redis server answers PING, or asks for a password. With `role`,
                            it must also have that role. The default port is 6379.
                          properties:
                            host:
                              description: "The host name or IP address to connect to. Default: this Pod."
                              maxLength: 254
                              type: string
                              x-kubernetes-validations:
                              - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                            passwordEnv:
                              description: >-
                                The name of the container's environment variable that holds the server's
                                password.
                              maxLength: 253
                              pattern: ^[-._A-Za-z][-._A-Za-z0-9]*$
                              type: string
                            port:
                              description: "A number, or the name of one of the container's ports. Default: the server's usual port."
                              maximum: 65535.0
                              minimum: 1.0
                              pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                              x-kubernetes-int-or-string: true
                            role:
                              description: >-
                                Primary, Replica or Any. The check passes only in that role, and a replica
                                passes only while it is synchronized with its primary. The server must answer INFO,
                                so set passwordEnv if it has a password.
                              enum:
                              - Primary
                              - Replica
                              - Any
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        service:
                          description: >-
                            Wait until this Service has a ready endpoint. The Pod waits at a scheduling
                            gate.
                          properties:
                            name:
                              description: The name of the object. It must be in the Pod's namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                          required:
                          - name
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        tcpSocket:
                          description: Wait until this port accepts a connection.
                          properties:
                            host:
                              description: "The host name or IP address to connect to. Default: this Pod."
                              maxLength: 254
                              type: string
                              x-kubernetes-validations:
                              - messageExpression: "'write only the host, without a scheme, port or path: ' + self.replace('//', '@').find('[^@]*$').find('^(.*]|[^:/?]*)')"
                                rule: "!self.matches('[/@]|]:|^[^:]*:[^:]*$')"
                            port:
                              description: A number, or the name of one of the container's ports.
                              maximum: 65535.0
                              minimum: 1.0
                              pattern: ^[-0-9]*[a-z][-a-z0-9]*$
                              x-kubernetes-int-or-string: true
                          required:
                          - port
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        timeoutSeconds:
                          description: "Number of seconds to wait. Default: 300."
                          maximum: 86400.0
                          minimum: 1.0
                          type: integer
                      type: object
                      x-kubernetes-validations:
                      - message: "set exactly one of service, job, dns, tcpSocket, httpGet, grpc, postgres, mysql, redis: put each dependency in a separate list item, starting with a dash"
                        rule: "(has(self.service) ? 1 : 0) + (has(self.job) ? 1 : 0) + (has(self.dns) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.grpc) ? 1 : 0) + (has(self.postgres) ? 1 : 0) + (has(self.mysql) ? 1 : 0) + (has(self.redis) ? 1 : 0) + (has(self.file) ? 1 : 0) + (has(self.exec) ? 1 : 0) + (has(self.memory) ? 1 : 0) == 1"
                      - message: "file, exec, memory are not allowed in init.waitFor, whose container has only the agent: use a waitFor step in postStart, or a command in init.steps"
                        rule: "(has(self.file) ? 1 : 0) + (has(self.exec) ? 1 : 0) + (has(self.memory) ? 1 : 0) == 0"
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 32
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              kinds:
                description: "Selects only the Pods of these kinds of workload, such as Deployment, StatefulSet, DaemonSet, Job or CronJob. Use Pod for Pods that have no owner. Job includes the Jobs of CronJobs. Default: all kinds."
                items:
                  maxLength: 63
                  type: string
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: write each kind as it appears in a manifest, such as Deployment or StatefulSet
                  rule: self.all(kind, kind.matches('^[A-Z][A-Za-z0-9]*$'))
              mode:
                default: Enforce
                description: >-
                  In Enforce mode, new Pods are changed. In Audit mode, no Pod is changed or
                  denied, and reports show what Enforce would do.
                enum:
                - Enforce
                - Audit
                type: string
              priority:
                default: 0
                description: >-
                  If several policies select a Pod, the one with the higher priority takes
                  precedence. With equal priorities, a namespaced policy comes before a cluster policy,
                  and then the name that sorts first.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              rollout:
                description: >-
                  What happens to running Pods that were created before this policy was applied
                  or changed, and the steps that run after a rollout.
                properties:
                  after:
                    description: >-
                      Steps that each run once for a revision, in this order, as Jobs. They run when
                      the workload and its followers have rolled out, and no Pod of an older release is
                      left. A failure holds no Pod.
                    items:
                      properties:
                        args:
                          description: Additional arguments for the command.
                          items:
                            type: string
                          type: array
                        command:
                          description: The program and its first arguments. The command is not run in a shell.
                          items:
                            type: string
                          minItems: 1
                          type: array
                        env:
                          description: >-
                            Environment variables. They override variables with the same name that are
                            copied from the `from` container.
                          items:
                            properties:
                              name:
                                description: The variable's name.
                                pattern: ^[-._a-zA-Z][-._a-zA-Z0-9]*$
                                type: string
                              value:
                                description: >-
                                  The variable's value. $(NAME) is expanded to the value of a variable that is
                                  defined earlier.
                                type: string
                              valueFrom:
                                description: The source of the variable's value.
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
                                    x-kubernetes-preserve-unknown-fields: true
                                  fieldRef:
                                    description: A field of the Pod.
                                    properties:
                                      apiVersion:
                                        description: The API version of the field path. Must be v1.
                                        pattern: ^v1$
                                        type: string
                                      fieldPath:
                                        description: >-
                                          The path of the field, such as metadata.name, `metadata.labels['KEY']`,
                                          spec.nodeName or status.podIP.
                                        pattern: >-
                                          ^(metadata\.(name|namespace|uid)|spec\.(nodeName|serviceAccountName)|status\.(hostIP|podIP)s?|metadata\.(labels|annotations)\['([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?'\])$
                                        type: string
                                    required:
                                    - fieldPath
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  resourceFieldRef:
                                    description: A request or limit of a container.
                                    properties:
                                      containerName:
                                        description: "The name of the container. Default: the step's own container."
                                        maxLength: 63
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        type: string
                                      divisor:
                                        description: "The unit of the value, as a string. Default: '1'."
                                        maxLength: 3
                                        pattern: ^1(m|k|Ki|[MGTPE]i?)?$
                                        type: string
                                      resource:
                                        description: The resource to select, such as limits.memory or requests.cpu.
                                        maxLength: 32
                                        pattern: ^(limits|requests)\.(cpu|memory|ephemeral-storage)$
                                        type: string
                                    required:
                                    - resource
                                    type: object
                                    x-kubernetes-validations:
                                    - message: >-
                                        the divisor for cpu must be '1m' or '1'; for memory and storage it must be '1',
                                        '1k', '1Mi' and so on
                                      rule: "!has(self.divisor) || self.divisor == '1' || (self.divisor == '1m') == self.resource.endsWith('cpu')"
                                    x-kubernetes-preserve-unknown-fields: true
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
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                                x-kubernetes-validations:
                                - message: "set exactly one of secretKeyRef, configMapKeyRef, fieldRef, resourceFieldRef: a variable can have only one source"
                                  rule: "(has(self.secretKeyRef) ? 1 : 0) + (has(self.configMapKeyRef) ? 1 : 0) + (has(self.fieldRef) ? 1 : 0) + (has(self.resourceFieldRef) ? 1 : 0) == 1"
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - name
                            type: object
                            x-kubernetes-validations:
                            - message: "a variable has either value or valueFrom: remove one"
                              rule: "!(has(self.value) && has(self.valueFrom))"
                            x-kubernetes-preserve-unknown-fields: true
                          maxItems: 128
                          type: array
                        from:
                          description: >-
                            The name of a container in the workload's Pods. The step copies its image,
                            environment variables, volume mounts, resources and security context.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        image:
                          description: The image to run. It overrides the image of the `from` container.
                          pattern: ^\S+$
                          type: string
                        jobPod:
                          description: Labels and annotations for the Pod of the step's Job.
                          properties:
                            annotations:
                              additionalProperties:
                                type: string
                              description: >-
                                Annotations. They override those that are copied from the workload's Pod
                                template.
                              maxProperties: 32
                              type: object
                              x-kubernetes-validations:
                              - message: >-
                                  a label key is an optional DNS prefix and a slash, then up to 63 letters,
                                  digits, '-', '_' or '.'
                                rule: >-
                                  self.all(key,
                                  key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                              - message: "keys that start with managed-lifecycle.dev/ are set by the operator: use another key"
                                rule: self.all(key, !key.startsWith('managed-lifecycle.dev/'))
                            labels:
                              additionalProperties:
                                maxLength: 63
                                type: string
                                x-kubernetes-validations:
                                - message: "a label value has only letters, digits, '-', '_' and '.', and no wildcards: to match any value, use matchExpressions with the operator Exists"
                                  rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')
                              description: >-
                                Labels, in addition to those of the workload that a NetworkPolicy selects. The
                                Pod never becomes Ready, so it gets no traffic from a Service that selects these
                                labels.
                              maxProperties: 32
                              type: object
                              x-kubernetes-validations:
                              - message: >-
                                  a label key is an optional DNS prefix and a slash, then up to 63 letters,
                                  digits, '-', '_' or '.'
                                rule: >-
                                  self.all(key,
                                  key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                              - message: "keys that start with managed-lifecycle.dev/ are set by the operator: use another key"
                                rule: self.all(key, !key.startsWith('managed-lifecycle.dev/'))
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        name:
                          description: >-
                            The name of the Job's container. This step replaces a step with the same name
                            from a policy with lower precedence.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        release:
                          description: "Run the step once for all workloads that the policy selects, when all of them have rolled out. Default: the release of the policy's first migration that has one. With none, the step runs for each workload."
                          properties:
                            deployment:
                              description: The name of that workload, in the Pod's namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            kind:
                              description: "The kind of the workload that the Job is made from: Deployment (the default), StatefulSet, DaemonSet, or another kind that owns ReplicaSets, such as Rollout."
                              maxLength: 63
                              type: string
                              x-kubernetes-validations:
                              - message: >-
                                  use Deployment, StatefulSet, DaemonSet, or the kind of another owner of
                                  ReplicaSets, such as Rollout
                                rule: >-
                                  self.matches('^[A-Z][A-Za-z0-9]*$') && !(self in ['Pod', 'Job', 'CronJob',
                                  'ReplicationController'])
                            label:
                              description: >-
                                The Pod label whose value names the release, such as app.kubernetes.io/version.
                                A Pod's image from the same repository as the step's image is always a part of
                                its release.
                              maxLength: 317
                              pattern: >-
                                ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              type: string
                          required:
                          - deployment
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        timeoutSeconds:
                          description: "Number of seconds after which the step times out. Default: 600."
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
                      - message: "this name is reserved for the agent's container: choose another name"
                        rule: "!(self.name in ['lifecycle-agent', 'lifecycle-install'])"
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  mode:
                    default: Manual
                    description: >-
                      Manual only reports stale Pods. Automatic also restarts their Deployments, a
                      few at a time.
                    enum:
                    - Manual
                    - Automatic
                    type: string
                  suspend:
                    description: >-
                      If true, no automatic restart begins for a Deployment that this policy selects.
                      Restarts that have begun continue, and new Pods still get the policy.
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              rules:
                description: Lint rules to enforce or to ignore.
                properties:
                  deny:
                    description: >-
                      Deny Pods that break these rules. A denial by a cluster policy cannot be
                      overridden.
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
                      - hook-cannot-run
                      - shell-ignores-sigterm
                      - policy-not-applied
                      - policy-matches-nothing
                      - migration-downtime
                      - release-differs
                      - tcp-wait-for-database
                      - liveness-checks-dependency
                      - disruption-budget-blocks-drain
                      - migration-cannot-run
                      - migration-image-can-move
                      - release-missing
                      - idle-wait-takes-more-work
                      - liveness-waits-for-task
                      type: string
                    type: array
                  ignore:
                    description: Do not warn about these rules, and do not list them in reports.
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
                      - hook-cannot-run
                      - shell-ignores-sigterm
                      - policy-not-applied
                      - policy-matches-nothing
                      - migration-downtime
                      - release-differs
                      - tcp-wait-for-database
                      - liveness-checks-dependency
                      - disruption-budget-blocks-drain
                      - migration-cannot-run
                      - migration-image-can-move
                      - release-missing
                      - idle-wait-takes-more-work
                      - liveness-waits-for-task
                      type: string
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              selector:
                description: Selects Pods by their labels. {} selects every Pod.
                properties:
                  matchExpressions:
                    description: Requirements that must all be met.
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
                      x-kubernetes-preserve-unknown-fields: true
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
                x-kubernetes-preserve-unknown-fields: true
              termination:
                description: >-
                  How the grace period is calculated, and what an eviction does. By default the
                  grace period is increased by the preStop time that policies add.
                properties:
                  eviction:
                    description: "With ReplaceFirst, an evicted Pod of a Deployment keeps serving until its replacement is Ready. This needs the chart value evictions.enabled, and also applies to running Pods. Default: Immediate."
                    enum:
                    - Immediate
                    - ReplaceFirst
                    type: string
                  maxGracePeriodSeconds:
                    description: >-
                      The grace period is not increased above this value. The Pod's own grace period
                      is never reduced.
                    maximum: 86400.0
                    minimum: 1.0
                    type: integer
                  replaceTimeoutSeconds:
                    description: "With ReplaceFirst, how long an eviction waits for the replacement. After that it goes ahead. Default: 600."
                    maximum: 86400.0
                    minimum: 1.0
                    type: integer
                  shutdownSeconds:
                    description: >-
                      The time that the app needs after SIGTERM. The grace period is set to the
                      longest preStop hook plus this time, unless the Pod's own grace period is longer.
                    maximum: 86400.0
                    minimum: 0.0
                    type: integer
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - selector
            type: object
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - rule: "!has(self.rollout) || !has(self.rollout.after) || !has(self.init) || !has(self.init.steps) || self.rollout.after.all(a, self.init.steps.all(b, a.name != b.name))"
              message: "a step in rollout.after has the name of an init step: rename one"
          status:
            default:
              observedGeneration: -1
            description: The state of the policy, as the operator last observed it.
            properties:
              conditions:
                description: >-
                  Ready says whether the policy is in effect and, if it is not, why. FullyApplied
                  says whether every name in it fits something, and every part of it reaches its
                  Pods.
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
                  x-kubernetes-preserve-unknown-fields: true
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: >-
                  The generation that this status describes. It is -1 until the operator has seen
                  the policy.
                format: int64
                type: integer
              pods:
                description: The running Pods that the policy matches.
                properties:
                  current:
                    description: The Pods that were created with the current policies.
                    minimum: 0.0
                    type: integer
                  matched:
                    description: The number of these Pods.
                    minimum: 0.0
                    type: integer
                  stale:
                    description: >-
                      The Pods that were created before a policy was applied or changed. Restart
                      their workload to update them.
                    minimum: 0.0
                    type: integer
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        title: ManagedLifecycle
        type: object
    served: true
    storage: true
    subresources:
      status: {}
