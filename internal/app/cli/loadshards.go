package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/load"
	"whet.example/whet/internal/traffic/load/kube"
)

// shardFlags spread a load over many machines.
type shardFlags struct {
	shard      shardOf
	start      startTime
	job, image string
	pods       int
}

func (s *shardFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(&s.start, "start-at", "wait until this `time`, as in 2026-03-01T14:00:00Z, Unix seconds or +90s (with --kubernetes, default +2m)")
	flags.Var(&s.shard, "shard", "send one `part` of the load, from 0/N to N-1/N, and write a result that whet analyze merges")
	flags.StringVar(&s.job, "job", "", "a `name` that tells this load's shards from another's")
	flags.IntVar(&s.pods, "kubernetes", 0, "send nothing, and print a Job that sends the load from this `number` of pods")
	flags.StringVar(&s.image, "image", "", "the `name` of the image that those pods run (default whet)")
}

// shardOf is written as 2/8.
type shardOf struct{ index, count int }

func (s *shardOf) Set(text string) error {
	index, count, _ := strings.Cut(text, "/")
	var errs [2]error
	s.index, errs[0] = strconv.Atoi(index)
	s.count, errs[1] = strconv.Atoi(count)
	switch {
	case errors.Join(errs[:]...) != nil || s.count < 1 || s.count > load.MostShards:
		return errors.New("it needs a shard's index and the number of shards, 1,000 at most, as in 0/4")
	case s.index < 0 || s.index >= s.count:
		return fmt.Errorf("shards count from 0, so these are 0/%d to %d/%[1]d", s.count, s.count-1)
	}
	return nil
}

func (s *shardOf) String() string {
	if s.count == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.index, s.count)
}

func (*shardOf) Type() string { return "part" }

// startTime is a moment. One with no zone is refused, since machines differ in theirs.
type startTime struct {
	at       time.Time
	relative bool
}

func (s *startTime) Set(text string) error {
	if seconds, err := strconv.ParseFloat(strings.TrimPrefix(text, "@"), 64); err == nil && text[0] != '+' && seconds > 1e9 && seconds < 1e14 {
		*s = startTime{at: time.UnixMilli(int64(seconds * 1e3)).UTC()}
		return nil
	}
	if wait, err := time.ParseDuration(text); err == nil && wait >= 0 {
		*s = startTime{time.Now().Add(wait).UTC(), true}
		return nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00"} {
		if at, err := time.Parse(layout, strings.ToUpper(strings.Replace(text, " ", "T", 1))); err == nil {
			*s = startTime{at: at.UTC()}
			return nil
		}
	}
	return errors.New("it needs a date and a time with its zone, such as 2026-03-01T14:00:00Z; or Unix seconds; or a time from now, such as +90s")
}

func (s *startTime) String() string {
	if s.at.IsZero() {
		return ""
	}
	return s.at.Format(time.RFC3339Nano)
}

func (*startTime) Type() string { return "time" }

// A start outside these is more likely a mistake, or an old manifest, than a wish for load now.
const (
	latestStart   = 10 * time.Minute
	furthestStart = 30 * 24 * time.Hour
)

func (s *shardFlags) check(cmd *cobra.Command, f *loadFlags) error {
	inPods, shards := cmd.Flags().Changed("kubernetes"), max(s.pods, s.shard.count)
	switch {
	case inPods && (s.pods < 1 || s.pods > load.MostShards):
		return fault.New("--kubernetes must be from 1 to 1,000").Try("give the number of pods")
	case inPods && s.shard.count > 0:
		return fault.New("--shard does not go with --kubernetes, which gives each pod its own").Try("give one of them")
	case !inPods && s.image != "":
		return fault.New("--image is for the pods of --kubernetes").Try("add --kubernetes N")
	case shards == 0 && s.job != "":
		return fault.New("--job names a load that has shards").Try("add --shard I/N or --kubernetes N")
	case s.job != "" && !kube.ValidName(s.job):
		return fault.New("%q cannot name a job", s.job).Try("use up to 52 small letters, digits and hyphens, with no hyphen at either end")
	case f.Connections > 0 && f.Connections < shards:
		return fault.New("-c %d is for the whole load, and leaves some of its %d shards no connection", f.Connections, shards).Try("raise -c, or use fewer shards")
	case s.start.relative && s.shard.count > 0:
		return fault.New("a time from now is another time on each machine").
			Try("give every shard the same one, such as --start-at %s", s.start.at.Format(time.RFC3339))
	case s.start.at.IsZero():
	case time.Since(s.start.at) > latestStart, inPods && !s.start.relative && time.Since(s.start.at) > 0:
		return fault.New("--start-at %s has passed: it is now %s", &s.start, time.Now().UTC().Format(time.RFC3339)).
			Try("check its zone and this machine's clock; for a Job, print its manifest again")
	case time.Until(s.start.at) > furthestStart:
		return fault.New("--start-at is more than 30 days away").Try("check its date; a number counts seconds, not milliseconds")
	}
	return nil
}

// maskedURL is the load's URL with no secret in it.
func (f *loadFlags) maskedURL() string {
	masked := traffic.Masker{}.URI(maskURL(f.url))
	origin := len(masked)
	scheme, _, hasScheme := strings.Cut(masked, "://")
	start := 0
	if hasScheme && !strings.ContainsAny(scheme, "/?") {
		start = len(scheme) + len("://")
	}
	if end := strings.IndexAny(masked[start:], "/?"); end >= 0 {
		origin = start + end
	}
	// A user's name with no password is often a token.
	return masked[:start] + masked[start+strings.LastIndexByte(masked[start:origin], '@')+1:origin] + traffic.MaskTokens(masked[origin:])
}

// split makes the load one shard's, if that was asked for.
func (s *shardFlags) split(o *load.Options, f *loadFlags) {
	if s.shard.count == 0 {
		return
	}
	subject := o.Source.Requests[0].Method + " " + f.maskedURL()
	if f.targets != "" || len(f.mix) > 0 {
		subject = strings.TrimSuffix(unit.Plural(len(o.Source.Requests), "target")+" at "+f.maskedURL(), " at ")
	}
	if f.Connections == 0 { // the default is one machine's
		o.Connections *= s.shard.count
	}
	o.Split(s.shard.index, load.Plan{Name: s.job, Subject: subject, Shards: s.shard.count, Start: s.start.at})
	f.note("%s", o.Shard.Announcement())
}
