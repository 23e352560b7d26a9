{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "busway.metadata" (list . "service" (include "busway.name" .)) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "busway.selector" (list . "service") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 8080
      {{- with .Values.networkPolicy.apiFrom }}
      from:
        - podSelector:
            matchLabels:
              {{- include "busway.selector" (list $ "test") | nindent 14 }}
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- with .Values.networkPolicy.metricsFrom }}
    - ports:
        - port: 9090
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
{{- end }}
