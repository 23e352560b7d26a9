{{/* Every size here is in MiB. The schema allows only the units below. */}}
{{- define "busway.mib" -}}
{{ mul (regexFind "[0-9]+" .) (get (dict "Mi" 1 "Gi" 1024 "Ti" 1048576) (trunc -2 .)) }}
{{- end -}}

{{/* Four fifths of a volume or a memory limit. The rest is left for overhead. */}}
{{- define "busway.usable" -}}
{{ div (mul (include "busway.mib" .) 4) 5 }}
{{- end -}}

{{/* One consumer group's budget for dead letters. */}}
{{- define "busway.deadLetterBudget" -}}
{{ max 4 (div (add (include "busway.mib" .Values.limits.streamSize) 7) 8) }}
{{- end -}}

{{/*
The size of the bus's five streams. That of dead letters grows by a quarter of a budget at a time.
That of parked events grows to a quarter more than its content, and a group parks up to 128 MiB.
*/}}
{{- define "busway.busDisk" -}}
{{- $events := include "busway.mib" .Values.limits.streamSize -}}
{{- $groups := .Values.limits.fullGroups -}}
{{- $state := 8 -}}
{{- $dead := div (add (mul (include "busway.deadLetterBudget" .) (add (mul $groups 4) 1)) 3) 4 -}}
{{- $scheduled := max 4 (div (add $events 3) 4) -}}
{{- $parked := max (mul $groups 160) (div (add $events 63) 64) -}}
{{ .Values.singleNode | ternary 0 (add $events $state $dead $scheduled $parked) }}
{{- end -}}

{{/*
The full size of a tenant, given its log size and the overflow factor. The overflow may exceed its
budget by the size of the log.
*/}}
{{- define "busway.tenantDisk" -}}
{{- $log := include "busway.mib" (first .) -}}
{{- $logAndLetters := add (div (add (mul $log 7) 3) 4) 48 -}}
{{- $overflow := add (mul $log (add (last .) 1)) 32 -}}
{{- $history := add (div (add (mul $log 5) 15) 16) 4 -}}
{{ add $logAndLetters $overflow $history }}
{{- end -}}

{{/* The size of the service's two streams of records. */}}
{{- define "busway.recordsDisk" -}}128{{- end -}}

{{/* The size of the records and of all tenants. A tenant's streams start at 6 MiB together. */}}
{{- define "busway.serviceDisk" -}}
{{- with .Values.limits -}}
{{- $full := min .maxTenants (.fullTenants | default .maxTenants) -}}
{{- $default := include "busway.tenantDisk" (list .logSize .overflowFactor) -}}
{{- $other := include "busway.tenantDisk" (list .tenantLogSize .overflowFactor) -}}
{{ add (include "busway.recordsDisk" .) $default (mul (sub $full 1) $other) (mul (sub .maxTenants $full) 6) }}
{{- end -}}
{{- end -}}

{{/* What the volume has left for the tenants. */}}
{{- define "busway.spaceForTenants" -}}
{{ sub (include "busway.usable" .Values.storage.size) (add (include "busway.busDisk" .) (include "busway.recordsDisk" .)) }}
{{- end -}}

{{/* A NATS server's memory: 0.4 KiB for each durable event, plus its streams and buffers. */}}
{{- define "busway.natsMemory" -}}
{{- with .Values.limits -}}
{{ add 512 (mul .maxTenants 4) (div (mul .maxTenants .maxDurableEvents) 2560) }}
{{- end -}}
{{- end -}}
