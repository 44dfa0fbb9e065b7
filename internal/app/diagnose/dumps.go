package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/blocked"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/dump"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/toolchain/source"
)

// pile is the goroutines that are stopped on one line of the user's, in one state.
type pile struct {
	pileKey
	creator    stack.Frame
	frames     []stack.Frame // of its largest group
	count, all int64
	minutes    int64 // the longest
	wait       blocked.Wait
	serves     bool // they answer requests
}

type pileKey struct {
	at     stack.Frame
	state  string
	hung   bool // they are tests that timed out
	leaked bool // the runtime has proved that they can never run again
}

// dumps groups the last dump of each file and process, and makes findings of the piles in them.
func (d *diagnoser) dumps(index int) {
	all := d.run.Workloads[index].Profiles
	shown := slices.DeleteFunc(slices.Clone(all), func(p run.Profile) bool {
		return slices.ContainsFunc(all, func(q run.Profile) bool { return q.Name == p.Name && q.Source == p.Source && q.At > p.At })
	})
	var piles []pile
	input.EachProfile(d.run, shown, func(p run.Profile, set *stack.Set, err error) {
		if d.unreadable(p, err) {
			return
		}
		summary, more := summarize(d.program, p, set)
		d.Dumps = append(d.Dumps, summary)
		if slices.ContainsFunc(run.LastSnapshots(all), func(q run.Profile) bool { return q.File == p.File }) {
			piles = append(piles, more...)
		}
	})
	d.reportPiles(index, piles)
}

// reportPiles makes a finding of each unusual pile that has none yet, the largest first.
func (d *diagnoser) reportPiles(index int, piles []pile) {
	slices.SortStableFunc(piles, func(a, b pile) int { return cmp.Compare(b.weight(), a.weight()) })
	for _, p := range piles {
		rule, message, advice := p.judge()
		if rule == nil {
			continue
		}
		if known := d.findingAbout(p); known != nil {
			if !p.leaked {
				continue
			}
			if known.Rule == rules.GoroutineLeak.Name {
				known.Likely = false
				continue
			}
			// What an ordinary snapshot left open is now settled.
			id := known.ID
			d.Findings = slices.DeleteFunc(d.Findings, func(f result.Finding) bool { return f.ID == id })
			delete(d.Hits, id)
		}
		if p.leaked {
			if cause, better := d.stall(p.at, p.creator); cause != "" {
				message, advice = message+": "+cause, better
			}
		}
		if rule == rules.HotSpot && (p.wait.IsLock() || p.wait == blocked.Pool) {
			if holder := d.holderOf(index, p.at); holder != "" {
				message += ", while " + holder
			}
		}
		cost := evidence.Cost{Workload: index, Kind: evidence.Parked, Site: p.at, Share: float64(p.count) / float64(p.all), Amount: float64(p.count)}
		if p.creator != p.at {
			cost.Caller = p.creator
		}
		f := d.add(&rules.Hit{Rule: rule, Costs: []evidence.Cost{cost}}, "goroutines "+d.declared(p.at))
		f.Cost, f.Message, f.Advice, f.Mechanisms, f.Likely = result.OfGoroutines, message, advice, []result.Mechanism{}, rule == rules.GoroutineLeak && !p.forever()
		d.noteGoroutines(f, p.at)
	}
}

func summarize(program *source.Program, p run.Profile, set *stack.Set) (result.Dump, []pile) {
	out := result.Dump{Source: cmp.Or(p.Name, p.File), Cause: p.Cause, Groups: []result.Goroutines{}}
	if p.Source != "" && !strings.HasPrefix(p.Source, p.Name) {
		out.Source += " (" + strings.TrimRight(p.Source, ": ") + ")"
	}
	groups := dump.Groups(set)
	for _, g := range groups {
		out.Goroutines += g.Count
	}
	deadlock := strings.Contains(p.Cause, blocked.AllAsleep)
	var piles []pile
	places := map[pileKey]int{}
	for _, g := range groups {
		at, own := evidence.Stopped(program, g)
		group := result.Goroutines{Count: g.Count, Call: call(at), State: g.State, Minutes: g.Minutes, Stack: []result.Call{}}
		group.Crashed = g.First && p.Cause != "" && !strings.HasPrefix(p.Cause, "SIGQUIT") && !deadlock && !strings.Contains(p.Cause, "test timed out")
		group.Runtime = !own && strings.HasPrefix(at.Function, "runtime.") && !group.Crashed
		for _, f := range g.Frames {
			if own && at.Function == g.Creator.Function && at.Line == g.Creator.Line && !strings.HasPrefix(f.Function, "runtime.") && !strings.Contains(f.Function, ".gowrap") {
				group.Call = call(f) // they run no code of the user's, so they go by what they were started with
			}
			group.Stack = append(group.Stack, call(f))
		}
		if g.Creator.Function != "" {
			group.CreatedBy = new(call(g.Creator))
		}
		out.Groups = append(out.Groups, group)
		if !own {
			continue
		}
		key := pileKey{at: at}
		key.state, key.leaked = g.Waiting()
		key.hung = strings.Contains(p.Cause, "test timed out") && slices.ContainsFunc(g.Frames, func(f stack.Frame) bool { return f.Function == "testing.tRunner" })
		if _, ok := places[key]; !ok {
			waiting := blocked.New(program, g)
			places[key], piles = len(piles), append(piles, pile{pileKey: key, frames: g.Frames, all: out.Goroutines, wait: waiting.Wait, serves: waiting.Serves})
			if creator, own := evidence.Stopped(program, dump.Group{Creator: g.Creator}); own {
				piles[places[key]].creator = creator
			}
		}
		p := &piles[places[key]]
		p.count, p.minutes = p.count+g.Count, max(p.minutes, g.Minutes)
	}
	return out, piles
}

