package sample

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/measure/sample/replay"
)

func callsOf(t *testing.T, list ...string) *Calls {
	t.Helper()
	calls, err := parseCalls(fmt.Appendf(nil, `{"made":1,"lost":"","variables":{},"calls":[%s]}`, strings.Join(list, ",")))
	if err != nil {
		t.Fatal(err)
	}
	return calls
}

func TestMaskLeavesNoSecret(t *testing.T) {
	redact.Environment([]string{"BILLING_API_TOKEN=fromTheEnv1ronment"})
	binary := base64.StdEncoding.EncodeToString([]byte("\xff\xfe0123456789:abcdef"))
	for _, c := range []struct{ call, secret string }{
		{`{"user":{"password":"hunter"}}`, "hunter"},
		{`{"apiKey":{"$cap":64,"$value":"inspare"}}`, "inspare"},
		{`{"secret":{"$type":"string","$value":"boxed"}}`, "boxed"},
		{`{"credentials":{"login":{"text":"nested"}}}`, "nested"},
		{`{"a":{"$ref":"1"},"password":{"$ref":"1"},"$objects":{"1":"pointed"}}`, "pointed"},
		{`{"a":{"b":{"$id":"1","$value":"inner"}},"password":{"$ref":"1"}}`, "inner"},
		{`{"r":{"Header":{"$map":{"Authorization":["Bearer plainword"]}}}}`, "plainword"},
		{`{"r":{"Header":{"$map":{"Cookie":["sid=crumbs; a=b"]}}}}`, "crumbs"},
		{`{"r":{"RawQuery":"page=2&access_token=inquery","Body":{"$body":"x"}}}`, "inquery"},
		{`{"r":{"Body":{"$body":"{\"password\": \"inbody\"}"}}}`, "inbody"},
		{`{"m":{"$pairs":[["password","paired"]]}}`, "paired"},
		{`{"c":{"$context":{"$pairs":[[{"$type":"a.key","$value":"token"},"carried"]]}}}`, "carried"},
		{`{"h":[{"Name":"X-Api-Key","Value":"beside"}]}`, "beside"},
		{`{"args":["tool","--password","argued"]}`, "argued"},
		{`{"buffer":"raw copy0f1t raw","passphrase":"copy0f1t"}`, "copy0f1t"},
		{`{"sessions":{"$map":{"a1b2c3d4e5f6a7b8":1}}}`, "a1b2c3d4e5f6a7b8"},
		{`{"token":{"Raw":"r4nd0mEn0ughToBe0ne"}}`, "r4nd0mEn0ughToBe0ne"},
		{`{"dsn":"postgres://ann:shaped@db/x"}`, "shaped"},
		{`{"note":{"$map":{"is fromTheEnv1ronment":1}}}`, "fromTheEnv1ronment"},
		{`{"signer":{"$secret":"PrivateKey","$value":"typed"}}`, "typed"},
		{`{"passcode":987654}`, "987654"},
		{`{"key":{"$base64":"` + binary + `"}}`, binary[4:12]},
	} {
		calls := callsOf(t, c.call)
		changed := calls.Mask()
		got := calls.list[0].String()
		if changed == 0 || strings.Contains(got, c.secret) || len(got) != len(c.call) || !json.Valid(calls.JSON()) {
			t.Errorf("%s\nbecame %s", c.call, got)
		}
	}
}

func TestMaskLeavesWhatCodeNeeds(t *testing.T) {
	for _, call := range []string{
		`{"tokens":[{"kind":57346,"text":"select"}],"token":57346}`,
		`{"password":{"$text":"password=(\\w+)"},"tokenExpiry":{"$text":"2020-01-02T03:04:05Z","zone":"UTC"}}`,
		`{"auth":{"$type":"example.com/x.Checker","$value":{"strict":true}},"secret":{"$var":"errSecret"}}`,
		`{"key":"colour","author":"Ann","maxTokens":5000}`,
	} {
		calls := callsOf(t, call)
		if calls.Mask() != 0 {
			t.Errorf("%s\nbecame %s", call, calls.list[0])
		}
	}
}

func TestLongArgumentsAreWrittenOnce(t *testing.T) {
	call := `{"table":"` + strings.Repeat("x", 300) + `","n":1}`
	got := string(callsOf(t, call, call, call).JSON())
	if strings.Count(got, `{"table":{"$same":0},"n":1}`) != 2 {
		t.Errorf("got %s", got)
	}
}

func TestSplitKeepsBackOnlyUnseenCalls(t *testing.T) {
	var list []string
	var trials []replay.Trial
	for i := range 100 {
		// Half of the calls are one and the same, and two fail.
		list, trials = append(list, fmt.Sprintf(`{"n":%d}`, max(i, 49))), append(trials, replay.Trial{Time: time.Duration(i)})
	}
	trials[98].Failure, trials[99].Failure = "panics", "panics"
	published, kept := Split(callsOf(t, list...), trials)
	if published.Len() != 86 || kept.Len() != 12 {
		t.Errorf("%d calls were published, and %d kept back", published.Len(), kept.Len())
	}
	for _, call := range kept.list {
		if strings.Contains(string(published.JSON()), call.String()) {
			t.Errorf("%s is on both sides", call)
		}
	}
	for i := range trials {
		trials[i] = replay.Trial{Time: time.Second}
	}
	if published, kept = Split(callsOf(t, list...), trials); published.Len()+kept.Len() != leastCalls {
		t.Errorf("%d slow calls were taken", published.Len()+kept.Len())
	}
}

func TestLargeCallsKeepTheirMixOfCosts(t *testing.T) {
	var list []string
	var trials []replay.Trial
	var all []int
	for i := range 100 {
		took := time.Duration(30 + i%7)
		if i%25 == 3 {
			took = time.Duration(2000 + i)
		}
		list = append(list, fmt.Sprintf(`{"took":%d,"state":"%01000d"}`, took, i))
		trials, all = append(trials, replay.Trial{Time: took}), append(all, i)
	}
	const room = 12_000
	fitted := fit(callsOf(t, list...), trials, all, room)
	if size := len(fitted.JSON()); size > room || fitted.Len() != len(list) {
		t.Fatalf("%d calls in %d bytes", fitted.Len(), size)
	}
	for i, call := range fitted.list {
		isCostly := trials[i].Time > 1000
		if isCostly && call.String() != list[i] || !isCostly && len(call.get("took").text) > 2 {
			t.Errorf("a call of %s ns stands for call %d, of %v", call.get("took"), i, trials[i].Time)
		}
	}
	if one := fit(callsOf(t, list...), trials, all, 1); strings.Count(string(one.JSON()), "state") != 1 {
		t.Error("with no room, one call should stand for all")
	}
}

func TestLikenessIsTheShareInTheSamePlaces(t *testing.T) {
	at := func(seconds float64, names ...string) weightedStack { return weightedStack{names, seconds} }
	l := Compare(
		Cost{Samples: 100, Seconds: 1, stacks: []weightedStack{at(0.45, "f"), at(0.05, "small", "f"), at(0.5, "g", "f")}},
		Cost{Samples: 1000, Seconds: 10, stacks: []weightedStack{at(6, "f"), at(1, "g", "f"), at(3, "g > runtime", "g", "f")}},
	)
	// The small function counts for f, so the run has half in f and half in g. The benchmark has a tenth in g.
	if math.Abs(l.Alike-0.6) > 1e-9 || l.Differences[0].Place != "g" || l.ByChance < 0.9 || l.ByChance > 0.97 {
		t.Errorf("got %+v", l)
	}
}
