{{- define "busway.natsTls" -}}
tls {
  cert_file: /etc/nats/tls/tls.crt
  key_file: /etc/nats/tls/tls.key
  ca_file: /etc/nats/tls/ca.crt
}
{{- end -}}

{{/*
It holds no secret: each $VARIABLE is set in the StatefulSet. It names no host, so the server
listens on IPv4 and, where the pod has it, on IPv6.
*/}}
{{- define "busway.natsConfig" -}}
{{- $store := include "busway.usable" .Values.storage.size -}}
server_name: $SERVER_NAME
port: 4222
http_port: 8222
pid_file: /run/nats/nats.pid
lame_duck_grace_period: 10s
lame_duck_duration: 30s
{{- if .Values.nats.tls.secretName }}
{{ include "busway.natsTls" . }}
{{- end }}

jetstream {
  store_dir: /data
  max_memory_store: 0
  max_file_store: {{ mul $store 1048576 }}
  sync_interval: {{ .Values.nats.syncInterval | quote }}
}

cluster {
  name: busway
  port: 6222
  advertise: $ADVERTISE
  no_advertise: true
  routes: $ROUTES
  authorization { user: route, password: $ROUTE_PASSWORD }
  {{- if .Values.nats.tls.secretName }}
  {{- include "busway.natsTls" . | nindent 2 }}
  {{- end }}
}

# Accounts share no subject and no stream, which keeps applications out of the service's state.
accounts {
  BUS {
    # The bus gets the space that the service does not need. The limit counts all three replicas.
    jetstream { max_file: {{ mul (sub $store (include "busway.serviceDisk" .)) 3 1048576 }} }
    users: [
      { user: application, password: $APPLICATION_PASSWORD }
      { user: bus, password: $BUS_PASSWORD }
    ]
  }
  SERVICE {
    jetstream: enabled
    users: [{ user: state, password: $STATE_PASSWORD }]
  }
  SYSTEM {
    users: [{ user: system, password: $SYSTEM_PASSWORD }]
  }
}
system_account: SYSTEM
{{- end -}}
