package load

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"whet.example/whet/internal/base/fault"
)

// A shard's result travels in its log, as lines of the form
//
//	whet-shard:VERSION:INDEX/SHARDS:ID:SECTION:PIECE/PIECES:DATA:
//
// Each stands alone, so that lines may be prefixed, wrapped, interleaved or in any order. A section's
// data is gzipped JSON in base64, and the ID is a sum of the totals. The totals come last and are
// a few lines, because `kubectl logs` with a selector shows only the last ten.
const (
	mark          = "whet-shard:"
	recordVersion = 1
	totals        = "totals"
	seconds       = "seconds"
	routesSection = "routes"

	// pieceSize keeps a line within one atomic write to a pipe, and below where runtimes split lines.
	pieceSize = 3800
	// secondsSize keeps a long load's log well below the 10 MiB at which a kubelet rotates it.
	secondsSize = 2 << 20

	largestSection = 64 << 20
	largestText    = 1 << 30
)

func (o *outcome) lines(each []secondCounts) (lines []string) {
	size := func() (n int) {
		for _, s := range each {
			n += len(s.Latencies)
		}
		return n
	}
	for precision := secondBits - 1; precision >= 3 && size() > secondsSize; precision-- {
		for i := range each {
			each[i].Latencies = each[i].Latencies.coarser(precision)
		}
	}
	sections := map[string]string{totals: encode(o), seconds: encode(append([]secondCounts{}, each...))}
	if len(o.routes) > 0 {
		sections[routesSection] = encode(o.routes)
	}
	id := idOf(sections[totals])
	for _, name := range []string{seconds, routesSection, totals} {
		pieces := slices.Collect(slices.Chunk([]byte(sections[name]), pieceSize))
		for i, data := range pieces {
			lines = append(lines, fmt.Sprintf("%s%d:%d/%d:%s:%s:%d/%d:%s:", mark, recordVersion, o.Index, o.Plan.Shards, id, name, i+1, len(pieces), data))
		}
	}
	return lines
}

func idOf(data string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(data))) }

func encode(value any) string {
	var data bytes.Buffer
	packer := gzip.NewWriter(&data)
	_ = json.NewEncoder(packer).Encode(value) // it is plain data, and a Buffer cannot fail
	_ = packer.Close()
	return base64.RawURLEncoding.EncodeToString(data.Bytes())
}

func decode(text string, into any) bool {
	r, err := gzip.NewReader(base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(text)))
	if err != nil {
		return false
	}
	// One that is cut off here is no JSON.
	data, err := io.ReadAll(io.LimitReader(r, min(largestSection, int64(len(text))*300)))
	return err == nil && json.Unmarshal(data, into) == nil
}

// piecePattern also matches a line that was cut short, and the start of one of a later version.
var piecePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^` + mark + `(\d{1,4}):(?:(\d{1,4}/\d{1,4}):([0-9a-f]{12}):([a-z]{1,16}):(\d{1,6})/(\d{1,6}):)?`)
})

// Reader finds the results of shards in logs.
type Reader struct {
	Started bool // some shard said that it began

	pieces []piece
	size   int
}

// piece is one line of a result. Its data is empty if the line was cut short.
type piece struct {
	head, data         string
	version            int
	shard, id, section string
	number, of         int
}

// Line takes one line, which may hold several pieces if line breaks were lost.
func (r *Reader) Line(text string) {
	r.Started = r.Started || strings.Contains(text, announcement)
	for {
		at := strings.Index(text, mark)
		if at < 0 || r.size > largestText {
			return
		}
		const longestHead = 80
		m := piecePattern().FindStringSubmatch(strings.Clone(text[at:min(len(text), at+longestHead)]))
		if m == nil {
			text = text[at+len(mark):]
			continue
		}
		number := func(i int) int {
			n, _ := strconv.Atoi(m[i]) // it is digits, or empty
			return n
		}
		p := piece{head: m[0], version: number(1), shard: m[2], id: m[3], section: m[4], number: number(5), of: number(6)}
		text = text[at+len(p.head):]
		if end := strings.IndexFunc(text, isNoData); end > 0 && text[end] == ':' && p.id != "" && !strings.HasSuffix(text[:end+1], mark) {
			p.data = strings.Clone(text[:end])
		}
		if p.id != "" || p.version > recordVersion {
			r.pieces, r.size = append(r.pieces, p), r.size+len(p.data)+4*longestHead
		}
	}
}

func isNoData(c rune) bool {
	return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '-' && c != '_'
}

// Text is the lines that were found, and nothing else of the log. An error is the rest of a sentence.
func (r *Reader) Text() ([]byte, error) {
	if r.size > largestText {
		return nil, fault.New("has over 1 GiB of results of loads, which is past whet's limit").Try("save the logs of one job only")
	}
	var text []byte
	for _, p := range r.pieces {
		text = fmt.Appendf(text, "%s%s:\n", p.head, p.data)
	}
	return text, nil
}

// found is what the logs hold of one result.
type found struct {
	*outcome        // nil unless its totals are whole
	shard    string // as in "2/4"
	copies   int
}

// gather puts the pieces together. newer is set if a later whet wrote some of them.
func (r *Reader) gather() (all []found, newer bool) {
	byID := map[string][]piece{}
	var order []string
	for _, p := range r.pieces {
		if p.version != recordVersion {
			newer = true
		} else if byID[p.id] = append(byID[p.id], p); len(byID[p.id]) == 1 {
			order = append(order, p.id)
		}
	}
	for _, id := range order {
		f, o := found{shard: byID[id][0].shard}, new(outcome)
		data, copies := join(byID[id], totals)
		if idOf(data) == id && decode(data, o) && o.isValid() {
			f.outcome, f.copies = o, copies
			unsound := func(s secondCounts) bool {
				return s.Errors < 0 || s.Errors > s.Requests || s.Requests > mostCounted || !s.Latencies.holdsAtMost(s.Requests)
			}
			data, _ = join(byID[id], seconds)
			if !decode(data, &o.seconds) || slices.ContainsFunc(o.seconds, unsound) {
				o.seconds = nil
			}
			data, _ = join(byID[id], routesSection)
			if !decode(data, &o.routes) || len(o.routes) != o.AllRoutes || slices.ContainsFunc(o.routes, routeCounts.isDamaged) {
				o.routes = nil
			}
		}
		all = append(all, f)
	}
	return all, newer
}

// join returns a section's data and how often all of it is there, or nothing if a piece is missing.
func join(pieces []piece, section string) (data string, copies int) {
	byNumber, count := map[int][]string{}, 0
	for _, p := range pieces {
		if p.section == section && p.data != "" {
			byNumber[p.number], count = append(byNumber[p.number], p.data), p.of
		}
	}
	var whole strings.Builder
	copies = len(pieces)
	for number := 1; number <= count; number++ {
		if len(byNumber[number]) == 0 {
			return "", 0
		}
		whole.WriteString(byNumber[number][0])
		copies = min(copies, len(byNumber[number]))
	}
	return whole.String(), copies
}
