# A Sidekiq worker that runs one job at a time.
apiVersion: v1
kind: ConfigMap
metadata: {name: worker}
data:
  jobs.rb: |
    class Work
      include Sidekiq::Worker

      def perform(name, seconds)
        Sidekiq.redis { |redis| redis.rpush("started", "#{name} #{Socket.gethostname}") }
        sleep seconds
        Sidekiq.redis { |redis| redis.rpush("finished", "#{name} #{Socket.gethostname}") }
      end
    end

    Sidekiq.configure_server { |config| config.on(:startup) { Sidekiq.logger.info("ready") } }
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      securityContext: {runAsUser: 65534, runAsGroup: 65534}
      volumes: [{name: app, configMap: {name: worker}}]
      containers:
        - name: worker
          image: localhost/runtimes:test
          command: [sidekiq, -r, ./jobs.rb, -c, "1"]
          workingDir: /app
          volumeMounts: [{name: app, mountPath: /app}]
          env: [{name: REDIS_URL, value: "redis://redis"}]
