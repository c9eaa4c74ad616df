package server

import (
	"context"
	"net"
	"net/http"
	"net/url"

	"mcpproxy/core/base/socket"
	"mcpproxy/core/call"
)

type localKey struct{}

// LocalContext marks connections that only the owner can open. It suits http.Server.BaseContext.
func LocalContext(ctx context.Context) context.Context {
	return context.WithValue(ctx, localKey{}, true)
}

func isLocal(r *http.Request) bool { return r.Context().Value(localKey{}) != nil }

// checkHostAndOrigin keeps web pages out, including one whose name was rebound to loopback.
func checkHostAndOrigin(next handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if !isLocal(r) {
			port, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
			if (port == nil || port.IP.IsLoopback()) && !socket.IsLoopback(&url.URL{Host: r.Host}) {
				return call.Forbidden.Errorf("the Host %q is refused; use localhost or 127.0.0.1", r.Host)
			}
			if origin := r.Header.Get("Origin"); origin != "" {
				if page, err := url.Parse(origin); err != nil || page.Host != r.Host {
					return call.Forbidden.Errorf("requests from the web page %q are refused", origin)
				}
			}
		}
		return next(w, r)
	}
}
