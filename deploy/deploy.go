// Package deploy gives the drivers the very files that an operator can also install by hand.
package deploy

import _ "embed"

// Unit is a node's systemd unit.
//
//go:embed systemd/kafka-controller.service
var Unit string

// NodeImage is the Dockerfile of a node's image.
//
//go:embed image/Dockerfile
var NodeImage string

// NodeChart is the one template of the nodes' Helm chart.
//
//go:embed helm/kraftbridge-nodes/templates/nodes.yaml
var NodeChart string
