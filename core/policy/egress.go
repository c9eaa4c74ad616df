package policy

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"mcpproxy/core/call"
)

// GuardsEgress reports whether the policy has anything to say about hosts.
func (p *Policy) GuardsEgress() bool {
	return len(p.Egress.All) > 0 || p.EgressDefault != call.Allow
}

// HoldsEgress reports whether a request to some host could need approval.
func (p *Policy) HoldsEgress() bool {
	return p.EgressDefault == call.RequireApproval || slices.ContainsFunc(p.Egress.All, func(r *Rule) bool { return r.Effect == call.RequireApproval })
}

// DecideEgress decides a request that a call sends. One with no principal is the connection's own,
// such as a handshake, and is refused only if no call could use the host.
func (p *Policy) DecideEgress(request *call.Request, target *url.URL) call.Decision {
	host := strings.TrimSuffix(strings.ToLower(target.Hostname()), ".")
	address, err := netip.ParseAddr(host)
	if address = address.Unmap().WithZone(""); err == nil {
		host = address.String()
	}
	withPort := net.JoinHostPort(host, cmp.Or(strings.TrimLeft(target.Port(), "0"), defaultPorts[target.Scheme]))
	namesHost := func(rule *Rule) bool {
		return slices.ContainsFunc(rule.Hosts, func(pattern string) bool {
			network, err := netip.ParsePrefix(pattern)
			return err == nil && network.Contains(address) || matchText(pattern, host) || matchText(pattern, withPort) || pattern == "["+host+"]"
		})
	}
	if request.Principal == nil {
		return p.best(&p.Egress, p.EgressDefault, request, namesHost)
	}
	return settleHold(request, p.apply(&p.Egress, p.EgressDefault, request, namesHost))
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}
