//go:build go1.22

package replay

import (
	"reflect"
	"sync"
	"unsafe"
)

// A benchmark cannot name the private types of other packages, so they are looked up in the linker's
// list of types. The runtime promises to keep the two functions below for such uses.

//go:linkname typelinks reflect.typelinks
func typelinks() (sections []unsafe.Pointer, offsets [][]int32)

//go:linkname rtypeOff reflect.rtypeOff
func rtypeOff(section unsafe.Pointer, offset int32) unsafe.Pointer

func init() {
	linkedTypes = sync.OnceValue(func() map[string]reflect.Type {
		types := map[string]reflect.Type{}
		sections, offsets := typelinks()
		for i, section := range sections {
			for _, offset := range offsets[i] {
				var empty any
				*(*unsafe.Pointer)(unsafe.Pointer(&empty)) = rtypeOff(section, offset)
				t := reflect.TypeOf(empty)
				types[typeName(t)] = t
				// The list has no named types, but it has the pointers to them.
				if t.Kind() == reflect.Pointer {
					types[typeName(t.Elem())] = t.Elem()
				}
			}
		}
		return types
	})
}
