{{- /* Renders nothing. It refuses values that the schema cannot check. */ -}}
{{- if not .Values.image.repository }}
{{- fail (printf `

No Busway image is published. From the root of the source, build one and push it:

  docker build -t REGISTRY/busway:%[1]s .
  docker push REGISTRY/busway:%[1]s

Then add --set image.repository=REGISTRY/busway` (.Values.image.tag | default .Chart.AppVersion)) }}
{{- end }}

{{- if and .Values.singleNode .Values.externalNats.url }}
{{- fail "singleNode uses no NATS; set either it or externalNats.url" }}
{{- end }}

{{- if and .Values.ingress.enabled (not .Values.ingress.host) }}
{{- fail "ingress.enabled needs ingress.host" }}
{{- end }}

{{- if not .Values.externalNats.url }}
{{- $needed := add (include "busway.serviceDisk" .) (include "busway.busDisk" .) }}
{{- if gt $needed (include "busway.usable" .Values.storage.size | int64) }}
{{- fail (printf "the limits add up to %dMi on disk, which is over four fifths of storage.size; raise it to %dGi, or lower the sizes, overflowFactor, maxTenants or fullTenants under limits" $needed (div (add (mul $needed 5) 4095) 4096)) }}
{{- end }}

{{- /* Kubernetes refuses this too, but only after Helm has changed the other objects. */}}
{{- $name := include (.Values.singleNode | ternary "busway.name" "busway.natsName") . }}
{{- range dig "spec" "volumeClaimTemplates" list (lookup "apps/v1" "StatefulSet" .Release.Namespace $name) }}
{{- $size := .spec.resources.requests.storage }}
{{- if ne (include "busway.mib" $size) (include "busway.mib" $.Values.storage.size) }}
{{- fail (printf "storage.size is %[1]s, but the StatefulSet %[2]s was made with %[3]s; either set storage.size=%[3]s, or expand its PersistentVolumeClaims, run `kubectl -n %[4]s delete statefulset %[2]s --cascade=orphan`, and upgrade again" $.Values.storage.size $name $size $.Release.Namespace) }}
{{- end }}
{{- end }}
{{- end }}

{{- if include "busway.ownNats" . }}
{{- $needed := include "busway.natsMemory" . | int64 }}
{{- if gt $needed (include "busway.usable" .Values.nats.resources.limits.memory | int64) }}
{{- fail (printf "the limits need %dMi of each NATS server's memory, which is over four fifths of nats.resources.limits.memory; raise it to %dMi, or lower maxDurableEvents or maxTenants under limits" $needed (div (add (mul $needed 5) 3) 4)) }}
{{- end }}
{{- end }}
