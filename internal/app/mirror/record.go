package mirror

import (
	"bufio"
	"errors"
	"io/fs"
	"os"
	"sync/atomic"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/traffic"
)

// Recorder writes requests to a file, apart from the real path.
type Recorder struct {
	file    *os.File
	out     *bufio.Writer
	masker  *traffic.Masker
	queue   *queue
	offered atomic.Int64

	buffered, written int64
	err               error
}

const recorderQueue = 16 << 10

// NewRecorder creates a file that only its owner can read. With no masker, secrets are kept.
func NewRecorder(path string, masker *traffic.Masker) (*Recorder, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, fault.New("%s exists, and whet does not record over a file", path).Try("choose another name, or remove it; cat joins recordings")
	} else if err != nil {
		return nil, fault.New("cannot create the recording: %v", err).Try("choose a folder that exists, and that you can write to")
	}
	r := &Recorder{file: file, out: bufio.NewWriterSize(file, 64<<10), masker: masker}
	r.queue = newQueue(recorderQueue, r.write)
	return r, nil
}

func (r *Recorder) offer(e traffic.Entry) {
	r.offered.Add(1)
	r.queue.offer(pair{Entry: e})
}

func (r *Recorder) write(p pair) {
	if r.err != nil {
		return
	}
	if r.masker != nil {
		p.Entry = r.masker.Entry(p.Entry)
	}
	r.buffered++
	// Whenever there is a pause, so that a whet that is killed leaves a whole file.
	r.err = p.Record(r.out)
	if r.err == nil && len(r.queue.pairs) == 0 {
		r.err = r.out.Flush()
		if r.err == nil {
			r.written = r.buffered
		}
	}
}

// Close writes what still waits. It describes the file also if it returns an error.
func (r *Recorder) Close() (*result.Recording, error) {
	r.queue.drain()
	err := errors.Join(r.err, r.file.Close())
	if err != nil {
		err = fault.New("the recording is not whole: %v", err).Try("record to a disk with more room")
	}
	return &result.Recording{Path: r.file.Name(), Requests: r.written, Dropped: r.offered.Load() - r.written, Masked: r.masker != nil}, err
}
