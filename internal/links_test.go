package internal

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	fencedCode = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	inlineCode = regexp.MustCompile("`[^`\n]*`")
	link       = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// GitHub drops these characters when it makes an anchor of a heading.
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestLinksOfTheManualResolve(t *testing.T) {
	root := os.DirFS("..")
	pages := []string{"README.md", "CHANGELOG.md"}
	for _, folder := range []string{"docs", "examples"} {
		err := fs.WalkDir(root, folder, func(name string, _ fs.DirEntry, err error) error {
			if path.Ext(name) == ".md" {
				pages = append(pages, name)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}

	checked := 0
	for _, page := range pages {
		prose := inlineCode.ReplaceAllString(withoutCodeBlocks(t, root, page), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			target := match[1]
			if strings.Contains(target, "://") {
				continue
			}
			checked++
			file, anchor, hasAnchor := strings.Cut(target, "#")
			if file == "" {
				file = path.Base(page)
			}
			file = path.Join(path.Dir(page), file)
			if _, err := fs.Stat(root, file); err != nil {
				t.Errorf("%s links to %s: %v", page, target, err)
			} else if hasAnchor && !slices.Contains(anchorsOf(withoutCodeBlocks(t, root, file)), anchor) {
				t.Errorf("%s links to %s, but there is no such heading", page, target)
			}
		}
	}
	if checked == 0 {
		t.Error("no link was found")
	}
}

func withoutCodeBlocks(t *testing.T, root fs.FS, page string) string {
	t.Helper()
	text, err := fs.ReadFile(root, page)
	if err != nil {
		t.Fatal(err)
	}
	return fencedCode.ReplaceAllString(strings.ReplaceAll(string(text), "\r\n", "\n"), "")
}

func anchorsOf(page string) []string {
	var anchors []string
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(match[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}
