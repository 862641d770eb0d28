apiVersion: v2
name: leveret
description: An operator for Leveret, an AMQP 0-9-1 broker, with topology as resources and workers that scale with their queues
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [amqp, rabbitmq, messaging, autoscaling, operator]
