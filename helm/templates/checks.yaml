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
{{- $needed := add (include "busway.serviceDisk" .) (.Values.singleNode | ternary 0 (include "busway.busDisk" .)) }}
{{- if gt $needed (include "busway.usable" .Values.storage.size | int64) }}
{{- fail (printf "the limits add up to %dMi on disk, which is over four fifths of storage.size; raise it to %dGi, or lower the sizes or maxTenants under limits" $needed (div (add (mul $needed 5) 4095) 4096)) }}
{{- end }}
{{- end }}

{{- if include "busway.ownNats" . }}
{{- $needed := include "busway.natsMemory" . | int64 }}
{{- if gt $needed (include "busway.usable" .Values.nats.resources.limits.memory | int64) }}
{{- fail (printf "the limits need %dMi of each NATS server's memory, which is over four fifths of nats.resources.limits.memory; raise it to %dMi, or lower maxDurableEvents or maxTenants under limits" $needed (div (add (mul $needed 5) 3) 4)) }}
{{- end }}
{{- end }}
