{{/* The settings that all pods share. Takes (list $ VALUES), where VALUES holds its nodeSelector and the like. */}}
{{- define "busway.podSettings" -}}
{{- $root := first . -}}
automountServiceAccountToken: false
{{- /* A Service named busway-nats would otherwise set variables that begin with BUSWAY_NATS_. */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
  {{- with $root.Values.podSecurityContext }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- with $root.Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key, $value := pick (last .) "affinity" "nodeSelector" "priorityClassName" "tolerations" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "busway.containerSettings" -}}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end -}}

{{/* Takes (list $ COMPONENT WHEN_HOSTS_ARE_UNEVEN). */}}
{{- define "busway.spreading" -}}
topologySpreadConstraints:
  {{- range $key, $otherwise := dict "kubernetes.io/hostname" (last .) "topology.kubernetes.io/zone" "ScheduleAnyway" }}
  - topologyKey: {{ $key }}
    maxSkew: 1
    whenUnsatisfiable: {{ $otherwise }}
    nodeTaintsPolicy: Honor
    labelSelector:
      matchLabels:
        {{- include "busway.selector" (initial $) | nindent 8 }}
  {{- end }}
{{- end -}}

{{/* Takes (list $ COMPONENT NAME). */}}
{{- define "busway.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "busway.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "busway.selector" (initial .) | nindent 6 }}
{{- end -}}

{{/* Takes .Values.storage. Claims made from it outlive the release. */}}
{{- define "busway.volumeClaim" -}}
volumeClaimTemplates:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      name: data
    spec:
      accessModes: [ReadWriteOnce]
      {{- with .className }}
      storageClassName: {{ . | quote }}
      {{- end }}
      resources:
        requests:
          storage: {{ .size }}
{{- end -}}

{{/* A variable from the release's Secret. Takes (list $ VARIABLE KEY). */}}
{{- define "busway.secretVariable" -}}
- name: {{ index . 1 }}
  valueFrom:
    secretKeyRef:
      name: {{ include "busway.secretName" (first .) }}
      key: {{ last . }}
{{- end -}}

{{/* Mounts only a Secret's ca.crt, and not its private key. Takes (list VOLUME SECRET). */}}
{{- define "busway.caVolume" -}}
- name: {{ first . }}
  secret:
    secretName: {{ last . }}
    items:
      - {key: ca.crt, path: ca.crt}
{{- end -}}
