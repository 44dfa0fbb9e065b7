package push

import (
	"context"
	"strconv"
	"strings"
	"time"

	"whet.example/whet/internal/app/analyze"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fleet"
	"whet.example/whet/internal/measure/run"
)

// Request asks for the profiles of a run, or of saved files, to be sent to a store.
type Request struct {
	Paths   []string // none for the latest run
	Kinds   []string
	Service string
	Labels  []fleet.Label
	Stamp   string // the time to file them under, or "run" for when the run was stored
	// OpenStore is called only once there is something to send.
	OpenStore func(context.Context) (*fleet.Store, error)
}

// Result is what was sent. Run is nil for saved files.
type Result struct {
	Run    *result.Run
	Pushed *result.Pushed
}

// Run sends one merged profile of each kind.
func Run(ctx context.Context, s *project.Session, req Request) (res Result, err error) {
	in, err := analyze.Gather(ctx, s, req.Paths)
	if err != nil {
		return res, err
	}
	defer in.Close()
	if len(in.Runs) > 0 && len(req.Paths) > 1 {
		return res, fault.New("a run cannot be pushed together with anything else").Try("push each by itself")
	}
	r, err := in.AsRun(ctx, s.Progress)
	if err != nil {
		return res, err
	}
	if r.Kind == run.Pull && len(req.Paths) == 0 {
		return res, fault.New("the latest run, %s, was pulled from a store, where it would count twice", r.ID).Try("name the run to push; `whet runs` lists them")
	}
	at, err := stampTime(req.Stamp, r)
	if err != nil {
		return res, err
	}
	upload, err := prepare(ctx, r, req.Kinds)
	if err != nil {
		return res, err
	}
	store, err := req.OpenStore(ctx)
	if err != nil {
		return res, err
	}
	defer store.Close()
	if o := r.Origin; o != nil && o.URL == redact.Text(store.Address()) && strings.Contains(o.Selector, strconv.Quote(req.Service)) {
		return res, fault.New("run %s was pulled from this service in this store, where it would count twice", r.ID).Try("give another --service, or another store")
	}
	if len(in.Runs) > 0 {
		res.Run = project.Describe(r)
	}
	res.Pushed, err = store.Push(ctx, upload, req.Service, req.Labels, at)
	return res, err
}

func stampTime(stamp string, r *run.Run) (time.Time, error) {
	now := time.Now().Truncate(time.Millisecond)
	if stamp == "run" && r.Created.IsZero() {
		return now, fault.New("--stamp run needs a stored run, and these are files").Try("give a time such as 20m or 2026-03-01T14:00Z")
	} else if stamp == "run" {
		return r.Created.Truncate(time.Millisecond), nil
	}
	at, err := fleet.ParseTime(stamp, now)
	if err != nil {
		return at, fault.New("%q is no time for --stamp", stamp).Try("%v", err)
	} else if at.After(now.Add(time.Minute)) || at.Unix() <= 0 {
		return at, fault.New("--stamp %s is in the future, or before 1970", stamp).Try("check the date and its zone; a time with no zone is local")
	}
	return at, nil
}
