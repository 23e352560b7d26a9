{{- if include "busway.ownNats" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "busway.metadata" (list . "nats" (include "busway.natsName" .)) | nindent 2 }}
data:
  nats.conf: |
    {{- include "busway.natsConfig" . | nindent 4 }}
{{- end }}
