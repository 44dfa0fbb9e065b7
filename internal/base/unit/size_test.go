package unit

import "testing"

func TestParseBytes(t *testing.T) {
	for text, want := range map[string]int64{
		"512MiB": 512 << 20, "1.5GB": 1.5e9, "2Gi": 2 << 30, "64 mb": 64e6,
		"512": 0, "0MB": 0, "-1GB": 0, "MB": 0, "1e3MB": 0, "99999999999TB": 0,
	} {
		if got, err := ParseBytes(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("%q: got %d, %v", text, got, err)
		}
	}
}
