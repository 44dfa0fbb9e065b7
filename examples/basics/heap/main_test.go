package main

import "testing"

func TestThumbnailSamplesThePage(t *testing.T) {
	page := draw(7)
	if small := shrink(page); len(small) != thumbnailSize || small[0] != page[0] || small[3] != page[96] {
		t.Errorf("got %d bytes that start with %v", len(small), small[:4])
	}
}
