// Notices prints the licences of all that is linked into a program on any released platform: its
// modules, and Go itself. It fails if one of them has none.
package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

func main() {
	err := errors.New("usage: notices PACKAGE")
	if len(os.Args) == 2 {
		err = write(os.Stdout, ".", os.Args[1])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "notices:", err)
		os.Exit(1)
	}
}

// A platform can bring a module of its own, as Windows does for cobra.
var (
	systems       = []string{"linux", "darwin", "windows"}
	architectures = []string{"amd64", "arm64"}
)

// component is a module or Go, and the folders of those of its packages that are linked in.
type component struct {
	root    string
	folders map[string]bool
}

func write(w io.Writer, dir, program string) error {
	components, err := linked(dir, program)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	text.WriteString("This program includes the software below, under these licences.\n")
	rule := strings.Repeat("=", 80)
	for _, name := range slices.Sorted(maps.Keys(components)) {
		c := components[name]
		files, err := c.notices()
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		for _, file := range files {
			content, err := os.ReadFile(filepath.Join(c.root, file))
			if err != nil {
				return err
			}
			fmt.Fprintf(&text, "\n%s\n%s: %s\n%s\n\n%s\n", rule, name, filepath.ToSlash(file), rule, bytes.TrimRight(content, "\r\n"))
		}
	}
	_, err = text.WriteTo(w)
	return err
}

func goCommand(dir string, env []string, args ...string) ([]byte, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w", args[0], err)
	}
	return out, nil
}

// linked returns the components by name and version.
func linked(dir, program string) (map[string]component, error) {
	env, err := goCommand(dir, nil, "env", "GOVERSION", "GOROOT")
	if err != nil {
		return nil, err
	}
	version, root, _ := strings.Cut(strings.TrimSpace(string(env)), "\n")
	components := map[string]component{}
	for _, system := range systems {
		for _, architecture := range architectures {
			out, err := goCommand(dir, []string{"CGO_ENABLED=0", "GOOS=" + system, "GOARCH=" + architecture}, "list", "-deps", "-json=Dir,Module", program)
			if err != nil {
				return nil, err
			}
			for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
				var p struct {
					Dir    string
					Module *struct {
						Path, Version, Dir string
						Main               bool
					}
				}
				if err := decoder.Decode(&p); err != nil {
					return nil, err
				}
				name, c := "The Go runtime and standard library, "+version, component{root, map[string]bool{}}
				if m := p.Module; m != nil && m.Main {
					continue
				} else if m != nil {
					name, c.root = m.Path+" "+m.Version, m.Dir
				}
				if _, known := components[name]; !known {
					components[name] = c
				}
				components[name].folders[p.Dir] = true
			}
		}
	}
	return components, nil
}

var (
	licence = regexp.MustCompile(`(?i)^(licen[cs]e|unlicense|copying)([-._].*)?$`)
	notice  = regexp.MustCompile(`(?i)^(notice|patents|copyright)([-._].*)?$`)
)

// notices lists the files that cover the linked packages, from each one's folder up to the root:
// a part that was taken from elsewhere often has a licence of its own.
func (c component) notices() ([]string, error) {
	folders := map[string]bool{".": true}
	for folder := range c.folders {
		rel, err := filepath.Rel(c.root, folder)
		if err != nil || !filepath.IsLocal(rel) {
			return nil, fmt.Errorf("%s is not in its module's folder: build with -mod=mod", folder)
		}
		for ; rel != "."; rel = filepath.Dir(rel) {
			folders[rel] = true
		}
	}
	var files []string
	licensed := false
	for folder := range folders {
		entries, err := os.ReadDir(filepath.Join(c.root, folder))
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			name := entry.Name()
			if entry.IsDir() || filepath.Ext(name) == ".go" || (!licence.MatchString(name) && !notice.MatchString(name)) {
				continue
			}
			files, licensed = append(files, filepath.Join(folder, name)), licensed || (folder == "." && licence.MatchString(name))
		}
	}
	if !licensed {
		return nil, fmt.Errorf("there is no licence in %s, so it cannot be released; if that is Go's, use a toolchain from go.dev", c.root)
	}
	slices.SortFunc(files, func(a, b string) int {
		return cmp.Or(cmp.Compare(filepath.Dir(a), filepath.Dir(b)), cmp.Compare(a, b))
	})
	return files, nil
}
