{{- $name := include "busway.name" . }}
apiVersion: v1
kind: Service
metadata:
  {{- include "busway.metadata" (list . "service" $name) | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  ipFamilyPolicy: PreferDualStack
  selector:
    {{- include "busway.selector" (list . "service") | nindent 4 }}
  ports:
    - name: api
      port: {{ .Values.service.port }}
      targetPort: api
      appProtocol: {{ if .Values.tls.secretName }}https{{ else }}http{{ end }}
---
# This Service is separate from the API, so that a load balancer never exposes the metrics.
apiVersion: v1
kind: Service
metadata:
  {{- include "busway.metadata" (list . "metrics" (print $name "-metrics")) | nindent 2 }}
spec:
  clusterIP: None
  ipFamilyPolicy: PreferDualStack
  publishNotReadyAddresses: true
  selector:
    {{- include "busway.selector" (list . "service") | nindent 4 }}
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
