package server

import (
	"fmt"
	"strings"

	"kraftbridge/internal/kafka/authz"
	"kraftbridge/metadata"
)

// allowed reports whether caller may do op on the cluster. Until the ACLs have
// been copied, and after a start replayed, only super users may: a missing or revoked
// ACL could otherwise let anyone in.
func (s *Server) allowed(caller authz.Caller, op metadata.Operation) bool {
	if op == open || op == perResource || !s.cfg.Policy.Enabled() {
		return true
	}
	log, _ := s.backend.Log()
	if !log.Complete || !log.Replayed {
		return s.cfg.Policy.SuperUser(caller)
	}
	return s.cfg.Policy.Allowed(log.Image, caller, op, metadata.ResourceCluster, authz.ClusterName)
}

// authorize logs and returns why caller may not do op on the cluster, or "" if it may.
func (s *Server) authorize(caller authz.Caller, op metadata.Operation, what string) string {
	if s.allowed(caller, op) {
		return ""
	}
	s.Denied(caller, fmt.Sprintf("%s, which needs %s on the cluster", strings.TrimSpace(what), op))
	return fmt.Sprintf("%s, from %s, needs %s on the cluster; grant it with an ACL, or list the principal in the controllers' super.users, "+
		"which alone counts until they have copied the ACLs", caller.Principal, caller.Host, op)
}

// Denied logs a refusal for lack of a right.
func (s *Server) Denied(caller authz.Caller, what string) {
	s.noisy.Warn().Str("principal", caller.Principal).Str("host", caller.Host).Str("request", what).Msg("denied")
}
