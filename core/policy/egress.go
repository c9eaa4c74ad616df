package policy

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"mcpproxy/storage/journal"
)

// GuardsEgress reports whether the policy has anything to say about hosts.
func (p *Policy) GuardsEgress() bool {
	return len(p.Egress.All) > 0 || p.EgressDefault != journal.Allow
}

// DecideEgress decides a request that a call sends. A call with no principal is the upkeep of a
// connection, which is refused only if no call could use the host.
func (p *Policy) DecideEgress(call *Call, target *url.URL) journal.Decision {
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
	if call.Principal == nil {
		return p.best(&p.Egress, p.EgressDefault, call, namesHost)
	}
	return p.decision(prevailing(p.Egress.Matching(call), namesHost), p.EgressDefault)
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}
