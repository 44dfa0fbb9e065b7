package httpreplay

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

	"whet.example/whet/internal/proof/inside/replay"
)

var errorStatuses = []int{
	http.StatusNotFound, http.StatusNotFound, http.StatusInternalServerError, http.StatusServiceUnavailable,
	http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests,
}

// invent answers one request in four with an error, and the others like the nearest recorded request.
func invent(r *request, seed uint64) *response {
	header := http.Header{"Content-Type": {"application/json"}}
	if seed%4 == 0 {
		status := errorStatuses[seed/4%uint64(len(errorStatuses))]
		return &response{status, header, fmt.Appendf(nil, `{"error":%q}`, http.StatusText(status))}
	}
	seed = replay.Mix(seed, 0)
	for _, key := range r.sampleKeys() {
		if sample, ok := replay.Find[*response](key); ok {
			return sample.vary(seed)
		}
	}
	const form = `{"id":%d,"name":"Name %[2]x","value":"Value %[2]x"}`
	return &response{http.StatusOK, header, fmt.Appendf(nil, form, replay.Number(seed), seed>>40)}
}

func (sample *response) vary(seed uint64) *response {
	if len(sample.body) == 0 || sample.header.Get("Content-Encoding") != "" {
		return sample
	}
	varied := &response{status: sample.status, header: sample.header.Clone()}
	decoder := json.NewDecoder(bytes.NewReader(sample.body))
	decoder.UseNumber()
	var document any
	if json.Valid(sample.body) && decoder.Decode(&document) == nil {
		varied.body, _ = json.Marshal(varyJSON(document, seed)) // What was decoded can be encoded.
	} else {
		text := bytes.TrimRight(sample.body, "\r\n")
		varied.body = append([]byte(replay.VaryText(string(text), seed)), sample.body[len(text):]...)
	}
	if varied.header.Get("Content-Length") != "" {
		varied.header.Set("Content-Length", strconv.Itoa(len(varied.body)))
	}
	return varied
}

// varyJSON leaves one value in four as it is, since code may accept only a few values.
func varyJSON(value any, seed uint64) any {
	switch v := value.(type) {
	case map[string]any:
		for key := range v {
			v[key] = varyJSON(v[key], replay.Mix(seed^replay.Hash(key), 0))
		}
	case []any:
		for i := range v {
			v[i] = varyJSON(v[i], replay.Mix(seed, i))
		}
	}
	if replay.Mix(seed, 1)%4 == 0 {
		return value
	}
	switch v := value.(type) {
	case string:
		return replay.VaryText(v, seed)
	case json.Number:
		return replay.Number(seed)
	case bool:
		return seed&1 == 0
	}
	return value
}
