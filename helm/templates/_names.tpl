{{/* The name is cut short enough for the longest suffix, and for a StatefulSet's revision label. */}}
{{- define "busway.name" -}}
{{- $name := contains "busway" .Release.Name | ternary .Release.Name (print .Release.Name "-busway") -}}
{{- $name | replace "." "-" | trunc 46 | trimSuffix "-" -}}
{{- end -}}

{{- define "busway.natsName" -}}
{{ include "busway.name" . }}-nats
{{- end -}}

{{- define "busway.secretName" -}}
{{ .Values.existingSecret | default (print (include "busway.name" .) "-keys") }}
{{- end -}}

{{/* Not empty when the chart runs NATS itself. */}}
{{- define "busway.ownNats" -}}
{{ if not (or .Values.singleNode .Values.externalNats.url) }}true{{ end }}
{{- end -}}

{{- define "busway.url" -}}
http{{ if .Values.tls.secretName }}s{{ end }}://{{ include "busway.name" . }}.{{ .Release.Namespace }}.svc:{{ .Values.service.port }}
{{- end -}}

{{- define "busway.natsUrl" -}}
{{ if .Values.nats.tls.secretName }}tls{{ else }}nats{{ end }}://{{ include "busway.natsName" . }}.{{ .Release.Namespace }}.svc:4222
{{- end -}}

{{- define "busway.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}

{{/* Takes (list $ COMPONENT). Kubernetes refuses an upgrade that changes these. */}}
{{- define "busway.selector" -}}
app.kubernetes.io/name: busway
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{/* Takes (list $ COMPONENT). */}}
{{- define "busway.labels" -}}
{{- $root := first . -}}
{{ include "busway.selector" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
helm.sh/chart: {{ $root.Chart.Name }}-{{ $root.Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* Takes (list $ COMPONENT NAME). */}}
{{- define "busway.metadata" -}}
name: {{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "busway.labels" (initial .) | nindent 2 }}
{{- end -}}
