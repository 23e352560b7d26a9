{{- if not .Values.existingSecret }}
{{- $name := include "busway.secretName" . }}
{{- $fresh := dict "admin-key" (randAlphaNum 40) "master-key" (randBytes 32) }}
{{- if include "busway.ownNats" . }}
{{- range list "application" "bus" "route" "state" "system" }}
{{- $_ := set $fresh (printf "nats-%s-password" .) (randAlphaNum 40) }}
{{- end }}
{{- end }}
{{- /* A value that is already in the cluster is kept, so each is generated only once. */}}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
{{- range $key, $value := $fresh }}
{{- $_ := set $data $key (get $data $key | default (b64enc $value)) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "busway.metadata" (list . "service" $name) | nindent 2 }}
  annotations:
    # The volumes outlive the release, and the secrets in them are encrypted with master-key.
    helm.sh/resource-policy: keep
type: Opaque
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}
