// Package ops holds the operator's job: plans, files, rolls and transitions. Its packages import base, kafka, zk and the
// top-level ones. Of bridge they know only api, through which they reach a node, and config, which reads a node's file.
package ops
