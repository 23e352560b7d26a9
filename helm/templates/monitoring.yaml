{{- if .Values.monitoring.enabled }}
{{- $name := include "busway.name" . }}
{{- $ours := printf `namespace="%s",service="%s-metrics"` .Release.Namespace $name }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "busway.metadata" (list . "metrics" $name) | nindent 2 }}
    {{- with .Values.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "busway.selector" (list . "metrics") | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.monitoring.interval }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "busway.metadata" (list . "metrics" $name) | nindent 2 }}
    {{- with .Values.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    - name: busway
      rules:
        {{- range .Files.Get "files/alerts.yaml" | fromYamlArray }}
        {{- if not (and .needsVolume $.Values.externalNats.url) }}
        - alert: {{ .alert }}
          expr: {{ tpl .expr $ | replace "OURS" $ours | quote }}
          for: {{ .for }}
          labels:
            severity: {{ .severity }}
            namespace: {{ $.Release.Namespace | quote }}
            release: {{ $.Release.Name | quote }}
          annotations:
            summary: {{ .summary | quote }}
        {{- end }}
        {{- end }}
{{- end }}
