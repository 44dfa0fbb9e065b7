//go:build slow

package html_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/tools/txtar"

	"whet.example/whet/internal/app/cli"
	"whet.example/whet/internal/measure/fixture"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"whet": func() { os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr)) }})
}

// project is a folder in which the real whet runs.
type project struct {
	testing.TB
	dir string
	env []string
}

// newProject writes the module in one of testdata's archives, or with no name an empty one.
func newProject(t testing.TB, archive string) *project {
	p := &project{TB: t, dir: t.TempDir(), env: []string{"WHET_DIR=", "GOWORK=off"}}
	p.write("go.mod", "module m\n\ngo 1.24\n")
	if archive != "" {
		files, err := txtar.ParseFile(filepath.Join("testdata", archive+".txtar"))
		fixture.Must(t, err)
		for _, f := range files.Files {
			p.write(f.Name, string(f.Data))
		}
	}
	return p
}

func (p *project) write(name, content string) {
	fixture.Must(p, os.WriteFile(filepath.Join(p.dir, name), []byte(content), 0o644))
}

// whet runs a command that must end with a status, and returns its standard output and error.
func (p *project) whet(status int, args ...string) (stdout, stderr string) {
	p.Helper()
	var out, errs bytes.Buffer
	cmd := exec.CommandContext(p.Context(), "whet", args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.dir, append(os.Environ(), p.env...), &out, &errs
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		p.Fatalf("whet %s: %v, want status %d\n%s%s", strings.Join(args, " "), err, status, &out, &errs)
	}
	return out.String(), errs.String()
}

// document runs a command with --json.
func document[T any](p *project, args ...string) (doc T) {
	p.Helper()
	out, _ := p.whet(0, append([]string{args[0], "--json"}, args[1:]...)...)
	fixture.Must(p, json.Unmarshal([]byte(out), &doc))
	return doc
}

// needBrowser returns the path of Chromium, or of the browser that WHET_TEST_BROWSER names, which may
// be Firefox. Only outside CI may a test do without.
func needBrowser(t testing.TB) string {
	for _, name := range []string{os.Getenv("WHET_TEST_BROWSER"), "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") != "" {
		t.Fatal("CI needs Chromium for the report's tests")
	}
	t.Skip("the report's browser tests need chromium on PATH, or WHET_TEST_BROWSER")
	return ""
}

// patience is how long a browser may live.
const patience = 5 * time.Minute

// driver controls one tab. Any console message, exception or request fails the test that started it.
type driver interface {
	navigate(url string) error
	resize(width, height int) error
	// evaluate returns a script's value as JSON.
	evaluate(script string) ([]byte, error)
	// point moves the pointer to a place, and clicks there so many times.
	point(x, y float64, clicks int) error
	// press takes the keys as package kb writes them.
	press(keys string) error
	pdf() ([]byte, error)
}

type browser struct {
	testing.TB
	driver driver
	dir    string
}

func (p *project) browse() *browser {
	path, start := needBrowser(p), startChromium
	if strings.Contains(filepath.Base(path), "firefox") {
		start = startFirefox
	}
	b := &browser{p.TB, start(p.TB, path), p.dir}
	b.resize(1280)
	return b
}

func (b *browser) resize(width int) { fixture.Must(b, b.driver.resize(width, 800)) }

// open loads a page afresh. Its name may end in a fragment.
func (b *browser) open(name string) {
	b.Helper()
	fixture.Must(b, b.driver.navigate("about:blank"))
	fixture.Must(b, b.driver.navigate("file://"+filepath.ToSlash(b.dir)+"/"+name))
	b.await(`document.body.classList.contains("ready")`)
}

func eval[T any](b *browser, script string, args ...any) (value T) {
	b.Helper()
	encoded, err := b.driver.evaluate(fmt.Sprintf(script, args...))
	fixture.Must(b, err)
	fixture.Must(b, json.Unmarshal(encoded, &value))
	return value
}