func (p pile) weight() int64 {
	if p.hung {
		return p.all + p.count
	}
	return p.count
}

// forever reports whether the state itself says that the wait cannot end.
func (p pile) forever() bool {
	if strings.Contains(p.state, "no cases") {
		return p.count > 1 // one goroutine in select {} was parked on purpose
	}
	return p.leaked || (p.count > 1 && strings.Contains(p.state, "nil chan"))
}

// judge returns no rule for a pile that is nothing unusual. One dump cannot tell a leak from a pool
// of idle workers, so it says "leak" only where waiting that long has no use.
func (p pile) judge() (rule *rules.Rule, message, advice string) {
	const many, long = 10, 5
	onLock := p.wait.IsLock() || strings.Contains(p.state, "Mutex")
	how := map[string]string{"chan receive": "to receive from a channel", "chan send": "to send on a channel", "select": "in a select", "IO wait": "for the network"}[p.state]
	switch {
	case onLock:
		how = "for a lock"
	case p.wait != blocked.Active && p.wait != blocked.Forever:
		how = p.wait.String()
	case how == "" && p.state != "":
		how = "(" + p.state + ")"
	}
	verb, pronoun := "wait", "them"
	if p.count == 1 {
		verb, pronoun = "waits", "it"
	}
	message = strings.TrimSpace(fmt.Sprintf("%s %s here %s", unit.Plural(int(p.count), "goroutine"), verb, how))
	if p.minutes > 0 {
		message += ", for up to " + unit.Plural(int(p.minutes), "minute")
	}
	switch {
	case p.hung:
		return rules.HotSpot, message + ", in a test that timed out", "see what should have woken it, and where that goroutine is"
	case p.forever() && p.leaked:
		return rules.GoroutineLeak, message + ", and nothing can ever wake " + pronoun, rules.GoroutineLeak.Advice
	case p.forever(), p.state == "chan send" && p.count >= many && p.minutes >= long:
		return rules.GoroutineLeak, message, rules.GoroutineLeak.Advice
	case onLock && (p.count >= many || p.minutes > 0):
		return rules.HotSpot, message, "look for the goroutine that holds the lock, and for what that is waiting for; then hold the lock for less work"
	case p.count < many || p.count*20 < p.all:
		return nil, "", ""
	case p.state == "running" || p.state == "runnable":
		return rules.HotSpot, unit.Plural(int(p.count), "goroutine") + " are ready to run here", "bound how many run at once; a CPU profile says what they spend their time on"
	}
	return rules.HotSpot, message, p.advice()
}

// advice fits what the goroutines are blocked on.
func (p pile) advice() string {
	const again = "take another dump later, and `whet analyze` both: a leak grows"
	switch {
	case p.wait == blocked.Pool:
		return "every connection of the pool is in use: shorten the queries and transactions that hold them, or raise SetMaxOpenConns if the database has room"
	case p.wait == blocked.Semaphore, p.wait == blocked.Limit:
		return "the limit is reached: shorten the work that holds it, raise it, or refuse the excess"
	case p.wait == blocked.Send:
		return "the receiver is slower than these senders, or has gone: see what it is doing, and send in a select beside a context"
	case p.wait == blocked.WaitGroup:
		return "they wait for goroutines that they have started: see where those are"
	case blocked.Through(p.frames, "net/http.(*Client).", "google.golang.org/grpc.(*ClientConn).Invoke"):
		return "they wait for another service: give the request a timeout, and see why that service is slow"
	case blocked.Through(p.frames, "database/sql."):
		return "they wait for the database: give the query a context with a deadline, and see why it is slow"
	case p.state == "IO wait":
		return "that is healthy for connections that are kept open. If the other side can go silent, set a deadline; to be sure, " + again
	case p.state == "sleep":
		return "they sleep, as in a retry or a poll: bound how many may do so; to be sure, " + again
	case p.state == "syscall":
		return "each keeps a thread for as long as the call takes: bound how many make it at once"
	case p.serves:
		return "these are requests: see what should answer them, and wait in a select beside the request's context"
	}
	return "that is healthy for a pool of workers. If it is no pool, " + again
}
