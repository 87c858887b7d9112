// Package ops holds the operator's job: plans, files, rolls and transitions. Its packages import base, kafka, zk, the
// top-level ones and the files of deploy. Of bridge they know only api, through which they reach a node, and config, which reads a node's file.
package ops
