{{- if .Values.monitoring.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "busway.metadata" (list . "metrics" (printf "%s-dashboard" (include "busway.name" .))) | nindent 2 }}
    {{- with .Values.monitoring.dashboardLabels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
data:
  busway.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
