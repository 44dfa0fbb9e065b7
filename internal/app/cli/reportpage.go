package cli

import (
	"cmp"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/report/html"
	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/toolchain/gotool"
)

// pageFlags let a command whose result is not stored write its own page.
type pageFlags struct {
	path   string
	report *html.Report // nil unless a page is wanted
}

func (f *pageFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.path, "html", "", "also write the result as one page, to this `file`")
}

// newPage returns an empty page, which knows what the manual says of each rule.
func newPage(root string, noSource bool) *html.Report {
	page := &html.Report{Root: root, NoSource: noSource, Mechanisms: map[string]string{}}
	for _, rule := range rules.All() {
		page.Mechanisms[rule.Name] = rule.Manual.Mechanism
	}
	return page
}

// start fails before the slow work if the page could not be written after it.
func (f *pageFlags) start(a *app, noSource bool) error {
	if f.path == "" {
		return nil
	}
	dir, err := a.session.WorkDir()
	if err != nil {
		return err
	}
	if f.path == "-" {
		return fault.New("--html needs a file, since the result goes to standard output").Try("give a name such as result.html")
	}
	if !filepath.IsAbs(f.path) {
		f.path = filepath.Join(dir, f.path)
	}
	f.report = newPage(gotool.Root(dir), noSource)
	return checkOutput("--html", f.path, earlierPage)
}

// finish writes the page, if one is wanted.
func (f *pageFlags) finish(a *app, story html.Story) error {
	if f.report == nil {
		return nil
	}
	story.Gaps = append(story.Gaps, f.report.Gaps...)
	if f.report.Story = story; story.Mirror != nil {
		addMirrored(f.report)
	}
	export, err := writePage(f.path, f.report)
	if err == nil {
		a.progress.Pause()
		a.errs.Page(export)
	}
	return err
}

// addMirrored sets the profiles of a mirror's two builds against each other, if their runs are here.
func addMirrored(page *html.Report) {
	var sides []html.Side
	for _, build := range []*result.Mirrored{page.Mirror.Old, page.Mirror.New} {
		if build == nil || build.Run == nil {
			return
		}
		r, err := run.Open(build.Run.Path)
		if err != nil {
			page.Gaps = append(page.Gaps, result.Gap{What: "run " + build.Run.ID, Why: "is not here, so there is no flame graph", Remedy: "write the report where the run is stored"})
			return
		}
		sides = append(sides, html.SideOf(r))
	}
	page.AddChange(sides[0], sides[1], "They include the profilers' own work.")
}

func writePage(path string, page *html.Report) (e *result.Export, err error) {
	e = &result.Export{Format: "html", Path: path, Reduced: strings.Join(page.Dropped(), " ")}
	replace := edit.Stream
	if run.IsID(filepath.Base(filepath.Dir(path))) {
		replace = edit.WritePrivate // as all of a run is
	}
	e.Bytes, err = writeWith(replace, path, page.Write)
	return e, err
}

// openPage starts a browser on the page that was asked for. It comes after whet has ended its other children.
func (a *app) openPage() {
	if a.browse == "" {
		return
	}
	words := strings.Fields(strings.Split(os.Getenv("BROWSER"), string(os.PathListSeparator))[0])
	if len(words) == 0 {
		words = strings.Fields(cmp.Or(map[string]string{"darwin": "open", "windows": "rundll32 url.dll,FileProtocolHandler"}[runtime.GOOS], "xdg-open"))
	}
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(a.browse), "/")}
	if err := exec.Command(words[0], append(words[1:], address.String())...).Start(); err != nil {
		a.errs.Line("cannot start a browser (%v): set BROWSER, or open %s yourself", err, &address)
	}
}
