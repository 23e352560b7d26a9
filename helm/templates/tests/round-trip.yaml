{{- $ownNats := include "busway.ownNats" . }}
{{- $natsCa := and $ownNats .Values.nats.tls.secretName }}
apiVersion: v1
kind: Pod
metadata:
  {{- include "busway.metadata" (list . "test" (print (include "busway.name" .) "-test")) | nindent 2 }}
    busway/bus-client: "true"
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "busway.podSettings" (list . (pick .Values "nodeSelector" "tolerations")) | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: round-trip
      image: {{ include "busway.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      command:
        - sh
        - -c
        - |
          {{- .Files.Get "files/round-trip.sh" | trim | nindent 10 }}
        - round-trip
        - {{ include "busway.url" . }}
        {{- if $ownNats }}
        - {{ include "busway.natsUrl" . }}
        {{- end }}
      env:
        {{- include "busway.secretVariable" (list . "ADMIN_KEYS" "admin-key") | nindent 8 }}
        {{- if .Values.tls.secretName }}
        - {name: BUSWAY_SERVER_CA, value: /etc/busway/server-ca/ca.crt}
        {{- end }}
        {{- if $ownNats }}
        - {name: BUSWAY_NATS_USER, value: application}
        {{- include "busway.secretVariable" (list . "BUSWAY_NATS_PASSWORD" "nats-application-password") | nindent 8 }}
        {{- end }}
        {{- if $natsCa }}
        - {name: BUSWAY_NATS_CA, value: /etc/busway/nats-ca/ca.crt}
        {{- end }}
      resources:
        requests: {cpu: 50m, memory: 64Mi}
        limits: {cpu: 500m, memory: 256Mi}
      {{- include "busway.containerSettings" . | nindent 6 }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if .Values.tls.secretName }}
        - {name: server-ca, mountPath: /etc/busway/server-ca, readOnly: true}
        {{- end }}
        {{- if $natsCa }}
        - {name: nats-ca, mountPath: /etc/busway/nats-ca, readOnly: true}
        {{- end }}
  volumes:
    - name: tmp
      emptyDir: {}
    {{- with .Values.tls.secretName }}
    {{- include "busway.caVolume" (list "server-ca" .) | nindent 4 }}
    {{- end }}
    {{- with $natsCa }}
    {{- include "busway.caVolume" (list "nats-ca" .) | nindent 4 }}
    {{- end }}
