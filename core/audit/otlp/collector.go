package otlp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"mcpproxy/core/base/texts"
)

const (
	logsPath       = "/v1/logs"
	requestTimeout = 30 * time.Second
	longestPause   = time.Hour
	longestQuote   = 300
)

// collector is an OTLP/HTTP endpoint. Errors name its host only, since its URL and headers may hold credentials.
type collector struct {
	url, host   string
	header      http.Header
	client      *http.Client
	credentials []string
	// warning is the last that was logged.
	warning string
}

func newCollector(endpoint, headers string, transport http.RoundTripper) (*collector, error) {
	address, err := url.Parse(strings.TrimSpace(endpoint))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("audit_otlp_endpoint must be a URL such as http://localhost:4318")
	}
	address.Path = strings.TrimSuffix(strings.TrimSuffix(address.Path, "/"), logsPath) + logsPath
	c := &collector{url: address.String(), host: address.Host, header: http.Header{}}
	// A redirect may turn the POST into a GET, whose 200 would pass for a delivery.
	c.client = &http.Client{Transport: transport, Timeout: requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	for pair := range strings.SplitSeq(headers, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, escaped, ok := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		if name = strings.TrimSpace(name); !ok || err != nil || name == "" || strings.ContainsAny(name, ": ") {
			return nil, errors.New("audit_otlp_headers must be written as name=value,name=value, with %2C for a comma in a value")
		}
		c.header.Add(name, value)
	}
	c.credentials = credentialsIn(address, c.header)
	c.header.Set("Content-Type", "application/json")
	return c, nil
}

// credentialsIn returns the words of an address and its headers that may be secret.
func credentialsIn(address *url.URL, header http.Header) (words []string) {
	password, _ := address.User.Password()
	words = []string{password, address.User.Username(), address.RawQuery, base64.StdEncoding.EncodeToString([]byte(address.User.Username() + ":" + password))}
	for _, values := range []map[string][]string{header, address.Query()} {
		for _, list := range values {
			words = append(words, strings.Fields(strings.Join(list, " "))...)
		}
	}
	const shortestSecret = 6
	return slices.DeleteFunc(words, func(word string) bool { return len(word) < shortestSecret })
}

// key stands for the collector in the state file, since its URL may hold a credential.
func (c *collector) key() string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(c.url))) }

// refusal is an answer other than success.
type refusal struct {
	host, message string
	status        int
	retryAfter    time.Duration
}

func (r *refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%s answered %d %s: %s", r.host, r.status, http.StatusText(r.status), r.message), ": ")
}

// isFinal reports whether the collector has refused what was in a request, so that the same request would fail again.
// Other refusals, such as of a key or a path, are about the collector, and someone can mend them.
func isFinal(err error) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && slices.Contains([]int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}, refused.status)
}

// post returns how many records of an accepted request the collector has rejected, and why.
func (c *collector) post(ctx context.Context, body []byte) (rejected int64, why string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Header = c.header.Clone()
	response, err := c.client.Do(request)
	if err != nil {
		return 0, "", fmt.Errorf("%s: %w", c.host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	mediaType := response.Header.Get("Content-Type")
	if response.StatusCode/100 != 2 {
		message := gjson.GetBytes(answer, "message").Str
		if message == "" && strings.HasPrefix(mediaType, "text/plain") {
			message = string(answer)
		}
		return 0, "", &refusal{c.host, c.quote(message), response.StatusCode, retryAfter(response.Header.Get("Retry-After"))}
	}
	if strings.HasPrefix(mediaType, "text/html") {
		return 0, "", fmt.Errorf("%s answered with a web page, so it is not an OTLP/HTTP endpoint", c.host)
	}
	rejected, why = gjson.GetBytes(answer, "partialSuccess.rejectedLogRecords").Int(), c.quote(gjson.GetBytes(answer, "partialSuccess.errorMessage").Str)
	if rejected <= 0 && why != "" && why != c.warning {
		slog.Warn("the collector took the audit records with a warning", "host", c.host, "warning", why)
		c.warning = why
	}
	return rejected, cmp.Or(why, "no reason was given"), err
}

// quote makes the collector's words fit for the status. They may repeat what it was sent.
func (c *collector) quote(message string) string {
	for _, credential := range c.credentials {
		message = strings.ReplaceAll(message, credential, "[REDACTED]")
	}
	return texts.Cut(texts.Valid(strings.Join(strings.Fields(message), " ")), longestQuote)
}

// retryAfter reads the header, which has seconds or a date.
func retryAfter(value string) time.Duration {
	if at, err := http.ParseTime(value); err == nil {
		return min(time.Until(at), longestPause)
	}
	seconds, _ := strconv.ParseUint(value, 10, 32)
	return min(time.Duration(seconds)*time.Second, longestPause)
}
