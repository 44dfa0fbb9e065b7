package mirror

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"whet.example/whet/internal/formats/result"
)

// shop answers with much that is noise. If it is faulty, one price in fifty is wrong.
func shop(page string, faulty bool) http.HandlerFunc {
	var served atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		id, _ := strconv.Atoi(path.Base(r.URL.Path))
		price := id * 3
		if faulty && id%50 == 0 {
			price++
		}
		w.Header().Set("Content-Type", "text/plain")
		w.Header().Set("X-Request-Id", rand.Text())
		w.Header().Set("Set-Cookie", "visit="+rand.Text()+"; HttpOnly")
		w.Header().Set("Link", "<http://"+r.Host+"/next>")
		now := time.Now()
		_, _ = fmt.Fprint(w, strings.NewReplacer(
			"PRICE", strconv.Itoa(price), "RANDOM", rand.Text(), "COUNT", fmt.Sprint(served.Add(1)),
			"NOW", now.Format(time.RFC3339Nano), "MILLI", fmt.Sprint(now.UnixMilli()), "SECOND", now.Format(time.RFC3339),
		).Replace(page))
	}
}

func TestOneInFiftyIsCaughtAmongNoise(t *testing.T) {
	for page, want := range map[string]string{
		`{"price": PRICE, "at": "NOW", "ms": MILLI, "day": "SECOND", "n": COUNT, "trace": "RANDOM"}`: "body.price value 2",
		`{"rows": [{"id": "RANDOM", "price": 1}, {"id": "RANDOM", "price": PRICE}]}`:                 "body.rows[].price value 2",
		`{"point": [MILLI, PRICE]}`:                         "body.point[1] value 2",
		`{"note": "PRICE euros at NOW"}`:                    "body.note value 2",
		"<html>\n<td>NOW</td><td>PRICE</td><td>RANDOM</td>": "body line 2 value 2",
	} {
		for _, second := range []bool{false, true} {
			for faulty, want := range map[bool]string{false: "", true: want} {
				o := options(serve(t, shop(page, false)), serve(t, shop(page, faulty)))
				if o.Recheck = !second; second {
					o.OldCopy = serve(t, shop(page, false))
				}
				r, err := replay(t, o, items("GET", 100))
				if got := summary(r.Differences); err != nil || got != want || len(r.Noise) == 0 || r.Routes[0].Route != "GET /items/{id}" {
					t.Errorf("%s, second copy %v: got %q, want %q; %v", page, second, got, want, err)
				}
			}
		}
	}
}

func TestNoiseOfWritesIsToldByItsLook(t *testing.T) {
	const page = `{"price": PRICE, "created": "NOW", "ms": MILLI, "order": "7RANDOM"}`
	o := options(serve(t, shop(page, false)), serve(t, shop(page, true)))
	if r, _ := replay(t, o, items("POST", 100)); summary(r.Differences) != "body.price value 2" {
		t.Errorf("got %+v", r.Differences)
	}
}

func TestIDsFromWritesAreNoiseInLaterReads(t *testing.T) {
	store := func() http.HandlerFunc {
		var ids sync.Map
		return func(w http.ResponseWriter, r *http.Request) {
			id, _ := ids.LoadOrStore(r.URL.Path, "7"+rand.Text())
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"id": %q}`, id)
		}
	}
	if r, _ := replay(t, options(serve(t, store()), serve(t, store())), append(items("POST", 5), items("GET", 5)...)); r.Verdict != result.MirrorSame {
		t.Errorf("got %+v", r.Differences)
	}
}

func TestOnlyASecondCopyShowsWhatIsFixedInAProcess(t *testing.T) {
	o := options(serve(t, says(`{"pid": 1}`)), serve(t, says(`{"pid": 2}`)))
	if r, _ := replay(t, o, items("GET", 3)); summary(r.Differences) != "body.pid value 3" {
		t.Errorf("got %+v", r.Differences)
	}
	o.OldCopy = serve(t, says(`{"pid": 3}`))
	if r, _ := replay(t, o, items("GET", 3)); r.Verdict != result.MirrorSame {
		t.Errorf("got %+v", r.Differences)
	}
}

func TestAValueThatChangedOnceHidesNoFault(t *testing.T) {
	var served atomic.Int64
	o := options(serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, min(served.Add(1), 2)) }), serve(t, says("7")))
	o.Recheck = true
	if r, _ := replay(t, o, items("GET", 50)); summary(r.Differences) != "body value 49" {
		t.Errorf("got %+v", r.Differences)
	}
}

func TestAFieldWithFewValuesIsNoise(t *testing.T) {
	backend := func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"backend": %d}`, rand.Text()[0]%3)
	}
	o := options(serve(t, backend), serve(t, backend))
	o.Recheck = true
	if r, _ := replay(t, o, items("GET", 300)); r.Verdict != result.MirrorSame {
		t.Errorf("got %+v", r.Differences)
	}
}

func TestAWrongTimeIsNoNoise(t *testing.T) {
	now := time.Now().Truncate(time.Second)
	at := func(when time.Time) http.HandlerFunc { return says(`{"at": "` + when.Format(time.RFC3339) + `"}`) }
	for _, c := range []struct {
		old, new time.Time
		want     string
	}{
		{now, now.Add(time.Second), result.MirrorSame},
		{now, now.Add(time.Hour), result.MirrorDifferent},
		{now.UTC(), now.In(time.FixedZone("", 3600)), result.MirrorDifferent},
		{now.AddDate(-1, 0, 0), now.AddDate(-1, 0, 0).Add(time.Second), result.MirrorDifferent},
	} {
		if r, _ := replay(t, options(serve(t, at(c.old)), serve(t, at(c.new))), items("GET", 1)); r.Verdict != c.want {
			t.Errorf("%v against %v: got %s", c.old, c.new, r.Verdict)
		}
	}
}

func TestATimeThatFollowsTheClockCanStillBeWrong(t *testing.T) {
	in := func(d time.Duration) func() any {
		return func() any { return strconv.Quote(time.Now().Add(d).Format(time.RFC3339Nano)) }
	}
	anyTime := func() any { return in(time.Duration(rand.Text()[0]) * time.Minute)() }
	for name, c := range map[string]struct {
		old, new func() any
		want     string
	}{
		"the same expiry":   {in(time.Hour), in(time.Hour), result.MirrorSame},
		"an earlier expiry": {in(time.Hour), in(time.Minute), result.MirrorDifferent},
		"another unit":      {func() any { return time.Now().UnixNano() }, func() any { return time.Now().UnixMilli() }, result.MirrorDifferent},
		"a jittered expiry": {anyTime, anyTime, result.MirrorSame},
	} {
		at := func(value func() any) http.HandlerFunc {
			return func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintf(w, `{"expires": %v}`, value()) }
		}
		o := options(serve(t, at(c.old)), serve(t, at(c.new)))
		o.Recheck = true
		if r, _ := replay(t, o, items("GET", 100)); r.Verdict != c.want {
			t.Errorf("%s: got %+v", name, r.Differences)
		}
	}
}
