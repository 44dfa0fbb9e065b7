// Package html writes a report as one page that needs no server and no network.
//
// What is words and tables is rendered here, from the files in templates, so it can be read with
// no script. What is drawn is reduced here, packed into the page, and drawn by the files in assets.
package html

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"io"
	"io/fs"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/formats/stack"
)

//go:embed templates assets/*.js assets/*.css
var files embed.FS

// Report gathers what a page shows. Fill its Story before adding evidence to it.
type Report struct {
	Story
	Root     string // paths beneath it are shown from there
	NoSource bool
	Rules    map[string]Rule // by name
	// RoutesIn, if set, names the route of each of a profile's sets of labels, or gives "" for it.
	RoutesIn func(*stack.Set) []string

	data        data
	collections []collections
	parts       map[workloadKey]string
	extents     stack.Extents
	dropped     []string // what was left out to keep the page small
}

// Rule is what is true of every finding of a rule, so it quotes no code.
type Rule struct {
	Message, Advice string
	Mechanism       string // why what it finds is costly
}

// data is what the page's script gets. assets/data.js describes it too.
type data struct {
	Functions functions   `json:"functions"`
	Profiles  []*profile  `json:"profiles,omitempty"`
	Listings  []*listed   `json:"listings,omitempty"`
	Timelines []*timeline `json:"timelines,omitempty"`
	Charts    []chart     `json:"charts,omitempty"`
	Findings  []marked    `json:"findings,omitempty"`
}

// Dropped says what the page leaves out to stay small.
func (r *Report) Dropped() []string { return r.dropped }

func (r *Report) drop(format string, args ...any) string {
	note := fmt.Sprintf(format, args...)
	r.dropped = append(r.dropped, note)
	return note
}

// Write writes the page.
func (r *Report) Write(to io.Writer) error {
	p, err := newPage(r)
	if err != nil {
		return err
	}
	templates, err := template.New("").Funcs(p.helpers()).ParseFS(files, "templates/*.html")
	if err != nil {
		return err
	}
	// The body comes first, since it adds its charts to the data.
	var body bytes.Buffer
	if err := templates.ExecuteTemplate(&body, "body", p); err != nil {
		return err
	}
	packed, err := pack(p.data)
	if err != nil {
		return err
	}
	style, script := joined("assets/*.css"), `"use strict";`+"\n"+joined("assets/*.js")+"start();\n"
	return templates.ExecuteTemplate(to, "page", map[string]any{
		"Title":  p.Title(),
		"Policy": fmt.Sprintf("default-src 'none'; script-src %s; style-src %s; img-src data:; base-uri 'none'; form-action 'none'", digest(script), digest(style)),
		"Style":  template.HTML("<style>" + style + "</style>"),
		"Body":   template.HTML(body.String()),
		"Data":   template.HTML(`<script id="data" type="application/octet-stream">` + packed + "</script>"),
		"Script": template.HTML("<script>" + script + "</script>"),
	})
}

func joined(pattern string) string {
	var all []byte
	names, _ := fs.Glob(files, pattern) // the pattern is a constant, and the files are embedded
	for _, name := range names {
		content, _ := files.ReadFile(name)
		all = append(all, content...)
	}
	// A browser hashes the text with plain line ends, whatever a checkout made of them.
	return string(bytes.ReplaceAll(all, []byte("\r\n"), []byte("\n")))
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// pack gives the data with its secrets masked, as gzipped JSON in base64, which is a few times smaller and can hold no markup.
func pack(d data) (string, error) {
	encoded, err := json.Marshal(d)
	if err != nil {
		return "", err
	}
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	_, err = z.Write(redact.JSON(encoded))
	err = errors.Join(err, z.Close())
	return base64.StdEncoding.EncodeToString(b.Bytes()), err
}
