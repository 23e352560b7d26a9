{{/* The Secret whose ca.crt signed the NATS servers' certificates, if they use TLS. */}}
{{- define "busway.natsCaSecret" -}}
{{- if include "busway.ownNats" . }}{{ .Values.nats.tls.secretName }}
{{- else if .Values.externalNats.url }}{{ .Values.externalNats.caSecret }}
{{- end -}}
{{- end -}}

{{/* The options of `busway serve`. They are in the pod's template, so a change rolls the pods. */}}
{{- define "busway.options" -}}
# Without a host, it listens on IPv4 and, where the pod has it, on IPv6.
BUSWAY_LISTEN: ":8080"
BUSWAY_METRICS_LISTEN: ":9090"
{{- with .Values.limits }}
BUSWAY_LOG_SIZE: {{ .logSize }}B
BUSWAY_TENANT_LOG_SIZE: {{ .tenantLogSize }}B
BUSWAY_OVERFLOW_FACTOR: {{ .overflowFactor | int64 | quote }}
BUSWAY_MAX_TENANTS: {{ .maxTenants | int64 | quote }}
BUSWAY_MAX_DURABLE_EVENTS: {{ .maxDurableEvents | int64 | quote }}
BUSWAY_RETENTION: {{ .retention }}
{{- end }}
{{- with .Values.capture }}
BUSWAY_CAPTURE: {{ join "," . | quote }}
{{- end }}
{{- with .Values.webhooks.allowEndpoints }}
BUSWAY_ALLOW_ENDPOINT: {{ join "," . | quote }}
{{- end }}
{{- if .Values.webhooks.caSecret }}
BUSWAY_ENDPOINT_CA: /etc/busway/endpoint-ca/ca.crt
{{- end }}
{{- if .Values.tls.secretName }}
BUSWAY_TLS_CERT: /etc/busway/tls/tls.crt
BUSWAY_TLS_KEY: /etc/busway/tls/tls.key
{{- end }}
{{- if not .Values.singleNode }}
BUSWAY_NATS: {{ .Values.externalNats.url | default (include "busway.natsUrl" .) | quote }}
BUSWAY_STREAM_SIZE: {{ .Values.limits.streamSize }}B
BUSWAY_WAIT: "240"
{{- end }}
{{- if include "busway.natsCaSecret" . }}
BUSWAY_NATS_CA: /etc/busway/nats-ca/ca.crt
{{- end }}
{{- if include "busway.ownNats" . }}
BUSWAY_REPLICAS: "3"
BUSWAY_NATS_USER: bus
BUSWAY_STATE_NATS_USER: state
{{- end }}
{{- end -}}

{{- define "busway.environment" -}}
{{- $options := include "busway.options" . | fromYaml }}
{{- range .Values.extraEnv }}
{{- $_ := unset $options .name }}
{{- end -}}
env:
  {{- range $name, $value := $options }}
  - name: {{ $name }}
    value: {{ $value | quote }}
  {{- end }}
  {{- include "busway.secretVariable" (list . "BUSWAY_ADMIN_KEY" "admin-key") | nindent 2 }}
  {{- include "busway.secretVariable" (list . "BUSWAY_MASTER_KEY" "master-key") | nindent 2 }}
  {{- if include "busway.ownNats" . }}
  {{- include "busway.secretVariable" (list . "BUSWAY_NATS_PASSWORD" "nats-bus-password") | nindent 2 }}
  {{- include "busway.secretVariable" (list . "BUSWAY_STATE_NATS_PASSWORD" "nats-state-password") | nindent 2 }}
  {{- end }}
  {{- with .Values.extraEnv }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- if and .Values.externalNats.url .Values.externalNats.credentialsSecret }}
envFrom:
  - secretRef:
      name: {{ .Values.externalNats.credentialsSecret }}
{{- end }}
{{- end -}}
