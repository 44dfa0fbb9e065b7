// Package kube writes the Kubernetes Job that sends a load from many pods. It contacts no cluster.
package kube

import (
	_ "embed"
	"regexp"
	"strconv"
	"strings"
	"text/template"
	"time"

	"whet.example/whet/internal/formats/result"
)

// Job is an Indexed Job, each of whose pods runs one shard.
type Job struct {
	Name, Image string
	Pods        int
	Deadline    time.Duration // from its creation; zero for none
	Steps       []string      // commands for the user, which head the manifest
	Secret      string        // the name of the one that holds the Needs
	Needs       []result.Need

	args []string
}

// LargestSecret is the most that Kubernetes lets a Secret hold.
const LargestSecret = 1 << 20

const mountPath = "/etc/whet"

// A pod's host name is the Job's name and its index, and has 63 characters at most.
var namePattern = regexp.MustCompile(`^[a-z0-9](?:[-a-z0-9]{0,50}[a-z0-9])?$`)

// ValidName reports whether a Job can have this name.
func ValidName(name string) bool { return namePattern.MatchString(name) }

// literal keeps Kubernetes from expanding $(NAME) in an argument.
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// Add passes an argument to whet as it is.
func (j *Job) Add(arg string) { j.args = append(j.args, literal(arg)) }

// AddFile passes an argument that ends in the path of a file from the Secret.
func (j *Job) AddFile(start string, n result.Need) {
	j.Needs = append(j.Needs, n)
	j.Add(start + mountPath + "/" + n.Key)
}

// AddValue passes an argument that ends in a value from the Secret.
func (j *Job) AddValue(start string, n result.Need) {
	n.Variable = "WHET_" + strings.ToUpper(strings.ReplaceAll(n.Key, "-", "_"))
	j.Needs, j.args = append(j.Needs, n), append(j.args, literal(start)+"$("+n.Variable+")")
}

//go:embed job.yaml.tmpl
var manifest string

// Manifest returns the Job as YAML.
func (j *Job) Manifest() (string, error) {
	var values, files []result.Need
	for _, n := range j.Needs {
		if n.Variable != "" {
			values = append(values, n)
		} else {
			files = append(files, n)
		}
	}
	t, err := template.New("job").Funcs(template.FuncMap{
		// Go's escapes are all YAML's too, and in ASCII nothing can pass for a line break.
		"quote":   strconv.QuoteToASCII,
		"comment": comment,
	}).Parse(manifest)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = t.Execute(&text, map[string]any{
		"Job": j, "Args": j.args, "Values": values, "Files": files, "MountPath": mountPath, "Deadline": int64(j.Deadline.Seconds()),
	})
	return text.String(), err
}

// comment keeps text on its line.
func comment(text string) string {
	return strings.Map(func(r rune) rune {
		if !strconv.IsPrint(r) {
			return '?'
		}
		return r
	}, text)
}
