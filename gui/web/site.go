// Package web is the activity log as a web page, for machines with no desktop and for screen readers.
// The server renders everything, and the page works without its script, which only saves reloads.
// Its cookie is known to this package alone, so it opens nothing but these pages.
package web

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"net/http"
	"sync"
	"time"

	"mcpproxy/assets"
	"mcpproxy/core/activity"
	"mcpproxy/core/content"
)

// Path is the address of the page, and starts the address of all that belongs to it.
const Path = "/activity"

// contentSecurityPolicy allows no inline script or style, so logged text could not run even if it were not escaped.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// noticeGap is the least time between two notices of change.
const noticeGap = 250 * time.Millisecond

//go:embed page.html static
var files embed.FS

var templates = sync.OnceValue(func() *template.Template { return template.Must(template.ParseFS(files, "page.html")) })

type Log interface {
	Query(context.Context, activity.Query) (activity.Page, error)
	Usage(context.Context, activity.UsageQuery, time.Time) (activity.Usage, error)
	Conversations(context.Context, activity.Query) (activity.Conversations, error)
	Timeline(context.Context, activity.Query) (activity.Timeline, error)
	Content(ctx context.Context, id string, q content.Query) (content.Content, error)
	Part(ctx context.Context, id, part string, q content.Query) (content.Part, error)
	File(ctx context.Context, id, part string) (content.File, error)
	// Changed returns a channel that the next change closes.
	Changed() <-chan struct{}
}

// Site serves Path and everything under it.
type Site struct {
	log      func(tenant string) Log
	mux      *http.ServeMux
	links    tickets
	sessions tickets
}

// New returns a site with nobody signed in. It calls log before each reading, which can bring the log up to date,
// with the tenant of the link that the browser signed in with.
func New(log func(tenant string) Log) *Site {
	s := &Site{log: log, mux: http.NewServeMux()}
	static, _ := fs.Sub(files, "static")
	s.mux.HandleFunc("GET "+Path+"/static/{name}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, static, r.PathValue("name"))
	})
	s.mux.HandleFunc("GET "+Path+"/static/icon.svg", func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "icon.svg", time.Time{}, bytes.NewReader(assets.Logo))
	})
	s.mux.HandleFunc("GET "+signInPath, s.signIn)
	s.mux.HandleFunc("POST "+Path+"/sign-out", s.signOut)
	s.mux.Handle("GET "+Path+"/{$}", http.RedirectHandler(Path, http.StatusSeeOther))
	s.mux.HandleFunc("GET "+Path, s.signedIn(s.servePage))
	s.mux.HandleFunc("GET "+Path+"/changes", s.signedIn(s.serveChanges))
	s.mux.HandleFunc("GET "+Path+"/parts/{id}/{part}", s.signedIn(s.servePart))
	return s
}

func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	s.mux.ServeHTTP(w, r)
}

func (s *Site) servePart(w http.ResponseWriter, r *http.Request, tenant string) {
	file, err := s.log(tenant).File(r.Context(), r.PathValue("id"), r.PathValue("part"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	file.ServeHTTP(w, r)
}

// serveChanges is an event stream with one empty message for each burst of changes.
func (s *Site) serveChanges(w http.ResponseWriter, r *http.Request, tenant string) {
	w.Header().Set("Content-Type", "text/event-stream")
	for s.hasSession(r) {
		changed := s.log(tenant).Changed()
		if _, err := io.WriteString(w, "retry: 2000\ndata: changed\n\n"); err != nil || http.NewResponseController(w).Flush() != nil {
			return
		}
		time.Sleep(noticeGap)
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}

func render(w http.ResponseWriter, status int, name string, data any) {
	var page bytes.Buffer
	if err := templates().ExecuteTemplate(&page, name, data); err != nil {
		http.Error(w, fmt.Sprintf("cannot render the page: %v", err), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w)
}
