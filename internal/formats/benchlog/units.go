package benchlog

import (
	"bytes"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/perf/benchfmt"
)

// Unit is what the output says of a unit, in lines such as "Unit binary-bytes assume=exact better=lower".
type Unit struct {
	Exact  bool   // measuring again gives the same value
	Better string // "higher", "lower", or empty if it is not stated
}

// Units holds them by base unit, as in Result.Metrics.
type Units map[string]Unit

var unitLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:^|[\s|>,"])(Unit\s+[^\s",]+(?:\s+[\w-]+=[\w-]+)+)`)
})

// UnitLine returns the statement about a unit that a line of output holds, with a line feed, or "".
func UnitLine(line string) string {
	if !strings.Contains(line, "Unit") {
		return ""
	}
	if m := unitLine().FindStringSubmatch(line); m != nil {
		return m[1] + "\n"
	}
	return ""
}

// ParseUnits reads the statements about units in texts of the standard format. Where two disagree, the first counts.
func ParseUnits(texts ...[]byte) Units {
	units := Units{}
	for reader := benchfmt.NewReader(bytes.NewReader(bytes.Join(texts, []byte("\n"))), ""); reader.Scan(); {
		stated, ok := reader.Result().(*benchfmt.UnitMetadata)
		if !ok {
			continue
		}
		u := units[stated.Unit]
		switch stated.Key {
		case "assume":
			u.Exact = stated.Value == "exact"
		case "better":
			u.Better = stated.Value
		}
		units[stated.Unit] = u
	}
	return units
}
