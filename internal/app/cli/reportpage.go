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

	"whet.example/whet/internal/app/outfile"
	"whet.example/whet/internal/app/page"
	"whet.example/whet/internal/app/report/html"
	"whet.example/whet/internal/base/fault"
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
	f.report = page.New(gotool.Root(dir), noSource)
	return outfile.Check("--html", f.path, outfile.IsPage)
}

// finish writes the page, if one is wanted.
func (f *pageFlags) finish(a *app, story html.Story) error {
	if f.report == nil {
		return nil
	}
	story.Gaps = append(story.Gaps, f.report.Gaps...)
	f.report.Story = story
	if story.Mirror != nil {
		page.AddMirrored(f.report)
	}
	export, err := page.Write(f.path, f.report)
	if err == nil {
		a.progress.Pause()
		a.errs.Page(export)
	}
	return err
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
