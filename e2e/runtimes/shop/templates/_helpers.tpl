{{/* A Pod of the app. Takes the chart's context, the Pod's role, and the rest of its container. */}}
{{- define "shop.pod" -}}
{{- $chart := index . 0 }}{{ $role := index . 1 }}{{ $release := int $chart.Values.release -}}
metadata:
  labels:
    app: {{ $role }}
    example.com/schema: shop
    app.kubernetes.io/version: {{ $release | quote }}
    {{- /* Later releases of the Deployments go without it, to show that they are safe by default. */}}
    {{- if or $chart.Release.IsInstall (eq $role "report") }}
    managed-lifecycle.dev/requires-policy: shop
    {{- end }}
  annotations:
    checksum/migrations: {{ sha256sum $chart.Values.extraSql | quote }}
spec:
  {{- if has $role (list "report" "backup") }}
  restartPolicy: Never
  {{- end }}
  securityContext: {runAsUser: 65534, runAsGroup: 65534}
  volumes:
    - name: app
      projected:
        sources:
          - configMap:
              name: code-{{ $release }}
              items:
                {{- range $path, $_ := include "shop.code" (list $chart $release) | fromJson }}
                - {key: {{ replace "/" "-" $path }}, path: {{ $path }}}
                {{- end }}
          - configMap: {name: migrations, optional: true, items: [{key: extra, path: shop/migrations/0003_extra.py}]}
  containers:
    - name: {{ $role }}
      image: localhost/shop:{{ $release }}
      workingDir: /app
      volumeMounts: [{name: app, mountPath: /app}]
      envFrom: [{secretRef: {name: shop}}]
      env: [{name: RELEASE, value: {{ $release | quote }}}, {name: ROLE, value: {{ $role }}}]
      {{- index . 2 | fromYaml | toYaml | nindent 6 }}
{{- end }}

{{/* A migration that takes a while, so that a Pod that did not wait would see the old schema. Takes the one before it, and its SQL. */}}
{{- define "shop.migration" -}}
from django.db import migrations


class Migration(migrations.Migration):
    dependencies = (("shop", {{ index . 0 | quote }}),)
    operations = (migrations.RunSQL("SELECT pg_sleep(5)"), migrations.RunSQL({{ index . 1 | quote }}))
{{ end }}

{{/* What the image of a release would contain, as JSON: the text of each path. Takes the chart's context and the release. */}}
{{- define "shop.code" -}}
{{- $files := (index . 0).Files }}{{ $release := index . 1 }}
{{- $code := dict "audit.py" ($files.Get "audit.py") }}
{{- range $path, $_ := $files.Glob "app/**.py" }}
{{- $_ := set $code (trimPrefix "app/" $path) ($files.Get $path) }}
{{- end }}
{{- if gt $release 1 }}
{{- $_ := set $code "shop/migrations/0002_note.py" ($files.Get "0002_note.py") }}
{{- $_ := set $code "shop/models.py" (print (get $code "shop/models.py") "    note = models.TextField(null=True)\n") }}
{{- end }}
{{- if gt $release 3 }}
{{- $_ := set $code "shop/migrations/0004_gifts.py" (include "shop.migration" (list "0003_extra" "CREATE TABLE gifts ()")) }}
{{- end }}
{{- toJson $code }}
{{- end }}
