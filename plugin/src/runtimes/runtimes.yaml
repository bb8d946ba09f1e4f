# How real programs stop. `suggest` turns a row into plain policy steps.
#
#   name        For --runtime, and for the comments in the output.
#   programs    Patterns for the program that a container runs, without its directory.
#   argument    A word that must follow the program, if it has other uses too.
#   images      Patterns for NAME:TAG, without the registry. They count only if the container has no command.
#   preStop     For a server: the steps that follow the sleep, each with its reason.
#   shutdown    For a worker: the time that it needs after SIGTERM, with the reason.
#   note        What a policy can't do for it. This is printed on standard error.
#
#   servesRequests     It answers clients itself, so a probe that only connects does no harm, whatever the port is called.
#   keepsConnections   Its clients keep connections alive, and it can cut them when it stops. So the relay is advised.
#   mayBeWorker        It also runs apps that listen on no port.
#   mayIgnoreSigterm   It can use up a longer grace period at every stop.
#
# Add a row only together with a manifest in e2e/runtimes and a test in e2e/tests/traffic/runtimes.rs.

- name: nginx
  keepsConnections: true
  programs: [nginx, nginx-debug]
  images: ["nginx:*", "nginx-unprivileged:*"]
  preStop:
    - &mark
      why: Creates /.managed-lifecycle/state/stopping, so that the app can close kept-alive connections.
      step: {markStopping: {}}
    - why: Gives busy connections time to close after their next response.
      step: {name: close-connections, sleep: {seconds: 2}}
    - why: nginx drops running requests on SIGTERM, but finishes them on SIGQUIT.
      step: {signal: {name: SIGQUIT}, timeoutSeconds: 30}

- name: haproxy
  keepsConnections: true
  programs: [haproxy]
  images: ["haproxy:*", "haproxy-alpine:*", "haproxy-debian:*", "haproxy-ubuntu:*"]
  preStop:
    - why: HAProxy drops running requests on SIGTERM, but finishes them on SIGUSR1.
      step: {signal: {name: SIGUSR1}, timeoutSeconds: 5}
    - &drain
      why: Delays SIGTERM until the clients have disconnected. Raise the timeout if requests take longer.
      step: {drain: {}, timeoutSeconds: 30}

- name: php-fpm
  programs: ["php-fpm*"]
  servesRequests: true
  images: ["php:*fpm*", "php-fpm:*", "wordpress:*fpm*"]
  preStop:
    - why: php-fpm drops running requests on SIGTERM, and by default on SIGQUIT too. So wait for the clients first.
      step: {drain: {}, timeoutSeconds: 30}

- name: gunicorn
  keepsConnections: true
  programs: [gunicorn]
  servesRequests: true
  preStop: [*mark, *drain]

- name: node
  keepsConnections: true
  programs: [node, nodejs, npm, yarn, pnpm]
  mayBeWorker: true
  mayIgnoreSigterm: true
  preStop: [*mark, *drain]
  note: >-
    as PID 1, Node.js ignores SIGTERM unless the app handles it, and then each stop takes the whole grace period

- name: celery
  programs: [celery]
  argument: worker
  shutdown:
    why: Celery finishes its running tasks after SIGTERM. Make this the time that your longest task takes.
    seconds: 300
