{{- /* These stand for the images, so all of them always exist. */}}
{{- range $release := untilStep 1 5 1 }}
apiVersion: v1
kind: ConfigMap
metadata: {name: code-{{ $release }}}
data:
  {{- range $path, $text := include "shop.code" (list $ $release) | fromJson }}
  {{ replace "/" "-" $path }}: {{ quote $text }}
  {{- end }}
---
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {name: migrations}
{{- with .Values.extraSql }}
data:
  extra: {{ include "shop.migration" (list "0002_note" .) | quote }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata: {name: shop}
stringData: {DJANGO_SETTINGS_MODULE: audit, SECRET_KEY: test, POSTGRES_PASSWORD: test}
