{{/* Every size here is in MiB. The schema allows only the units below. */}}
{{- define "busway.mib" -}}
{{ mul (regexFind "[0-9]+" .) (get (dict "Mi" 1 "Gi" 1024 "Ti" 1048576) (trunc -2 .)) }}
{{- end -}}

{{/* Four fifths of a volume or a memory limit. The rest is left for overhead. */}}
{{- define "busway.usable" -}}
{{ div (mul (include "busway.mib" .) 4) 5 }}
{{- end -}}

{{/* The size of the bus's three streams: events, dead letters and state. */}}
{{- define "busway.busDisk" -}}
{{- $events := include "busway.mib" .Values.limits.streamSize -}}
{{ add $events (max 4 (div (add $events 7) 8)) 8 }}
{{- end -}}

{{/* The size of a tenant's log and dead letters together, given its log size. */}}
{{- define "busway.tenantDisk" -}}
{{ add (div (add (mul (include "busway.mib" .) 7) 3) 4) 48 }}
{{- end -}}

{{/* The size of all tenants, and of the service's two streams of records. */}}
{{- define "busway.serviceDisk" -}}
{{- with .Values.limits -}}
{{ add 128 (include "busway.tenantDisk" .logSize) (mul (sub .maxTenants 1) (include "busway.tenantDisk" .tenantLogSize)) }}
{{- end -}}
{{- end -}}

{{/* A NATS server's memory: 0.4 KiB for each durable event, plus its streams and buffers. */}}
{{- define "busway.natsMemory" -}}
{{- with .Values.limits -}}
{{ add 512 (mul .maxTenants 4) (div (mul .maxTenants .maxDurableEvents) 2560) }}
{{- end -}}
{{- end -}}
