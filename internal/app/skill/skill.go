// Package skill holds the Agent Skill that teaches a coding agent to use whet, and installs it.
package skill

import (
	"bytes"
	_ "embed"
	"io"
	"os"
	"path/filepath"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/base/fault"
)

// Text is SKILL.md. The specification wants its folder to have the skill's name.
//
//go:embed whet/SKILL.md
var Text string

// Folders are where agents look for skills, under a project or a home folder. The first is Claude Code's, and the others share the second.
var Folders = []string{filepath.Join(".claude", "skills"), filepath.Join(".agents", "skills")}

// Install writes the skill into some folders of skills, and returns its files. Unless replace is set,
// it writes nothing if one has another text, which the user may have edited.
func Install(folders []string, replace bool) (paths []string, err error) {
	for _, folder := range folders {
		path := filepath.Join(folder, "whet", "SKILL.md")
		old, err := os.ReadFile(path)
		if err == nil && !replace && string(bytes.ReplaceAll(old, []byte("\r\n"), []byte("\n"))) != Text {
			return nil, fault.New("%s is there already, with another text", path).Try("add --force to replace it; `whet skill` prints the new text")
		}
		paths = append(paths, path)
	}
	for _, path := range paths {
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if err == nil {
			err = edit.Stream(path, func(to io.Writer) error {
				_, err := io.WriteString(to, Text)
				return err
			})
		}
		if err != nil {
			return nil, fault.New("cannot install the skill: %v", err).Try("name a folder that you can write to")
		}
	}
	return paths, nil
}
