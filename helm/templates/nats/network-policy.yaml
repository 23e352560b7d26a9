{{- if and .Values.networkPolicy.enabled (include "busway.ownNats" .) }}
# No rule opens the monitoring port, because it has no password. Probes need no rule.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "busway.metadata" (list . "nats" (include "busway.natsName" .)) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "busway.selector" (list . "nats") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 4222
      from:
        - podSelector:
            matchLabels:
              busway/bus-client: "true"
        {{- with .Values.networkPolicy.busFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    - ports:
        - port: 6222
      from:
        - podSelector:
            matchLabels:
              {{- include "busway.selector" (list . "nats") | nindent 14 }}
{{- end }}
