package storetest

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/pprof/profile"
)

// question has the fields of all the querier's requests.
type question struct {
	ProfileTypeID, LabelSelector, Name, Aggregation string
	Matchers                                        []string
	Start, End, Format                              int64
	Step                                            float64
}

// Pyroscope starts one. The caller must close it.
func Pyroscope() *Server {
	return start(func(s *Server, mux *http.ServeMux) {
		mux.HandleFunc("POST /querier.v1.QuerierService/{call}", func(w http.ResponseWriter, r *http.Request) { connectError(w, s.query(w, r)) })
		mux.HandleFunc("POST /push.v1.PusherService/Push", func(w http.ResponseWriter, r *http.Request) { connectError(w, s.push(w, r)) })
	})
}

func connectError(w http.ResponseWriter, err error) {
	if err != nil {
		reply(w, http.StatusBadRequest, object{"code": "invalid_argument", "message": err.Error()})
	}
}

func readQuestion(r *http.Request) (q question, err error) {
	body, err := io.ReadAll(r.Body)
	if r.Header.Get("Content-Type") != "application/proto" {
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.DisallowUnknownFields()
		return q, decoder.Decode(&q)
	}
	for in := bytes.NewBuffer(body); in.Len() > 0 && err == nil; {
		var value uint64
		tag, _ := binary.ReadUvarint(in)
		value, err = binary.ReadUvarint(in)
		if text := map[uint64]*string{1<<3 | 2: &q.ProfileTypeID, 2<<3 | 2: &q.LabelSelector}[tag]; text != nil {
			*text = string(in.Next(int(value)))
		} else if number := map[uint64]*int64{3 << 3: &q.Start, 4 << 3: &q.End, 6 << 3: &q.Format}[tag]; number != nil {
			*number = int64(value)
		} else {
			err = fmt.Errorf("unknown tag %d", tag)
		}
	}
	return q, err
}

func (s *Server) query(w http.ResponseWriter, r *http.Request) error {
	q, err := readQuestion(r)
	if err != nil {
		return err
	} else if q.Start == 0 || q.Start > q.End {
		return errors.New("missing time range in the query, or its start is after its end")
	}
	q.Start = max(q.Start, time.Now().Add(-s.Lookback).UnixMilli())
	if length := time.Duration(q.End-q.Start) * time.Millisecond; length > s.LongestQuery {
		return fmt.Errorf("the query time range exceeds the limit (max_query_length, actual: %s, limit: %s)", length, s.LongestQuery)
	}
	step := int64(q.Step * 1000)
	rows, err := s.find(q.ProfileTypeID, q.LabelSelector+strings.Join(q.Matchers, ""), "^(?:%s)$", time.UnixMilli(q.Start-step), time.UnixMilli(q.End))
	if err != nil {
		return err
	}
	var list []object
	switch call := r.PathValue("call"); call {
	case "ProfileTypes":
		for _, id := range distinct(rows, func(r row) []string { return []string{r.id} }) {
			list = append(list, object{"ID": id})
		}
		reply(w, http.StatusOK, object{"profileTypes": list})
	case "LabelValues":
		reply(w, http.StatusOK, object{"names": distinct(rows, func(r row) []string { return []string{r.labels[q.Name]} })})
	case "Series":
		for _, one := range rows {
			list = append(list, object{"labels": listed(one.labels)})
		}
		reply(w, http.StatusOK, object{"labelsSet": list})
	case "SelectSeries":
		if step < 1 {
			return errors.New("step must be >= 1ms")
		}
		reply(w, http.StatusOK, object{"series": []object{{"points": points(rows, q, step)}}})
	case "SelectMergeStacktraces", "SelectMergeProfile":
		w.Header().Set("Content-Type", "application/proto")
		_, _ = w.Write(s.mergeAnswer(merged(rows), call == "SelectMergeProfile", q))
	default:
		http.NotFound(w, r)
	}
	return nil
}

// points gives each row to the first step that is not before it.
func points(rows []row, q question, step int64) (list []object) {
	sums, counts := map[int64]float64{}, map[int64]float64{}
	for _, one := range rows {
		if at := q.Start + max(0, one.at.UnixMilli()-q.Start+step-1)/step*step; at <= q.End {
			sums[at] += float64(one.total())
			counts[at]++
		}
	}
	for _, at := range slices.Sorted(maps.Keys(sums)) {
		if q.Aggregation == "TIME_SERIES_AGGREGATION_TYPE_AVERAGE" {
			sums[at] /= counts[at]
		}
		list = append(list, object{"timestamp": strconv.FormatInt(at, 10), "value": sums[at]})
	}
	return list
}

func (s *Server) mergeAnswer(p *profile.Profile, bare bool, q question) []byte {
	wrap := func(field byte, content []byte) []byte {
		return append(binary.AppendUvarint([]byte{field<<3 | 2}, uint64(len(content))), content...)
	}
	var b bytes.Buffer
	if p != nil {
		p.TimeNanos, p.DurationNanos = q.End*1e6, 0
		if strings.HasPrefix(q.ProfileTypeID, "process_cpu:") {
			p.Period = 1e9
		}
		_ = p.WriteUncompressed(&b) // a buffer cannot fail
	}
	switch {
	case bare:
		return b.Bytes()
	case s.Old || q.Format != 4:
		return wrap(1, wrap(1, []byte("total"))) // a flame graph
	}
	return wrap(5, wrap(1, b.Bytes()))
}

var typeArguments = regexp.MustCompile(`\[.*\]`)

func (s *Server) push(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		Series []struct {
			Labels  []label
			Samples []struct{ RawProfile []byte }
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return err
	}
	for _, series := range request.Series {
		if !slices.ContainsFunc(series.Labels, func(l label) bool { return l.Name == "service_name" }) {
			return errors.New("invalid labels: service name is not provided")
		}
		for _, sample := range series.Samples {
			p, err := s.accept(sample.RawProfile)
			if err != nil {
				return err
			}
			for i, t := range p.SampleType {
				// The first allocations of a series are only the base for the next.
				if strings.HasPrefix(t.Type, "alloc_") && !slices.Contains(series.Labels, label{"__delta__", "false"}) {
					for _, sample := range p.Sample {
						sample.Value[i] = 0
					}
				}
			}
			for _, f := range p.Function {
				f.Name = typeArguments.ReplaceAllString(f.Name, "[...]")
			}
			s.add(p, series.Labels, "")
		}
	}
	reply(w, http.StatusOK, object{})
	return nil
}

func (s *Server) accept(packed []byte) (*profile.Profile, error) {
	const largest = 4 << 20
	z, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	raw, _ := io.ReadAll(z) // what is cut short does not parse
	p, err := profile.ParseUncompressed(raw)
	switch {
	case err != nil:
		return nil, err
	case time.Since(time.Unix(0, p.TimeNanos)) > s.OldestPush:
		return nil, errors.New("profile is outside of ingestion window")
	case len(raw) > largest:
		return nil, fmt.Errorf("the profile exceeds the size limit (max_profile_size_byte, actual: %d, limit: %d)", len(raw), largest)
	case len(p.Sample) > s.MostSamples:
		return nil, fmt.Errorf("the profile exceeds the samples count limit (max_profile_stacktrace_samples, actual: %d, limit: %d)", len(p.Sample), s.MostSamples)
	}
	return p, p.CheckValid()
}
