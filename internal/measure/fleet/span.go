package fleet

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"whet.example/whet/internal/base/fault"
)

const (
	day = 24 * time.Hour
	// longestQuery is Pyroscope's usual limit. Parca has none, but gives up on an answer after a minute.
	longestQuery = day
	longestSpan  = 92 * day
	// shortestQuery ends the halving of a range that a store keeps refusing.
	shortestQuery = time.Minute
)

// Span is the time from Since up to, and not including, Until.
type Span struct{ Since, Until time.Time }

func (s Span) length() time.Duration { return s.Until.Sub(s.Since) }

// Earlier is the same span, some time before.
func (s Span) Earlier(by time.Duration) Span { return Span{s.Since.Add(-by), s.Until.Add(-by)} }

func (s Span) String() string { return "from " + clock(s.Since) + " to " + clock(s.Until) }

func clock(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Check refuses a span that no store could answer for.
func (s Span) Check(now time.Time) error {
	switch {
	case s.Since.After(now):
		return fault.New("the range starts in the future, at %s", clock(s.Since)).Try("check the date and its zone; a time with no zone is local")
	case s.length() <= 0:
		return fault.New("the range %s is empty", s).Try("--since is the earlier time, as in --since 2h --until 1h")
	case s.Since.Unix() <= 0:
		return fault.New("the range starts before 1970").Try("check the date")
	case earliest(s.Until, now).Sub(s.Since) > longestSpan:
		return fault.New("the range %s is longer than %d days", s, longestSpan/day).Try("pull a shorter one: an hour of a busy service is usually enough")
	}
	return nil
}

var daysAndWeeks = regexp.MustCompile(`^(\d{1,4}(?:\.\d+)?)([dw])(.*)$`)

// ParseAge reads a length of time as Go writes it, or with days or weeks first, as in 1d12h.
func ParseAge(text string) (time.Duration, bool) {
	var days time.Duration
	if m := daysAndWeeks.FindStringSubmatch(text); m != nil {
		n, _ := strconv.ParseFloat(m[1], 64) // the pattern has checked it
		days = time.Duration(n * float64(day))
		if m[2] == "w" {
			days *= 7
		}
		text = m[3]
		if text == "" {
			return days, true
		}
	}
	rest, err := time.ParseDuration(text)
	return days + rest, err == nil && rest >= 0 && days+rest >= 0
}

// ParseTime reads a time that long ago, a date with or without a time and a zone, Unix time, or a word for one.
func ParseTime(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	year, month, date := now.Date()
	switch word := strings.ToLower(text); word {
	case "now":
		return now, nil
	case "today":
		return time.Date(year, month, date, 0, 0, 0, 0, now.Location()), nil
	case "yesterday":
		return time.Date(year, month, date-1, 0, 0, 0, 0, now.Location()), nil
	default:
		if age, ok := ParseAge(strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(word, "now"), "-"), " ago")); ok {
			return now.Add(-age), nil
		}
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && n > 0 && len(text) == 10 {
		return time.Unix(n, 0), nil
	} else if err == nil && n > 0 && len(text) == 13 {
		return time.UnixMilli(n), nil
	}
	text = strings.Replace(strings.ToUpper(text), " UTC", "Z", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return t.Truncate(time.Millisecond), nil
		}
	}
	return time.Time{}, errors.New("it needs a time ago such as 90m or 7d, a date such as 2026-03-01 or 2026-03-01T14:00Z, today or yesterday")
}
