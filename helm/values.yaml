# docs/deployment.md explains installing, sizing and backing up.

image:
  # No image is published. Build the Dockerfile, push it, and name it here.
  repository: ""
  # The chart's appVersion by default.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One pod with a volume, and no NATS. Changing this later does not move the data.
singleNode: false

# The number of Busway nodes. It is ignored with singleNode.
replicas: 2

# A Secret of yours, in place of the one that the chart generates. It needs admin-key and master-key,
# and for the chart's NATS also nats-application-password, nats-bus-password, nats-route-password,
# nats-state-password and nats-system-password, of letters and digits.
existingSecret: ""

# The volume of each NATS server, or of the single node.
storage:
  size: 50Gi
  # If empty, the cluster's default class is used.
  className: ""

# The chart refuses limits that storage.size or the memory of NATS cannot hold.
limits:
  # The bus's stream of events. It applies when the stream is created.
  streamSize: 4Gi
  # The log of the tenant `default`, and that of each other tenant.
  logSize: 2Gi
  tenantLogSize: 256Mi
  # The budget of each tenant's overflow, as a multiple of its log's size.
  overflowFactor: 4
  # The limit on tenants, `default` included.
  maxTenants: 10
  # How many tenants the volume must hold at their full size, `default` included. All when 0. With
  # fewer, the tenants share the space, and one of them can take what another needs to grow.
  fullTenants: 0
  # How many consumer groups the volume must hold with all the dead letters and parked events that
  # their budgets allow.
  fullGroups: 2
  # How many durable events each tenant's log keeps.
  maxDurableEvents: 250000
  retention: 7d

# Patterns of channels that are logged from the bus even when no subscription wants them.
capture: []

webhooks:
  # Private address ranges that webhooks may be sent to, over plain HTTP too.
  allowEndpoints: []
  # A Secret whose ca.crt is trusted for endpoints, besides the public authorities.
  caSecret: ""

service:
  type: ClusterIP
  port: 8080
  annotations: {}

tls:
  # A Secret with tls.crt, tls.key and ca.crt. The API then speaks HTTPS only.
  secretName: ""

ingress:
  enabled: false
  className: ""
  host: ""
  # The Secret with the certificate that the Ingress presents.
  tlsSecretName: ""
  annotations: {}

# Each list holds the peers of a NetworkPolicy rule.
networkPolicy:
  enabled: true
  # Who may reach the API, which asks for a key. Anyone when empty.
  apiFrom: []
  # Who may read the metrics, which need no key. Nobody when empty.
  metricsFrom:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
  # Who may reach NATS, besides this namespace's pods with the label busway/bus-client: "true".
  busFrom: []

# A ServiceMonitor and a PrometheusRule. They need the Prometheus Operator.
monitoring:
  enabled: false
  # The labels by which your Prometheus selects them.
  labels: {}
  # The labels by which your Grafana finds the ConfigMap that has the dashboard.
  dashboardLabels:
    grafana_dashboard: "1"
  interval: 30s
  # Alert when a subscription's oldest undelivered event is older than this.
  backlogSeconds: 900
  # Alert when a consumer group of the bus is further behind than this.
  busBacklogEvents: 100000
  # Alert when a consumer group has more parked events than this.
  parkedEvents: 10000

# These are for the Busway pods. `nats` has the same settings for the NATS pods.
resources:
  requests:
    cpu: 250m
    memory: 256Mi
  limits:
    cpu: "2"
    memory: 1Gi
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

# These are added to the Busway pods. Any flag of `busway serve` is a variable too.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# This applies to every pod. Where the platform assigns the IDs, set these three to null.
podSecurityContext:
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001

# The chart's own three NATS servers.
nats:
  image:
    repository: nats
    # Busway needs 2.10.27 or later.
    tag: 2.15.1-alpine
    pullPolicy: IfNotPresent
  # With a duration such as 2m, writes are faster and a power cut can lose confirmed events.
  syncInterval: always
  # A rollout waits on this for each server to catch up. If one broken consumer holds a rollout
  # up, use /healthz?js-meta-only=true.
  startupProbePath: /healthz
  tls:
    # A Secret with tls.crt, tls.key and ca.crt, for clients and between the servers.
    secretName: ""
  resources:
    requests:
      cpu: 500m
      memory: 2Gi
    limits:
      cpu: "2"
      memory: 2Gi
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# A NATS of your own, in place of the chart's. It must be nats-server 2.10.27 or later.
externalNats:
  # As in nats://a:4222,b:4222/namespace, or with tls://.
  url: ""
  # A Secret of variables: BUSWAY_NATS_USER and BUSWAY_NATS_PASSWORD for the bus, and
  # BUSWAY_STATE_NATS_USER and BUSWAY_STATE_NATS_PASSWORD for the service's own account.
  credentialsSecret: ""
  # A Secret whose ca.crt signed the servers' certificates.
  caSecret: ""
