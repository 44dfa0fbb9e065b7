package replay

import (
	"regexp"
	"strconv"
	"testing"
)

func empty(t *testing.T) {
	t.Cleanup(func() {
		clear(store.entries)
		clear(store.groups)
		store.size = 0
	})
}

func TestOnlySharedRepliesStay(t *testing.T) {
	empty(t)
	same, differs, alone := Key{"q", "same"}, Key{"q", "differs"}, Key{"q", "alone"}
	for _, key := range []Key{same, differs, alone} {
		Keep(key, "first", 1, 5)
		Keep(key, "second", 2, 6)
	}
	other := Sums()
	other[differs.hash()]++
	delete(other, alone.hash())
	KeepShared(other)
	for key, want := range map[Key]string{same: "first", differs: "", alone: ""} {
		if got, _ := Find[string](key); got != want {
			t.Errorf("%v: got %q, want %q", key, got, want)
		}
	}
}

func TestWhatIsKeptIsBounded(t *testing.T) {
	empty(t)
	for i := range 2 * maxInGroup {
		Keep(Key{"loop", strconv.Itoa(i)}, i, 0, 1)
	}
	Keep(Key{Group: "large"}, 0, 0, MaxSize+1)
	if got := len(Sums()); got != maxInGroup {
		t.Errorf("%d replies were kept, want %d", got, maxInGroup)
	}
	for i := range 100 {
		Keep(Key{Group: strconv.Itoa(i)}, i, 0, MaxSize)
	}
	if store.size < maxTotal || store.size > maxTotal+MaxSize+overhead {
		t.Errorf("%d bytes were kept, want about %d", store.size, maxTotal)
	}
}

func TestVariedTextKeepsItsForm(t *testing.T) {
	for text, form := range map[string]string{
		"Ann":                                  `^Ann\d+$`,
		"12.50":                                `^\d+$`,
		"2024-02-29T10:00:00Z":                 `^202\d-\d\d-\d\dT10:00:00Z$`,
		"6ba7b810-9dad-11d1-80b4-00c04fd430c8": `^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`,
	} {
		a, b := VaryText(text, Hash("a")), VaryText(text, Hash("b"))
		if a == b || !regexp.MustCompile(form).MatchString(a) {
			t.Errorf("%q became %q and %q", text, a, b)
		}
	}
}
