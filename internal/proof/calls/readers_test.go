package calls

import (
	"slices"
	"testing"

	"whet.example/whet/internal/proof/change"
)

func TestAWorkersVariableMayBeReadInALaterCall(t *testing.T) {
	const plain, workers, reader = 0, 1, 2
	sites := []change.Site{{Needed: true, Readers: []int{reader}}, {Needed: true, Readers: []int{reader}, ReadLater: true}, {}}
	only := &target{}
	c := &comparison{sites: make([]siteState, len(sites)), targets: []*target{only}, targetOf: []*target{only, only, only}}
	c.Change = &change.Change{Sites: sites}
	for i, step := range []struct{ ran, compared []int }{
		{[]int{reader}, nil},
		{[]int{plain, workers}, nil},
		{[]int{reader}, []int{workers}},
		{[]int{plain, reader}, []int{plain, workers}},
	} {
		c.credit(step.ran)
		compared := slices.DeleteFunc([]int{plain, workers}, func(site int) bool { return c.sites[site].agreeing == 0 })
		if !slices.Equal(compared, step.compared) {
			t.Errorf("after call %d the compared sites are %v, want %v", i, compared, step.compared)
		}
	}
}
