package source_test

import (
	"strings"
	"testing"

	"whet.example/whet/internal/measure/fixture"
)

const wordSizes = `
-- sizes.go --
package m

import (
	"math"
	"math/bits"
	"strconv"
	"unsafe"
)

const wordBits = 32 << (^uint(0) >> 63)

var fixed [4]int

func VariesUintSize() int        { return bits.UintSize / 4 }
func VariesIntSize() int         { return strconv.IntSize }
func VariesMaxInt() int          { return math.MaxInt }
func VariesSizeof(n int) uintptr { return unsafe.Sizeof(n) }
func VariesAllBits() int         { return wordBits }
func VariesLength() int          { return len(perBuild) }
func SameMaxInt32() int          { return math.MaxInt32 }
func SameAllBits() uint32        { return ^uint32(0) }
func SameLength() int            { return len(fixed) }
func SameVariable(n uint) uint   { return ^n }
-- here.go --
//go:build !other

package m

var perBuild [1]int
-- other.go --
//go:build other

package m

var perBuild [2]int
`

func TestVaryingConstant(t *testing.T) {
	for _, fn := range fixture.New(t, wordSizes).Funcs("sizes.go") {
		name := fn.Decl.Name.Name
		if got := fn.Package.VaryingConstant(fn.Decl); (got != nil) != strings.HasPrefix(name, "Varies") {
			t.Errorf("%s varies by %v", name, got)
		}
	}
}
