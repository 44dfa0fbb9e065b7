package exectrace

import "whet.example/whet/internal/base/fault"

// decodeAhead runs a decoder on another core, some batches of events in front of each. Decoding and analysing take about equally long.
func decodeAhead(decode func(each func(*Event) error) error, each func(*Event) error) error {
	const batches, length = 4, 2048
	full, empty, stop := make(chan []Event, batches), make(chan []Event, batches), make(chan struct{})
	for range batches - 1 {
		empty <- make([]Event, 0, length)
	}
	var decoded error
	go func() {
		defer close(full)
		defer fault.Recover(&decoded)
		batch := make([]Event, 0, length)
		decoded = decode(func(e *Event) error {
			batch = append(batch, *e)
			if len(batch) < length {
				return nil
			}
			full <- batch
			select {
			case batch = <-empty:
				return nil
			case <-stop:
				batch = nil
				return ErrStop
			}
		})
		full <- batch
	}()
	var err error
	for batch := range full {
		for i := 0; i < len(batch) && err == nil; i++ {
			if err = each(&batch[i]); err != nil {
				close(stop)
			}
		}
		if err == nil {
			empty <- batch[:0]
		}
	}
	if err != nil {
		return err
	}
	return decoded
}
