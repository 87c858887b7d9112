package config

import (
	"net"
	"strconv"
	"strings"
)

// HTTPKey switches on the read-only HTTP port.
const HTTPKey = "bridge.http.listener"

// httpAddress returns "" if the port is off. An empty host means every interface, as in listeners.
func (r *reader) httpAddress(controller string) string {
	address := r.String(HTTPKey, "")
	if address == "" {
		return ""
	}
	host, text, err := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(text, 10, 16)
	controllerHost, controllerPort, _ := net.SplitHostPort(controller)
	switch {
	case err != nil || portErr != nil || port == 0 || strings.ContainsAny(host, "/, \t"):
		r.fail(HTTPKey, "%s is not valid: want one HOST:PORT with no scheme, such as 127.0.0.1:9480", r.Quote(HTTPKey))
	case text == controllerPort && (host == controllerHost || host == "" || controllerHost == ""):
		r.fail(HTTPKey, "port %d is the controller listener's: choose another", port)
	}
	return address
}
