apiVersion: v2
name: kafka
description: Three brokers and a ZooKeeper, shaped as the common charts have them
version: 1.0.0
