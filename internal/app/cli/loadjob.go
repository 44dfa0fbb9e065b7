package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/load"
	"whet.example/whet/internal/traffic/load/kube"
)

// usualLead is the time for the manifest to be applied, and for its pods to start.
const usualLead = 2 * time.Minute

var imageName = regexp.MustCompile(`^\w[\w.:/-]*(?:@\w+:[0-9a-fA-F]+)?$`)

// printJob writes the Job that sends a load from many pods.
func (a *app) printJob(f *loadFlags, s *shardFlags, o *load.Options) error {
	start := cmp.Or(s.start.at, time.Now().Add(usualLead).UTC())
	if s.start.relative || s.start.at.IsZero() {
		start = start.Round(time.Second)
	}
	job := &kube.Job{Name: cmp.Or(s.job, start.Format("whet-load-20060102-150405")), Secret: cmp.Or(s.job, "whet-load"), Image: cmp.Or(s.image, "whet"), Pods: s.pods}
	if !imageName.MatchString(job.Image) {
		return fault.New("--image is not the name of an image").Try("write it like REGISTRY/team/whet:v1, with no credentials")
	}
	if o.Duration > 0 {
		job.Deadline = time.Until(start) + latestStart + o.Duration + o.Timeout + time.Minute
	}
	job.Add("--job=" + job.Name)
	job.Add("--start-at=" + start.Format(time.RFC3339Nano))
	if o.Timeout != requestTimeout {
		job.Add("--timeout=" + o.Timeout.String())
	}
	if err := f.passTo(job); err != nil {
		return err
	}
	job.Steps = jobSteps(job, start)
	manifest, err := job.Manifest()
	if err != nil {
		return err
	}
	if s.image == "" {
		f.note("the pods run an image named whet; build it from whet's Dockerfile, and name yours with --image")
	}
	if host := o.Source.Requests[0].Origin.Hostname(); isLoopback(host) {
		f.note("in a pod, %s is the pod itself; give an address that pods can reach, such as a Service's name", host)
	}
	doc := result.Kubernetes{Job: job.Name, Start: start, Manifest: manifest, Needs: append([]result.Need{}, job.Needs...)}
	if len(job.Needs) > 0 {
		doc.Secret = job.Secret
		f.note("the pods need the Secret %s; the top of the manifest has the command that makes it", job.Secret)
	}
	f.note("the load starts at %s, in %s", start.Format(time.RFC3339), unit.Wait(time.Until(start)))
	if !a.json {
		_, err = io.WriteString(a.out.Out, manifest)
		return err
	}
	return a.emit(map[string]any{"schema": result.Schema, "kubernetes": doc})
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host) // a name is no address
	return host == "localhost" || address.IsLoopback()
}

func jobSteps(job *kube.Job, start time.Time) (steps []string) {
	if len(job.Needs) > 0 {
		steps = []string{"First make the Secret, with the real values in place of the words in capitals:", "  kubectl create secret generic " + job.Secret}
	}
	for _, n := range job.Needs {
		source := "--from-literal=" + n.Key + "=" + strings.ToUpper(strings.ReplaceAll(n.Of, " ", "-"))
		if n.File != "" {
			source = "--from-file=" + n.Key + "=" + redact.Text(n.File)
		}
		if strings.ContainsFunc(source, func(r rune) bool { return !plainInShell.MatchString(string(r)) }) {
			source = "'" + strings.ReplaceAll(source, "'", `'\''`) + "'"
		}
		steps[1] += " " + source
	}
	return append(steps,
		fmt.Sprintf("Apply this before %s. When the Job has ended, merge its pods' results:", start.Format(time.RFC3339)),
		"  kubectl logs -l job-name="+job.Name+" --tail=-1 | whet analyze")
}

var plainInShell = regexp.MustCompile(`[\w=:,./-]`)

// plainHeaders never hold a secret. Any other may, whatever its name.
var plainHeaders = []string{"accept", "accept-encoding", "accept-language", "cache-control", "connection", "content-encoding", "content-type", "host", "user-agent"}

