{{- $name := include "busway.name" . }}
{{- $authorities := dict "nats-ca" (include "busway.natsCaSecret" .) "endpoint-ca" .Values.webhooks.caSecret }}
apiVersion: apps/v1
kind: {{ .Values.singleNode | ternary "StatefulSet" "Deployment" }}
metadata:
  {{- include "busway.metadata" (list . "service" $name) | nindent 2 }}
spec:
  {{- if .Values.singleNode }}
  replicas: 1
  serviceName: {{ $name }}-metrics
  podManagementPolicy: Parallel
  {{- include "busway.volumeClaim" .Values.storage | nindent 2 }}
  {{- else }}
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  {{- end }}
  selector:
    matchLabels:
      {{- include "busway.selector" (list . "service") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "busway.labels" (list . "service") | nindent 8 }}
        busway/bus-client: "true"
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "busway.podSettings" (list . .Values) | nindent 6 }}
      {{- if not .Values.singleNode }}
      {{- include "busway.spreading" (list . "service" "ScheduleAnyway") | nindent 6 }}
      {{- end }}
      terminationGracePeriodSeconds: 40
      containers:
        - name: busway
          image: {{ include "busway.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [busway, serve{{ if .Values.singleNode }}, --single-node, --data, /data/busway{{ end }}]
          {{- include "busway.environment" . | nindent 10 }}
          ports:
            - {name: api, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          # This is longer than BUSWAY_WAIT, so a node that cannot reach NATS can log why.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 4
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 15
            timeoutSeconds: 5
            failureThreshold: 4
          {{- if not .Values.singleNode }}
          lifecycle:
            # Requests keep coming until every proxy has learned that the pod is stopping.
            preStop:
              exec:
                command: [sleep, "5"]
          {{- end }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          {{- include "busway.containerSettings" . | nindent 10 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.singleNode }}
            - {name: data, mountPath: /data}
            {{- end }}
            {{- if .Values.tls.secretName }}
            - {name: tls, mountPath: /etc/busway/tls, readOnly: true}
            {{- end }}
            {{- range $volume, $secret := $authorities }}
            {{- if $secret }}
            - {name: {{ $volume }}, mountPath: /etc/busway/{{ $volume }}, readOnly: true}
            {{- end }}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: tmp
          emptyDir: {}
        {{- with .Values.tls.secretName }}
        - name: tls
          secret:
            secretName: {{ . }}
        {{- end }}
        {{- range $volume, $secret := $authorities }}
        {{- if $secret }}
        {{- include "busway.caVolume" (list $volume $secret) | nindent 8 }}
        {{- end }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- if not .Values.singleNode }}
---
{{ include "busway.disruptionBudget" (list . "service" $name) }}
{{- end }}
