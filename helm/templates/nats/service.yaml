{{- if include "busway.ownNats" . }}
{{- $name := include "busway.natsName" . }}
apiVersion: v1
kind: Service
metadata:
  {{- include "busway.metadata" (list . "nats" $name) | nindent 2 }}
spec:
  ipFamilyPolicy: PreferDualStack
  selector:
    {{- include "busway.selector" (list . "nats") | nindent 4 }}
  ports:
    - {name: client, port: 4222, targetPort: client, appProtocol: tcp}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "busway.metadata" (list . "nats" (print $name "-peers")) | nindent 2 }}
spec:
  clusterIP: None
  # The servers must find each other before any of them can be ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "busway.selector" (list . "nats") | nindent 4 }}
  ports:
    - {name: cluster, port: 6222, targetPort: cluster, appProtocol: tcp}
{{- end }}
