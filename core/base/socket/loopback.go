package socket

import (
	"net"
	"net/url"
	"strings"
)

// IsLoopback reports whether an address names this machine. No name is resolved.
func IsLoopback(address *url.URL) bool {
	host := address.Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