// run is for a script's effects.
func (b *browser) run(script string, args ...any) {
	b.Helper()
	eval[bool](b, "{"+script+"; true}", args...)
}

func (b *browser) await(condition string) {
	b.Helper()
	for start := time.Now(); !eval[bool](b, "Boolean(%s)", condition); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			b.Fatalf("never true in the page: %s", condition)
		}
	}
}

// holds checks a condition in the page.
func (b *browser) holds(condition string, args ...any) {
	b.Helper()
	if !eval[bool](b, "Boolean("+condition+")", args...) {
		b.Errorf("false in the page: %s", fmt.Sprintf(condition, args...))
	}
}

// shows checks that a person can see some texts in an element.
func (b *browser) shows(selector string, texts ...string) {
	b.Helper()
	got := eval[string](b, `all(%q).filter((e) => e.checkVisibility()).map((e) => e.innerText).join("\n")`, selector)
	for _, text := range texts {
		if !strings.Contains(got, text) {
			b.Errorf("%s lacks %q in:\n%.3000s", selector, text, got)
		}
	}
}

// click moves the real pointer to the first such element that is seen.
func (b *browser) click(selector string) {
	b.Helper()
	b.clickAt(`{
		const e = all(%q).find((e) => e.checkVisibility());
		e.scrollIntoView({block: "center"});
		const r = e.getClientRects()[0];
		[r.x + r.width / 2, r.y + r.height / 2]
	}`, selector)
}

func (b *browser) clickAt(script string, args ...any) {
	b.Helper()
	b.pointAt(1, script, args...)
}

// pointAt moves the pointer to the place that a script gives, and clicks so many times.
func (b *browser) pointAt(clicks int, script string, args ...any) {
	b.Helper()
	at := eval[[2]float64](b, script, args...)
	fixture.Must(b, b.driver.point(at[0], at[1], clicks))
}

func (b *browser) press(keys string) { fixture.Must(b, b.driver.press(keys)) }

// search types by the keyboard alone. Chromium's driver types the slash too, whatever the page does with its key.
func (b *browser) search(pattern string) { b.press("/\b" + pattern) }

// link is the page's address, once it has caught up, as open takes it.
func (b *browser) link() string {
	b.await("!pendingAddress")
	return eval[string](b, `location.pathname.split("/").pop() + location.hash`)
}

func (b *browser) tabs() string {
	return eval[string](b, `all("nav [data-view]").map((a) => a.dataset.view).join(" ")`)
}

// pixels reads a copy of a canvas, since Chromium warns about reading the canvas itself.
const pixels = `(canvas, width, height) => {
	const pen = new OffscreenCanvas(width, height).getContext("2d");
	pen.drawImage(canvas, 0, 0);
	return pen.getImageData(0, 0, width, height).data;
}`

// tour visits every view, in a narrow window too, where none may make the page scroll sideways.
func (b *browser) tour() {
	b.Helper()
	for _, width := range []int{390, 1280} {
		b.resize(width)
		for view := range strings.FieldsSeq(b.tabs()) {
			b.click("nav [data-view=" + view + "]")
			b.holds(`byId("view-%s").checkVisibility() && document.documentElement.scrollWidth <= innerWidth`, view)
			b.holds(`all("#choice, .document").every((e) => e.scrollWidth <= e.clientWidth)`)
			b.await(`all("canvas").filter((c) => c.checkVisibility()).every((c) => (` + pixels + `)(c, c.width, c.height).some(Boolean))`)
		}
		b.click("#theme")
	}
	b.holds(`!window.broken && all("img, script").length === 2`)
}

// lacks checks that some texts are nowhere in the page, nor in its packed data.
func (b *browser) lacks(texts ...string) {
	b.Helper()
	for _, text := range texts {
		b.holds(`!(document.documentElement.outerHTML + document.body.textContent + JSON.stringify(data)).includes(%q)`, text)
	}
}