// passTo gives the pods the flags of the load. All that may hold a secret goes by way of the Job's Secret.
func (f *loadFlags) passTo(job *kube.Job) (err error) {
	if f.Socket != "" {
		return fault.New("a pod cannot reach a socket on this machine").Try("leave out --unix-socket, and give the service's address in the cluster")
	}
	f.set.VisitAll(func(flag *pflag.Flag) {
		name, value := flag.Name, flag.Value.String()
		switch start := "--" + name + "="; {
		case !flag.Changed || value == "":
		case name == "header":
			f.passHeaders(job)
		case name == "login" || name == "mix":
			err = cmp.Or(err, passSteps(job, name, flag.Value.(pflag.SliceValue).GetSlice()))
		case name == "buckets":
			job.Add(start + strings.Trim(value, "[]"))
		case name == "body":
			job.AddFile("--body-file=", result.Need{Key: name, Of: "the body"})
		case (name == "basic" || name == "bearer") && value[0] == '@':
			job.AddFile(start+"@", result.Need{Key: name, Of: "the credentials", File: value[1:]})
		case name == "basic" || name == "bearer":
			job.AddFile(start+"@", result.Need{Key: name, Of: map[string]string{"basic": "user:password", "bearer": "the token"}[name]})
		case slices.Contains([]string{"body-file", "targets", "csv", "protoset", "cacert", "cert", "key"}, name):
			job.AddFile(start, result.Need{Key: name, Of: "the file of --" + name, File: value})
		case redact.Text(value) != value:
			job.AddValue(start, result.Need{Key: name, Of: "the " + name})
		default:
			job.Add(start + value)
		}
	})
	if f.url != "" && (f.maskedURL() != f.url || !traffic.IsPlainURL(f.url)) {
		job.AddValue("", result.Need{Key: "url", Of: "the URL"})
	} else if f.url != "" {
		job.Add(f.url)
	}
	return cmp.Or(err, f.checkFiles(job.Needs))
}

func passSteps(job *kube.Job, name string, steps []string) error {
	for i, text := range steps {
		if step, _ := traffic.ParseStep(text, slices.Concat(traffic.LoginKeys, traffic.MixKeys)); step.BodyFile != "" { // it has been checked
			return fault.New("step %d of --%s takes its body from a file, which the pods would not have", i+1, name).Try("give the body in the step")
		}
		job.AddValue("--"+name+"=", result.Need{Key: fmt.Sprint(name, "-", i+1), Of: fmt.Sprintf("the JSON of %s step %d", name, i+1)})
	}
	return nil
}

func (f *loadFlags) passHeaders(job *kube.Job) {
	for i, line := range f.headers {
		name, value, _ := strings.Cut(line, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if value == "" || (slices.Contains(plainHeaders, strings.ToLower(name)) && traffic.Masker{}.Text(value) == value) {
			job.Add("--header=" + line)
		} else {
			job.AddValue("--header="+name+": ", result.Need{Key: fmt.Sprint("secret-header-", i+1), Of: "the value of " + name})
		}
	}
}

var bodyInFile = regexp.MustCompile(`(?m)^\s*@`)

// checkFiles refuses files that would not reach the pods, and makes the paths of the rest absolute.
func (f *loadFlags) checkFiles(needs []result.Need) error {
	size := int64(len(f.body))
	for i, n := range needs {
		if n.File == "" {
			continue
		}
		info, err := os.Stat(n.File)
		if err != nil || !info.Mode().IsRegular() {
			return fault.New("%s is not a file that kubectl can read for the pods", n.File).Try("save it to a file first")
		}
		needs[i].File, _ = filepath.Abs(n.File) // it was read from there
		size += info.Size()
		if size > kube.LargestSecret {
			return fault.New("the pods get their files from a Secret, and with %s these are over its limit of 1 MiB", n.File).
				Try("use a part of it, since requests are repeated; --targets may also be compressed with gzip")
		}
		if text, _ := traffic.ReadText(n.File); n.Key == "targets" && f.url == "" && bodyInFile.MatchString(text) {
			return fault.New("%s takes bodies from other files, which the pods would not have", n.File).Try("write the targets as JSON, which holds their bodies")
		}
	}
	return nil
}
