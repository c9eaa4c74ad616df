package otlp

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const (
	logsPath       = "/v1/logs"
	requestTimeout = 30 * time.Second
)

// collector is an OTLP/HTTP endpoint. Errors name its host only, since its URL and headers may hold credentials.
type collector struct {
	url, host string
	header    http.Header
	client    *http.Client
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
	c.header.Set("Content-Type", "application/json")
	return c, nil
}

// key stands for the collector in the state file, since its URL may hold a credential.
func (c *collector) key() string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(c.url))) }

// refusal is an answer other than success.
type refusal struct {
	host       string
	status     int
	retryAfter time.Duration
}

func (r *refusal) Error() string {
	return fmt.Sprintf("%s answered %d %s", r.host, r.status, http.StatusText(r.status))
}

func (c *collector) post(ctx context.Context, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = c.header.Clone()
	response, err := c.client.Do(request)
	if err != nil {
		return fmt.Errorf("%s: %w", c.host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 12)
		return &refusal{c.host, response.StatusCode, time.Duration(seconds) * time.Second}
	}
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
		return fmt.Errorf("%s answered with a web page, so it is not an OTLP/HTTP endpoint", c.host)
	}
	answer, err := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	// The protocol forbids sending such a batch again.
	if rejected := gjson.GetBytes(answer, "partialSuccess.rejectedLogRecords").Int(); rejected > 0 {
		slog.Error("the collector rejected audit records", "host", c.host, "records", rejected,
			"reason", gjson.GetBytes(answer, "partialSuccess.errorMessage").Str)
	}
	return err
}
