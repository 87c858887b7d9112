apiVersion: v2
name: kraftbridge-nodes
description: Kafka's controllers, as kraftbridge nodes until the handover and as stock controllers after it
version: 1.0.0
