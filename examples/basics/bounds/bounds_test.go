package bounds

import "testing"

func TestBothOrdersReadTheSameNumber(t *testing.T) {
	b := []byte{1, 2, 3, 4, 5}
	if up, down := Upward(b), Downward(b); up != 0x01020304 || down != up {
		t.Errorf("got %#x and %#x", up, down)
	}
}

var (
	packet = make([]byte, 1500)
	sum    uint32
)

func BenchmarkUpward(b *testing.B) {
	for b.Loop() {
		var total uint32
		for i := 0; i < len(packet); i += 4 {
			total += Upward(packet[i:])
		}
		sum = total
	}
}

func BenchmarkDownward(b *testing.B) {
	for b.Loop() {
		var total uint32
		for i := 0; i < len(packet); i += 4 {
			total += Downward(packet[i:])
		}
		sum = total
	}
}
