package cli

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/load"
	"whet.example/whet/internal/traffic/rpc"
)

// registerScenario adds the flags for a log-in, a mix of requests, and gRPC.
func (f *loadFlags) registerScenario() {
	s := f.set
	s.StringArrayVar(&f.login, "login", nil, "a `step` that logs in first, as JSON with url, method, header, body and keep; may be repeated")
	s.StringArrayVar(&f.mix, "mix", nil, "a `step` of a weighted mix, as JSON with url, method, header, body and weight; may be repeated")
	s.StringVar(&f.protoset, "protoset", "", "a `file` with a descriptor set, for a gRPC server that has no reflection")
	s.IntVar(&f.mostReplies, "max-replies", 0, "end a gRPC stream after this `number` of replies, and count it as OK")
}

// steps reads the values of --login or --mix.
func (f *loadFlags) steps(name string, texts, keys []string) (steps []traffic.Step, err error) {
	for i, text := range texts {
		step, err := traffic.ParseStep(text, keys)
		if err != nil {
			return nil, fault.About(fmt.Sprintf("step %d of --%s", i+1, name), err)
		}
		if err := step.Complete(traffic.ServerOf(f.url)); err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	return steps, nil
}

// newLogin returns the log-in, or nil if there is none. Its steps get those of the load's headers that do not need it.
func (f *loadFlags) newLogin(header http.Header, table *traffic.Table) (*traffic.Login, error) {
	steps, err := f.steps("login", f.login, traffic.LoginKeys)
	if err != nil {
		return nil, err
	}
	for i := range steps {
		origin, err := steps[i].Origin()
		if err != nil {
			return nil, err
		}
		shared := http.Header{}
		for name, values := range f.headerFor(origin, header) {
			if !slices.ContainsFunc(values, traffic.UsesLogin) {
				shared[name] = values
			}
		}
		steps[i].Inherit(shared, nil)
	}
	return traffic.NewLogin(steps, table)
}

// mixed returns the targets of --mix.
func (f *loadFlags) mixed() (targets []traffic.Target, err error) {
	switch {
	case f.targets != "":
		return nil, fault.New("a mix does not go with --targets").Try("give one of them")
	case f.method != "" || f.body != "" || f.bodyFile != "":
		return nil, fault.New("each step of a mix has its own method and body, so -X, --body and --body-file do not apply").Try("give them in the steps")
	case strings.TrimSuffix(strings.TrimSpace(f.url), "/") != traffic.ServerOf(f.url):
		return nil, fault.New("with a mix, the URL names only the server, and this one has a path").Try("put each whole path in its step")
	}
	steps, err := f.steps("mix", f.mix, traffic.MixKeys)
	for _, step := range steps {
		targets = append(targets, step.Target)
	}
	return targets, err
}

// codec returns what a source needs for its gRPC calls, or nil if it has none.
func (f *loadFlags) codec(source *traffic.Source) (load.Codec, error) {
	hasCalls := source.HasGRPC() || (source.Login != nil && slices.ContainsFunc(source.Login.Steps, (*traffic.Source).HasGRPC))
	switch {
	case !hasCalls && (f.protoset != "" || f.mostReplies != 0):
		return nil, fault.New("--protoset and --max-replies are for gRPC calls, and the load has none").
			Try("write the URL as grpc://HOST:PORT/package.Service/Method, or grpcs:// with TLS")
	case !hasCalls:
		return nil, nil
	case f.mostReplies < 0:
		return nil, fault.New("--max-replies cannot be negative").Try("leave it out to read each stream to its end")
	}
	return rpc.New(f.protoset, f.mostReplies)
}
