apiVersion: v2
name: busway
description: An event bus with durable intake and signed webhooks, on NATS JetStream or a single node
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"
