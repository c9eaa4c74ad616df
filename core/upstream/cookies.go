package upstream

import (
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// cookies are those of one connection, by which a load balancer keeps it on one node. Each origin
// has a jar of its own, because one jar would share them between ports and within a domain.
type cookies struct{ jars sync.Map }

func origin(address *url.URL) string { return address.Scheme + "://" + strings.ToLower(address.Host) }

func (c *cookies) keep(response *http.Response) {
	if set := response.Cookies(); len(set) > 0 {
		empty, _ := cookiejar.New(nil)
		jar, _ := c.jars.LoadOrStore(origin(response.Request.URL), empty)
		jar.(http.CookieJar).SetCookies(response.Request.URL, set)
	}
}

// addTo keeps the cookies of a configured header, but for those that the server has since replaced.
func (c *cookies) addTo(request *http.Request) {
	jar, ok := c.jars.Load(origin(request.URL))
	if !ok {
		return
	}
	kept, configured := jar.(http.CookieJar).Cookies(request.URL), request.Header.Get("Cookie")
	var pairs []string
	for pair := range strings.SplitSeq(configured, ";") {
		pair = strings.TrimSpace(pair)
		if pair != "" && !slices.ContainsFunc(kept, func(cookie *http.Cookie) bool { return strings.HasPrefix(pair, cookie.Name+"=") }) {
			pairs = append(pairs, pair)
		}
	}
	for _, cookie := range kept {
		pairs = append(pairs, cookie.String())
	}
	if pairs != nil {
		request.Header.Set("Cookie", strings.Join(pairs, "; "))
	}
}
