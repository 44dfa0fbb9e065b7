package callgraph

import (
	"encoding/xml"
	"flag"
	"fmt"
	"math"
	"testing"

	"pgregory.net/rapid"

	"whet.example/whet/internal/diagnose/view"
	"whet.example/whet/internal/formats/result"
)

func init() {
	_ = flag.Set("rapid.seed", "1") // the command line still overrides it
}

func TestAnyGraphIsValidXMLWithNoBoxOverAnother(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := &view.CallGraph{}
		for _, name := range rapid.SliceOfN(rapid.String(), 1, 25).Draw(t, "names") {
			g.Nodes = append(g.Nodes, result.Row{Function: name + `</text>"&`, Flat: rapid.Int64Range(-50, 100).Draw(t, "flat"), Cum: 100})
		}
		node := rapid.IntRange(0, len(g.Nodes)-1)
		for range rapid.IntRange(0, 2*len(g.Nodes)).Draw(t, "calls") {
			if from, to := node.Draw(t, "from"), node.Draw(t, "to"); from != to {
				g.Calls = append(g.Calls, view.Call{From: from, To: to, Value: 10})
			}
		}
		type rect struct {
			X      float64 `xml:"x,attr"`
			Y      float64 `xml:"y,attr"`
			Width  float64 `xml:"width,attr"`
			Height float64 `xml:"height,attr"`
		}
		var svg struct {
			rect
			ViewBox string `xml:"viewBox,attr"`
			Boxes   []rect `xml:"g>g>rect"`
		}
		err := xml.Unmarshal(Drawing{g, &result.Scope{Total: 100}}.SVG(), &svg)
		if err != nil || len(svg.Boxes) != len(g.Nodes) || svg.ViewBox != fmt.Sprint("0 0 ", svg.Width, " ", svg.Height) {
			t.Fatalf("%v: %+v", err, svg)
		}
		for i, a := range svg.Boxes {
			if math.IsNaN(a.X) || a.X < 0 || a.X+a.Width > svg.Width || a.Y+a.Height > svg.Height {
				t.Fatalf("%+v is outside %+v", a, svg.rect)
			}
			for _, b := range svg.Boxes[:i] {
				if a.X < b.X+b.Width && b.X < a.X+a.Width && a.Y < b.Y+b.Height && b.Y < a.Y+a.Height {
					t.Fatalf("%+v is over %+v", a, b)
				}
			}
		}
	})
}
