package main

import (
	"bytes"
	"image"
	"maps"
	"runtime"
	"slices"
	"testing"
)

func TestEveryModeDrawsTheSameImage(t *testing.T) {
	want := image.NewGray(image.Rect(0, 0, 48, 48))
	if serial(want, 1); want.GrayAt(32, 24).Y != 0 || want.GrayAt(0, 0).Y == 0 {
		t.Fatal("the middle should be in the set, and the corner outside it")
	}
	for name, draw := range modes {
		got := image.NewGray(want.Rect)
		if draw(got, 3); !bytes.Equal(got.Pix, want.Pix) {
			t.Errorf("%s draws another image", name)
		}
	}
}

func BenchmarkDraw(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(modes)) {
		b.Run(name, func(b *testing.B) {
			m := image.NewGray(image.Rect(0, 0, 1024, 1024))
			for b.Loop() {
				modes[name](m, runtime.GOMAXPROCS(0))
			}
		})
	}
}
