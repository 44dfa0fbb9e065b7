package html

import (
	"testing"

	"whet.example/whet/internal/formats/stack"
)

func TestAStubOfCgoBelongsToItsPackage(t *testing.T) {
	var fs functions
	stub := stack.Function{Name: "example.com/sqlite._Cfunc_step", File: "_cgo_gotypes.go"}
	id := fs.id(stub)
	fs.id(stack.Function{Name: "example.com/sqlite.Step", File: "/go/pkg/mod/example.com/sqlite@v1.0.0/step.go"})
	fs.placeStubs()
	if fs.Origins[id] != dependency || canHaveSource(stub) {
		t.Errorf("its origin is %d", fs.Origins[id])
	}
}
