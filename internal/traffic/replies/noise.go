package replies

import (
	"math"
	"path"
	"regexp"
	"strings"
	"time"

	"whet.example/whet/internal/traffic"
)

// The reasons for which a difference is noise.
const (
	whyVaries = "it varies in the old build too"
	whyTime   = "both are near the present; --old-copy would tell if they follow the clock"
	whyID     = "both look like generated ids"
	whyTiming = "it is a measured time"
)

// evidence is what the replies of one route have shown about one key.
type evidence struct {
	varied    int64 // the old build differed from itself
	erratic   int64 // of those, otherwise than a clock does
	offClock  int64 // the old build followed the clock, and the candidate did not
	confirmed int64 // only the candidate differed
	unchecked int64 // the candidate differed, and the old build could not be asked again
	doubtful  int64 // as unchecked, but both values look random
	excused   int64 // the candidate differed, and that was noise
	why       string

	real, noise, doubt example
}

type example struct{ request, old, new string }

// differences is how many of the candidate's replies count as different. A field that never varied
// in the old build counts at once. One that did must differ in the candidate more often than
// chance allows, so that a value which changed once does not hide a fault for good.
// checked is how often the old build gave a second reply on the route.
func (e *evidence) differences(checked int64, variesElsewhere bool) int64 {
	// Where the old build mostly repeats itself, a difference needs no second reply of its own.
	suspect := e.confirmed
	if checked > 4*e.varied {
		suspect += e.unchecked + e.doubtful
	}
	switch {
	case e.varied == 0 && variesElsewhere:
		return e.confirmed
	case e.varied == 0 && e.confirmed == 0:
		return e.unchecked
	case e.varied == 0, beyondChance(suspect, e.varied):
		return suspect
	}
	return 0
}

// wrongTimes counts the candidate's times that were far off, in a field where the old build's never were.
func (e *evidence) wrongTimes() int64 {
	if e.erratic == 0 || beyondChance(e.offClock, e.erratic) {
		return e.offClock
	}
	return 0
}

// deviations allows a false alarm about 1 time in 4,000, since many fields are tested.
const deviations = 3.5

// beyondChance is a sign test. Between equal builds, a varying field makes the candidate the odd
// one out no more often than it makes either reply of the old build.
func beyondChance(confirmed, varied int64) bool {
	return float64(confirmed-varied) > deviations*math.Sqrt(float64(confirmed+varied))
}

// varies reports whether the old build differed from itself at a key, or in the whole of its field.
func (o *Pair) varies(k key) bool {
	return o.varied[k] || (k.word > 0 && o.varied[key{k.field, k.kind, 0}])
}

// offClock reports whether the candidate's value is wrong in a field that varies only because time passes.
func (o *Pair) offClock(k key, c change) bool {
	return o.varied[k] && !o.erratic[k] && !c.keepsTime()
}

var (
	timingName = regexp.MustCompile(`(?i)(?:^|[_-])(?:took|elapsed|uptime)|^x-(?:runtime|.*-time|.*duration.*|.*latency.*)$|(?:response|process(?:ing)?|exec(?:ution)?|query)[_-]?time`)
	amount     = regexp.MustCompile(`^\d[\d.hm]*\s?(?:[nuµm]?s)?$`)
	idName     = regexp.MustCompile(`^(?i:_?id|location|.*(?:request|req|trace|span|correlation)[_-]?id)$`)
	// perRequestName is that of a value which is made anew for each reply.
	perRequestName = regexp.MustCompile(`(?i)(?:request|req|correlation|transaction)[_-]?id$|trace|span|nonce|csrf|xsrf|^set-cookie$|^cf-ray$`)
	expiryName     = regexp.MustCompile(`(?i)^exp|until|deadline`)
	hashName       = regexp.MustCompile(`(?i)hash|sum|digest|sha\d|md5|crc`)
	uuid           = regexp.MustCompile(`^[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`)
	randomWord     = regexp.MustCompile(`^(?:[0-9a-f]{12,}|[\w+/.-]{20,})$`)
	clockWord      = regexp.MustCompile(`^\d\d:\d\d:\d\d(?:\.\d+)?$`)
)

// isTiming reports whether a value says how long the server took, which is meant to change.
func (c change) isTiming() bool {
	return timingName.MatchString(c.name) && amount.MatchString(c.oldWord) && amount.MatchString(c.newWord)
}

