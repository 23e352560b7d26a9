{{- if include "busway.ownNats" . }}
{{- $name := include "busway.natsName" . }}
{{- $peers := printf "%s-peers.%s.svc:6222" $name .Release.Namespace }}
{{- $routes := list }}
{{- range until 3 }}
{{- $routes = append $routes (printf "nats://route:$(RAW_ROUTE_PASSWORD)@%s-%d.%s" $name . $peers) }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "busway.metadata" (list . "nats" $name) | nindent 2 }}
spec:
  replicas: 3
  serviceName: {{ $name }}-peers
  # If pods started in order, the first would wait for a quorum of pods that never start.
  podManagementPolicy: Parallel
  {{- include "busway.volumeClaim" .Values.storage | nindent 2 }}
  selector:
    matchLabels:
      {{- include "busway.selector" (list . "nats") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- /* These labels leave out the versions, so that upgrading Busway does not restart NATS. */}}
        {{- include "busway.selector" (list . "nats") | nindent 8 }}
      annotations:
        checksum/config: {{ include "busway.natsConfig" . | sha256sum }}
        {{- with .Values.nats.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "busway.podSettings" (list . .Values.nats) | nindent 6 }}
      {{- include "busway.spreading" (list . "nats" "DoNotSchedule") | nindent 6 }}
      terminationGracePeriodSeconds: 60
      containers:
        - name: nats
          image: {{ printf "%s:%s" .Values.nats.image.repository .Values.nats.image.tag | quote }}
          imagePullPolicy: {{ .Values.nats.image.pullPolicy }}
          command: [nats-server, --config, /etc/nats/config/nats.conf]
          env:
            - name: GOMEMLIMIT
              value: {{ include "busway.usable" .Values.nats.resources.limits.memory }}MiB
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            # The server parses a variable's value as configuration, so each is put in quotes.
            - name: SERVER_NAME
              value: '"$(POD_NAME)"'
            - name: ADVERTISE
              value: '"$(POD_NAME).{{ $peers }}"'
            {{- range list "application" "bus" "route" "state" "system" }}
            {{- $variable := print (upper .) "_PASSWORD" }}
            {{- include "busway.secretVariable" (list $ (print "RAW_" $variable) (printf "nats-%s-password" .)) | nindent 12 }}
            - name: {{ $variable }}
              value: '"$(RAW_{{ $variable }})"'
            {{- end }}
            - name: ROUTES
              value: {{ toJson $routes | squote }}
          ports:
            - {name: client, containerPort: 4222}
            - {name: cluster, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          # Only this probe waits for replicas to catch up. The others must not depend on a quorum.
          startupProbe:
            httpGet: {path: {{ .Values.nats.startupProbePath | quote }}, port: monitor}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 180
          readinessProbe:
            httpGet: {path: "/healthz?js-server-only=true", port: monitor}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}
            periodSeconds: 30
            timeoutSeconds: 5
          lifecycle:
            # Lame-duck mode: it hands over what it leads, and then closes its clients gradually.
            preStop:
              exec:
                command: [nats-server, --signal, ldm=/run/nats/nats.pid]
          resources:
            {{- toYaml .Values.nats.resources | nindent 12 }}
          {{- include "busway.containerSettings" . | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: run, mountPath: /run/nats}
            - {name: config, mountPath: /etc/nats/config, readOnly: true}
            {{- if .Values.nats.tls.secretName }}
            - {name: tls, mountPath: /etc/nats/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: run
          emptyDir: {}
        - name: config
          configMap:
            name: {{ $name }}
        {{- with .Values.nats.tls.secretName }}
        - name: tls
          secret:
            secretName: {{ . }}
        {{- end }}
---
{{ include "busway.disruptionBudget" (list . "nats" $name) }}
{{- end }}