// isNow reports whether both values follow from the clock, as a time of creation or of expiry
// does: they are not old, and too close for a wrong time zone.
func (c change) isNow() bool {
	const recent, apart = 24 * time.Hour, 10 * time.Minute
	for _, values := range [][2]string{{c.old, c.new}, {c.oldWord, c.newWord}} {
		a, b := traffic.ParseTime(values[0]), traffic.ParseTime(values[1])
		// Many a large number reads as a time to come, and the same time in another format is a change.
		if age := time.Since(a); age < recent && (age > -recent || strings.Contains(values[0], ":") || expiryName.MatchString(c.name)) && a.Sub(b).Abs() < apart && !a.Equal(b) {
			return true
		}
	}
	return false
}

// keepsTime is isNow, for values that are also in one unit.
func (c change) keepsTime() bool {
	whole := func(word string) string { before, _, _ := strings.Cut(word, "."); return before }
	return c.isNow() && (strings.Trim(c.oldWord, "0123456789.") != "" || len(whole(c.oldWord)) == len(whole(c.newWord)))
}

// isClock reports whether both words are times of day.
func (c change) isClock() bool {
	return clockWord.MatchString(c.oldWord) && clockWord.MatchString(c.newWord)
}

// ids returns the two words, or if they are URLs the last parts of their paths.
func (c change) ids() [2]string {
	isURL := func(word string) bool { return strings.HasPrefix(word, "/") || strings.Contains(word, "://") }
	oldFolder, oldID := path.Split(c.oldWord)
	newFolder, newID := path.Split(c.newWord)
	if isURL(oldFolder) && isURL(newFolder) && oldID != newID && traffic.IsID(oldID) {
		return [2]string{oldID, newID}
	}
	return [2]string{c.oldWord, c.newWord}
}

// looksGenerated is a guess, for when the old build cannot be asked again.
func (c change) looksGenerated() bool {
	const shortest = 8
	a, b := c.ids()[0], c.ids()[1]
	named := idName.MatchString(c.name)
	switch {
	case hashName.MatchString(c.name):
		return false
	case uuid.MatchString(a) && uuid.MatchString(b), named && traffic.IsID(a) && traffic.IsID(b):
		return true
	case len(a) != len(b) || len(a) < shortest:
		return false
	}
	return named || c.secret || (randomWord.MatchString(a) && randomWord.MatchString(b) && unlike(a, b) && traffic.ParseTime(a).IsZero())
}

// unlike reports whether two words of one length differ in many places, as random ones do.
func unlike(a, b string) bool {
	differing := 0
	for i := range len(a) {
		if a[i] != b[i] {
			differing++
		}
	}
	return differing*3 >= len(a)
}

// looksRandom reports whether a value in the reply to a read could be made anew each time. It could
// as well be the wrong record's id or a wrong hash, so it is neither noise nor a difference.
func (c change) looksRandom() bool {
	const shortest = 8
	a, b := c.ids()[0], c.ids()[1]
	return c.looksGenerated() && len(a) >= shortest && (len(a) != len(b) || unlike(a, b))
}

// mostAliases bounds the memory for ids that the builds gave to the same thing.
const mostAliases = 100_000

// noiseReason returns the reason that one difference of the candidate is noise, if there is one.
func (t *Comparison) noiseReason(o *Pair, k key, c change) string {
	safe := traffic.Safe(o.request.Method, o.request.Header)
	switch {
	case o.offClock(k, c):
		return ""
	case o.varies(k):
		return whyVaries
	case k.kind != kindValue:
		return ""
	case c.isTiming():
		return whyTiming
	case o.byCopy && o.checked: // a second process shows all that is noise
		return ""
	case c.keepsTime(), !o.askedAgain && c.isClock():
		return whyTime
	case t.aliases[c.ids()]:
		return whyID
	case o.checked || !c.looksGenerated():
		return ""
	case !safe || perRequestName.MatchString(c.name):
		// Later reads give these ids back, and the old build then repeats its own.
		if ids := c.ids(); !safe && len(t.aliases) < mostAliases && len(ids[0]) >= 8 && len(ids[0]) < 100 {
			t.aliases[[2]string{strings.Clone(ids[0]), strings.Clone(ids[1])}] = true
		}
		return whyID
	}
	return ""
}
